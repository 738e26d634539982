"""The greatest chance to reach a goal, between a rising floor and a guessed ceiling.

This is optimistic value iteration, with sweeps in place. It gives up where it converges slowly.
"""

import numpy as np
from numba import uint64

from certimdp._jit import kernel
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.planning.iteration.bellman import NO_PAIR, extract
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.closure import UnfitForSweeps

ROUNDS = 200
PATIENCE = 16  # Rounds in which the floor's rise must halve.
UNDERFLOW = 1e-200


def squeeze(
    rows: Rows, goal: Bools, free: Bools, pairs: Ints, tolerance: float
) -> tuple[Floats, float]:
    """A floor under what `pairs` earn once they are improved, and how far the best can be above.

    States that are neither `free` nor in `goal` are worth 0.
    """
    floor, states = goal.astype(float), np.flatnonzero(free).astype(np.uint32)
    if not len(states):
        return floor, 0.0
    chain, cut = rows.blank_chain().entries, len(states) // 4 * 4
    # A processor can work on distant states at once, but must wait for each neighbour.
    woven = np.append(states[:cut].reshape(4, -1).T, states[cut:])
    held = np.full(len(states), NO_PAIR, np.uint32)
    aim, next_guess, rises = tolerance / 8, 0, []
    for turn in range(ROUNDS):
        rise = _improve(*rows.arrays, rows.precision, states, turn % 2 == 0, floor, pairs)
        if rise <= aim and turn >= next_guess:
            if (gap := _gap(rows, states, floor, tolerance, 6 + 10 * turn)) <= tolerance:
                return floor, gap
            aim, next_guess = rise / 4, turn * 5 // 4
        rises.append(rise)
        if turn >= 2 * PATIENCE and not min(rises[-PATIENCE:]) < min(rises[:-PATIENCE]) / 2:
            break
        extract(*rows.entries, pairs[woven], held, *chain)
        for sweep in range(6 + turn):
            if _follow(*chain, rows.precision, woven, sweep % 2 == 0, floor) <= max(
                aim / 8, rise / 100
            ):
                break
    raise UnfitForSweeps


def _gap(rows: Rows, states: Ints, floor: Floats, tolerance: float, sweeps: int) -> float:
    """The height of a ceiling above `floor`, or inf if a guess within `tolerance` did not hold."""
    ceiling = floor.copy()
    ceiling[states] = np.minimum(floor[states] + 0.6 * tolerance, 1)
    for sweep in range(sweeps):
        holds = _lower(*rows.arrays, rows.precision, states, sweep % 2 == 0, ceiling)
        gap = float((ceiling - floor).max()) + rows.precision
        if holds or gap > tolerance:
            return gap if holds else np.inf
    return np.inf


@kernel(_nrt=False, forceinline=True, fastmath={"contract"})
def _mean(indptr: Ints, successors: Ints, probabilities: Floats, row: int, x: Floats) -> float:
    k, end = uint64(indptr[uint64(row)]), uint64(indptr[uint64(row) + uint64(1)])
    a = b = 0.0
    while k + uint64(2) <= end:
        a += probabilities[k] * x[successors[k]]
        b += probabilities[k + uint64(1)] * x[successors[k + uint64(1)]]
        k += uint64(2)
    if k < end:
        a += probabilities[k] * x[successors[k]]
    return a + b


@kernel(_nrt=False)
def _improve(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats, precision: float,
    states: Ints, backward: bool, floor: Floats, pairs: Ints,
) -> float:  # fmt: skip
    """Raise `floor`, rounding down, and change a state's pair only where that raises it.

    Returns the greatest rise.
    """
    rise = 0.0
    for i in range(len(states)):
        s = uint64(states[uint64(len(states) - 1 - i if backward else i)])
        best, chosen = floor[s], uint64(pairs[s])
        for pair in range(uint64(offsets[s]), uint64(offsets[s + uint64(1)])):
            mean = _mean(indptr, successors, probabilities, pair, floor)
            mean = mean * (1 - precision) - UNDERFLOW
            chosen = pair if mean > best else chosen
            best = max(best, mean)
        rise = max(rise, best - floor[s])
        floor[s], pairs[s] = best, chosen
    return rise


@kernel(_nrt=False)
def _follow(
    indptr: Ints, successors: Ints, probabilities: Floats, precision: float, states: Ints,
    backward: bool, floor: Floats,
) -> float:  # fmt: skip
    """`_improve` with the chain's rows alone."""
    rise = 0.0
    for i in range(len(states)):
        row = uint64(len(states) - 1 - i if backward else i)
        mean = _mean(indptr, successors, probabilities, row, floor) * (1 - precision) - UNDERFLOW
        before = floor[states[row]]
        floor[states[row]], rise = max(before, mean), max(rise, mean - before)
    return rise


@kernel(_nrt=False)
def _lower(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats, precision: float,
    states: Ints, backward: bool, ceiling: Floats,
) -> bool:  # fmt: skip
    """Back up `ceiling`, rounding up. If no state rose, it is now a true ceiling."""
    holds = True
    for i in range(len(states)):
        s, best = uint64(states[uint64(len(states) - 1 - i if backward else i)]), 0.0
        for pair in range(uint64(offsets[s]), uint64(offsets[s + uint64(1)])):
            mean = _mean(indptr, successors, probabilities, pair, ceiling)
            mean = mean * (1 + precision) + UNDERFLOW
            if mean > ceiling[s]:  # On level ground, rounding alone must not raise it.
                highest = 0.0
                for k in range(uint64(indptr[pair]), uint64(indptr[pair + uint64(1)])):
                    highest = max(highest, ceiling[successors[k]])
                mean = min(mean, highest)
            best = max(best, mean)
        holds &= best <= ceiling[s]
        ceiling[s] = best
    return holds
