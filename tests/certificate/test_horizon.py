"""A finite horizon: no model that the counts allow breaks a bound, and the checker agrees."""

import numpy as np
import pytest
from horizon_cases import Adversary, furthest, random_case

import certimdp as cm
from certimdp.certificate.horizon.kernels import linear_rises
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
