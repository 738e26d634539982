"""Rows that were copied under other keys, or none. See docs/proofs/markov.md."""

from math import log

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints

FALSE_COPIES = 1e-6
PROBES, LONGEST = 8, 4096  # Stretches to look for, and the most rows in one.


def find_copy(pairs: Ints, successors: Ints, rewards: Floats) -> tuple[int, int, int] | None:
    """The start of a stretch too varied to come twice by luck, where it recurs, and its length.

    The rows are in the order of time. A negative pair marks one whose outcome is unknown.
    """
    size, bits = len(pairs), np.ascontiguousarray(rewards, "<f8").view("<i8")
    # One byte for each row, with the leading digits of its reward. A match is then checked whole.
    digest = pairs.astype(np.uint8) * 37 + successors.astype(np.uint8) * 101
    digest += bits.view(np.uint8)[6::8]
    digest *= pairs >= 0
    text, needed = digest.tobytes(), log(size**3 / FALSE_COPIES)

    def stretch(start: int, length: int) -> NDArray[np.int64]:
        rows = np.array([column[start : start + length] for column in (pairs, successors, bits)])
        return np.where(rows[0] >= 0, rows, -1)

    for start in range(0, size, size // PROBES + 1):
        rows = stretch(start, min(LONGEST, (size - start) // 2))
        if not (enough := np.flatnonzero(_surprise(rows) >= needed)).size:
            continue
        length = int(enough[0]) + 1
        again = text.find(text[start : start + length], start + 1)
        if again >= start + length and (rows[:, :length] == stretch(again, length)).all():
            return start, again, length
    return None


def _surprise(rows: NDArray[np.int64]) -> Floats:
    """Minus the log-likelihood of the outcomes so far, in the model that fits them best."""
    visits, repeats = _times_seen(rows[:1]), _times_seen(rows)
    return np.cumsum(_growth(visits) - _growth(repeats))


def _times_seen(rows: NDArray[np.int64]) -> Ints:
    """How often each row's values have come, up to and including it."""
    order, places = np.lexsort(rows), np.arange(rows.shape[1])
    firsts = places * np.diff(rows[:, order], prepend=-2).any(axis=0)
    return (places - np.maximum.accumulate(firsts) + 1)[np.argsort(order)]


def _growth(n: Ints) -> Floats:
    return np.asarray(n * np.log(n) - (n - 1) * np.log(np.maximum(n - 1, 1)), np.float64)
