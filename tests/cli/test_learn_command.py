import json
import sys

import pytest
from typer.testing import CliRunner

from certimdp.cli.app import app

SHOP = """
from __future__ import annotations
from dataclasses import dataclass
import certimdp as cm
from shop_prices import PRICE

@dataclass(frozen=True)
class Shelf:
    full: bool

def step(shelf, action, rng):
    sold = shelf.full and rng.random() < 0.7
    return Shelf(action == "order" or (shelf.full and not sold)), PRICE * sold * rng.random()

def build(top=2):
    print("building")
    states = Shelf(False), Shelf(True)
    return cm.Simulator(step, states=states, actions=["wait", "order"], reward_range=(0, top))

shop = build()
model = cm.MDP.from_rows([(0, "a", 0, 1, 0), (0, "b", 0, 1, 1)])
"""


@pytest.fixture
def certimdp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "shop_prices.py").write_text("PRICE = 2")
    (tmp_path / "broken.py").write_text("x = 1\ny = x / 0")
    (tmp_path / "model.csv").write_text(
        "state,action,next_state,probability,reward\n0,a,0,1,0\n0,b,0,1,1"
    )
    return lambda line: CliRunner().invoke(app, f"learn {line}")


def test_a_users_file_with_continuous_rewards_on_any_workers(certimdp):
    command = "shop.py:shop --average --epsilon 0.1 --seed 0 --json"
    alone = certimdp(command)
    assert alone.exit_code == 0
    assert set(json.loads(alone.stdout)["policy"].values()) == {"order"}
    assert certimdp(f"{command} --workers 2").stdout == alone.stdout


@pytest.mark.parametrize(
    "target",
    [
        "shop.py:build,top=3",
        "shop.py:model",
        "model.csv --start 0",
        "example:queue,capacity=3",
        "example:riverswim --from-model --method uniform",
        "gym:FrozenLake-v1,is_slippery=False,map_name=4x4",
    ],
)
def test_every_kind_of_target(certimdp, target):
    done = certimdp(f"{target} --discount 0.5 --budget 500 --json")
    assert done.exit_code == 0
    assert 0 < json.loads(done.stdout)["calls"] <= 500


def test_a_missed_epsilon_is_saved_and_can_be_continued(certimdp, tmp_path):
    command = "shop.py:shop --discount 0.9 --epsilon 0.001 --json"
    assert certimdp(f"{command} --budget 1e3 --out run").exit_code == 3
    assert (tmp_path / "run" / "policy.csv").exists()
    for more in "--out run", "--samples run":
        record = json.loads(certimdp(f"{command} --budget 1500 {more}").stdout)
        assert (record["status"], record["calls"]) == ("budget", 1500)


def test_a_log_is_continued(certimdp, tmp_path):
    (tmp_path / "log.csv").write_text("state,action,reward,next_state\n" + "0,b,1,0\n" * 50)
    done = certimdp("model.csv --discount 0.5 --budget 10 --samples log.csv --json")
    assert json.loads(done.stdout)["calls"] == 50


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("example:nope", "They are inventory"),
        ("example:queue,size=3", "Its parameters are: capacity"),
        ("example:queue,50", "key=value"),
        ("gym:Nope-v0", "Gymnasium cannot make"),
        ("shop.py", "It has shop, model"),
        ("shop.py:step", "name a Simulator"),
        ("shop.py:PRICE", "not a Simulator or an MDP"),
        ("shop.py:build,top=-1", "shop.py, line 18: reward_range"),
        ("shop.py:build,top=1", "outside the reward range"),
        ("shop.py:shop --from-model", "no exact model"),
        ("broken.py:x", "broken.py, line 2: ZeroDivisionError"),
        ("missing.py:x", "no file missing.py"),
        ("queue", "TARGET is"),
        ("example:queue --method bespoke", "Ways forward"),
    ],
)
def test_bad_input_exits_with_2(certimdp, target, message):
    done = certimdp(f"{target} --discount 0.9 --epsilon 0.1")
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_time_limit_alone_ends_a_run():
    line = "learn example:inventory --average --json --time-limit"
    done = CliRunner().invoke(app, f"{line} 0.2s")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (0, "time_limit")
    assert CliRunner().invoke(app, f"{line} soon").exit_code == 2
