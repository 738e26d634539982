"""Incomplete LU factors of `I - beta P`, by eliminating the states of a chain one by one.

Eliminating a state passes its inflow on to its successors. A pivot is the sum of all that leaves
its state, as in the algorithm of Grassmann, Taksar and Heyman, so nothing is ever subtracted and
links as weak as 1e-15 keep their digits. Flows below `drop` are left out; with 0 it is exact.
"""

import numpy as np
from numba import int64, uint64

from certimdp._jit import inner, kernel
from certimdp.model.arrays import Floats, Ints


@kernel()
def banded_order(offsets: Ints, indptr: Ints, successors: Ints) -> Ints:
    """The states in reverse breadth-first order from a far corner, which keeps the fill small.

    Hubs, such as a state that every other can reset to, would hide the geometry. They go last.
    """
    size = len(offsets) - 1
    degree = np.zeros(size, np.uint32)
    for s in range(size):
        degree[s] = indptr[offsets[s + 1]] - indptr[offsets[s]]
    for successor in successors:
        degree[successor] += 1
    order, seen = np.empty(size, np.uint32), np.zeros(size, np.uint32)
    hubs = corner = 0
    for s in range(size):
        if degree[s] > 20 * len(successors) / size:
            hubs += 1
            order[size - hubs], seen[s] = s, 2
    for visit in range(1, 3):
        head = tail = size - hubs
        for i in range(size):
            root = (corner + i) % size
            if seen[root] < visit:
                tail -= 1
                order[tail], seen[root] = root, visit
            while head > tail:
                head -= 1
                state = order[head]
                for k in range(uint64(indptr[offsets[state]]), uint64(indptr[offsets[state + 1]])):
                    if seen[successors[k]] < visit:
                        tail -= 1
                        order[tail], seen[successors[k]] = successors[k], visit
        corner = int64(order[0])
    return order


@inner(forceinline=True)
def _push(heap: Ints, count: int, state: int) -> None:
    at = uint64(count)
    while at > 0 and heap[(at - uint64(1)) >> uint64(1)] > state:
        heap[at] = heap[(at - uint64(1)) >> uint64(1)]
        at = (at - uint64(1)) >> uint64(1)
    heap[at] = state


@inner(forceinline=True)
def _pop(heap: Ints, count: int) -> int:
    """Take the least state from a heap, which leaves `count` in it."""
    least, moved = heap[0], heap[uint64(count)]
    at, child = uint64(0), uint64(1)
    while child < uint64(count):
        child += uint64(heap[child + uint64(1)] < heap[child])
        if heap[child] >= moved:
            break
        heap[at] = heap[child]
        at, child = child, child + child + uint64(1)
    heap[at] = moved
    return least


@kernel(_nrt=False, fastmath={"contract"})
def factor(
    indptr: Ints, successors: Ints, probabilities: Floats, leak: float, drop: float,
    lump: bool, budget: int, scales: Floats, heads: Ints, tails: Ints, weights: Floats,
    numbers: Floats, indices: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Factor `I - (1 - leak) P` into the steps `x[head] += weight * x[tail]` of `substitute`.

    A flow that is left out counts as lost or, with `lump`, as staying where it is.
    The forward steps fill the arrays from the front and the backward steps from the back.
    Returns where the first end and the second begin, or (-1, -1) if the arrays are too short or
    the work passes `budget`. `numbers` and `indices` are room: 2 and 4 rows, of states plus one.
    """
    size = len(scales)
    flow, leaks, earlier, later, ends = numbers[0], numbers[1], indices[0], indices[1], indices[2]
    listed = indices[3]  # The last row to list each state. No flow, however bad, lists one twice.
    for state in range(size):
        flow[state], listed[state] = 0, size
    front, back = 0, len(weights)
    ends[0] = back
    for s in range(uint64(size)):
        n_earlier = n_later = int64(0)
        lost, moving, since = leak, 0.0, front
        for k in range(uint64(indptr[s]), uint64(indptr[s + uint64(1)])):
            to, amount = successors[k], (1 - leak) * probabilities[k]
            if to == s or not amount > 0:
                continue
            if listed[to] != s and to < s:
                _push(earlier, n_earlier, to)
                n_earlier += 1
            elif listed[to] != s:
                later[uint64(n_later)] = to
                n_later += 1
            flow[to], listed[to] = flow[to] + amount, s
            moving += amount
        least = drop * moving / max(n_earlier + n_later, 1) + 1e-150
        while n_earlier:
            n_earlier -= 1
            via = _pop(earlier, n_earlier)
            inflow, flow[via] = flow[via], 0.0
            if front >= back:
                return -1, -1
            tails[uint64(front)], weights[uint64(front)] = via, inflow
            front += 1
            lost += inflow * leaks[via]
            budget -= int64(ends[via] - ends[via + uint64(1)])
            for k in range(uint64(ends[via + uint64(1)]), uint64(ends[via])):
                to, amount = tails[k], inflow * weights[k]
                if to == s:
                    continue
                if listed[to] == s:
                    flow[to] += amount
                elif not amount > least:
                    lost += 0.0 if lump else amount
                elif to < s:
                    _push(earlier, n_earlier, to)
                    flow[to], listed[to], n_earlier = amount, s, n_earlier + 1
                else:
                    later[uint64(n_later)] = to
                    flow[to], listed[to], n_later = amount, s, n_later + 1
        if back - front < n_later or budget < 0:
            return -1, -1
        pivot = lost
        for i in range(uint64(n_later)):
            pivot += flow[later[i]]
        scale = scales[s] = 1 / pivot
        leaks[s] = lost * scale
        for k in range(uint64(since), uint64(front)):
            heads[k], weights[k] = s, weights[k] * scale
        for i in range(uint64(n_later)):
            back -= 1
            k = uint64(back)
            heads[k], tails[k], weights[k] = s, later[i], flow[later[i]] * scale
            flow[later[i]] = 0.0
        ends[s + uint64(1)] = back
    return front, back


@kernel(_nrt=False, fastmath={"contract"})
def substitute(heads: Ints, tails: Ints, weights: Floats, x: Floats) -> None:
    """Apply steps in order. As one flat loop, uneven rows cost no mispredicted branches."""
    for k in range(len(weights)):
        x[heads[k]] += weights[k] * x[tails[k]]
