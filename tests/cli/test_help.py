import csv
import io
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.cli.help import EXAMPLES

COMMANDS = list(typer.main.get_command(app).commands)


def run(*words):
    done = CliRunner().invoke(app, words)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_no_flag_seems_to_take_a_value(command):
    text = run(command, "--help")
    assert f"certimdp {command} {EXAMPLES[command]}" in " ".join(text.split())
    assert "<bool>" not in text + run("--help")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cm.write_mdp(cm.examples.riverswim().model(), "model.csv")
    Path("log.csv").write_text("state,action,reward,next_state\n0,a,1,0\n0,b,0,0\n")
    for command in COMMANDS:
        printed = run(command, *EXAMPLES[command].split())
        if command == "ask":
            asked = csv.DictReader(io.StringIO(printed))
            rows = "".join(f"{row['id']},0,1\n" * int(row["calls"]) for row in asked)
            Path("answers.csv").write_text("id,next_state,reward\n" + rows)
