import numpy as np

from certimdp.simulation.sources.multinomial import multinomial


def test_huge_draws_have_binomial_tails():
    """At 9e18 draws, numpy's own has a variance that is too large by a sixth."""
    size, rng = 9 * 10**18, np.random.default_rng(0)
    counts = multinomial(rng, np.full(3000, size), np.full((3000, 2), 0.5))
    assert (counts.sum(1) == size).all()
    scores = (counts[:, 0] - size // 2) / np.sqrt(size / 4)
    assert abs(scores.var() - 1) < 0.08
    assert np.abs(scores).max() < 4.5


def test_a_tiny_chance_after_a_large_one_keeps_its_size():
    chances = np.tile([1 - 3e-17, 3e-17], (100, 1))
    counts = multinomial(np.random.default_rng(0), np.full(100, 10**18), chances)
    assert abs(counts[:, 1].mean() - 30) < 2


def test_sizes_may_differ():
    sizes = np.array([0, 7, 2**53, 2**53 + 1, 10**17 + 3])
    counts = multinomial(np.random.default_rng(0), sizes, np.tile([0.7, 0.1, 0.2], (5, 1)))
    assert list(counts.sum(1)) == list(sizes)
    np.testing.assert_allclose(counts[-1] / sizes[-1], [0.7, 0.1, 0.2], rtol=1e-6)
