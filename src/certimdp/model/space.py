"""The states and the feasible (state, action) pairs of a problem."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from certimdp.model.arrays import Bools, Ints, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels, ordered
from certimdp.model.unlisted import Unlisted

Actions = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]


@dataclass(frozen=True, eq=False)
class Space:
    """State `s` owns the pairs `offsets[s]:offsets[s + 1]`; pair `i` plays `action_ids[i]`.

    Wherever a successor is stored, the number `end` stands for termination. On their way into the
    samples, terminations that say where they landed have the higher numbers of `landed`.

    If the states are `unlisted`, these are the ones met so far, and there may be any number more.
    """

    states: Labels
    actions: Labels
    offsets: Ints
    action_ids: Ints
    unlisted: Unlisted | None = None

    def __post_init__(self) -> None:
        if not self.states and self.unlisted is None:
            raise CertimdpError("There are no states. List at least one.")
        idle = np.flatnonzero(self.offsets[1:] == self.offsets[:-1])
        if len(idle):
            raise CertimdpError(
                f"State {self.states[idle[0]]!r} has no action. Give it at least one; "
                "a final state can have an action that stays there with reward 0."
            )

    @classmethod
    def of(cls, states: Iterable[Hashable], actions: Actions) -> Self:
        """From the states, and one collection of actions or a function or mapping by state."""
        for name, given in ("states", states), ("actions", actions):
            if not isinstance(given, Iterable) and not (name == "actions" and callable(given)):
                raise CertimdpError(f"{name} must be a collection such as range(5), not {given!r}.")
        if isinstance(actions, Mapping):
            return cls.of(states, lambda state: actions.get(state, ()))
        labels = Labels(ordered(states))
        if isinstance(actions, Iterable):
            shared = Labels(ordered(actions), "action")
            offsets = np.arange(len(labels) + 1) * len(shared)
            return cls(labels, shared, offsets, np.tile(np.arange(len(shared)), len(labels)))
        ids: dict[Hashable, int] = {}
        chosen: list[int] = []
        ends = [0]
        for state in labels:
            try:
                own = Labels(ordered(actions(state)), "action")
            except CertimdpError as error:
                raise CertimdpError(f"In state {state!r}: {error}") from None
            chosen.extend(ids.setdefault(action, len(ids)) for action in own)
            ends.append(len(chosen))
        return cls(labels, Labels(ids, "action"), np.array(ends), np.array(chosen, np.int64))

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_pairs(self) -> int:
        return len(self.action_ids)

    @property
    def end(self) -> int:
        """The successor number that means termination."""
        return self.n_states

    @property
    def nowhere(self) -> int:
        """The number of a termination that names no state. One more is for an unlisted label."""
        return 2 * self.end + 1

    def landed(self, states: Ints, named: Bools | bool = False) -> Ints:
        """The number of a termination in each of `states`. -1 is none, or if `named`, unlisted."""
        return np.where(states < 0, self.nowhere + named, self.end + 1 + states)

    @cached_property
    def state_of(self) -> Ints:
        """The state number of each pair."""
        return rows_of(self.offsets)

    def state(self, label: object) -> int:
        """The number of a state."""
        found = self.states.find(label)
        if found is None and self.unlisted:
            raise CertimdpError(f"The state {label!r} was never met.")
        if found is None:
            raise CertimdpError(f"{label!r} is not a state. The states are {self.states}.")
        return found

    def actions_in(self, state: int) -> list[Any]:
        """The labels of the actions of state number `state`."""
        ids = self.action_ids[self.offsets[state] : self.offsets[state + 1]]
        return [self.actions[i] for i in ids.tolist()]

    def defaults(self, among: Bools) -> Ints:
        """Each state's first pair, or in those `among` them, that of the fallback."""
        pairs, unlisted = self.offsets[:-1].copy(), self.unlisted
        if unlisted and unlisted.has("fallback"):
            for state in np.flatnonzero(among & (np.diff(self.offsets) > 1)).tolist():
                pairs[state] += unlisted.default(self.states[state], self.actions_in(state))
        return pairs

    def require_actions(self, pairs: Ints) -> None:
        """Before `pairs` are sampled. A state met may have had a stand-in for its actions."""
        if self.unlisted and (none := self.actions.find(None)) is not None:
            for state in self.state_of[pairs[self.action_ids[pairs] == none]].tolist():
                self.unlisted.actions_in(self.states[state])

    def pair(self, state: object, action: object) -> int:
        """The number of a pair, from its labels."""
        number = self.state(state)
        own = self.actions_in(number)
        if isinstance(action, np.ndarray) and action.size != 1:
            action = tuple(action.tolist())
        if action not in own:
            raise CertimdpError(
                f"State {state!r} has no action {action!r}. Its actions are {Labels(own)}."
            )
        return int(self.offsets[number]) + own.index(action)

    def pairs_in(self, other: "Space", pairs: Ints) -> Ints:
        """The numbers that `pairs` have in `other`, which must have them all."""
        if self.states == other.states and self.actions == other.actions:
            own, theirs = (x.state_of * len(x.actions) + x.action_ids for x in (self, other))
            order = np.argsort(theirs)
            found = order[np.searchsorted(theirs[order], own[pairs]).clip(max=len(order) - 1)]
            if np.array_equal(theirs[found], own[pairs]):
                return found
        return np.array([other.pair(*self.labels(pair)) for pair in pairs.tolist()], np.int64)

    def labels(self, pair: int) -> tuple[Any, Any]:
        """The state and action labels of a pair."""
        return self.states[self.state_of[pair]], self.actions[self.action_ids[pair]]

    def describe(self, pair: int) -> str:
        """A pair in words, for messages."""
        return "state {!r}, action {!r}".format(*self.labels(pair))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Space):
            return NotImplemented
        if self is other:
            return True
        if self.states != other.states or not np.array_equal(self.offsets, other.offsets):
            return False
        theirs = [other.actions.positions.get(action, -1) for action in self.actions]
        return np.array_equal(np.array(theirs)[self.action_ids], other.action_ids)
