"""States or actions that nobody declared, taken from the cells of a table."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any
from unicodedata import normalize

import numpy as np

from certimdp.formats.tables.coding import side_by_side
from certimdp.formats.tables.columns import Columns
from certimdp.formats.tables.table import Table, Tabular, read_table
from certimdp.model.arrays import Bools, Ints
from certimdp.model.naming.cells import (
    Matcher,
    essence,
    from_cell,
    infer_labels,
    literal,
    unmet_label,
)
from certimdp.model.naming.labels import Labels


def collect_labels(
    table: Table, kind: str, rows: Mapping[str, Bools | None]
) -> tuple[Labels, list[Ints]]:
    """The labels in the given rows (None for all) of some columns, and each row's number for them.

    Whole numbers are sorted; other labels keep their order of first appearance. Outside the given
    rows, a number may be -1.
    """
    columns = [table.cells(role, True if own is None else own) for role, own in rows.items()]
    used = [cells.used(own) for cells, own in zip(columns, rows.values(), strict=True)]
    own = (map(c.values.__getitem__, x.tolist()) for c, x in zip(columns, used, strict=True))
    labels, numbers = _numbered(infer_labels(list(chain.from_iterable(own))), kind)
    lookups = [np.full(len(cells.values), -1, np.int32) for cells in columns]
    for lookup, codes in zip(lookups, used, strict=True):
        lookup[codes], numbers = numbers[: len(codes)], numbers[len(codes) :]
    return labels, side_by_side(lambda i: columns[i].spread(lookups[i]), range(len(columns)))


def unmet_states(table: Table, met: Labels, *roles: str) -> list[Any]:
    """The labels in some columns that are not among those `met`, where states are not listed."""
    find = Matcher(met).find
    cells = (cell for role in roles if role in table for cell in table.cells(role, False).values)
    unmet = [unmet_label(cell) for cell in cells if cell != "" and find(cell) is None]
    if any(isinstance(label, tuple) for label in met):  # Then `2,5` is one too, met or not.
        return [unmet_label(f"({x})") if isinstance(x, str) and "," in x else x for x in unmet]
    return unmet


def likeness(label: str) -> object:
    """What a label shares with a slip in typing it: of case, spacing or a final full stop."""
    if label.isascii() and label.isidentifier():  # The usual case, at speed.
        return label.lower()
    text = re.sub("[\u200b\u2060\ufeff]", "", normalize("NFKC", label).lower())
    text = " ".join(text.split()).removesuffix(".")
    return text if re.fullmatch(r"\d+\.\d*[1-9]\d*", text) else essence(text)  # 1.1 is not 1.10.


def refuse_slips(table: Table, role: str) -> None:
    """`Worn` among `worn` is more often a slip than a second state, unless it is guarded."""
    cells, first = table.cells(role), dict[object, str]()
    for code, cell in enumerate(cells.values[:-1]):
        if isinstance(cell, str) and not cell.isdigit() and from_cell(cell) == cell:
            other = first.setdefault(likeness(cell), cell)
            if other != cell and len(set(infer_labels([other, cell]))) > 1:
                raise table.error(
                    int((cells.codes == code).argmax()),
                    f"the {role}s {other!r} and {cell!r} look like one. Spell them alike; or if "
                    f"they differ, rename one or write it as {literal(cell)} throughout.",
                )


def _numbered(found: list[Any], kind: str) -> tuple[Labels, Ints]:
    """The distinct labels in their order, and the number of each that was found."""
    if set(map(type, found)) != {int}:
        labels = Labels(list(dict.fromkeys(found)), kind)
        return labels, np.fromiter(map(labels.positions.__getitem__, found), np.int32, len(found))
    low, high = min(found), max(found)
    wholes = np.array(found, np.int64 if max(-low, high) < 2**63 else object)
    distinct, numbers = np.unique(wholes, return_inverse=True)
    gapless = high - low + 1 == len(distinct)
    return Labels(range(low, high + 1) if gapless else distinct.tolist(), kind), numbers


def read_labels(source: Tabular, kind: str, encoding: str | None = None) -> Labels:
    """The distinct labels in a table's column `state` or `action`."""
    table = read_table(source, Columns((kind,), nameable=False), encoding=encoding)
    return collect_labels(table, kind, {kind: None})[0]


def read_pairs(source: Tabular, encoding: str | None = None) -> dict[Any, list[Any]]:
    """The actions of each state, from a table's columns `state` and `action`."""
    table = read_table(source, Columns(("state", "action"), nameable=False), encoding=encoding)
    states, (sources,) = collect_labels(table, "state", {"state": None})
    actions, (moves,) = collect_labels(table, "action", {"action": None})
    actions_of: dict[Any, list[Any]] = {state: [] for state in states}
    for state, action in sorted(set(zip(sources.tolist(), moves.tolist(), strict=True))):
        actions_of[states[state]].append(actions[action])
    return actions_of
