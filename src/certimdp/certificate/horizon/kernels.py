"""The compiled loop of the advantage bound over a finite horizon."""

import math

import numpy as np

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints


@kernel()
def linear_rises(
    rows: Floats, indptr: Ints, centre: Floats, radius: Floats
) -> tuple[Floats, Floats]:
    """For each row, the sum over the balls of how far its mean can rise, and how far it can fall.

    Within each ball's cells a row has mean 0 at the centre, and it is 0 at every other outcome.
    Each term is inequality (4) of docs/proofs/horizon.md.
    """
    ups, downs = np.zeros(len(rows)), np.zeros(len(rows))
    for row in range(len(rows)):
        line, all_up, all_down = rows[row], 0.0, 0.0
        for ball in range(len(radius)):
            first, last, b = indptr[ball], indptr[ball + 1], radius[ball]
            up = down = variance = 0.0
            for j in range(first, last):
                up, down = max(up, line[j]), max(down, -line[j])
                variance += centre[j] * line[j] ** 2
            if variance > 1e-200 and b < 1:
                gap = math.sqrt(variance / (2 * b))
                rise, fall = (up + gap) * b, (down + gap) * b
                for j in range(first, last):
                    half = 0.5 * centre[j] * line[j] ** 2
                    rise += half / (up - max(line[j], 0.0) + gap)
                    fall += half / (down - max(-line[j], 0.0) + gap)
                up, down = min(up, rise), min(down, fall)
            all_up, all_down = all_up + up, all_down + down
        ups[row], downs[row] = all_up, all_down
    return ups, downs
