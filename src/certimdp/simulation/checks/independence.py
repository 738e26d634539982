"""A test that answers told from outside do not share their random numbers.

Take a request's outcomes two at a time, and note whether the reward rises or falls within each
couple. Independent calls rise and fall alike, and independently of any other request. So given how
often each of two requests rises, the couples where both do are hypergeometric. Next states and
durations are tested alike. Answers that were sorted only ever rise, and raise no alarm.
"""

from math import log
from typing import Any

import numpy as np
from scipy.special import gammaln

from certimdp.model.arrays import Floats, Ints
from certimdp.model.space import Space
from certimdp.simulation.checks.generators import UnsoundSimulator

FALSE_ALARM = 1e-12  # Of each comparison. A request takes part in at most 3 * REMEMBERED new ones.
REMEMBERED = 16
SHORTEST, LONGEST = 80, 4096  # Fewer calls could not show enough, and later calls are not read.


def slopes(*columns: Ints | Floats) -> Floats:
    """A row for each part of the outcomes: 1 where a couple rises, and -1 where it falls."""
    size = min(len(columns[0]), LONGEST) // 2 * 2
    found = np.zeros((len(columns), LONGEST // 2))
    for row, values in zip(found, columns, strict=True):
        row[: size // 2] = np.sign(values[1:size:2] - values[:size:2])
    return found


def move_together(new: Floats, earlier: Floats) -> int | None:
    """Which of the `earlier` slopes, if any, follows or mirrors `new` beyond chance."""

    def count(one: Any, others: Any) -> Floats:
        return np.einsum("ck,rck->rc", one, others).astype(float)

    moves, moved = abs(new), abs(earlier)
    couples = count(moves, moved)
    mine, theirs = count(new > 0, moved), count(moves, earlier > 0)
    both = count(np.maximum(new, 0), earlier > 0)
    chance = _ways(mine, both) + _ways(couples - mine, theirs - both) - _ways(couples, theirs)
    # At most couples + 1 counts are possible, so those as unlikely as this add up to no more.
    rare = (chance + np.log(couples + 1) <= log(FALSE_ALARM)).any(axis=1)
    return int(rare.argmax()) if rare.any() else None


def _ways(n: Floats, k: Floats) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


class Answers:
    """The latest answers of a run, to compare new ones with."""

    MOST = 500  # Requests compared out of one table.

    def __init__(self, latest: tuple[tuple[int, Floats], ...] = ()) -> None:
        self.latest = latest

    def extended(self, space: Space, pairs: Ints, *columns: Ints | Floats | None) -> "Answers":
        """With these outcomes, a row for each call, provided that they look independent."""
        latest, sizes = self.latest, np.bincount(pairs)
        order, ends = np.argsort(pairs, kind="stable"), np.cumsum(sizes)
        for pair in np.flatnonzero(sizes >= SHORTEST)[: self.MOST].tolist():
            rows = order[ends[pair] - sizes[pair] : ends[pair]][:LONGEST]
            new = slopes(*(column[rows] for column in columns if column is not None))
            if latest:
                twin = move_together(new, np.array([each for _, each in latest]))
                if twin is not None:
                    raise _shared(space.describe(pair), space.describe(latest[twin][0]))
            latest = (*latest, (pair, new))[-REMEMBERED:]
        return Answers(latest)


def _shared(one: str, other: str) -> UnsoundSimulator:
    return UnsoundSimulator(
        f"The answers at {one} rise and fall with those told for {other}, call by call (by chance: "
        f"below {FALSE_ALARM:.0e}), so nothing was taken. Common random numbers, or one history "
        "replayed for every request, make a false certificate. Give each request its own random "
        "numbers, from its `seed`. If earlier answers were made in this way, start a new run."
    )
