"""An improvement under the other objectives, against exact values in models that the data allow."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from contrast_cases import Case, assert_gains_hold, assert_holds

import certimdp as cm
from certimdp.certificate.improvement import horizon
from certimdp.checker.check import check

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = ["horizon", "total", "reach", "rate", "classes"]


def assert_sound(case, policy):
    baseline = case.policies[1]
    result = case.certify(policy, baseline)
    cm.verify(result)
    both = result.policy, baseline
    for rows in case.members(both):
        holds = assert_holds if rows is case.truth else assert_gains_hold
        holds(result, *(case.values(rows, each) for each in both))
    return result


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_no_model_in_the_balls_passes_the_interval(kind, seed):
    case = Case(kind, seed)
    assert_sound(case, case.policies[0])


@pytest.mark.parametrize("seed", range(4, 6))
@pytest.mark.parametrize("kind", KINDS)
def test_the_chosen_policy_is_proved_no_worse(kind, seed):
    assert assert_sound(Case(kind, seed), None).improvement[0] >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_policy_is_exactly_as_good_as_itself(kind):
    for case in (Case(kind, seed) for seed in range(3)):
        assert case.certify(case.policies[0], case.policies[0]).improvement == (0, 0)


@pytest.mark.parametrize("window", [0, 1, 2])
def test_a_short_window_is_sound_too(window, monkeypatch):
    monkeypatch.setattr(horizon.HorizonContrast, "window", window)
    for case in (Case("horizon", seed) for seed in range(3)):
        assert_sound(case, case.policies[0])


def ring(kind):
    """A walk on eight states. The action `new` pays a little more at 3, and moves a little less."""
    rows, states = [], range(8)
    for state, action in product(states, ["old", "new"]):
        home = 4 * (state // 4) if kind == "classes" else 0
        size, onward = 4 if kind == "classes" else 8, 0.5 if action == "old" else 0.45
        for step, chance in (1, onward), (2, 0.8 - onward), (0, 0.2):
            after = home + (state + step) % size
            paid = step / 3 + 0.1 * (action == "new")
            ends = kind in ("total", "reach") and step == 0 and state < 7
            rows.append((state, action, after, chance, paid, ends))
    hours = {(state, action): 1 + state % 2 for state, action, *_ in rows}
    model = cm.MDP.from_rows(rows, **{"durations": hours} if kind == "rate" else {})
    criteria = {"horizon": cm.FiniteHorizon(12), "total": cm.Total(), "reach": cm.Reachability(7)}
    declared = {"successors": lambda s, a: range(s // 4 * 4, s // 4 * 4 + 4)}
    simulator = model.simulator(**declared if kind == "classes" else {})
    return model, simulator, criteria.get(kind, cm.Average())


OLD = dict.fromkeys(range(8), "old")
NEW = OLD | {3: {"old": 0.5, "new": 0.5}}


@cache
def learned(kind):
    _, simulator, criterion = ring(kind)
    return cm.learn(simulator, criterion, policy=NEW, baseline=OLD, precision=0.01, start=0, seed=0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_narrows_the_difference_and_little_else(kind):
    (model, _, criterion), result = ring(kind), learned(kind)
    own, other = (cm.evaluate(model, x, criterion).values[0] for x in (NEW, OLD))
    (low, high), counts = result.improvement, result.samples.counts.reshape(8, 2)
    assert result.certified
    assert low <= own - other <= high <= low + 0.01
    assert high - low < (np.ptp(result.value_bounds[0]) + np.ptp(result.baseline_bounds[0])) / 3
    assert np.flatnonzero(counts[:, model.space.actions.find("new")]).tolist() == [3]


def forgeries(witness):
    for name, value in vars(witness).items():
        if isinstance(value, np.ndarray) and value.dtype == float and name != "bracket":
            yield replace(witness, **{name: value * np.nan})
            yield replace(witness, **{name: value[..., 1:]})
    for name, value in {"window": -1, "caps": 1e-9, "ceilings": 0, "classes": 0}.items():
        if getattr(witness, name, None) is not None:
            yield replace(witness, **{name: getattr(witness, name) * value})
    yield None


@pytest.mark.parametrize("kind", KINDS)
def test_the_checker_refuses_forgeries(kind):
    result = learned(kind)
    cm.verify(result)
    stated, task = result.certificate.improvement, result.task
    narrowest = min(stated.gains, key=lambda gain: np.ptp(gain.bounds[0]))
    forged = [
        replace(stated, gains=(replace(narrowest, witness=x),))
        for x in forgeries(narrowest.witness)
    ]
    for improvement in *forged, replace(stated, low=stated.low + 1e-4):
        certificate = replace(result.certificate, improvement=improvement)
        with pytest.raises(cm.CertimdpError):
            check(result.samples, task.criterion, task.delta, task.start, certificate)


def corridor():
    """Each step costs 1. Running leaves sooner than walking, and waiting never does."""
    rows = [(state, "wait", state, 1.0, 1.0, False) for state in range(2)]
    for state, (action, chance) in product(range(2), [("walk", 0.3), ("run", 0.6)]):
        rows += [
            (state, action, 1, chance, 1.0, state == 1),
            (state, action, state, 1 - chance, 1.0, False),
        ]
    return cm.MDP.from_rows(rows)


def test_a_policy_that_never_ends_gets_no_floor_and_stalls_the_run():
    baseline = {0: "wait", 1: "walk"}  # The two share the endless loss, which does not cancel.
    simulator = corridor().simulator(successors=lambda s, a: [s] if a == "wait" else [s, 1, None])
    options = {"policy": {0: "wait", 1: "run"}, "baseline": baseline, "precision": 1, "seed": 0}
    result = cm.learn(simulator, cm.Total(minimize=True), **options)
    assert result.status == "stalled"
    assert "for ever: [0]" in result.message
    assert result.calls < 10_000
    assert result.improvement[0] == result.improvement_bounds[0][0] == -np.inf
    from_one = cm.learn(simulator, cm.Total(minimize=True), start=1, **options)
    assert from_one.certified
    assert from_one.improvement[0] <= 1 / 0.3 - 1 / 0.6 <= from_one.improvement[1]


def test_a_coin_may_end_what_its_likelier_side_never_would():
    policy, walks = {0: {"wait": 0.6, "run": 0.4}, 1: "run"}, {0: "walk", 1: "walk"}
    options = {"policy": policy, "baseline": walks, "precision": 1, "start": 0, "seed": 0}
    result = cm.learn(corridor().simulator(), cm.Total(minimize=True), **options)
    assert result.certified
    assert result.improvement[0] <= 2 / 0.3 - 1 / 0.24 - 1 / 0.6 <= result.improvement[1]
    assert result.value_bounds[0][1] < 7
    cm.verify(result)


def test_a_range_that_looks_wrong_is_not_relied_on():
    samples = cm.learn(
        corridor().simulator(), cm.Discounted(0.5), budget=3000, seed=0, method=cm.Uniform()
    ).samples
    criterion = cm.Total(minimize=True, return_range=(0, 6))
    result = cm.certify(
        samples, criterion, policy={0: "run", 1: "run"}, baseline={0: "walk", 1: "walk"}
    )
    assert not result.certificate.improvement.gains


def test_early_frequencies_outside_a_true_range_do_not_end_the_run():
    rows = [(0, action, 0, 0.99, 1.0, False) for action in "ab"]
    rows += [(0, action, 0, 0.01, 1.0, True) for action in "ab"]
    simulator, criterion = cm.MDP.from_rows(rows).simulator(), cm.Total(return_range=(0, 101))
    for seed in range(3):
        options = {"policy": {0: "a"}, "baseline": {0: "b"}, "precision": 20, "seed": seed}
        low, high = cm.learn(simulator, criterion, **options).improvement
        assert high - 20 <= low <= 0 <= high
