"""The checker's region, and its bounds on moving numbers: docs/proofs/shocks.md, S1 to S4."""

import numpy as np

from certimdp.checker.balls import CELL, REACH, all_functions
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError


class Region:
    """The distributions that one key's shock may have, given its `counts`."""

    def __init__(self, counts: Floats, delta: float) -> None:
        size, seen = len(counts), np.flatnonzero(counts)
        self.centre, self.radius, self.cap = np.full(size, 1 / size), np.inf, 1.0
        self.tail = np.zeros(size, bool)
        if len(seen):
            cells = np.zeros(len(seen), CELL)
            cells["successor"], cells["weight"] = seen, counts[seen]
            ball = all_functions(cells, np.zeros(0, REACH), 1, -np.log(0.8 * delta))
            self.centre = np.bincount(ball.centre["successor"], ball.centre["weight"], size)
            self.radius = float(ball.radius[0])
            self.cap = -np.expm1(np.log(0.4 * delta / (size * (size + 1))) / counts.sum())
            self.tail = (np.arange(size) < seen[0]) | (np.arange(size) > seen[-1])
        self.scale = np.full(size, np.sqrt(2))
        if (b := self.radius) < 1:
            c = self.centre
            self.scale = b + np.where(c > 0, c * np.log1p(b / c + np.sqrt(2 * b / c)), 0)
            self.scale[self.tail] = np.sqrt(b * min(b, self.cap))

    def most(self, rows: Floats) -> Floats:
        """A bound on the mean of each row. Any nu above the values outside the tail gives one."""
        means, held = rows @ self.centre, self.centre > 0
        rows, weights = rows - means[:, None], self.centre[held]
        inner, outer, offsets = rows[:, ~self.tail].max(axis=1), rows.max(axis=1), rows[:, held]
        if self.radius == np.inf:
            return means + inner + self.cap * (outer - inner)
        size = outer + np.sqrt(offsets**2 @ weights) + 1e-300

        def dual(nu: Floats) -> tuple[Floats, Floats]:
            shares = offsets / nu[:, None]
            logarithm = np.log1p(-shares) @ weights - self.radius
            mass = logarithm + np.log1p(shares / (1 - shares) @ weights)
            slope = -np.expm1(mass) - self.cap * (nu < outer)
            return self.cap * np.maximum(outer - nu, 0) - nu * np.expm1(logarithm), slope

        exponent, inner = np.full(len(rows), -3.0), np.maximum(inner, 0)
        for step in 14.5 / 2.0 ** np.arange(28):  # Bisect on the sign of the derivative.
            bound, slope = dual(inner + size * np.exp(exponent))
            exponent += np.where(slope < 0, step, -step)
        at_kink = dual(np.maximum(outer, inner + 1e-14 * size))[0]
        return means + np.fmin(np.fmin(bound, at_kink), inner + self.cap * (outer - inner))


class Coordinates:
    """The features of a witness. A moving number is a row of level, slope and curve."""

    def __init__(self, regions: list[Region], keys: Ints, directions: Floats) -> None:
        size = len(keys)
        fits = keys.dtype.kind == "i" and keys.shape == (size,) and directions.dtype == float
        if not fits or directions.shape != (size, len(regions[0].centre)):
            raise CertimdpError("The witness needs a key and a direction for each feature.")
        products = directions @ directions.T * (keys == keys[:, None])
        known = (keys >= 0) & (keys < len(regions))
        if not (known.all() and np.abs(products - np.eye(size)).max(initial=0) < 1e-13):
            raise CertimdpError("The directions of each key in the witness must be orthonormal.")
        self.regions, self.keys, self.directions, self.size = regions, keys, directions, size
        self.owners = sorted(set(keys.tolist()))

    def by_value(self, key: int, slopes: Floats) -> Floats:
        """The part of `slope . x` that belongs to `key`, as the mean of a function of its shock.

        It is rounded up. A small scale magnifies the errors, also where all else cancels.
        """
        own, region = self.keys == key, self.regions[key]
        scores = self.directions[own] / region.scale
        rows = slopes[:, own] @ scores
        errors = max(2e-15, 3e-17 * scores.shape[1]) * (abs(slopes[:, own]) @ abs(scores))
        return rows + errors - ((rows - errors) @ region.centre)[:, None]

    def linear(self, slopes: Floats, without: int | None = None) -> Floats:
        keys = (key for key in self.owners if key != without)
        parts = (self.regions[key].most(self.by_value(key, slopes)) for key in keys)
        return sum(parts, np.zeros(len(slopes)))

    def flattened(self, terms: Floats) -> tuple[Floats, Floats]:
        """The level and the slope of a plane above each moving number."""
        size = self.size
        levels, slopes = terms[:, 0], terms[:, 1 : 1 + size]
        if not terms[:, 1 + size :].any():
            return levels, slopes
        curves = terms[:, 1 + size :].reshape(-1, size, size)
        values, vectors = np.linalg.eigh(0.5 * (curves + np.swapaxes(curves, 1, 2)))
        values, first = np.c_[np.zeros(len(terms)), np.maximum(values, 0)], vectors[..., -1]
        up, down, lead = self.linear(first), self.linear(-first), values[:, -1] - values[:, -2]
        levels = levels + lead * up * down + values[:, -2] * len(self.owners)
        return levels, slopes + first * (lead * (up - down))[:, None]

    def most(self, terms: Floats) -> Floats:
        levels, slopes = self.flattened(terms)
        return levels + self.linear(slopes)
