"""A column of costs is never maximised, however far it has travelled."""

import csv
from pathlib import Path

import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

MODEL = "state,action,next_state,probability,{}\n0,cheap,0,1,1\n0,dear,0,1,2\n"
LOG = "state,action,next_state,{}\n" + "0,cheap,0,1\n0,dear,0,2\n" * 30
UP, DOWN = cm.Discounted(0.5), cm.Discounted(0.5, minimize=True)
COSTS = [
    ("Cost", {}),
    ("Costs (EUR)", {}),
    ("Cost", {"reward": "Cost"}),
    ("repair_cost", {"reward": "repair_cost"}),
    ("hours", {"cost": "hours"}),
    ("reward", {"cost": "reward"}),
]


def refused():
    return pytest.raises(cm.CertimdpError, match=r"--minimize.*--column payoff=")


@pytest.fixture
def certimdp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line)


@pytest.mark.parametrize(("title", "columns"), COSTS)
def test_a_cost_is_only_minimised(save, title, columns):
    mdp = cm.read_mdp(save(MODEL.format(title)), columns=columns)
    samples = cm.read_samples(save(LOG.format(title)), columns=columns, reward_range=(1, 2))
    assert cm.solve(mdp, DOWN).policy[0] == cm.certify(samples, DOWN).policy[0] == "cheap"
    with refused():
        cm.solve(mdp, UP)
    with refused():
        cm.certify(samples, UP)


@pytest.mark.parametrize(
    ("title", "columns"),
    [("Cost", {"payoff": "Cost"}), ("neg_cost", {"reward": "neg_cost"}), ("Payoff", {})],
)
def test_a_payoff_may_be_maximised(save, title, columns):
    assert cm.solve(cm.read_mdp(save(MODEL.format(title)), columns=columns), UP).policy[0] == "dear"


def test_one_column_is_named(save):
    with pytest.raises(cm.CertimdpError, match="Name one column only"):
        cm.read_mdp(save(MODEL.format("x")), columns={"reward": "x", "cost": "x"})


def test_costs_stay_costs(save, tmp_path):
    mdp, plain = (cm.read_mdp(save(MODEL.format(title))) for title in ("cost", "reward"))
    samples = cm.read_samples(save(LOG.format("cost")), like=plain)
    drawn = cm.learn(plain.simulator(), UP, budget=10, seed=0).samples
    cm.learn(mdp.simulator(), DOWN, budget=10, seed=0, run_dir=tmp_path / "run")
    cm.certify(samples, DOWN).save(tmp_path / "saved")
    cm.write_mdp(mdp, tmp_path / "again.csv")
    cm.write_mdp(mdp, tmp_path / "again.drn")
    for maximise in (
        lambda: cm.solve(cm.read_mdp(tmp_path / "again.drn"), UP),
        lambda: cm.solve(cm.read_mdp(tmp_path / "again.csv"), UP),
        lambda: cm.solve(samples.model(), UP),
        lambda: cm.learn(mdp.simulator(), UP, budget=10),
        lambda: cm.learn(plain.simulator(), UP, budget=100, samples=samples),
        lambda: cm.learn(plain.simulator(), UP, budget=20, run_dir=tmp_path / "run"),
        lambda: cm.certify(drawn + samples, UP),
        lambda: cm.certify(samples + drawn, UP),
        lambda: cm.certify(cm.load(tmp_path / "saved").samples, UP),
    ):
        with refused():
            maximise()
    assert cm.solve(mdp.with_rewards(-mdp.rewards), UP).policy[0] == "cheap"
    assert cm.inspect(mdp).gaps[0, "cheap"] == 0


def test_the_command_refuses_the_contradiction(certimdp):
    Path("model.csv").write_text(MODEL.format("Cost"))
    Path("log.csv").write_text(LOG.format("Cost"))
    for line in (
        "solve model.csv --column reward=Cost",
        "certify log.csv --reward-range 1 2 --column cost=Cost --out saved",
        "certify saved",
    ):
        assert "--minimize" in certimdp(f"{line} --discount 0.5").stderr
        assert "cheap" in certimdp(f"{line} --discount 0.5 --minimize").stdout


def test_costs_that_are_told(certimdp):
    problem = "--states 0..0 --actions cheap,dear --reward-range 1 2 --discount 0.5 --epsilon 0.5"
    for folder, flag in ("up", ""), ("down", "--minimize"):
        asked = csv.DictReader(certimdp(f"ask {folder} {problem} {flag}").stdout.splitlines())
        rows = (f"{row['id']},0,1,{row['calls']}\n" for row in asked)
        Path("told.csv").write_text("id,next_state,cost,count\n" + "".join(rows))
        told = certimdp(f"tell {folder} told.csv")
        assert (told.exit_code == 0) == bool(flag) == ("--minimize" not in told.stderr)
    assert "--minimize" in certimdp("certify down --discount 0.5").stderr
    assert "--minimize" in certimdp(f"ask down {problem}").stderr
