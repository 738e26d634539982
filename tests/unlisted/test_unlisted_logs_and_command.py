"""Logs whose states were not declared, and the command where none is listed."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

DISCOUNT = cm.Discounted(0.9)
DECLARED = {"reward_range": (0, 1), "rewards": lambda state, action: 0.5}
WALK = """
import certimdp as cm

def step(place, move, rng):
    return (place[0] + (move == "on" and rng.random() < 0.8), "a"), min(place[0], 2) / 2

walk = cm.Simulator(step, actions=["stay", "on"], reward_range=(0, 1))
"""


@pytest.fixture
def certimdp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line)


@pytest.fixture
def log():
    """All that it shows is two states that pay a half."""
    rng = np.random.default_rng(0)
    state, action, successor = rng.integers(2, size=(3, 2000))
    return pd.DataFrame({"state": state, "action": action, "reward": 0.5, "next_state": successor})


def test_with_a_start_a_log_is_not_trusted_to_show_every_state(log, tmp_path):
    samples = cm.read_samples(log, **DECLARED)
    result = cm.certify(samples, DISCOUNT, start=0, fallback=1)
    low, high = result.start_bounds
    assert 3 < low < 4.9 < 5.1 < high < 7
    assert result.policy["new"] == 1
    assert "any number of states" in result.assumptions[0]
    result.save(tmp_path)
    assert cm.verify(tmp_path).start_bounds == result.start_bounds

    declared = cm.read_samples(log, states=[0, 1], **DECLARED)
    assert cm.certify(declared, DISCOUNT, start=0).start_bounds == pytest.approx((5, 5))


def test_without_a_start_the_result_leads_with_that_assumption(log):
    asked = cm.certify(cm.read_samples(log, **DECLARED), DISCOUNT, start=0).samples
    result = cm.certify(asked, DISCOUNT)
    assert result.value_bounds[0] == pytest.approx((5, 5))
    assert str(result).startswith("This takes the log's 2 states for all there are.")


@pytest.mark.parametrize(
    ("declared", "criterion", "words"),
    [
        ({}, cm.Average(), "List the states"),
        ({}, cm.FiniteHorizon(2, terminal=abs), "List the states"),
        ({"successors": lambda state, action: [0, 1]}, DISCOUNT, "Declare them with states="),
    ],
)
def test_a_question_that_needs_the_states_asks_for_them(log, declared, criterion, words):
    with pytest.raises(cm.CertimdpError, match=words):
        cm.certify(cm.read_samples(log, reward_range=(0, 1), **declared), criterion, start=0)


def test_a_simulator_goes_on_from_a_log(log):
    def step(state, action, rng):
        return int(rng.integers(2)), 0.5

    simulator = cm.Simulator(step, actions=[0, 1], reward_range=(0, 1))
    samples = cm.read_samples(log, like=simulator)
    result = cm.learn(simulator, DISCOUNT, samples=samples, budget=2500, start=1, seed=0)
    assert samples.calls == 2000
    assert cm.verify(result).calls == 2500


def test_the_command_learns_resumes_and_verifies(certimdp):
    Path("walk.py").write_text(WALK)
    line = "learn walk.py:walk --start 0,a --discount 0.6 --fallback on --seed 0 --out run --json"
    assert certimdp(f"{line} --epsilon 0.3 --max-states 2").exit_code == 3
    done = certimdp(f"{line} --epsilon 0.3 --max-successors 2")
    assert json.loads(done.stdout)["certified"], done.stderr
    assert certimdp("verify run").exit_code == 0
    assert cm.load("run").policy[0, "a"] == cm.load("run").policy[99, "a"] == "on"
    assert certimdp("certify run --start 1,a --horizon 3").exit_code == 0
    assert "needs a start" in certimdp("certify run --horizon 3").stderr
    reach = certimdp("learn walk.py:walk --start 0,a --reach 2,a --epsilon 0.5 --json")
    assert json.loads(reach.stdout)["start_bounds"][0] > 0.5


def test_ask_and_tell_need_no_states(certimdp):
    done = certimdp("ask run --actions a,b --start 0 --reward-range 0 1 --discount 0.5 --budget 90")
    while rows := list(csv.DictReader(done.stdout.splitlines())):
        answers = (f"{row['id']},{int(row['state']) + 1},1,{row['calls']}" for row in rows)
        Path("answers.csv").write_text("\n".join(["id,next_state,reward,count", *answers]))
        assert certimdp("tell run answers.csv").exit_code == 0
        done = certimdp("ask run")
    result = cm.verify("run")
    assert result.calls == 90
    assert list(result.policy)[:3] == [0, 1, 2]
