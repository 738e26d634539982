import csv
import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from certimdp.cli.app import app

PROBLEM = "--states NA,007 --actions wait,fix --reward-range 0 1 --discount 0.5"


@pytest.fixture
def certimdp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line)


def requests(done):
    assert done.exit_code == 0, done.stderr
    return list(csv.DictReader(done.stdout.splitlines()))


def write(lines, header="id,next_state,reward,count"):
    Path("answers.csv").write_text("\n".join([header, *lines]))


def answer(asked):
    lines = []
    for row in asked:
        calls, chance = int(row["calls"]), 0.9 if row["action"] == "fix" else 0.2
        wins = np.random.default_rng(int(row["seed"])).binomial(calls, chance)
        lines += [f"{row['id']},NA,1,{wins}", f"{row['id']},007,0,{calls - wins}"]
    write(lines)


def test_an_outside_simulator_is_certified(certimdp):
    asked = requests(certimdp(f"ask run {PROBLEM} --epsilon 0.3"))
    while asked:
        answer(asked)
        told = json.loads(certimdp("tell run answers.csv --json").stdout)
        again = certimdp("tell run answers.csv")
        assert (again.exit_code, "answered already" in again.stderr) == (2, True)
        asked = requests(certimdp("ask run"))
        assert told["done"] == (not asked)
    assert told["policy"] == {"NA": "fix", "007": "fix"}
    assert told["certified"]
    assert certimdp("verify run").exit_code == 0


def test_a_file_may_answer_some_requests_with_a_row_per_call(certimdp):
    first, *others = requests(certimdp(f"ask run {PROBLEM} --epsilon 0.3 --episodic"))
    write([f"{first['id']};;0,5;yes"] * int(first["calls"]), "ID;Next state;Reward;Terminated")
    assert certimdp("tell run answers.csv").exit_code == 0
    assert requests(certimdp("ask run")) == others


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("id,next_state,reward", "ID,NA,2", "line 2: At state 'NA', action 'wait', the reward 2.0"),
        ("id,next_state,reward", "ID,gone,1", "line 2: the next_state 'gone'"),
        ("id,next_state,reward", "1.5,NA,1", "line 2: the id must be a whole number"),
        ("id,next_state,reward", "99,NA,1", "Request 99 is not open"),
        ("id,next_state,reward,count", "ID,NA,1,9999", "has 9,999 outcomes"),
        ("id,next_state,reward,terminated", "ID,NA,1,true", "Declare the problem episodic"),
        ("id,state,action,next_state,reward", "ID,NA,fix,NA,1", "Request ID is for state 'NA'"),
    ],
)
def test_a_bad_answer_changes_nothing(certimdp, header, row, message):
    asked = requests(certimdp(f"ask run {PROBLEM} --epsilon 0.3"))
    write([row.replace("ID", asked[0]["id"])], header)
    done = certimdp("tell run answers.csv")
    assert done.exit_code == 2
    assert message.replace("ID", asked[0]["id"]) in done.stderr
    assert requests(certimdp("ask run")) == asked


def test_answers_for_another_folder_are_refused(certimdp):
    asked = requests(certimdp(f"ask run {PROBLEM} --epsilon 0.3 --seed 1"))
    answer(requests(certimdp(f"ask other {PROBLEM} --epsilon 0.3 --seed 1")))
    assert "not one of this run's" in certimdp("tell run answers.csv").stderr
    assert requests(certimdp("ask run")) == asked


def test_a_file_of_common_random_numbers_is_refused(certimdp):
    line = f"ask run {PROBLEM} --epsilon 0.001"
    while int((asked := requests(certimdp(line)))[0]["calls"]) < 200:
        halves = ((row["id"], int(row["calls"])) for row in asked)
        write([f"{id},NA,1,{n // 2}\n{id},NA,0,{n - n // 2}" for id, n in halves])
        certimdp("tell run answers.csv")
    luck = np.random.default_rng(0).random(max(int(row["calls"]) for row in asked))
    lines = [f"{row['id']},NA,{x}" for row in asked for x in luck[: int(row["calls"])]]
    write(lines, "id,next_state,reward")
    assert "Common random numbers" in certimdp("tell run answers.csv").stderr


def test_asking_needs_a_run_or_a_whole_description(certimdp):
    assert "There is no run" in certimdp("ask run").stderr
    assert "--reward-range" in certimdp("ask run --epsilon 1").stderr


def test_ask_forecasts_once_it_has_answers(certimdp):
    done = certimdp(f"ask run {PROBLEM} --epsilon 0.01")
    assert "Forecast" not in done.stderr
    answer(requests(done))
    certimdp("tell run answers.csv")
    assert "calls in all, and " in certimdp("ask run").stderr
    forecast = json.loads(certimdp("ask run --json").stdout)["forecast"]
    assert 16 < forecast["calls"][0] < forecast["calls"][1]
    assert 0 <= forecast["seconds"][0] < forecast["seconds"][1]
