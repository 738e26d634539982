"""The search behind `find_dependence`. An event is two sets of bits: where it holds, and fails."""

from math import lgamma, log, pi
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints

VALUES = 12  # Of each column, this many distinct values at a pair give events.
SPLITS = 32  # The most places at which a pair's rows are split into earlier and later.
ROOM = max(2 * VALUES + 1, SPLITS)

Bits = NDArray[np.uint64]


@kernel()
def price(rank: Any) -> Any:
    """Minus the logarithm of a weight. The weights of the ranks 1, 2, ... sum to 1."""
    return np.log(rank * (rank + 1.0))


@kernel()
def visits(pairs: Ints, size: int) -> tuple[Ints, Ints]:
    """Each pair's number of rows, and its rank by first appearance."""
    counts, ranks, seen = np.zeros(size, np.int64), np.zeros(size, np.int64), 0
    for pair in pairs:
        if pair >= 0:
            if counts[pair] == 0:
                seen += 1
                ranks[pair] = seen
            counts[pair] += 1
    return counts, ranks


@kernel()
def _kept(visit: int, halvings: int) -> bool:
    """A fixed, evenly spread share 2**-halvings of the visits, which follows no period."""
    return (visit * 2654435769) & 0xFFFFFFFF < 2**32 >> halvings


@kernel()
def thinned(
    pairs: Ints, size: int, tested: Ints, halvings: Ints, counts: Ints
) -> tuple[Ints, Ints]:
    """The kept rows of each tested pair in turn, and where each pair's rows start."""
    slots, starts = np.full(size, -1, np.int32), np.zeros(len(tested) + 1, np.int64)
    for i in range(len(tested)):
        slots[tested[i]], kept = i, 0
        for visit in range(counts[i]):
            kept += _kept(visit, halvings[i])
        starts[i + 1] = starts[i] + kept
    rows, ends, seen = np.empty(starts[-1], np.int64), starts.copy(), np.zeros_like(starts)
    for row in range(len(pairs)):
        i = slots[pairs[row]] if pairs[row] >= 0 else -1
        if i >= 0:
            if _kept(seen[i], halvings[i]):
                rows[ends[i]] = row
                ends[i] += 1
            seen[i] += 1
    return rows, starts


@kernel()
def _mark(bits: Bits, column: Floats, value: float, above: bool, start: int) -> None:
    """Fill in the event from row `start` on. Where the column is NaN it neither holds nor fails."""
    for word in range(start >> 6, bits.shape[1]):
        holds, known, part = np.uint64(0), np.uint64(0), column[word << 6 : (word + 1) << 6]
        for i in range(len(part)):
            holds |= np.uint64(part[i] > value if above else part[i] == value) << np.uint64(i)
            known |= np.uint64(part[i] == part[i]) << np.uint64(i)
        if word == start >> 6:
            known &= ~np.uint64(0) << np.uint64(start & 63)
        bits[0, word], bits[1, word] = known & holds, known & ~holds


@kernel()
def _events(column: Floats, bits: Bits, about: Ints, prices: Floats) -> int:
    """Being equal to, or above, each of the first distinct values, once that value has come.

    A steep trend leaves those behind. So the last event is being above a value from the middle, in
    any row, at the price of naming that value among all floats.
    """
    seen, count = np.empty(VALUES), 0
    for row in range(len(column)):
        new = column[row] == column[row]
        for j in range(count):
            new &= seen[j] != column[row]
        if new:
            seen[count] = column[row]
            for event in range(2 * count, 2 * count + 2):
                _mark(bits[event], column, column[row], event % 2 == 1, row + 1)
                about[event, 0], about[event, 1] = row, event % 2
                prices[event] = price(count + 1) + log(2)
            count += 1
            if count == VALUES:
                break
    middle = len(column) // 2
    while middle < len(column) - 1 and column[middle] != column[middle]:
        middle += 1
    _mark(bits[2 * count], column, column[middle], True, 0)
    about[2 * count, 0], about[2 * count, 1] = middle, 1
    prices[2 * count] = 64 * log(2) + log(VALUES + 1)
    return 2 * count + 1


@kernel()
def _splits(size: int, bits: Bits, about: Ints, prices: Floats) -> int:
    """Coming before row (2 m - 1) 2**(k - 1), at the price of the ranks m and k."""
    stride, count = 1, 0
    while stride * SPLITS < size:
        stride *= 2
    for split in range(stride, size, stride):
        odd, k = split, 1
        while odd % 2 == 0:
            odd, k = odd // 2, k + 1
        for word in range(bits.shape[2]):
            early = min(max(split - 64 * word, 0), 64)
            late = ~np.uint64(0) << np.uint64(early) if early < 64 else np.uint64(0)
            bits[count, 0, word], bits[count, 1, word] = ~late, late
        about[count, 0], prices[count] = split, price((odd + 1) // 2) + price(k)
        count += 1
    return count


@kernel()
def _common(first: Bits, second: Bits) -> int:
    """The number of bits that are set in both."""
    total, twos = 0, np.uint64(0x3333333333333333)
    for word in range(len(first)):
        x = first[word] & second[word]
        x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
        x = (x & twos) + (x >> np.uint64(2) & twos)
        x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        total += int(np.int64(x * np.uint64(0x0101010101010101) >> np.uint64(56)))
    return total


@kernel()
def log_e_value(a: int, b: int, c: int, d: int) -> float:
    """Krichevsky-Trofimov mixtures for a of a + b and c of c + d, over the best single rate."""
    size = a + b + c + d
    mixtures = lgamma(a + 0.5) + lgamma(b + 0.5) + lgamma(c + 0.5) + lgamma(d + 0.5)
    mixtures -= lgamma(a + b + 1.0) + lgamma(c + d + 1.0) + 2 * log(pi)
    return mixtures - (a + c) * log((a + c) / size) - (b + d) * log((b + d) / size)


@kernel()
def strongest(
    values: Floats, outcomes: int, starts: Ints, pair_prices: Floats, best: float
) -> tuple[float, Ints]:
    """The greatest evidence above `best`, and the test that gave it, or -1.

    A test is a pair's position, the column, row and kind of two events, and their four counts. The
    first `outcomes` columns are outcomes. One past the last column stands for time.
    """
    found, time = np.full(11, -1), len(values)
    about, prices = np.zeros((time + 1, ROOM, 2), np.int64), np.zeros((time + 1, ROOM))
    counts = np.zeros(time + 1, np.int64)
    for pair in range(len(pair_prices)):
        start, size = starts[pair], starts[pair + 1] - starts[pair]
        bits = np.zeros((time + 1, ROOM, 2, (size + 63) // 64), np.uint64)
        for i in range(time):
            counts[i] = _events(values[i, start : start + size], bits[i], about[i], prices[i])
        counts[time] = _splits(size, bits[time], about[time], prices[time])
        for i in range(outcomes):
            for e in range(counts[i]):
                holds, fails = bits[i, e, 0], bits[i, e, 1]
                if _common(holds, holds) == 0 or _common(fails, fails) == 0:
                    continue
                for j in range(outcomes, time + 1):
                    for f in range(counts[j]):
                        a, b = _common(holds, bits[j, f, 0]), _common(fails, bits[j, f, 0])
                        c, d = _common(holds, bits[j, f, 1]), _common(fails, bits[j, f, 1])
                        paid = pair_prices[pair] + prices[i, e] + prices[j, f]
                        # Pearson's statistic is quick, and at least the logarithm of the e-value.
                        margins = float(a + b) * (c + d) * (a + c) * (b + d)
                        if (a + b + c + d) * float(a * d - b * c) ** 2 <= (best + paid) * margins:
                            continue
                        evidence = log_e_value(a, b, c, d) - paid
                        if evidence > best:
                            best = evidence
                            effect, cause = about[i, e], about[j, f]
                            test = pair, i, effect[0], effect[1], j, cause[0], cause[1], a, b, c, d
                            for k in range(len(test)):
                                found[k] = test[k]
    return best, found
