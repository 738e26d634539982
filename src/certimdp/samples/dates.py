"""What the dates of a history show: draws that were given twice, or left out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.rule import Rule

DAY = 86_400.0
HOLIDAYS = 0.1  # The share of the days that may start a gap, whatever the values.


def seconds_of(history: Any) -> Floats | None:
    """Each draw's local time since 1970, if `history` is from pandas and indexed by dates."""
    kind = getattr(getattr(history, "index", None), "inferred_type", None)
    if kind not in ("datetime64", "datetime", "date", "period") or history.index.hasnans:
        return None
    from pandas import to_datetime

    index = history.index
    index = index.to_timestamp() if kind == "period" else to_datetime(index, utc=kind == "datetime")
    return np.array((index.tz_localize(None) - np.datetime64(0, "s")).total_seconds(), float)


def refuse_shared_times(
    name: str, place: Callable[[int], str], times: Floats, keys: Ints, escape: str
) -> None:
    """Rows of one date are more often parts of a draw, or copies, than draws of their own."""
    rows = np.lexsort((times, keys))
    again = (np.diff(times[rows]) == 0) & (np.diff(keys[rows]) == 0)
    if again.any():
        first, second = rows[again.argmax() :][:2].tolist()
        raise CertimdpError(
            f"{name}, {place(second)}: this row repeats the date of {place(first)}. Give one draw "
            "for each date: remove rows that are there twice, add up single orders, or keep one "
            f"product. If each row is an independent draw of the whole shock, {escape}."
        )


def refuse_missing_zeros(name: str, rule: Rule, days: Ints, values: Ints) -> None:
    """An export of orders has no row for a day without any."""
    zero, one, days = rule.values.find(0), rule.values.find(1), np.unique(days)
    if zero is None or (values == zero).any() or not (np.diff(days) == 1).any():
        return
    calendar = np.arange(days[0], days[-1] + 1)
    absent = ~np.isin(calendar[np.isin(calendar % 7, days % 7)], days)
    gaps = (absent[1:] > absent[:-1]).sum()
    if absent.sum() >= 5 and ((values == one).sum() >= 20 or gaps > HOLIDAYS * len(absent)):
        raise CertimdpError(
            f"{name} has no row for {absent.sum():,} of its days, and never shows a 0. If the "
            "shock was 0 on those days, add them: to leave them out makes a false certificate. If "
            "it cannot be 0, take 0 out of values."
        )
