"""The diameter: the longest of the shortest expected times from one state to another."""

import numpy as np

from certimdp.model.arrays import Floats
from certimdp.planning.iteration.refinement import settle
from certimdp.planning.iteration.rows import Rows

WORK = 2e7  # Entries of the model to solve over, summed over the targets: a few seconds.
TOLERANCE = 1e-10
EXACT = 1e-6  # A time with a larger relative error is reported as a lower bound.


def diameter(rows: Rows, effort: float) -> tuple[float, bool]:
    """The diameter of a communicating model, and whether that is only a lower bound.

    Each target takes one solve. If there is no time for all, they are taken in turns from the
    states least often entered and from those furthest from the last target.
    """
    size, stopping = rows.n_states, rows.with_end()
    inflow = np.bincount(rows.successors, rows.probabilities, size)
    times, waiting = np.zeros(size), np.ones(size, bool)
    longest, partial = 0.0, False
    for turn in range(size):
        slowness = np.clip(np.sqrt(longest) / 10, 1, 20)  # Long ways make for slow solves.
        if turn >= 2 and turn * slowness * rows.n_entries > effort * WORK:
            partial = True
            break
        target = int(np.where(waiting, times if turn % 2 else -inflow, -np.inf).argmax())
        waiting[target] = False
        times, error = _hitting_times(stopping, target)
        if error > EXACT:
            times, partial = times / (1 + error), True
        longest = max(longest, float(times.max()))
    return float(f"{longest:.9g}"), partial


def _hitting_times(stopping: Rows, target: int) -> tuple[Floats, float]:
    """The least expected steps to `target` from each state, and their relative error.

    Moves to the target are sent to the last state, which alone costs nothing. Residuals within
    some width of 0 then put the times within that share of the truth.
    """
    successors = np.where(stopping.successors == target, stopping.n_states - 1, stopping.successors)
    rows = Rows(stopping.offsets, stopping.indptr, successors, stopping.probabilities)
    found = settle(rows, np.append(np.full(rows.n_pairs - 1, -1.0), 0.0), 1.0, TOLERANCE)
    times = found.values[-1] - found.values[:-1]
    times[target] = 0
    return times, found.width
