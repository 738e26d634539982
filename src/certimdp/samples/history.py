"""From a history of shocks to samples, once it has passed the tests of independence."""

from collections.abc import Callable, Sequence
from math import log
from numbers import Real
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.problem import Problem
from certimdp.samples.dates import refuse_missing_zeros
from certimdp.samples.draws import content_name, rule_of, tally_of
from certimdp.samples.markov import FALSE_ALARMS, Column, find_dependence
from certimdp.samples.patterns import find_pattern
from certimdp.samples.samples import Samples
from certimdp.samples.stretches import Stretches

WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
RICHER_STATE = (
    "each weekday, season or level its own distribution with depends_on, and a richer state that "
    "tells which one applies."
)
FOR_A_TREND = (
    "If it was sorted, put it back in the order of time. Else keep a later window in which nothing "
    f"changed, or give {RICHER_STATE}"
)


def samples_of(
    problem: Problem,
    keys: Ints,
    values: Ints,
    name: str,
    place: Callable[[int], str],
    days: Ints | None = None,
) -> Samples:
    """From the key and the value of each draw, oldest first, and its day since 1970 if known.

    `name` and `place` name the history and a row of it in messages.
    """
    rule = rule_of(problem)
    shape = rule.n_keys, len(rule.values)
    draws = np.bincount(keys * shape[1] + values, minlength=shape[0] * shape[1]).reshape(shape)
    rows_of = np.split(np.argsort(keys, kind="stable"), draws.sum(axis=1).cumsum()[:-1])
    if days is not None:
        refuse_missing_zeros(name, rule, days, values)
    columns, labels = _columns(rule.values, values)
    times = np.arange(len(keys)) if days is None or not np.diff(days).all() else days
    sources, found = {content_name(problem, draws)}, _pattern(rows_of, columns, times)
    for rows in () if found else filter(len, rows_of):
        stretches = Stretches(rule.values, values[rows])
        sources |= stretches.names()
        if copy := stretches.copy():
            raise CertimdpError(
                f"{name} has the same {copy[2]} draws from {place(rows[copy[0]])} on and from "
                f"{place(rows[copy[1]])} on, and repeated draws make a false certificate. Give "
                f"each draw once. If it is a true pattern, give {RICHER_STATE}"
            )
    if found := found or _dependence(keys, columns, labels, days, place):
        key, finding = found
        raise CertimdpError(
            f"{name} is not a series of independent draws, so a bound from it could be false. "
            f"{f'For {rule.keys[key]!r}' if rule.keys else 'In it'}, {finding}"
        )
    return Samples(problem, tally_of(problem, draws), frozenset(sources))


def parts_of(values: Labels) -> list[list[Any]]:
    """Each of several shocks on its own, by the number of the joint value."""
    widths = {len(value) if isinstance(value, tuple) else 0 for value in values}
    joint = len(widths) == 1 and min(widths) > 0
    return list(map(list, zip(*values, strict=True))) if joint else [list(values)]


def _columns(listed: Labels, values: Ints) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Each shock as numbers, by name, and the labels of those that are not numbers themselves."""
    parts, columns, labels = parts_of(listed), {}, {}
    for number, part in enumerate(parts, 1):
        name = f"shock's part {number}" if len(parts) > 1 else "shock"
        if all(isinstance(label, Real) for label in part):
            columns[name] = np.array(part, float)[values]
        else:
            texts, places = np.unique(list(map(str, part)), return_inverse=True)
            labels[name] = labels[f"previous {name}"] = texts.tolist()
            columns[name] = places[values].astype(float)
    return columns, labels


def _pattern(
    rows_of: Sequence[Ints], columns: dict[str, Floats], times: Ints
) -> tuple[int, str] | None:
    share = FALSE_ALARMS / (2 * len(rows_of) * len(columns))
    for key, rows in enumerate(rows_of):
        for name, column in columns.items() if len(rows) > 20 else ():
            if found := find_pattern(column[rows], times[rows], share):
                luck = f"Luck would show one with a chance below 1e-{int(found.nats / log(10))}."
                if found.cycle is None:
                    return key, f"the {name} has a trend. {luck} {FOR_A_TREND}"
                kind = "weekly" if found.cycle <= 7 else "seasonal"
                return key, (
                    f"the {name} has a {kind} pattern, with a cycle of {found.cycle}. {luck} "
                    f"Give {RICHER_STATE}"
                )
    return None


def _dependence(
    keys: Ints,
    columns: dict[str, Floats],
    labels: dict[str, Any],
    days: Ints | None,
    place: Callable[[int], str],
) -> tuple[int, str] | None:
    before: dict[str, Column] = {
        f"previous {name}": np.append(np.nan, column[:-1]) for name, column in columns.items()
    }
    if days is None:
        before["place in a week of 7 draws"] = np.arange(len(keys)) % 7 + 1
    else:
        before["weekday"] = (days + 3) % 7
    found = find_dependence(keys, columns, before, false_alarms=FALSE_ALARMS / 2)
    if found is None:
        return None
    evidence = found.words(labels | {"weekday": WEEKDAYS}, place(found.row))
    remedy = f"That is a pattern. Give {RICHER_STATE}"
    return found.pair, f"{evidence}. {remedy if found.cause else f'That is a trend. {FOR_A_TREND}'}"
