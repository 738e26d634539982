"""Quick results on random models, for the tests of saving, checking and display."""

import numpy as np

import certimdp as cm
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally


def random_samples(states=range(5), actions="ab", *, calls=3000, seed=0, skip=0, **problem):
    """`calls` draws at each pair but the last `skip`, with three outcomes and rewards in [0, 1]."""
    rng = np.random.default_rng(seed)
    space = Space.of(states, actions)
    size = space.n_pairs - skip
    successors = rng.integers(space.n_states + problem.get("episodic", False), size=(size, 3))
    successors[:, 0] = (space.state_of[:size] + 1) % space.n_states
    rewards = rng.integers(11, size=3 * size) / 10
    counts = rng.multinomial(calls, rng.dirichlet(np.ones(3), size))
    tally = Tally.of(np.arange(size).repeat(3), successors.ravel(), rewards, counts.ravel())
    return Samples(Problem(space, (0.0, 1.0), **problem), tally)


def random_result(*labels, criterion=None, epsilon=None, start=None, **options):
    samples = random_samples(*labels, **options)
    return cm.certify(samples, criterion or cm.Discounted(0.8), epsilon=epsilon, start=start)
