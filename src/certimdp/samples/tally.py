"""Outcome counts in a size that follows the distinct outcomes, not the calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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

    Where steps take time, the duration is part of the outcome. `times` then has a row per cell: the
    mean duration, its scatter, and the sum of the products of both deviations.
    """

    pairs: Ints
    successors: Ints
    rewards: Floats
    counts: Ints
    scatter: Floats
    pooled: Bools
    times: Floats | None = None

    @classmethod
    def of(
        cls,
        pairs: Ints,
        successors: Ints,
        rewards: Floats,
        counts: Ints | None = None,
        durations: Floats | None = None,
    ) -> Self:
        """From outcomes in any order, each seen once unless `counts` says otherwise."""
        pairs, successors = (np.ascontiguousarray(x, np.int64) for x in (pairs, successors))
        rewards = np.ascontiguousarray(rewards, np.float64)
        if counts is not None:
            counts = np.asarray(counts, np.int64)
            return cls.merge([cls.loose(pairs, successors, rewards, counts, durations)])
        from certimdp.samples.counting import group_by_pair

        if durations is not None:
            durations = group_by_pair(pairs, successors, np.ascontiguousarray(durations, float))[2]
        sizes, successors, rewards = group_by_pair(pairs, successors, rewards)
        seen, last = np.flatnonzero(sizes), int(successors.max(initial=0))
        return cls.merge([cls.of_runs(seen, sizes[seen], successors, rewards, last, durations)])

    @classmethod
    def of_runs(
        cls,
        pairs: Ints,
        sizes: Ints,
        successors: Ints,
        rewards: Floats,
        last: int,
        durations: Floats | None = None,
    ) -> Self:
        """Loose cells from `sizes[k]` outcomes in a row at each `pairs[k]`, up to state `last`."""
        from certimdp.samples.counting import count_runs

        columns = count_runs(pairs, sizes, successors, rewards, durations, last, MAX_EXTRA_REWARDS)
        return cls(*(columns[:-1] if durations is None else columns))

    @classmethod
    def loose(
        cls,
        pairs: Ints,
        successors: Ints,
        rewards: Floats,
        counts: Ints,
        durations: Floats | None = None,
    ) -> Self:
        """Loose cells from counted outcomes."""
        size = len(pairs)
        cells = cls(pairs, successors, rewards + 0.0, counts, np.zeros(size), np.zeros(size, bool))
        if durations is not None:
            cells = replace(cells, times=np.c_[durations + 0.0, np.zeros((size, 2))])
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
        tallies = [tally for tally in tallies if len(tally.pairs)] or tallies[:1]
        columns = zip(*(tally._columns for tally in tallies), strict=True)
        return cls(*map(np.concatenate, columns))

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
        extra = cells._new_payoff() & ~new_successor
        crowded = np.bincount(cells.pairs, extra) > MAX_EXTRA_REWARDS
        crowded[cells.pairs[cells.pooled]] = True
        return cells.pool(crowded[cells.pairs])

    def _order(self) -> Ints:
        """The stable order of the cells. It takes linear time where they come in sorted runs."""
        keys = self.pairs * (int(self.successors.max()) + 1) + self.successors
        if self.durations is not None:
            return np.lexsort((self.durations, self.rewards, keys))
        if keys.max() > 2**53:
            return np.lexsort((self.rewards, keys))
        return np.argsort(keys + 1j * self.rewards, kind="stable")  # By real, then imaginary part.

    def pool(self, pooled: Bools) -> Self:
        """Join equal cells, and those marked `pooled` that differ in reward or duration alone."""
        first = _changes(self.pairs) | _changes(self.successors) | self._new_payoff() & ~pooled
        starts, group = np.flatnonzero(first), np.cumsum(first) - 1
        counts = np.add.reduceat(self.counts, starts)

        def centred(values: Floats) -> tuple[Floats, Floats]:
            offsets = values - values[starts][group]
            shift = np.add.reduceat(self.counts * offsets, starts) / counts
            return values[starts] + shift, offsets - shift[group]

        (rewards, off), times = centred(self.rewards), None
        scatter = self.scatter + self.counts * off**2
        if self.times is not None:
            durations, late = centred(self.times[:, 0])
            products = self.times[:, 1:] + (self.counts * late)[:, None] * np.c_[late, off]
            times = np.c_[durations, np.add.reduceat(products, starts)]
        return type(self)(
            self.pairs[starts],
            self.successors[starts],
            rewards,
            counts,
            np.add.reduceat(scatter, starts),
            pooled[starts],
            times,
        )

    def select(self, cells: Ints | Bools) -> Self:
        """The chosen cells."""
        return type(self)(*(column[cells] for column in self._columns))

    @property
    def durations(self) -> Floats | None:
        """Each cell's duration, or its mean."""
        return None if self.times is None else self.times[:, 0]

    @property
    def _columns(self) -> list[Any]:
        return [column for column in vars(self).values() if column is not None]

    def _new_payoff(self) -> Bools:
        changed = _changes(self.rewards)
        return changed if self.durations is None else changed | _changes(self.durations)


def _changes(values: NDArray[Any]) -> Bools:
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed
