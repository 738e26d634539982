"""The search behind `find_dependence`. An event is two sets of bits: where it holds, and fails."""

from math import lgamma, log, pi

import numpy as np
from numba import boolean, int64, uint64
from numpy.typing import NDArray

from certimdp._jit import inner, kernel
from certimdp.model.arrays import Floats, Ints

VALUES = 12  # Of each column, this many distinct values at a pair give events.
SPLITS = 32  # The most places at which a pair's rows are split into earlier and later.
ROOM = max(2 * VALUES + 1, SPLITS)

Bits = NDArray[np.uint64]


@inner(inline="always")
def _price(rank: int) -> float:
    """Minus the logarithm of a weight. The weights of the ranks 1, 2, ... sum to 1."""
    return log(rank * (rank + 1.0))


def price(ranks: Ints) -> Floats:
    """`_price` of each."""
    return np.array(list(map(_price.py_func, ranks.tolist())))  # type: ignore[attr-defined]


@kernel(_nrt=False)
def visits(pairs: Ints, counts: Ints, ranks: Ints) -> None:
    """Fill in each pair's number of rows, and its rank by first appearance. Both start at 0."""
    seen = 0
    for row in range(len(pairs)):
        if pairs[row] >= 0:
            pair = uint64(pairs[row])
            if counts[pair] == 0:
                seen += 1
                ranks[pair] = seen
            counts[pair] += 1


@kernel(_nrt=False)
def thin(pairs: Ints, shares: Ints, seen: Ints, kept: Ints, rows: Ints, turns: Ints) -> int:
    """Keep a fixed, evenly spread share of each pair's visits, which follows no period.

    `shares` are in units of 2**-32. `seen` and `kept` count by pair, from 0. Returns how many
    `rows` were kept, each with its turn among those of its pair.
    """
    count = uint64(0)
    for row in range(len(pairs)):
        if pairs[row] >= 0:
            pair = uint64(pairs[row])
            keep = (seen[pair] * 2654435769) & 0xFFFFFFFF < shares[pair]
            rows[count], turns[count] = row, kept[pair]
            seen[pair], kept[pair], count = seen[pair] + 1, kept[pair] + keep, count + uint64(keep)
    return int64(count)


@inner()
def _mark(bits: Bits, column: Floats, value: float, above: bool, start: int) -> None:
    """Fill in the event from row `start` on. Where the column is NaN it neither holds nor fails."""
    for word in range(start >> 6):
        bits[0, word] = bits[1, word] = 0
    for word in range(start >> 6, (len(column) + 63) >> 6):
        holds, known, part = np.uint64(0), np.uint64(0), column[word << 6 : (word + 1) << 6]
        for i in range(len(part)):
            holds |= np.uint64(part[i] > value if above else part[i] == value) << np.uint64(i)
            known |= np.uint64(part[i] == part[i]) << np.uint64(i)
        if word == start >> 6:
            known &= ~np.uint64(0) << np.uint64(start & 63)
        bits[0, word], bits[1, word] = known & holds, known & ~holds


@inner()
def _events(column: Floats, bits: Bits, about: Ints, prices: Floats) -> int:
    """Being equal to, or above, each of the first distinct values, once that value has come.

    A steep trend leaves those behind. So the last event is being above a value from the middle, in
    any row, at the price of naming that value among all floats.
    """
    count = 0
    for row in range(len(column)):
        new = column[row] == column[row]
        for j in range(count):
            new &= column[about[2 * j, 0]] != column[row]
        if new:
            for event in range(2 * count, 2 * count + 2):
                _mark(bits[event], column, column[row], event % 2 == 1, row + 1)
                about[event, 0], about[event, 1] = row, event % 2
                prices[event] = _price(count + 1) + log(2)
            count += 1
            if count == VALUES:
                break
    middle = len(column) // 2
    while middle < len(column) - 1 and column[middle] != column[middle]:
        middle += 1
    _mark(bits[2 * count], column, column[middle], boolean(True), int64(0))  # Not literals.
    about[2 * count, 0], about[2 * count, 1] = middle, 1
    prices[2 * count] = 64 * log(2) + log(VALUES + 1)
    return 2 * count + 1


@inner()
def _splits(size: int, bits: Bits, about: Ints, prices: Floats) -> int:
    """Coming before row (2 m - 1) 2**(k - 1), at the price of the ranks m and k."""
    stride, count = 1, 0
    while stride * SPLITS < size:
        stride *= 2
    for split in range(stride, size, stride):
        odd, k = split, 1
        while odd % 2 == 0:
            odd, k = odd // 2, k + 1
        for word in range((size + 63) // 64):
            early = min(max(split - 64 * word, 0), 64)
            late = ~np.uint64(0) << np.uint64(early) if early < 64 else np.uint64(0)
            bits[count, 0, word], bits[count, 1, word] = ~late, late
        about[count, 0], prices[count] = split, _price((odd + 1) // 2) + _price(k)
        count += 1
    return count


@inner()
def _common(first: Bits, second: Bits, words: int) -> int:
    """The number of bits that are set in both, within so many `words`."""
    total, twos = 0, np.uint64(0x3333333333333333)
    for word in range(words):
        x = first[word] & second[word]
        x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
        x = (x & twos) + (x >> np.uint64(2) & twos)
        x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        total += int(np.int64(x * np.uint64(0x0101010101010101) >> np.uint64(56)))
    return total


@kernel(_nrt=False)
def log_e_value(a: int, b: int, c: int, d: int) -> float:
    """Krichevsky-Trofimov mixtures for a of a + b and c of c + d, over the best single rate."""
    size = a + b + c + d
    mixtures = lgamma(a + 0.5) + lgamma(b + 0.5) + lgamma(c + 0.5) + lgamma(d + 0.5)
    mixtures -= lgamma(a + b + 1.0) + lgamma(c + d + 1.0) + 2 * log(pi)
    return mixtures - (a + c) * log((a + c) / size) - (b + d) * log((b + d) / size)


def strongest(
    values: Floats, outcomes: int, starts: Ints, pair_prices: Floats, best: float
) -> tuple[float, Ints]:
    """The greatest evidence above `best`, and the test that gave it, or -1.

    A test is a pair's position, the column, row and kind of two events, and their four counts. The
    first `outcomes` columns are outcomes. One past the last column stands for time.
    """
    shape, found = (len(values) + 1, ROOM), np.full(11, -1, np.int64)
    bits = np.zeros((*shape, 2, (np.diff(starts).max() + 63) // 64), np.uint64)
    room = bits, np.zeros((*shape, 2), np.int64), np.zeros(shape), np.zeros(shape[0], np.int64)
    return _strongest(values, outcomes, starts, pair_prices, best, found, *room), found


@kernel(_nrt=False)
def _strongest(
    values: Floats, outcomes: int, starts: Ints, pair_prices: Floats, best: float, found: Ints,
    bits: Bits, about: Ints, prices: Floats, counts: Ints,
) -> float:  # fmt: skip
    time = len(values)
    for pair in range(len(pair_prices)):
        start, size = starts[pair], starts[pair + 1] - starts[pair]
        words = (size + 63) // 64
        for i in range(time):
            counts[i] = _events(values[i, start : start + size], bits[i], about[i], prices[i])
        counts[time] = _splits(size, bits[time], about[time], prices[time])
        for i in range(outcomes):
            for e in range(counts[i]):
                holds, fails = bits[i, e, 0], bits[i, e, 1]
                if _common(holds, holds, words) == 0 or _common(fails, fails, words) == 0:
                    continue
                for j in range(outcomes, time + 1):
                    for f in range(counts[j]):
                        inside, outside = bits[j, f, 0], bits[j, f, 1]
                        a, b = _common(holds, inside, words), _common(fails, inside, words)
                        c, d = _common(holds, outside, words), _common(fails, outside, words)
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
    return best
