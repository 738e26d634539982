"""A known finite decision problem."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from certimdp import _seam
from certimdp.model.arrays import Floats, Ints, indptr_of, row_sums
from certimdp.model.building.checks import SUM_TOLERANCE, checked, require_rewards
from certimdp.model.building.durations import durations_of_rows, timed_arrays, timed_pairs
from certimdp.model.building.listing import entries_of_rows
from certimdp.model.building.matrices import (
    by_transition,
    has_three_axes,
    numbers,
    of_arrays,
    of_pairs,
)
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.outcomes import Outcomes
from certimdp.model.space import Space

if TYPE_CHECKING:
    from scipy.sparse import csr_array

__all__ = ["MDP", "SUM_TOLERANCE"]


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """States, feasible pairs, and each pair's outcomes. Build one with a `from_` method.

    Attributes:
        rewards: The expected reward of each pair.
        start: The start distribution, if the model's source gave one.
        labels: Named sets of states, such as a model checker's `goal`.
        notes: What a reader changed on the way in, such as normalising rounded probabilities.
        costs: Whether the rewards were read as costs, and so may not be maximised.
        valuations: The variables of a model checker's numbered states, as text.
    """

    space: Space
    outcomes: Outcomes
    rewards: Floats
    start: Mapping[Any, float] | None = None
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    costs: bool = False
    valuations: Mapping[Any, str] = field(default_factory=dict)

    @classmethod
    def from_entries(
        cls,
        space: Space,
        pairs: Ints,
        successors: Ints,
        probabilities: Floats,
        rewards: Floats,
        landings: Ints | None = None,
        durations: Floats | None = None,
    ) -> Self:
        """From one entry per outcome, in any order, numbered as in `space`. See `Outcomes`."""
        if landings is not None:
            landings = np.where(successors == space.end, landings, -1)
            landings = landings if landings.max(initial=-1) >= 0 else None
        indptr, paid = indptr_of(pairs, space.n_pairs), np.asarray(rewards, np.float64)
        given = Outcomes(indptr, successors, probabilities, paid, durations, landings)
        given = given.select(indptr, np.argsort(pairs, kind="stable"))
        return cls(space, *checked(space, given, None))

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]], *, durations: Any = None) -> Self:
        """From rows of `(state, action, next_state, probability, reward[, terminated])`.

        Args:
            durations: The time that each row takes, or a mapping from each `(state, action)` to
                its mean time. With them, `Average` is per unit of time.
        """
        entries = entries_of_rows(rows)
        times = None if durations is None else durations_of_rows(*entries[:2], durations)
        return cls.from_entries(*entries, times)

    @classmethod
    def from_pairs(
        cls,
        transitions: Any,
        rewards: Any,
        states: Any,
        actions: Iterable[Hashable] | None = None,
        *,
        durations: Any = None,
    ) -> Self:
        """From a matrix, sparse or dense, with a row per pair and a column per state.

        Args:
            rewards: The reward of each row. A row with -inf is left out as infeasible.
            states: The state number of each row.
            actions: The action of each row. By default, each state's rows count from 0.
            durations: The mean time of each row, or a matrix shaped like `transitions`.
        """
        space, given, expected = of_pairs(transitions, rewards, states, actions)
        if durations is not None:
            order = np.argsort(states, kind="stable")
            origin = order[numbers("rewards", rewards).ravel()[order] != -np.inf]
            given = timed_pairs(given, (len(order), space.n_states), origin, durations)
        return cls(space, *checked(space, given, expected))

    @classmethod
    def from_arrays(
        cls, transitions: Any, rewards: Any, *, order: str | None = None, durations: Any = None
    ) -> Self:
        """From an array with three axes, or a list of sparse matrices in place of its first.

        Args:
            rewards: By `[state, action]`, where -inf marks a pair as infeasible; by `[state]`; or
                shaped like `transitions`, where -inf does so at a successor that can occur, or in
                a pair that has none.
            order: Required. "sas" or "quantecon" for `transitions[state, action, next_state]`;
                "ass" or "pymdptoolbox" for `transitions[action, state, next_state]`.
            durations: Mean times, in any of the shapes of `rewards`.
        """
        space, given, expected = of_arrays(transitions, rewards, order)
        if durations is not None:
            given = timed_arrays(space, given, durations, order)
        return cls(space, *checked(space, given, expected))

    @classmethod
    def from_gymnasium(cls, env: Any) -> "MDP":
        """From the transition table of a Gymnasium toy-text environment."""
        return _seam.table_of(env)

    def with_rewards(self, rewards: Any, *, order: str | None = None) -> Self:
        """The same transitions, not copied, with new rewards, which are not marked as `costs`.

        Args:
            rewards: An array in the order of `self.rewards`; an array by `[state, action]` in the
                order of `states` and `space.actions`; a function of the state and the action; or
                a reward for each transition, with three axes as in `from_arrays`.
            order: Of three axes. It is needed only if there are as many actions as states.
        """
        space = self.space
        if has_three_axes(rewards):
            paid = by_transition(space, self.outcomes, rewards, order)
            outcomes, expected = checked(space, replace(self.outcomes, rewards=paid), None)
            return replace(self, outcomes=outcomes, rewards=expected, costs=False)
        if callable(rewards):
            rewards = [rewards(*space.labels(pair)) for pair in range(space.n_pairs)]
        rewards = numbers("rewards", rewards)
        if rewards.shape == (space.n_states, len(space.actions)):
            rewards = rewards[space.state_of, space.action_ids]
        if rewards.shape not in ((space.n_pairs,), (space.n_pairs, 1)):
            raise CertimdpError(
                f"Rewards of shape {rewards.shape} do not fit. Give one for each pair, "
                f"{(space.n_pairs,)}; each state and action, "
                f"{space.n_states, len(space.actions)}; or each transition."
            )
        require_rewards(space, rewards := rewards.flatten())
        outcomes = replace(self.outcomes, rewards=None)
        return replace(self, outcomes=outcomes, rewards=rewards, costs=False)

    def simulator(self, **declarations: Any) -> "_seam.Simulator":
        """A simulator that draws multinomial counts, so that 1e12 calls cost no more than 10."""
        return _seam.simulator_of(self, **declarations)

    @property
    def states(self) -> Labels:
        return self.space.states

    @cached_property
    def episodic(self) -> bool:
        """Whether some outcome terminates."""
        return bool(self.outcomes.successors.max() == self.space.end)

    @cached_property
    def durations(self) -> Floats | None:
        """The mean duration of each pair, or None if steps are all that count."""
        own = self.outcomes
        if own.durations is None:
            return None
        return row_sums(own.indptr, own.probabilities * own.durations)

    @property
    def outcome_rewards(self) -> Floats:
        """The reward of every outcome."""
        own = self.outcomes.rewards
        return np.repeat(self.rewards, np.diff(self.outcomes.indptr)) if own is None else own

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward."""
        rewards = self.rewards if self.outcomes.rewards is None else self.outcomes.rewards
        return float(rewards.min()), float(rewards.max())

    @property
    def duration_range(self) -> tuple[float, float] | None:
        """The shortest and the longest duration, if there are any."""
        own = self.outcomes.durations
        return None if own is None else (float(own.min()), float(own.max()))

    @cached_property
    def transitions(self) -> "csr_array":
        """A row per pair and a column per state. A row falls short of 1 by its chance to end."""
        from scipy.sparse import csr_array

        rows, space = self.outcomes, self.space
        shape = space.n_pairs, space.n_states + self.episodic
        matrix = csr_array((rows.probabilities, rows.successors, rows.indptr), shape)
        if not matrix.has_canonical_format:  # Otherwise scipy would sort the model's own arrays.
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix[:, : space.n_states] if self.episodic else matrix

    def __repr__(self) -> str:
        return f"<MDP: {self.space.n_states:,} states, {self.space.n_pairs:,} pairs>"
