"""A sparse matrix times a block of columns, into memory that is already there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints

Block = NDArray[np.floating[Any]]


def multiply(matrix: csr_array, block: Block, out: Block) -> None:
    """Set `out` to the product. No row of the matrix may be empty."""
    _product(*_arrays(matrix), block, out, block[:0], np.zeros((0, 2)))


def add_sums(matrix: csr_array, block: Block, weights: Block, sums: Floats) -> None:
    """Add to `sums` the sizes and the squares in each row of the product, each by its `weights`."""
    _product(*_arrays(matrix), block, np.empty_like(block[:1]), weights, sums)


def _arrays(matrix: csr_array) -> tuple[Ints, Ints, Block]:
    """Unsigned positions spare the kernel a test for negative ones."""
    indptr, indices = (x.astype(np.int32, copy=False) for x in (matrix.indptr, matrix.indices))
    return indptr, indices.view(np.uint32), matrix.data


@kernel(fastmath={"contract", "reassoc", "nsz"})
def _product(
    indptr: Ints, indices: Ints, data: Block, block: Block, out: Block, weights: Block, sums: Floats
) -> None:
    """Three entries at a time, which halves the time on short rows."""
    width, zero = block.shape[1], data.dtype.type(0)
    for row in range(len(indptr) - 1):
        line, first, last = out[0 if len(sums) else row], indptr[row], indptr[row + 1] - 1
        for j in range(first, last + 1, 3):
            second, third = min(j + 1, last), min(j + 2, last)
            a, b, c = block[indices[j]], block[indices[second]], block[indices[third]]
            x, y, z = data[j], data[second], data[third]
            y, z = (y if j < last else zero), (z if j + 1 < last else zero)
            if j == first:
                for k in range(width):
                    line[k] = x * a[k] + y * b[k] + z * c[k]
            else:
                for k in range(width):
                    line[k] += x * a[k] + y * b[k] + z * c[k]
        if len(sums):
            sizes, squares, by_size, by_square = zero, zero, weights[0], weights[1]
            for k in range(width):
                sizes += abs(line[k]) * by_size[k]
                squares += line[k] * line[k] * by_square[k]
            sums[row, 0] += sizes
            sums[row, 1] += squares
