"""Rows that are commented out, told from rows whose labels or ids start with the same mark."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from certimdp.formats.tables.coding import Cells, blank_rows, blanks, cell_at, text_of, texts_in
from certimdp.formats.tables.sources import Sheet
from certimdp.model.arrays import Bools, Floats

# The mark, and the rest. A spreadsheet's #N/A, #REF! and #### are no comments.
_COMMENT = re.compile(r"(?:#+(?!N/A$|[A-Z/0]+[!?]$|#|$)|#$|//+|;+|%+(?= )|--(?= ))(.*)", re.DOTALL)
_MARKS = (b"#", b"//", b";", b"% ", b"-- ")
_OTHER_END: dict[str | None, str] = {"state": "next_state", "next_state": "state"}


def comments(sheet: Sheet, columns: Mapping[str, Cells | Floats], empty: Bools) -> Bools:
    """A mark starts a comment if a space follows, or the rest is like the column's other cells."""
    first, role = _first_column(sheet, columns), sheet.first_role
    texts = [] if first is None else list(map(str, first.values))
    unusual = [code for code, text in enumerate(texts) if not text.isalnum()]
    rests = {code: m[1] for code in unusual if (m := _COMMENT.fullmatch(texts[code]))}
    if first is None or not rests:
        return np.zeros(len(empty), bool)
    marked = np.isin(first.codes, list(rests))
    others = [column for own, column in columns.items() if own != role]
    alone = marked & blank_rows(others, len(empty)) & bool(others)
    if not sheet.typed:
        return alone
    states = texts_in(columns.get(_OTHER_END.get(role, "")))
    clear = [code for code in rests if rests[code][:1] in " \t" and texts[code] not in states]
    unsure = marked & ~alone & ~np.isin(first.codes, clear)
    if unsure.any() and not (marked | empty).all() and not any(map(_COMMENT.fullmatch, states)):
        usual = {texts[code] for code in first.used(~marked & ~empty)} | states
        numbered = role not in ("action", *_OTHER_END) and all(map(_starts_as_number, usual))
        for code in first.used(unsure).tolist():
            if rests[code] in usual or (numbered and _starts_as_number(rests[code])):
                clear.append(code)
            elif "reward" in columns or role != "state":  # A policy's states are matched later.
                raise sheet.error(
                    int((first.codes == code).argmax()),
                    f"this row starts with {texts[code][:16]!r}, and may be a comment or data. "
                    "For a comment, put a space after the mark; for data, an apostrophe before it.",
                )
    return alone | np.isin(first.codes, clear)


def refuse_gaps(sheet: Sheet, columns: Mapping[str, Cells | Floats], skipped: Bools) -> None:
    """Where a log's next row gives the next state, a row commented out would falsify one."""
    if "reward" not in columns or {"next_state", "step"} & columns.keys() or not skipped.any():
        return
    kept, ids = np.flatnonzero(~skipped), columns.get("episode")
    for row in np.flatnonzero(skipped & ~blanks(columns["reward"])).tolist():
        around = kept[max(np.searchsorted(kept, row) - 1, 0) :][:2]
        if len(around) < 2 or row < kept[0]:
            continue
        joined = ids is None or cell_at(ids, around[0]) == cell_at(ids, around[1])
        if joined and re.search(r"\d", str(cell_at(columns["reward"], row))):
            raise sheet.error(
                row,
                "this row is commented out, so the row above it would lead to the wrong state. "
                "Put it back, or add a column `step` or `next_state`.",
            )


def _first_column(sheet: Sheet, columns: Mapping[str, Cells | Floats]) -> Cells | None:
    """None if it cannot hold a comment."""
    if sheet.first_role is not None:
        own = columns[sheet.first_role]
        return own if isinstance(own, Cells) else None
    if not sheet.typed:
        return None
    column = sheet.body.iloc[:, 0].to_numpy()
    if column.dtype.kind == "S" and not any(map(column.tobytes().__contains__, _MARKS)):
        return None
    return Cells.of(pd.Series(list(map(text_of, column)), dtype=object))


def _starts_as_number(text: str) -> bool:
    return text.removeprefix("-")[:1].isdigit()
