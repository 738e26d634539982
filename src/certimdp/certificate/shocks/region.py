"""The distributions that the shocks could have, and the most that a mean can be among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.kernels import ball_maxima
from certimdp.certificate.sets.radii import all_functions_ball
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of

BALL, TAILS = 0.8, 0.2  # The shares of delta.


@dataclass(frozen=True, eq=False)
class Region:
    """Key `j` has the ball {q : KL(centres[j] || q) <= radii[j]}, less the members that put more
    than `caps[j]` on the `tails`: the values listed before the first one seen, or after the last.
    """

    centres: Floats
    radii: Floats
    tails: Bools
    caps: Floats

    @classmethod
    def of(cls, counts: Ints, delta: float) -> Self:
        """From a row of counts per key. It holds every true distribution (Lemma S1)."""
        (n_keys, n_values), seen, draws = counts.shape, counts > 0, counts.sum(axis=1)
        indptr, nats = indptr_of(seen.nonzero()[0], n_keys), math.log(n_keys / delta)
        centres = np.full(counts.shape, 1 / n_values) * (draws == 0)[:, None]
        centres[seen], radii = all_functions_ball(indptr, counts[seen], nats - math.log(BALL))
        within = (seen.cumsum(axis=1) > 0) & (seen[:, ::-1].cumsum(axis=1) > 0)[:, ::-1]
        nats += math.log(math.comb(n_values + 1, 2) / TAILS)
        caps = -np.expm1(-nats / np.maximum(draws, 1))
        return cls(centres, radii, ~within & (draws > 0)[:, None], caps)

    @cached_property
    def scales(self) -> Floats:
        """Every member is `centres + scales * z`, with each row of z no longer than 1 (S3)."""
        centres, radii = self.centres, np.minimum(self.radii, 1)[:, None]
        ratio = radii / np.where(centres > 0, centres, 1)
        scales = radii + centres * np.log1p(ratio + np.sqrt(2 * ratio))
        scales = np.where(
            self.tails, np.sqrt(radii * np.minimum(self.caps[:, None], radii)), scales
        )
        return np.where(radii < 1, scales, math.sqrt(2))

    def largest(self, keys: Ints, values: Floats) -> Floats:
        """The most that the mean of each row of `values` can be, for the key of that row (S2)."""
        tails, radii, caps = self.tails[keys], self.radii[keys], self.caps[keys]
        top, inner_top = values.max(axis=1), np.where(tails, -np.inf, values).max(axis=1)
        most = self._maxima(keys, values, top, radii)[0]
        left = radii + np.log1p(-np.minimum(caps, 1 - 1e-16))
        if (rows := (top > inner_top) & (left > 0)).any():
            inner, nu = self._maxima(keys[rows], values[rows], inner_top[rows], left[rows])
            capped = inner + caps[rows] * (np.maximum(top[rows], nu) - inner)
            most[rows] = np.minimum(most[rows], capped)
        return most

    def band(self, key: int, events: Bools) -> Floats:
        """A row of (low, high) for the chance of each row of `events`, a set of values."""
        keys, marks = np.full(len(events), key), events.astype(float)
        return np.c_[-self.largest(keys, -marks), self.largest(keys, marks)].clip(0, 1)

    def _maxima(
        self, keys: Ints, values: Floats, top: Floats, radii: Floats
    ) -> tuple[Floats, Floats]:
        """The maximum over each ball, and the nu of equation (1) that proves it."""
        indptr = np.arange(len(keys) + 1) * values.shape[1]
        cells = self.centres[keys].ravel(), np.ascontiguousarray(values).ravel()
        means, rises, slopes, _ = ball_maxima(indptr, *cells, top, radii)
        return means + rises, means + rises + slopes / radii
