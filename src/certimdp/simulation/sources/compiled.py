"""Sampling a numba step function in a compiled loop."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from math import inf
from typing import Any

import numba
import numba.typed
import numpy as np
from numba import literal_unroll

from certimdp.model.arrays import Floats, Ints
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space
from certimdp.simulation.failures import raised
from certimdp.simulation.sources.plain import PlainSource
from certimdp.simulation.sources.source import Drawn
from certimdp.simulation.sources.vectorised import BatchSource, as_points

WRONG_PARTS = "the next state has the wrong number of parts"


class CompiledSource(BatchSource):
    """`step(state, action, rng)` is a numba function, and a compiled loop calls it."""

    @staticmethod
    def fits(step: Any, space: Space) -> bool:
        """Whether `step` is compiled, and the labels are of a kind that the loop can hold."""
        jitted = numba.extending.is_jitted(step) and not step.targetoptions.get("forceobj")
        if not jitted or space.unlisted:
            return False
        points = as_points(space.states)
        exact = points is not None and bool(abs(points.astype(float)).max() < 2**53)
        return exact and alike(space.states) and alike(space.actions)

    @cached_property
    def _loop(self) -> Callable[..., Any]:
        space = self.problem.space
        width = len(space.states[0]) if isinstance(space.states[0], tuple) else 0
        timed = self.problem.duration_range is not None
        loop = _compile(self.step, width, self.problem.episodic, self.problem.rewarded, timed)
        return partial(loop, held(space.states), held(space.actions))

    def outcomes(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = inf
    ) -> Drawn:
        problem, space, run = self.problem, self.problem.space, np.zeros(1, np.int64)
        try:
            states, rewards, durations, ended = self._loop(
                space.state_of[pairs], space.action_ids[pairs], sizes, rng, run
            )
        except Exception as error:
            # A plain call words the complaint better.
            if isinstance(error, numba.TypingError) or error.args == (WRONG_PARTS,):
                PlainSource(problem, self.step).outcomes(pairs[:1], np.array([1]), rng)
            raise raised(problem, pairs[run[0]], error) from error
        states = states if isinstance(space.states[0], tuple) else states[:, 0]
        ended = ended if problem.episodic else None
        successors = self._checked(self._number(states), ended, states, pairs, sizes)
        return successors, rewards, durations if problem.duration_range else None


@lru_cache(maxsize=8)
def _compile(
    step: Any, width: int, episodic: bool, rewarded: bool, timed: bool
) -> Callable[..., Any]:
    """The loop over `step`. All passes as floats, so that 2.5 is not taken for 2 or True."""
    columns = max(width, 1)

    def loop(
        states: Any, actions: Any, state_of: Ints, action_of: Ints, sizes: Ints, rng: Any, run: Ints
    ) -> Any:
        calls, start = sizes.sum(), 0
        points, rewards = np.empty((calls, columns)), np.zeros(calls)
        durations, ended = np.empty(calls * timed), np.empty(calls * episodic)
        for k, size in enumerate(sizes):
            run[0], state, action = k, states[state_of[k]], actions[action_of[k]]
            for i in range(np.uint64(start), np.uint64(start + size)):
                if timed:
                    if episodic:
                        successor, rewards[i], durations[i], ended[i] = step(state, action, rng)
                    else:
                        successor, rewards[i], durations[i] = step(state, action, rng)
                elif rewarded:
                    if episodic:
                        successor, rewards[i], ended[i] = step(state, action, rng)
                    else:
                        successor, rewards[i] = step(state, action, rng)
                elif episodic:
                    successor, ended[i] = step(state, action, rng)
                else:
                    successor = step(state, action, rng)
                store(points, i, successor, width)
            start += size
        return points, rewards, durations, ended

    loop.__module__ = step.__module__  # It is the user's code, and no kernel to be cached.
    return numba.njit(nogil=True)(loop)


def alike(labels: Labels) -> bool:
    """Whether the labels are numbers, text or flat tuples of those, all of one type."""
    if isinstance(labels.items, range):
        return True
    kinds = {tuple(map(type, x)) if type(x) is tuple else type(x) for x in labels}
    kind = kinds.pop()
    return not kinds and {*(kind if isinstance(kind, tuple) else [kind])} <= {int, float, bool, str}


def held(labels: Labels) -> Any:
    """The labels in a container that compiled code can index."""
    if isinstance(labels[0], str | tuple):
        return numba.typed.List(labels.items)
    return np.array(labels.items)


def store(states: Floats, i: int, successor: Any, width: int) -> None:
    """Write a number, or a tuple of numbers, into row `i`. It exists in compiled code only."""
    raise NotImplementedError


@numba.extending.overload(store)
def _compile_store(states: Any, i: Any, successor: Any, width: Any) -> Any:
    def number(states: Any, i: Any, successor: Any, width: Any) -> None:
        states[i, 0] = successor if width == 0 else np.nan

    def parts(states: Any, i: Any, successor: Any, width: Any) -> None:
        if len(successor) != width:
            raise ValueError(WRONG_PARTS)
        axis = 0
        for part in literal_unroll(successor):
            states[i, axis] = part
            axis += 1  # noqa: SIM113 (literal_unroll cannot be enumerated)

    chosen = parts if isinstance(successor, numba.types.BaseTuple) else number
    chosen.__module__ = "__main__"  # Like the loop, it is compiled for one user's function.
    return chosen
