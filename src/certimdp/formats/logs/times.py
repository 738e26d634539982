"""The dates and times of a log, as seconds."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from certimdp.formats.tables.columns import Columns
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Floats

TIME_ROLES = ("timestamp", "time", "date", "index")
DAY = 86_400.0
DATE = r"\d[-/.]\d{1,2}[-/.]\d|\d{4}-\d\d|\d{8}T\d|[^\W\d]{3}.*\d{4}|\d[- ][^\W\d]{3,}[- ]\d"
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?"
ZONE = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
ADVICE = "Write times like 2026-03-06 14:30, or add the columns `episode` and `step`."


@dataclass(frozen=True)
class LogColumns(Columns):
    """Times are slow to read, so they are read only where episode and step do not do as well."""

    def find(self, header: Sequence[object]) -> dict[str, list[int]]:
        found = super().find(header)
        if len(header) and str(header[0]).strip() in ("", "Unnamed: 0"):
            found.setdefault("index", [0])
        if found.keys() & {"next_state", "step", "timestamp", "time", "date"}:
            found.pop("index", None)
        named = [role for role in TIME_ROLES if self.names.get(role)]
        if named:
            unwanted = [] if "timestamp" in named else ["timestamp"]
        elif self.names.get("time", "") is None or {"episode", "step"} <= found.keys():
            unwanted = list(TIME_ROLES)
        else:
            unwanted = ["time", "date"] if "timestamp" in found else []
        return {
            role: positions[:1] if role in TIME_ROLES else positions
            for role, positions in found.items()
            if role not in unwanted
        }


@dataclass(frozen=True)
class Times:
    """Each row's time. If not `dated`, it might be a duration, or a clock that passes midnight."""

    role: str
    values: Floats
    dated: bool


def read_times(table: Table) -> Times | None:
    """The finest time that the columns give, with a date and a clock time added up."""
    if "index" in table:  # As pandas writes it, with dates or with mere row numbers.
        return times_in(table, "index") if re.search(DATE, str(table.cell("index", 0))) else None
    found = {role: times_in(table, role) for role in TIME_ROLES if role in table}
    time, date = found.get("timestamp", found.get("time")), found.get("date")
    if time is None or date is None or time.dated:
        return time or date
    if date.dated and ":" in str(table.cell(time.role, 0)):
        return Times(time.role, date.values + time.values, True)
    return date


def times_in(table: Table, role: str) -> Times:
    """One column as times. Each distinct cell is parsed once, by pandas."""
    cells = table.cells(role)
    texts = pd.Series(list(map(str, cells.values[:-1])), dtype=object)

    def refuse(wrong: Bools, complaint: str) -> None:
        if wrong.any():
            row = int((cells.codes == wrong.argmax()).argmax())
            raise table.error(row, f"the {role} {str(table.cell(role, row))!r} {complaint}")

    first = texts[:1]
    if first.str.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?").all():
        digits = "%Y%m%d%H%M%S"[: len(texts[0]) - 2]
        values, dated = _seconds(texts, format=digits), True
    elif np.isfinite(_numbers(first)).all():
        values = _numbers(texts)
        dated = bool(values.min() >= 1e8)  # Seconds since 1970, or a finer unit.
    elif first.str.fullmatch(CLOCK).all():
        values, dated = _seconds("1970-01-01 " + texts), False
    elif first.str.fullmatch(r"-?\d+ days?,? .*").all():
        values, dated = pd.to_timedelta(texts, "ns", "coerce").dt.total_seconds().to_numpy(), False
    else:
        refuse(~first.str.contains(DATE).to_numpy(bool), f"is not a date or a time. {ADVICE}")
        zoned = texts.str.contains(ZONE).to_numpy(bool)
        refuse(~zoned & zoned.any(), "has no time zone, but other rows have. Add it.")
        values, *others = _readings(texts)
        for other in others:
            refuse(
                np.argsort(np.argsort(values)) != np.argsort(np.argsort(other)),
                "may have the day or the month first, or the year, which changes the order. "
                + ADVICE,
            )
        dated = True
    refuse(~np.isfinite(values), f"cannot be read like the other times. {ADVICE}")
    return Times(role, cells.spread(np.append(values, np.nan)), dated)


def _readings(texts: pd.Series) -> list[Floats]:
    """The readings, day first or month first, that leave the fewest cells unread."""
    values = _seconds(texts, format="ISO8601")
    rest = texts[np.isnan(values)]
    if not len(rest):
        return [values]
    fields = rest.str.extract(r"(?<![\d:])(\d{1,2})[-/.](\d{1,2})[-/.]\d").astype(float).to_numpy()
    readings = []
    for day_first in (True, False) if np.isfinite(fields).any() else (False,):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            guess = guess_datetime_format(rest.iloc[0], dayfirst=day_first)
        own = _seconds(rest, format=guess) if guess else np.full(len(rest), np.nan)
        possible = ~(fields[:, int(day_first)] > 12)  # pandas would swap these silently.
        unread = np.isnan(own) & possible & possible.all()
        own[unread] = _seconds(rest[unread], dayfirst=day_first)
        reading = values.copy()
        reading[np.isnan(values)] = np.where(possible, own, np.nan)
        readings.append(reading)
    if re.match(r"\d\d[-/.]\d\d[-/.]\d\d(?!\d)", rest.iloc[0]):
        # Most such dates would do with the year first. That counts only if it brings them closer.
        reading = _seconds(("20" + texts).str.replace(r"^(\d+).(\d+).", r"\1-\2-", regex=True))
        if all(not np.ptp(other) <= np.ptp(reading) for other in readings):
            readings.append(reading)
    readings.sort(key=lambda reading: (np.isnan(reading).sum(), _unevenness(reading)))
    return [reading for reading in readings if np.isfinite(reading).all()] or readings[:1]


def _unevenness(values: Floats) -> float:
    strides = np.diff(np.unique(values[np.isfinite(values)]))
    return float(strides.max() / strides.min()) if len(strides) else 1.0


def _numbers(texts: pd.Series) -> Floats:
    return np.array(pd.to_numeric(texts.str.replace(",", "."), errors="coerce"), float)


def _seconds(texts: pd.Series, **how: Any) -> Floats:
    times = pd.to_datetime(texts, utc=True, errors="coerce", **({"format": "mixed"} | how))
    return np.array((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), float)
