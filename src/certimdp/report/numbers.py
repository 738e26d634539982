"""Numbers for people, rounded so that a printed bound is as true as the exact one."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from math import floor, inf, isfinite, log10


def _rounded(value: float, digits: int, direction: str) -> str:
    if not isfinite(value):
        return str(value)
    # The shortest decimal that reads back as the same float, so that 0.05 stays 0.05.
    number = Context(digits, direction).normalize(Decimal(repr(float(value) + 0.0)))
    return f"{number:f}" if -5 <= number.adjusted() < max(digits, 7) else f"{number:e}"


def at_most(value: float, digits: int = 3) -> str:
    """An upper bound, rounded up."""
    return _rounded(value, digits, ROUND_CEILING)


def at_least(value: float, digits: int = 3) -> str:
    """A lower bound, rounded down."""
    return _rounded(value, digits, ROUND_FLOOR)


def roughly(value: float) -> str:
    """An estimate."""
    return _rounded(value, 3, ROUND_HALF_EVEN)


def exact(value: float) -> str:
    """A number that the user gave, with all its digits."""
    return at_most(value, 17)


def interval(low: float, high: float, within: float = inf) -> str:
    """An interval rounded outward, with enough digits to show its width. It may lack an end.

    If it is no wider than `within`, neither is what is shown.
    """
    if low == high and not isfinite(low):
        return str(float(low))
    if not (isfinite(low) and isfinite(high)):
        above = f"at most {at_most(high)}" if isfinite(high) else "unknown"
        return f"at least {at_least(low)}" if isfinite(low) else above
    size, width = max(abs(low), abs(high)), high - low
    digits = 6
    if isfinite(width) and width > 0:
        digits = min(max(3, floor(log10(size)) - floor(log10(width)) + 2), 17)
    while width <= within and digits < 17 and _shown_width(low, high, digits) > within:
        digits += 1
    return " to ".join(dict.fromkeys([at_least(low, digits), at_most(high, digits)]))


def _shown_width(low: float, high: float, digits: int) -> float:
    return float(Decimal(at_most(high, digits)) - Decimal(at_least(low, digits)))


def confidence(delta: float) -> str:
    """1 - delta as a percentage, or spelt out where that would take too many digits."""
    if delta < 1e-6:
        return f"1 - {at_most(delta)}"
    return f"{(100 - 100 * Decimal(at_most(delta))).normalize():f}%"


def counted(number: int, noun: str) -> str:
    """`1 state`, `2,000 states`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
