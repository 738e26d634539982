"""The loop behind `scan_rows`. It looks at eight bytes at a time, lowest first."""

from fractions import Fraction
from typing import Any

import numpy as np
from numba import int64, types, uint64
from numba.extending import intrinsic

from certimdp._jit import inner, kernel
from certimdp.model.arrays import Floats, Ints

TEXT, INITIAL, NUMBER, WHOLE = range(4)  # Of an INITIAL, only the first byte is kept.
NEWLINE, RETURN, QUOTE, PLUS, MINUS, POINT, ZERO, LETTER_E = b'\n\r"+-.0e'
MEMORY_BITS = 12
FURTHEST = 250  # The greatest power of ten, either way.

_ONES, _HIGHS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_EXACT = [Fraction(10) ** power for power in range(-FURTHEST, FURTHEST + 1)]
POWERS = np.array([(float(x), float(x - Fraction(float(x)))) for x in _EXACT])  # To 106 bits.


@intrinsic
def _word(context: Any, text: Any, at: Any) -> Any:
    """The eight bytes from `text[at]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(text)(context, builder, arguments[0]).data
        pointer = context.get_value_type(types.uint64).as_pointer()
        return builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), pointer), align=1)

    return types.uint64(text, types.uint64), generate


@intrinsic
def _low_zeros(context: Any, word: Any) -> Any:
    """The number of bits below the lowest that is set, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.uint64(types.uint64), generate


@inner(forceinline=True)
def _before(word: Any, end: Any) -> tuple[Any, Any]:
    """The bytes before the first `end`, quote or control byte, and their number."""
    ends, quotes = word ^ (_ONES * end), word ^ (_ONES * uint64(QUOTE))
    stops = (ends - _ONES) & ~ends | (quotes - _ONES) & ~quotes
    stops = (stops | (word - _ONES * uint64(RETURN + 1)) & ~word) & _HIGHS
    lowest = (stops & (uint64(0) - stops)) >> uint64(7)
    return word & (lowest - uint64(1)), _low_zeros(stops) >> uint64(3)


@inner(forceinline=True)
def _text(text: Ints, at: Any, end: Any, words: Ints, first: Any, width: Any) -> Any:
    """Copy up to `width` words of a cell, and return where it stops."""
    done, length = uint64(0), uint64(8)
    while length == uint64(8):
        word, length = _before(_word(text, at), end)
        if done < width:
            words[first + done] = word
        at, done = at + length, done + uint64(1)
    while done < width:
        words[first + done], done = 0, done + uint64(1)
    return at


@inner(forceinline=True)
def _digits(text: Ints, at: Any, number: Any) -> tuple[Any, Any]:
    """`number` with more digits, and where those end. It stops before the 20th that counts."""
    while number < uint64(10**11):
        eight = _word(text, at) ^ (_ONES * uint64(ZERO))
        if (eight | eight + _ONES * uint64(0x76)) & _HIGHS:  # Not all are digits.
            break
        eight = (eight * uint64(10) + (eight >> uint64(8))) & uint64(0x00FF00FF00FF00FF)
        eight = (eight * uint64(100) + (eight >> uint64(16))) & uint64(0x0000FFFF0000FFFF)
        eight = (eight * uint64(10_000) + (eight >> uint64(32))) & uint64(0xFFFFFFFF)
        number, at = number * uint64(10**8) + eight, at + uint64(8)
    while uint64(text[at]) - uint64(ZERO) < uint64(10) and number < uint64(10**18):
        number, at = number * uint64(10) + uint64(text[at]) - uint64(ZERO), at + uint64(1)
    return number, at


@inner(forceinline=True)
def _halves(x: float) -> tuple[float, float]:
    """Two parts of 26 bits, whose products are exact (Dekker)."""
    spread = x * 134217729.0
    high = spread - (spread - x)
    return high, x - high


@inner(forceinline=True)
def _scaled(digits: Any, power: int, powers: Floats) -> float:
    """The float nearest `digits * 10**power`, or NaN if 98 bits of the product do not tell."""
    if digits < uint64(2**53) and -22 <= power <= 0:  # Both are exact, so this rounds once.
        return int64(digits) / powers[FURTHEST - power, 0]
    if not -FURTHEST <= power <= FURTHEST:
        return np.nan
    x, y = np.float64(digits), powers[FURTHEST + power, 0]
    (a, b), (c, d), product = _halves(x), _halves(y), x * y
    rest = a * c - product + a * d + b * c + b * d
    rest += x * powers[FURTHEST + power, 1] + int64(digits - uint64(x)) * y
    low, high = product + (rest - product * 2.0**-98), product + (rest + product * 2.0**-98)
    return low if low == high else np.nan


@inner(forceinline=True)
def _number(text: Ints, start: Any, powers: Floats) -> tuple[float, Any]:
    """A number and where it ends. If there is none at `start`, NaN and `start`."""
    first = start + uint64(text[start] == MINUS)
    digits, at = _digits(text, first, uint64(0))
    power, sound = int64(0), at > first
    if text[at] == POINT:
        point = at + uint64(1)
        digits, at = _digits(text, point, digits)
        power = int64(point - at)
    if text[at] | 32 == LETTER_E:
        sign = text[at + uint64(1)]
        mark = at + uint64(1) + uint64((sign == MINUS) | (sign == PLUS))
        exponent, at = _digits(text, mark, uint64(0))
        power += -int64(exponent) if sign == MINUS else int64(exponent)
        sound &= uint64(0) < at - mark < uint64(4)
    value = _scaled(digits, power, powers) if sound else np.nan
    return -value if first > start else value, at if value == value else start


@kernel(_nrt=False)
def scan(
    text: Ints, size: int, separator: int, layout: Ints, first: int, last: int,
    numbers: Floats, words: Ints, initials: Ints, powers: Floats, spellings: Ints, values: Floats,
) -> bool:  # fmt: skip
    """Fill the rows from `first` up to `last` from `size` bytes. False if they are not tidy.

    Line ends follow the text. A row that is short is filled up with blanks. `spellings` and
    `values` remember short numbers, which spares the processor wrong guesses at their shapes.
    """
    at = uint64(0)
    for row in range(first, last):
        if at >= uint64(size):
            return False
        for column in range(len(layout)):
            kind, width = layout[column, 0], uint64(layout[column, 2])
            place = uint64(layout[column, 1]) + uint64(row) * width
            if kind == NUMBER:
                word, length = _before(_word(text, at), uint64(separator))
                slot = word * uint64(0x9E3779B97F4A7C15) >> uint64(64 - MEMORY_BITS)
                if length < uint64(8) and spellings[slot] == word:
                    numbers[place], at = values[slot], at + length
                else:
                    numbers[place], stop = _number(text, at, powers)
                    if stop - at == length < uint64(8):
                        spellings[slot], values[slot] = word, numbers[place]
                    at = stop
            elif kind == WHOLE:
                start = at
                words[place], at = _digits(text, at, uint64(0))
                if not uint64(0) < at - start < uint64(16):
                    return False
            else:
                quoted = text[at] == QUOTE
                at += uint64(quoted)
                start, end = at, uint64(QUOTE if quoted else separator)
                at = _text(text, at, end, words, place, width if kind == TEXT else uint64(0))
                if kind == INITIAL:
                    initials[place] = text[start] * (at > start)
                if quoted and text[at] != QUOTE:
                    return False
                at += uint64(quoted)
            if text[at] == separator and column < len(layout) - 1:
                at += uint64(1)
            elif text[at] != NEWLINE and text[at] != RETURN:
                return False
        at += uint64(text[at] == RETURN)
        if text[at] != NEWLINE:
            return False
        at += uint64(1)
    return at == uint64(size)
