"""A compiled `factorize` for cells of a fixed width, which makes no Python object for a row."""

import numpy as np
from numpy.typing import NDArray

from certimdp._jit import kernel
from certimdp.model.arrays import Ints

Words = NDArray[np.uint64]


def factorize_words(cells: NDArray[np.generic]) -> tuple[Ints, NDArray[np.generic]]:
    """A code for each cell, and the distinct cells in order of first appearance."""
    words = np.ascontiguousarray(cells).view(np.uint64).reshape(len(cells), -1)
    words.flags.writeable = False  # One type of argument, so one compilation.
    codes, room = np.empty(len(cells), np.int32), 2**12
    while True:
        distinct = np.empty((room, words.shape[1]), np.uint64)
        table, shift = np.full(4 * room, -1, np.int32), np.uint64(63 - room.bit_length())
        if (found := _encode(words, codes, distinct, table, shift)) >= 0:
            return codes, distinct[:found].view(cells.dtype).ravel()
        room *= 8


@kernel(_nrt=False)
def _encode(words: Words, codes: Ints, distinct: Words, table: Ints, shift: np.uint64) -> int:
    """Fill `codes` and `distinct`, and count the latter. -1 if they need more room."""
    width, found = words.shape[1], 0
    mask = np.uint64(len(table) - 1)
    for row in range(len(words)):
        mixed = np.uint64(0)
        for k in range(width):
            mixed = (mixed ^ words[row, k]) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        slot = mixed >> shift
        while table[slot] >= 0:
            differences = np.uint64(0)
            for k in range(width):
                differences |= distinct[np.uint64(table[slot]), k] ^ words[row, k]
            if not differences:
                break
            slot = (slot + np.uint64(1)) & mask
        else:
            if found == len(distinct):
                return -1
            for k in range(width):
                distinct[found, k] = words[row, k]
            table[slot] = found
            found += 1
        codes[row] = table[slot]
    return found
