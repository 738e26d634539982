"""Reward per unit of time as reward per step, by Schweitzer's transformation.

Time runs in ticks as long as the shortest mean duration. At each tick a pair earns its rate, and
moves with the chance `tick / duration`. Otherwise it stays where it is.
"""

from typing import NamedTuple, Self

import numpy as np

from certimdp.model.arrays import Floats, indptr_of, rows_of
from certimdp.model.building.checks import MAX_REWARD
from certimdp.model.errors import CertimdpError
from certimdp.planning.iteration.refinement import products
from certimdp.planning.iteration.rows import Rows


class Ticks(NamedTuple):
    """A model whose gain under any policy is within `error` of that policy's true rate."""

    rows: Rows
    rates: Floats
    tick: float = 1.0
    error: float = 0.0

    @classmethod
    def of(cls, rows: Rows, rewards: Floats, durations: Floats) -> Self:
        tick = float(durations.min())
        if max(np.abs(rewards).max(), durations.max()) > MAX_REWARD * tick:
            raise CertimdpError(
                f"The shortest mean duration, {tick:g}, is below {1 / MAX_REWARD:g} of a reward or "
                "of another duration. Merge that step into its neighbour."
            )
        rates, moving, pairs = rewards / durations, tick / durations, rows_of(rows.indptr)
        # Each product is kept whole, as two entries, so the odds among successors do not change.
        large, small = products(rows.probabilities, moving[pairs])
        lowered = np.where(small < 0, np.nextafter(large, 0), large)
        chances = np.r_[lowered, (large - lowered) + small, 1 - moving]
        owners = np.r_[pairs, pairs, np.arange(rows.n_pairs)]
        successors = np.r_[rows.successors, rows.successors, rows.state_of]
        kept = np.flatnonzero(chances > 0)
        kept = kept[np.argsort(owners[kept], kind="stable")]
        indptr = indptr_of(owners[kept], rows.n_pairs)
        ticking = Rows(rows.offsets, indptr, successors[kept], chances[kept])
        return cls(ticking, rates, tick, 2 * rows.precision * float(np.abs(rates).max()))
