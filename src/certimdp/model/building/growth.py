"""A problem whose states are not listed. It starts with none, and gains them as they are met."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from certimdp.model.arrays import Ints, entries_of
from certimdp.model.building.knowledge import Compiler, needs_next_state
from certimdp.model.errors import CertimdpError
from certimdp.model.limits import NAMES, Limits, limit_of
from certimdp.model.naming.labels import Labels, plain
from certimdp.model.naming.observations import Items, readable
from certimdp.model.problem import Knowledge, Problem
from certimdp.model.space import Space
from certimdp.model.unlisted import Unlisted

NO_ACTION = Labels([None], "action")  # Of a state whose own are not known, such as a last one.
_PLAIN = {int, str, bool, float, bytes, type(None)}
_STATEMENTS = {
    "rewards": "The rewards declared for each pair are right.",
    "successors": "No pair has more successors than were declared for it.",
    "min_probability": "Each possible successor has a probability of at least {}.",
    "max_successors": "The number of a pair's possible successors is at most {}.",
    "deterministic": "Where so declared, the step is deterministic: one successor and one reward.",
}


def without_states(bare: Problem, actions: Any, given: Mapping[str, Any]) -> Problem:
    """`bare`, with no state yet, and with what it takes to meet one."""
    given = {name: x for name, x in given.items() if x is not None and x is not False}
    for name, declared in given.items():
        if name == "known" or (name == "rewards" and needs_next_state(declared)):
            what = "known" if name == "known" else "rewards as a function of the next state"
            raise CertimdpError(
                f"Declaring {what} needs states=. Without them, you can declare rewards(state, "
                "action), successors, min_probability, max_successors and deterministic."
            )
        if not callable(declared) and name not in NAMES:
            raise CertimdpError(f"{name} must be a function of the state and the action.")
        if not callable(declared):
            limit_of(name, declared)
    none = np.zeros(0, np.int64)
    unlisted = Unlisted.of(actions, given)
    space = Space(Labels(()), Labels((), "action"), np.zeros(1, np.int64), none, unlisted)
    statements = tuple(
        words.format("what was declared" if callable(given[name]) else given[name])
        for name, words in _STATEMENTS.items()
        if name in given
    )
    limits = Limits(np.zeros(0), none, none > 0) if given.keys() - {"rewards"} else None
    knowledge = Knowledge.of_ranges(np.zeros(0), np.zeros(0), statements, limits) if given else None
    return replace(bare, space=space, knowledge=knowledge)


def redeclared(problem: Problem, given: Mapping[str, Any]) -> Problem:
    """`problem`, with the `given` declarations in place of any of its own by those names."""
    unlisted = problem.space.unlisted
    assert unlisted is not None
    own = {name: unlisted.get(name) for name in _STATEMENTS}
    fresh = without_states(problem, unlisted.get("actions"), own | dict(given))
    fallback = unlisted.get("fallback") if unlisted.has("fallback") else None
    fresh = fresh.choosing(fallback[0] if isinstance(fallback, Labels) else fallback)
    return meeting(fresh.choosing(None, unlisted.max_states), problem.space.states)


def meeting(problem: Problem, labels: Iterable[Hashable]) -> Problem:
    """`problem` with the new states among `labels` after its own. A listed one stays as it is."""
    old, unlisted = problem.space, problem.space.unlisted
    if unlisted is None:
        return problem
    met = old.states.positions
    try:
        new = [plain(label) for label in dict.fromkeys(labels) if label not in met]
    except TypeError as error:
        raise CertimdpError(
            f"Each state must be hashable ({error}). Use tuples, not lists or arrays."
        ) from None
    if not new:
        return problem
    new = list(map(readable, new)) if problem.travels else new
    kind = type((old.states or new)[0])
    unnamed = (tuple(x) if type(x) is kind and hasattr(x, "_fields") else x for x in new)
    unlisted = replace(unlisted, plain=all([unlisted.plain, *map(_is_plain, unnamed)]))
    part, idle = _part(unlisted, new)
    actions = old.actions.followed_by([x for x in part.actions if x not in old.actions])
    ids = np.array([actions.positions[action] for action in part.actions])[part.action_ids]
    offsets = np.r_[old.offsets, old.n_pairs + part.offsets[1:]]
    states = old.states.followed_by(new)
    space = Space(states, actions, offsets, np.r_[old.action_ids, ids], unlisted)
    if (known := problem.knowledge) is None:
        return replace(problem, space=space)
    more = Compiler(replace(problem, space=part), _declared(unlisted, idle)).knowledge()
    limits = known.limits
    if limits:
        added = (getattr(more.limits, x, np.zeros(part.n_pairs, bool)) for x in NAMES)
        limits = Limits(*map(np.append, (getattr(limits, x) for x in NAMES), added))
    low, high = np.r_[known.low, more.low], np.r_[known.high, more.high]
    return replace(
        problem, space=space, knowledge=Knowledge.of_ranges(low, high, known.statements, limits)
    )


def restricted(problem: Problem, states: Ints) -> tuple[Problem, Ints]:
    """The problem on some `states` as plain data, and the number that each of its pairs had."""
    space, known = problem.space, problem.knowledge
    offsets, pairs = entries_of(space.offsets, states)
    labels = Labels(space.states[state] for state in states.tolist())
    used, ids = np.unique(space.action_ids[pairs], return_inverse=True)
    actions = Labels((space.actions[action] for action in used.tolist()), "action")
    if known:
        limits = known.limits and Limits(*(getattr(known.limits, x)[pairs] for x in NAMES))
        known = Knowledge.of_ranges(known.low[pairs], known.high[pairs], (), limits)
    part = Space(labels, actions, offsets, ids, Unlisted())
    return replace(problem, space=part, knowledge=known, notes=()), pairs


def _part(unlisted: Unlisted, states: list[Any]) -> tuple[Space, set[Any]]:
    """The space of these states alone, and those of them whose actions cannot be had.

    Such a state may only ever end an episode, so the error waits until it is to be sampled.
    """
    if not callable(shared := unlisted.get("actions")):
        return Space.of(states, shared), set()
    own = {}
    for state in states:
        try:
            own[state] = unlisted.actions_in(state)
        except CertimdpError:
            own[state] = NO_ACTION
    return Space.of(states, own), {state for state in states if own[state] is NO_ACTION}


def _declared(unlisted: Unlisted, idle: set[Any]) -> dict[str, Any]:
    """The declarations. Successors would name ever more states, so only their number is used."""
    given = {name: unlisted.get(name) for name in ("rewards", *NAMES)}
    if successors := unlisted.get("successors"):
        most = given["max_successors"]

        def counted(*pair: Any) -> Any:
            if (listed := successors(*pair)) is not None:
                return len(set(listed))
            return most(*pair) if callable(most) else most

        given["max_successors"] = counted

    def skipping(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda state, action: None if state in idle else function(state, action)

    return {name: skipping(x) if callable(x) else x for name, x in given.items()}


def _is_plain(label: Any) -> bool:
    """Whether a folder gives `label` back as it is. One that cannot name a state is refused."""
    if isinstance(label, tuple | frozenset):
        return all([type(label) in (tuple, Items, frozenset), *map(_is_plain, label)])
    equals: object = type(label).__eq__
    by_identity = equals is object.__eq__ and not isinstance(label, Enum | type | None)
    if by_identity or label != label:
        raise CertimdpError(
            f"A state holds {label!r:.200}, which is not equal to a copy of itself, so the state "
            "could not be known again. Use numbers, text, tuples or a frozen dataclass."
        )
    return type(label) in _PLAIN
