"""Delimited text: finding its header, separator and decimal mark, and parsing the rest quickly."""

import csv
import re
import sys
import warnings
from collections.abc import Sequence
from itertools import islice, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from certimdp.formats.files import open_text
from certimdp.formats.tables.columns import NUMERIC, Columns
from certimdp.formats.tables.compression import is_compressed
from certimdp.formats.tables.numbers import decimal_mark
from certimdp.formats.tables.sources import MAX_TITLE_ROWS, Sheet, likeliest_header
from certimdp.model.errors import CertimdpError

SAMPLE_ROWS = 1000
LONG_FILE = 2**22  # Bytes from which a compiled loop repays the time to load it.
SEPARATORS = ",;\t|"
COUNTERS = ("episode", "step")

_SPACED = re.compile(r'(^|[,;\t|]) +([",;\t|]|$)')
_COUNT = re.compile(r"0|[1-9][0-9]{0,14}")


def from_text(path: Path, columns: Columns, encoding: str | None) -> Sheet:
    """The header is the first line that some separator splits into the wanted columns."""
    with open_text(path, encoding) as file:
        lines = list(islice(file, MAX_TITLE_ROWS + SAMPLE_ROWS))
    if not any(line.strip() for line in lines):
        raise CertimdpError(f"{path} is empty.")
    try:
        titles, separator, header = _header(lines[:MAX_TITLE_ROWS], columns)
        sample = _split(lines[titles + 1 :], separator)
        if _has_row_names(header, sample, separator, lines[titles + 1 :]):
            header = ["", *header]
        positions = columns.positions(header, f"{path}, line {titles + 1}")
    except csv.Error as error:
        raise CertimdpError(f"{path} is not a table, or leaves a quote open: {error}.") from None

    cells = {role: [row[i].strip() for row in sample if row[i:]] for role, i in positions.items()}
    mark = decimal_mark(cell for role in cells if role in NUMERIC for cell in cells[role])
    mark = mark or ("." if separator in ", " else None)
    width = max(map(len, [header, *sample]))
    types = dict.fromkeys(range(width), "S1") | {0: "S16"}  # Of other columns, little is needed.
    for role, position in positions.items():
        counter = role in COUNTERS and all(_COUNT.fullmatch(cell) for cell in cells[role])
        if counter or (role in NUMERIC and mark not in (None, separator)):
            del types[position]
        else:
            types[position] = _text_type(cells[role])
    options = {
        "sep": r"\s+" if separator == " " else separator,
        "decimal": "," if mark == "," != separator else ".",
        # This slows pandas by a third, and matters only before a quote or in an empty cell.
        "skipinitialspace": any(_SPACED.search(line) for line in lines[titles + 1 :]),
    }
    body = None
    if titles == 0 and _may_be_scanned(path, encoding, lines[0], types, options):
        from certimdp.formats.tables.scanning import scan_rows

        numbers = {i: "f8" if role in NUMERIC else "i8" for role, i in positions.items()}
        body = scan_rows(path, separator, {i: types.get(i) or numbers[i] for i in range(width)})
    if body is None:
        body = parse_rows(path, encoding, titles + 1, range(width), dtype=types, **options)
    if clipped := [i for i in positions.values() if _is_clipped(body[i])]:
        types |= dict.fromkeys(clipped, "object")
        body = parse_rows(path, encoding, titles + 1, range(width), dtype=types, **options)
    spaced = separator == " "
    return Sheet(str(path), header, body, positions, "line", titles + 2, mark, spaced=spaced)


def _may_be_scanned(
    path: Path, encoding: str | None, header: str, types: dict[int, str], options: dict[str, Any]
) -> bool:
    plain = encoding is None and not is_compressed(path) and header.count('"') % 2 == 0
    plain &= options["sep"] in SEPARATORS and options["decimal"] == "."
    plain &= not options["skipinitialspace"] and "object" not in types.values()
    return plain and sys.byteorder == "little" and path.stat().st_size > LONG_FILE


def parse_rows(
    path: Path, encoding: str | None, skipped: int, names: Sequence[Any], **options: Any
) -> pd.DataFrame:
    """A row for each line after the first `skipped`. Only empty cells are missing: `NA` is text."""
    with open_text(path, encoding) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        # Given the path, pandas may use several threads, but it skips rows and not lines.
        above = [file.readline() for _ in range(skipped)]
        simple = skipped == 1 and above[0].count('"') % 2 == 0 and not is_compressed(path)
        try:
            return pd.read_csv(
                path if simple else file,
                skiprows=int(simple),
                encoding=file.encoding,
                names=names,
                index_col=False,
                keep_default_na=False,
                skip_blank_lines=False,
                na_values=[""],
                **options,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            reason = str(error).rpartition("error: ")[2].strip(" .\n")
            reason = re.sub(
                r"(?<=line )\d+", lambda line: str(int(line[0]) + skipped - simple), reason
            )
            raise CertimdpError(
                f"{path}: {reason}. Give each row the same columns, and close every quote."
            ) from None


def _header(lines: Sequence[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The header's place among `lines`, its separator and its cells. Spaces are the last resort."""
    tries = []
    for (i, line), separator in product(enumerate(lines), SEPARATORS):
        tries.append((i, separator, _split([line], separator)[0]))
        if not columns.missing(tries[-1][2]):
            return tries[-1]
    spaced = [(i, " ", _split([line.lstrip("#")], " ")[0]) for i, line in enumerate(lines)]
    tries += [each for each in spaced if not columns.missing(each[2])]
    return tries[likeliest_header([cells for _, _, cells in tries], columns)]


def _has_row_names(
    header: Sequence[str], rows: Sequence[Sequence[str]], separator: str, lines: Sequence[str]
) -> bool:
    """Whether each row starts with a number for which the header has no cell, as R writes it."""
    rows = [row for row in rows if row]
    if not rows or any(len(row) != len(header) + 1 or not _COUNT.fullmatch(row[0]) for row in rows):
        return False
    decimals = separator == "," and lines[0][0] != '"' and all(row[-1].isdigit() for row in rows)
    rising = all(int(above[0]) < int(below[0]) for above, below in pairwise(rows))
    return rising and not decimals and any(row[-1].strip() for row in rows)


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _text_type(cells: Sequence[str]) -> str:
    """The fastest type that keeps a cell's spelling, so that 007 is not 7: bytes, with room."""
    longest = max((len(cell.encode()) for cell in cells), default=0)
    return f"S{8 * ((longest + 10) // 8)}" if longest < 46 else "object"


def _is_clipped(column: pd.Series) -> bool:
    """Whether a cell fills the width, and so may have lost its end."""
    if column.dtype.kind != "S":
        return False
    size = column.dtype.itemsize
    return bool(np.ascontiguousarray(column.to_numpy()).view(np.uint8)[size - 1 :: size].any())
