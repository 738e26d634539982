"""A history of shocks from a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature

import numpy as np
import pandas as pd

from certimdp.formats.logs.times import TIME_ROLES, LogColumns, Times, read_times
from certimdp.formats.tables.coding import text_of
from certimdp.formats.tables.columns import Columns, Names
from certimdp.formats.tables.margins import TOTAL
from certimdp.formats.tables.table import Table, Tabular, read_table
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.rule import Rule
from certimdp.samples.dates import DAY, refuse_shared_times, seconds_of
from certimdp.samples.history import parts_of, samples_of
from certimdp.samples.samples import Samples
from certimdp.simulation.shocks.shocks import Shocks

ORDER = (*TIME_ROLES, "step")
COUNTERS = re.compile(r"|day|week|month|year|n|no|id|index|row|unnamed: \d+", re.IGNORECASE)
NO_TITLE = re.compile(r"[\d\W_]*|[-+\d.]+[eE][-+]\d+|#.*|.*[,;\t|].*", re.DOTALL)
DATES = re.compile(r"(.*[\W_]|order|sales?|business)?(date|datum)([\W_].*)?|day|ds", re.IGNORECASE)
TALLIES = re.compile(
    r"counts?|freq|frequency|n|days|times|weight|share|proportion|prob|probability", re.IGNORECASE
)
FORECASTS = re.compile(r"[(\[].*(forecast|predict|plan|expect|estimat)", re.IGNORECASE)
NO_DATES = "leave out the dates with --column time= (columns={'time': None})"


@dataclass(frozen=True)
class HistoryColumns(LogColumns):
    """The shock's column has one of the `titles` or, if `by_place`, is the one left over."""

    titles: tuple[str, ...] = ()
    by_place: bool = False

    def find(self, header: Sequence[object]) -> dict[str, list[int]]:
        found, names = super().find(header), list(map(text_of, header))
        if found.keys().isdisjoint(TIME_ROLES) and self.names.get("time", "") is not None:
            for i in [i for i, name in enumerate(names) if DATES.fullmatch(name)][:1]:
                if names[i] not in self.names.values():
                    found["index"] = [i]  # Which is read only if it holds dates.
        actual = ["" if FORECASTS.search(name) else name for name in names]
        for title in self.titles if "shock" in self.required and "shock" not in self.names else ():
            found = Columns(("shock",), (), {"shock": title}).find(actual) | found
        missing = [role for role in self.required if role not in found and role not in self.names]
        taken = {i for own in found.values() for i in own}
        left = [i for i in range(len(names)) if i not in taken and names[i]]
        if not missing and (tallies := [i for i in left if TALLIES.fullmatch(names[i])]):
            found["count"] = tallies[:1]
        if len(left) > len(missing):
            left = [i for i in left if not COUNTERS.fullmatch(names[i])]
        unnamed = names[1:] == ["0"] and found.get("index") == [0]  # As pandas writes a Series.
        titled = unnamed or not any(NO_TITLE.fullmatch(names[i]) for i in left)
        if self.by_place and titled and len(left) == len(missing):
            found |= {role: [i] for role, i in zip(missing, left, strict=True)}
        return found

    def margins(self, body: pd.DataFrame, skipped: Bools) -> Bools:
        """A row with no shock between others is a missing draw. A last row of totals is no draw."""
        skipped, kept = skipped.copy(), np.flatnonzero(~skipped)
        if len(kept) < 2 or (len(kept) > 2 and (np.diff(kept) == 2).all()):
            return skipped
        for row in (kept[0] + np.flatnonzero(skipped[kept[0] : kept[-1]])).tolist():
            cells = list(map(text_of, body.iloc[row]))
            if not cells[0].startswith(("#", "//", "%", "--")) and (len(cells) == 1 or any(cells)):
                skipped[row] = False
                break
        skipped[kept[-1]] = bool(TOTAL.fullmatch(text_of(body.iloc[kept[-1], 0])))
        return skipped


def read_history(
    source: Tabular,
    shocks: Shocks,
    *,
    columns: Names | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Samples:
    """`shocks.observe` for a table with a row per draw: a file, or a DataFrame.

    The shock's column is called `shock`, `demand`, `value` or as the transition's third parameter,
    or is the only other one. Several shocks have a column each, and `depends_on` needs a `key`. A
    `date` or a `step` gives the order.

    Args:
        columns: Your own names, by role: "shock" (or "shock1", "shock2", ...), "key" and "date".
    """
    if not isinstance(shocks, Shocks):
        raise CertimdpError(f"A history is read for Shocks, not for a {type(shocks).__name__}.")
    if isinstance(source, pd.DataFrame) and seconds_of(source) is not None:
        source = source.rename_axis(source.index.name or "date")
    rule, table = shocks.rule, _table(source, shocks, dict(columns or {}), sheet, encoding)
    keys = table.match("key", rule.keys) if rule.keys else np.zeros(len(table), np.int64)
    values, times = _values(table, rule), read_times(table)
    if times is None and "step" in table:
        times = Times("step", table.numbers("step"), dated=False)
    rows, days = np.arange(len(table)), None
    if times is not None and not times.dated:
        _refuse_repeats(table, times.values, keys, values)
    if times is None or not times.dated:
        _refuse_tally(table, keys * len(rule.values) + values)
    else:
        refuse_shared_times(table.name, table.place, times.values, keys, NO_DATES)
        rows = np.argsort(times.values, kind="stable")
        days = (times.values[rows] // DAY).astype(np.int64)
    keys, values = keys[rows].astype(np.int64), values[rows]
    return samples_of(
        shocks.problem, keys, values, table.name, lambda i: table.place(rows[i]), days
    )


def _table(
    source: Tabular, shocks: Shocks, names: Names, sheet: str | None, encoding: str | None
) -> Table:
    """By the first reading that finds its columns. If none does, the first one complains."""
    key, size = ("key",) * bool(shocks.rule.keys), len(parts_of(shocks.values))
    own = list(signature(shocks.transition).parameters)[2:3]
    titles = *(title for title in own if len(title) > 2), "demand", "value"
    layouts: list[tuple[str, ...]] = [("shock",)]
    if size > 1 and "shock" not in names:
        layouts.insert(0, tuple(f"shock{part + 1}" for part in range(size)))
    errors = []
    for by_place in False, True:
        for roles in layouts:
            try:
                wanted = HistoryColumns((*key, *roles), ORDER, names, titles, by_place)
                return read_table(source, wanted, sheet=sheet, encoding=encoding)
            except CertimdpError as error:
                errors.append(error)
    if "there is no column 'shock" in str(errors[0]):
        raise CertimdpError(f"{errors[0]} If the table has no header, add a line that names it.")
    raise errors[0]


def _values(table: Table, rule: Rule) -> Ints:
    if "shock" in table:
        return table.match("shock", rule.values)
    columns = []
    for part, listed in enumerate(parts_of(rule.values), 1):
        labels = Labels(dict.fromkeys(listed), "value")
        columns.append([labels[i] for i in table.match(f"shock{part}", labels).tolist()])
    values = rule.numbers(draws := list(zip(*columns, strict=True)))
    for row in np.flatnonzero(values < 0)[:1].tolist():
        raise table.error(row, f"the shocks are {rule.unlisted(draws[row])}")
    return values


def _refuse_repeats(table: Table, times: Floats, keys: Ints, values: Ints) -> None:
    """Several draws may share a step, but if all such are equal, they are one draw given twice."""
    rows = np.lexsort((times, keys))
    again = (np.diff(times[rows]) == 0) & (np.diff(keys[rows]) == 0)
    if again.any() and not np.diff(values[rows])[again].any() and np.ptp(values):
        first, second = rows[again.argmax() :][:2].tolist()
        raise table.error(
            second,
            f"this row repeats {table.place(first)}, and repeated draws make a false certificate. "
            "Give each draw once.",
        )


def _refuse_tally(table: Table, cells: Ints) -> None:
    """A table of frequencies has each value once, whatever its chance."""
    if "count" in table and len(np.unique(cells)) == len(cells) > 1:
        raise CertimdpError(
            f"{table.name} looks like a table of how often each value came, and a history has a "
            "row for each draw. Give the draws in the order of time, so that they can be tested."
        )
