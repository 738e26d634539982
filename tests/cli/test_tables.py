import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

MODEL = """Status,Job,next_state,probability,Margin (EUR)
good,run,good,0.5,4
good,run,worn,0.5,4
worn,run,worn,1,1
worn,repair,good,1,-1
"""
NAMES = "--column state=Status --column action=Job --column reward=Margin"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.csv").write_text(MODEL)
    Path("today.csv").write_text("Status,Job\ngood,run\nworn,run\n")
    Path("keen.csv").write_text("state,action,Job\ngood,run,x\nworn,repair,x\n")
    return lambda command: CliRunner().invoke(app, command)


@pytest.mark.parametrize(
    ("options", "gain"),
    [
        ("--baseline today.csv", 7 / 3 - 1),
        ("--baseline keen.csv --minimize", 7 / 3 - 1),
        ("--baseline keen.csv --policy today.csv", 1 - 7 / 3),
    ],
)
def test_solve_gives_the_gain_over_a_baseline(run, options, gain):
    command = f"solve model.csv --average {NAMES} --start good {options}"
    record = json.loads(run(f"{command} --json").stdout)
    assert record["improvement"] == pytest.approx({"good": gain, "worn": gain})
    assert abs(record["start_improvement"] - gain) <= record["improvement_error_bound"] + 1e-15
    assert f"baseline at the start is {gain:.5f}" in run(command).stdout


def test_a_baseline_may_name_its_columns_as_the_log_does(run):
    Path("log.csv").write_text("Status,Job,Margin\ngood,run,1\nworn,run,0\ngood,run,1\n")
    done = run(f"certify log.csv --discount 0.5 --reward-range 0 1 {NAMES} --baseline today.csv")
    assert done.exit_code == 0, done.output


def test_missing_columns_are_reported_together(run):
    text = " ".join(run("solve model.csv --average").output.split())
    assert "no column 'state' and no column 'action' and no column 'reward'" in text
    assert "--column state=NAME --column action=NAME --column reward=NAME" in text


def test_a_name_without_its_unit_takes_no_column_that_is_named_in_full():
    log = pd.DataFrame({"S (new)": [0], "action": "go", "reward": 1})
    with pytest.raises(cm.CertimdpError, match="no column 'S'"):
        cm.read_samples(log, reward_range=(0, 1), columns={"state": "S", "next_state": "S (new)"})


def test_a_tuple_needs_no_brackets():
    mdp = cm.MDP.from_rows([((0, i), a, (0, 0), 1, 0) for i in (0, 1) for a in "ab"])
    table = pd.DataFrame({"state": ["0,0", "0, 1"], "action": ["a", "b"]})
    assert dict(cm.read_policy(table, mdp)) == {(0, 0): "a", (0, 1): "b"}
    both = cm.MDP.from_rows([(state, "a", 0.5, 1, 0) for state in (0.5, (0, 5))])
    with pytest.raises(cm.CertimdpError, match="could be the state"):
        cm.read_policy(pd.DataFrame({"state": ["0,5"], "action": "a"}), both)
