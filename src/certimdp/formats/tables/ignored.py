"""The columns that play no role, of which just enough is kept to see whether they should."""

from typing import Any

import numpy as np
import pandas as pd

from certimdp.formats.tables.coding import text_of
from certimdp.model.arrays import Ints


def in_brief(column: pd.Series) -> Any:
    """The column; or if it is the bytes of a text file, the first byte of each cell."""
    if column.dtype.kind != "S":
        return column
    cells = np.ascontiguousarray(column.to_numpy())
    return np.ascontiguousarray(cells.view(np.uint8)[:: cells.itemsize])


def glimpse(column: Any, rows: Ints) -> set[str]:
    """The distinct cells in some rows of a column `in_brief`. Lists and arrays count as blank."""
    if isinstance(column, np.ndarray):
        return {chr(byte).strip("\0 ") for byte in pd.unique(column[rows]).tolist()}
    try:
        return set(map(text_of, column.iloc[rows].unique()))
    except (TypeError, NotImplementedError):
        return {""}
