"""Files of Storm and PRISM, in the forms that their versions and options write."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

SAVED = Path(__file__).parent / "saved"


def test_states_are_shown_with_their_variables():
    path = SAVED / "storm_valuations.drn"
    mdp = cm.read_mdp(path)
    assert mdp.valuations == {0: "x=0", 1: "x=1", 2: "x=2"}
    assert cm.solve(mdp, cm.Total("done", minimize=True)).values[0] == pytest.approx(3.125)
    shown = CliRunner().invoke(app, ["solve", str(path), "--total", "--until=done", "--minimize"])
    assert "x=1" in shown.stdout


def test_prism_variables(save):
    save("(x,up)\n0:(0,true)\n1:(1,false)\n", "m.sta")
    mdp = cm.read_mdp(save("2 2\n0 1 1\n1 1 1\n", "m.tra"))
    assert mdp.valuations == {0: "x=0 & up=true", 1: "x=1 & up=false"}


def test_a_model_without_rewards_is_worth_exactly_zero():
    path = SAVED / "reach_no_rewards.drn"
    assert set(cm.solve(cm.read_mdp(path), cm.Total("goal")).values.values()) == {0}


def test_a_quoted_label_may_hold_brackets(save, tmp_path):
    text = (SAVED / "storm_valuations.drn").read_text().replace("done", '"a[0] = 2"')
    cm.write_mdp(cm.read_mdp(save(text, "m.drn")), tmp_path / "again.drn")
    again = cm.read_mdp(tmp_path / "again.drn")
    assert again.labels == {"init": (0,), "a[0] = 2": (2,)}
    assert again.valuations[2] == "x=2"
    assert "@value_type" not in (tmp_path / "again.drn").read_text()  # Storm 1.11 rejects it.


@pytest.mark.parametrize("text", ["2 3\n0 0.5:0 0.5:1\n1 1:1\n", "1 1 1\n0 1:0 go\n"])
def test_the_row_form_is_refused_by_name(save, text):
    with pytest.raises(cm.CertimdpError, match="row form"):
        cm.read_mdp(save(text, "m.tra"))
