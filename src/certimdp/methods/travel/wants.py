"""The calls that a journey should head for while some pairs have none, so that no plan is firm."""

import numpy as np

from certimdp.methods.method import Aim
from certimdp.model.arrays import Floats, Ints

FLAT = 16  # With fewer calls than this, a pair's ball holds nearly everything.
EVEN = 0.02


def by_pressure(pressure: Floats, counts: Ints, aim: Aim) -> Floats:
    """The cheapest plan, if each pair's part of the bound falls as the root of its calls."""
    shape = (pressure * np.sqrt(np.maximum(counts, FLAT))) ** (2 / 3)
    shares = shape / (shape.sum() + 1e-300) + EVEN / len(shape) * (counts > 0)
    ratio = min(aim.bound / aim.target, 100) if aim.target else 2
    return shares * max(counts.sum(), 1) * ratio**2
