import json

import pytest
from typer.testing import CliRunner

from certimdp.cli.app import app

MACHINE = """state,action,next_state,probability,reward
good,run,good,0.5,4
good,run,worn,0.5,4
worn,run,worn,1,1
worn,repair,good,1,-1
"""


def run(*arguments):
    return CliRunner().invoke(app, ["solve", *map(str, arguments)])


def answer(*arguments):
    done = run(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.fixture
def machine(tmp_path):
    (path := tmp_path / "machine.csv").write_text(MACHINE)
    return path


def test_the_summary_has_policy_values_and_bound(machine):
    text = run(machine, "--average", "--start", "worn").stdout
    assert "The gain at the start is 2.333333333." in text
    assert "right to within" in text
    assert text.splitlines()[-1].split() == ["worn", "repair", "2.333333333", "-2.22222"]


def test_json_has_the_attributes_of_a_solution(machine):
    found = answer(machine, "--discount", 0.2, "--minimize")
    assert found["policy"] == {"good": "run", "worn": "repair"}
    assert found["values"] == pytest.approx({"good": 195 / 44, "worn": -5 / 44})
    assert found["error_bound"] <= 1e-6
    assert found["bias"] is found["start_value"] is None


def test_a_horizon_gives_every_step(machine):
    assert [step["worn"] for step in answer(machine, "--horizon", 2)["schedule"]] == [
        "repair",
        "run",
    ]


def test_totals(machine):
    assert answer(machine, "--total")["values"]["good"] == "Infinity"
    assert answer(machine, "--total", "--until", "worn")["values"]["good"] == pytest.approx(8)


def test_a_horizon_takes_a_discount_and_terminal_values(machine, tmp_path):
    (values := tmp_path / "end.csv").write_text("state,value\ngood,100\n")
    flags = machine, "--horizon", 1, "--discount", 0.5, "--terminal", values
    assert answer(*flags)["values"] == pytest.approx({"good": 29, "worn": 49})
    values.write_text("state,value\ngood,100\ngood,5\n")
    assert "listed twice" in run(*flags).stderr


def test_reachability(machine):
    assert answer(machine, "--reach", "good")["values"] == {"good": 1, "worn": 1}
    assert answer(machine, "--reach", "!worn", "--minimize")["values"] == {"good": 1, "worn": 0}
    text = run(machine, "--reach", "worn", "--avoid", "good", "--start", "good").stdout
    assert "The chance at the start is 0." in text


def test_a_policy_file_is_evaluated(machine, tmp_path):
    (policy := tmp_path / "policy.csv").write_text("state,action\ngood,run\nworn,run\n")
    assert answer(machine, "--average", "--policy", policy)["values"]["good"] == pytest.approx(1)


def test_a_tolerance_out_of_reach_still_gives_the_answer(machine):
    done = run(machine, "--discount", 0.9, "--tolerance", 1e-25, "--json")
    assert done.exit_code == 3
    assert "finer than float64" in done.stderr
    assert json.loads(done.stdout)["error_bound"] > 1e-25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "exactly one of"),
        (["--discount", 1], "discount must be"),
        (["--average", "--until", "worn"], "--until goes with --total"),
        (["--total", "--until", "broken"], "no state 'broken'"),
        (["--total", "--avoid", "worn"], "--avoid goes with --reach"),
        (["--reach", "good & worn"], "no state is in good & worn"),
        (["--total", "--return-range", 1, -1], "low and then high"),
        (["--average", "--tolerance", -1], "tolerance must be"),
    ],
)
def test_bad_flags(machine, flags, message):
    done = run(machine, *flags)
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("storm/two_dice.drn --total --until done", 22 / 3),
        ("qvbs/consensus.2.K2.drn --total --until finished --minimize", 48),
        ("qvbs/consensus.2.K2.drn --total --until finished", 75),
        ("qvbs/csma.2-2.drn --total --until all_delivered --minimize", 53954981353 / 805306368),
        ("qvbs/csma.2-2.drn --total --until all_delivered", 227630345357 / 3221225472),
        ("qvbs/consensus.2.K2.drn --reach finished&!agree", 13 / 120),
        ("qvbs/csma.2-2.drn --reach all_delivered --avoid collision_max_backoff", 7 / 8),
        ("prism/robot.tra --reward-model time --total --until goal2 --minimize", 19 / 15),
        ("prism/robot.tra --reward-model time --total --until goal1 --minimize", float("inf")),
        ("petrik/riverswim.csv --discount 0.9 --start 9", 58.358876),
        ("petrik/machine.csv --discount 0.9 --start 1", -2.385044),
        ("petrik/inventory1.csv --discount 0.9 --start 10", 245.017668),
        ("petrik/ruin.csv --discount 0.9 --start 5", 5.491624),
        ("craam/riverswim_mdp.csv --discount 0.9 --start 0", 1530.963998),
        ("craam/machine_replacement_mdp.csv --discount 0.9 --start 0", -5.338297),
        ("textbook/howard_taxicab.csv --average --start 0", 13.344538),
        ("icu-sepsis/admissible.csv.gz --total --start icu-sepsis/initial.csv", 0.8751417),
    ],
)
def test_outside_answers(shared, monkeypatch, question, value):
    monkeypatch.chdir(shared / "outside")
    assert float(answer(*question.split())["start_value"]) == pytest.approx(value, abs=1e-6)


def test_outside_textbook_tables(shared):
    folder = shared / "outside" / "textbook"
    tijms = answer(folder / "tijms_maintenance.csv", "--average")
    assert list(tijms["policy"].values()) == [0, 0, 0, 1, 2, 2]
    assert tijms["values"]["0"] == pytest.approx(-0.4338, abs=5e-5)
    stock = folder / "puterman_inventory.csv"
    values = list(answer(stock, "--horizon", 3)["values"].values())
    assert values == pytest.approx([4.1875, 8.0625, 12.125, 14.1875])
    assert answer(stock, "--discount", 0.9)["values"]["0"] == pytest.approx(17.5318, abs=5e-5)
    assert answer(stock, "--average")["values"]["0"] == pytest.approx(2.2045, abs=5e-5)


@pytest.mark.parametrize(
    ("flags", "gains"),
    [
        ([], [37 / 60, 2 / 3, 1 / 2, 1 / 3, 31 / 60, 101 / 200, 31 / 60]),
        (["--minimize"], [1 / 10, 0, 1 / 3, 0, 1 / 10, 79 / 300, 1 / 10]),
    ],
)
def test_outside_multichain_gains(shared, flags, gains):
    values = answer(shared / "outside/storm/lra_multichain15.drn", "--average", *flags)["values"]
    assert [values[str(s)] for s in (0, 3, 6, 9, 12, 13, 14)] == pytest.approx(gains, abs=1e-7)
