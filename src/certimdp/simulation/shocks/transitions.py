"""Calling a user's transition for every value of the shock: plainly, on arrays, or compiled."""

from array import array
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.rule import as_label
from certimdp.model.space import Space
from certimdp.simulation.failures import in_words, not_flags
from certimdp.simulation.shocks.numbering import Numbering
from certimdp.simulation.sources.compiled import CompiledSource, alike, held, store
from certimdp.simulation.sources.vectorised import as_points


class Block(NamedTuple):
    """The outcome of each (pair, value) in turn, with its next state as a number."""

    codes: Ints
    rewards: Floats
    terminated: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Transition:
    """`function(state, action, value)`. With `batch`, it takes all the values as an array."""

    function: Callable[..., Any]
    values: Labels
    episodic: bool
    batch: bool
    numbering: Numbering = field(default_factory=Numbering)

    def block(self, space: Space) -> Block:
        """The outcomes at every pair of `space`, which may hold only some of the states."""
        try:
            if self.batch:
                block = self._vectorised(space)
            elif CompiledSource.fits(self.function, space) and alike(self.values):
                block = self._compiled(space)
            else:
                block = self._plain(space)
            if np.isfinite(block.rewards).all() and not not_flags(block.terminated).any():
                return block._replace(terminated=block.terminated.astype(bool))
            raise ValueError("a reward or a flag was wrong, but not when it was called again")
        except Exception as error:
            for pair in range(space.n_pairs):
                self.outcomes(*space.labels(pair), range(len(self.values)))
            raise CertimdpError(f"transition {in_words(error)}") from error

    def outcomes(self, state: Any, action: Any, numbers: Any) -> list[tuple[Any, bool]]:
        """The next state and the flag for some values, with a complaint for anything wrong."""
        shape = "next_state, reward, terminated" if self.episodic else "next_state, reward"
        found, rows = [], self._rows(state, action) if self.batch else None
        for number in numbers:
            where = f"transition({state!r}, {action!r}, {self.values[number]!r})"
            try:
                given = rows[number] if rows else self.function(state, action, self.values[number])
            except Exception as error:
                raise CertimdpError(f"{where} {in_words(error)}") from error
            if not isinstance(given, tuple | list) or len(given) != 2 + self.episodic:
                hint = " If the third value ends an episode, pass episodic=True." * (
                    isinstance(given, tuple) and len(given) == 3
                )
                raise CertimdpError(f"{where} returned {given!r:.200}, not ({shape}).{hint}")
            successor, reward, ended = [*map(as_label, given), False][:3]
            if not isinstance(reward, Real) or not isfinite(reward):
                raise CertimdpError(f"{where} returned the reward {reward!r:.200}. Make it finite.")
            if ended not in (0, 1):
                raise CertimdpError(f"{where} returned {ended!r:.200} for terminated, not a flag.")
            if not isinstance(successor, Hashable):
                raise CertimdpError(f"{where} returned {given[0]!r:.200}. Make the state a tuple.")
            found.append((successor, bool(ended)))
        return found

    def _plain(self, space: Space) -> Block:
        function, values = self.function, list(self.values)
        pairs = [(s, a) for i, s in enumerate(space.states) for a in space.actions_in(i)]
        returned = [function(state, action, value) for state, action in pairs for value in values]
        if set(map(len, returned)) != {2 + self.episodic}:
            raise ValueError("the outcomes have different lengths")
        try:
            codes = self.numbering.of_labels(outcome[0] for outcome in returned)
        except TypeError:  # Such as the array that np.where makes of one number.
            codes = self.numbering.of_labels(as_label(outcome[0]) for outcome in returned)
        rewards = np.frombuffer(array("d", [outcome[1] for outcome in returned]))
        ended = [outcome[2] for outcome in returned] if self.episodic else np.zeros(len(codes))
        return Block(codes, rewards, np.array(ended).reshape(len(codes)))

    def _compiled(self, space: Space) -> Block:
        width = _width(space.states[0])
        loop = _compile(self.function, width, self.episodic)
        labels = held(space.states), held(space.actions), self._held_values
        points, rewards, ended = loop(*labels, space.state_of, space.action_ids)
        return Block(self.numbering.of_rows(points, space.states[0]), rewards, ended)

    def _vectorised(self, space: Space) -> Block:
        points = as_points(space.states)
        numeric = points is not None and bool(abs(points.astype(float)).max() < 2**53)
        arrays = self._empty(space.states[0], space.n_pairs, float if numeric else object)
        for pair in range(space.n_pairs):
            self._fill(*space.labels(pair), *(each[pair] for each in arrays))
        points, like = arrays[0].reshape(-1, arrays[0].shape[2]), space.states[0]
        if numeric:
            codes = self.numbering.of_rows(points, like)
        else:
            codes = self.numbering.of_labels(map(tuple, points) if _width(like) else points[:, 0])
        return Block(codes, arrays[1].ravel(), arrays[2].ravel())

    def _empty(self, state: Any, n_pairs: int, kind: type) -> tuple[NDArray[Any], Floats, Floats]:
        shape = n_pairs, len(self.values)
        return np.empty((*shape, max(_width(state), 1)), kind), np.empty(shape), np.zeros(shape)

    def _fill(self, state: Any, action: Any, points: Any, rewards: Floats, ended: Floats) -> None:
        shocks = [column.copy() for column in self._columns]
        returned = self.function(
            state, action, tuple(shocks) if _width(self.values[0]) else shocks[0]
        )
        if self.episodic:
            successors, rewards[:], ended[:] = returned
        else:
            successors, rewards[:] = returned
        if not _width(state):
            points[:, 0] = successors
        else:
            parts = successors if isinstance(successors, tuple) else np.transpose(successors)
            for column, part in zip(points.T, parts, strict=True):
                column[:] = part

    def _rows(self, state: Any, action: Any) -> list[tuple[Any, ...]]:
        """What a call on arrays returns, value by value."""
        points, rewards, ended = (each[0] for each in self._empty(state, 1, object))
        try:
            self._fill(state, action, points, rewards, ended)
        except Exception as error:
            raise CertimdpError(
                f"transition({state!r}, {action!r}, values) {in_words(error)}. With batch=True it "
                "returns arrays with an entry for each value, and a tuple state as its columns."
            ) from error
        states = map(tuple, points) if _width(state) else points[:, 0]
        return [row[: 2 + self.episodic] for row in zip(states, rewards, ended, strict=True)]

    @cached_property
    def _columns(self) -> list[NDArray[Any]]:
        parts = zip(*self.values, strict=True) if _width(self.values[0]) else [self.values.items]
        return [np.array(part) for part in parts]

    @cached_property
    def _held_values(self) -> Any:
        return held(self.values)


def _width(label: Any) -> int:
    return len(label) if isinstance(label, tuple) else 0


@lru_cache(maxsize=8)
def _compile(function: Any, width: int, episodic: bool) -> Callable[..., Any]:
    """The loop over `function`. All passes as floats, so that 2.5 is not taken for 2."""
    columns = max(width, 1)

    def loop(states: Any, actions: Any, values: Any, state_of: Ints, action_of: Ints) -> Any:
        size, i = len(state_of) * len(values), 0
        points, rewards, ended = np.empty((size, columns)), np.empty(size), np.zeros(size)
        for pair in range(len(state_of)):
            state, action = states[state_of[pair]], actions[action_of[pair]]
            for value in values:
                if episodic:
                    successor, rewards[i], ended[i] = function(state, action, value)
                else:
                    successor, rewards[i] = function(state, action, value)
                store(points, i, successor, width)
                i += 1
        return points, rewards, ended

    loop.__module__ = function.__module__  # It is the user's code, and no kernel to be cached.
    return numba.njit(loop)
