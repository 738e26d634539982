"""What a policy may do in each state: play a pair, or toss a coin between several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.sets.balls import Balls, Reach
from certimdp.certificate.shocks.region import Region
from certimdp.certificate.shocks.table import RuleTable
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of

Moves = Ints | Floats
"""A policy: its pair in each state, or the chance of each pair. A horizon has a row per step."""


@dataclass(frozen=True, eq=False)
class Choices:
    """Choice `c` plays the `pairs` from `indptr[c]` on with the chances in `shares`.

    `rows` is their part of the table. The choices are in the order of their states.
    """

    rows: RuleTable
    pairs: Ints
    shares: Floats
    indptr: Ints

    @classmethod
    def every(cls, table: RuleTable) -> Self:
        """Each pair by itself."""
        return cls(table, np.arange(len(table)), np.ones(len(table)), np.arange(len(table) + 1))

    @classmethod
    def played(cls, table: RuleTable, policy: Moves) -> Self:
        """One choice in each state."""
        pairs, shares = np.asarray(policy, np.intp), np.ones(len(policy))
        if policy.dtype == float:
            pairs, shares = np.flatnonzero(policy), policy[policy > 0].astype(float)
        rows = table.select(pairs)
        return cls(rows, pairs, shares, rows.offsets)

    def beside(self, table: RuleTable) -> Self:
        """These choices, one in each state, and after each the state's pairs by themselves."""
        pairs = np.r_[self.pairs, np.arange(len(table))]
        order = np.argsort(table.state_of[pairs], kind="stable")
        opens = np.r_[np.diff(self.owners, prepend=-1), np.ones(len(table))][order]
        shares, pairs = np.r_[self.shares, np.ones(len(table))][order], pairs[order]
        return type(self)(table.select(pairs), pairs, shares, np.flatnonzero(np.append(opens, 1)))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def random(self) -> bool:
        return len(self.pairs) > len(self)

    @cached_property
    def owners(self) -> Ints:
        """The choice of each row."""
        return np.arange(len(self)).repeat(np.diff(self.indptr))

    @cached_property
    def state_of(self) -> Ints:
        return self.rows.state_of[self.indptr[:-1]]

    @cached_property
    def offsets(self) -> Ints:
        return indptr_of(self.state_of, self.rows.n_states)

    def mixed(self, by_row: Any) -> Any:
        """Each choice's mean of an array, dense or sparse."""
        if not self.random:
            return by_row
        return sparse.csr_array((self.shares, np.arange(len(self.pairs)), self.indptr)) @ by_row

    def always(self, by_outcome: Bools) -> Bools:
        """Whether every outcome of each choice is marked."""
        return np.logical_and.reduceat(by_outcome.all(axis=1), self.indptr[:-1])

    def spread(self, by_choice: Floats, size: int) -> Floats:
        """Weights on the choices, shared out among `size` pairs."""
        return np.bincount(self.pairs, self.shares * by_choice[self.owners], size).astype(float)

    def matrix(self, distributions: Floats, leak: float = 0.0) -> sparse.csr_array:
        return self.mixed(self.rows.matrix(distributions, leak))

    def means(self, distributions: Floats) -> Floats:
        return self.mixed(self.rows.means(distributions))

    def balls(self, region: Region) -> Balls:
        """A ball for each choice, which holds every mixture of members of its pairs' balls."""
        balls = self.rows.balls(region)
        if not self.random:
            return balls
        indptr, none = balls.indptr[self.indptr], np.zeros(len(self))
        return replace(
            balls,
            indptr=indptr,
            centre=balls.centre * self.shares[balls.rows],
            radius=self.mixed(balls.radius),
            reach=Reach(indptr, balls.successors, balls.rewards, balls.rewards),
            above=none,
            below=none,
        )
