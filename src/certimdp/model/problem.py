"""Everything that a certificate takes on the user's word."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.limits import Limits
from certimdp.model.outcomes import Outcomes
from certimdp.model.rule import Rule
from certimdp.model.space import Space


@dataclass(frozen=True, eq=False)
class Support:
    """The successors that each pair may have, with the range of the reward on the way to each.

    Pair `i` owns the entries `indptr[i]:indptr[i + 1]`. An empty row allows every successor.
    """

    indptr: Ints
    successors: Ints
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What the user declares beyond the states, the actions and the overall reward range.

    Attributes:
        low, high: The range of each pair's reward.
        support: The possible successors.
        exact: The whole distribution, rewards included, of the pairs known exactly. The rows of
            the other pairs are empty.
        statements: The declarations in words, for the list of assumptions.
        limits: What bounds the outcomes of pairs without naming them, if anything.
    """

    low: Floats
    high: Floats
    support: Support
    exact: Outcomes
    statements: tuple[str, ...]
    limits: Limits | None = None

    @classmethod
    def of_ranges(
        cls,
        low: Floats,
        high: Floats,
        statements: tuple[str, ...] = (),
        limits: Limits | None = None,
    ) -> Self:
        """Knowledge that names no state."""
        indptr, none, nothing = np.zeros(len(low) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0)
        rows = indptr, none, nothing, nothing
        return cls(low, high, Support(*rows), Outcomes(*rows), statements, limits)


@dataclass(frozen=True, eq=False)
class Problem:
    """The states and actions, the reward range, whether episodes end, and what else is known.

    `listed` is False when the states or the actions were taken from a log, not declared.
    `notes` say how a log was read. `costs` says that the rewards were read as costs, and so may
    not be maximised. `labels` has the numbers of the states in each set that a criterion may name.
    Unless it is `rewarded`, no reward was given, and 0 stands in for each.
    With a `duration_range`, every outcome also says how long it took.
    If it `travels`, its outcomes come from an environment that only resets and steps.
    `surcharge` is the nats that Lemma 5 pays if samples chose the states. Only a proof sets it.
    With a `rule`, only the distribution of a shock is unknown, and a sample is a draw of it.
    """

    space: Space
    reward_range: tuple[float, float]
    episodic: bool = False
    knowledge: Knowledge | None = None
    listed: bool = True
    notes: tuple[str, ...] = ()
    costs: bool = False
    rule: Rule | None = None
    labels: Mapping[str, Ints] = field(default_factory=dict)
    duration_range: tuple[float, float] | None = None
    rewarded: bool = True
    travels: bool = False
    surcharge: float = field(default=0.0, metadata={"saved": False})

    def choosing(self, fallback: Any = None, max_states: int | None = None) -> Self:
        """With whichever of these is given. Both concern states that are not listed."""
        if fallback is None and max_states is None:
            return self
        if (unlisted := self.space.unlisted) is None:
            raise CertimdpError(
                "fallback and max_states are for states that are not listed. Leave them out, or "
                "leave out states."
            )
        unlisted = unlisted.choosing(fallback, max_states)
        return replace(self, space=replace(self.space, unlisted=unlisted))

    @property
    def states_from_log(self) -> bool:
        """Whether the states are those that a log showed. Folders record that only in a note."""
        return not self.listed and any("states were taken from the log" in x for x in self.notes)

    @property
    def actions_from_log(self) -> bool:
        """The same of the actions."""
        return not self.listed and any("actions were taken from the log" in x for x in self.notes)

    @property
    def limits(self) -> Limits | None:
        return None if self.knowledge is None else self.knowledge.limits

    @property
    def statements(self) -> tuple[str, ...]:
        """The `knowledge` in words."""
        return () if self.knowledge is None else self.knowledge.statements

    @property
    def named_sets(self) -> dict[str, list[Any]]:
        """`labels`, with the states themselves."""
        states = self.space.states
        return {name: [states[i] for i in own.tolist()] for name, own in self.labels.items()}
