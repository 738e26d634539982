"""From what the user declares, by label, to a `Problem`."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from certimdp.model.building.growth import without_states
from certimdp.model.building.knowledge import Compiler, KnownRows, Range, range_of
from certimdp.model.durations import duration_range_of
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.model.space import Actions, Space


class Declarations(TypedDict, total=False):
    """What a user may know beforehand. A function that returns None declares nothing there.

    Attributes:
        successors: `f(state, action)` lists the possible next states. In an episodic problem,
            None in the list stands for termination.
        rewards: `f(state, action)` or `f(state, action, next_state)` is the reward, or its
            `(low, high)` range. `next_state` is None for termination.
        known: Maps `(state, action)` to its exact rows of
            `(next_state, probability, reward[, terminated])`; or a function `f(state, action)`.
        duration_range: `(shortest, longest)`, if steps take time. In every outcome, those of
            `known` too, the duration then follows the reward.
        min_probability: No possible successor is less likely than this.
        max_successors: No pair has more possible successors. Terminations count as one.
        deterministic: A pair always gives the same successor and reward, so one call shows it.

    Each of the last three is one value for all pairs, or a function `f(state, action)`.
    """

    successors: Callable[[Any, Any], Iterable[Hashable] | None] | None
    rewards: Callable[..., float | Range | None] | None
    known: Mapping[tuple[Any, Any], KnownRows] | Callable[[Any, Any], KnownRows | None] | None
    duration_range: Range | None
    min_probability: float | Callable[[Any, Any], float | None] | None
    max_successors: int | Callable[[Any, Any], int | None] | None
    deterministic: bool | Callable[[Any, Any], bool | None] | None


def problem_of(
    *,
    states: Iterable[Hashable] | None = None,
    actions: Actions,
    reward_range: tuple[float, float] | None = None,
    episodic: bool = False,
    fallback: Any = None,
    max_states: int | None = None,
    **given: Unpack[Declarations],
) -> Problem:
    """A problem from its labels. The arguments are those of `Simulator`."""
    if states is None:
        bare = _bare(Space.of([None], [None]), reward_range, episodic, given)
        problem = without_states(bare, actions, given)
    else:
        problem = declare(Space.of(states, actions), reward_range, episodic, **given)
    return problem.choosing(fallback, max_states)


def declare(
    space: Space, reward_range: object, episodic: bool = False, **given: Unpack[Declarations]
) -> Problem:
    """The problem on `space`, with the declarations compiled into arrays."""
    bare = _bare(space, reward_range, episodic, given)
    if all(v is None or (k == "deterministic" and v is False) for k, v in given.items()):
        return bare
    return replace(bare, knowledge=Compiler(bare, given).knowledge())


def _bare(space: Space, reward_range: object, episodic: bool, given: Declarations) -> Problem:
    """The problem with its ranges alone. The range of durations is taken out of `given`."""
    if unknown := given.keys() - Declarations.__annotations__:
        names = ", ".join(Declarations.__annotations__)
        raise CertimdpError(f"There is no option {min(unknown)!r}. You can declare {names}.")
    timed = duration_range_of(given.pop("duration_range", None))
    if reward_range is None and timed:
        raise CertimdpError("A duration follows a reward, so duration_range needs a reward_range.")
    if reward_range is None and given.get("rewards") is not None:
        raise CertimdpError("Declared rewards need a reward_range that holds them all. Give it.")
    limits = (0.0, 0.0) if reward_range is None else range_of(reward_range, "reward_range")
    return Problem(
        space, limits, bool(episodic), rewarded=reward_range is not None, duration_range=timed
    )
