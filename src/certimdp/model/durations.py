"""The declared range of durations, and the check of outcomes against it."""

from typing import Any

from certimdp.model.arrays import Floats, Ints
from certimdp.model.contradictions import ROUNDING, Contradiction
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem

UNDECLARED = (
    "has a column of durations. For an average per unit of time, declare the shortest and the "
    "longest possible with --duration-range LOW HIGH (duration_range=). To count steps, ignore the "
    'column with --column duration= (columns={"duration": None}).'
)


def duration_range_of(given: Any) -> tuple[float, float] | None:
    """What the user gave for `duration_range`, checked."""
    if given is None:
        return None
    try:
        low, high = map(float, given)
        if 0 <= low <= high and 1e-50 <= high <= 1e50:
            return low + 0.0, high  # Rates are divided by it, and -0.0 would turn their sign.
    except (TypeError, ValueError):
        pass
    raise CertimdpError(
        f"duration_range must be two numbers (low, high), with 0 <= low <= high and high from "
        f"1e-50 to 1e50, not {given!r}. Cut a wait that has no limit into steps that have one."
    )


def checked_durations(problem: Problem, pairs: Ints, durations: Floats | None) -> Floats | None:
    """As `checked_rewards`. There must be durations exactly if the problem declares their range."""
    if not len(pairs):
        return None
    if problem.duration_range is None and durations is None:
        return None
    if problem.duration_range is None:
        raise Contradiction("The outcomes have durations. Declare their duration_range.")
    if durations is None:
        raise Contradiction("The outcomes have no durations, though duration_range is declared.")
    low, high = problem.duration_range
    if low <= durations.min() and durations.max() <= high:
        return durations
    slack = ROUNDING * high
    if (wrong := ~((durations >= low - slack) & (durations <= high + slack))).any():
        at = int(wrong.argmax())
        raise Contradiction(
            f"At {problem.space.describe(pairs[at])}, the duration {float(durations[at])!r} is "
            f"outside the duration range ({low!r}, {high!r}). Widen duration_range to hold every "
            "duration that can occur. Cut a wait that has no limit into steps that have one.",
            at,
        )
    return durations.clip(low, high)
