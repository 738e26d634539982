"""A confidence ball at every pair, and the best that a one-step return can be within it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.kernels import ball_maxima
from certimdp.model.arrays import Bools, Floats, Ints, entries_of, row_argmax, row_sums, rows_of

ROUNDING = 1e-13  # Added to every one-step return, in proportion to the values in it.
ROUNDING_PER_CELL = 2e-15  # The error of a sum grows with its length.


@dataclass(frozen=True, eq=False)
class Reach:
    """Where the pairs could lead, seen or not, and the range of the reward on the way.

    Pair `i` owns the entries `indptr[i]:indptr[i + 1]`, at least one. The successor -1 stands
    for every state.
    """

    indptr: Ints
    successors: Ints
    low: Floats
    high: Floats

    def top(self, values: Floats, gamma: float) -> tuple[Floats, Ints]:
        """The most that `reward + gamma * values[successor]` can be, and at which successor."""
        successors = np.where(self.successors < 0, values.argmax(), self.successors)
        returns = self.high + gamma * values[successors]
        if len(returns) == len(self.indptr) - 1:
            return returns, successors
        best = row_argmax(self.indptr, returns)
        return returns[best], successors[best]

    def largest(self, values: Floats) -> Floats:
        """The largest of `values` among each pair's successors."""
        reached = np.append(values, values.max())[self.successors]
        return np.maximum.reduceat(reached, self.indptr[:-1])

    def paying(self, low: Floats, high: Floats) -> Self:
        """The same successors with other rewards."""
        return type(self)(self.indptr, self.successors, low, high)


@dataclass(frozen=True, eq=False)
class Maxima:
    """Per pair, the one-step return at the centre and how much more it can be.

    The maximum is reached by `weights` on the cells and the rest of the mass on `top_state`.
    The rise is concave in the radius, and `slopes` is its slope in ln(radius).
    """

    means: Floats
    rises: Floats
    slopes: Floats
    weights: Floats
    top_state: Ints

    @property
    def returns(self) -> Floats:
        return self.means + self.rises


@dataclass(frozen=True, eq=False)
class Balls:
    """Pair `i` has the ball {q : KL(centre || q) <= radius[i]} over its cells and its reach.

    A radius of 0 is a known pair, and an infinite one an unknown pair. Beyond what the cells say,
    the mean reward may be up to `above` higher or `below` lower. Where steps take time, `times`
    has a row for each pair: the least, the estimated and the greatest mean duration in its ball.
    """

    indptr: Ints
    successors: Ints
    rewards: Floats
    centre: Floats
    radius: Floats
    reach: Reach
    above: Floats
    below: Floats
    times: Floats | None = None

    @classmethod
    def sure(cls, successors: Ints, rewards: Floats) -> Self:
        """Pairs with one outcome each. One that may lead anywhere, to -1, is unknown."""
        indptr, none = np.arange(len(rewards) + 1), np.zeros(len(rewards))
        reach, radius = Reach(indptr, successors, rewards, rewards), none.copy()
        radius[successors < 0] = np.inf
        return cls(indptr, successors.clip(0), rewards, none + 1, radius, reach, none, none)

    @cached_property
    def rows(self) -> Ints:
        """The pair of each cell."""
        return rows_of(self.indptr)

    @cached_property
    def longest(self) -> int:
        """The most cells that a pair has."""
        return int(np.diff(self.indptr).max())

    @property
    def durations(self) -> Floats:
        """Each pair's estimated mean duration, which is 1 where steps are all that count."""
        return np.ones(len(self.radius)) if self.times is None else self.times[:, 1]

    @property
    def shortest(self) -> Floats:
        """Likewise, the least in each ball."""
        return self.durations if self.times is None else self.times[:, 0]

    def rounding(self, values: Floats) -> float:
        """A margin for the floating-point error of one sweep over `values`."""
        return max(ROUNDING, ROUNDING_PER_CELL * self.longest) * (1 + float(np.abs(values).max()))

    def mean(self, cells: Floats) -> Floats:
        """The mean of a number per cell, under each centre."""
        return row_sums(self.indptr, self.centre * cells)

    def moments(self, values: Floats, gamma: float) -> tuple[Floats, Floats]:
        """The mean and the variance of `reward + gamma * values[successor]` under each centre."""
        returns = self.rewards + gamma * values[self.successors]
        means = self.mean(returns)
        return means, self.mean((returns - means[self.rows]) ** 2)

    def maxima(self, values: Floats, gamma: float) -> Maxima:
        """The most that the mean of `reward + gamma * values[successor]` can be in each ball."""
        top, top_state = self.reach.top(values, gamma)
        returns = self.rewards + gamma * values[self.successors]
        means, rises, slopes, weights = ball_maxima(
            self.indptr, self.centre, returns, top, self.radius
        )
        return Maxima(means, rises + self.above, slopes + self.above / 2, weights, top_state)

    def matrix(self, weights: Floats, rest_to: Ints, n_states: int) -> sparse.csr_array:
        """Stochastic rows: `weights` on the cells, and what is left on the states `rest_to`."""
        indptr = self.indptr + np.arange(len(self.indptr))
        cells, last = np.arange(len(weights)) + self.rows, indptr[1:] - 1
        data, columns = np.empty(indptr[-1]), np.empty(indptr[-1], np.int32)
        data[cells], columns[cells] = weights, self.successors
        data[last], columns[last] = np.maximum(1 - row_sums(self.indptr, weights), 0), rest_to
        shape = len(self.radius), n_states
        return sparse.csr_array((data, columns, indptr.astype(np.int32)), shape)

    def negated(self) -> Self:
        """The same balls with the rewards negated, so that maxima become minima."""
        reach = self.reach.paying(-self.reach.high, -self.reach.low)
        return replace(self, rewards=-self.rewards, reach=reach, above=self.below, below=self.above)

    def paying(self, rewards: Floats) -> Self:
        """The same balls with one known reward for each pair."""
        own, none = np.repeat(rewards, np.diff(self.reach.indptr)), np.zeros(len(rewards))
        reach = self.reach.paying(own, own)
        return replace(self, rewards=rewards[self.rows], reach=reach, above=none, below=none)

    def select(self, pairs: Ints) -> Self:
        """The balls of the chosen pairs."""
        indptr, cells = entries_of(self.indptr, pairs)
        starts, entries = entries_of(self.reach.indptr, pairs)
        reach = self.reach
        return type(self)(
            indptr,
            self.successors[cells],
            self.rewards[cells],
            self.centre[cells],
            self.radius[pairs],
            Reach(starts, reach.successors[entries], reach.low[entries], reach.high[entries]),
            self.above[pairs],
            self.below[pairs],
            None if self.times is None else self.times[pairs],
        )

    def joined(self, other: Self) -> Self:
        """These pairs, and after them the other's. Neither may have `times`."""
        return _joined(self, other, reach=_joined(self.reach, other.reach), times=None)

    def replacing(self, pairs: Ints, other: Self) -> Self:
        """These balls, with the other's, in order, at the given pairs."""
        return self.joined(other).select(swapped(len(self.radius), pairs))

    def unless(self, pairs: Bools, other: Self) -> Self:
        """These balls, but those of `other`, which has the same cells, at the marked pairs."""
        if not pairs.any():
            return self
        cells, entries = pairs[self.rows], np.repeat(pairs, np.diff(self.reach.indptr))
        times = self.times
        if times is not None and other.times is not None:
            times = np.where(pairs[:, None], other.times, times)
        return replace(
            self,
            times=times,
            rewards=np.where(cells, other.rewards, self.rewards),
            centre=np.where(cells, other.centre, self.centre),
            radius=np.where(pairs, other.radius, self.radius),
            reach=self.reach.paying(
                np.where(entries, other.reach.low, self.reach.low),
                np.where(entries, other.reach.high, self.reach.high),
            ),
            above=np.where(pairs, other.above, self.above),
            below=np.where(pairs, other.below, self.below),
        )


def swapped(size: int, pairs: Ints) -> Ints:
    """The numbers up to `size`, with those from `size` on in place of `pairs`."""
    chosen = np.arange(size)
    chosen[pairs] = size + np.arange(len(pairs))
    return chosen


def _joined(one: Any, other: Any, **given: Any) -> Any:
    """Two sets of sparse rows end to end, field by field."""
    given["indptr"] = np.r_[one.indptr, one.indptr[-1] + other.indptr[1:]]
    names = (field.name for field in fields(one) if field.name not in given)
    return replace(one, **given, **{x: np.r_[getattr(one, x), getattr(other, x)] for x in names})
