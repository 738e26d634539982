"""The rows of a table that are not data: empty rows, comments, units, totals and footnotes.

A row that might be data is never left out. It is kept, and then read or refused like any other.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from certimdp.formats.tables.coding import Cells, blanks, cell_at
from certimdp.formats.tables.columns import NUMERIC
from certimdp.formats.tables.sources import MAX_TITLE_ROWS, Sheet
from certimdp.model.arrays import Bools, Floats

TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)

_LABELS = ("state", "action", "next_state")
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$|#+$).*", re.DOTALL)  # Not #N/A, #REF! or ####.
_NO_UNIT = re.compile(r"[-\u2013\u2014]?|\[\D*\]|\([^\d,]*\)")
_RULE = re.compile(r"|:-+:?|[-:+= ]*--[-:+= ]*")
_NOTE = re.compile(r"(sources?|notes?):.*|\*+ ?\w.*|\(\d+ row.*|```", re.IGNORECASE)


class Margins:
    """Finds them from the `columns` that have a role, and from the sheet's first column."""

    def __init__(self, sheet: Sheet, columns: Mapping[str, Cells | Floats]) -> None:
        self.sheet, self.columns = sheet, columns
        self.first_role = next((role for role, i in sheet.positions.items() if i == 0), None)

    def rows(self) -> Bools:
        empty = self._blank_but(None)
        skipped = empty | self._comments(empty)
        if not skipped.all():
            top = int(skipped.argmin())
            skipped[list(self._footer(skipped, empty))] = True
            skipped[top] |= self._describes_columns(top)
        return skipped

    def heading(self, row: int) -> str:
        """The text of a row's first cell. Of a column with no role, it may be only the start."""
        return _text(self.sheet.body.iloc[row, 0])

    def _blank_but(self, exception: str | None) -> Bools:
        blank = np.ones(len(self.sheet.body), bool)
        for role, column in self.columns.items():
            if role != exception and not (blank := blank & blanks(column)).any():
                break
        return blank

    def _labels(self, role: str | None) -> set[str]:
        column = self.columns.get(role or "")
        return set(map(str, column.values)) if isinstance(column, Cells) else set()

    def _comments(self, empty: Bools) -> Bools:
        """Rows that start with `#`, unless that is how the column's labels or ids are spelt."""
        first = self._first_column()
        texts = [] if first is None else list(map(str, first.values))
        marked = np.array([text[:1] == "#" and bool(_COMMENT.fullmatch(text)) for text in texts])
        if first is None or not marked.any():
            return empty
        hashed = first.spread(marked)
        alone = hashed & self._blank_but(self.first_role) & (len(self.columns) > 1)
        if not self.sheet.typed:
            return alone
        reached = self._labels("next_state") if self.first_role == "state" else set()
        spaced = np.array([text.lstrip("#")[:1] in " \t" and text not in reached for text in texts])
        comments = alone | first.spread(marked & spaced)
        unsure = hashed & ~comments
        if not unsure.any() or (hashed | empty).all() or any(x[:1] == "#" for x in reached):
            return comments
        bare = {texts[code] for code in first.used(~hashed & ~empty)}
        labels = self.first_role in _LABELS
        numbered = not labels and all(text[0].isdigit() for text in bare) and bool(bare)
        for code in first.used(unsure).tolist():
            rest = texts[code][1:]
            marked[code] = rest in bare or rest in reached or (numbered and rest[0].isdigit())
            if not marked[code] and (reached or not labels):
                raise self.sheet.error(
                    int((first.codes == code).argmax()),
                    "this row starts with #, and may be a comment or data. For a comment, put a "
                    "space after the #. For data, put an apostrophe before it.",
                )
        return comments | (unsure & first.spread(marked))

    def _first_column(self) -> Cells | None:
        """None if it cannot hold a comment."""
        if self.first_role is not None:
            own = self.columns[self.first_role]
            return own if isinstance(own, Cells) else None
        column = self.sheet.body.iloc[:, 0]
        if not self.sheet.typed or (
            column.dtype.kind == "S" and b"#" not in column.to_numpy().tobytes()
        ):
            return None
        return Cells.of(pd.Series(list(map(_text, column.to_numpy())), dtype=object))

    def _describes_columns(self, row: int) -> bool:
        """Whether the row under the header is a ruled line, or gives units."""
        cells = {role: _text(cell_at(column, row)) for role, column in self.columns.items()}
        if all(map(_RULE.fullmatch, cells.values())):
            return self.sheet.typed
        return not NUMERIC.isdisjoint(cells) and all(
            not re.search(r"\d", cell)
            if role in NUMERIC
            else _NO_UNIT.fullmatch(cell) or cell == self.sheet.title(role)
            for role, cell in cells.items()
        )

    def _footer(self, skipped: Bools, empty: Bools) -> Iterator[int]:
        """The last rows, as far as they are totals, notes, or prose that an empty row sets off."""
        top, prose = int(skipped.argmin()), list[int]()
        for row in range(len(skipped) - 1, max(top, len(skipped) - MAX_TITLE_ROWS) - 1, -1):
            if skipped[row]:
                continue
            cells = {role: _text(cell_at(column, row)) for role, column in self.columns.items()}
            heading = self.heading(row) or next(filter(None, cells.values()), "")
            filled = {role for role, cell in cells.items() if cell} - {self.first_role}
            if any(re.search(r"^\W*\d", cells[role]) for role in filled & NUMERIC):
                if not TOTAL.fullmatch(heading) or cells.get("action") != "":
                    break
            elif (all(cells.values()) and heading != "```") or not self._is_new(heading, row):
                break
            elif not _NOTE.fullmatch(heading):
                if not re.match(r"[^\W\d]\S* ", heading):
                    break
                prose.append(row)
                continue
            yield row
        else:
            return
        if prose and empty[row : min(prose)].any() and not empty[top:row].any():
            yield from prose

    def _is_new(self, heading: str, row: int) -> bool:
        """Whether no row above has this as a state, as it may if it ends an episode."""
        states = self.columns.get("state")
        seen = isinstance(states, Cells) and states.codes[row] in states.codes[:row]
        return not (seen and self.first_role == "state") and heading not in self._labels(
            "next_state" if self.first_role == "state" else None
        )


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    return "" if pd.isna(cell) is True else str(cell).strip()
