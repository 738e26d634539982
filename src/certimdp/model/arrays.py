"""Array types, and the arithmetic of sparse rows stored end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def indptr_of(rows: Ints, n_rows: int) -> Ints:
    """Where each row starts, given the row of every entry in sorted order."""
    return np.concatenate(([0], np.cumsum(np.bincount(rows, minlength=n_rows))))


def rows_of(indptr: Ints) -> Ints:
    """The row of every entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def entries_of(indptr: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The row starts and the entry positions of the chosen rows, laid end to end."""
    lengths = indptr[rows + 1] - indptr[rows]
    starts = np.concatenate(([0], np.cumsum(lengths)))
    return starts, np.arange(starts[-1]) + np.repeat(indptr[rows] - starts[:-1], lengths)


def row_sums(indptr: Ints, values: NDArray[Any]) -> NDArray[Any]:
    """The sum of each row, in the type of `values`. An empty row sums to 0."""
    sums = np.zeros(len(indptr) - 1, values.dtype)
    filled = indptr[:-1] < indptr[1:]
    sums[filled] = np.add.reduceat(values, indptr[:-1][filled])
    return sums


def row_argmax(indptr: Ints, values: Floats) -> Ints:
    """The position of each row's first largest entry, or of its first if it holds a NaN.

    No row may be empty.
    """
    best = np.repeat(np.maximum.reduceat(values, indptr[:-1]), np.diff(indptr))
    positions = np.where(values < best, len(values), np.arange(len(values)))
    return np.minimum.reduceat(positions, indptr[:-1])


def inverse(order: Ints) -> Ints:
    """The place of each number in the permutation `order`."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def exact_sum(calls: Ints) -> int:
    """The sum of counts, even past int64."""
    return (int((calls >> 32).sum()) << 32) + int((calls & 0xFFFFFFFF).sum())
