"""Each criterion in plain words, for every medium. A new criterion is one more row of `WORDS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.space import Space
from certimdp.report.numbers import counted, exact
from certimdp.report.terminal import shortened

STATES_NAMED = 5
VAGUE = 0.5  # As a part of the range of all values.


@dataclass(frozen=True)
class Setting:
    """What the words need to know of a problem or a model."""

    space: Space
    reward_range: tuple[float, float]
    episodic: bool
    duration_range: tuple[float, float] | None = None

    @property
    def step_range(self) -> tuple[float, float]:
        """What a step can pay, the steps after the end included."""
        ends = [*self.reward_range, *[0.0] * self.episodic]
        return min(ends), max(ends)


@dataclass(frozen=True)
class Words:
    """How to speak of one criterion on one problem.

    Attributes:
        noun: One word for what a policy is worth.
        heading: The same for the head of a column, or an axis.
        measure: The same in full, for a sentence.
        limits: What every policy's value lies within before any sample.
        assumed: What a bound takes on trust about the rewards and the end of the process.
        remark: What a table of the policy leaves out.
        short: What a bound on the loss says of a policy, with `{}` for the bound.
        exact: Whether `limits` are free of rounding, so that no bound need be shown beyond them.
        paid: Whether rewards play a part.
        fixed: The states whose value the criterion itself sets, with that value.
    """

    noun: str
    heading: str
    measure: str
    limits: tuple[float, float]
    assumed: tuple[str, ...]
    remark: str = ""
    short: str = "falls at most {} short of the best policy"
    exact: bool = False
    paid: bool = True
    fixed: tuple[tuple[Bools, float], ...] = ()

    def is_vague(self, width: float) -> bool:
        """Whether a loss or an interval takes in so much that nobody could act on it."""
        return width == inf or width > VAGUE * (self.limits[1] - self.limits[0]) > 0


def words_of(criterion: Criterion, setting: Setting) -> Words:
    """The words for a resolved criterion."""
    kind = next(kind for kind in WORDS if isinstance(criterion, kind))
    words = WORDS[kind](criterion, setting)
    short = "costs at most {} more" if criterion.minimize else "earns at most {} less"
    return replace(words, short=f"{short} than the best policy") if words.paid else words


def payoff(criterion: Criterion) -> str:
    """What one step pays."""
    return "cost" if criterion.minimize else "reward"


def _discounted(criterion: Discounted, setting: Setting) -> Words:
    heading = f"discounted {payoff(criterion)}"
    measure = f"the expected {heading} (discount {exact(criterion.gamma)})"
    low, high = (end / (1 - criterion.gamma) for end in setting.step_range)
    return Words("value", heading, measure, (low, high), _paying(criterion, setting))


def _average(criterion: Average, setting: Setting) -> Words:
    heading = (
        f"average {payoff(criterion)} per {'unit of time' if setting.duration_range else 'step'}"
    )
    (low, high), (paid, ends) = setting.step_range, _paying(criterion, setting)
    if not setting.duration_range:
        return Words("gain", heading, f"the expected {heading}", (low, high), (paid, ends))
    shortest, longest = setting.duration_range
    low = low / longest if low >= 0 else low / shortest if shortest else -inf
    high = high / longest if high <= 0 else high / shortest if shortest else inf
    takes = f"Every step takes between {exact(shortest)} and {exact(longest)} units of time."
    return Words("gain", heading, f"the expected {heading}", (low, high), (paid, takes, ends))


def _horizon(criterion: FiniteHorizon, setting: Setting) -> Words:
    steps, discount = criterion.steps, criterion.discount
    heading = f"total {payoff(criterion)} of {counted(steps, 'step')}"
    details = [f"discount {exact(discount)}"] * (discount < 1)
    details += ["with terminal values"] * bool(criterion.terminal)
    measure = f"the expected {heading}" + (f" ({', '.join(details)})" if details else "")
    weight = steps if discount == 1 else (1 - discount**steps) / (1 - discount)
    last = np.append(criterion.terminal_values(setting.space), [0.0] * setting.episodic)
    last, (low, high) = discount**steps * last, setting.step_range
    limits = weight * low + float(last.min()), weight * high + float(last.max())
    remark = "Steps count from 0. policy.at(step) and --json give every step's actions."
    return Words("value", heading, measure, limits, _paying(criterion, setting), remark)


def _total(criterion: Total, setting: Setting) -> Words:
    heading, stops = f"total {payoff(criterion)}", criterion.until_mask(setting.space)
    measure = f"the expected {heading}"
    paid, ends = _paying(criterion, setting)
    if stops.any():
        measure += f" up to {_one_of(stops, setting.space)}"
        ends = ends if setting.episodic else "Nothing else ends the process."
    (low, high), (least, most) = setting.reward_range, criterion.return_range or (-inf, inf)
    limits = min(least, 0.0) if low < 0 else 0.0, max(most, 0.0) if high > 0 else 0.0
    words = Words(
        "total", heading, measure, limits, (paid, ends), exact=True, fixed=((stops, 0.0),)
    )
    if criterion.return_range is None:
        return words
    declared = (
        f"From any state and under any policy, the {heading} still to come is between "
        f"{exact(least)} and {exact(most)} (return_range)."
    )
    return replace(words, assumed=(paid, declared, ends))


def _reachability(criterion: Reachability, setting: Setting) -> Words:
    target, avoid = criterion.masks(setting.space)
    measure = f"the chance to reach {_one_of(target, setting.space)}"
    measure += f" before {_one_of(avoid, setting.space, 'any')}" if avoid.any() else ""
    ends = "An episode may end, and reaches nothing after its last step."
    assumed = (ends if setting.episodic else "No step ends the process.",)
    words = Words("chance", "chance to reach the target", measure, (0.0, 1.0), assumed)
    return replace(words, exact=True, paid=False, fixed=((target, 1.0), (avoid, 0.0)))


WORDS: dict[type, Callable[[Any, Setting], Words]] = {
    Discounted: _discounted,
    Average: _average,
    FiniteHorizon: _horizon,
    Total: _total,
    Reachability: _reachability,
}


def _paying(criterion: Criterion, setting: Setting) -> tuple[str, str]:
    low, high = map(exact, setting.reward_range)
    verb = "paid" if criterion.minimize else "earned"
    ends = f"An episode may end, and nothing is {verb} after that."
    return (
        f"Every {payoff(criterion)} is between {low} and {high}.",
        ends if setting.episodic else "The process never ends.",
    )


def _one_of(mask: Bools, space: Space, word: str = "one") -> str:
    """`state 3`, `one of the states 3, 4` or `one of 90 states (3, 4, 5, 6, 7, ...)`."""
    if not len(numbers := np.flatnonzero(mask)):
        return "a target, of which none was met"
    names = ", ".join(shortened(space.states[i], 40) for i in numbers[:STATES_NAMED].tolist())
    if len(numbers) > STATES_NAMED:
        return f"{word} of {len(numbers):,} states ({names}, ...)"
    return f"state {names}" if len(numbers) == 1 else f"{word} of the states {names}"
