"""No NaN, infinity or negative number becomes a bad index or an endless loop in a kernel.

`make test` runs these with numba's bounds checks too, which turn a bad index into an error.
"""

import numpy as np
import pytest
from scipy import sparse

from certimdp.certificate.kernels import ball_maxima, knapsacks
from certimdp.model.arrays import row_argmax
from certimdp.planning.iteration.factors import Factors
from certimdp.planning.iteration.relative import solve_relative
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.iteration.visits import visits
from certimdp.samples.tally import Tally

BAD = [np.nan, np.inf, -np.inf, -0.3, -1e-17, 1e300, 5e-324]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def spoiled(rng, numbers, bad):
    return np.where(rng.random(numbers.shape) < rng.choice([0.003, 0.1, 1]), bad, numbers)


def slow_rows(rng, size, actions, bad):
    """Short hops on a ring, which mix too slowly for sweeps alone."""
    successors = np.arange(size).repeat(4 * actions) + rng.integers(-3, 4, 4 * size * actions)
    chances = spoiled(rng, rng.dirichlet([1] * 4, size * actions).ravel(), bad)
    starts = 4 * np.arange(size * actions + 1)
    return sparse.csr_array((chances, successors % size, starts), (size * actions, size))


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("size", [7, 200, 2600])
def test_the_planner_ends_with_a_policy(size, bad):
    rng, offsets = np.random.default_rng(size), 2 * np.arange(size + 1)
    rewards = rng.random(2 * size)
    for matrix, paid, gamma in (
        (slow_rows(rng, size, 2, bad), rewards, 0.9999),
        (slow_rows(rng, size, 2, 0.25), spoiled(rng, rewards, bad), 1.0),
    ):
        pairs = solve_relative(matrix, paid, offsets, gamma, 1e-6).pairs
        np.testing.assert_array_equal(pairs // 2, np.arange(size))


@pytest.mark.parametrize("bad", BAD)
def test_elimination_keeps_to_its_arrays(bad):
    for seed, size in enumerate([5, 40, 160, 400] * 2):
        chain = slow_rows(np.random.default_rng(seed), size, 1, bad)
        assert visits(chain, np.full(size, 1 / size), 1 - 1e-9).shape == (size,)
        factors = Factors(Rows.of_matrix(chain, np.arange(size + 1)))
        for leak, drop in (1e-9, 0.0), (bad, 0.1), (0.1, bad):
            factors.update(leak, drop)
            for heads, tails, _ in factors.forward, factors.backward:
                assert max(heads.max(initial=0), tails.max(initial=0)) < size


def test_a_dense_chain_that_passes_the_work_limit_is_still_factored():
    size = 600
    chain = sparse.csr_array(np.full((size, size), 1 / size))
    factors = Factors(Rows.of_matrix(chain, np.arange(size + 1)))
    factors.update(0.5, 0.0)
    np.testing.assert_allclose(factors.solve(np.ones(size), np.empty(size)), 2)


@pytest.mark.parametrize("bad", BAD)
def test_the_certificates_kernels_end(bad):
    rng = np.random.default_rng(0)
    for spoil in range(4):
        given = [rng.dirichlet([1] * 3, 50).ravel(), rng.random(150), np.ones(50), rng.random(50)]
        given[spoil] = spoiled(rng, given[spoil], bad)
        assert len(ball_maxima(3 * np.arange(51), *given)[1]) == 50
        given = [rng.normal(size=(9, 6)), *rng.random((3, 2, 6))]
        given[spoil] = spoiled(rng, given[spoil], bad)
        assert len(knapsacks(*given, 1.0, np.ones(9))[0]) == 9


def test_a_row_with_a_nan_has_its_argmax_within_it():
    values = np.array([1, 2, 3, np.nan, np.nan])
    assert row_argmax(np.array([0, 2, 4, 5]), values).tolist() == [1, 2, 4]


def test_counting_refuses_numbers_out_of_range():
    good, rewards = np.arange(500), np.zeros(500)
    for pairs, successors in (-good, good), (0 * good, -good), (good, good[:9]):
        with pytest.raises(IndexError):
            Tally.of(pairs, successors, rewards)
    for sizes in [-1, 501], [400, 400]:
        with pytest.raises(IndexError):
            Tally.of_runs(good[:2], np.array(sizes), good, rewards, 499)
