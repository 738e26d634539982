"""A decision problem whose rule is known, and whose shock has unknown chances."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from inspect import signature
from math import inf
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP, SUM_TOLERANCE
from certimdp.model.naming.labels import Labels, ordered
from certimdp.model.problem import Problem
from certimdp.model.rule import Rule, as_label
from certimdp.model.space import Actions
from certimdp.samples.dates import DAY, refuse_shared_times, seconds_of
from certimdp.samples.history import parts_of, samples_of
from certimdp.samples.samples import Samples
from certimdp.simulation.shocks.drawing import ShockSimulator, refuse_resampling
from certimdp.simulation.shocks.purity import keys_of
from certimdp.simulation.shocks.tabulating import tabulate
from certimdp.simulation.shocks.transitions import Transition
from certimdp.simulation.simulator import Simulator


class Shocks:
    """A known rule driven by a random shock, such as demand. One draw informs every pair.

    The rule is tabulated at once, for up to 5e7 pairs times values.

    Args:
        transition: `transition(state, action, value)` returns `(next_state, reward)`, with no
            randomness of its own. A numba function is tabulated in a compiled loop.
        values: Every value that the shock can take. A tuple holds several shocks at once.
        actions: The actions, or a function from a state to its actions.
        states: Every state.
        start: In place of `states`, a state or a list of them, from which the rest are found.
        depends_on: `f(state, action)` is a key, and each key has its own distribution.
        episodic: `transition` returns `(next_state, reward, terminated)`.
        batch: `transition` takes all the values as an array, or as a tuple of arrays, and
            returns arrays.
    """

    def __init__(
        self,
        transition: Callable[..., Any],
        *,
        values: Iterable[Hashable],
        actions: Actions,
        states: Iterable[Hashable] | None = None,
        start: Any = None,
        depends_on: Callable[[Any, Any], Hashable] | None = None,
        episodic: bool = False,
        batch: bool = False,
    ) -> None:
        _require_function("transition", transition, "state, action, value")
        if depends_on is not None:
            _require_function("depends_on", depends_on, "state, action")
        if (states is None) == (start is None):
            raise CertimdpError("Give either states=, or start= to find them from a first state.")
        self.transition, self.depends_on = transition, depends_on
        listed, starts = _labels(values, "value"), start
        if not isinstance(start, list | set | range | Mapping):
            starts = [start]
        roots = _labels(starts if states is None else states, "state")
        calls = Transition(transition, listed, bool(episodic), bool(batch))
        space, successors, rewards, ended = tabulate(calls, roots, actions, start is None)
        keys = keys_of(space, depends_on)
        self.rule = Rule(listed, *keys, successors, rewards, ended if episodic else None)
        limits = float(rewards.min()), float(rewards.max())
        self.problem = Problem(space, limits, bool(episodic), rule=self.rule)

    def observe(self, history: Any) -> Samples:
        """Samples from past shocks, oldest first: a list, an array or a Series.

        With `depends_on`, give a mapping from each key to its own history. A history that shows a
        trend, a cycle or dependence between draws is refused. An index of dates gives the order.
        """
        given = self._by_key(history, "history")
        parts = [self._numbered(key, own) for key, own in given]
        if not sum(sizes := list(map(len, parts))):
            raise CertimdpError("The history is empty. Give it at least one draw.")
        keys, values = np.repeat([key for key, _ in given], sizes), np.concatenate(parts)
        places, days = np.concatenate([np.arange(size) for size in sizes]), None

        def place(row: int) -> str:
            return f"entry {places[row]}"

        dates = [found for _, own in given if (found := seconds_of(own)) is not None]
        if sum(map(len, dates)) == len(keys):
            times = np.concatenate(dates)
            refuse_shared_times("The history", place, times, keys, "pass history.to_numpy()")
            rows = np.lexsort((times, keys))
            keys, values, places = keys[rows], values[rows], places[rows]
            days = (times[rows] // DAY).astype(np.int64)
        return samples_of(self.problem, keys, values, "The history", place, days)

    def simulator(self, draw: Callable[..., Any]) -> Simulator:
        """A simulator for `learn`, whose calls are `draw(rng)`, or `draw(key, rng)`."""
        _require_function("draw", draw, "key, rng" if self.rule.keys else "rng")
        refuse_resampling(draw, self.rule)
        return ShockSimulator(self, draw)

    def model(self, probabilities: Any) -> MDP:
        """The exact model, from a mapping of values to their chances, or the chances in order.

        With `depends_on`, give a mapping from each key to those.
        """
        given = dict(self._by_key(probabilities, "probabilities"))
        for key in sorted(set(range(self.rule.n_keys)) - given.keys())[:1]:
            raise CertimdpError(f"Give the probabilities of {self.rule.describe(key)} too.")
        rows = [self._chances(key, given[key]) for key in range(self.rule.n_keys)]
        return self.rule.model(self.problem.space, np.array(rows))

    @property
    def states(self) -> Labels:
        return self.problem.space.states

    @property
    def values(self) -> Labels:
        return self.rule.values

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.problem.reward_range

    def __repr__(self) -> str:
        space, values = self.problem.space, len(self.values)
        return f"<Shocks: {space.n_states:,} states, {space.n_pairs:,} pairs, {values:,} values>"

    def _by_key(self, given: Any, name: str) -> list[tuple[int, Any]]:
        if not self.rule.keys:
            return [(0, given)]
        if not isinstance(given, Mapping):
            raise CertimdpError(
                f"With depends_on, give a mapping from each key to its {name}, not a "
                f"{type(given).__name__}. The keys are {self.rule.keys}."
            )
        return [(self.rule.key(key), own) for key, own in given.items()]

    def _numbered(self, key: int, history: Any) -> Ints:
        rule, refused = self.rule, str | bytes | PathLike | Mapping | Set
        if isinstance(history, refused) or not isinstance(history, Iterable):
            raise CertimdpError(
                f"A history is a list, an array or a Series of the draws in their order, not a "
                f"{type(history).__name__}. For a file, use read_history(path, shocks)."
            )
        if len(getattr(history, "columns", ())) > len(parts_of(rule.values)):
            raise CertimdpError(
                "The DataFrame has more columns than there are shocks. Pass the shock's column, "
                "or use read_history(frame, shocks), which also reads the dates."
            )
        if hasattr(history, "shape"):
            if hasattr(history, "to_numpy"):
                history = history.to_numpy(object, na_value=None)
            single = history.shape[1:] == (1,) and not isinstance(rule.values[0], tuple)
            history = (history[:, 0] if single else history).tolist()
        numbers = rule.numbers(draws := list(history))
        for entry in np.flatnonzero(numbers < 0)[:1].tolist():
            where = f"Entry {entry} of the history" + f" of {rule.describe(key)}" * bool(rule.keys)
            if _is_blank(as_label(draws[entry])):
                raise CertimdpError(
                    f"{where} is blank. Fill it in. Remove it only if its being missing had "
                    "nothing to do with its value: a day with no demand is a 0."
                )
            raise CertimdpError(f"{where} is {rule.unlisted(draws[entry])}")
        return numbers

    def _chances(self, key: int, given: Any) -> Floats:
        rule, name = self.rule, f"The probabilities of {self.rule.describe(key)}"
        if hasattr(given, "items"):
            items = list(given.items())
        elif isinstance(given, Iterable) and len(given := list(given)) == len(rule.values):
            items = list(zip(rule.values, given, strict=True))
        else:
            raise CertimdpError(f"{name} are a mapping by value, or one for each value in order.")
        chances, numbers = np.zeros(len(rule.values)), rule.numbers([value for value, _ in items])
        for number, (value, chance) in zip(numbers, items, strict=True):
            if number < 0:
                raise CertimdpError(f"{name} name {rule.unlisted(value)}")
            if not isinstance(chance, Real) or not 0 <= float(chance) < inf:
                raise CertimdpError(f"{name} give {value!r} the chance {chance!r}. Use 0 to 1.")
            chances[number] += chance
        if abs(chances.sum() - 1) > SUM_TOLERANCE:
            raise CertimdpError(
                f"{name} sum to {chances.sum():.12g}. Make that 1: the largest value can take "
                "the whole tail."
            )
        return chances / chances.sum()


def _require_function(name: str, function: Any, parameters: str) -> None:
    try:
        signature(function).bind(*parameters.split(", "))
    except TypeError:
        raise CertimdpError(
            f"{name} must be a function {name}({parameters}), not {function!r}."
        ) from None
    except ValueError:  # Some built-in functions have no signature.
        pass


def _labels(given: Any, kind: str) -> Labels:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise CertimdpError(f"{kind}s must be a collection such as range(5), not {given!r}.")
    labels = Labels(as_label(given) if isinstance(given, np.ndarray) else ordered(given), kind)
    if not labels:
        raise CertimdpError(f"There are no {kind}s. List at least one.")
    return labels


def _is_blank(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_blank, value))
    return value is None or str(value).strip() in ("", "nan", "<NA>", "NaT")
