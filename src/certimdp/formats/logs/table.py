"""One or several tables as one log."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certimdp.formats.tables.coding import Cells
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.cells import infer_labels


class Log(Table):
    """The rows of `parts`, end to end. Every complaint names the row's own file and line."""

    def __init__(self, parts: Sequence[Table], roles: Sequence[str]) -> None:
        self.parts, first = parts, parts[0]
        self.name = first.name if len(parts) == 1 else f"The log in {len(parts)} tables"
        self.costs = any(part.costs for part in parts)
        self._starts = np.cumsum([0, *map(len, parts)])
        self._chosen: Ints | slice = slice(None)
        self._cells: dict[str, Cells] = {}
        for part in parts:
            if part.ends_in_totals:
                raise part.error(len(part) - 1, "this looks like a row of totals. Remove it.")
            for role in (role for role in roles if (role in part) != (role in first)):
                has, lacks = (part, first) if role in part else (first, part)
                raise CertimdpError(
                    f"{has.name} has a column for the {role}, but {lacks.name} has none. Give "
                    "every table of a log the same columns."
                )

    def without(self, rows: Ints) -> Self:
        """The log with these rows left out."""
        log = copy(self)
        log._chosen, log._cells = np.delete(np.arange(self._starts[-1])[self._chosen], rows), {}
        vars(log).pop("files", None)
        return log

    def __len__(self) -> int:
        return int(self._starts[-1]) if isinstance(self._chosen, slice) else len(self._chosen)

    def __contains__(self, role: str) -> bool:
        return role in self.parts[0]

    @property
    def unused(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.unused))

    def glimpse(self, name: str, rows: Ints) -> set[str]:
        """The `rows` must rise."""
        rows = rows if isinstance(self._chosen, slice) else self._chosen[rows]
        shares = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        tables = zip(self.parts, shares, self._starts, strict=False)
        return {
            cell
            for part, own, start in tables
            if len(own)
            for cell in part.glimpse(name, own - start)
        }

    @cached_property
    def files(self) -> Ints:
        """The number of each row's table."""
        return np.repeat(np.arange(len(self.parts)), np.diff(self._starts))[self._chosen]

    def lines(self) -> Ints:
        """Each row's position in its table, counting empty rows."""
        return self._joined([np.asarray(part.rows) for part in self.parts])

    def place(self, row: int) -> str:
        part, own = self._locate(row)
        return part.place(own) if len(self.parts) == 1 else f"{part.name}, {part.place(own)}"

    def error(self, row: int, complaint: str) -> CertimdpError:
        part, own = self._locate(row)
        return part.error(own, complaint)

    def cell(self, role: str, row: int) -> Any:
        part, own = self._locate(row)
        return part.cell(role, own)

    def blank(self, role: str) -> Bools:
        if role in ("action", "next_state"):
            return self.cells(role, needed=False).blank
        return self._joined([part.blank(role) for part in self.parts])

    def flags(self, role: str) -> Bools:
        return self._joined([part.flags(role) for part in self.parts])

    def numbers(self, role: str, needed: Bools | bool = True) -> Floats:
        if role == "reward" and role not in self:
            return np.zeros(len(self))
        everywhere: Any = needed
        if not isinstance(self._chosen, slice) or len(self.parts) > 1:
            everywhere = np.zeros(self._starts[-1], bool)
            everywhere[self._chosen] = needed
        needs = np.split(everywhere, self._starts[1:-1]) if len(self.parts) > 1 else [everywhere]
        return self._joined([p.numbers(role, n) for p, n in zip(self.parts, needs, strict=True)])

    def cells(self, role: str, needed: Bools | bool = True) -> Cells:
        if role not in self._cells:
            cells = _end_to_end([part.cells(role, needed=False) for part in self.parts])
            cells = cells if isinstance(self._chosen, slice) else cells.select(self._chosen)
            self._cells[role] = self._without_nan(role, cells)
        cells = self._cells[role]
        if cells.blank.any() and (blank := cells.blank & needed).any():
            raise self.error(int(blank.argmax()), f"the {role} is blank. Fill it in.")
        return cells

    def labels(self, role: str) -> tuple[Ints, list[Any]]:
        """Each row's number among the distinct labels, where `7.0` is `7`; -1 for a blank."""
        cells, numbers = self.cells(role, needed=False), dict[Any, int]()
        if all(type(value) is int for value in cells.values[:-1]):
            return cells.codes, cells.values[:-1]
        found = [numbers.setdefault(x, len(numbers)) for x in infer_labels(cells.values[:-1])]
        if len(numbers) == len(found):
            return cells.codes, list(numbers)
        return cells.spread(np.array([*found, -1])), list(numbers)

    def _without_nan(self, role: str, cells: Cells) -> Cells:
        """Among numbers, `nan` is how programs write a missing next state or action."""
        if role not in ("action", "next_state"):
            return cells
        missing = np.array([value in ("nan", "NaN", "NAN") for value in cells.values])
        others = self.cells("state", needed=False).values[:-1] if role == "next_state" else []
        with suppress(ValueError, TypeError):
            if missing.any() and np.isfinite(np.array(others, float)).all():
                np.array(cells.values[:-1], float)
                codes = np.where(cells.spread(missing), -1, cells.codes)
                return replace(cells, codes=codes, blank=codes < 0).select(np.arange(len(codes)))
        return cells

    def _locate(self, row: int) -> tuple[Table, int]:
        row = row if isinstance(self._chosen, slice) else int(self._chosen[row])
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self.parts[number], row - int(self._starts[number])

    def _joined(self, columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return (columns[0] if len(columns) == 1 else np.concatenate(columns))[self._chosen]


def _end_to_end(columns: Sequence[Cells]) -> Cells:
    """If one table has text and another numbers, a label is the same as either."""
    if len(columns) == 1:
        return columns[0]
    values = [value for cells in columns for value in cells.values[:-1]]
    if any(isinstance(value, str) for value in values):
        values = list(map(str, values))
    numbers, distinct = pd.factorize(np.fromiter(values, object, len(values)))
    lookups = np.split(numbers, np.cumsum([len(cells.values) - 1 for cells in columns])[:-1])
    spread = (c.spread(np.append(own, -1)) for c, own in zip(columns, lookups, strict=True))
    codes = np.concatenate(list(spread))
    return Cells(codes, [*distinct, ""], codes < 0)
