"""A short cut through long, tidy files: the same frame as `parse_rows`, in a third of the time.

It knows plain and simply quoted cells, and numbers as programs write them. At anything else it
gives up, and pandas reads the file, so every rule and every complaint stays in one place.
"""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certimdp.formats.tables.coding import side_by_side
from certimdp.formats.tables.scanning_kernels import (
    INITIAL,
    MEMORY_BITS,
    NEWLINE,
    NUMBER,
    POWERS,
    TEXT,
    WHOLE,
    scan,
)

CHUNK = 2**21  # Bytes that a thread takes at a time.
PADDING = 16


def scan_rows(path: Path, separator: str, types: Mapping[int, str]) -> pd.DataFrame | None:
    """The rows below a header of one line, or None.

    `types` has every column in order: "f8", "i8", "S1", or bytes in a multiple of 8.
    """
    size = path.stat().st_size
    found = side_by_side(lambda start: _line_ends(path, start, size), range(0, size, CHUNK))
    counts, firsts, lasts = np.array([each for each in found if each[0]]).T
    counts[0] -= 1  # The header.
    cuts, rows = [int(firsts[0]), *lasts.tolist()], [0, *np.cumsum(counts).tolist()]
    header = _bytes(path, 0, cuts[0]).tobytes()
    if b"\r" in header[: cuts[0] - 2]:
        return None
    stores, layout, columns = _room(types, rows[-1])

    def fill(part: tuple[tuple[int, int], tuple[int, int]]) -> bool:
        (start, stop), (first, last) = part
        text = _bytes(path, start, stop)
        room = *stores, POWERS, np.zeros(2**MEMORY_BITS, np.uint64), np.full(2**MEMORY_BITS, np.nan)
        return scan(text, stop - start, ord(separator), layout, first, last, *room)

    if not all(side_by_side(fill, zip(pairwise(cuts), pairwise(rows), strict=True))):
        return None
    series = {i: pd.Series(own, dtype=own.dtype, copy=False) for i, own in enumerate(columns)}
    return pd.DataFrame(series, copy=False)


def _bytes(path: Path, start: int, stop: int) -> NDArray[np.uint8]:
    """Those bytes, and then line ends, which stop any search and end a last line that has none."""
    text = np.empty(stop - start + PADDING, np.uint8)
    with path.open("rb") as file:
        file.seek(start)
        text[file.readinto(text[: stop - start].data) :] = NEWLINE
    return text


def _line_ends(path: Path, start: int, size: int) -> tuple[int, int, int]:
    """How many lines end in a chunk, and where the first and the last of them do."""
    length = min(CHUNK, size - start)
    ends = _bytes(path, start, start + length) == NEWLINE
    ends = ends[: length + (start + length == size and not ends[length - 1])]
    tail = ends[-4096:] if ends[-4096:].any() else ends
    last = len(ends) - int(tail[::-1].argmax())
    return int(np.count_nonzero(ends)), start + int(ends.argmax()) + 1, start + last


def _room(types: Mapping[int, str], rows: int) -> tuple[Any, NDArray[np.int64], list[Any]]:
    """Three stores; each column's kind, start and words for each row; and the columns as views.

    Numbers have a store of their own, as they outlive the text.
    """
    kinds = [{"f8": NUMBER, "i8": WHOLE, "S1": INITIAL}.get(own, TEXT) for own in types.values()]
    homes = [{NUMBER: 0, INITIAL: 2}.get(kind, 1) for kind in kinds]
    layout, used = np.empty((len(kinds), 3), np.int64), [0, 0, 0]
    for i, own in types.items():
        layout[i] = kinds[i], used[homes[i]], max(np.dtype(own).itemsize // 8, 1)
        used[homes[i]] += rows * layout[i, 2]
    stores = np.empty(used[0]), np.empty(used[1], np.uint64), np.empty(used[2], np.uint8)
    views = zip(homes, layout.tolist(), types.values(), strict=True)
    return stores, layout, [stores[h][at : at + rows * n].view(t) for h, (_, at, n), t in views]
