"""The checker's reading of the samples: in standard form, and then as two balls for each pair."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from certimdp.checker.balls import (
    ANYWHERE,
    CELL,
    REACH,
    Balls,
    Records,
    all_functions,
    one_function,
    slack,
    sums,
)
from certimdp.model.arrays import Bools, Floats, Ints, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples

Lemma = Callable[[Records, Records, int, float], Balls]


class Form:
    """Rewards to be maximised, less `origin` and over `width`; or with `paid` false, all 0.

    The end of an episode is the last state and the last pair.
    """

    def __init__(
        self, samples: Samples, sign: float, origin: float, width: float, paid: bool = True
    ) -> None:
        problem, space, tally = samples.problem, samples.space, samples.tally
        if problem.rule is not None:
            raise CertimdpError("The proof is for outcomes of steps, not for draws of a shock.")
        self.sign, self.origin, self.width, self.paid = sign, origin, width, paid
        self.n_listed, self.surcharge = space.n_states, problem.surcharge
        self.scale = self.width or 1.0
        self.n_states = space.n_states + problem.episodic
        self.n_pairs = space.n_pairs + problem.episodic
        self.state_of = np.append(space.state_of, space.end)[: self.n_pairs]

        rewards = self.standard(tally.rewards)
        self.seen = _table(CELL, tally.pairs, tally.successors, rewards, tally.counts)
        self.scatter = sums(tally.pairs, tally.scatter, self.n_pairs) / self.scale**2
        self.pooled = np.bincount(tally.pairs, tally.pooled, self.n_pairs) > 0

        self.reach, self.known = self._declared(problem)
        if not self._is_possible(self.standard(np.array([*problem.reward_range, 0.0]))):
            raise CertimdpError("The counts hold outcomes that the declarations rule out.")

        if not paid:
            self.seen = self._by_successor(np.zeros(self.n_pairs))
            self.scatter, self.pooled = 0 * self.scatter, np.zeros(self.n_pairs, bool)
        self._count()

    def know(self, pairs: Ints, successors: Ints, rewards: Floats) -> None:
        """Give each of `pairs` one sure outcome, with a standard reward."""
        seen, reach, known = (
            t[~np.isin(t["pair"], pairs)] for t in (self.seen, self.reach, self.known)
        )
        self.seen, self.known = seen, np.r_[known, _table(CELL, pairs, successors, rewards, 1)]
        self.reach = np.r_[reach, _table(REACH, pairs, successors, rewards, rewards)]
        self._count()

    def know_foregone(self) -> None:
        """A pair that is declared to have one outcome is known."""
        reach = self.reach
        alone = (np.bincount(reach["pair"]) == 1)[reach["pair"]]
        sure = reach[alone & (reach["successor"] != ANYWHERE) & (reach["low"] == reach["high"])]
        self.know(sure["pair"], sure["successor"], sure["low"])

    def _count(self) -> None:
        self.calls = sums(self.seen["pair"], self.seen["weight"], self.n_pairs)
        self.is_known = np.bincount(self.known["pair"], minlength=self.n_pairs) > 0
        self.frequencies = self._where_sampled(one_function(self.seen, self.reach, self.n_pairs, 0))
        self.lengths = np.bincount(self.frequencies.centre["pair"], minlength=self.n_pairs)

    def rounding(self, values: Floats) -> Floats:
        """A bound on the float64 error of each pair's return on `values`, less its own value."""
        size = self.frequencies.room(abs(values)) + abs(values[self.state_of]) + 1
        return np.maximum(1e-14, 3e-16 * self.lengths) * size

    def balls(
        self,
        split: Bools,
        delta: float,
        joint_share: float = 0.52,
        steps: int = 1,
        pairs: int = 0,
        timed: bool = False,
    ) -> tuple[Balls, Balls]:
        """Each pair's true ball and its upper ball. Delta is shared among `pairs`, or all.

        If steps are `timed`, a split true ball is that of Lemma R1.
        """
        seen, size, nothing = self.seen, self.n_pairs, np.zeros(self.n_states)

        def x(events: int, share: float) -> float:
            return np.log(events / share) - np.log(delta)

        paying = one_function(seen, self.reach, size, x(pairs or size, 0.05))
        mean = paying.mean(nothing, 1)
        variance = paying.variance(nothing, 1) + self.scatter / self.calls
        rooms = paying.top(nothing, 1) - mean, paying.top(nothing, -1) + mean

        moves, paid = self._by_successor(mean), self.reach.copy()
        paid["low"] = paid["high"] = mean[paid["pair"]]

        def views(lemma: Lemma, events: int, shares: tuple[float, float], apart: Bools) -> Balls:
            radius = paying.radius
            if timed and lemma is all_functions:
                radius = radius + np.log(self.calls + 1) / self.calls
            above, below = (slack(radius, variance, room) for room in rooms)
            joint = lemma(seen, self.reach, size, x(events, shares[0]))
            parted = replace(
                lemma(moves, paid, size, x(events, shares[1])), above=above, below=below
            )
            return self._where_sampled(parted.where(apart, joint))

        split = split | self.pooled
        true = views(all_functions, pairs or size, (joint_share, 0.06), split)
        upper = views(one_function, self.n_states * steps, (0.25, 0.02), self.pooled)
        return true, true.where(~split & (true.radius < upper.radius), upper)

    def budget(self, delta: float) -> float:
        """B of Lemma 5."""
        unknown = len(np.unique(self.state_of[~self.is_known]))
        policies = np.log(np.bincount(self.state_of)).sum() + self.surcharge
        y = (policies - np.log(0.05 * delta)) / max(unknown, 1)
        return unknown * (np.log(2) + 1 + y + np.log(1 + y + np.sqrt(2 * y)))

    def _by_successor(self, rewards: Floats) -> Records:
        """A cell for each successor seen, which pays its pair's entry of `rewards`."""
        seen = self.seen
        keys, cell = np.unique(seen["pair"] * self.n_states + seen["successor"], False, True)
        pairs, successors = np.divmod(keys, self.n_states)
        return _table(CELL, pairs, successors, rewards[pairs], np.bincount(cell, seen["weight"]))

    def _declared(self, problem: Problem) -> tuple[Records, Records]:
        """Every pair's reach, and the outcomes of the known pairs."""
        size, end = problem.space.n_pairs, problem.space.end
        low, high = (np.full(size, reward) for reward in problem.reward_range)
        reach, known = [np.empty(0, REACH)], [np.empty(0, CELL)]
        if knowledge := problem.knowledge:
            low, high = knowledge.low, knowledge.high
            rows, exact = knowledge.support, knowledge.exact
            reach = [self._reach(rows_of(rows.indptr), rows.successors, rows.low, rows.high)]
            owners = rows_of(exact.indptr)
            rewards = self.standard(low[owners] if exact.rewards is None else exact.rewards)
            known = [_table(CELL, owners, exact.successors, rewards, exact.probabilities)]
        free = np.setdiff1d(np.arange(size), reach[0]["pair"])
        reach.append(self._reach(free, ANYWHERE, low[free], high[free]))
        if problem.episodic:
            reach.append(self._reach([size], end, np.zeros(1), np.zeros(1)))
            known.append(_table(CELL, [size], end, self.standard(np.zeros(1)), 1))
        return np.concatenate(reach), np.concatenate(known)

    def _where_sampled(self, balls: Balls) -> Balls:
        """A known pair has radius 0. A pair with no sample has no centre, and no limit."""
        given = Balls(self.known, self.reach, np.where(self.is_known, 0, np.inf))
        return balls.where((self.calls > 0) & ~self.is_known, given)

    def standard(self, rewards: Floats) -> Floats:
        return (self.sign * rewards - self.origin) / self.scale * self.paid

    def _reach(self, pairs: Any, successors: Any, low: Floats, high: Floats) -> Records:
        ends = np.sort([self.standard(low), self.standard(high)], axis=0)
        return _table(REACH, pairs, successors, *ends)

    def _is_possible(self, ends: Floats) -> bool:
        seen, reach, width = self.seen, self.reach, self.n_states + 1
        pairs, allowed = seen["pair"], reach["pair"] * width + reach["successor"]
        listed = np.isin(pairs * width + seen["successor"], allowed)
        low, high = np.full(self.n_pairs, np.inf), np.full(self.n_pairs, -np.inf)
        np.minimum.at(low, reach["pair"], reach["low"])
        np.maximum.at(high, reach["pair"], reach["high"])
        return bool(
            (self.scatter >= 0).all()
            and (low >= ends.min()).all()
            and (high <= ends.max()).all()
            and (seen["weight"] >= 1).all()
            and ((seen["successor"] >= 0) & (seen["successor"] < self.n_states)).all()
            and (listed | np.isin(pairs * width + ANYWHERE, allowed)).all()
            and (seen["reward"] >= low[pairs] - 1e-9).all()
            and (seen["reward"] <= high[pairs] + 1e-9).all()
        )


def _table(dtype: np.dtype[Any], *columns: Any) -> Records:
    table = np.empty(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        table[name] = column
    return table
