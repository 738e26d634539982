"""From the paths and DataFrames that a user gives to one `Log`."""

from collections.abc import Iterable
from os.path import realpath
from typing import Any

import pandas as pd

from certimdp.formats.logs.table import Log
from certimdp.formats.tables.columns import Columns
from certimdp.formats.tables.table import Tabular, read_table
from certimdp.model.errors import CertimdpError


def sources_of(path: Any) -> list[Tabular]:
    """One table or several, as a list in which none comes twice."""
    single = isinstance(path, str | bytes | pd.DataFrame) or not isinstance(path, Iterable)
    sources, seen = [path] if single or hasattr(path, "read") else list(path), set()
    if not sources:
        raise CertimdpError("The list of the log's tables is empty.")
    for number, source in enumerate(sources, 1):
        named = isinstance(source, str) or hasattr(source, "__fspath__")
        if (key := realpath(source) if named else id(source)) in seen:
            raise CertimdpError(f"{source if named else f'Table {number}'} is given twice.")
        seen.add(key)
    return sources


def read_log(
    sources: list[Tabular], columns: Columns, sheet: str | None, encoding: str | None
) -> Log:
    parts = []
    for number, source in enumerate(sources, 1):
        if isinstance(source, pd.DataFrame) and isinstance(source.index, pd.DatetimeIndex):
            source = source.rename_axis(source.index.name or "index")
        frames = len(sources) > 1 and isinstance(source, pd.DataFrame)
        try:
            parts.append(read_table(source, columns, sheet=sheet, encoding=encoding))
        except CertimdpError as error:
            raise CertimdpError(f"Table {number}: {error}") if frames else error from None
        if frames:
            parts[-1].name = f"Table {number}"
    return Log(parts, columns.optional)
