"""Numbers as people write them: `0.25`, `0,25`, `1/4`, `25%`, `-$1,250.50`, `(80)` and `80-`."""

import re
from collections.abc import Iterable
from math import nan

CURRENCY = re.compile(r"[$¢-¥\u20a0-\u20c0]|(?<![A-Z])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)")

_PLAIN = re.compile(r"-?\d+\.?\d*(?:e[+-]?\d+)?")
_AMOUNT = re.compile(r"(?P<before>[-+(]?) ?(?P<digits>.*?) ?(?P<after>[-)]?)", re.DOTALL)
_DECIMAL = re.compile(r"\d*([.,])\d+(?:[eE][+-]?\d+)? ?%?")
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Groups of three digits, or of two before the last as in India.
_GROUPS = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<gap>[., '\u2019])(?:\d{3}(?P=gap))*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3})"
    r"(?:(?P<mark>[.,])(?P<fraction>\d+))?"
)
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}
_TYPESET = str.maketrans("\u2212\u2013\u00a0\u2009\u202f\uff0e", "--   .")
# As programs write them, and spreadsheets in the larger European languages.
_TRUE = re.compile("t|true|y|yes|wahr|ja|vrai|oui|verdadero|verdadeiro|sí|vero|waar")
_FALSE = re.compile("|f|false|n|no|falsch|nein|faux|non|falso|onwaar|nee")


def parse_flag(cell: object) -> int:
    """1 for true, 0 for false or a blank, and -1 for anything else."""
    text = str(cell).lower()
    number = parse_number(text.replace(",", "."))
    if number == 1 or _TRUE.fullmatch(text):
        return 1
    return 0 if number == 0 or _FALSE.fullmatch(text) else -1


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark of the first cell that shows one beyond doubt, as `1,234` does not."""
    for cell in cells:
        if isinstance(cell, str) and not doubtful(cell):
            digits = _signed(cell)[1]
            if number := _DECIMAL.fullmatch(digits):
                return number[1]
            if groups := _GROUPS.fullmatch(digits):
                implied = {",": ".", ".": ","}.get(groups["gap"] or ",")
                if mark := groups["mark"] or implied:
                    return mark
    return None


def doubtful(cell: object) -> bool:
    """Whether the one mark in `cell` could set off either thousands or decimals."""
    return isinstance(cell, str) and _DOUBTFUL.fullmatch(_signed(cell)[1]) is not None


def shows_thousands(cell: object) -> bool:
    """Whether `cell` is money, which has no three decimals, or is grouped beyond doubt."""
    if not isinstance(cell, str) or _PLAIN.fullmatch(cell):
        return False
    grouped = _GROUPS.fullmatch(_signed(cell)[1]) is not None
    return grouped and (not doubtful(cell) or CURRENCY.search(cell) is not None)


def parse_number(cell: object, mark: str | None = ".", thousands: bool = False) -> float:
    """The number in `cell`, or NaN. With no decimal mark, only whole numbers are read.

    A doubtful cell whose mark is not the decimal one is read only if `thousands` are set off.
    """
    if mark == "." and _PLAIN.fullmatch(text := str(cell)):  # The usual case, at speed.
        return float(text)
    sign, text = _signed(str(cell))
    if (groups := _GROUPS.fullmatch(text)) and (groups["gap"] or ",") != mark:
        if doubtful(text) and not (thousands and mark):
            return nan
        text = re.sub(r"\D", "", groups["whole"]) + text[groups.end("whole") :]
    if "_" in text or ("," in text and mark != ",") or ("." in text and mark != "."):
        return nan
    if text.startswith(("+", "-")):
        return nan
    top, slash, bottom = text.replace(",", ".").partition("/")
    try:
        if slash:
            return sign * (int(top) / int(bottom))
        return sign * (float(top[:-1].rstrip() + "e-2") if top.endswith("%") else float(top))
    except (ValueError, ZeroDivisionError, OverflowError):
        return nan


def _signed(cell: str) -> tuple[float, str]:
    """The sign, which is NaN if it makes no sense, and the rest without its currency."""
    amount = _AMOUNT.fullmatch(CURRENCY.sub("", cell.translate(_TYPESET), count=1).strip())
    assert amount is not None
    return _SIGNS.get((amount["before"], amount["after"]), nan), amount["digits"]
