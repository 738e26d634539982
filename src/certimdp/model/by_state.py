"""Sets of states and numbers by state: from the forms that users give, to arrays."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.building.checks import MAX_REWARD
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.expressions import expression_mask, is_expression
from certimdp.model.naming.labels import ordered, plain
from certimdp.model.naming.observations import label_of
from certimdp.model.space import Space
from certimdp.model.unlisted import MAX_STATES

States = Iterable[Hashable] | Hashable | Callable[[Any], object]
"""A collection of states, one state, a label, an expression of labels, or a test of the state."""
Named = Mapping[str, Sequence[Any]] | None
"""A model's labels: its named sets of states."""
Numbers = Mapping[Any, float] | Callable[[Any], float] | Iterable[float]
"""A mapping that may leave out zeros, a function of the state, or a number for each in order."""


def mask_of(given: States, space: Space, labels: Named = None) -> Bools:
    """Whether each state is in the set. A label comes before a state of the same name."""
    labels, mask = labels or {}, np.zeros(space.n_states, bool)
    if space.unlisted and not callable(given):
        met = map(space.states.find, names_in(given))
        mask[[state for state in met if state is not None]] = True
        return mask
    if isinstance(given, str):
        if given in labels or given in space.states or not is_expression(given):
            return _named(given, space, labels)
        return expression_mask(given, lambda name: _named(name, space, labels))
    if isinstance(given, Iterable) and not (_is_state(given, space) and given != ()):
        mask[_numbers(given, space)] = True
    elif callable(given) and given not in space.states:
        mask[:] = [bool(given(state)) for state in space.states]
    else:
        mask[space.state(given)] = True
    return mask


def names_in(given: States) -> tuple[Any, ...]:
    """The states that a set names where none is listed. A tuple may be one state, or hold some."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return (plain(given),)
    names = list(islice(ordered(given), MAX_STATES + 1))
    if len(names) > MAX_STATES:
        raise CertimdpError(f"A set names over {MAX_STATES:,} states. Give it as a function.")
    if not all(isinstance(name, Hashable) for name in names):
        raise CertimdpError("Each state must be hashable. Use tuples, not lists or arrays.")
    label = label_of(given) if isinstance(given, Mapping) else given  # An observation, perhaps.
    whole = [label] if names and isinstance(label, tuple | frozenset) else []
    return tuple(map(plain, names + whole))


def resolved_set(given: States, space: Space, labels: Named = None) -> Any:
    """A set as a tuple of states. While more may be met, a function stays one."""
    if space.unlisted:
        return given if callable(given) else names_in(given)
    return states_of(mask_of(given, space, labels), space)


def states_of(mask: Bools, space: Space) -> tuple[Any, ...]:
    """The marked states in order, as a tuple that `mask_of` reads back as the same set."""
    states = tuple(map(space.states.items.__getitem__, np.flatnonzero(mask).tolist()))
    while states and _is_state(states, space):  # The states 0 and 1 are not the state (0, 1).
        states += states[-1:]
    return states


def vector_of(name: str, given: Numbers, space: Space) -> Floats:
    """The number of each state."""
    values: list[Any]
    if callable(given):
        values = [given(state) for state in space.states]
    elif hasattr(given, "items"):  # A pandas Series too: its index counts, not its order.
        default = getattr(given, "default_factory", None) or float
        values = [default()] * space.n_states
        for state, value in given.items():
            values[space.state(state)] = value
    elif len(values := list(given)) != space.n_states:
        raise CertimdpError(
            f"{name} has {len(values):,} numbers for {space.n_states:,} states. "
            "Give one for each state, or a mapping from states to numbers."
        )
    for state, value in zip(space.states, values, strict=True):
        if not isinstance(value, Real | np.bool_) or not abs(float(value)) <= MAX_REWARD:
            raise CertimdpError(
                f"{name} is {value!r} at state {state!r}. "
                f"Make it a finite number within {MAX_REWARD:g} of 0."
            )
    return np.array(values, np.float64)


def _named(name: str, space: Space, labels: Mapping[str, Sequence[Any]]) -> Bools:
    if name not in labels and name not in space.states:
        known = f"The labels are {sorted(labels)}" if labels else f"The states are {space.states}"
        raise CertimdpError(f"{name!r} is neither a state nor a label. {known}.")
    mask = np.zeros(space.n_states, bool)
    mask[_numbers(labels.get(name, [name]), space)] = True
    return mask


def _is_state(given: object, space: Space) -> bool:
    """A list or an array is an observation only if its members are not states themselves."""
    if isinstance(given, list | set | np.ndarray) and all(x in space.states for x in given):
        return False
    return given in space.states


def _numbers(states: Iterable[Any], space: Space) -> Ints:
    listed = states.tolist() if isinstance(states, np.ndarray) else list(states)
    kinds = set(map(type, listed))
    if kinds & {bool, np.bool_} and not any(isinstance(state, bool) for state in space.states):
        raise CertimdpError("True and False are not states. List the states, not a mask of them.")
    counted = space.states.items == range(space.n_states)
    if counted and kinds == {int} and min(listed) >= 0 and max(listed) < space.n_states:
        return np.array(listed)
    return np.array([space.state(state) for state in listed], np.intp)
