"""A test for slow and periodic change in a whole series. docs/proofs/shocks.md has the proof."""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from certimdp.model.arrays import Floats, Ints

CYCLES = 5, 6, 7, 12, 24, 52, 365  # Weeks of work, the week, the day's hours and the year.
PHASES = 4
MOST_DRAWS = 200_000  # A longer series is tested on its first and its last draws.


class Pattern(NamedTuple):
    """The draws follow a `cycle`, or else a trend. Luck does so with a chance of `exp(-nats)`."""

    nats: float
    cycle: int | None


def find_pattern(values: Floats, times: Ints, false_alarms: float) -> Pattern | None:
    """A trend or else the clearest cycle, if any, in `values` drawn at these rising `times`.

    Independent draws from one distribution show one with a chance of at most `false_alarms`.
    """
    if len(values) > MOST_DRAWS:
        ends = np.arange(-MOST_DRAWS // 2, MOST_DRAWS // 2)
        values, times = values[ends], times[ends]
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places]
    found = [
        Pattern(_evidence(ranks, scores) + log(share / 2), cycle)
        for cycle, scores, share in _shapes(times)
    ]
    clear = [pattern for pattern in found if pattern.nats > -log(false_alarms)]
    return max(clear, key=lambda pattern: (pattern.cycle is None, pattern.nats), default=None)


def _shapes(times: Ints) -> Iterator[tuple[int | None, Floats, float]]:
    """Each shape's cycle, its height at each time, and its share of the false alarms."""
    yield None, times.astype(float), 0.3
    for cycle in CYCLES:
        share = 0.3 if cycle == 7 else 0.4 / (len(CYCLES) - 1)
        for phase in range(PHASES):
            angles = 2 * np.pi * (times % cycle) / cycle + np.pi * phase / PHASES
            yield cycle, np.cos(angles), share / PHASES


def _evidence(ranks: Floats, scores: Floats) -> float:
    """Couple the lowest scores with the highest. Each couple's difference has a fair sign."""
    order, half = np.argsort(scores, kind="stable"), len(scores) // 2
    low, high = order[:half], order[::-1][:half]
    terms = (scores[high] - scores[low]) * (ranks[high] - ranks[low])
    return float(terms.sum() ** 2 / (2 * terms @ terms + 1e-300))
