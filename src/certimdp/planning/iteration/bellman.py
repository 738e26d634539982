"""Kernels of modified policy iteration: the greedy backup, and sweeps under a fixed policy."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint32, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from certimdp._jit import inner, kernel
from certimdp.model.arrays import Floats, Ints

BLOCK = 128  # States whose pairs are listed together, so that their rows can be fetched early.
AHEAD = 12  # How many rows early.
LONG_ROW = 32
NO_PAIR = 2**32 - 1


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Harmless past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0i8")
        builder.call(prefetch, [address, *map(cgutils.int32_t, (0, 0, 1))])
        return context.get_dummy_value()

    return types.void(array, index), generate


@inner(forceinline=True)
def _fetch(successors: Ints, probabilities: Floats, entry: int) -> None:
    _prefetch(successors, uint64(entry))
    _prefetch(successors, uint64(entry + 9))
    _prefetch(probabilities, uint64(entry))
    _prefetch(probabilities, uint64(entry + 8))


@inner(fastmath={"reassoc", "contract"})
def _dot(probabilities: Floats, h: Floats) -> float:
    total = 0.0
    for k in range(len(h)):
        total += probabilities[k] * h[k]
    return total


@inner(forceinline=True, fastmath={"contract"})
def _expect(
    indptr: Ints, successors: Ints, probabilities: Floats, runs: bool, row: int, h: Floats
) -> float:
    """One row times `h`, as four sums that the processor can advance at once.

    With `runs`, a long row whose successors leave no gap takes vector instructions instead.
    """
    k, end = uint64(indptr[uint64(row)]), uint64(indptr[uint64(row + 1)])
    if runs and end - k >= LONG_ROW:
        first, last = uint64(successors[k]), uint64(successors[end - uint64(1)]) + uint64(1)
        if last - first == end - k:
            return _dot(probabilities[k:end], h[first:last])
    a = b = c = d = 0.0
    while k + uint64(4) <= end:
        a += probabilities[k] * h[successors[k]]
        b += probabilities[k + uint64(1)] * h[successors[k + uint64(1)]]
        c += probabilities[k + uint64(2)] * h[successors[k + uint64(2)]]
        d += probabilities[k + uint64(3)] * h[successors[k + uint64(3)]]
        k += uint64(4)
    if k + uint64(2) <= end:
        a += probabilities[k] * h[successors[k]]
        b += probabilities[k + uint64(1)] * h[successors[k + uint64(1)]]
        k += uint64(2)
    if k < end:
        c += probabilities[k] * h[successors[k]]
    return (a + b) + (c + d)


@kernel(_nrt=False)
def longest_row(indptr: Ints) -> int:
    longest = 0
    for row in range(len(indptr) - 1):
        longest = max(longest, int64(indptr[row + 1]) - int64(indptr[row]))
    return longest


@kernel(_nrt=False)
def ascends(indptr: Ints, successors: Ints) -> bool:
    """Whether the successors of every row are in increasing order."""
    falls = 0
    for k in range(len(successors) - 1):
        falls += successors[k + 1] <= successors[k]
    for row in range(1, len(indptr) - 1):
        falls -= successors[indptr[row]] <= successors[indptr[row] - 1]
    return falls == 0


@kernel(_nrt=False)
def renumber(states: Ints, numbers: Ints) -> None:
    for k in range(len(states)):
        states[k] = numbers[states[k]]


@kernel(_nrt=False)
def centre(h: Floats, before: Floats) -> tuple[float, float]:
    """Centre `h` on 0 and copy it to `before`. Returns its norm and the span of its change."""
    low, high, least, most = np.inf, -np.inf, np.inf, -np.inf
    for s in range(len(h)):
        low, high = min(low, h[s]), max(high, h[s])
    middle = (low + high) / 2
    for s in range(len(h)):
        h[s] -= middle
        least, most = min(least, h[s] - before[s]), max(most, h[s] - before[s])
        before[s] = h[s]
    return max(high - middle, middle - low), most - least


@kernel(_nrt=False)
def backup(
    first: int, last: int, offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats,
    runs: bool, rewards: Floats, gamma: float, h: Floats, wake: Floats, drift: float,
    pairs: Ints, best: Floats, listing: Ints,
) -> tuple[float, float]:  # fmt: skip
    """Set the `best` score `reward + gamma P h` of each state, and the first `pairs` to attain it.

    `drift` is the sum of the spans of all changes of `h` so far, and a pair that trails the best
    cannot catch up before that has grown by its gap. So it sleeps until `drift` reaches `wake`.
    Returns the least and the greatest residual `best - h`. `listing` is room for a number for
    each pair and state, in which each thread has its own stretch.
    """
    low, high = np.inf, -np.inf
    rows = indptr, successors, probabilities, runs
    awake = listing[offsets[first] + first :]
    for start in range(first, last, BLOCK):
        stop = min(start + BLOCK, last)

        count = uint64(0)
        for pair in range(uint64(offsets[start]), uint64(offsets[stop])):
            awake[count] = pair
            count += uint64(wake[pair] <= drift)
        awake[count] = offsets[stop]
        i = uint64(0)
        for s in range(uint64(start), uint64(stop)):
            top, chosen, since = -np.inf, offsets[s], i
            while awake[i] < offsets[s + uint64(1)]:
                _fetch(successors, probabilities, indptr[awake[min(i + uint64(AHEAD), count)]])
                own = awake[i]
                score = rewards[own] + gamma * _expect(*rows, uint64(own), h)
                wake[own] = score
                chosen = own if score > top else chosen
                top = max(top, score)
                i += uint64(1)
            while since < i:
                wake[awake[since]] = drift + (top - wake[awake[since]])
                since += uint64(1)
            pairs[s], best[s] = chosen, top
            low, high = min(low, top - h[s]), max(high, top - h[s])
    return low, high


@kernel(_nrt=False)
def spread(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats, runs: bool,
    rewards: Floats, gamma: float, h: Floats, wake: Floats, drift: float, gain: float,
) -> None:  # fmt: skip
    """Back up `h` in place, up the states and down again, so that news of a better action
    travels across the model in one round (Gauss and Seidel's order)."""
    rows = indptr, successors, probabilities, runs
    for i in range(2 * len(h)):
        s, top = uint64(min(i, 2 * len(h) - 1 - i)), -np.inf
        for pair in range(uint64(offsets[s]), uint64(offsets[s + uint64(1)])):
            if wake[pair] <= drift:
                score = rewards[pair] + gamma * _expect(*rows, pair, h)
                top = max(top, score)
        h[s] = top - gain


@kernel(_nrt=False)
def extract(
    indptr: Ints, successors: Ints, probabilities: Floats, pairs: Ints, held: Ints,
    chain_indptr: Ints, chain_successors: Ints, chain_probabilities: Floats,
) -> None:  # fmt: skip
    """Copy the rows of `pairs` end to end, where sweeps read them faster.

    `held` are the pairs whose rows are there now. One that is already in its place is skipped.
    """
    filled, last, in_place = uint64(0), len(pairs) - 1, True
    chain_indptr[0] = 0
    for s in range(len(pairs)):
        soon, later = min(s + AHEAD, last), min(s + 3 * AHEAD, last)
        if pairs[later] != held[later]:
            _prefetch(indptr, uint64(pairs[later]))
        if pairs[soon] != held[soon]:
            _fetch(successors, probabilities, indptr[pairs[soon]])
        if in_place and pairs[s] == held[s]:
            filled = uint64(chain_indptr[s + 1])
            continue
        k, end = uint64(indptr[pairs[s]]), uint64(indptr[pairs[s] + uint64(1)])
        while k < end:
            chain_successors[filled], chain_probabilities[filled] = successors[k], probabilities[k]
            k += uint64(1)
            filled += uint64(1)
        in_place = chain_indptr[s + 1] == filled
        chain_indptr[s + 1], held[s] = filled, pairs[s]


@kernel(_nrt=False)
def sweep(
    first: int, last: int, indptr: Ints, successors: Ints, probabilities: Floats, runs: bool,
    rewards: Floats, gamma: float, h: Floats, out: Floats,
) -> tuple[float, float]:  # fmt: skip
    """Set `out = rewards + gamma P h` on a chain. Returns the least and greatest of `out - h`."""
    low, high = np.inf, -np.inf
    for s in range(uint64(first), uint64(last)):
        _fetch(successors, probabilities, uint32(indptr[s] + 128))
        out[s] = rewards[s] + gamma * _expect(indptr, successors, probabilities, runs, s, h)
        low, high = min(low, out[s] - h[s]), max(high, out[s] - h[s])
    return low, high


@kernel(_nrt=False)
def sprint(
    offsets: Ints, indptr: Ints, successors: Ints, probabilities: Floats, runs: bool,
    rewards: Floats, gamma: float, tolerance: float, precision: float, h: Floats, pairs: Ints,
    numbers: Floats, indices: Ints,
) -> tuple[float, float, float]:  # fmt: skip
    """Alternate backups and sweeps for as long as that converges fast, with no call to Python.

    Returns the least and the greatest residual of `h`, and a bound on their rounding error.
    `numbers` and `indices` are room to work in: four rows each, of as many as entries and states.
    """
    size, span = len(h), np.inf
    best, earned, wake = numbers[0], numbers[1], numbers[2]
    chain, held = (indices[0], indices[1], numbers[3]), indices[2]
    for pair in range(len(rewards)):  # There are no fewer pairs than states.
        best[pair], wake[pair], held[pair] = 0, 0, NO_PAIR
    first, strikes = int64(0), 0
    while True:
        norm, _ = centre(h, best)
        low, high = backup(
            first, size, offsets, indptr, successors, probabilities, runs,
            rewards, gamma, h, wake, np.inf, pairs, best, indices[3],
        )  # fmt: skip
        rounding = precision * (norm + max(-low, high))
        strikes += not high - low < span / 4
        span = high - low
        if span <= max(tolerance - 2 * rounding, rounding) or strikes == 3:
            return low, high, rounding
        extract(indptr, successors, probabilities, pairs, held, *chain)
        for s in range(size):
            earned[s] = rewards[pairs[s]] - (low + high) / 2
        for _ in range(5):
            sweep(first, size, *chain, runs, earned, gamma, best, h)
            sweep(first, size, *chain, runs, earned, gamma, h, best)
        sweep(first, size, *chain, runs, earned, gamma, best, h)
