"""A task whose states are not listed: what it must have, and how it follows a growing space."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools
from certimdp.model.building.growth import restricted
from certimdp.model.criteria import Average, Criterion, FiniteHorizon, Reachability, Total
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import AnyPolicy, ByState, Schedule
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy

_LIST = "List the states (states=, --states)"


def first_states(criterion: object, start: Any) -> list[Any]:
    """The states that a question gives a number, and that must therefore be met before all."""
    terminal = criterion.terminal if isinstance(criterion, FiniteHorizon) else None
    starts = [] if start is None else list(start) if isinstance(start, Mapping) else [start]
    return starts + (list(terminal) if isinstance(terminal, Mapping) else [])


def has_test(criterion: Criterion) -> bool:
    """Whether one of its sets of states is a function."""
    return any(callable(getattr(criterion, name, None)) for name in ("target", "avoid", "until"))


def over_mask(criterion: Criterion, space: Space) -> Bools:
    """The states at which the question ends, and which need no sample."""
    if isinstance(criterion, Reachability):
        return np.logical_or(*criterion.masks(space))
    if isinstance(criterion, Total):
        return criterion.until_mask(space)
    return np.zeros(space.n_states, bool)


def require_certifiable(problem: Problem, criterion: Criterion, start: object) -> None:
    """Refuse a question that no sample could answer while there may be more states."""
    if start is None and not problem.travels:
        raise CertimdpError(
            f"The states are not listed, so a bound needs a start (start=, --start). {_LIST} for "
            "a bound that holds in all of them."
        )
    if isinstance(criterion, Average) and (problem.limits is None or problem.travels):
        limits = ", declare min_probability or max_successors if they are finitely many,"
        raise CertimdpError(
            "Average cannot be certified where the states are not listed: one path that was never "
            f"seen may lead somewhere better for ever. {_LIST}{limits * (not problem.travels)} or "
            "use a discount."
        )
    if isinstance(criterion, Total) and not (criterion.return_range or problem.limits):
        raise CertimdpError(
            "Total needs return_range (--return-range LOW HIGH) where the states are not listed, "
            f"since one that was never met could be worth any amount. {_LIST}, or declare it."
        )


def require_finite_terminal(criterion: Criterion) -> None:
    """Only a mapping says what the states that were never met are worth at the end."""
    terminal = criterion.terminal if isinstance(criterion, FiniteHorizon) else None
    named = isinstance(terminal, Mapping) and getattr(terminal, "default_factory", None) is None
    if terminal is not None and not named:
        raise CertimdpError(
            "Where the states are not listed, terminal must be a plain mapping, in which the "
            f"states left out are worth 0. {_LIST} to give a function."
        )


def strategy_on(space: Space, policy: AnyPolicy, steps: int | None) -> Strategy:
    """A policy on the states met. It may name others too."""
    if not space.n_states:  # An environment has none until its first reset.
        return Strategy(np.zeros(0, np.int64))
    if isinstance(policy, Schedule) and steps and policy.space != space:
        return Strategy(
            np.array([strategy_on(space, policy.at(t), None).pairs for t in range(steps)])
        )
    if isinstance(policy, Schedule):
        Strategy.of(policy.space, policy, steps)
        return Strategy.of(space, policy if steps else policy.get, steps)

    def choice(state: Any) -> Any:
        if space.actions_in(space.state(state)) == [None]:
            return None
        if not callable(policy) and state not in policy:
            raise CertimdpError("it has no action there, so give it as a function of the state")
        return policy(state) if callable(policy) else policy[state]

    return Strategy.of(space, choice if isinstance(policy, Mapping) or callable(policy) else policy)


def alike_outside(space: Space, one: Any, other: Any) -> bool:
    """Whether two policies are known to act alike in the states that `space` has not met.

    A function may do anything there, so it is alike only to itself.
    """
    if one is other or callable(one):
        return one is other or bool(one == other)
    if not all(type(x) is dict or isinstance(x, ByState) for x in (one, other)):
        return False
    fallbacks = [x.space.unlisted if isinstance(x, ByState) else None for x in (one, other)]
    unmet = [{s: x[s] for s in x if space.states.find(s) is None} for x in (one, other)]
    timed = isinstance(one, Schedule) or isinstance(other, Schedule)
    return fallbacks[0] is fallbacks[1] and unmet[0] == unmet[1] and not (timed and unmet[0])


def extended(old: Strategy, problem: Problem, policy: Any, steps: int | None) -> Strategy:
    """`old`, with what `policy` does in the states of `problem` that it does not cover yet."""
    space, size = problem.space, old.pairs.shape[-1]
    part, first = restricted(problem, np.arange(size, space.n_states))[0].space, space.offsets[size]
    new = strategy_on(part, policy, steps)
    if not size:
        return new
    pairs = np.concatenate((old.pairs, first + new.pairs), axis=-1)
    if old.weights is None and new.weights is None:
        return Strategy(pairs)
    return Strategy(pairs, np.r_[old.chances(int(first)), new.chances(part.n_pairs)])
