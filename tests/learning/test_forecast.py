"""The range on a run's need, and the early stop when that is out of reach."""

import json
from dataclasses import replace

import numpy as np
import pytest
from simulators import CRITERION, ring
from watch import Watch, costing

import certimdp as cm
from certimdp.learning.progress import describe
from certimdp.report.records import record_of
from certimdp.results.forecast import Forecast
from certimdp.storage.plain_json import jsonable


@pytest.fixture
def watch(monkeypatch):
    return Watch(monkeypatch)


def coins(*chances):
    """One state, in which each action pays 1 with its chance. A call takes a millisecond."""

    def step(state, action, size, rng):
        Watch.spend(size / 1000, None)
        return 0, 1.0 * (rng.random(size) < chances[action])

    return ring(step, states=[0], actions=range(len(chances)), batch=True)


@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()])
def test_the_range_holds_the_need_and_narrows(method):
    held, widths = [], []
    for seed in range(8):
        model = cm.examples.garnet(states=6 + seed, actions=3, branching=3, seed=seed).model()
        options = {"epsilon": 0.02, "seed": seed, "method": method}
        result = cm.learn(model.simulator(), cm.Discounted(0.9), **options)
        low, high = np.array([x.forecast_range for x in result.history if x.forecast]).T
        held.append(np.mean((low <= result.calls) & (result.calls <= high)))
        widths.append((high / low)[[0, -1]])
        assert result.forecast is None
    first, last = np.median(widths, axis=0)
    assert np.mean(held) > 0.8
    assert last < min(first / 5, 8)


def test_the_time_holds_what_the_rest_of_the_run_takes(watch, tmp_path):
    options = {"epsilon": 0.003, "seed": 0, "run_dir": tmp_path}
    early = cm.learn(ring(costing(0.05)), CRITERION, budget=2000, **options)
    assert cm.load(tmp_path).forecast == early.forecast
    assert f"{early.forecast.calls_in_words} calls in all" in early.message
    assert early.forecast.time_in_words in str(early)
    shown = json.loads(json.dumps(jsonable(record_of(early))))["forecast"]
    assert shown == {"calls": [*early.forecast.calls], "seconds": [*early.forecast.seconds]}
    start, whole = watch.now, cm.learn(ring(costing(0.05)), CRITERION, **options)
    low, high = early.forecast.seconds
    assert whole.certified
    assert 0 < low < watch.now - start < high < 1000 * low


def test_a_tie_is_in_the_range_from_the_start_and_ends_the_run(watch):
    result = cm.learn(coins(0.5, 0.5), CRITERION, epsilon=1e-12, seed=0)
    assert result.status == "stalled"
    assert "out of reach" in result.message
    assert result.calls < 1e7
    assert np.mean([x.forecast_range[1] > 1e25 for x in result.history if x.forecast]) > 0.8
    assert result.forecast.calls[0] < 1e26 < result.forecast.calls[1] * 10


def test_a_small_gap_is_not_taken_for_a_tie(watch):
    assert cm.learn(coins(0.5, 0.52), CRITERION, epsilon=1e-12, seed=0).certified


def test_a_precision_out_of_reach_ends_the_run_soon_but_a_budget_is_spent(watch):
    assert cm.learn(coins(0.5), CRITERION, precision=1e-7, seed=0).calls < 1e5
    assert cm.learn(coins(0.5), CRITERION, precision=1e-7, budget=10**6).status == "budget"


def test_a_fixed_delay_in_answering_is_not_taken_for_the_cost_of_calls(watch):
    learner, rng = cm.Learner(ring(), CRITERION, epsilon=1e-3, seed=0), np.random.default_rng(0)
    for _ in range(5):
        requests = learner.ask()
        watch.now += 60
        for each in requests:
            outcomes = [costing(0)(each.state, each.action, rng) for _ in range(each.calls)]
            learner.tell(each, outcomes)
    learner.ask()
    assert learner.forecast.seconds[0] == 0
    assert learner.forecast.seconds[1] > 600


def test_progress_gives_a_time_only_once_the_calls_are_well_timed(watch, tmp_path):
    for name, seconds in ("quick", 1e-5), ("slow", 0.05):
        options = {"epsilon": 1e-3, "budget": 1000, "run_dir": tmp_path / name}
        cm.learn(ring(costing(seconds)), CRITERION, **options)
        with cm.Learner.open(tmp_path / name) as learner:
            line = describe(learner.run)
        assert line.startswith("1,000 calls, bound ")
        assert (" more" in line) == (name == "slow")


def test_progress_gives_no_time_from_the_first_proofs_which_may_compile(watch):
    learner = cm.Learner(ring(costing(0)), CRITERION, epsilon=1e-3, seed=0)
    rng, timed = np.random.default_rng(0), []
    for _ in range(6):
        for each in learner.ask():
            outcomes = [costing(0)(each.state, each.action, rng) for _ in range(each.calls)]
            learner.tell(each, outcomes)
        slow = replace(learner.run, pace=replace(learner.run.pace, proof=2))
        timed.append(" more" in describe(slow))
    assert timed == [False] * 3 + [True] * 3


def test_a_forecast_in_words():
    words = "1,200 to 8.6e+08 calls in all, and 90 s to 10 days more"
    assert str(Forecast((1234, 8.64e8), (90, 8.64e5))) == words
