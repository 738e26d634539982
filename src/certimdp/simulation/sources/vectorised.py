"""Sampling a numpy step function, which makes many calls at once."""

from functools import cached_property
from math import inf, prod
from time import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Ints
from certimdp.model.naming.labels import Labels, plain
from certimdp.model.problem import Problem
from certimdp.samples.counting import look_up
from certimdp.simulation.failures import (
    complaint,
    misshapen,
    not_a_flag,
    not_flags,
    raised,
    unlisted,
)
from certimdp.simulation.sources.source import Drawn, StepSource

MAX_GRID = 2**24

# Once it has freed a block this large, glibc stops handing the temporaries of every batch back to
# the system and faulting them in again, which doubles the time of a cheap step function.
np.empty(2**24, np.uint8)


class BatchSource(StepSource):
    """`step(state, action, size, rng)` returns arrays. States that are tuples come as rows."""

    SPLIT, GRAIN, LARGEST = 16, 64, 2**16

    def outcomes(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = inf
    ) -> Drawn:
        if len(pairs) == 1:
            return self._run(int(pairs[0]), int(sizes[0]), rng)
        ends = np.cumsum(sizes).tolist()
        successors, rewards = np.empty(ends[-1], np.int64), np.empty(ends[-1])
        durations = np.empty(ends[-1]) if self.problem.duration_range else None
        for pair, size, end in zip(pairs.tolist(), sizes.tolist(), ends, strict=True):
            run = slice(end - size, end)
            successors[run], rewards[run], taken = self._run(pair, size, rng)
            if durations is not None:
                durations[run] = taken
            if time() >= deadline:
                break
        return successors[:end], rewards[:end], None if durations is None else durations[:end]

    def _run(self, pair: int, size: int, rng: np.random.Generator) -> Drawn:
        problem, timed = self.problem, self.problem.duration_range is not None
        try:
            returned = self.step(*problem.space.labels(pair), size, rng)
        except Exception as error:
            raise raised(problem, pair, error) from error
        if not problem.rewarded:
            returned = _with_rewards(problem, pair, returned)
        if not isinstance(returned, tuple | list) or len(returned) != 2 + timed + problem.episodic:
            raise misshapen(problem, pair, returned)
        try:
            states = self._states(returned[0], size)
            rewards = _spread(returned[1], size, np.float64)
            if timed and np.asarray(returned[2]).dtype == bool:
                raise ValueError("got flags for the durations")
            durations = _spread(returned[2], size, np.float64) if timed else None
            ended = _spread(returned[-1], size, None) if problem.episodic else None
            successors = self._number(states)
        except (TypeError, ValueError) as error:
            text = f"must return arrays with an entry for each of the {size} calls ({error})."
            raise complaint(problem, pair, text) from None
        return self._checked(successors, ended, states, [pair], [size]), rewards, durations

    def _checked(self, successors: Ints, ended: Any, states: Any, pairs: Any, sizes: Any) -> Ints:
        """The successors with the terminations put in, provided that the rest are listed."""
        if ended is not None:
            if ended.dtype != bool and (wrong := not_flags(ended)).any():
                at = wrong.argmax()
                raise not_a_flag(self.problem, np.repeat(pairs, sizes)[at], ended[at].item())
            over = np.flatnonzero(ended)
            successors[over] = self.problem.space.landed(successors[over], named=True)
        if successors.min() < 0:
            at = successors.argmin()
            raise unlisted(self.problem, np.repeat(pairs, sizes)[at], _label(states[at]))
        return successors

    def _states(self, returned: Any, size: int) -> Any:
        """An entry per call, from an array, a list, a tuple of columns or one state for all."""
        if isinstance(returned, tuple) and isinstance(self.problem.space.states[0], tuple):
            columns = [np.broadcast_to(column, size) for column in returned]
            if all(column.dtype.kind in "biuf" for column in columns):
                return np.stack(columns, axis=1)
            return list(zip(*(column.tolist() for column in columns), strict=True))
        if isinstance(returned, str) or not hasattr(returned, "__len__"):
            return np.full(size, returned)
        if len(returned) != size:
            raise ValueError(f"got {len(returned)} next states")
        return returned if isinstance(returned, list | tuple) else np.asarray(returned)

    def _number(self, states: Any) -> Ints:
        """The number of each state, or -1 where it is not listed."""
        if isinstance(states, np.ndarray):
            points = states.reshape(len(states), -1)
            grid = self._grid
            if grid and states.dtype.kind in "biuf" and points.shape[1] == len(grid[0]):
                kind = np.float64 if states.dtype.kind == "f" else np.int64
                return look_up(np.ascontiguousarray(points, kind).ravel(), *grid)
            states = map(tuple, states.tolist()) if states.ndim > 1 else states.tolist()
        numbers = self.problem.space.states.positions
        return np.array([numbers.get(state, -1) for state in states], np.int64)

    @cached_property
    def _grid(self) -> tuple[Ints, Ints, Ints] | None:
        """Where states are whole numbers or tuples of them: a table from points to numbers."""
        points = as_points(self.problem.space.states)
        if points is None or points.dtype.kind == "f" or self.problem.space.unlisted:
            return None
        points = points.astype(np.int64)
        corner = points.min(axis=0)
        shape = [high - low + 1 for low, high in zip(*_extent(points), strict=True)]
        if prod(shape) > max(MAX_GRID, len(points)):
            return None
        table = np.full(prod(shape), -1, np.int32)
        table[np.ravel_multi_index(tuple((points - corner).T), shape)] = np.arange(len(points))
        return corner, np.array(shape), table


def _with_rewards(problem: Problem, pair: int, returned: Any) -> tuple[Any, ...]:
    """The arrays of a problem with no rewards, in the shape of any other's."""
    if problem.episodic and isinstance(returned, tuple | list) and len(returned) == 2:
        return returned[0], 0.0, returned[1]
    columns = isinstance(returned, tuple) and not isinstance(problem.space.states[0], tuple)
    if problem.episodic or (columns and any(map(np.ndim, returned))):
        raise misshapen(problem, pair, returned)
    return returned, 0.0


def as_points(states: Labels) -> NDArray[Any] | None:
    """The states as rows of numbers, if they are numbers or flat tuples of one length."""
    try:
        points = np.array(states.items)
    except ValueError:
        return None
    if points.dtype.kind not in "bif" or points.ndim > 2 or not points.size:
        return None
    return points.reshape(len(points), -1)


def _extent(points: Ints) -> tuple[list[int], list[int]]:
    return points.min(axis=0).tolist(), points.max(axis=0).tolist()


def _spread(returned: Any, size: int, kind: Any) -> NDArray[Any]:
    """An array with an entry per call. One value stands for all."""
    values = np.asarray(returned)
    if values.shape not in ((), (size,)) or values.dtype.kind not in "biuf":
        raise ValueError(f"got {values.dtype} values of shape {values.shape}")
    return np.ascontiguousarray(values, kind) if values.ndim else np.full(size, values, kind)


def _label(state: Any) -> Any:
    return tuple(state.tolist()) if isinstance(state, np.ndarray) else plain(state)
