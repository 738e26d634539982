"""The declarations as options of certify, ask and learn."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.model.adding import with_declarations

ROWS = [
    ("good", "run", "good", 0.8, 1),
    ("good", "run", "worn", 0.2, 1),
    ("good", "fix", "good", 1, -1),
    ("worn", "run", "worn", 1, 0),
    ("worn", "fix", "good", 1, -1),
]
SPACE = {"states": ["good", "worn"], "actions": ["run", "fix"], "reward_range": (-1, 1)}
LOG = "certify log.csv --column count=count --discount 0.9 --reward-range -1 1"
ASK = "ask run --states good,worn --actions run,fix --reward-range -1 1 --average --epsilon 0.1"
SCRIPT = """
import certimdp as cm

def step(state, action, rng):
    if action == "fix":
        return "good", -1
    return ("worn" if state == "worn" or rng.random() < 0.2 else "good"), int(state == "good")

machine = cm.Simulator(
    step, states=["good", "worn"], actions=["run", "fix"], reward_range=(-1, 1),
    known={("worn", "fix"): [("good", 1, -1)]},
)
"""


def successors(state, action):
    return [row[2] for row in ROWS if row[:2] == (state, action)]


def table(name, header, *rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cm.write_mdp(cm.MDP.from_rows(ROWS), "model.csv")
    counts = ((*row[:3], int(50 * row[3]), row[4]) for row in ROWS)
    table("log.csv", "state,action,next_state,count,reward", *counts)
    return lambda command: CliRunner().invoke(app, command)


@pytest.mark.parametrize(
    ("flags", "declared"),
    [
        ("--successors model.csv", {"successors": successors}),
        ("--rewards pay.csv", {"rewards": lambda _, action: -1 if action == "fix" else None}),
        (
            "--rewards band.csv",
            {"rewards": lambda s, a, t: (0, 0.5) if s == t == "worn" else None},
        ),
        ("--known part.csv", {"known": {("good", "run"): [row[2:] for row in ROWS[:2]]}}),
        ("--min-probability 1/5", {"min_probability": 0.2}),
        ("--max-successors 2", {"max_successors": 2}),
    ],
)
def test_an_option_declares_what_its_keyword_does(run, flags, declared):
    table("pay.csv", "State,Action,Reward", ("good", "fix", -1), ("worn", "fix", -1))
    ranges = (("worn", action, "worn", 0, 0.5) for action in SPACE["actions"])
    table("band.csv", "state,action,next_state,low,high", *ranges)
    table("part.csv", "state,action,next_state,probability,reward", *ROWS[:2])
    samples = cm.read_samples("log.csv", **SPACE, columns={"count": "count"}, **declared)
    expected = cm.certify(samples, cm.Discounted(0.9))
    run(f"{LOG} --out plain")
    for command in LOG, "certify plain --discount 0.9":
        found = json.loads(run(f"{command} {flags} --json --out run").stdout)
        assert found["loss_bound"] == pytest.approx(expected.loss_bound)
        assert set(samples.problem.knowledge.statements) <= set(cm.load("run").assumptions)
        assert run("verify run").exit_code == 0


@pytest.mark.parametrize("name", ["model.csv", "model.drn"])
def test_a_model_gives_only_its_support(run, name):
    rows = [(0, "try", 1, 0.5, 0), (0, "try", 2, 0.5, 0), (0, "wait", 0, 1, 0)]
    cm.write_mdp(cm.MDP.from_rows([*rows, (1, "wait", 1, 1, 1), (2, "wait", 2, 1, 0)]), name)
    command = f"learn {name} --reach 1 --precision 0.1 --seed 0 --quiet"
    assert run(command).exit_code == 3
    assert run(f"{command} --successors {name} --out run").exit_code == 0
    assert cm.load("run").samples.counts[0] > 100


def test_options_add_to_a_scripts_own_declarations(run):
    Path("plant.py").write_text(SCRIPT)
    table("part.csv", "state,action,next_state,probability,reward", ROWS[2])
    flags = "--known part.csv --successors model.csv --min-probability 0.2"
    assert run(f"learn plant.py:machine --average --epsilon 0.1 {flags} --out run").exit_code == 0
    assert (cm.load("run").samples.counts > 0).tolist() == [True, False, True, False]
    assert run("verify run").exit_code == 0


def test_gymnasium_and_examples_take_the_options(run):
    pytest.importorskip("gymnasium")
    lake = "learn gym:FrozenLake-v1,is_slippery={} --reach 15 --epsilon 1e-6 --deterministic --json"
    assert json.loads(run(lake.format("false")).stdout)["calls"] < 400
    assert "not deterministic" in run(lake.format("true")).stderr
    river = run("learn example:riverswim --average --epsilon 0.01 --max-successors 1")
    assert "max_successors=1" in river.stderr


def test_ask_wants_one_call_at_a_deterministic_pair(run):
    requests = json.loads(run(f"{ASK} --deterministic --json").stdout)["requests"]
    assert [request["calls"] for request in requests] == [1] * 4
    assert "describe the problem" in run("ask run --max-successors 2").stderr


@pytest.mark.parametrize(
    ("flags", "header", "row", "complaint"),
    [
        ("--successors", "next_state", ("wron",), "t.csv, line 2: the next_state 'wron'"),
        ("--successors", "next_state", ("good",), "log.csv, line 3"),
        ("--rewards", "low", (0,), "`low` and `high`"),
        ("--rewards", "low,high", (1, 0), "t.csv, line 2: low is above high"),
        ("--known", "next_state,probability,reward", ("good", 0.8, 1), "t.csv, line 2"),
    ],
)
def test_a_wrong_table_is_refused_by_its_line(run, flags, header, row, complaint):
    table("t.csv", f"state,action,{header}", ("good", "run", *row))
    refusal = run(f"{LOG} {flags} t.csv")
    assert refusal.exit_code == 2
    assert complaint in " ".join(refusal.stderr.split())


def test_added_declarations_are_those_that_both_allow():
    first = {"successors": lambda s, a: [0, 1, 2] if s else None, "max_successors": 3}
    second = {"successors": lambda s, a: [1, 2, 3] if s < 2 else None, "max_successors": 2}
    space = {"states": range(4), "actions": [0], "reward_range": (0, 9)}
    problem = cm.problem_of(**space, **first, rewards=lambda s, a: (1, 5))
    both = with_declarations(problem, **second, rewards=lambda s, a: (s + 2, 9)).knowledge
    rows = np.split(both.support.successors, both.support.indptr[1:-1])
    assert [row.tolist() for row in rows] == [[1, 2, 3], [1, 2], [0, 1, 2], [0, 1, 2]]
    assert both.support.low.tolist() == [2] * 3 + [3] * 2 + [4] * 3 + [5] * 3
    assert set(both.support.high) == {5}
    assert set(both.limits.max_successors) == {2}
    for wrong in {"successors": lambda s, a: [3]}, {"rewards": lambda s, a: 7}:
        with pytest.raises(cm.CertimdpError, match="contradict"):
            with_declarations(problem, **wrong)
    with pytest.raises(cm.CertimdpError, match="not a declared successor"):
        with_declarations(problem, known={(1, 0): [(3, 1, 2)]})


@pytest.mark.parametrize(
    "flag", ["--successors", "--rewards", "--known", "--pairs", "--states", "--start", "--policy"]
)
def test_a_table_that_column_does_not_reach_is_to_be_renamed(run, flag):
    table("own.csv", "condition,action,next_state,probability,reward", *ROWS)
    message = run(f"{LOG} {flag} own.csv").stderr
    assert "own.csv, line 1: there is no column 'state'" in message
    assert "rename the right column to 'state'" in message
    assert "--column" not in message
