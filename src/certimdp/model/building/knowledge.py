"""A user's declarations, from functions of labels to the arrays of `Knowledge`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from inspect import signature
from math import isfinite
from typing import Any

import numpy as np

from certimdp.model.arrays import indptr_of
from certimdp.model.building.checks import SUM_TOLERANCE
from certimdp.model.errors import CertimdpError
from certimdp.model.limits import NAMES, Limits, declaring
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Problem, Support

MAX_SUPPORT = 20_000_000
Range = tuple[float, float]
KnownRows = Iterable[Sequence[Any]]


def range_of(given: Any, name: str) -> Range:
    """What the user gave for `name`, checked."""
    try:
        low, high = map(float, given)
        if low <= high and isfinite(high - low):
            return low, high
    except (TypeError, ValueError):
        pass
    raise CertimdpError(f"{name} must be two finite numbers (low, high), not {given!r}.")


def _nothing(*_: object) -> None:
    return None


def needs_next_state(function: Callable[..., Any]) -> bool:
    try:
        signature(function).bind(None, None)
    except TypeError:
        return True
    return False


class Compiler:
    """Asks the user's functions about one pair after another."""

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        self.problem, self.space = problem, problem.space
        known = given.get("known")
        if isinstance(known, Mapping):
            table = known
            for key in table:
                if not (isinstance(key, tuple) and len(key) == 2):
                    raise CertimdpError(f"A key of known is (state, action), not {key!r}.")
                self.space.pair(*key)
            given = {**given, "known": lambda *pair: table.get(pair)}
        functions: dict[str, Any] = {k: v for k, v in given.items() if v is not None}
        self.limits = {name: functions.pop(name, None) for name in NAMES}
        for name, function in functions.items():
            if not callable(function):
                raise CertimdpError(f"{name} must be a function of the state and the action.")
        self.successors = functions.get("successors", _nothing)
        self.rewards = functions.get("rewards", _nothing)
        self.known = functions.get("known", _nothing)
        self.by_successor = needs_next_state(self.rewards)
        self.everywhere = range(self.space.n_states + problem.episodic)
        if self.by_successor and self.successors is _nothing:
            _limit(self.space.n_pairs * len(self.everywhere))
        self.support: list[tuple[int, int, float, float]] = []
        self.exact: list[tuple[int, int, float, float]] = []
        self.landings: list[int] = []
        self.durations: list[float] = []
        self.listed = self.priced = 0

    def knowledge(self) -> Knowledge:
        n_pairs, ranges = self.space.n_pairs, []
        for pair in range(n_pairs):
            with declaring(self.space, pair):
                ranges.append(self._add(pair, *self.space.labels(pair)))
            _limit(len(self.support))
        owners, *support = _columns(self.support)
        known, successors, probabilities, rewards = _columns(self.exact)
        landings = np.array(self.landings, np.int64) if self.problem.episodic else None
        durations = np.array(self.durations) if self.problem.duration_range else None
        exact = Outcomes(
            indptr_of(known, n_pairs), successors, probabilities, rewards, durations, landings
        )
        statements = tuple(
            f"The {what} declared for {count:,} of the {n_pairs:,} pairs are right."
            for what, count in (
                ("possible successors", self.listed),
                ("rewards", self.priced),
                ("exact probabilities and rewards", len(np.unique(known))),
            )
            if count
        )
        low, high = np.array(ranges).T.copy()
        rows = Support(indptr_of(owners, n_pairs), *support)
        limits = Limits.of(self.space, self.limits, np.diff(exact.indptr) > 0)
        statements += tuple(limits.statements()) if limits else ()
        return Knowledge(low, high, rows, exact, statements, limits)

    def _add(self, pair: int, state: Any, action: Any) -> Range:
        """Record one pair's declarations, and return the range of its reward."""
        listed, known = self.successors(state, action), self.known(state, action)
        self.listed += listed is not None
        goals = self.everywhere if listed is None else sorted(set(map(self._number, listed)))
        if not goals:
            raise CertimdpError("No successor is possible. Return None to allow any.")
        if self.by_successor:
            states, end = self.space.states, self.space.end
            said = [self.rewards(state, action, None if g == end else states[g]) for g in goals]
            self.priced += any(reward is not None for reward in said)
            ranges = dict(zip(goals, map(self._reward_range, said), strict=True))
        else:
            reward = self.rewards(state, action)
            self.priced += reward is not None
            if listed is None and known is None:
                return self._reward_range(reward)
            ranges = dict.fromkeys(goals, self._reward_range(reward))
        if known is not None:
            ranges = self._add_known(pair, known, ranges)
        self.support.extend((pair, goal, *ranges[goal]) for goal in sorted(ranges))
        return min(low for low, _ in ranges.values()), max(high for _, high in ranges.values())

    def _add_known(self, pair: int, rows: KnownRows, allowed: dict[int, Range]) -> dict[int, Range]:
        """Record a pair's exact rows, and return the reward range on the way to each successor."""
        merged: dict[tuple[int, float, int, float], float] = {}
        for successor, probability, reward, *ended in rows:
            duration = self._duration(ended)
            if not probability >= 0:
                raise CertimdpError(f"A probability is {probability!r}. Correct it.")
            landing = self.space.states.find(successor) if any(ended) else None
            goal = self._number(successor, any(ended))
            key = goal, float(reward), -1 if landing is None else landing, duration
            if probability > 0:
                merged[key] = merged.get(key, 0.0) + float(probability)
        mass = sum(merged.values())
        if abs(mass - 1) > SUM_TOLERANCE:
            raise CertimdpError(f"The probabilities sum to {mass:.12g}. Make them sum to 1.")
        ranges: dict[int, Range] = {}
        for (goal, reward, landing, duration), probability in sorted(merged.items()):
            if goal not in allowed or not allowed[goal][0] <= reward <= allowed[goal][1]:
                raise CertimdpError(
                    f"The known row with reward {reward!r} contradicts reward_range, successors "
                    "or rewards. Correct one of them. In successors, a termination is None."
                )
            ranges[goal] = ranges.get(goal, (reward,))[0], reward
            self.exact.append((pair, goal, probability / mass, reward))
            self.landings.append(landing)
            self.durations.append(duration)
        return ranges

    def _duration(self, rest: list[Any]) -> float:
        """Take the duration, if steps have one, from what follows the reward in a known row."""
        if (ends := self.problem.duration_range) is None:
            return 1.0
        if not rest or isinstance(rest[0], bool | np.bool_) or not ends[0] <= rest[0] <= ends[1]:
            raise CertimdpError(
                "Make each known row (next_state, probability, reward, duration), with a duration "
                "within duration_range."
            )
        return float(rest.pop(0))

    def _number(self, label: Hashable, ended: bool = False) -> int:
        if not ended and (label is not None or None in self.space.states):
            return self.space.state(label)
        if not self.problem.episodic:
            raise CertimdpError("An episode can end here. Pass episodic=True.")
        return self.space.end

    def _reward_range(self, reward: Any) -> Range:
        least, most = self.problem.reward_range
        if reward is None:
            return least, most
        low, high = range_of(
            reward if isinstance(reward, Iterable) else (reward, reward), "A reward"
        )
        if high < least or low > most:
            raise CertimdpError(f"The reward {reward!r} is outside reward_range. Widen that.")
        return max(low, least), min(high, most)


def _limit(entries: int) -> None:
    if entries > MAX_SUPPORT:
        raise CertimdpError(
            f"The declarations cover over {MAX_SUPPORT:,} transitions, which is the limit. "
            "Declare fewer successors, or rewards as a function of the state and action alone."
        )


def _columns(rows: list[tuple[int, int, float, float]]) -> tuple[Any, ...]:
    table = np.array(rows, float).reshape(-1, 4).T.copy()
    return table[0].astype(np.int64), table[1].astype(np.int64), table[2], table[3]
