"""The samples in the standard form that the proofs use: rewards within 1 of 0, to be maximised."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.sets.balls import Balls, Reach, swapped
from certimdp.model.arrays import Bools, Floats, Ints, entries_of, indptr_of, row_sums, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples


@dataclass(frozen=True, eq=False)
class Form:
    """Counts and declarations in standard units.

    If episodes end, the end is one more state, with one known pair that stays there.

    Attributes:
        n_listed: The user's states, which leave out the end.
        seen: Balls centred on the frequencies, of radius 0 at known pairs and infinite elsewhere.
        counts: The calls in each cell, or 0 in the cells of a known pair.
        scatter: The squared deviations of the rewards within each cell, summed.
        pooled: The pairs whose rewards are kept only as moments.
        closes_at: The calls at which each pair's reach will shrink to what was seen, or inf.
        surcharge: That of the problem.
    """

    objective: Objective
    n_listed: int
    offsets: Ints
    seen: Balls
    counts: Ints
    scatter: Floats
    pooled: Bools
    closes_at: Floats | float = np.inf
    surcharge: float = 0.0

    @classmethod
    def of(cls, samples: Samples, objective: Objective) -> Self:
        problem, tally, space = samples.problem, samples.tally, samples.space
        if problem.rule is not None:
            raise CertimdpError("This needs the outcomes of steps, and cannot use draws of Shocks.")
        n_pairs = space.n_pairs + problem.episodic
        known_pairs, successors, rewards, probabilities = _known_outcomes(problem)
        known = np.bincount(known_pairs, minlength=n_pairs) > 0
        tally = tally.select(~known[tally.pairs]) if len(known_pairs) else tally
        pairs = np.concatenate((tally.pairs, known_pairs))
        order, indptr = np.argsort(pairs, kind="stable"), indptr_of(pairs, n_pairs)
        frequencies, none = tally.counts / samples.counts[tally.pairs], np.zeros(len(known_pairs))
        seen = Balls(
            indptr,
            np.concatenate((tally.successors, successors))[order],
            objective.standard(np.concatenate((tally.rewards, rewards))[order]),
            np.concatenate((frequencies, probabilities))[order],
            np.where(known, 0, np.inf),
            _reach(problem, objective),
            np.zeros(n_pairs),
            np.zeros(n_pairs),
        )
        return cls(
            objective,
            space.n_states,
            np.append(space.offsets, n_pairs) if problem.episodic else space.offsets,
            seen,
            np.concatenate((tally.counts, none.astype(np.int64)))[order],
            np.concatenate((tally.scatter, none))[order] / (objective.width or 1) ** 2,
            np.bincount(tally.pairs[tally.pooled], minlength=n_pairs) > 0,
            surcharge=problem.surcharge,
        )

    def knowing(self, pairs: Ints, successors: Ints, rewards: Floats) -> Self:
        """This form, with one sure outcome at each of the given pairs."""
        sure, chosen = Balls.sure(successors, rewards), swapped(len(self.pooled), pairs)
        seen = self.seen.joined(sure)
        cells, pad = entries_of(seen.indptr, chosen)[1], (0, len(pairs))
        counts, scatter = np.pad(self.counts, pad)[cells], np.pad(self.scatter, pad)[cells]
        pooled = np.pad(self.pooled, pad)[chosen]
        return replace(
            self, seen=seen.select(chosen), counts=counts, scatter=scatter, pooled=pooled
        )

    def closing_at(self, calls: Floats) -> Self:
        """This form, given `closes_at` for the user's pairs."""
        calls = np.pad(calls, (0, len(self.known) - len(calls)))
        return replace(self, closes_at=np.where(self.known, np.inf, calls))

    def without_foregone(self) -> Self:
        """This form, in which a pair that is declared to have one outcome is known."""
        reach, firsts = self.seen.reach, self.seen.reach.indptr[:-1]
        sure = ((reach.successors >= 0) & (reach.low == reach.high))[firsts]
        pairs = np.flatnonzero(sure & (np.diff(reach.indptr) == 1) & ~self.known)
        return self.knowing(pairs, reach.successors[firsts[pairs]], reach.low[firsts[pairs]])

    @property
    def gamma(self) -> float:
        return self.objective.gamma

    @property
    def n_states(self) -> int:
        return len(self.offsets) - 1

    @property
    def tolerance(self) -> float:
        """A Bellman residual well below what the counts can resolve."""
        calls = 1.0 + self.calls.max()
        return float(min(1e-4 / np.sqrt(calls * self.objective.horizon), 0.1 / calls))

    def with_end(self, pairs: Ints) -> Ints:
        """A policy of the user's states, with the end state's pair added."""
        return np.append(pairs, self.offsets[len(pairs) : -1])

    def by_state(self, weights: Floats) -> Floats:
        """Weights on the user's states, with 0 for the end state."""
        return np.pad(weights, (0, self.n_states - len(weights)))

    @cached_property
    def state_of(self) -> Ints:
        return rows_of(self.offsets)

    @cached_property
    def calls(self) -> Ints:
        """The calls at each pair, or 0 at a known pair."""
        return row_sums(self.seen.indptr, self.counts)

    @cached_property
    def known(self) -> Bools:
        return self.seen.radius == 0

    @cached_property
    def unseen(self) -> Bools:
        return np.diff(self.seen.indptr) == 0

    @property
    def pooled_rounding(self) -> float:
        """A margin for pooled means, which were accumulated in the user's units."""
        return 1e-14 * (1 + abs(self.objective.origin) / (self.objective.width or 1))

    @cached_property
    def hidden_variance(self) -> Floats:
        """The variance of each pair's reward that lies within its cells."""
        return row_sums(self.seen.indptr, self.scatter) / np.maximum(self.calls, 1)


def _known_outcomes(problem: Problem) -> tuple[Ints, Ints, Floats, Floats]:
    """The pair, successor, reward and probability of each outcome that needs no sample."""
    space, ends = problem.space, int(problem.episodic)
    pairs, successors = np.full(ends, space.n_pairs), np.full(ends, space.end)
    rewards, probabilities = np.zeros(ends), np.ones(ends)
    if problem.knowledge is None or problem.knowledge.exact.rewards is None:
        return pairs, successors, rewards, probabilities
    exact = problem.knowledge.exact
    return (
        np.append(rows_of(exact.indptr), pairs),
        np.append(exact.successors, successors),
        np.append(problem.knowledge.exact.rewards, rewards),
        np.append(exact.probabilities, probabilities),
    )


def _reach(problem: Problem, objective: Objective) -> Reach:
    n_pairs, knowledge = problem.space.n_pairs, problem.knowledge
    pairs, successors = np.arange(n_pairs), np.full(n_pairs, -1)
    low, high = (np.full(n_pairs, float(end)) for end in problem.reward_range)
    if knowledge is not None:
        support = knowledge.support
        free = np.flatnonzero(np.diff(support.indptr) == 0)
        pairs = np.concatenate((rows_of(support.indptr), free))
        order = np.argsort(pairs, kind="stable")
        successors = np.concatenate((support.successors, successors[free]))[order]
        low = np.concatenate((support.low, knowledge.low[free]))[order]
        high = np.concatenate((support.high, knowledge.high[free]))[order]
    if problem.episodic:
        pairs, successors = np.append(pairs, n_pairs), np.append(successors, problem.space.end)
        low, high = np.append(low, 0), np.append(high, 0)
    low, high = objective.standard(low), objective.standard(high)
    indptr = indptr_of(pairs, n_pairs + problem.episodic)
    return Reach(indptr, successors, np.minimum(low, high), np.maximum(low, high))
