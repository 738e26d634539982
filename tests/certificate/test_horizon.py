"""A finite horizon: no model that the counts allow breaks a bound, and the checker agrees."""

from dataclasses import replace

import numpy as np
import pytest
from horizon_cases import Adversary, furthest, random_case

import certimdp as cm
from certimdp.certificate.horizon import advantage, jacobian
from certimdp.certificate.horizon import proof as horizon
from certimdp.certificate.horizon.kernels import linear_rises
from certimdp.certificate.sets import confidence
from certimdp.checker.horizon import recompute


def certified(seed):
    samples, criterion, options = random_case(seed)
    return cm.certify(samples, criterion, **options)


def overshoot(extremes, limits):
    """How far the adversary's models are outside the limits."""
    low, high, best, loss = extremes
    return np.max([limits.low - low, high - limits.high, best - limits.top, loss - limits.regret])


@pytest.mark.parametrize("seed", range(48))
def test_the_checker_finds_the_same_bounds(seed):
    result = cm.verify(certified(seed))
    task, stated = result.task, result.certificate
    loss, values, best = recompute(result.samples, task.criterion, task.delta, task.start, stated)
    assert loss == pytest.approx(stated.loss_bound, rel=1e-4, abs=1e-8)
    assert values == pytest.approx(stated.value_bounds, abs=1e-3)
    assert best == pytest.approx(stated.best_bounds, abs=1e-3)


@pytest.mark.parametrize("seed", range(24))
def test_no_model_in_the_confidence_set_breaks_a_bound(seed):
    proof = certified(seed)._proof
    assert overshoot(Adversary(proof).extremes(), proof.limits) < 1e-9


@pytest.mark.parametrize("seed", range(30))
def test_a_linear_rise_is_above_the_true_maximum_and_near_it(seed):
    rng = np.random.default_rng(seed)
    centre, radius = rng.dirichlet(np.ones(4)), 10 ** rng.uniform(-5, 0.5)
    row = rng.normal(size=4)
    row -= centre @ row
    rises = linear_rises(row[None], np.array([0, 4]), centre, np.array([radius]))
    for gains, (rise,) in zip((np.append(row, 0), np.append(-row, 0)), rises, strict=True):
        exact = furthest(np.append(centre, 0), radius, gains) @ gains
        assert exact - 1e-9 <= rise <= exact * (1 + 3 * radius**0.5)


def scaled(factor):
    return lambda real: lambda *given: factor * np.array(real(*given))


def smaller_radius(real):
    return lambda *given: (real(*given)[0], 0.9 * real(*given)[1])


def nothing_unseen(_):
    return lambda own, values, _, later, gamma: own.paying(0 * values).maxima(later, gamma).returns


@pytest.mark.parametrize(
    ("owner", "name", "fault", "seed"),
    [
        (confidence, "all_functions_ball", smaller_radius, 2),
        (confidence, "one_function_radius", scaled(0.9), 2),
        (advantage, "second_order", scaled(0), 45),
        (advantage, "_left_over", nothing_unseen, 21),
        (jacobian.Jacobian, "rises", scaled(0.7), 14),
        (horizon, "step_back", scaled(0), 5),
    ],
)
def test_a_term_that_is_too_small_is_caught_by_adversary_and_checker(
    monkeypatch, owner, name, fault, seed
):
    extremes = Adversary(certified(seed)._proof).extremes()
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    faulty = certified(seed)
    assert overshoot(extremes, faulty._proof.limits) > 1e-9
    with pytest.raises(cm.CertimdpError, match="support only"):
        cm.verify(faulty)


def test_past_its_size_the_advantage_bound_is_silent_and_the_bracket_holds(monkeypatch):
    whole = certified(8)
    monkeypatch.setattr(jacobian, "MAX_WORK", 1)
    bracket = cm.verify(certified(8))
    assert bracket.loss_bound > 2 * whole.loss_bound


@pytest.mark.parametrize(
    "forged", [lambda x: None, lambda x: x[1:], lambda x: x + 9, lambda x: x / 1]
)
def test_the_checker_refuses_what_is_no_schedule(forged):
    result = certified(14)
    certificate = replace(result.certificate, schedule=forged(result.certificate.schedule))
    with pytest.raises(cm.CertimdpError, match="policy"):
        cm.verify(replace(result, certificate=certificate))
