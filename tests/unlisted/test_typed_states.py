"""States of the user's own type in the command, and how reports show unlisted states."""

import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.report.views import grid_of

SCRIPT = """
from collections import namedtuple
import certimdp as cm

Spot = namedtuple("Spot", "east north")
HOME = Spot(1, 1)

def step(spot, move, rng):
    return Spot(spot.north, int(rng.integers(2))), float(move == "on")

def today(spot):
    return "stay" if spot.east < 5 and isinstance(spot, Spot) else "unknown"

walk = cm.Simulator(step, actions=["stay", "on"], reward_range=(0, 1))
"""
LEARN = "learn walk.py:walk --discount 0.5 --budget 3000 --seed 0 --quiet"


@pytest.fixture
def certimdp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walk.py").write_text(SCRIPT)
    return lambda line: " ".join(CliRunner().invoke(app, line).output.split())


@pytest.mark.parametrize("start", ["walk.py:HOME", "walk.py:Spot,east=1,north=1"])
def test_the_start_may_come_from_the_file(certimdp, start):
    asked = f"--start {start} --baseline walk.py:today"
    said = certimdp(f"{LEARN} {asked} --out run")
    assert "Better than the baseline" in said
    assert "the policy follows the baseline" in said
    assert grid_of(cm.load("run")).parts == ("east", "north")
    assert "Better than the baseline" in certimdp(f"certify run --discount 0.5 {asked}")


@pytest.mark.parametrize("more", ["", "--baseline walk.py:today"])
def test_a_plain_start_is_blamed_with_the_remedy(certimdp, more):
    said = certimdp(f"{LEARN} --start 1,1 {more}")
    assert "--start 1,1 is read as a plain tuple" in said
    assert "--start file.py:NAME" in said


def test_a_start_that_the_file_lacks_is_named(certimdp):
    assert "there is no 'AWAY' in walk.py" in certimdp(f"{LEARN} --start walk.py:AWAY")


@pytest.mark.parametrize(
    ("given", "does"),
    [
        ({}, "takes the action stay"),
        ({"fallback": "on"}, "takes the action on"),
        ({"fallback": lambda place: "on"}, "takes the action that the fallback function gives"),
    ],
)
def test_states_are_sorted_and_the_fallback_is_named(given, does):
    def step(place, move, rng):
        return max(place - 1, 0), place / 3

    down = cm.Simulator(step, actions=["stay", "on"], reward_range=(0, 1), **given)
    result = cm.learn(down, cm.Discounted(0.9), budget=2000, start=3, seed=0)
    assert list(result.policy) == [3, 2, 1, 0]
    assert [line.split()[0] for line in str(result).splitlines()[1:5]] == ["0", "1", "2", "3"]
    assert f"In any other state, the policy {does}." in " ".join(str(result).split())
    axes = result.plot("values").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "1", "2", "3"]
