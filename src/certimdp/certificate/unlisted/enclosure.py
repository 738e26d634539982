"""The states that were sampled, within a listed problem whose other states may do anything."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from certimdp.certificate.closing import Closed
from certimdp.certificate.start import Start
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of, rows_of
from certimdp.model.criteria import Average, Criterion, FiniteHorizon, Reachability, Total
from certimdp.model.limits import NAMES, Limits
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Support
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy
from certimdp.samples.matching import moved_up
from certimdp.samples.samples import Samples

Beyond = Enum("Beyond", "UNKNOWN TARGET")  # A state that was never met, and a target that was not.


def delta_of(samples: Samples, delta: float) -> float:
    """The level at which a listed proof holds, however the pairs came to be sampled (Lemma U1)."""
    return delta / (6 * max(int(np.count_nonzero(samples.counts)), 1) ** 0.2)


@dataclass(frozen=True, eq=False)
class Enclosure:
    """A state `inside` keeps its pairs and samples. Any other has two pairs with no sample.

    Attributes:
        met: The samples of the problem whose states are not listed. Its states keep their numbers.
        beyond: The labels of the states that come after them.
    """

    met: Samples
    inside: Bools
    beyond: tuple[Beyond, ...]

    @classmethod
    def of(cls, met: Samples, criterion: Criterion, delta: float, start: Start) -> Self:
        """`delta` is that of `delta_of`. An average needs all states, so it has all or none."""
        sampled = np.bincount(met.space.state_of, met.counts > 0, met.space.n_states) > 0
        if isinstance(criterion, Average):
            whole = not still_open(met, delta).any() and _all_reached(met, start)
            return cls(met, sampled & whole, () if whole else (Beyond.UNKNOWN,))
        return cls(met, sampled, tuple(Beyond)[: 1 + isinstance(criterion, Reachability)])

    @cached_property
    def outside(self) -> Bools:
        """By state of the listed problem."""
        return np.append(~self.inside, np.ones(len(self.beyond), bool))

    @cached_property
    def space(self) -> Space:
        old = self.met.space
        sizes = np.where(self.outside, 2, np.pad(np.diff(old.offsets), (0, len(self.beyond))))
        offsets = np.r_[0, np.cumsum(sizes)]
        actions = np.zeros(offsets[-1], np.int64)
        actions[~self.outside[rows_of(offsets)]] = old.action_ids[self.kept]
        return Space(old.states.followed_by(self.beyond), old.actions, offsets, actions)

    @cached_property
    def kept(self) -> Bools:
        """The pairs met whose state is inside."""
        return self.inside[self.met.space.state_of]

    @cached_property
    def image(self) -> Ints:
        """The listed number of each pair met. Outside, that is its state's first pair."""
        old = self.met.space
        places = np.arange(old.n_pairs) - old.offsets[old.state_of]
        return self.space.offsets[old.state_of] + places * self.kept

    @cached_property
    def samples(self) -> Samples:
        """Lemma 5 is given no budget, since the samples chose the states."""
        met, space = self.met, self.space
        knowledge = met.problem.knowledge and self._knowledge()
        surcharge = np.inf if self.beyond else 0.0
        problem = replace(met.problem, space=space, knowledge=knowledge, surcharge=surcharge)
        tally, landings = (
            replace(moved_up(met.space, space, cells), pairs=self.image[cells.pairs])
            for cells in (own.select(self.kept[own.pairs]) for own in (met.tally, met.landings))
        )
        return replace(met, problem=problem, tally=tally, landings=landings, owed=None, stage=None)

    def with_sinks(self, sign: float, surcharge: float) -> Samples:
        """The samples, with every pair outside known to be the best that there can be."""
        problem, space, knowledge = self.samples.problem, self.space, self._knowledge()
        pairs = np.flatnonzero(self.outside[space.state_of])
        best = problem.reward_range[int(sign > 0)]
        ends = problem.episodic and sign * best < 0
        goals = np.where(ends, space.end, space.state_of[pairs])
        indptr, rewards = indptr_of(pairs, space.n_pairs), np.full(len(pairs), best)
        support = Support(indptr, goals, rewards, rewards)
        exact = Outcomes(indptr, goals, np.ones(len(pairs)), rewards)
        knowledge = replace(knowledge, support=support, exact=exact)
        problem = replace(problem, knowledge=knowledge, surcharge=surcharge)
        return replace(self.samples, problem=problem)

    def criterion(self, asked: Criterion) -> Criterion:
        """The criterion on the listed problem."""
        space = self.met.space

        def among(mask: Bools, *more: Any) -> Any:
            return {*(space.states[i] for i in np.flatnonzero(mask).tolist()), *more}.__contains__

        if isinstance(asked, Reachability):
            target, avoid = asked.masks(space)
            return replace(asked, target=among(target, Beyond.TARGET), avoid=among(avoid))
        if isinstance(asked, Total) and asked.until is not None:
            return replace(asked, until=among(asked.until_mask(space)))
        if isinstance(asked, FiniteHorizon) and asked.terminal is not None:
            return replace(asked, terminal=(*asked.terminal_values(space).tolist(), 0.0))
        return asked

    def inward(self, policy: Strategy, side: int) -> Strategy:
        """A policy of the states met, as one that plays its pair number `side` outside."""
        pairs = self.image[policy.pairs]
        pairs = np.pad(pairs, [(0, 0)] * (pairs.ndim - 1) + [(0, len(self.beyond))])
        weights = None if policy.weights is None else self.spread(policy.weights, 0.0)
        return self.playing(Strategy(pairs, weights), side)

    def playing(self, policy: Strategy, side: int) -> Strategy:
        """A listed policy, changed to play its pair number `side` outside."""
        own = self.space.offsets[:-1] + side
        if policy.weights is None:
            return Strategy(np.where(self.outside, own, policy.pairs))
        weights = policy.weights * ~self.outside[self.space.state_of]
        weights[own[self.outside]] = 1
        return Strategy.mixing(weights, self.space.offsets)

    def outward(self, policy: Strategy, default: Ints) -> Strategy:
        """A listed policy as one of the states met, which plays the pairs `default` outside."""
        old = self.met.space
        shift = old.offsets[:-1] - self.space.offsets[: old.n_states]
        pairs = np.where(self.inside, policy.pairs[..., : old.n_states] + shift, default)
        if policy.weights is None:
            return Strategy(pairs)
        weights = policy.weights[self.image] * self.kept
        weights[default[~self.inside]] = 1
        return Strategy(pairs, weights)

    def spread(self, by_pair: Any, elsewhere: Any) -> Any:
        """A number for each pair met, as one for each listed pair."""
        numbers = np.full(self.space.n_pairs, elsewhere, by_pair.dtype)
        numbers[self.image[self.kept]] = by_pair[self.kept]
        return numbers

    def _knowledge(self) -> Knowledge:
        """What is declared inside. It names no state."""
        known, size = self.met.problem.knowledge, self.space.n_pairs
        ends: list[Floats] = [np.full(size, end) for end in self.met.problem.reward_range]
        if known is None:
            return Knowledge.of_ranges(ends[0], ends[1])
        low, high = self.spread(known.low, ends[0][0]), self.spread(known.high, ends[1][0])
        limits = known.limits and Limits(*(self.spread(getattr(known.limits, x), 0) for x in NAMES))
        return Knowledge.of_ranges(low, high, known.statements, limits)


def still_open(met: Samples, delta: float) -> Bools:
    """The pairs that may have a successor which was not seen."""
    knowledge = Closed.of(met, delta).samples.problem.knowledge
    if knowledge is None:
        return np.ones(met.space.n_pairs, bool)
    return np.diff(knowledge.support.indptr) == 0


def _all_reached(met: Samples, start: Start) -> bool:
    """Whether the moves that were seen lead from a given start to every state met."""
    if not isinstance(start, np.ndarray):
        return False
    size, cells = met.space.n_states, met.tally
    ends = met.space.state_of[cells.pairs].astype(np.int32), cells.successors.astype(np.int32)
    moves = sparse.csr_array((np.ones(len(cells.pairs)), ends), (size, size))
    return bool(
        csgraph.dijkstra(moves, indices=np.flatnonzero(start), min_only=True).max() < np.inf
    )
