"""Compiled loops that turn raw outcomes into counts, at a few nanoseconds each."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from certimdp._jit import bits_of, inner, kernel
from certimdp.model.arrays import Bools, Floats, Ints

_ONE, _GOLDEN = np.uint64(1), np.uint64(0x9E3779B97F4A7C15)


def group_by_pair(pairs: Ints, successors: Ints, rewards: Floats) -> tuple[Ints, Ints, Floats]:
    """A stable counting sort: the calls at each pair, and the outcomes in order of pair."""
    if not len(pairs) == len(successors) == len(rewards):
        raise IndexError("Each outcome needs a pair, a successor and a reward.")
    if pairs.min(initial=0) < 0 or pairs.max(initial=0) >= 2**31:
        raise IndexError("A pair's number is out of range.")
    sizes, grouped = np.bincount(pairs), (np.empty_like(successors), np.empty_like(rewards))
    _deal(pairs, successors, rewards, np.cumsum(sizes) - sizes, *grouped)
    return sizes, *grouped


@kernel(_nrt=False)
def _deal(
    pairs: Ints, successors: Ints, rewards: Floats, free: Ints, goals: Ints, paid: Floats
) -> None:
    for i in range(len(pairs)):
        place = uint64(free[uint64(pairs[i])])
        goals[place], paid[place], free[uint64(pairs[i])] = successors[i], rewards[i], place + _ONE


def count_runs(
    pairs: Ints,
    sizes: Ints,
    successors: Ints,
    rewards: Floats,
    durations: Floats | None,
    last: int,
    max_extra: int,
) -> tuple[Any, ...]:
    """The fields of a tally, unsorted, from `sizes[k]` outcomes in a row at each `pairs[k]`.

    Successors lie from 0 to `last`, which bounds the cells that a run can fill.
    """
    calls, most = len(successors), last + 2 + max_extra
    alike = len(rewards) == calls and (durations is None or len(durations) == calls)
    room, longest = _room(sizes, successors, last, most)
    if not alike or len(pairs) != len(sizes) or room < 0:
        raise IndexError("A run's size or a successor's number is out of range.")
    owners, goals, counts = np.empty(room, "i8"), np.empty(room, "i8"), np.empty(room, "i8")
    means, scatter, pooled = np.empty(room), np.zeros(room), np.empty(room, bool)
    times = np.zeros((0 if durations is None else room, 3))
    sums = np.empty(min(longest, most))
    slots = np.empty(32 * min(longest, most) + 16 + longest, np.uint32)

    columns = owners, goals, means, counts, scatter, pooled, times
    cells = _count_runs(
        pairs, sizes, successors, rewards, durations, most, max_extra, *columns, sums, slots
    )
    return tuple([column[:cells].copy() for column in columns])


@kernel(_nrt=False)
def _room(sizes: Ints, successors: Ints, last: int, most: int) -> tuple[int, int]:
    """The cells that the runs may fill, or -1 if an index is out of range; and the longest run."""
    room, longest, left, stray = 0, 0, len(successors), False
    for k in range(len(sizes)):
        room, longest, left = room + min(sizes[k], most), max(longest, sizes[k]), left - sizes[k]
        stray |= (sizes[k] < 0) | (left < 0)
    for i in range(len(successors)):
        stray |= (successors[i] < 0) | (successors[i] > last)
    return -1 if stray else room, longest


@kernel(_nrt=False)
def _count_runs(
    pairs: Ints, sizes: Ints, successors: Ints, rewards: Floats, durations: Floats | None,
    most: int, max_extra: int, owners: Ints, goals: Ints, means: Floats, counts: Ints,
    scatter: Floats, pooled: Bools, times: Floats, sums: Floats, slots: Ints,
) -> int:  # fmt: skip
    """Fill the columns and count the cells. What concerns `durations` is compiled away if None.

    `slots` holds a run's two hash tables of cell numbers from 1 up, by outcome and by successor.
    """
    start = cells = int64(0)
    for k in range(len(pairs)):
        stop, width = start + sizes[k], 3
        while 1 << width < 8 * min(sizes[k], most):
            width += 1
        for slot in range(2 << width):
            slots[slot] = 0
        run = (
            successors, rewards, durations, uint64(start), uint64(stop), goals[cells:],
            means[cells:], counts[cells:], times[cells:], slots, uint64(width),
        )  # fmt: skip
        found = _count_distinct(*run, max_extra)
        crowded = found < 0
        if crowded:
            found = _pool(*run, scatter[cells:], sums)
        for cell in range(cells, cells + found):
            owners[cell], pooled[cell] = pairs[k], crowded
        start, cells = stop, cells + found
    return cells


@inner(inline="always")
def _successor_slot(slots: Ints, first: Any, width: Any, goals: Ints, successor: int) -> Any:
    """The successor's place in the table that begins at `first`."""
    slot = (uint64(successor) * _GOLDEN) >> (uint64(64) - width)
    while slots[first + slot] and goals[slots[first + slot] - _ONE] != successor:
        slot = (slot + _ONE) & ((_ONE << width) - _ONE)
    return first + slot


@inner()
def _count_distinct(
    successors: Ints, rewards: Floats, durations: Floats | None, start: int, stop: int,
    goals: Ints, values: Floats, counts: Ints, times: Floats, slots: Ints, width: Any,
    max_extra: int,
) -> int:  # fmt: skip
    """Fill in a cell per distinct outcome and return their number, or -1 if there are too many."""
    size, shift, found, extra = _ONE << width, uint64(64) - width, 0, 0
    for i in range(start, stop):
        successor, reward = successors[i], rewards[i] + 0.0  # So that -0.0 meets 0.0.
        key = bits_of(reward)
        if durations is not None:
            key ^= bits_of(durations[i] + 0.0) * _GOLDEN
        slot = (((key ^ (key >> uint64(32))) * _GOLDEN + uint64(successor)) * _GOLDEN) >> shift
        while slots[slot]:
            cell = slots[slot] - _ONE
            same = goals[cell] == successor and values[cell] == reward
            if durations is not None:
                same &= times[cell, 0] == durations[i]
            if same:
                counts[cell] += 1
                break
            slot = (slot + _ONE) & (size - _ONE)
        else:
            goals[found], values[found], counts[found] = successor, reward, 1
            if durations is not None:
                times[found, 0] = durations[i] + 0.0
            slots[slot] = found = found + 1
            slot = _successor_slot(slots, size, width, goals, successor)
            extra += slots[slot] > 0
            slots[slot] = found
            if extra > max_extra:
                return -1
    return found


@inner()
def _pool(
    successors: Ints, rewards: Floats, durations: Floats | None, start: int, stop: int,
    goals: Ints, means: Floats, counts: Ints, times: Floats, slots: Ints, width: Any,
    scatter: Floats, sums: Floats,
) -> int:  # fmt: skip
    """Fill in a cell per successor and return their number.

    Sums are taken about each cell's first reward, and then about its mean, so that large rewards
    lose no variance. Past the first table, `slots` keeps each outcome's cell.
    """
    found, cell_of = 0, (_ONE << width) - uint64(start)
    for slot in range(_ONE << width):
        slots[slot] = 0
    for i in range(start, stop):
        place = _successor_slot(slots, uint64(0), width, goals, successors[i])
        if not slots[place]:
            goals[found], means[found], counts[found], sums[found] = successors[i], rewards[i], 0, 0
            slots[place] = found = found + 1
        cell = slots[cell_of + i] = slots[place] - _ONE
        counts[cell] += 1
        sums[cell] += rewards[i] - means[cell]
    for k in range(found):
        means[k], sums[k] = means[k] + sums[k] / counts[k] + 0.0, 0
    for i in range(start, stop):
        scatter[slots[cell_of + i]] += (rewards[i] - means[slots[cell_of + i]]) ** 2
    if durations is not None:
        for i in range(start, stop):
            times[slots[cell_of + i], 0] = durations[i]
        for i in range(start, stop):
            sums[slots[cell_of + i]] += durations[i] - times[slots[cell_of + i], 0]
        for k in range(found):
            times[k, 0] += sums[k] / counts[k] + 0.0
        for i in range(start, stop):
            own = slots[cell_of + i]
            late = durations[i] - times[own, 0]
            times[own, 1] += late * late
            times[own, 2] += late * (rewards[i] - means[own])
    return found


@kernel()
def look_up(points: NDArray[Any], corner: Ints, shape: Ints, table: Ints) -> Ints:
    """The entry of a flattened grid at each point, or -1 off the grid. Points lie end to end."""
    width = len(shape)
    found = np.zeros(len(points) // width, np.int64)
    for axis in range(width):
        low, size = corner[axis], np.uint64(shape[axis])
        for i in range(len(found)):
            x = points[np.uint64(i * width + axis)]
            offset = np.uint64(np.int64(x) - low)
            if np.int64(x) == x and offset < size and found[i] >= 0:
                index = np.uint64(found[i]) * size + offset
                found[i] = np.int64(table[index]) if axis == width - 1 else np.int64(index)
            else:
                found[i] = -1
    return found
