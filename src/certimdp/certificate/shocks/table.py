"""The rule in standard form: what every value of the shock does at every pair."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.sets.balls import Balls, Reach
from certimdp.certificate.shocks.region import Region
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of
from certimdp.model.problem import Problem
from certimdp.samples.draws import rule_of

CHUNK = 2**20  # Numbers in one working array.


@dataclass(frozen=True, eq=False)
class RuleTable:
    """A row per pair and a column per value. Rewards are within 1 of 0, and to be maximised."""

    n_states: int
    state_of: Ints
    keys: Ints
    successors: Ints
    rewards: Floats

    @classmethod
    def of(cls, problem: Problem, objective: Objective) -> Self:
        """If episodes end, the end is one more state, with one pair that stays there."""
        rule, space = rule_of(problem), problem.space
        rewards = objective.standard(rule.rewards)
        table = cls(space.n_states, space.state_of, rule.key_of, rule.successors, rewards)
        if rule.terminated is None:
            return table
        table = replace(table, successors=np.where(rule.terminated, space.end, rule.successors))
        return table.with_end(float(objective.standard(np.zeros(1))[0]))

    def with_end(self, reward: float) -> Self:
        """With one more state, which it never leaves."""
        end, below = self.n_states, ((0, 1), (0, 0))
        return type(self)(
            end + 1,
            np.append(self.state_of, end),
            np.append(self.keys, 0),
            np.pad(self.successors, below, constant_values=end),
            np.pad(self.rewards, below, constant_values=reward),
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def offsets(self) -> Ints:
        return indptr_of(self.state_of, self.n_states)

    def select(self, pairs: Ints | slice) -> Self:
        columns: tuple[Any, ...] = self.state_of, self.keys, self.successors, self.rewards
        return type(self)(self.n_states, *(column[pairs] for column in columns))

    def leading(self, scores: Floats, count: int) -> Bools:
        """The `count` pairs of each state with the highest scores."""
        places = np.lexsort((-scores, self.state_of)).argsort()
        return places - self.offsets[self.state_of] < count

    def negated(self) -> Self:
        return replace(self, rewards=-self.rewards)

    def chunks(self, numbers: int) -> Iterator[Self]:
        """The pairs in order, a few at a time, if each needs so many `numbers`."""
        size = max(CHUNK // numbers, 1)
        return (self.select(slice(first, first + size)) for first in range(0, len(self), size))

    def matrix(self, distributions: Floats, leak: float = 0.0) -> sparse.csr_array:
        """The transitions when each key has its row of `distributions`, but for a `leak` to 0."""
        successors = np.pad(self.successors, ((0, 0), (0, 1))) if leak else self.successors
        if leak:
            distributions = np.c_[distributions * (1 - leak), np.full(len(distributions), leak)]
        possible = (distributions > 0)[self.keys]
        indptr = np.append(0, possible.sum(axis=1).cumsum()).astype(np.int32)
        entries = distributions[self.keys][possible], successors[possible], indptr
        return sparse.csr_array(entries, (len(self), self.n_states))

    def means(self, distributions: Floats) -> Floats:
        """The mean reward of each pair, likewise."""
        return np.einsum("iw,iw->i", self.rewards, distributions[self.keys])

    def balls(self, region: Region) -> Balls:
        """Each pair with a copy of its key's ball, as if the copies could differ."""
        indptr, none = np.arange(len(self) + 1) * self.rewards.shape[1], np.zeros(len(self))
        successors, rewards = self.successors.ravel().astype(np.int64), self.rewards.ravel()
        centres, radii = region.centres[self.keys].ravel(), region.radii[self.keys]
        reach = Reach(indptr, successors, rewards, rewards)
        return Balls(indptr, successors, rewards, centres, radii, reach, none, none)
