"""From a history of shocks to samples, once it has passed the tests of independence."""

from collections.abc import Callable
from math import log
from numbers import Real
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.problem import Problem
from certimdp.model.rule import Rule
from certimdp.samples.draws import rule_of, tally_of
from certimdp.samples.markov import Column, find_dependence
from certimdp.samples.samples import Samples

CYCLES = 5, 6, 7, 12, 24  # Working weeks, the week, the months and the hours.
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
RICHER_STATE = (
    "Give each weekday, season or level its own distribution with depends_on, and a richer state "
    "that tells which one applies."
)


def samples_of(
    problem: Problem,
    keys: Ints,
    values: Ints,
    name: str,
    place: Callable[[int], str],
    weekdays: Ints | None = None,
) -> Samples:
    """From the key and the value of each draw, oldest first. `place` names a row in messages."""
    rule = rule_of(problem)
    shape = rule.n_keys, len(rule.values)
    draws = np.bincount(keys * shape[1] + values, minlength=shape[0] * shape[1]).reshape(shape)
    _refuse_dependence(rule, keys, values, name, place, weekdays)
    _refuse_copies(rule, keys, values, draws, name)
    return Samples(problem, tally_of(problem, draws))


def _refuse_dependence(
    rule: Rule,
    keys: Ints,
    values: Ints,
    name: str,
    place: Callable[[int], str],
    weekdays: Ints | None,
) -> None:
    outcomes: dict[str, Column] = {}
    before: dict[str, Column] = {}
    labels: dict[str, Any] = {"weekday": WEEKDAYS}
    for part, listed in _parts(rule.values).items():
        if all(isinstance(label, Real) for label in listed):
            column: Floats = np.array(listed, float)[values]
        else:
            labels[part] = labels[f"previous {part}"] = order = sorted(set(map(str, listed)))
            column = np.searchsorted(order, list(map(str, listed))).astype(float)[values]
        outcomes[part], before[f"previous {part}"] = column, np.append(np.nan, column[:-1])
    if weekdays is not None:
        before["weekday"] = weekdays
    for cycle in CYCLES:
        if weekdays is None or cycle > 7:
            before[f"place in a cycle of {cycle} draws"] = np.arange(len(keys)) % cycle + 1
    if (found := find_dependence(keys, outcomes, before)) is None:
        return
    remedy = f"It has a pattern. {RICHER_STATE}"
    if found.cause is None:
        remedy = (
            f"It has a trend or a season. Keep a later window in which nothing changed. Or: "
            f"{RICHER_STATE} If it was sorted, put it back in the order of time."
        )
    where = f"For {rule.keys[found.pair]!r}, " if rule.keys else "In it, "
    raise CertimdpError(
        f"{name} is not a series of independent draws, so a bound from it could be false. "
        f"{where}{found.words(labels, place(found.row))}. {remedy}"
    )


def _parts(values: Labels) -> dict[str, list[Any]]:
    """Each of several shocks on its own, by the number of the joint value."""
    if len({len(value) if isinstance(value, tuple) else 0 for value in values} - {0}) == 1 and all(
        isinstance(value, tuple) and value for value in values
    ):
        parts = zip(*values, strict=True)
        return {f"shock's part {i}": list(part) for i, part in enumerate(parts, 1)}
    return {"shock": list(values)}


def _refuse_copies(rule: Rule, keys: Ints, values: Ints, draws: Ints, name: str) -> None:
    """A history that was pasted after itself looks like more evidence, and is none."""
    for key in np.flatnonzero(draws.sum(axis=1) > 20).tolist():
        own = values[keys == key]
        surprise = -log(draws[key].max() / len(own))  # The least, of any one draw.
        periods = np.arange(1, len(own) // 2 + 1)
        for period in periods[len(own) % periods == 0].tolist():
            if surprise * (len(own) - period) > 30 and np.array_equal(own[period:], own[:-period]):
                raise CertimdpError(
                    f"{name} repeats the same {period:,} draws of {rule.describe(key)} "
                    f"{len(own) // period:,} times, and repeated draws make a false certificate. "
                    "Give each draw once."
                )
