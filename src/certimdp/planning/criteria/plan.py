"""What the solver of each criterion returns."""

from typing import NamedTuple, Self

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.planning.iteration.rows import EPSILON


class Plan(NamedTuple):
    """In each state, `values`, the optimum and what `pairs` earn lie within `error` of one another.

    Infinite values are exact.
    """

    pairs: Ints
    values: Floats
    error: float

    @classmethod
    def between(cls, pairs: Ints, low: Floats, high: Floats) -> Self:
        """From a lower bound on what `pairs` earn and an upper bound on the optimum."""
        rounding = 4 * EPSILON * max(-low.min(), high.max())
        return cls(pairs, (low + high) / 2, float(np.max(high - low) + rounding))
