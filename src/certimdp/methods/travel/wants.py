"""The calls that a journey should head for where no plan is firm."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from certimdp.certificate.start import weights_of
from certimdp.methods.task import Aim, Task
from certimdp.methods.unlisted.tasks import over_mask
from certimdp.model.arrays import Bools, Floats
from certimdp.model.criteria import Average, Discounted, FiniteHorizon
from certimdp.samples.samples import Samples

FLAT = 16  # With fewer calls than this, a pair's ball holds nearly everything.
GROWTH = 1.6  # The most by which a round multiplies the calls,
TRUSTED = 2.5  # and by which pressure alone multiplies a pair's.
CURIOSITY = 0.1  # The least share of a plan that is spread.


def by_pressure(pressure: Floats, task: Task, samples: Samples, aim: Aim) -> Floats:
    """The cheapest plan, if each pair's part of the bound falls as the root of its calls.

    A bound presses only on the policy that leads, and soon another will. So pressure is trusted
    only so far, and the rest of the calls go to every pair that could come to matter.
    """
    calls, total = np.maximum(samples.counts, FLAT), GROWTH * max(samples.counts.sum(), 1)
    shape = (pressure[: len(calls)] * np.sqrt(calls)) ** (2 / 3)
    wanted = np.minimum(total * shape / (shape.sum() + 1e-300), TRUSTED * calls)
    wanted += max(total - wanted.sum(), 0) * _spread(task, samples)
    ratio = min(aim.bound / aim.target, 100) if aim.target else 2
    return wanted * ratio**2 / GROWTH


def with_curiosity(wanted: Floats, task: Task, samples: Samples) -> Floats:
    """`wanted` on the pairs that are met by now, with some calls for each that needs any."""
    wanted = np.pad(wanted, (0, samples.space.n_pairs - len(wanted)))
    least = CURIOSITY * max(wanted.sum(), samples.calls) * _spread(task, samples)
    return np.maximum(wanted, least) * ~_needless(task, samples)


def _spread(task: Task, samples: Samples) -> Floats:
    shape = _nearness(task, samples)[samples.space.state_of] ** (2 / 3) * ~_needless(task, samples)
    return shape / (shape.sum() + 1e-300)


def _needless(task: Task, samples: Samples) -> Bools:
    space, knowledge = samples.space, samples.problem.knowledge
    found = over_mask(task.criterion, space)[space.state_of]
    if knowledge:
        found |= np.diff(knowledge.exact.indptr) > 0
    if limits := samples.problem.limits:
        found |= limits.deterministic & (samples.counts > 0)
    return found


def _nearness(task: Task, samples: Samples) -> Floats:
    """The discounted chance of the likeliest path from the start to each state."""
    space, tally, criterion = samples.space, samples.tally, task.criterion
    if isinstance(criterion, Average) or (start := weights_of(task.start)) is None:
        return np.ones(space.n_states)
    gamma = criterion.gamma if isinstance(criterion, Discounted) else 1.0
    if isinstance(criterion, FiniteHorizon):
        gamma = criterion.discount * (1 - 1 / criterion.steps)
    size, roots = space.n_states + 1, np.flatnonzero(start)
    ends = tally.pairs.astype(np.int32), tally.successors.astype(np.int32)
    shape = space.n_pairs, size
    moves = sparse.csr_array((tally.counts / samples.counts[tally.pairs], ends), shape).tocoo()
    goes_on = (moves.col < space.end) & ~over_mask(criterion, space)[space.state_of[moves.row]]
    sources = np.r_[space.state_of[moves.row[goes_on]], np.full(len(roots), space.end)]
    chances = np.r_[gamma * moves.data[goes_on], start[roots]].clip(1e-300, 1 - 1e-9)
    order = np.argsort(-chances, kind="stable")  # Of the moves between two states, the likeliest.
    keys = (sources * size + np.r_[moves.col[goes_on], roots])[order]
    keys, first = np.unique(keys, return_index=True)
    ends = (keys // size).astype(np.int32), (keys % size).astype(np.int32)
    lengths = sparse.csr_array((-np.log(chances[order][first]), ends), (size, size))
    return np.exp(-dijkstra(lengths, indices=space.end)[:-1])
