"""Policies, values and start distributions: arrays inside, mappings by label outside."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from itertools import islice
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.observations import label_of, readable
from certimdp.model.space import Space

TRIALS = 5_000  # Calls of a policy's function, to see that it does not draw its actions.

AnyPolicy = Mapping[Any, Any] | Callable[[Any], Any]
"""A mapping or a function from a state to an action, or to a mapping of actions to chances."""


class ByState(Mapping[Any, Any]):
    """A read-only mapping from each state to its entry of `array`. A row becomes a tuple."""

    def __init__(self, space: Space, array: NDArray[Any]) -> None:
        self.space = space
        self.array = array

    def _entry(self, state: int) -> Any:
        entry = self.array[state].tolist()
        return tuple(entry) if isinstance(entry, list) else entry

    def __getitem__(self, state: object) -> Any:
        number = self.space.states.find(state)
        return self._unmet(state) if number is None else self._entry(number)

    def _unmet(self, state: object) -> Any:
        raise KeyError(state)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.space.states)

    def __len__(self) -> int:
        return self.space.n_states

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {self[state]!r}" for state in islice(self, 50))
        return f"{{{shown}{', ...' if len(self) > 50 else ''}}}"


class Policy(ByState):
    """A mapping from each state to its action. `array` holds the chosen pair of each state."""

    def _entry(self, state: int) -> Any:
        return self.space.actions[self.space.action_ids[self.array[state]]]

    def _unmet(self, state: object) -> Any:
        unlisted = self.space.unlisted
        return unlisted.action(readable(label_of(state))) if unlisted else super()._unmet(state)


class Schedule(Policy):
    """A policy that changes with time. As a mapping it is that of the first step.

    `choices[step, state]` counts from the state's first pair.
    """

    def __init__(self, space: Space, choices: Ints) -> None:
        super().__init__(space, space.offsets[:-1] + choices[0])
        self.choices = choices

    def at(self, step: int) -> Policy:
        """The policy once `step` steps have been taken."""
        if not 0 <= step < len(self.choices):
            raise CertimdpError(f"The steps run from 0 to {len(self.choices) - 1}, not {step}.")
        pairs, unlisted = self.space.offsets[:-1] + self.choices[step], self.space.unlisted
        fallback = (unlisted.functions or {}).get("fallback") if unlisted else None
        if isinstance(given := getattr(fallback, "__self__", None), Schedule):
            return _Following(self.space, pairs, given.at(step))
        return Policy(self.space, pairs)


class _Following(Policy):
    """One step of a schedule that leaves the states never met to another: a baseline, say."""

    def __init__(self, space: Space, array: Ints, elsewhere: Policy) -> None:
        super().__init__(space, array)
        self.elsewhere = elsewhere

    def _unmet(self, state: object) -> Any:
        return self.elsewhere[state]


class RandomisedPolicy(ByState):
    """A mapping from each state to its actions' probabilities. `array` has that of each pair."""

    def _entry(self, state: int) -> Any:
        weights = self.array[self.space.offsets[state] : self.space.offsets[state + 1]].tolist()
        return {a: w for a, w in zip(self.space.actions_in(state), weights, strict=True) if w}

    def _unmet(self, state: object) -> Any:
        unlisted = self.space.unlisted
        choice = unlisted.action(readable(label_of(state))) if unlisted else super()._unmet(state)
        return choice if isinstance(choice, Mapping) else {choice: 1.0}


def as_policy(space: Space, policy: AnyPolicy) -> Policy | RandomisedPolicy:
    """From any form that a user can give."""
    if isinstance(policy, Policy | RandomisedPolicy) and policy.space == space:
        return policy
    if isinstance(policy, Schedule):
        plays = policy_plays(space, policy, len(policy.choices))
        return Schedule(space, plays - space.offsets[:-1])
    policy = _tabulated(space, policy) if callable(policy) else _covering(space, policy)
    if not isinstance(policy, Mapping) or not any(isinstance(x, Mapping) for x in policy.values()):
        return Policy(space, policy_pairs(space, policy))
    weights = np.zeros(space.n_pairs)
    for state, choice in policy.items():
        for action, weight in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            _require_probability(weight, f"In state {state!r}, the probability of {action!r}")
            if weight:
                weights[space.pair(state, action)] = weight
    totals = row_sums(space.offsets, weights)
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals[worst] - 1) > 1e-6:
        raise CertimdpError(
            f"In state {space.states[worst]!r}, the policy's probabilities sum to "
            f"{totals[worst]:.9g}. Make that 1."
        )
    return RandomisedPolicy(space, weights / totals[space.state_of])


def _covering(space: Space, policy: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A policy from states that were not listed answers for any, and may have met others too."""
    if not isinstance(policy, ByState) or policy.space.unlisted is None:
        return policy
    table = {}
    for number, state in enumerate(space.states):
        try:
            actions = space.actions_in(number)
            table[state] = policy[state] if actions[1:] else actions[0]
        except KeyError:
            raise CertimdpError(
                f"The policy never met state {state!r}, and a folder keeps no function for its "
                "action there. Give a function, such as lambda state: policy.get(state, action)."
            ) from None
    return table


def _tabulated(space: Space, policy: Callable[[Any], Any]) -> dict[Any, Any]:
    """A function's answer in each state. One that draws its action would be taken at one draw."""
    table = {}
    asked = max(2, TRIALS // space.n_states)
    for state in space.states:
        try:
            first, *others = (copy(policy(state)) for _ in range(asked))
        except Exception as error:
            raise CertimdpError(
                f"The policy failed in state {state!r} ({type(error).__name__}: {error}). It is "
                "called with each state alone, and must return an action."
            ) from error
        if any(np.any(other != first) for other in others):
            raise CertimdpError(
                f"The policy gave different answers in state {state!r}. To randomise, return the "
                "probabilities, as in {action: 0.9, other: 0.1}, and do not draw from them."
            )
        table[state] = first
    return table


def _require_probability(weight: object, name: str) -> None:
    if not isinstance(weight, Real) or not 0 <= float(weight) < inf:
        raise CertimdpError(f"{name} is {weight!r}. Make it a number from 0 to 1.")


def policy_pairs(space: Space, policy: Mapping[Any, Any]) -> Ints:
    """The pair that `policy` chooses in each state."""
    if isinstance(policy, Policy) and policy.space == space:
        return policy.array
    if not isinstance(policy, Mapping):
        raise CertimdpError(
            "A policy is a mapping from state to action, or a function of the state, not a "
            f"{type(policy).__name__}."
        )
    pairs = np.full(space.n_states, -1)
    for state, action in _covering(space, policy).items():
        pairs[space.state(state)] = space.pair(state, action)
    if (pairs < 0).any():
        missing = space.states[int(pairs.argmin())]
        raise CertimdpError(f"The policy has no action for state {missing!r}. Give it one.")
    return pairs


def policy_plays(space: Space, policy: Mapping[Any, Any], steps: int | None) -> Ints:
    """Like `policy_pairs`, but for a `Schedule` a row for each of `steps`, if there are such."""
    if not isinstance(policy, Schedule):
        return policy_pairs(space, policy)
    if steps is None:
        if (policy.choices != policy.choices[0]).any():
            raise CertimdpError(
                "This policy changes with time, so it needs FiniteHorizon (--horizon). To play "
                "one step's actions for ever, give policy.at(step)."
            )
        return policy_pairs(space, policy)
    if len(policy.choices) < steps:
        raise CertimdpError(f"The policy covers {len(policy.choices)} steps, not {steps}.")
    return np.array([policy_pairs(space, policy.at(step)) for step in range(steps)])


def start_weights(space: Space, start: object) -> Floats | None:
    """A start state, or a mapping from states to probabilities, as a vector. None stays None."""
    if start is None:
        return None
    weights = np.zeros(space.n_states)
    for state, weight in start.items() if isinstance(start, Mapping) else [(start, 1.0)]:
        _require_probability(weight, f"The start probability of state {state!r}")
        weights[space.state(state)] = weight
    if not abs(weights.sum() - 1) <= 1e-6:
        raise CertimdpError(f"The start probabilities sum to {weights.sum():g}. Make that 1.")
    return weights / weights.sum()
