"""Periods, and the mixing time of the slowest deterministic policy.

A chain's mixing time is the first t >= 1 at which, from every start, its distribution is within 1/2
of the stationary one in the 1-norm. It is finite only with one recurrent class, of period 1.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from certimdp.model.arrays import Floats, Ints, row_argmax, row_sums, rows_of

WORK = 2e7  # Entries of dense chains to handle: a few seconds.
BATCH = 50_000  # Entries of dense chains to hold at once.
MAX_DENSE = 1000
MAX_SQUARINGS = 60
NEAR = 0.5 + 1e-12


def periods(chain: sparse.csr_array) -> Ints:
    """The period of each recurrent class: the gcd of how far its edges stray from a search tree."""
    edges = chain.indices.astype(np.int32), chain.indptr.astype(np.int32)  # As csgraph needs.
    chain = sparse.csr_array((chain.data, *edges), chain.shape)
    count, classes = csgraph.connected_components(chain, connection="strong")
    tails, heads = rows_of(chain.indptr), chain.indices
    closed = np.ones(count, bool)
    closed[classes[tails[classes[tails] != classes[heads]]]] = False
    roots = np.unique(classes, return_index=True)[1][closed]
    depth = csgraph.dijkstra(chain, indices=roots, unweighted=True, min_only=True)
    tails, heads = tails[closed[classes[tails]]], heads[closed[classes[tails]]]
    found = np.zeros(count, int)
    np.gcd.at(found, classes[tails], (depth[tails] + 1 - depth[heads]).astype(int))
    return found[closed]


def mixing_time(
    transitions: sparse.csr_array, offsets: Ints, best: Ints, effort: float
) -> tuple[float, bool]:
    """The largest mixing time of a policy, and whether that is only a lower bound.

    Every policy is tried if `effort` allows. Otherwise `best`, some suspects and random ones are.
    """
    size = len(offsets) - 1
    affordable = max(effort * WORK / (size**2 + size**3 / 50), 1)
    suspects = _suspects(transitions, offsets, best)
    if any(_never_mixes(transitions, policy[None]) for policy in suspects):
        return inf, False
    if size > MAX_DENSE:
        return max(_parting_time(transitions[policy], effort) for policy in suspects), True
    choices = _distinct(transitions, offsets)
    partial = bool(sum(np.log(len(own)) for own in choices) > np.log(affordable) + 1e-9)
    per_batch = max(BATCH // size**2, 1)
    if partial:
        random = np.random.default_rng(0).integers(
            offsets[:-1], offsets[1:], (int(affordable / 8), size)
        )
        policies = np.vstack([suspects, random])[: max(int(affordable), 2)]
        batches = iter(np.array_split(policies, -(-len(policies) // per_batch)))
    else:
        batches = _all_policies(choices, per_batch)
    slowest = 1.0
    for batch in batches:
        if _never_mixes(transitions, batch):
            return inf, False
        time, capped = _slowest(transitions[batch.ravel()].toarray().reshape(-1, size, size))
        slowest, partial = max(slowest, time), partial or capped
    return slowest, partial


def _suspects(transitions: sparse.csr_array, offsets: Ints, best: Ints) -> Ints:
    """`best`, the actions that most often stay put, and first or last actions in each half."""
    owner, rows = rows_of(offsets), rows_of(transitions.indptr)
    staying = row_sums(transitions.indptr, transitions.data * (transitions.indices == owner[rows]))
    early, ends = np.arange(len(best)) < len(best) / 2, (offsets[:-1], offsets[1:] - 1)
    halves = [np.where(early, one, other) for one in ends for other in ends]
    policies = [best, row_argmax(offsets, staying), *halves]
    return np.array(list({tuple(policy.tolist()): None for policy in policies}))


def _distinct(transitions: sparse.csr_array, offsets: Ints) -> list[Ints]:
    """For each state, one pair for each different row of transitions."""
    return [
        first + np.unique(transitions[first:end].toarray(), axis=0, return_index=True)[1]
        for first, end in pairwise(offsets)
    ]


def _all_policies(choices: list[Ints], per_batch: int) -> Iterator[Ints]:
    total = int(np.prod([len(own) for own in choices]))
    for first in range(0, total, per_batch):
        numbers, columns = np.arange(first, min(first + per_batch, total)), []
        for own in choices:
            numbers, digits = np.divmod(numbers, len(own))
            columns.append(own[digits])
        yield np.column_stack(columns)


def _never_mixes(transitions: sparse.csr_array, policies: Ints) -> bool:
    """Whether one of the policies is periodic or has two recurrent classes."""
    count, size = policies.shape
    rows = transitions[policies.ravel()]
    columns = rows.indices + rows_of(rows.indptr) // size * size
    side_by_side = sparse.csr_array((rows.data, columns, rows.indptr), (count * size,) * 2)
    return bool(periods(side_by_side).sum() > count)


def _slowest(chains: Floats) -> tuple[float, bool]:
    """The largest mixing time of a stack of chains that do mix, and whether the search was capped.

    Squaring never subtracts, so it finds the stationary distribution however slow the chain. Its
    powers then serve a bisection, as the distance from that distribution never rises.
    """
    powers = [chains]
    while np.abs(powers[-1] - powers[-1][:, :1]).sum(axis=2).max() > 1e-13:
        if len(powers) > MAX_SQUARINGS:  # Each mixing time halves the distance, so 64 had sufficed.
            return 2.0**MAX_SQUARINGS / 64, True
        square = powers[-1] @ powers[-1]
        powers.append(square / square.sum(axis=2, keepdims=True))
    stationary = powers[-1][:, :1]
    unmixed, reached = 0.0, None
    for exponent in reversed(range(len(powers))):
        further = powers[exponent] if reached is None else reached @ powers[exponent]
        if np.abs(further - stationary).sum(axis=2).max() > NEAR:
            unmixed, reached = unmixed + 2.0**exponent, further
    return unmixed + 1, False


def _parting_time(chain: sparse.csr_array, effort: float) -> float:
    """A lower bound for a large chain: once mixed, any two starts are within 1 of each other."""
    size, backward = chain.shape[0], chain.T.tocsr()
    shares = np.zeros((size, 3))
    shares[[0, size // 2, size - 1], range(3)] = 1
    steps, limit = 1, effort * WORK / chain.nnz
    while steps <= limit:
        shares = backward @ shares
        if np.abs(shares - np.roll(shares, 1, axis=1)).sum(axis=0).max() <= 2 * NEAR:
            break
        steps += 1
    return float(steps)
