"""The rows of a table that are not data: empty rows, comments, units, totals and footnotes.

A row that might be data is never left out. It is kept, and then read or refused like any other.
"""

import re
from collections.abc import Iterator, Mapping

from certimdp.formats.tables.coding import Cells, blank_rows, cell_at, text_of, texts_in
from certimdp.formats.tables.columns import NUMERIC
from certimdp.formats.tables.comments import comments, refuse_gaps
from certimdp.formats.tables.sources import MAX_TITLE_ROWS, Sheet
from certimdp.model.arrays import Bools, Floats

TOTAL = re.compile(r"\**(grand )?(totals?|sum|summe|gesamt)\s*:?\**", re.IGNORECASE)

_NO_UNIT = re.compile(r"[-\u2013\u2014]?|\[\D*\]|\([^\d,]*\)")
_RULE = re.compile(r"|:-+:?|[-:+= ]*--[-:+= ]*")
_NOTE = re.compile(r"(sources?|notes?):.*|\*+ ?\w.*|\(\d+ row.*|```", re.IGNORECASE)


def margins(sheet: Sheet, columns: Mapping[str, Cells | Floats]) -> Bools:
    """Those rows, found from the `columns` that have a role and from the sheet's first column."""
    empty = blank_rows(columns.values(), len(sheet.body))
    skipped = empty | comments(sheet, columns, empty)
    if not skipped.all():
        top = int(skipped.argmin())
        skipped[list(_footer(sheet, columns, skipped, empty))] = True
        skipped[top] |= _describes_columns(sheet, _cells(columns, top))
        refuse_gaps(sheet, columns, skipped)
    return skipped


def _cells(columns: Mapping[str, Cells | Floats], row: int) -> dict[str, str]:
    return {role: text_of(cell_at(column, row)) for role, column in columns.items()}


def _describes_columns(sheet: Sheet, cells: dict[str, str]) -> bool:
    """Whether the row under the header is a ruled line, or gives units."""
    if all(map(_RULE.fullmatch, cells.values())):
        return sheet.typed
    return not NUMERIC.isdisjoint(cells) and all(
        not re.search(r"\d", cell)
        if role in NUMERIC
        else _NO_UNIT.fullmatch(cell) or cell == sheet.title(role)
        for role, cell in cells.items()
    )


def _footer(
    sheet: Sheet, columns: Mapping[str, Cells | Floats], skipped: Bools, empty: Bools
) -> Iterator[int]:
    """The last rows, as far as they are totals or notes.

    Prose that could be an episode's last state is a note only below the table's one empty row.
    """
    top, prose = int(skipped.argmin()), list[int]()
    for row in range(len(skipped) - 1, max(top, len(skipped) - MAX_TITLE_ROWS) - 1, -1):
        if skipped[row]:
            continue
        cells = _cells(columns, row)
        heading = text_of(sheet.body.iloc[row, 0]) or next(filter(None, cells.values()), "")
        filled = {role for role, cell in cells.items() if cell} - {sheet.first_role}
        if any(re.match(r"\W*\d", cells[role]) for role in filled & NUMERIC):
            if not TOTAL.fullmatch(heading) or cells.get("action") != "":
                break
        elif all(cells.values()) and heading != "```":
            break
        elif _NOTE.fullmatch(heading) or re.search(r"\S \w", heading):
            if sheet.first_role == "state" and _is_state(columns, heading, row):
                break
            if not _NOTE.fullmatch(heading) and (filled or "next_state" not in cells):
                prose.append(row)
                continue
        else:
            break
        yield row
    if prose and empty[row : min(prose)].any() and not empty[top:row].any():
        yield from prose


def _is_state(columns: Mapping[str, Cells | Floats], heading: str, row: int) -> bool:
    """Whether another row shows `heading` to be a state."""
    states = columns["state"]
    above = isinstance(states, Cells) and states.codes[row] in states.codes[:row]
    return above or heading in texts_in(columns.get("next_state"))
