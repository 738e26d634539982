"""Any policy that can be certified, as plain arrays: fixed, changing with time, or randomised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, row_argmax
from certimdp.model.policy import (
    AnyPolicy,
    Policy,
    RandomisedPolicy,
    Schedule,
    as_policy,
    policy_plays,
)
from certimdp.model.space import Space

ROUNDING = 1e-12  # The part by which two ways to write one chance may differ.


@dataclass(frozen=True, eq=False)
class Strategy:
    """A policy on the user's states.

    Attributes:
        pairs: The pair played in each state, or a row like that for each step. For a randomised
            policy, the likeliest pair in each state.
        weights: For a randomised policy, the chance of each pair. It never changes with time.
    """

    pairs: Ints
    weights: Floats | None = None

    @classmethod
    def of(cls, space: Space, policy: AnyPolicy, steps: int | None = None) -> Self:
        """From a user's policy. `steps` is the horizon, if there is one."""
        if isinstance(policy, Schedule):
            return cls(policy_plays(space, policy, steps))
        own = as_policy(space, policy)
        return cls(own.array) if isinstance(own, Policy) else cls.mixing(own.array, space.offsets)

    @classmethod
    def mixing(cls, weights: Floats, offsets: Ints) -> Self:
        """The policy with these chances by pair, which need not be random."""
        pairs, played = row_argmax(offsets, weights), weights > 0
        sure = (np.add.reduceat(played, offsets[:-1], dtype=int) == 1).repeat(np.diff(offsets))
        return cls(pairs, None if sure.all() else np.where(sure, played, weights))

    def matched_to(self, other: "Strategy", offsets: Ints) -> "Strategy":
        """With the chances of `other` in each state where only rounding sets the two apart."""
        if self.weights is None or other.weights is None:
            return self
        close = np.isclose(self.weights, other.weights, rtol=ROUNDING, atol=0)
        alike = np.logical_and.reduceat(close, offsets[:-1]).repeat(np.diff(offsets))
        return self.mixing(np.where(alike, other.weights, self.weights), offsets)

    def policy(self, space: Space) -> Policy | RandomisedPolicy:
        """As users see it."""
        if self.weights is not None:
            return RandomisedPolicy(space, self.weights)
        if self.pairs.ndim > 1:
            return Schedule(space, self.pairs - space.offsets[:-1])
        return Policy(space, self.pairs)

    def chances(self, n_pairs: int, step: int = 0) -> Floats:
        """The chance of each pair at one step. A pair past the user's, as the end's is, gets 0."""
        if self.weights is not None:
            return np.pad(self.weights, (0, n_pairs - len(self.weights)))
        pairs = self.pairs if self.pairs.ndim == 1 else self.pairs[step]
        return np.bincount(pairs, minlength=n_pairs).astype(np.float64)

    def used(self, n_pairs: int) -> Bools:
        """The pairs that it may ever play."""
        if self.weights is not None:
            return self.chances(n_pairs) > 0
        return np.bincount(self.pairs.ravel(), minlength=n_pairs) > 0

    def differs(self, other: "Strategy", offsets: Ints) -> Bools:
        """The states in which the two do not act alike at every step."""
        differs = np.atleast_2d(self.pairs != other.pairs).sum(axis=0) > 0
        if self.weights is None and other.weights is None:
            return differs
        unequal = self.chances(offsets[-1]) != other.chances(offsets[-1])
        return differs | np.logical_or.reduceat(unequal, offsets[:-1])[: len(differs)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Strategy) or not np.array_equal(self.weights, other.weights):  # type: ignore[arg-type]
            return False
        mine, theirs = np.atleast_2d(self.pairs, other.pairs)
        fit = mine.shape[1] == theirs.shape[1] and len({1, len(mine), len(theirs)}) <= 2
        return fit and bool((mine == theirs).all())

    __hash__ = None  # type: ignore[assignment]
