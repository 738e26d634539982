"""Tests that an environment's observation is its whole state. docs/proofs/environments.md."""

from collections.abc import Sequence
from math import log, pi
from typing import Any, NamedTuple

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.space import Space
from certimdp.samples.markov import MAX_ROWS, Dependence, find_dependence

FALSE_ALARMS = 1e-6  # Of all the tests of one process. A finding ends the run for good.
FIRST_TEST, GROWTH = 1000, 4
ENDED = "flag terminated"
HIDDEN = (
    "Add what is missing to the observation, such as the time or what was last seen or done, and "
    "start a new run."
)
CAUSES = {
    "step": (
        " If reset sets a fixed seed, seed only with the `seed` that it is given. If episodes have "
        "a time limit, return it as truncated."
    ),
    "copy": " Each worker's copy must be the same problem: draw no map or parameter in making it.",
    "drift": " If a wrapper scales rewards by a running average, leave it out.",
}


class Calls(NamedTuple):
    """Consecutive calls of one environment. A reset has the pair -1.

    Attributes:
        successors: The state reached or landed in, or -1 for a termination in none that is known.
        ages: The steps since the last reset, this one included.
    """

    pairs: Ints
    successors: Ints
    rewards: Floats
    durations: Floats | None
    terminated: Bools
    ages: Ints


class Trail:
    """The latest calls of a run, in order. Past `MAX_ROWS`, a new window begins."""

    def __init__(self) -> None:
        self._legs: list[tuple[Calls, int]] = []
        self._copies: dict[str, int] = {}
        self._rows = self._tested = 0
        self._window = 1

    def add(self, calls: Calls, copy: str) -> None:
        """One leg, and the name of the copy of the environment that played it."""
        if len(calls.pairs):
            self._legs.append((calls, self._copies.setdefault(copy, len(self._copies) + 1)))
        self._rows += len(calls.pairs)

    @property
    def due(self) -> bool:
        return self._rows >= min(max(FIRST_TEST, GROWTH * self._tested), MAX_ROWS)

    def finding(self, space: Space) -> str | None:
        """What the calls prove to be hidden, in words, if anything."""
        if self._rows == self._tested:
            return None
        legs, copies = zip(*self._legs, strict=True)
        columns: list[Any] = [
            None if parts[0] is None else np.concatenate(parts) for parts in zip(*legs, strict=True)
        ]
        calls, risk = Calls(*columns), FALSE_ALARMS / (self._window * (self._window + 1))
        firsts = np.cumsum([0, *(len(leg.pairs) for leg in legs[:-1])])
        found = _time_limit(calls, risk / 2) or _memory(calls, firsts, copies, space, risk / 2)
        self._tested = self._rows
        if self._rows >= MAX_ROWS:
            self._legs, self._rows, self._tested, self._window = [], 0, 0, self._window + 1
        return found


def _time_limit(calls: Calls, risk: float) -> str | None:
    """Whether every episode that lasted longest ended there, at pairs that seldom end one."""
    last = calls.ages == (age := int(calls.ages.max()))
    if not calls.terminated[last].all():
        return None
    pairs = calls.pairs + 1
    n, ends = np.bincount(pairs).clip(1), np.bincount(pairs, calls.terminated)
    kinds, share = len(np.unique(pairs)), ends / n
    radius = (log(2 * kinds * (kinds + 1) / risk) + np.log(pi * (n + 1)) / 2) / n
    most = share + np.sqrt(2 * radius * share * (1 - share)) + radius * (1 - share)
    if -np.log(most[pairs[last]].clip(max=1)).sum() <= log(2 * age * (age + 1) / risk):
        return None
    return (
        f"All {int(last.sum()):,} episodes that came to step {age:,} terminated there, in states "
        "that seldom end one otherwise, so a time limit is reported as terminated. Return it as "
        "truncated. If the process really ends then, use FiniteHorizon, or add the time to the "
        "observation. Then start a new run."
    )


def _memory(
    calls: Calls, firsts: Ints, copies: Sequence[int], space: Space, risk: float
) -> str | None:
    """The tests that logs get, with the reset as one more pair. `firsts` begin the legs."""
    rows, resets = np.arange(len(calls.pairs)), calls.pairs < 0
    starts = calls.successors[latest := np.maximum.accumulate(np.where(resets, rows, -1))]

    def previous(column: Any, unknown: Bools = resets) -> Floats:
        shifted = np.roll(np.where(unknown, np.nan, column), 1)
        shifted[firsts] = np.nan
        return shifted

    outcomes: dict[str, Any] = {"next state": calls.successors, "reward": calls.rewards}
    outcomes |= {ENDED: calls.terminated}
    if calls.durations is not None:
        outcomes["duration"] = calls.durations
    causes: dict[str, Any] = {
        "previous state": previous(space.state_of[calls.pairs]),
        "previous action": previous(space.action_ids[calls.pairs]),
        "previous reward": previous(calls.rewards),
        "step": calls.ages,
        "copy": np.repeat(np.array(copies, np.int32), np.diff(firsts, append=len(rows))),
        "last start": previous(starts, latest < 0),
    }
    found = find_dependence(calls.pairs + 1, outcomes, causes, false_alarms=risk)
    return _in_words(found, space) if found else None


def _in_words(found: Dependence, space: Space) -> str:
    states = [*space.states, None]
    labels: Any = dict.fromkeys(("next state", "previous state", "last start"), states)
    labels |= {"previous action": space.actions, ENDED: [False, True]}
    where = f"At {space.describe(found.pair - 1)}" if found.pair else "At a reset"
    hint = CAUSES.get(found.cause.name if found.cause else "drift", "")
    text = found.words(labels, f"row {found.row:,} of the latest calls").replace(
        "sorts after", "was met after"
    )
    return f"The observation hides state. {where}, {text}.{hint} {HIDDEN}"
