"""Small problems with shocks, shared by their tests."""

import numpy as np
from scipy import stats

import certimdp as cm


def transition(stock, order, demand):
    sold = min(stock + order, demand)
    left = stock + order - sold
    return left, 8 * sold - 3 * order - 6 * (order > 0) - 0.4 * left


def shop(size=8, **options):
    space = {"states": range(size + 1), "actions": lambda stock: range(size + 1 - stock)}
    return cm.Shocks(transition, values=range(size + 1), **space | options)


def poisson(mean=2, size=8):
    """The chances of a Poisson demand that is capped at `size`."""
    chances = stats.poisson.pmf(np.arange(size), mean)
    return np.append(chances, 1 - chances.sum())


def history(n, seed=0, mean=2, size=8):
    return np.minimum(np.random.default_rng(seed).poisson(mean, n), size)


def draw(rng):
    return min(rng.poisson(2), 8)


def random_shocks(rng, episodic=False, keys=1, states=4, actions=2, values=4):
    """A rule with no structure. If `episodic`, value 0 ends the episode at every pair."""
    shape = states, actions, values
    successors, rewards = rng.integers(states, size=shape), rng.normal(size=shape)
    ends = (rng.random(shape) < 0.15) | (np.arange(values) == 0)

    def rule(s, a, w):
        return (int(successors[s, a, w]), rewards[s, a, w], bool(ends[s, a, w]))[: 2 + episodic]

    return cm.Shocks(
        rule,
        values=range(values),
        states=range(states),
        actions=range(actions),
        episodic=episodic,
        depends_on=(lambda s, a: (s + a) % keys) if keys > 1 else None,
    )
