"""Labels as the text of a table's cells, and back. No cell is ever evaluated.

A leading apostrophe guards text that a spreadsheet would run as a formula or rewrite as a number
or a date, and text that a reader would strip or take for a comment. Text that a file cannot be
trusted to keep, such as a carriage return, follows the apostrophe as a JSON string: `'"a\\rb"`.
"""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any
from unicodedata import normalize

from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?")
_FRAGILE = re.compile(r"(?:[=+\-@#;'\s]|//|%+ ).*|.*\s|[0-9][0-9.,:/eE+\-]*|", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)([.,][0-9]+)?([eE][+-]?[0-9]{1,3})?")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,99}))(?:[.,](?!000$)0+)?")
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE]\+[0-9]{2}")
# Control characters, what is not a character, and the escapes of workbooks.
_UNSAFE = re.compile(r"[\0-\b\v-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]|x[0-9A-Fa-f]{4}_")


def to_cell(label: object) -> str:
    """The text to write for one label. For all the labels of a problem, use `to_cells`."""
    text = str(label)
    if isinstance(label, int | float) or _PLAIN_NUMBER.fullmatch(text):
        return text
    if _UNSAFE.search(text) or text != normalize("NFC", text):
        return literal(text)
    return _guard(text) if _FRAGILE.fullmatch(text) else text


def literal(text: str) -> str:
    """A cell that stands for exactly `text`, whatever is in it."""
    return "'" + json.dumps(text)


def to_cells(labels: Iterable[Hashable]) -> list[str]:
    """A different text for each of some distinct labels, even for 1 and "1"."""
    labels = list(labels)
    cells = [to_cell(label) for label in labels]
    if len(set(cells)) == len(cells):
        return cells
    uses = Counter(cells)
    for i, (label, cell) in enumerate(zip(labels, cells, strict=True)):
        if uses[cell] > 1 and isinstance(label, str):
            cells[i] = _guard(label)
    uses = Counter(cells)
    return [cell if uses[cell] == 1 else f"{cell} #{i}" for i, cell in enumerate(cells)]


def from_cell(cell: str) -> str:
    """The text that a cell stands for: without the guard, if `to_cell` would have put one."""
    if cell.startswith("'\"") and cell.endswith('"'):
        with suppress(ValueError):
            return str(json.loads(cell[1:]))
    if cell.startswith("'"):
        text = cell[1:].removesuffix("'")
        if _FRAGILE.fullmatch(text) and _guard(text) == cell:
            return text
    return cell


def infer_labels(cells: list[Any]) -> list[Any]:
    """The label of each cell when none are declared: ints if all are whole numbers, else text.

    `7` and `7.0` are the same whole number. `007` is text, so it is never merged with `7`.
    """
    with suppress(ValueError, TypeError, OverflowError):  # The usual case, at speed.
        if list(map(str, numbers := list(map(int, cells)))) == cells:
            return numbers
    wholes = list(map(_whole, cells))
    if None not in wholes:
        return list(wholes)
    texts = [from_cell(normalize("NFC", c)) if isinstance(c, str) else c for c in cells]
    guarded = {text for text, cell in zip(texts, cells, strict=True) if text != cell}
    return [  # Beside the text `'1`, the cell `1` is a number.
        whole if whole is not None and cell in guarded else text
        for cell, text, whole in zip(cells, texts, wholes, strict=True)
    ]


def unmet_label(cell: Any) -> Any:
    """The state in a cell where none is listed: a number, a flat tuple in brackets, or text."""
    if not isinstance(cell, str):
        return cell
    if cell.startswith("(") and cell.endswith(")") and cell.count("(") == 1:
        parts = (part.strip() for part in cell[1:-1].removesuffix(",").split(","))
        return tuple(x[1:-1] if x[:1] in ("'", '"') else unmet_label(x) for x in parts)
    if cell in ("True", "False"):
        return cell == "True"
    [label] = infer_labels([cell])
    return float(cell) if label == cell and "." in cell and _PLAIN_NUMBER.fullmatch(cell) else label


def _whole(cell: object) -> int | None:
    if whole := _WHOLE.fullmatch(text := str(cell)):
        return int(whole[1])
    if _SCIENTIFIC.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return int(number)
    return None


class Matcher:
    """Finds which of some known labels a cell, or a word on the command line, means.

    The spelling that `to_cells` writes always matches. So does another spelling of the same label,
    such as `1.0` for 1, `(1,a)` or `1,a` for (1, "a") or `TRUE` for True, when only one fits it.
    """

    def __init__(self, labels: Labels) -> None:
        self.labels = labels

    @cached_property
    def _written(self) -> dict[str, int]:
        return {cell: i for i, cell in enumerate(to_cells(self.labels))}

    @cached_property
    def _alike(self) -> dict[object, list[int]]:
        alike: dict[object, list[int]] = {}
        for i, label in enumerate(self.labels):
            for key in {essence(str(label)), essence(str(_underlying(label)))}:
                alike.setdefault(key, []).append(i)
        return alike

    def find(self, cell: object) -> int | None:
        """The number of the label that `cell` means, or None."""
        if not isinstance(cell, str):
            found = self.labels.find(cell)
            return self.find(str(cell)) if found is None else found
        if cell in self._written:
            return self._written[cell]
        if cell in self.labels:
            return self.labels.find(cell)
        if (text := from_cell(cell)) in self.labels:
            return self.labels.find(text)
        fits = self._alike.get(essence(text), [])
        if "," in text:
            fits = fits + self._alike.get(essence(f"({text})"), [])
        if len(fits) > 1:
            first, second = (self.labels[i] for i in fits[:2])
            raise CertimdpError(
                f"{cell!r} could be the {self.labels.kind} {first!r} or {second!r}. "
                f"Write it as one of {to_cells([first, second])}."
            )
        return fits[0] if fits else None


def _guard(text: str) -> str:
    return f"'{text}'" if text[-1:].isspace() or text.endswith("'") else f"'{text}"


def _underlying(label: object) -> object:
    """An enum member as its value and a named tuple as a plain one, as a saved result has them."""
    if isinstance(label, Enum):
        return label.value
    return tuple(map(_underlying, label)) if isinstance(label, tuple) else label


def essence(text: str) -> object:
    """What the spellings of one label have in common."""
    text = normalize("NFC", text)
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    if text.startswith("("):
        return re.sub(r"""['"]?\s*([(),])\s*['"]?""", r"\1", text)
    return text.lower() if text.lower() in ("true", "false") else text
