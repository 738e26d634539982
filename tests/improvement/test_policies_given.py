"""Policies as functions, tables and folders; a comparison as it is printed, saved and checked."""

import json
import random
from pathlib import Path

import fork
import numpy as np
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

TODAY = {0: {"a": 0.25, "b": 0.75}, 1: "b", 2: {"a": 0.5, "b": 0.5}}
TABLE = "state,action,probability\n0,a,0.25\n0,b,0.75\n1,b,1\n2,a,0.5\n2,b,0.5\n"
RULES = f"table = {TODAY}\nprint('noise')\ndef today(state):\n    return table[state]\nsize = 3\n"
SAMPLES = cm.learn(fork.model().simulator(), cm.Average(), budget=60_000, seed=0).samples


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("today.csv").write_text(TABLE)
    Path("rules.py").write_text(RULES)
    cm.certify(SAMPLES, cm.Average()).save("old")
    return lambda command: CliRunner().invoke(app, command)


def test_only_the_state_that_matters_is_changed_and_the_estimates_are_the_mixed_policys():
    result = cm.certify(SAMPLES, cm.Average(), baseline=TODAY.get)
    assert 0.15 < result.improvement[0] <= 0.1875 <= result.improvement[1]
    own = cm.certify(SAMPLES, cm.Average(), policy=TODAY)
    assert own.values[0] == pytest.approx(0.1875, abs=0.01)
    assert own.estimated_loss == pytest.approx(0.1875, abs=0.02)
    assert own.to_frame()[["state", "action", "probability"]].to_numpy().tolist()[:3] == [
        [0, "a", 0.25],
        [0, "b", 0.75],
        [1, "b", 1.0],
    ]
    assert result.changes == [0]
    assert dict(result.policy) == {0: {"a": 1.0}, 1: {"b": 1.0}, 2: TODAY[2]}


def test_a_saving_in_cost_is_positive():
    cheap, dear = (dict.fromkeys(range(3), action) for action in "ba")
    result = cm.certify(SAMPLES, cm.Average(minimize=True), policy=cheap, baseline=dear)
    assert 0 < result.improvement[0] <= 0.25 <= result.improvement[1]


@pytest.mark.parametrize(
    ("baseline", "complaint"),
    [
        (lambda state: random.choice("ab"), "different answers in state 0"),
        (lambda state: 1 / state, "failed in state 0 .ZeroDivisionError"),
        (lambda state: "c", "'c'"),
        (lambda state: np.array([0.5, 0.5]), "no action .0.5, 0.5"),
        (lambda state: {"a": 0.5}, "sum to 0.5"),
        (lambda state: {"a": -1, "b": 2}, "from 0 to 1"),
        ({0: "a"}, "no action for state 1"),
        (["a", "a", "a"], "not a list"),
    ],
)
def test_a_baseline_that_does_not_fit_is_refused_by_name(baseline, complaint):
    with pytest.raises(cm.CertimdpError, match=f"The baseline does not fit.*{complaint}"):
        cm.certify(SAMPLES, cm.Average(), baseline=baseline)


@pytest.mark.parametrize("given", ["today.csv", "rules.py:today", "rules.py:table"])
def test_the_command_takes_each_form(run, given):
    found = json.loads(run(f"certify old --average --baseline {given} --out new --json").stdout)
    assert found["improvement"] == list(
        cm.certify(SAMPLES, cm.Average(), baseline=TODAY).improvement
    )
    assert (found["changes"], found["baseline"]["0"]) == ([0], TODAY[0])
    assert json.loads(run("verify new --json").stdout)["improvement"] == found["improvement"]
    same = run(f"certify old --average --policy new/baseline.csv --baseline {given}")
    assert "The same as the baseline" in same.stdout


def test_the_command_learns_and_asks_for_the_given_pairs(run):
    target = f"'{fork.__file__}:model'"
    done = run(
        f"learn {target} --average --policy old --baseline today.csv --precision 0.1 --seed 0"
    )
    assert done.exit_code == 0
    assert "Better than the baseline by at least 0.1" in done.stdout
    problem = "--states 0..2 --actions a,b --reward-range 0 1 --average"
    asked = run(f"ask outside {problem} --policy rules.py:today --precision 0.1").stdout
    assert [line.split(",")[1:3] for line in asked.split()[1:]] == [
        line.split(",")[:2] for line in TABLE.split()[1:]
    ]


@pytest.mark.parametrize("given", ["rules.py", "rules.py:size", "rules.py:lost", "lost.py:today"])
def test_a_wrong_name_is_bad_input(run, given):
    done = run(f"certify old --average --baseline {given}")
    assert (done.exit_code, done.stdout) == (2, "")
    assert given.split(":")[0] in done.stderr


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("baseline.csv", "0,a,0.25", "0,a,0.35"),
        ("policy.csv", "2,a,0.5", "1,a,0.5"),
        ("certificate.json", '"improvement": [\n  0.1', '"improvement": [\n  0.2'),
    ],
)
def test_an_edited_folder_fails_verify(run, name, old, new):
    cm.certify(SAMPLES, cm.Average(), baseline=TODAY).save("new")
    path = Path("new", name)
    path.write_text(path.read_text().replace(old, new))
    assert run("verify new").exit_code == 2


def test_saving_destroys_neither_another_comparison_nor_the_users_own_file(run):
    Path("old/baseline.csv").write_text(TABLE)
    cm.certify(SAMPLES, cm.Average()).save("old")
    assert Path("old/baseline.csv").read_text() == TABLE
    cm.certify(SAMPLES, cm.Average(), baseline=TODAY).save("old")
    assert Path("old/earlier-1/baseline.csv").read_text() == TABLE
    cm.certify(SAMPLES, cm.Average()).save("old")
    assert cm.verify("old/earlier-2").baseline[0] == TODAY[0]
    assert not Path("old/baseline.csv").exists()


def test_rounding_in_the_chances_is_no_change():
    sums = {state: {"a": 1 - 0.9, "b": 0.9} for state in range(3)}
    written = {state: {"a": 0.1, "b": 0.9} for state in range(3)}
    result = cm.certify(SAMPLES, cm.Average(), policy=sums, baseline=written)
    assert (result.improvement, result.changes) == ((0, 0), [])
    other = written | {1: {"a": 0.1 + 1e-9, "b": 0.9 - 1e-9}}
    assert cm.certify(SAMPLES, cm.Average(), policy=other, baseline=sums).changes == [1]


def test_chances_that_are_gathered_on_one_action_make_exactly_one():
    chances = dict(enumerate([0.1, 0.2, 0.3, 0.1, 0.3]))
    rows = [(s, a, 1 - s, 1.0, float(a == 0 and s == 0)) for s in range(2) for a in chances]
    simulator, today = cm.MDP.from_rows(rows).simulator(), dict.fromkeys(range(2), chances)
    samples = cm.learn(simulator, cm.Average(), budget=10**4, seed=0, method=cm.Uniform()).samples
    assert cm.certify(samples, cm.Discounted(0.5), baseline=today).policy[0] == {0: 1.0}


def test_with_unlisted_states_a_policy_is_exactly_as_good_as_itself_alone(run):
    rows = [f"{t % 3},{'ab'[t % 2]},{t % 2},{(t + 1) % 3}\n" for t in range(60)]
    Path("log.csv").write_text("state,action,reward,next_state\n" + "".join(rows))
    log, criterion = cm.read_samples("log.csv", reward_range=(0, 1)), cm.Discounted(0.5)
    for policy, baseline in (TODAY.get, TODAY.get), (cm.read_policy("today.csv", log), TODAY):
        result = cm.certify(log, criterion, policy=policy, baseline=baseline, start=0)
        assert result.improvement == (0, 0)
        cm.verify(result)
    result = cm.certify(log, criterion, policy=lambda s: TODAY[s % 3], baseline=TODAY.get, start=0)
    assert result.improvement[0] < 0 < result.improvement[1]
    assert "in every state that was met" in str(result)
    both = "--policy rules.py:today --baseline rules.py:today"
    done = run(f"certify log.csv --reward-range 0 1 --discount 0.5 --start 0 {both} --json")
    assert json.loads(done.stdout)["improvement"] == [0, 0]
