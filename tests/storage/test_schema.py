import json
import re
from dataclasses import dataclass, fields, replace
from enum import Enum
from pathlib import Path

import numpy as np
import pytest
from simulators import CRITERION, Rounds, ring
from small_results import random_result

import certimdp as cm
from certimdp.storage.archives import read_archive, write_archive
from certimdp.storage.checkpoint import CHECKPOINT
from certimdp.storage.schema import CRITERIA, RECORDS, STATE_SETS, attributes
from certimdp.storage.schema_methods import DETAILS, method_in

SCHEMA = {**CHECKPOINT, **DETAILS}
PAGE = (Path(__file__).parents[2] / "docs/reference/format.md").read_text("utf-8")
METHODS = [
    cm.Adaptive(),
    cm.Uniform(),
    cm.Interval(3),
    cm.Bespoke(np.float64(1e-9)),
    cm.Reduction(np.int64(2), cm.PerturbedPlanning(1e-9)),
]


@pytest.mark.parametrize("name", SCHEMA)
def test_a_record_is_saved_whole_and_as_documented(name):
    cls, members = SCHEMA[name][0], attributes(SCHEMA[name][1])
    saved = (field for field in fields(cls) if field.init and field.metadata.get("saved", True))
    assert set(members.values()) == {field.name for field in saved}
    [row] = re.findall(rf"^\| `{name}` \|(.*?)\|", PAGE, re.M)
    assert set(re.findall(r"`(\w+)`", row)) == members.keys()


def test_the_claims_are_as_documented(tmp_path):
    random_result().save(tmp_path)
    section = PAGE.split("## certificate.json")[1].split("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.M))
    written = json.loads((tmp_path / "certificate.json").read_text())
    assert written.keys() == set(re.findall(r"`(\w+)`", cells))


@dataclass
class Old:
    sizes: np.ndarray


@dataclass
class New:
    lengths: np.ndarray
    added: int = 7


def test_renaming_changes_no_file_and_a_new_member_is_optional(tmp_path):
    path, later = tmp_path / "a.npz", {"Old": (New, "sizes=lengths added")}
    write_archive(path, {"Old": (Old, "sizes")}, record=Old(np.arange(2)))
    record = read_archive(path, later)["record"]
    assert (record.lengths.tolist(), record.added) == ([0, 1], 7)
    write_archive(path, later, record=record)
    with np.load(path) as archive:
        assert archive.files == ["header", "record.sizes"]
    with pytest.raises(cm.CertimdpError, match=r"member 'added' of Old\. Upgrade"):
        read_archive(path, {"Old": (Old, "sizes")})
    with pytest.raises(TypeError, match="no line for a New"):
        write_archive(path, record=record)


def test_the_states_that_a_criterion_names_follow_their_labels(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Visiting(cm.Discounted):
        places: tuple = ()
        weights: tuple = ()

    for table in CRITERIA, RECORDS:
        monkeypatch.setitem(table, "Visiting", (Visiting, "minimize gamma places weights"))
    monkeypatch.setattr("certimdp.storage.schema.STATE_SETS", STATE_SETS | {"places"})
    red = Enum("Colour", "RED").RED
    result = random_result(["Colour.RED", red, (1, 2)])
    criterion = Visiting(0.8, (red, (1, 2)), (0.5, np.inf))
    replace(result, task=replace(result.task, criterion=criterion)).save(tmp_path)
    assert cm.load(tmp_path).criterion == Visiting(0.8, ("Colour.RED #1", (1, 2)), (0.5, np.inf))


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_run_opens_with_its_built_in_method(method, tmp_path):
    criterion = cm.Average() if isinstance(method, cm.Reduction) else CRITERION
    with cm.Learner(ring(), criterion, epsilon=0.1, method=method, run_dir=tmp_path) as learner:
        asked = learner.ask()
    for given in None, method:
        with cm.Learner.open(tmp_path, given) as learner:
            assert learner.ask() == asked
    with pytest.raises(cm.CertimdpError, match="Pass that as method"):
        cm.Learner.open(tmp_path, cm.Bespoke(0.5))
    assert method_in(repr(method)) == method


@pytest.mark.parametrize("method", [Rounds(7), cm.Reduction(1, Rounds(7))], ids=repr)
def test_a_users_own_method_is_known_by_its_text(method, tmp_path):
    criterion = cm.Average() if isinstance(method, cm.Reduction) else CRITERION
    with cm.Learner(ring(), criterion, epsilon=0.1, method=method, run_dir=tmp_path) as learner:
        asked = learner.ask()
    with pytest.raises(cm.CertimdpError, match=r"Rounds\(calls=7"):
        cm.Learner.open(tmp_path)
    with cm.Learner.open(tmp_path, method) as learner:
        assert (learner.ask(), learner.result().method) == (asked, repr(method))


@pytest.mark.parametrize("text", ["<Mine object at 0x1>", "Bespoke(scale=len('a'))", "Mine()", "7"])
def test_other_text_stays_text(text):
    assert method_in(text) == text
