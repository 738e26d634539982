"""The second link: the maxima over a ball and over the noise set, against convex solvers."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

from certimdp.certificate.advantage.noise import Noise
from certimdp.certificate.kernels import ball_maxima
from certimdp.certificate.sets.radii import deviation_bound


def maximum(centre, values, top, radius):
    indptr = np.array([0, len(centre)])
    found = ball_maxima(
        indptr, np.array(centre), np.array(values), np.array([top]), np.array([radius])
    )
    return found[0][0], found[1][0], found[2][0], found[3]


def random_ball(seed):
    rng = np.random.default_rng(seed)
    values = rng.random(rng.integers(1, 7))
    top = values.max() + rng.choice([0, 0.1, 5])
    return rng.dirichlet(np.ones(len(values))), values, top, 10 ** rng.uniform(-3, 0.7)


@pytest.mark.parametrize("seed", range(30))
def test_the_maximum_agrees_with_a_convex_solver(seed):
    centre, values, top, radius = random_ball(seed)
    q = cp.Variable(len(centre), nonneg=True)
    inside = [cp.sum(q) <= 1, cp.sum(cp.rel_entr(centre, q)) <= radius]
    expected = cp.Problem(cp.Maximize(values @ q + top * (1 - cp.sum(q))), inside).solve("CLARABEL")
    mean, rise, _, best = maximum(centre, values, top, radius)
    assert mean + rise == pytest.approx(expected, abs=2e-6)
    assert best @ values + top * (1 - best.sum()) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("seed", range(30))
def test_the_tangent_and_the_closed_form_lie_above_the_maximum(seed):
    centre, values, top, radius = random_ball(seed)
    mean, rise, slope, _ = maximum(centre, values, top, radius)
    for factor in 0.1, 0.9, 1.1, 10:
        other = maximum(centre, values, top, radius * factor)[1]
        assert other <= rise + slope * (factor - 1) + 1e-9
    assert rise <= deviation_bound(radius, centre @ (values - mean) ** 2, top - mean) + 1e-12


def test_an_outcome_never_seen_can_take_what_the_radius_allows():
    assert maximum([1.0], [0.0], 1000.0, 0.01)[1] == pytest.approx(1000 * -np.expm1(-0.01))


def test_outcomes_equal_to_the_top_but_for_rounding_stay_put():
    top = np.nextafter(7.0, 8)
    _, rise, _, best = maximum([0.3, 0.7], [7.0, top], top, 2.0)
    assert 0 <= rise < 1e-14
    assert best == pytest.approx([0.3, 0.7])


@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_tiny_radius_does_not_cancel(shift):
    rise = maximum([0.25, 0.75], [shift + 1, shift], shift + 1, 1e-17)[1]
    assert rise == pytest.approx(np.sqrt(2e-17 * 0.25 * 0.75), rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_the_largest_sum_of_noise_agrees_with_a_linear_program(seed):
    rng, size = np.random.default_rng(seed), 12
    base, slope = rng.random((2, 2, size))
    noise = Noise(base + rng.uniform(0, 5, (2, size)), base, slope + 0.05, rng.uniform(0, 80))
    row = rng.normal(size=size) ** 3
    side = (row < 0).astype(int), np.arange(size)
    room = (noise.cap - noise.base)[side] / noise.slope[side]
    gains = np.abs(row) * noise.slope[side]
    spent = linprog(-gains, np.ones((1, size)), [noise.budget], bounds=np.c_[0 * room, room])
    expected = np.abs(row) @ noise.base[side] - spent.fun
    assert expected - 1e-9 <= noise.largest(row[None])[0] <= 1.03 * expected
