"""Tests of the Markov property, on plain arrays. See docs/proofs/markov.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import log
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints

Column: TypeAlias = NDArray[Any] | Callable[[Ints], NDArray[Any]]

FALSE_ALARMS = 1e-3
MAX_ROWS = 2**21  # A longer record is thinned to about this many rows.
BLOCK = 2**15  # Rows at a time, which stay in the processor's cache.
MIN_ROWS = 14  # Fewer rows at a pair cannot give enough evidence.
PAIR_COST = 512  # A pair takes at least as long to test as this many rows.


@dataclass(frozen=True)
class Event:
    """That the column `name` is above `value`, or else equal to it."""

    name: str
    value: float
    above: bool

    def words(self, labels: Mapping[str, Sequence[Any]]) -> str:
        if self.name in labels:
            label = labels[self.name][int(self.value)]
            return f"the {self.name} {'sorts after' if self.above else 'is'} {label!r}"
        return f"the {self.name} is {'above ' * self.above}{self.value:g}"


@dataclass(frozen=True)
class Dependence:
    """At `pair`, the `outcome` came at two rates: with the `cause`, and without it.

    A drift has no cause: its rates are those before `row`, and from it on.

    Attributes:
        inside, outside: How often the outcome came, and in how many rows.
        evidence: The natural logarithm of the e-value, after paying for every test.
    """

    pair: int
    outcome: Event
    cause: Event | None
    row: int
    inside: tuple[int, int]
    outside: tuple[int, int]
    evidence: float

    def words(self, labels: Mapping[str, Sequence[Any]] | None = None, place: str = "") -> str:
        """The evidence, given the `labels` of numbered columns and a name for the row."""
        first, second = (f"in {k:,} of {n:,} rows" for k, n in (self.inside, self.outside))
        if self.cause is None:
            rates = f"{first} before {place or f'row {self.row:,}'}, but {second} from there on"
        else:
            rates = f"{first} when {self.cause.words(labels or {})}, but {second} otherwise"
        return (
            f"{self.outcome.words(labels or {})} {rates}. Luck would show such a difference, at "
            f"any pair, with a chance below 1e-{int(self.evidence / log(10))}"
        )


def find_dependence(
    pairs: Ints,
    outcomes: Mapping[str, Column],
    before: Mapping[str, Column] | None = None,
    *,
    false_alarms: float = FALSE_ALARMS,
) -> Dependence | None:
    """The strongest proof, if any, that a pair's outcomes drift or depend on what came before.

    If each outcome is a fresh draw that depends on its pair alone, the chance of a finding is at
    most `false_alarms`, however the pairs were chosen and whenever the record stopped. That covers
    any number of calls on a record as it grows, if the names of the columns stay the same.

    Args:
        pairs: Each row's pair, in the order of time. A negative one skips the row.
        outcomes: What was drawn on each row, such as the next state and the reward.
        before: Anything known before the draw, such as the previous action or the weekday.

    A column holds numbers, discrete or continuous, of which only the order matters, and NaN where
    it is unknown. To spare memory it may be a function from row numbers to their values.
    """
    from certimdp.samples import markov_kernels as kernels

    before = before or {}
    pairs = np.ascontiguousarray(pairs, np.int32)
    counts, ranks, shares, seen, kept, slots = np.zeros((6, pairs.max(initial=0) + 1), np.int64)
    kernels.visits(pairs, counts, ranks)
    tested, halvings = _plan(counts)
    if not len(tested):
        return None
    shares[tested] = 2**32 >> halvings
    rows, places = np.empty((2, counts[tested].sum() + 1), np.int64)  # Few pages are touched.
    size = kernels.thin(pairs, shares, seen, kept, rows, places)
    starts = np.append(0, np.cumsum(kept[tested]))
    slots[tested], columns = starts[:-1], [*outcomes.values(), *before.values()]
    values: Floats = np.empty((len(columns), size))
    for first in range(0, size, BLOCK):  # Rows are read in their order, and filed by pair.
        some, to = (each[first : min(first + BLOCK, size)] for each in (rows, places))
        to += slots[pairs[some]]
        for filed, column in zip(values, columns, strict=True):
            filed[to] = column(some) if callable(column) else column[some]
    price = kernels.price
    prices = price(ranks[tested]) + price(halvings + 1) + log(len(outcomes) * (len(before) + 1))
    evidence, found = kernels.strongest(values, len(outcomes), starts, prices, -log(false_alarms))
    if found[0] < 0:
        return None
    which, *events, hits, misses, other_hits, other_misses = found.tolist()
    names = [*outcomes, *before]

    def event(column: int, at: int, above: int) -> Event:
        return Event(names[column], float(values[column, starts[which] + at]), bool(above))

    return Dependence(
        int(tested[which]),
        event(*events[:3]),
        event(*events[3:]) if events[3] < len(names) else None,
        int(rows[(places[:size] == starts[which] + events[4]).argmax()]),
        (hits, hits + misses),
        (other_hits, other_hits + other_misses),
        evidence,
    )


def _plan(counts: Ints) -> tuple[Ints, Ints]:
    """The pairs to test, and how often to halve the rows of each. The most frequent go first."""
    tested = np.argsort(-counts, kind="stable")[: MAX_ROWS // PAIR_COST]
    tested = tested[counts[tested] >= MIN_ROWS]
    halvings, sizes = np.zeros(len(tested), np.int64), counts[tested]
    while sizes.sum() > MAX_ROWS:
        long = sizes > sizes.max() // 2
        halvings += long
        sizes = counts[tested] >> halvings
    return tested, halvings
