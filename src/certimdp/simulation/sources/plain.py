"""Sampling a step function one call at a time."""

import struct
from array import array
from collections.abc import Mapping
from functools import cached_property
from itertools import chain, islice, repeat, takewhile
from math import inf
from time import time
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.naming.labels import plain
from certimdp.model.problem import Problem
from certimdp.model.rule import first_value
from certimdp.simulation.failures import (
    complaint,
    misshapen,
    not_a_flag,
    not_flags,
    raised,
    unlisted,
)
from certimdp.simulation.sources.source import Drawn, StepSource, first_calls


class PlainSource(StepSource):
    """`step(state, action, rng)` returns one outcome."""

    @cached_property
    def _labels(self) -> dict[int, tuple[Any, Any]]:
        return {}

    def outcomes(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = inf
    ) -> Drawn:
        step, labels, returned = self.step, self._labels, []
        # A turn for each call. The first is sure, and any other needs the clock to allow it.
        clock = takewhile(deadline.__gt__, iter(time, None))
        turns = repeat(None) if deadline == inf else chain([None], clock)
        for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
            if pair not in labels:
                labels[pair] = self.problem.space.labels(pair)
            state, action = labels[pair]
            try:
                returned += [step(state, action, rng) for _ in islice(turns, size)]
            except Exception as error:
                raise raised(self.problem, pair, error) from error
        if deadline < inf:
            pairs, sizes = first_calls(pairs, sizes, len(returned))
        return read_outcomes(self.problem, pairs, sizes, returned)


def read_outcomes(problem: Problem, pairs: Ints, sizes: Ints, returned: list[Any]) -> Drawn:
    """The outcomes in `sizes[k]` return values at each `pairs[k]`."""
    numbers, end = problem.space.states.positions, problem.space.end
    if rule := problem.rule:
        values = rule.numbers(returned)
        for at in np.flatnonzero(values < 0)[:1].tolist():
            raise complaint(problem, pairs.repeat(sizes)[at], f"gave {rule.unlisted(returned[at])}")
        return first_value(problem.space) + values, np.zeros(len(values)), None
    durations = None
    if problem.duration_range:
        durations = _durations(problem, pairs, sizes, returned)
        returned = [(outcome[0], outcome[1], *outcome[3:]) for outcome in returned]
    if not problem.rewarded:
        returned = _with_rewards(problem, pairs, sizes, returned)
    try:
        if problem.episodic:
            found = [
                _landed(numbers, state, end) if ended else numbers[state]
                for state, _, ended in returned
            ]
            flags = np.array([outcome[2] for outcome in returned])
            if flags.ndim > 1 or not_flags(flags).any():
                raise ValueError("terminated is not a flag")
        else:
            found = [numbers[state] for state, _ in returned]
        rewards = [outcome[1] for outcome in returned]
        return _packed(found, "q"), _packed(rewards, "d"), durations
    except (LookupError, TypeError, ValueError, OverflowError, struct.error):
        for pair, outcome in zip(pairs.repeat(sizes).tolist(), returned, strict=True):
            _check(problem, pair, outcome)
        raise


def _packed(numbers: list[Any], kind: str) -> Any:
    """Twice as fast as `np.array`, and it takes no text for a number."""
    packed = np.empty(len(numbers), np.int64 if kind == "q" else np.float64)
    struct.pack_into(f"{len(numbers)}{kind}", packed.data, 0, *numbers)
    return packed


def _with_rewards(problem: Problem, pairs: Ints, sizes: Ints, returned: list[Any]) -> list[Any]:
    """The outcomes of a problem with no rewards, in the shape of any other's."""
    if not problem.episodic:
        return [(state, 0.0) for state in returned]
    for at, outcome in enumerate(returned):
        if not isinstance(outcome, tuple | list) or len(outcome) != 2:
            raise misshapen(problem, pairs.repeat(sizes)[at], outcome)
    return [(state, 0.0, ended) for state, ended in returned]


def _durations(problem: Problem, pairs: Ints, sizes: Ints, returned: list[Any]) -> Floats:
    found, length = array("d"), 3 + problem.episodic
    for outcome in returned:
        try:
            if len(outcome) != length or isinstance(outcome[2], bool | np.bool_):
                raise TypeError("there is no duration")
            found.append(outcome[2])
        except (LookupError, TypeError, ValueError, OverflowError):
            raise misshapen(problem, pairs.repeat(sizes)[len(found)], outcome) from None
    return np.frombuffer(found)


def _landed(numbers: Mapping[Any, int], state: Any, end: int) -> int:
    """As `Space.landed`. What cannot be a label, such as a list, leaves the landing unknown."""
    try:
        return end + 1 + numbers.get(state, end + (state is not None))
    except TypeError:
        return end


def _check(problem: Problem, pair: int, outcome: Any) -> None:
    """Say what is wrong with one outcome, if anything."""
    try:
        state, _, ended = outcome if problem.episodic else (*outcome, False)
        reward = outcome[1]
    except (LookupError, TypeError, ValueError):
        raise misshapen(problem, pair, outcome) from None
    if np.asarray(ended, object).ndim or not_flags(ended):
        raise not_a_flag(problem, pair, plain(ended))
    try:
        ended or problem.space.states.positions[state]
    except (KeyError, TypeError):
        raise unlisted(problem, pair, plain(state)) from None
    try:
        array("d", [reward])
    except (TypeError, ValueError, OverflowError):
        text = f"returned the reward {reward!r:.200}. It must be a number."
        raise complaint(problem, pair, text) from None
