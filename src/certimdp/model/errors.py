"""The error that bad input raises."""

from math import inf
from numbers import Integral, Real


class CertimdpError(ValueError):
    """The base of every error that bad input raises. The message says what to change."""


def refuse_maximising(costs: bool, minimize: bool) -> None:
    """Refuse the contradiction of maximising what was read as a cost."""
    if costs and not minimize:
        raise CertimdpError(
            "The rewards were read from a column of costs, and would be maximised. Add --minimize "
            "(minimize=True). If you do mean to maximise that column, read it with "
            "--column payoff=NAME (columns={'payoff': 'NAME'})."
        )


def require_between(name: str, value: object, low: float, high: float = inf) -> float:
    """Return `value` as a float if it lies strictly between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        allowed = f"above {low:g}" if high == inf else f"above {low:g} and below {high:g}"
        raise CertimdpError(f"{name} must be a finite number {allowed}, not {value!r}.")
    return float(value)


def as_whole(name: str, value: object, least: int) -> int:
    """`value` as an int, if it is a whole number from `least` up. 1e6 is one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise CertimdpError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)
