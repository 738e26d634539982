"""The top of a report: what to do, and the few figures that it rests on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np

from certimdp.certificate.certificate import between
from certimdp.model.arrays import Floats
from certimdp.report import improvement, numbers, wording

if TYPE_CHECKING:
    from certimdp.results.result import Result


@dataclass(frozen=True)
class Advice:
    """`tone` is "go" for what is proved good, "wait" for what falls short, and else empty."""

    headline: str
    reason: str
    tone: str


@dataclass(frozen=True)
class Figure:
    """A proved number under its `name`. Only one that is `measured` takes units."""

    name: str
    value: str
    note: str
    measured: bool = True


def advice(result: "Result") -> Advice:
    """What the result means for the one who must decide."""
    if result.improvement is not None:
        return _against_baseline(result, *result.improvement)
    own, given, epsilon = wording.words(result), result.task.policy is not None, result.epsilon
    if result.loss_bound == 0:
        headline = "This policy is the best possible" if given else "Use this policy"
        return Advice(headline, "It is proved that no other policy does better.", "go")
    if own.is_vague(result.loss_bound) and not result.loss_bound <= (epsilon or 0):
        headline = "Too early to judge" if given else "The best guess so far"
        reason = "The samples prove little or nothing about how near the best this policy is."
        return Advice(headline, reason, "wait")
    reason = f"It {own.short.format(wording.in_units(result, _shortfall(result)))}."
    if epsilon is None:
        return Advice("How good this policy is" if given else "The best policy found", reason, "")
    asked = f"the {numbers.exact(epsilon)} that was asked for"
    if result.loss_bound <= epsilon:
        headline = "This policy is good enough" if given else "Use this policy"
        return Advice(headline, f"{reason} That is within {asked}.", "go")
    headline = "Not proved good enough" if given else "The best policy so far"
    return Advice(headline, f"{reason} That is not yet within {asked}.", "wait")


def _against_baseline(result: "Result", low: float, high: float) -> Advice:
    if not result.changes and result.task.policy is not None:
        where = " in every state that was met" * bool(low or high)
        return Advice("Nothing to change", f"This policy is the baseline{where}.", "")
    if not result.changes:
        return Advice("Keep the baseline", "The samples do not yet prove any change better.", "")
    reason = f"It is {improvement.headline(result)[0].lower()}{improvement.headline(result)[1:]}."
    if low >= 0:
        return Advice("Switch to this policy" if low else "It is safe to switch", reason, "go")
    if high <= 0:
        reason = reason if high else "This policy is proved no better."
        return Advice("Keep the baseline", reason.replace("It is", "This policy is"), "wait")
    return Advice("The samples do not settle whether to switch", reason, "wait")


def figures(result: "Result") -> Iterator[Figure]:
    """What the policy is worth, what it gains on the baseline, and what may be left to gain."""
    own, certificate = wording.words(result), result.certificate
    name = f"Expected {own.heading}" if own.paid else own.heading.capitalize()
    low, high = _covering(result, certificate.value_bounds)
    estimate = "" if own.is_vague(high - low) else _estimate(result)
    yield _worth(result, name, certificate.value_bounds, estimate)
    if result.improvement is not None and result.changes:
        yield _gain(result, *result.improvement)
    elif f"best {own.noun}" in wording.columns(result):
        yield _worth(result, "With the best policy", result.best_bounds.array, "")
    if wording.is_empty(own, result.loss_bound):
        yield Figure("Room to do better", "not known", "The samples set no limit yet.", False)
    elif result.loss_bound == 0:
        yield Figure("Room to do better", "none", "No other policy does better.", False)
    else:
        note = "The most that a better policy could still gain over this one. It may be nothing."
        yield Figure("Room to do better", _spaced(f"at most {_shortfall(result)}"), note)


def _shortfall(result: "Result") -> str:
    return wording.amount(wording.words(result), result.loss_bound, result.epsilon)


def _covering(result: "Result", bounds: Floats) -> tuple[float, float]:
    """The interval at the start, or else one that covers every state that has a choice to make."""
    if result.task.start is not None:
        return between(bounds, result.task.start)
    fixed = np.any([np.zeros(len(bounds), bool), *(x for x, _ in wording.words(result).fixed)], 0)
    bounds = bounds if fixed.all() else bounds[~fixed]
    return float(bounds[:, 0].min()), float(bounds[:, 1].max())


def _worth(result: "Result", name: str, bounds: Floats, estimate: str) -> Figure:
    own, (low, high) = wording.words(result), _covering(result, bounds)
    where = wording.origin(result)
    if result.task.start is None and (bounds != bounds[0]).any():
        where = "over all starting states; the last table has each one"
    note = f"{where[0].upper()}{where[1:]}. {estimate}"
    if not (isfinite(low) or isfinite(high)):
        return Figure(name, "not known", note, False)
    return Figure(name, _spaced(wording.interval(own, low, high, result.precision)), note)


def _estimate(result: "Result") -> str:
    """Left out where it would be that of another policy, or of no one state."""
    values, start = result.values.array, result.start
    if result.certificate.weights is not None or not np.isfinite(values).all():
        return ""
    if start is None and np.ptp(values) > 1e-6 * np.abs(values).max():
        return ""
    mean = sum(result.values[x] * weight for x, weight in start.items()) if start else values[0]
    return _spaced(f"Estimate, not a proof: {numbers.roughly(mean)}.")


def _gain(result: "Result", low: float, high: float) -> Figure:
    own, baseline = wording.words(result), result.baseline_bounds
    assert baseline is not None
    noun = "saving" if result.criterion.minimize and own.paid else "gain"
    today = wording.interval(own, *_covering(result, baseline.array))
    note = _spaced(f"The baseline's own {own.heading} is {today}.")
    if low > 0:
        most = f"It may be as much as {numbers.at_most(high)}. " if isfinite(high) else ""
        return Figure(f"Proved {noun}", _spaced(f"at least {numbers.at_least(low)}"), most + note)
    note = f"Below 0, the baseline is better. {note}" if low else note
    name, known = f"{noun.capitalize()} against the baseline", isfinite(low) or isfinite(high)
    return Figure(name, _spaced(numbers.interval(low, high)), note, known)


def _spaced(text: str) -> str:
    """With commas between the thousands of each long number."""
    return re.sub(r"(?<![\d.])\d{4,}", lambda digits: f"{int(digits[0]):,}", text)
