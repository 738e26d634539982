"""Time limits, on a clock that only the simulator moves, so that no test waits or is timed."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
import typer
from simulators import CRITERION, Rounds, assert_identical, ring, run, walk
from watch import Watch, costing

import certimdp as cm
from certimdp.cli.options import seconds


@pytest.fixture
def watch(monkeypatch):
    return Watch(monkeypatch)


@pytest.mark.parametrize("aim", [{}, {"epsilon": 1e-3}, {"epsilon": 1e-3, "budget": 10**6}])
@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()])
def test_the_limit_is_met_to_one_call_and_every_call_counts(watch, aim, method):
    limit = timedelta(minutes=1)
    result = cm.learn(ring(costing(0.05)), CRITERION, time_limit=limit, method=method, **aim)
    assert 59.9 < watch.now <= 60.051
    assert result.calls == len(watch.outcomes)
    assert result.status == "time_limit"
    assert "Raise the time limit" in result.message
    cm.verify(result)


def test_the_last_round_is_shrunk_at_every_pair_alike(watch):
    result = cm.learn(ring(costing(0.05)), CRITERION, time_limit=50, method=cm.Uniform())
    assert np.ptp(result.samples.counts) <= 2


@pytest.mark.parametrize("batch", [False, True])
def test_many_pairs_do_not_make_the_checks_or_the_first_round_overrun(watch, batch):
    slow = costing(0.05)

    def many(state, action, size, rng):
        return np.full(size, slow(state, action, rng)[0]), rng.random(size)

    step = many if batch else lambda state, action, rng: slow(state % 3, action, rng)
    result = cm.learn(ring(step, states=range(900), batch=batch), CRITERION, time_limit=5)
    assert 4.9 < watch.now <= 5.051
    assert result.samples.checks <= 15


def test_a_limit_that_is_far_off_changes_nothing(watch):
    free = cm.learn(ring(), CRITERION, epsilon=0.05, seed=3)
    timed = cm.learn(ring(costing(0.05)), CRITERION, epsilon=0.05, seed=3, time_limit=10**5)
    assert_identical(free, timed)


@pytest.mark.parametrize("threads", [0, 3])
def test_slow_outcomes_are_kept_however_often_the_limit_cuts_in(watch, tmp_path, threads):
    """A run that dropped the call in progress would lose a slow outcome nearly every time."""

    def step(state, action, rng):
        slow = rng.random() < 0.1
        Watch.spend(1.0 if slow else 0.001, (0, float(slow)))
        return 0, float(slow)

    simulator = ring(step, states=[0], actions=[0], batch_size=50)
    options = {"run_dir": tmp_path, "same_simulator": True, "calls": 10**5}
    with ThreadPoolExecutor(3) as pool:
        options |= {"executor": pool if threads else None}
        for _ in range(12):
            result = run(simulator, time_limit=6, **options)
    drawn = [outcome for outcome, sampled in watch.outcomes if sampled]
    tally = result.samples.tally
    assert tally.counts.sum() == len(drawn) > 100
    assert tally.counts @ tally.rewards == sum(reward for _, reward in drawn)


def test_a_cut_request_is_finished_later_on_new_streams(watch, tmp_path):
    simulator = ring(costing(0.05))
    cut = run(simulator, time_limit=31.02, run_dir=tmp_path)
    assert cut.status == "time_limit"
    assert cm.load(tmp_path).status == "time_limit"
    whole = run(simulator, run_dir=tmp_path)
    assert (whole.samples.counts == 500).all()
    rewards = [reward for (_, reward), sampled in watch.outcomes if sampled and reward]
    assert len(set(rewards)) == len(rewards) == 2000


def test_calls_that_failed_are_not_cut_when_they_are_made_again(watch, tmp_path):
    slow = costing(1)

    def step(state, action, rng):
        if state == 0 and rng.random() < 0.005:
            raise ArithmeticError
        return slow(state, action, rng)

    simulator = ring(step, batch_size=500)
    with pytest.raises(cm.SimulatorError, match="state 0") as failure:
        run(simulator, run_dir=tmp_path)
    assert failure.value.samples.owed
    with pytest.raises(cm.SimulatorError, match="state 0"):
        run(simulator, run_dir=tmp_path, time_limit=28)


def test_a_learner_asks_for_what_fits_and_then_for_nothing(watch):
    step, rng = costing(0.05), np.random.default_rng(0)
    learner = cm.Learner(ring(), CRITERION, time_limit=30)
    while requests := learner.ask():
        for each in requests:
            learner.tell(each, [step(each.state, each.action, rng) for _ in range(each.calls)])
    assert 29.9 < watch.now <= 30.051
    assert learner.result().status == "time_limit"


def test_a_fixed_need_of_days_may_be_begun_under_a_limit(watch):
    method = Rounds(10**6, sure=True)
    assert run(ring(costing(0.05)), method=method, time_limit=10).status == "time_limit"


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf"), True, "10m", timedelta(0)])
def test_bad_limits_are_refused(limit):
    with pytest.raises(cm.CertimdpError, match="time_limit must be"):
        cm.learn(ring(walk), CRITERION, time_limit=limit)


def test_times_as_people_type_them():
    typed = {"90": 90, ".5s": 0.5, "10m": 600, "10 min": 600, "1h30m": 5400, "2D": 172_800}
    assert {text: seconds(text) for text in typed} == typed
    for text in "", "0", "-1", "10ms", "1h30", "1:30", "1,5h", "nan", "1e3":
        with pytest.raises(typer.BadParameter):
            seconds(text)
