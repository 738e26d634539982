"""Where reaching a goal is impossible or sure, by sweeps that need no list of predecessors.

Most models settle in a few sweeps, which cost less than making that list. `Graph` takes linear
time on every model.
"""

import numpy as np
from numba import int64, uint8, uint64

from certimdp._jit import kernel
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.planning.iteration.rows import Rows

PASSES = 25  # The work allowed, in passes over the model.
INSIDE, UNSAFE = 1, 2
ANY, BEST, ALL = 0, 1, 2


class UnfitForSweeps(Exception):
    """Sweeps do not suit this model."""


class Closures:
    """Sets that grow from a goal, among the states that are `free`. Each records its `pairs`."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.budget = rows, PASSES * (rows.n_entries + 10_000)
        self.pairs = rows.arrays[0][:-1].copy()

    def possible(self, goal: Bools, free: Bools) -> Bools:
        """The states from which some policy may reach `goal`. Their pairs may."""
        return self._grown(goal.astype(np.uint8), free, ANY)

    def unavoidable(self, goal: Bools, free: Bools) -> Bools:
        """The states from which every policy may reach `goal`. The others' pairs never do."""
        return self._grown(goal.astype(np.uint8), free, ALL)

    def sure(self, goal: Bools, possible: Bools) -> Bools:
        """The states from which some policy is sure to reach `goal`, as their pairs are."""
        pairs, self.pairs, safe = self.pairs, self.pairs.copy(), possible
        while True:
            safe = ~self.unavoidable(~safe, safe & ~goal)
            marks = goal.view(np.uint8) + UNSAFE * (~safe).view(np.uint8)
            arriving = self._grown(marks, safe & ~goal, BEST)
            if np.array_equal(arriving, safe):
                self.pairs = np.where(safe & ~goal, self.pairs, pairs)
                return safe
            safe = arriving

    def _grown(self, marks: Ints, free: Bools, rule: int) -> Bools:
        waiting = np.flatnonzero(free).astype(np.uint32)
        self.budget = _grow(*self.rows.arrays, marks, waiting, rule, self.pairs, self.budget)
        if self.budget < 0:
            raise UnfitForSweeps
        return marks == INSIDE


@kernel(_nrt=False)
def _grow(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats,
    marks: Ints, waiting: Ints, rule: int, pairs: Ints, budget: int,
) -> int:  # fmt: skip
    """Mark `waiting` states as inside, if any or all of their pairs may lead inside and never to
    an unsafe state. `BEST` is `ANY` by the likeliest such pair. Returns what is left of `budget`.
    """
    first, last, step, other_way = len(waiting) - 1, -1, -1, len(waiting)
    while budget >= 0:
        kept = first
        for i in range(first, last, step):
            s, joins, likeliest = uint64(waiting[uint64(i)]), rule == ALL, 0.0
            for pair in range(uint64(offsets[s]), uint64(offsets[s + uint64(1)])):
                begin, end, met = uint64(indptr[pair]), uint64(indptr[pair + uint64(1)]), uint8(0)
                budget -= int64(end - begin)
                for k in range(begin, end):
                    met |= marks[successors[k]]
                if (met == INSIDE) == (rule == ALL):
                    continue
                if rule != BEST:
                    joins, pairs[s] = rule == ANY, pair
                    break
                chance = 0.0
                for k in range(begin, end):
                    chance += probabilities[k] * marks[successors[k]]
                if chance > likeliest:
                    joins, pairs[s], likeliest = True, pair, chance
            if joins:
                marks[s] = INSIDE
            else:
                waiting[uint64(kept)] = s
                kept += step
        if kept == last:
            break
        joined, last = abs(last - kept), kept
        if joined <= other_way:  # Turn round, unless this way is the more fruitful.
            first, last, step, other_way = last - step, first - step, -step, joined
    return budget
