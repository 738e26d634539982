"""From a workbook, a Parquet file or a DataFrame to the columns that a reader wants."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from certimdp.formats.files import reading
from certimdp.formats.tables.columns import NUMERIC, Columns
from certimdp.model.errors import CertimdpError

MAX_TITLE_ROWS = 100


@dataclass(frozen=True)
class Sheet:
    """The rows below a header. Row `i` is called `unit` number `first + i` in messages.

    `mark` is the decimal mark, where the file's form implies one. `typed` says that people
    edit such files, and so may have commented rows out. `spaced` says that spaces separate cells.
    """

    name: str
    header: Sequence[Any]
    body: pd.DataFrame
    positions: dict[str, int]
    unit: str = "row"
    first: int = 1
    mark: str | None = "."
    typed: bool = True
    spaced: bool = False

    @property
    def first_role(self) -> str | None:
        """The role of the first column, where comments, totals and notes start."""
        return next((role for role, i in self.positions.items() if i == 0), None)

    def title(self, role: str) -> str:
        """The name of a role's column."""
        return str(self.header[self.positions[role]]).strip()

    def error(self, row: int, complaint: str) -> CertimdpError:
        return CertimdpError(f"{self.name}, {self.unit} {self.first + row}: {complaint}")


def from_frame(frame: pd.DataFrame, columns: Columns, name: str = "The DataFrame") -> Sheet:
    """Named levels of the index count as columns."""
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = list(frame.columns)
    return Sheet(name, header, frame, columns.positions(header, name), first=0, typed=False)


def from_parquet(path: Path, columns: Columns) -> Sheet:
    with reading(path):
        try:
            frame = pd.read_parquet(path)
        except ValueError as error:
            raise CertimdpError(f"{path} is not a Parquet file: {error}") from None
    return from_frame(frame, columns, str(path))


def from_workbook(path: Path, columns: Columns, sheet: str | None) -> Sheet:
    """The named sheet, or the only one that has the columns."""
    with reading(path):
        try:
            book = pd.read_excel(
                _unmerged(path), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
        except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
            raise CertimdpError(f"{path} is not an xlsx workbook: {error}.") from None
    if sheet is not None and sheet not in book:
        raise CertimdpError(f"{path} has no sheet {sheet!r}. Its sheets are {list(book)}.")
    tops = {
        title: frame.head(MAX_TITLE_ROWS).to_numpy().tolist() or [[]]
        for title, frame in book.items()
        if sheet in (None, title)
    }
    rows = {title: likeliest_header(top, columns) for title, top in tops.items()}
    titles, headers = list(tops), [tops[title][row] for title, row in rows.items()]
    fitting = [t for t, header in zip(titles, headers, strict=True) if not columns.missing(header)]
    if len(fitting) > 1:
        raise CertimdpError(
            f"{path} holds several models or logs, in the sheets {fitting}. "
            "Choose one with --sheet (sheet=)."
        )
    best = likeliest_header(headers, columns)
    title, header, row = titles[best], headers[best], rows[titles[best]]
    name = f"{path}, sheet {title!r}"
    body, positions = book[title].iloc[row + 1 :].copy(), columns.positions(header, name)
    for role in positions.keys() - NUMERIC:  # A label is the same as a number and as text.
        body[positions[role]] = body[positions[role]].map(str, na_action="ignore")
    return Sheet(name, header, body, positions, first=row + 2)


def _unmerged(path: Path) -> Any:
    """The workbook, with the value of a cell that is merged over several rows in each of them."""
    from openpyxl import load_workbook

    book = load_workbook(BytesIO(path.read_bytes()), data_only=True, keep_links=False)
    for sheet in book.worksheets:
        for block in list(sheet.merged_cells.ranges):
            sheet.unmerge_cells(block.coord)
            value = sheet.cell(block.min_row, block.min_col).value
            for row in range(block.min_row + 1, block.max_row + 1):
                sheet.cell(row, block.min_col, value)
    return book


def likeliest_header(rows: Sequence[Sequence[Any]], columns: Columns) -> int:
    """The first row that has all the columns; failing that, the one most like a header."""
    for i, row in enumerate(rows):
        if not columns.missing(row):
            return i
    return max(range(len(rows)), key=lambda i: (len(columns.find(rows[i])), len(rows[i])))
