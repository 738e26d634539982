"""Shocks through the command, the summary and the report."""

import json
from pathlib import Path

import numpy as np
import pytest
from shock_cases import history, poisson, shop, transition
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app
from certimdp.report import shocks

SCRIPT = """
from shock_cases import draw, shop as build
shop = build()
simulator = shop.simulator(draw)
print("built")
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("store.py").write_text(SCRIPT)
    Path("demand.csv").write_text("\n".join(["Demand", *map(str, history(730))]))
    return lambda command: CliRunner().invoke(app, command)


def test_a_history_is_certified_saved_verified_and_reported(run):
    done = run("certify store.py:shop --history demand.csv --average --out run --json")
    record, expected = (
        json.loads(done.stdout),
        cm.certify(shop().observe(history(730)), cm.Average()),
    )
    assert (record["calls"], record["loss_bound"]) == (730, expected.loss_bound)
    assert all(word in " ".join(record["assumptions"]) for word in ("independent", "censored"))
    assert "From 730 draws of the shock" in run("verify run").stdout
    again = run("certify run --discount 0.9 --policy run/policy.csv --start 0")
    assert "Draw next:" in again.stdout
    assert run("report run").exit_code == 0
    page = Path("run/report.html").read_text()
    assert all(words in page for words in ("observed distribution", "With more history", "5,840"))


def test_the_command_learns_from_draws_after_a_history(run):
    done = run("learn store.py:simulator --average --epsilon 0.03 --samples demand.csv --json")
    record = json.loads(done.stdout)
    assert record["certified"]
    assert record["history"][0]["calls"] >= 730


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("certify store.py:shop --average", "--history FILE"),
        ("certify demand.csv --history demand.csv --average", "file.py:name"),
        ("certify store.py:shop --history demand.csv --average --episodic", "own declarations"),
        ("certify store.py:shop --history demand.csv --history b.csv --average", "one --history"),
        ("learn store.py:shop --average --epsilon 1", "shop.simulator(draw)"),
    ],
)
def test_a_wrong_command_says_what_to_write(run, command, message):
    done = run(command)
    assert done.exit_code
    assert message in " ".join(f"{done.output} {done.exception}".split())


def test_the_band_holds_the_truth_and_the_forecast_is_near_what_comes():
    result = cm.certify(shop().observe(history(1000)), cm.Average())
    [seen] = shocks.distributions(result)
    assert ((seen.band[:, 0] <= poisson()) & (poisson() <= seen.band[:, 1])).all()
    assert np.ptp(seen.band, axis=1).max() < 0.2
    later = cm.certify(shop().observe(history(4000)), cm.Average())
    assert 0.5 < shocks.outlook(result)[4000] / later.loss_bound < 2


def test_a_key_that_was_never_seen_is_named_and_avoided():
    market = cm.Shocks(
        lambda state, price, sold: (state, sold * len(price)),
        values=[0, 1],
        states=[0],
        actions=["<b>low", "much higher"],
        depends_on=lambda state, price: price,
    )
    result = cm.certify(market.observe({"<b>low": history(99, size=1)}), cm.Average())
    assert result.policy[0] == "<b>low"
    assert "Never seen, and counted as unknown: the shock for 'much higher'" in str(result)
    assert result.to_frame()["calls"].tolist() == [99]
    assert "<b>low" not in result.report()


def test_the_result_of_another_rule_is_kept_in_its_folder(tmp_path):
    def dearer(stock, order, demand):
        left, profit = transition(stock, order, demand)
        return left, profit - (order == 3)

    other = cm.Shocks(dearer, values=range(9), states=range(9), actions=lambda s: range(9 - s))
    for store, kept in (shop(), False), (shop(), False), (other, True):
        cm.certify(store.observe(history(100)), cm.Average()).save(tmp_path)
        assert (tmp_path / "earlier-1").exists() == kept
