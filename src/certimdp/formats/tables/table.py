"""The one reader of tables, in whatever shape people save them."""

from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from certimdp.formats.files import PathLike, kind_of, undecodable
from certimdp.formats.tables import sources
from certimdp.formats.tables.coding import Cells, blanks, cell_at, side_by_side, text_of
from certimdp.formats.tables.columns import NUMERIC, Columns, in_percent
from certimdp.formats.tables.delimited import from_text
from certimdp.formats.tables.ignored import glimpse, in_brief
from certimdp.formats.tables.margins import TOTAL, margins
from certimdp.formats.tables.numbers import (
    CURRENCY,
    decimal_mark,
    doubtful,
    parse_flag,
    parse_number,
    shows_thousands,
)
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.cells import Matcher
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space

Tabular: TypeAlias = PathLike | pd.DataFrame


class Table:
    """Columns by role, without the margins. Every complaint names the file and the line."""

    def __init__(self, sheet: sources.Sheet, wanted: Columns | None = None) -> None:
        self.name = sheet.name
        self.costs = bool(
            wanted and "reward" in sheet.positions and wanted.are_costs(sheet.title("reward"))
        )
        self._sheet = sheet
        columns = side_by_side(self._encode, sheet.positions)
        self._columns = dict(zip(sheet.positions, columns, strict=True))
        self.rows: Ints | range = range(len(sheet.body))
        skipped = margins(sheet, self._columns)
        self._drop(wanted.margins(sheet.body, skipped) if wanted else skipped)
        if not len(self):
            raise CertimdpError(f"{self.name} has no rows below its header.")
        self.ends_in_totals = self._ends_in_totals()
        self._refuse_shifted_rows()
        self._ignored = {
            name: in_brief(sheet.body.iloc[:, i])
            for i, title in enumerate(sheet.header)
            if i not in sheet.positions.values() and (name := str(title).strip())
        }
        self._sheet = replace(sheet, body=None)  # The raw cells are the bulk of the memory.

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, role: str) -> bool:
        return role in self._columns

    @property
    def unused(self) -> list[str]:
        """The names of the columns that play no role."""
        return list(self._ignored)

    def glimpse(self, name: str, rows: Ints) -> set[str]:
        """The distinct cells of an unused column in some rows. Of a text file, their initials."""
        rows = rows if isinstance(self._kept, slice) else self._kept[rows]
        return glimpse(self._ignored[name], rows) if name in self._ignored else {""}

    def place(self, row: int) -> str:
        """A row as the user finds it, such as `line 12`."""
        return f"{self._sheet.unit} {self._sheet.first + self.rows[row]}"

    def error(self, row: int, complaint: str) -> CertimdpError:
        return CertimdpError(f"{self.name}, {self.place(row)}: {complaint}")

    def refuse(self, wrong: Bools, complaint: str) -> None:
        """Raise at the first `wrong` row, if there is one."""
        if wrong.any():
            raise self.error(int(wrong.argmax()), complaint)

    def cell(self, role: str, row: int) -> Any:
        """One cell as it was written."""
        return cell_at(self._columns[role], row)

    def blank(self, role: str) -> Bools:
        return blanks(self._columns[role])

    def cells(self, role: str, needed: Bools | bool = True) -> Cells:
        """A column of labels, which may be blank only in rows that are not `needed`."""
        column = self._columns[role]
        assert isinstance(column, Cells)
        self._refuse_blanks(role, needed)
        return column

    def numbers(self, role: str, needed: Bools | bool = True) -> Floats:
        """A column of numbers, finite in every row that is `needed`."""
        column = self._columns[role]
        if isinstance(column, Cells):
            column = column.spread(self._parsed(role, column))
        finite = np.isfinite(column)
        if not finite.all() and (wrong := ~finite & needed).any():
            self._refuse_blanks(role, needed)
            row = int(wrong.argmax())
            cell = self.cell(role, row)
            if cell == self._sheet.title(role):
                raise self.error(
                    row,
                    "the header comes again. Remove it; or if the file holds several models, "
                    "give each its own.",
                )
            doubt = "may have a thousands separator" if doubtful(cell) else "is not a finite number"
            raise self.error(
                row,
                f"the {role} {cell!r} {doubt}. Write it like -1234{self._mark or '.'}5, with no "
                "unit or thousands separator, and one decimal mark throughout the file.",
            )
        percents = role == "probability" and in_percent(self._sheet.title(role))
        return column / 100 if percents and (column > 1).any() else column

    def flags(self, role: str) -> Bools:
        """A column of true and false. A blank, or a missing column, is false."""
        if role not in self:
            return np.zeros(len(self), bool)
        cells = self.cells(role, needed=False)
        meanings = np.array(list(map(parse_flag, cells.values)), np.int8)
        flags = cells.spread(meanings)
        if flags.min() < 0:
            row = int(flags.argmin())
            raise self.error(row, f"{role} is {self.cell(role, row)!r}. Write true or false.")
        return flags.view(bool)

    def match(self, role: str, labels: Labels, needed: Bools | bool = True) -> Ints:
        """Each row's number among known `labels`; -1 where it is unknown and not `needed`."""
        cells, matcher = self.cells(role, needed), Matcher(labels)
        found = [None if value == "" else matcher.find(value) for value in cells.values]
        numbers = cells.spread(np.array([-1 if n is None else n for n in found], np.int32))
        if (unknown := (numbers < 0) & needed).any():
            row = int(unknown.argmax())
            raise self.error(
                row,
                f"the {role} {self.cell(role, row)!r} is not among the {labels.kind}s, which are "
                f"{labels}. Correct it, or add it to them.",
            )
        return numbers

    def pairs(self, space: Space, needed: Bools | bool = True, states: Ints | None = None) -> Ints:
        """Each `needed` row's pair in `space`. Pass its `states` if they are numbered already."""
        states = self.match("state", space.states, needed) if states is None else states
        actions = self.match("action", space.actions, needed)
        known = space.state_of * len(space.actions) + space.action_ids
        pairs = states * np.int64(len(space.actions)) + actions
        if len(known) < space.n_states * len(space.actions) or (np.diff(known) < 0).any():
            pairs = pd.Index(known).get_indexer(pairs)
        if (unknown := (pairs < 0) & needed).any():
            row = int(unknown.argmax())
            state, own = space.states[states[row]], Labels(space.actions_in(states[row]))
            raise self.error(
                row,
                f"state {state!r} has no action {self.cell('action', row)!r}. "
                f"Its actions are {own}.",
            )
        return pairs

    def _ends_in_totals(self) -> bool:
        """Whether the last row is headed `Total`, as no other row is."""
        column, last = self._sheet.body.iloc[:, 0], self.rows[-1]
        headed = TOTAL.fullmatch(text_of(column.iloc[last])) is not None
        return headed and (column == column.iloc[last]).sum() == 1

    def _parsed(self, role: str, column: Cells) -> Floats:
        """The number in each distinct cell."""
        texts = [value for value in column.values if isinstance(value, str)]
        if len(currencies := set(CURRENCY.findall(" ".join(texts)))) > 1:
            raise CertimdpError(
                f"{self.name}: the {role} column mixes {sorted(currencies)}. Use one currency."
            )
        thousands = any(map(shows_thousands, texts))
        marks = (self._mark if isinstance(value, str) else "." for value in column.values)
        return np.array(list(map(parse_number, column.values, marks, repeat(thousands))))

    @cached_property
    def _mark(self) -> str | None:
        texts = (
            c.values for r, c in self._columns.items() if r in NUMERIC and isinstance(c, Cells)
        )
        return decimal_mark(chain.from_iterable(texts)) or self._sheet.mark

    def _encode(self, role: str) -> Cells | Floats:
        column = self._sheet.body.iloc[:, self._sheet.positions[role]]
        if role in NUMERIC and column.dtype.kind in "iuf":
            return column.astype(np.float64).to_numpy()
        try:
            return Cells.of(column)
        except TypeError:
            raise CertimdpError(
                f"{self.name}: the {role} column holds lists or arrays. Use tuples or text."
            ) from None
        except UnicodeError:
            raise undecodable(self.name) from None

    def _refuse_blanks(self, role: str, needed: Bools | bool) -> None:
        if self.blank(role).any():
            self.refuse(
                self.blank(role) & needed,
                f"the {role} is blank. Fill it in, also where it repeats the cell above; "
                "or if the row is a total or a note, remove it.",
            )

    def _refuse_shifted_rows(self) -> None:
        """A cell too many, or between spaces one too few, moves the others to wrong columns."""
        body, width = self._sheet.body, len(self._sheet.header)
        for position in range(width, body.shape[1]):
            self.refuse(
                (body.iloc[:, position].to_numpy() != b"")[self._kept],
                "there are more cells than the header has columns. Put quotes around a label "
                "or a decimal number that holds the separator.",
            )
        if self._sheet.spaced:
            last = body.iloc[:, width - 1]
            self.refuse(
                (last.isna() | (last == b"")).to_numpy()[self._kept],
                "a cell is missing, and spaces do not show which. Separate them by commas.",
            )

    def _drop(self, skipped: Bools) -> None:
        self._kept: Ints | slice = slice(None)
        if skipped.any():
            self.rows = self._kept = kept = np.flatnonzero(~skipped)
            self._columns = {
                role: c.select(kept) if isinstance(c, Cells) else c[kept]
                for role, c in self._columns.items()
            }


def read_table(
    source: Tabular, columns: Columns, *, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Read a DataFrame, an `.xlsx` or `.parquet` file, or delimited text, compressed or not."""
    if isinstance(source, pd.DataFrame):
        return Table(sources.from_frame(source, columns), columns)
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        raise CertimdpError(f"A table is a path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source)
    match kind_of(path):
        case ".xlsx" | ".xlsm":
            return Table(sources.from_workbook(path, columns, sheet), columns)
        case ".parquet" | ".pq":
            return Table(sources.from_parquet(path, columns), columns)
        case ".xls" | ".ods":
            raise CertimdpError(f"Save {path} as .xlsx or .csv, which can be read.")
    return Table(from_text(path, columns, encoding), columns)
