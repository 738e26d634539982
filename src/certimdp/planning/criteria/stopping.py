"""Total reward where every policy either ends in the last state or loses without bound.

If `T l > l` in every other state, the greedy policy must end, and earns at least `l`. If
`T u <= u`, no policy earns more than `u`. Both vectors are 0 in the last state.
"""

from math import floor, inf, log2

import numpy as np
from numba import uint64

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints
from certimdp.planning.criteria.foregone import foregone
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.iteration.refinement import settle
from certimdp.planning.iteration.relative import TRIAL_ROUNDS, Relative
from certimdp.planning.iteration.rows import EPSILON, Rows
from certimdp.planning.structure.graph import Graph
from certimdp.planning.structure.quotient import Quotient

ATTEMPTS = 4
CLIMB_ENTRIES = 10**10


def solve_stopping(rows: Rows, rewards: Floats, tolerance: float) -> Plan:
    """Read off the graph what it can tell, and solve for the other states."""
    if rewards[:-1].all():
        return _by_tolls(rows, rewards, tolerance)
    graph = Graph(rows)
    known, pairs, prizes = foregone(graph, rewards)
    if known.all():
        return Plan(pairs, prizes, 0.0)
    group = np.full(len(known), -1)
    levels, group[known] = np.unique(prizes[known], return_inverse=True)
    rest = Quotient(graph, group, known[graph.state_of], rewards, levels)
    plan = _by_tolls(rest.rows, rest.rewards, tolerance)
    pairs = np.where(known, pairs, rest.origin[plan.pairs[rest.node_of]])
    return Plan(pairs, np.where(known, prizes, plan.values[rest.node_of]), plan.error)


def _by_tolls(rows: Rows, rewards: Floats, tolerance: float) -> Plan:
    """Take `l` from the problem with a small toll on every step, and lower the toll until a `u`
    lies close enough above it."""
    toll, guess, plans = tolerance / 1e5, None, []
    for _ in range(ATTEMPTS):
        lower = _with_toll(rows, rewards, toll, guess, None)
        guess = lower.values - lower.values[-1]
        upper = _ceiling(rows, rewards, toll, guess) if lower.low > 0 else None
        if upper is None:
            plans.append(Plan(lower.pairs, guess, inf))
            if len(plans) > 1:
                break
            toll *= 1e-4
            continue
        plan = Plan.between(lower.pairs, guess, upper)
        rounding = 16 * EPSILON * float(np.abs(upper).max())
        plans.append(plan._replace(error=plan.error + rounding))
        if plan.error <= max(tolerance - rounding, rounding):
            break
        # Refinement cannot prove a toll much below the square of the rounding error.
        wanted = max(tolerance, rounding) / plans[-1].error
        toll = max(toll * wanted / 4, rows.precision * rounding)
    return min(plans, key=lambda plan: plan.error)


def _with_toll(
    rows: Rows, rewards: Floats, toll: float, guess: Floats | None, rounds: int | None
) -> Relative:
    """To pay `toll` at each step is to miss it while the last state collects it. In that form it
    survives rounding, however small it is."""
    return settle(rows, np.append(rewards[:-1], toll), 1.0, abs(toll) / 2, guess, rounds)


def _ceiling(rows: Rows, rewards: Floats, toll: float, lower: Floats) -> Floats | None:
    """A `u` near `lower`, or None.

    The toll turned into a bonus gives one, unless a policy can put off the end for ages at no cost,
    as on a slippery plain far from any hole. The values are level there, so climbing in whole steps
    of a fixed height comes to rest.
    """
    step = 2.0 ** floor(log2(toll))
    heights, whole = np.ceil(lower / step), np.abs(lower).max() < 2.0**50 * step
    ladder = *rows.arrays, rewards / step, rows.precision, heights
    if whole and _climb(*ladder, 200):
        return heights * step
    upper = _with_toll(rows, rewards, -toll, lower, TRIAL_ROUNDS)
    if upper.high <= 0:
        return upper.values - upper.values[-1]
    if whole and _climb(*ladder, min(CLIMB_ENTRIES // rows.n_entries, 10**6)):
        return heights * step
    return None


@kernel(_nrt=False)
def _climb(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats,
    rewards: Floats, precision: float, heights: Floats, sweeps: int,
) -> bool:  # fmt: skip
    """Raise whole numbers until `T heights <= heights`, rounding included. Says if they got there.

    Differences of whole numbers are exact, so level ground needs no allowance for rounding.
    """
    last = len(heights) - 1
    for sweep in range(sweeps):
        raised = False
        for i in range(last):
            s = uint64(last - 1 - i if sweep % 2 else i)
            for pair in range(uint64(offsets[s]), uint64(offsets[s + uint64(1)])):
                excess, size, moving = rewards[pair], abs(rewards[pair]), 0.0
                for k in range(uint64(indptr[pair]), uint64(indptr[pair + uint64(1)])):
                    rise = probabilities[k] * (heights[successors[k]] - heights[s])
                    excess, size = excess + rise, size + abs(rise)
                    moving += probabilities[k] * (successors[k] != s)
                if excess + precision * size > 0:
                    # Never past the highest successor, or level ground would rise for ever.
                    heights[s] += max(np.ceil((excess - precision * size) / (moving or 1.0)), 1.0)
                    if not heights[s] < 2.0**52:
                        return False
                    raised = True
        if not raised:
            return True
    return False
