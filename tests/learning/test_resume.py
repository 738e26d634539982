import errno
import os
import random
import signal
import subprocess
import sys
from enum import Enum

import numpy as np
import pytest
from simulators import CRITERION, assert_identical, ring, run, walk

import certimdp as cm
from certimdp.simulation.failures import SimulatorError
from certimdp.storage import checkpoint


class Fuse:
    """The walk, until the environment variable FUSE says to fail."""

    calls = 0

    def __call__(self, state, action, rng):
        self.calls += 1
        if str(self.calls) == os.environ.get("FUSE"):
            raise RuntimeError("blown")
        return walk(state, action, rng)


def learn(simulator, folder, **options):
    return cm.learn(simulator, CRITERION, run_dir=folder, **{"budget": 9000, "seed": 1} | options)


def saved(folder):
    with cm.Learner.open(folder) as learner:
        return learner.result()


def test_a_run_that_fails_again_and_again_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSE", "1500")
    calls = [0]
    for attempt in range(5):
        with pytest.raises(SimulatorError, match="blown") as caught:
            learn(ring(Fuse()), tmp_path, seed=None if attempt else 1)
        calls.append(caught.value.samples.calls)
        assert saved(tmp_path).calls == calls[-1] > calls[-2] + 1400
    monkeypatch.delenv("FUSE")
    assert_identical(learn(ring(Fuse()), tmp_path), learn(ring(), None))
    assert_identical(cm.load(tmp_path), learn(ring(Fuse()), tmp_path))


KILLED = """
import os, random, signal, sys, threading
import certimdp as cm
from certimdp.storage import checkpoint
from simulators import CRITERION, ring

checkpoint.INTERVAL = 0
def learn(folder):
    return cm.learn(ring(), CRITERION, budget=300_000, seed=1, run_dir=folder)

learn(sys.argv[1] + "/unbroken")
kills = 0
while kills < 20:
    if not (child := os.fork()):
        delay = random.Random(kills).uniform(0, 0.04)
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
        try:
            learn(sys.argv[1] + "/broken")
        except BaseException:
            os._exit(1)
        signal.pause()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    kills += 1
learn(sys.argv[1] + "/broken")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, to save twenty start-ups")
def test_sigkill_at_twenty_random_moments(tmp_path, pytestconfig):
    paths = str(pytestconfig.rootpath / "tests/support"), os.environ.get("PYTHONPATH")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], env=environment, check=True)
    assert_identical(cm.load(tmp_path / "broken"), cm.load(tmp_path / "unbroken"))


def test_a_new_question_reuses_all_the_samples(tmp_path):
    first = learn(ring(Fuse()), tmp_path, budget=None, epsilon=0.2)
    step = Fuse()
    second = learn(ring(step), tmp_path, budget=None, epsilon=0.05)
    assert second.certified
    assert second.calls == first.calls + step.calls
    assert second.history[: len(first.history) - 1] == first.history[:-1]
    third = cm.learn(ring(Fuse()), cm.Discounted(0.1), epsilon=0.2, run_dir=tmp_path)
    assert third.samples.counts.tolist() == second.samples.counts.tolist()
    assert len(third.history) == 1


def tilted(tilt):
    table = {"tilt": np.array([tilt])}
    return lambda state, action, rng: (state, float(rng.random() < table["tilt"][0]))


def from_outside(state, action, rng):
    return state, rng.random() * float(os.environ["SCALE"])


@pytest.mark.parametrize(
    ("other", "what"),
    [
        (ring(tilted(0.5001)), "table changed"),
        (ring(lambda state, action, rng: (state, float(rng.random() < 0.5))), "code of step"),
        (ring(tilted(0.5), states=range(4)), "states or the actions changed"),
        (ring(tilted(0.5), reward_range=(0, 2)), r"reward range was \(0.0, 1.0\)"),
        (ring(tilted(0.5), batch_size=7), "kind of simulator"),
    ],
)
def test_a_changed_simulator_is_not_mixed_in_silently(tmp_path, other, what):
    first = run(ring(tilted(0.5)), 50, run_dir=tmp_path)
    with pytest.raises(cm.CertimdpError, match=f"{what}.*same_simulator"):
        run(other, 60, run_dir=tmp_path)
    assert_identical(first, run(ring(tilted(0.5)), 50, run_dir=tmp_path))
    assert run(other, 60, run_dir=tmp_path, same_simulator=True).samples.counts[0] == 110


def test_a_change_that_only_outcomes_show_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setenv("SCALE", "1")
    run(ring(from_outside), run_dir=tmp_path)
    monkeypatch.setenv("SCALE", "0.99")
    with pytest.raises(cm.CertimdpError, match="now give another outcome at state"):
        run(ring(from_outside), run_dir=tmp_path)


def test_a_changed_model_is_noticed(tmp_path):
    one, other = (
        cm.MDP.from_rows([(0, 0, 0, p, 0), (0, 0, 0, 1 - p, 1)]).simulator() for p in (0.5, 0.501)
    )
    run(one, run_dir=tmp_path)
    with pytest.raises(cm.CertimdpError, match="the model changed"):
        run(other, run_dir=tmp_path)


Light = Enum("Light", "RED GREEN")


def test_labels_that_are_saved_as_text_resume(tmp_path):
    simulator = ring(lambda *_: (random.choice(list(Light)), 0), states=Light)
    run(simulator, 10, run_dir=tmp_path)
    assert run(simulator, 20, run_dir=tmp_path).samples.counts.tolist() == [30] * 4
    assert list(run(simulator, 5, samples=cm.load(tmp_path).samples).policy) == list(Light)


def test_earlier_samples_enter_a_folder_once(tmp_path):
    earlier, others = (run(ring(), 7, seed=seed).samples for seed in (5, 6))
    for _ in range(2):
        assert run(ring(), 10, samples=earlier, run_dir=tmp_path).samples.counts[0] == 17
    with pytest.raises(cm.CertimdpError, match="did not start from these samples"):
        run(ring(), 10, samples=others, run_dir=tmp_path)


def test_a_saved_result_is_not_written_over(tmp_path):
    run(ring(), seed=5).save(tmp_path)
    with pytest.raises(cm.CertimdpError, match="would replace"):
        run(ring(), run_dir=tmp_path)
    assert (
        run(ring(), run_dir=tmp_path, samples=cm.load(tmp_path).samples).samples.counts[0] == 1000
    )


def test_a_second_run_is_refused_while_the_first_is_alive(tmp_path):
    holder = "import sys, certimdp.storage.checkpoint as c; f = c.RunFolder(sys.argv[1]); print()"
    command = [sys.executable, "-uc", f"{holder}; input()", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        with pytest.raises(cm.CertimdpError, match="Another run is using"):
            run(ring(), run_dir=tmp_path)
        first.send_signal(signal.SIGKILL)
    with (
        cm.Learner(ring(), CRITERION, epsilon=1, run_dir=tmp_path),
        pytest.raises(cm.CertimdpError, match="Another run is using"),
    ):
        run(ring(), run_dir=tmp_path)


def test_a_truncated_checkpoint_points_to_the_one_before(tmp_path):
    whole = learn(ring(), tmp_path)
    latest = tmp_path / "checkpoint.npz"
    latest.write_bytes(latest.read_bytes()[:-100])
    with pytest.raises(cm.CertimdpError, match=r"damaged.*checkpoint.previous.npz"):
        learn(ring(), tmp_path)
    latest.unlink()
    assert_identical(whole, learn(ring(), tmp_path))


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    room = iter(range(6))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(cm.CertimdpError, match="No space left") as caught:
            learn(ring(), tmp_path, budget=10**5)
    assert 0 < saved(tmp_path).calls < caught.value.samples.calls
    assert_identical(learn(ring(), tmp_path, budget=10**5), learn(ring(), None, budget=10**5))


def fragile(state, action, rng):
    """Raises on a rare catastrophe, until the environment variable MENDED is set."""
    if rng.random() > 0.002:
        return 0, 1.0
    if "MENDED" not in os.environ:
        raise RuntimeError("catastrophe")
    return 0, 0.0


@pytest.mark.parametrize("route", ["samples", "saved samples", "folder", "new seed", "overruled"])
def test_a_failure_is_never_sampled_around(tmp_path, monkeypatch, route):
    def go_on(samples, attempt):
        simulator = ring(fragile, states=[0, 1] if route != "samples" or attempt % 2 else [1, 0])
        if route == "saved samples" and samples:
            cm.certify(samples, CRITERION).save(tmp_path)
            samples = cm.load(tmp_path).samples
        options = {
            "folder": {"run_dir": tmp_path},
            "new seed": {"run_dir": tmp_path, "seed": attempt},
            "overruled": {"run_dir": tmp_path, "same_simulator": True},
        }.get(route, {"samples": samples, "seed": attempt})
        return run(simulator, 1000, **options)

    samples, drawn = None, set()
    for attempt in range(4):
        with pytest.raises(SimulatorError, match="catastrophe") as caught:
            go_on(samples, attempt)
        samples = caught.value.samples
        drawn.add(int(samples.counts.sum()))
    assert len(drawn) == 1
    monkeypatch.setenv("MENDED", "")
    owed = int(samples.owed.batches.sizes.sum())
    repaid = run(ring(fragile, states=[0, 1]), samples=samples, budget=samples.calls + owed)
    assert repaid.samples.tally.rewards.min() == 0
    assert any("failed calls were made again" in line for line in repaid.assumptions)
    assert go_on(samples, 9).samples.owed is None


def test_samples_that_stop_at_a_failure_go_on_only_through_learn():
    failed = []
    for seed in 0, 1:
        with pytest.raises(SimulatorError) as caught:
            run(ring(fragile), 1000, seed=seed)
        failed.append(caught.value.samples)
    with pytest.raises(cm.CertimdpError, match="Both sets of samples stop at a failure"):
        failed[0].merge(failed[1])
    with pytest.raises(cm.CertimdpError, match="Continue them with learn"):
        cm.Learner(ring(), CRITERION, epsilon=1e-3, samples=failed[0]).ask()
