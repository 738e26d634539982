"""Every cell of the table in docs/reference/combinations.md, from the question to the report.

A new source, criterion or claim is one line here, and its row or column there.
"""

import json
import re
from io import StringIO
from pathlib import Path

import fork
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.model.problem import Problem
from certimdp.report import page

LEARN, SPACE = f"learn --seed 0 --out run '{fork.__file__}'", "--states 0..2 --actions a,b"
# What Python is given, how the command begins, and the true model.
SOURCES = {
    "A simulator": (lambda: fork.simulator, f"{LEARN}:simulator", fork.model),
    "An episodic simulator": (
        lambda: fork.episodic,
        f"{LEARN}:episodic",
        lambda: fork.model(fork.ending_rule),
    ),
    "A simulator with durations": (lambda: fork.timed, f"{LEARN}:timed", fork.timed_model),
    "A simulator with no rewards": (lambda: fork.unpaid, f"{LEARN}:unpaid", fork.model),
    "An environment": (lambda: fork.environment, f"{LEARN}:environment", fork.model),
    "A model as a simulator": (lambda: fork.model().simulator(), f"{LEARN}:model", fork.model),
    "Ask and tell": (
        lambda: fork.simulator.problem,
        f"ask run --seed 0 {SPACE} --reward-range 0 1",
        fork.model,
    ),
    "A log": (
        lambda: cm.read_samples(log(), states=range(3), reward_range=(0, 1)),
        "certify log.csv --out run --states 0..2 --reward-range 0 1",
        fork.model,
    ),
    "Draws of a shock": (lambda: fork.drawn, f"{LEARN}:drawn", fork.model),
    "A history of shocks": (
        lambda: cm.read_history(history(), fork.shocks),
        f"certify '{fork.__file__}:shocks' --history dice.csv --out run",
        fork.model,
    ),
}
CRITERIA = {
    "Discounted": (cm.Discounted(0.2), "--discount 0.2"),
    "Average": (cm.Average(), "--average"),
    "FiniteHorizon": (cm.FiniteHorizon(2), "--horizon 2"),
    "Total": (cm.Total(until=[1, 2]), "--total --until '1 | 2'"),
    "Reachability": (cm.Reachability(1, avoid=2), "--reach 1 --avoid 2"),
}
CLAIMS = {
    "epsilon": ({"epsilon": 0.8}, "--epsilon 0.8"),
    "precision": ({"precision": 0.8}, "--precision 0.8"),
}


def table():
    text = (Path(__file__).parents[1] / "docs/reference/combinations.md").read_text("utf-8")
    text = re.sub(r"\]\(.*?\)|[\[`]", "", text)
    header, _, *rows = (re.split(r" *\| *", x)[1:-1] for x in text.splitlines() if x[:1] == "|")
    return {
        (source, criterion): set(re.findall(r"\w+", cell))
        for source, *cells in rows
        for criterion, cell in zip(header[1:], cells, strict=True)
    }


TABLE = table()
STRIDE = 3  # Comparisons take longer, so they walk a diagonal through the table.


def log():
    rng = np.random.default_rng(0)
    rows = [(s, a, *fork.step(s, a, rng)) for _ in range(100) for s in range(3) for a in "ab"]
    frame = pd.DataFrame(rows, columns=["state", "action", "next_state", "reward"])
    frame.to_csv("log.csv", index=False)
    return "log.csv"


def history():
    pd.DataFrame({"die": np.random.default_rng(0).integers(4, size=400)}).to_csv(
        "dice.csv", index=False
    )
    return "dice.csv"


def outcomes(state, action, calls, seed):
    rng = np.random.default_rng(seed)
    return [fork.step(state, action, rng) for _ in range(calls)]


def in_python(source, criterion, claim):
    if isinstance(source, cm.Samples):
        return cm.certify(source, criterion, start=0, **claim)
    if not isinstance(source, Problem):
        return cm.learn(source, criterion, start=0, seed=0, **claim)
    learner = cm.Learner(source, criterion, start=0, seed=0, **claim)
    while not learner.done:
        for x in learner.ask():
            learner.tell(x, outcomes(x.state, x.action, x.calls, x.seed))
    return learner.result()


def command(line):
    """After `ask`, it goes on to answer every request."""
    done = CliRunner().invoke(app, line)
    while line.startswith("ask") and done.stdout.count("\n") > 1:
        asked = pd.read_csv(StringIO(done.stdout)).itertuples(index=False)
        rows = [(id, *outcome) for id, *request in asked for outcome in outcomes(*request)]
        pd.DataFrame(rows, columns=["id", "next_state", "reward"]).to_csv("told.csv", index=False)
        assert command("tell run told.csv").exit_code == 0
        done = CliRunner().invoke(app, "ask run")
    return done


def test_the_table_has_every_source_and_criterion():
    assert set(TABLE) == {(source, criterion) for source in SOURCES for criterion in CRITERIA}
    assert set().union(*TABLE.values()) == set(CLAIMS)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.parametrize(("source", "objective"), TABLE)
def test_a_combination_works_or_is_refused(source, objective, claim, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if (source, claim) != ("A simulator", "precision"):  # Drawing is slow, and needs no source.
        monkeypatch.setattr(page, "_picture", lambda *_: "")
    (make, begins, model), (criterion, flags) = SOURCES[source], CRITERIA[objective]
    given, (aim, aim_flags) = make(), CLAIMS[claim]
    done = command(f"{begins} {flags} {aim_flags} --start 0")
    if claim not in TABLE[source, objective]:
        with pytest.raises(cm.CertimdpError, match=f"(?i){objective}|{claim}"):
            in_python(given, criterion, aim)
        assert (done.exit_code, done.stdout) == (2, "")
        assert re.search(f"(?i){objective}|{claim}", done.stderr)
        return

    result = in_python(given, criterion, aim)
    best = cm.solve(model(), criterion).values[0]
    own = cm.evaluate(model(), result.policy, criterion).values[0]
    assert result.certified
    assert best - own <= result.loss_bound + 1e-9
    assert result.best_bounds[0][0] <= best <= result.best_bounds[0][1]
    assert result.start_bounds[0] <= own <= result.start_bounds[1]
    result.save("python")
    assert cm.verify("python").best_bounds == result.best_bounds

    assert done.exit_code == 0, done.stderr
    checked = json.loads(command("verify run --json").stdout)
    assert (checked["certified"], checked["calls"]) == (True, result.calls)
    assert checked["best_bounds"]["0"] == pytest.approx(result.best_bounds[0])
    assert command("report run").exit_code == 0
    assert f"within {claim} 0.8" in Path("run/report.html").read_text("utf-8")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("source", "objective"), [cell for cell in TABLE if TABLE[cell]][::STRIDE])
def test_a_combination_proves_an_improvement(source, objective, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (make, begins, model), (criterion, flags) = SOURCES[source], CRITERIA[objective]
    Path("new.csv").write_text("state,action,probability\n0,a,0.75\n0,b,0.25\n1,b,1\n2,b,1\n")
    policy = {0: {"a": 0.75, "b": 0.25}, 1: "b", 2: "b"}
    result = in_python(
        make(), criterion, {"policy": policy, "baseline": fork.today, "precision": 1}
    )
    own, other = (cm.evaluate(model(), x, criterion).values[0] for x in (policy, fork.today))
    low, high = result.improvement
    assert result.certified
    assert low <= own - other <= high <= low + 1

    policies = f"--policy new.csv --baseline '{fork.__file__}:today'"
    done = command(f"{begins} {flags} {policies} --precision 1 --start 0")
    assert done.exit_code == 0, done.stderr
    assert cm.verify("run").improvement == pytest.approx(result.improvement)
