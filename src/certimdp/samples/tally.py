"""Outcome counts in a size that follows the distinct outcomes, not the calls."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError

MAX_EXTRA_REWARDS = 128
MAX_COUNT = 9 * 10**18  # Calls at one pair: just inside int64.


@dataclass(frozen=True, eq=False)
class Tally:
    """One cell per distinct (pair, successor, reward), sorted in that order.

    A pair with over `MAX_EXTRA_REWARDS` more cells than successors is *pooled* for good: it keeps
    one cell per successor, with the mean of its rewards and their sum of squared deviations, the
    `scatter`. *Loose* cells are not yet sorted or joined, and serve only as input to `merge`.
    """

    pairs: Ints
    successors: Ints
    rewards: Floats
    counts: Ints
    scatter: Floats
    pooled: Bools

    @classmethod
    def of(cls, pairs: Ints, successors: Ints, rewards: Floats, counts: Ints | None = None) -> Self:
        """From outcomes in any order, each seen once unless `counts` says otherwise."""
        pairs, successors = (np.ascontiguousarray(x, np.int64) for x in (pairs, successors))
        rewards = np.ascontiguousarray(rewards, np.float64)
        if counts is not None:
            return cls.merge([cls.loose(pairs, successors, rewards, np.asarray(counts, np.int64))])
        from certimdp.samples.counting import group_by_pair

        sizes, successors, rewards = group_by_pair(pairs, successors, rewards)
        seen, last = np.flatnonzero(sizes), int(successors.max(initial=0))
        return cls.merge([cls.of_runs(seen, sizes[seen], successors, rewards, last)])

    @classmethod
    def of_runs(
        cls, pairs: Ints, sizes: Ints, successors: Ints, rewards: Floats, last: int
    ) -> Self:
        """Loose cells from `sizes[k]` outcomes in a row at each `pairs[k]`, up to state `last`."""
        from certimdp.samples.counting import count_runs

        return cls(*count_runs(pairs, sizes, successors, rewards, last, MAX_EXTRA_REWARDS))

    @classmethod
    def loose(cls, pairs: Ints, successors: Ints, rewards: Floats, counts: Ints) -> Self:
        """Loose cells from counted outcomes."""
        size = len(pairs)
        cells = cls(pairs, successors, rewards + 0.0, counts, np.zeros(size), np.zeros(size, bool))
        return cells.select(counts > 0)

    @classmethod
    def empty(cls) -> Self:
        nothing = np.empty(0, np.int64)
        return cls.loose(nothing, nothing, np.empty(0), nothing)

    @classmethod
    def join(cls, tallies: Sequence[Self]) -> Self:
        """Loose cells: those of one or more tallies, end to end."""
        if len(tallies) == 1:
            return tallies[0]
        return cls(*(np.concatenate([getattr(t, f.name) for t in tallies]) for f in fields(cls)))

    @classmethod
    def merge(cls, tallies: Sequence[Self]) -> Self:
        """The sum of one or more tallies, loose or not."""
        cells = cls.join(tallies)
        if not len(cells.pairs):
            return cells
        if np.bincount(cells.pairs, cells.counts).max() > MAX_COUNT:
            raise CertimdpError(f"A pair has over {MAX_COUNT:.1e} samples, which is the limit.")
        cells = cells.select(cells._order())
        new_successor = _changes(cells.pairs) | _changes(cells.successors)
        extra = _changes(cells.rewards) & ~new_successor
        crowded = np.bincount(cells.pairs, extra) > MAX_EXTRA_REWARDS
        crowded[cells.pairs[cells.pooled]] = True
        return cells.pool(crowded[cells.pairs])

    def _order(self) -> Ints:
        """The stable order of the cells. It takes linear time where they come in sorted runs."""
        keys = self.pairs * (int(self.successors.max()) + 1) + self.successors
        if keys.max() > 2**53:
            return np.lexsort((self.rewards, keys))
        return np.argsort(keys + 1j * self.rewards, kind="stable")  # By real, then imaginary part.

    def pool(self, pooled: Bools) -> Self:
        """Join equal cells, and those marked `pooled` that differ in their reward alone."""
        first = _changes(self.pairs) | _changes(self.successors) | _changes(self.rewards) & ~pooled
        starts, group = np.flatnonzero(first), np.cumsum(first) - 1
        counts = np.add.reduceat(self.counts, starts)
        offsets = self.rewards - self.rewards[starts][group]
        shift = np.add.reduceat(self.counts * offsets, starts) / counts
        scatter = self.scatter + self.counts * (offsets - shift[group]) ** 2
        return type(self)(
            self.pairs[starts],
            self.successors[starts],
            self.rewards[starts] + shift,
            counts,
            np.add.reduceat(scatter, starts),
            pooled[starts],
        )

    def select(self, cells: Ints | Bools) -> Self:
        """The chosen cells."""
        return type(self)(*(getattr(self, f.name)[cells] for f in fields(self)))


def _changes(values: NDArray[Any]) -> Bools:
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed
