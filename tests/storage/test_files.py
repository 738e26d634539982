import errno
import os
import stat
from pathlib import Path

import pytest
from simulators import CRITERION, ring

import certimdp as cm
from certimdp._files import replacing


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot sync a folder")
def test_the_file_is_synced_before_the_rename_and_its_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "a.csv", []

    def fsync(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))
        if synced[-1][0]:
            raise OSError(errno.EINVAL, "As on a network drive")

    monkeypatch.setattr(os, "fsync", fsync)
    with replacing(path) as draft:
        draft.write_text("whole")
    assert synced == [(False, False), (True, True)]
    assert path.read_text() == "whole"


@pytest.mark.parametrize("target", ["checkpoint.npz", "checkpoint.previous.npz"])
def test_a_checkpoint_that_cannot_be_renamed_loses_no_sample(tmp_path, monkeypatch, target):
    def rename(source, to):
        if to.name == target:
            raise PermissionError(errno.EACCES, "In use")
        return os.replace(source, to)

    before = cm.learn(ring(), CRITERION, budget=500, run_dir=tmp_path).calls
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", rename)
        with pytest.raises(cm.CertimdpError, match=r"Cannot write .*checkpoint.*In use") as caught:
            cm.learn(ring(), CRITERION, budget=1000, run_dir=tmp_path)
    assert caught.value.samples.calls > before
    with cm.Learner.open(tmp_path) as learner:
        assert learner.result().calls == before
    assert not list(tmp_path.glob(".*"))
