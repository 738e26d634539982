"""Compiled loops that turn raw outcomes into counts, at a few nanoseconds each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints

_ONE, _GOLDEN = np.uint64(1), np.uint64(0x9E3779B97F4A7C15)


@kernel()
def group_by_pair(pairs: Ints, successors: Ints, rewards: Floats) -> tuple[Ints, Ints, Floats]:
    """A stable counting sort: the calls at each pair, and the outcomes in order of pair."""
    n_pairs = 0
    if not len(pairs) == len(successors) == len(rewards):
        raise IndexError("Each outcome needs a pair, a successor and a reward.")
    for pair in pairs:
        if not 0 <= pair < 2**31:
            raise IndexError("A pair's number is out of range.")
        n_pairs = max(n_pairs, pair + 1)
    sizes, free = np.zeros(n_pairs, np.int64), np.zeros(n_pairs, np.int64)
    for pair in pairs:
        sizes[pair] += 1
    for pair in range(1, n_pairs):
        free[pair] = free[pair - 1] + sizes[pair - 1]
    sorted_successors, sorted_rewards = np.empty_like(successors), np.empty_like(rewards)
    for i, pair in enumerate(pairs):
        sorted_successors[free[pair]], sorted_rewards[free[pair]] = successors[i], rewards[i]
        free[pair] += 1
    return sizes, sorted_successors, sorted_rewards


@kernel()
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

    Successors lie from 0 to `last`, which bounds the cells that a run can fill. Whatever concerns
    `durations` is compiled away if that is None.
    """
    most, room, left, stray = last + 2 + max_extra, 0, min(len(successors), len(rewards)), False
    for size in sizes:
        room, left = room + min(size, most), left - size
        stray |= (size < 0) | (left < 0)
    for i in range(len(successors)):
        stray |= (successors[i] < 0) | (successors[i] > last)
    if durations is not None:
        stray |= len(durations) != len(successors)
    if stray or len(pairs) != len(sizes):
        raise IndexError("A run's size or a successor's number is out of range.")
    owners, goals = np.empty(room, np.int64), np.empty(room, np.int64)
    counts, pooled = np.zeros(room, np.int64), np.empty(room, np.bool_)
    means, scatter = np.zeros(room), np.zeros(room)
    times = np.zeros((0 if durations is None else room, 3))
    start = cells = 0
    for k in range(len(pairs)):
        run, free = slice(start, start + sizes[k]), slice(cells, cells + min(sizes[k], most))
        columns = successors[run], rewards[run], goals[free], means[free], counts[free]
        taken = None if durations is None else durations[run]
        found = _count_distinct(*columns, taken, times[free], max_extra)
        pooled[free] = found < 0
        if found < 0:
            found = _pool(*columns, scatter[free], taken, times[free])
        owners[free] = pairs[k]
        start, cells = start + sizes[k], cells + found
    return (
        owners[:cells].copy(),
        goals[:cells].copy(),
        means[:cells] + 0.0,
        counts[:cells].copy(),
        scatter[:cells].copy(),
        pooled[:cells].copy(),
        times[:cells] + 0.0,
    )


@kernel()
def _table(cells: int) -> tuple[Ints, Any]:
    """A hash table of cell numbers from 1 up, and the shift that turns a hash into a slot."""
    width = 3
    while 1 << width < 8 * cells:
        width += 1
    return np.zeros(1 << width, np.uint32), np.uint64(64 - width)


@kernel(inline="always")
def _successor_slot(table: Ints, shift: Any, goals: Ints, successor: int) -> Any:
    slot = (np.uint64(successor) * _GOLDEN) >> shift
    while table[slot] and goals[table[slot] - _ONE] != successor:
        slot = (slot + _ONE) & np.uint64(len(table) - 1)
    return slot


@kernel()
def _count_distinct(
    successors: Ints,
    rewards: Floats,
    goals: Ints,
    values: Floats,
    counts: Ints,
    durations: Floats | None,
    times: Floats,
    max_extra: int,
) -> int:
    """Fill in a cell per distinct outcome and return their number, or -1 if there are too many."""
    (table, shift), (by_successor, _) = _table(len(goals)), _table(len(goals))
    bits, mask = rewards.view(np.uint64), np.uint64(len(table) - 1)
    found = extra = 0
    for i in range(len(successors)):
        successor, reward = successors[i], rewards[i] + 0.0
        key = bits[i] << _ONE  # Without the sign, so that -0.0 meets 0.0.
        if durations is not None:
            key ^= (np.float64(durations[i]).view(np.uint64) << _ONE) * _GOLDEN
        slot = (
            ((key ^ (key >> np.uint64(32))) * _GOLDEN + np.uint64(successor)) * _GOLDEN
        ) >> shift
        while table[slot]:
            cell = table[slot] - _ONE
            same = goals[cell] == successor and values[cell] == reward
            if durations is not None:
                same &= times[cell, 0] == durations[i]
            if same:
                counts[cell] += 1
                break
            slot = (slot + _ONE) & mask
        else:
            table[slot], goals[found], values[found], counts[found] = (
                found + 1,
                successor,
                reward,
                1,
            )
            if durations is not None:
                times[found, 0] = durations[i]
            found += 1
            slot = _successor_slot(by_successor, shift, goals, successor)
            extra += by_successor[slot] > 0
            by_successor[slot] = found
            if extra > max_extra:
                return -1
    return found


@kernel()
def _pool(
    successors: Ints,
    rewards: Floats,
    goals: Ints,
    means: Floats,
    counts: Ints,
    scatter: Floats,
    durations: Floats | None,
    times: Floats,
) -> int:
    """Fill in a cell per successor and return their number.

    Sums are taken about each cell's first reward, and then about its mean, so that large rewards
    lose no variance.
    """
    table, shift = _table(len(goals))
    cell_of, sums = np.empty(len(successors), np.uint32), np.zeros(len(goals))
    found = 0
    for i in range(len(successors)):
        slot = _successor_slot(table, shift, goals, successors[i])
        if not table[slot]:
            table[slot], goals[found], means[found] = found + 1, successors[i], rewards[i]
            counts[found] = 0
            found += 1
        cell = cell_of[i] = table[slot] - _ONE
        counts[cell] += 1
        sums[cell] += rewards[i] - means[cell]
    for k in range(found):
        means[k] += sums[k] / counts[k]
    for i in range(len(successors)):
        scatter[cell_of[i]] += (rewards[i] - means[cell_of[i]]) ** 2
    if durations is not None:
        sums[:] = 0
        for i in range(len(successors)):
            times[cell_of[i], 0] = durations[i]
        for i in range(len(successors)):
            sums[cell_of[i]] += durations[i] - times[cell_of[i], 0]
        for k in range(found):
            times[k, 0] += sums[k] / counts[k]
        for i in range(len(successors)):
            cell = cell_of[i]
            late = durations[i] - times[cell, 0]
            times[cell, 1] += late * late
            times[cell, 2] += late * (rewards[i] - means[cell])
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
