import json
import subprocess
import sys
from importlib.metadata import version

import pytest
import typer
from small_results import random_result
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli import options
from certimdp.cli.app import app
from certimdp.cli.goal import Goal
from certimdp.cli.named.states import start_from
from certimdp.cli.output import finish
from certimdp.model.space import Space


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_module_runs_and_knows_its_version():
    output = subprocess.check_output([sys.executable, "-m", "certimdp", "--version"], text=True)
    assert output == f"certimdp {version('certimdp')}\n"


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "certimdp", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "pandas", "scipy", "matplotlib"}


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_every_command_takes_json(command):
    assert "json" in run(command, "--help").stdout


def test_exactly_one_criterion():
    space = Space.of([0], [0])
    assert Goal(0.0, minimize=True).criterion(space) == cm.Discounted(0, minimize=True)
    assert Goal(horizon=3).criterion(space) == cm.FiniteHorizon(3)
    for discount, average in (None, False), (0.9, True):
        with pytest.raises(cm.CertimdpError, match="exactly one of --discount G, --average"):
            Goal(discount, average)


def test_counts_as_people_type_them():
    texts = "2e6", "2_000_000", "1000000000000000001"
    assert list(map(options.whole_number, texts)) == [2 * 10**6, 2 * 10**6, 10**18 + 1]
    for text in "1.5", "-1", "nan", "inf", "many", "1e999999999":
        with pytest.raises(typer.BadParameter, match="whole number"):
            options.whole_number(text)


def test_starts_as_people_type_them(tmp_path):
    space = Space.of([3, "low", (2, 5), (0, 0)], ["go"])
    assert start_from(["2,5"], space) == start_from(["(2, 5)"], space) == {(2, 5): 1}
    starts = start_from(["3", "init"], space, {"init": ["low", 3]})
    assert starts == {3: 0.5, "low": 0.5}
    (tmp_path / "start.csv").write_text("state,probability\nlow,0.25\n3,0.75\n")
    assert start_from([str(tmp_path / "start.csv")], space) == {"low": 0.25, 3: 0.75}
    with pytest.raises(cm.CertimdpError, match="no state '4'"):
        start_from(["4"], space)


@pytest.mark.parametrize(("epsilon", "code"), [(None, 0), (9, 0), (1e-6, 3)])
def test_the_exit_code_follows_epsilon_and_the_result_is_printed(epsilon, code):
    shell = typer.Typer()
    shell.command()(lambda: finish(random_result(calls=50, epsilon=epsilon), True))
    done = CliRunner().invoke(shell)
    assert done.exit_code == code
    assert json.loads(done.stdout)["calls"] == 500


def test_verify_and_report_a_saved_result(tmp_path):
    result = random_result(calls=50, epsilon=1e-6)
    result.save(tmp_path)
    assert run("verify", tmp_path).stdout.startswith("Verified")
    record = json.loads(run("verify", tmp_path, "--json").stdout)
    assert (record["verified"], record["certified"]) == (True, False)
    assert record["loss_bound"] == result.loss_bound
    record = json.loads(run("report", tmp_path, "--json").stdout)
    assert record["report"] == str(tmp_path / "report.html")
    assert "recomputed from the saved counts" in (tmp_path / "report.html").read_text("utf-8")
    done = run("report", tmp_path, "--out", tmp_path / "nowhere" / "page.html")
    assert (done.exit_code, "No such file" in done.stderr) == (2, True)


def test_a_false_claim_gets_neither_a_pass_nor_a_report(tmp_path):
    random_result(calls=50).save(tmp_path)
    claims = tmp_path / "certificate.json"
    claims.write_text(json.dumps(json.loads(claims.read_text()) | {"loss_bound": 0}))
    done = run("verify", tmp_path, "--json")
    assert (done.exit_code, json.loads(done.stdout)["verified"]) == (2, False)
    assert run("report", tmp_path).exit_code == 2
    assert not (tmp_path / "report.html").exists()


def test_bad_input_is_one_message_on_standard_error(tmp_path):
    done = run("verify", tmp_path / "\x1b[31m")
    assert (done.exit_code, done.stdout) == (2, "")
    assert r"\x1b[31m holds no saved result" in done.stderr
    assert done.stderr.count("\n") == 1
