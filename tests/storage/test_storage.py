import json
import os
import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass, fields
from datetime import date, datetime
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from fractions import Fraction

import numpy as np
import pytest

from certimdp import CertimdpError
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Problem, Support
from certimdp.model.space import Space
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.storage.archives import read_archive, write_archive
from certimdp.storage.labels import storable
from certimdp.storage.schema import VERSION

Colour = Enum("Colour", "RED GREEN")
Level = IntEnum("Level", "LOW HIGH")
Mode = StrEnum("Mode", "ON OFF")
Point = namedtuple("Point", "x y")


@dataclass(frozen=True)
class Cell:
    row: int
    tags: frozenset = frozenset()


class Bare:
    def __init__(self, size):
        self.size = size


@pytest.fixture
def reopened(tmp_path):
    def reopen(record):
        write_archive(tmp_path / "a.npz", record=record)
        return read_archive(tmp_path / "a.npz")["record"]

    return reopen


def test_plain_labels_come_back_exactly(reopened):
    labels = [
        0, "0", -(10**40), 0.1, 2.0, float("inf"), True, None, "", "é\n\x00\ud800", (), (1,),
        ((1, "a"), None), frozenset({3}), frozenset(), b"\xff", 1j, Fraction(1, 3),
        Decimal("2.50"), date(2020, 2, 29),
    ]  # fmt: skip
    space = reopened(Space.of(labels, labels))
    assert (
        list(map(repr, space.states)) == list(map(repr, space.actions)) == list(map(repr, labels))
    )


def test_a_range_stays_a_range(reopened):
    assert reopened(Space.of(range(10, 0, -3), ["a"])).states.items == range(10, 0, -3)


def test_labels_equal_to_plain_ones_still_find_their_state(reopened):
    labels = [Point(1, 2), Level.HIGH, Mode.ON]
    space = reopened(Space.of(labels, ["a"]))
    assert [space.state(label) for label in labels] == [0, 1, 2]


def test_other_labels_become_distinct_text_in_the_same_order(reopened):
    labels = [Colour.RED, "Colour.RED", (Colour.GREEN, 1), Cell(1), Bare(2), Bare(2)]
    live = Space.of([*labels, datetime(2020, 1, 1, 9)], ["a"])
    assert list(reopened(live).states) == [
        "Colour.RED #0",
        "Colour.RED",
        ("Colour.GREEN", 1),
        "Cell(row=1, tags=frozenset({}))",
        "Bare(size=2)",
        "Bare(size=2) #5",
        "2020-01-01 09:00:00",
    ]
    assert reopened(live) == storable(live)


def test_the_text_of_a_label_is_the_same_in_every_process():
    script = (
        "from dataclasses import make_dataclass\n"
        "from certimdp.storage.labels import Labels, encode_labels\n"
        "Bag = make_dataclass('Bag', ['items'], frozen=True)\n"
        "print(encode_labels(Labels([Bag(frozenset('abcdef')), frozenset('abcdef')])))"
    )
    texts = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(texts) == 1


def test_counts_rewards_and_declarations_come_back_bit_for_bit(reopened):
    tally = Tally.of(*map(np.array, ([0, 0, 1], [0, 1, 1], [0.1, 1e-300, 0.3], [10**18 + 1, 3, 1])))
    support = Support(np.array([0, 0, 1]), np.array([1]), np.array([0.3]), np.array([0.3]))
    exact = Outcomes(np.zeros(3, int), np.empty(0, int), np.empty(0), np.empty(0))
    knowledge = Knowledge(np.zeros(2), np.ones(2), support, exact, ("Pair 1 stays.",))
    problem = Problem(Space.of("ab", ["go"]), (0.0, 1.0), True, knowledge, False)
    back = reopened(Samples(problem, tally))
    assert back.calls == 10**18 + 5
    for before, after in (tally, back.tally), (support, back.problem.knowledge.support):
        for field in fields(before):
            mine, theirs = (getattr(record, field.name) for record in (before, after))
            assert mine is theirs is None or mine.tobytes() == theirs.tobytes()
    assert back.problem.knowledge.statements == ("Pair 1 stays.",)
    assert (back.problem.reward_range, back.problem.episodic) == ((0, 1), True)
    assert not back.problem.listed


def test_a_truncated_archive_is_named_as_damaged(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, record=np.arange(100))
    whole = path.read_bytes()
    for size in range(0, len(whole), 37):
        path.write_bytes(whole[:size])
        with pytest.raises(CertimdpError, match=r"a\.npz"):
            read_archive(path)


def archive(path, header, **arrays):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def test_a_newer_version_is_refused(tmp_path):
    with pytest.raises(CertimdpError, match="Upgrade certimdp"):
        read_archive(archive(tmp_path / "a.npz", {"version": VERSION + 1}))


def test_a_pickled_member_is_never_opened(tmp_path):
    header = {"version": VERSION, "records": {"record": {"array": "x"}}}
    with pytest.raises(CertimdpError, match="not a certimdp file"):
        read_archive(archive(tmp_path / "a.npz", header, x=np.array([{}], object)))


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_archive(tmp_path / "a.npz", record=1)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CertimdpError, match="No space left"):
        write_archive(tmp_path / "a.npz", record=2)
    assert read_archive(tmp_path / "a.npz") == {"record": 1}
    assert os.listdir(tmp_path) == ["a.npz"]
