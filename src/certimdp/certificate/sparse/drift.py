"""How far later frequencies are from the pilot's."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from certimdp.model.arrays import Floats, row_sums, rows_of


class Drift(NamedTuple):
    """By row.

    Attributes:
        distance: The root of the chi-squared distance, on the pilot's successors.
        stretch: The largest ratio of a frequency there to the pilot's.
        new: The frequency of the other successors.
    """

    distance: Floats
    stretch: Floats
    new: Floats

    @classmethod
    def of(cls, later: sparse.csr_array, pilot: sparse.csr_array) -> Self:
        rows, old, stretch = rows_of(pilot.indptr), pilot.data + 1e-100, np.ones(pilot.shape[0])
        now = np.asarray(later[rows, pilot.indices]).ravel()
        np.maximum.at(stretch, rows, now / old)
        new = (later.sum(axis=1) - row_sums(pilot.indptr, now)).clip(0)
        margin = 1e-15 * (1 + np.diff(later.indptr))
        return cls(np.sqrt(row_sums(pilot.indptr, (now - old) ** 2 / old)), stretch, new + margin)

    def shift(self, spreads: Floats, far: Floats) -> Floats:
        """How far an error's mean can move, if it is within `far` of the pilot's mean."""
        return self.distance * spreads + self.new * far

    def spread(self, spreads: Floats, far: Floats, squares: Floats) -> Floats:
        """The most that its standard deviation can become, if its mean square is `squares`."""
        return np.sqrt(np.minimum(self.stretch * spreads**2 + self.new * far**2, squares))
