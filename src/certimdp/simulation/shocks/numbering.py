"""Numbers for next states as they turn up, whether as labels or as rows of floats."""

from collections.abc import Iterable
from itertools import islice
from math import isfinite
from typing import Any

import numpy as np

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints
from certimdp.model.rule import as_label


class Numbering:
    """`numbers` is by label. A row is turned into a label only the first time that it is seen."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self._labels: list[Any] = []
        self._rows = np.empty((0, 0), np.uint64)
        self._slots, self._of_row = np.empty(0, np.int32), np.empty(0, np.int32)

    def label(self, number: int) -> Any:
        if number >= len(self._labels):
            newest = islice(reversed(self.numbers), len(self.numbers) - len(self._labels))
            self._labels += list(map(as_label, newest))[::-1]
        return self._labels[number]

    def of_labels(self, labels: Iterable[Any]) -> Ints:
        numbers = self.numbers
        return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)

    def of_rows(self, points: Floats, like: Any) -> Ints:
        """A whole number in a row is an int, or a bool, wherever the state `like` has one."""
        bits, known = (points + 0.0).view(np.uint64), len(self._of_row)
        if 2 * (known + len(bits)) > len(self._slots) or bits.shape[1] != self._rows.shape[1]:
            known *= bits.shape[1] == self._rows.shape[1]
            old, size = self._rows[:known], 1 << (4 * (known + len(bits))).bit_length()
            self._slots, self._of_row = np.full(size, -1, np.int32), self._of_row[:known]
            self._rows = np.empty((size // 2, bits.shape[1]), np.uint64)
            _places(old, self._rows, self._slots, 0)
        places = _places(bits, self._rows, self._slots, known)
        new = self._rows[known : places.max() + 1].view(float).tolist()
        if isinstance(like, tuple):
            labels = [tuple(map(_like, row, like)) for row in new]
        else:
            labels = [_like(row[0], like) for row in new]
        self._of_row = np.append(self._of_row, self.of_labels(labels))
        return self._of_row[places]


def _like(value: float, like: Any) -> Any:
    kind = type(like)
    return (
        kind(value) if kind in (int, bool) and isfinite(value) and kind(value) == value else value
    )


@kernel()
def _places(bits: Any, rows: Any, slots: Ints, known: int) -> Ints:
    """The place of each row of `bits` among the `known` rows, to which new ones are added."""
    places, mask = np.empty(len(bits), np.int32), np.uint64(len(slots) - 1)
    for i in range(len(bits)):
        slot = np.uint64(0)
        for part in bits[i]:
            slot = (slot ^ part ^ (part >> np.uint64(40))) * np.uint64(0x9E3779B97F4A7C15)
            slot ^= slot >> np.uint64(32)
        while True:
            slot = (slot + np.uint64(1)) & mask
            if slots[slot] < 0:
                slots[slot], rows[known] = known, bits[i]
                known += 1
            same = True
            for axis in range(bits.shape[1]):
                same &= rows[slots[slot], axis] == bits[i, axis]
            if same:
                break
        places[i] = slots[slot]
    return places
