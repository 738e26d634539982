"""A column as small integer codes, with each distinct cell stored once."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.naming.labels import plain

Item = TypeVar("Item")
Answer = TypeVar("Answer")

LONG = 10**5  # Rows from which a compiled kernel repays the time to load numba.
BLOCK = 2**17  # Rows at a time, so that temporary arrays stay in the processor's cache.


@dataclass(frozen=True)
class Cells:
    """Row `i` holds `values[codes[i]]`. The values come in order of first appearance.

    The last value is always the empty text, so that a blank cell has code -1.
    """

    codes: Ints
    values: list[Any]
    blank: Bools

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        as_bytes = column.dtype.kind == "S"
        in_words = column.dtype == np.int64 or (as_bytes and column.dtype.itemsize % 8 == 0)
        if in_words and len(column) > LONG:
            from certimdp.formats.tables.hashing import factorize_words

            codes, distinct = factorize_words(column.to_numpy())
            has_blanks = False
        else:
            codes, distinct = pd.factorize(column.to_numpy().astype(object) if as_bytes else column)
            has_blanks = codes.min(initial=0) < 0
        values = distinct.tolist()
        if as_bytes:
            values = list(map(str.strip, map(bytes.decode, values)))
        elif column.dtype != np.int64:
            values = [value.strip() if isinstance(value, str) else plain(value) for value in values]
        return cls._tidy(codes, values, has_blanks)

    @classmethod
    def _tidy(cls, codes: Ints, values: list[Any], has_blanks: bool) -> Self:
        if "" in values:
            filled = np.array([*(value != "" for value in values), False])
            values = [value for value in values if value != ""]
            codes, has_blanks = np.where(filled, np.cumsum(filled) - 1, -1).take(codes), True
        blank = codes < 0 if has_blanks else np.zeros(len(codes), bool)
        return cls(codes, [*values, ""], blank)

    def select(self, rows: Ints) -> Self:
        codes, old = pd.factorize(self.codes[rows])
        return self._tidy(codes, [self.values[code] for code in old.tolist()], False)

    def used(self, rows: Bools | None = None) -> Ints:
        """The codes in the chosen rows, blanks aside, in order of first appearance."""
        if rows is None or rows.all():
            return np.arange(len(self.values) - 1)
        codes = pd.unique(self.codes[rows])
        return codes[codes >= 0]

    def spread(self, per_value: NDArray[Any]) -> NDArray[Any]:
        """For each row, the entry of `per_value` that belongs to its cell."""
        entries = np.empty(len(self.codes), per_value.dtype)
        for start in range(0, len(entries), BLOCK):
            block = slice(start, start + BLOCK)
            per_value.take(self.codes[block], out=entries[block], mode="wrap")
        return entries


def blanks(column: Cells | Floats) -> Bools:
    return column.blank if isinstance(column, Cells) else np.isnan(column)


def blank_rows(columns: Iterable[Cells | Floats], size: int) -> Bools:
    """The rows that are blank in every one of `columns`."""
    blank = np.ones(size, bool)
    for column in columns:
        if not (blank := blank & blanks(column)).any():
            break
    return blank


def texts_in(column: Cells | Floats | None) -> set[str]:
    return set(map(str, column.values)) if isinstance(column, Cells) else set()


def text_of(cell: Any) -> str:
    """A raw cell as text. Bytes of a column that has no role may be cut short."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    return "" if pd.isna(cell) is True else str(cell).strip()


def cell_at(column: Cells | Floats, row: int) -> Any:
    return column.values[column.codes[row]] if isinstance(column, Cells) else plain(column[row])


def side_by_side(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """`map` on threads, for work on long columns, during which numpy and pandas free the lock."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(function, items))
