"""Labels, a precision and the methods, through the command."""

import json
from dataclasses import replace
from pathlib import Path

import fork
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

GOAL = "--reach 'over & !lost' --avoid lost"


@pytest.fixture
def certimdp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = {"over": [1, 2], "lost": [2]}
    cm.write_mdp(replace(fork.model(), labels=labels, start={0: 1.0}), "fork.drn")
    return lambda line: CliRunner().invoke(app, line)


def test_labels_name_the_target_and_the_start_also_in_a_saved_folder(certimdp):
    done = certimdp(f"learn fork.drn {GOAL} --start init --precision 0.2 --seed 0 --out run --json")
    record = json.loads(done.stdout)
    assert (done.exit_code, record["precision"], record["start"]) == (0, 0.2, {"0": 1})
    assert (record["criterion"]["target"], record["criterion"]["avoid"]) == ([1], [2])
    for low, high in record["best_bounds"]["0"], record["start_bounds"]:
        assert low < min(0.75, record["values"]["0"]) <= max(0.75, record["values"]["0"]) < high
    checked = json.loads(certimdp("verify run --json").stdout)
    for key in "precision", "best_bounds", "start_bounds", "values":
        assert checked[key] == record[key]

    other = json.loads(certimdp("certify run --reach lost --avoid over --start init --json").stdout)
    assert (other["criterion"]["target"], other["policy"]["0"]) == ([2], "b")
    assert "The labels are init, lost, over" in certimdp("certify run --reach won").stderr


def test_a_missed_precision_exits_with_3_and_a_models_start_is_not_assumed(certimdp):
    done = certimdp(f"learn fork.drn {GOAL} --precision 0.001 --epsilon 1 --budget 200 --out run")
    assert done.exit_code == 3
    assert "from any state" in " ".join(done.stdout.split())
    assert certimdp(f"certify run {GOAL} --precision 0.001").exit_code == 3
    assert certimdp(f"certify run {GOAL} --precision 1").exit_code == 0


def test_compare_runs_the_methods_that_fit_the_criterion(certimdp):
    record = json.loads(certimdp(f"compare fork.drn {GOAL} --epsilon 0.4 --seeds 1 --json").stdout)
    runs = [(run["method"], run["certified"], run["true_loss"]) for run in record["runs"]]
    assert (runs, record["refused"]) == ([("adaptive", True, 0), ("uniform", True, 0)], {})


def test_ask_takes_a_method_with_its_settings(certimdp):
    problem = "--states 0..2 --actions a,b --reward-range 0 1 --epsilon 0.1"
    method = "--method reduction --span 2 --oracle adaptive"
    asked = certimdp(f"ask run {problem} --average {method}")
    assert certimdp("ask run").stdout == asked.stdout != ""
    with cm.Learner.open("run") as learner:
        assert learner.method == cm.Reduction(2, cm.Adaptive())
    refused = certimdp(f"ask other {problem} --horizon 3 {method}")
    assert "Reduction is for average reward, not for FiniteHorizon" in refused.stderr
    assert not Path("other").exists()
