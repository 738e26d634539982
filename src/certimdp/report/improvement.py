"""What is proved against a baseline, in plain sentences."""

from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING, Any

from certimdp.report import numbers, wording
from certimdp.report.met import shown_order
from certimdp.report.numbers import at_least, confidence, counted

if TYPE_CHECKING:
    from certimdp.results.result import Result


def headline(result: "Result") -> str:
    """Whether the policy is proved better than the baseline. Empty if there is none."""
    if result.improvement is None:
        return ""
    low, high = result.improvement
    if not result.changes and (low or high):
        return "The same as the baseline in every state that was met"
    if not result.changes:
        given = result.task.policy is not None
        return "The same as the baseline" if given else "Keep the baseline: no change is proved yet"
    if low > 0:
        return f"Better than the baseline by at least {wording.in_units(result, at_least(low))}"
    if high < 0:
        return f"Worse than the baseline by at least {wording.in_units(result, at_least(-high))}"
    return "No worse than the baseline" if low == 0 else "Not proved better than the baseline"


def sentence(result: "Result") -> str:
    """The interval on the improvement."""
    if result.improvement is None or not (result.changes or any(result.improvement)):
        return ""
    own, (low, high) = wording.words(result), result.improvement
    if not (isfinite(low) or isfinite(high)):
        return "The samples set no limit yet on how far the two differ."
    change = "lowers" if result.criterion.minimize else "raises"
    where = "in every state" if result.task.start is None else wording.origin(result)
    differs = f"It acts differently in {counted(len(result.changes), 'state')}."
    return (
        f"With probability at least {confidence(result.delta)}, a change from the baseline to this "
        f"policy {change} {own.measure} by {numbers.interval(low, high)}, {where}. "
        + (differs if result.changes else "It may act differently in states that were never met.")
    )


def changes(result: "Result") -> Iterator[tuple[Any, ...]]:
    """Each state that changes, the baseline's action there, and the policy's.

    Where both are randomised, only the actions whose chances differ are named.
    """
    baseline, policy = result.baseline, result.policy
    changed, space = set(result.changes), policy.space
    for state in filter(changed.__contains__, map(space.states.__getitem__, shown_order(space))):
        assert baseline is not None
        number, old, new = policy.space.state(state), baseline[state], policy[state]
        if isinstance(old, dict) and isinstance(new, dict) and min(len(old), len(new)) > 1:
            moved = [x for x in new | old if abs(old.get(x, 0) - new.get(x, 0)) > 1e-9] or [*new]
            yield state, *(wording.shares({x: y.get(x, 0) for x in moved}) for y in (old, new))
        else:
            yield state, wording.action(baseline, number), wording.action(policy, number)
