"""Larger models, each hard for a planner in its own way."""

import numpy as np
from scipy import sparse

from certimdp import MDP

SLIPPERY = 0.1 + 0.6 * np.eye(4)


def build(successors, chances, rewards):
    """From rewards by state and action, and outcomes along one more axis."""
    size, actions = rewards.shape
    shape = size, actions, successors.shape[-1]
    columns, weights = (np.broadcast_to(a, shape).flatten() for a in (successors, chances))
    starts = np.arange(size * actions + 1) * shape[-1]
    matrix = sparse.csr_array((weights, columns, starts), (size * actions, size))
    return MDP.from_pairs(matrix, rewards.ravel(), np.arange(size).repeat(actions))


def neighbours(side):
    walled = np.pad(np.arange(side * side).reshape(side, side), 1, "edge")
    around = walled[:-2, 1:-1], walled[1:-1, :-2], walled[2:, 1:-1], walled[1:-1, 2:]
    return np.stack(around, -1).reshape(-1, 1, 4)


def garnet(rng, size=300, branching=20):
    chances = rng.dirichlet([1] * branching, (size, 4))
    return build(rng.integers(size, size=chances.shape), chances, rng.random((size, 4)))


def basins(rng, side=25):
    return build(neighbours(side), SLIPPERY, rng.random((side * side, 1)).repeat(4, 1))


def cycle(rng, size=400):
    return build((np.arange(size)[:, None, None] + [[1], [3]]) % size, 1.0, rng.random((size, 2)))


def stock(rng, size=80, shuffle=False):
    """Long rows of consecutive successors; with `shuffle`, only their two ends look so."""
    demand = np.r_[0, rng.permutation(38) + 1, 39] if shuffle else np.arange(40)
    lowest = np.add.outer(np.arange(size) - 20, np.arange(8)).clip(0, size - 40)
    return build(lowest[..., None] + demand, rng.dirichlet([1] * 40), rng.random((size, 8)))


def clusters(rng, size=300, count=6, link=1e-4):
    each = size // count
    successors = (
        rng.integers(each, size=(size, 3, 5)) + (np.arange(size) // each * each)[:, None, None]
    )
    successors[..., 4] = rng.integers(size, size=(size, 3))
    rewards = rng.random((size, 3)) + rng.random(count).repeat(each)[:, None]
    return build(successors, np.array([(1 - link) / 4] * 4 + [link]), rewards)


def islands(rng, size=300):
    """Closed sets of three states, and a mainland from which they can be reached."""
    successors = rng.integers(3, size=(size, 2, 2)) + (np.arange(size) // 3 * 3)[:, None, None]
    successors[: size // 2, 1] = rng.integers(size, size=(size // 2, 2))
    return build(successors, 0.5, rng.random((size, 2)))


def lake(rng, side, holes):
    """Reaching the last cell pays 1. That cell and the holes absorb."""
    successors, last = neighbours(side), side * side - 1
    rewards = ((successors == last) * SLIPPERY).sum(-1)
    over = np.append(rng.choice(last, holes), last)
    successors[over], rewards[over] = over[:, None, None], 0
    return build(successors, SLIPPERY, rewards)


def corridor(rng):
    """Short random hops and three reward levels, so that many closed sets tie."""
    size, branching = rng.integers(50, 1500), rng.integers(1, 4)
    hops = rng.integers(-3, 4, (size, 3, branching))
    chances = 0.99 * rng.dirichlet([0.5] * branching, (size, 3)) + 0.01 / branching
    successors = (np.arange(size)[:, None, None] + hops).clip(0, size - 1)
    return build(successors, chances, rng.integers(0, 3, (size, 3)))
