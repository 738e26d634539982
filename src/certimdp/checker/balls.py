"""The checker's confidence sets. See docs/proofs/confidence.md."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, gammaln, xlog1py

from certimdp.model.arrays import Bools, Floats, Ints

CELL = np.dtype([("pair", "i8"), ("successor", "i8"), ("reward", "f8"), ("weight", "f8")])
REACH = np.dtype([("pair", "i8"), ("successor", "i8"), ("low", "f8"), ("high", "f8")])
ANYWHERE = -1
Records = NDArray[Any]


@dataclass(frozen=True)
class Balls:
    """One ball for each pair.

    Attributes:
        sway: The factor chi + sqrt(2 b' rho) of K.
        above, below: The slacks on the reward of a split ball.
    """

    centre: Records
    reach: Records
    radius: Floats
    sway: Floats | float = 0.0
    above: Floats | float = 0.0
    below: Floats | float = 0.0

    def where(self, kept: Bools, other: Self) -> Self:
        """These balls at the pairs `kept`, and the other's at the rest."""
        parts = list(zip(vars(self).values(), vars(other).values(), strict=True))
        centre, reach = (np.r_[a[kept[a["pair"]]], b[~kept[b["pair"]]]] for a, b in parts[:2])
        return type(self)(centre, reach, *(np.where(kept, a, b) for a, b in parts[2:]))

    def top(self, values: Floats, sign: int) -> Floats:
        """The largest `sign * reward + values[successor]` in each pair's reach."""
        reach, tops = self.reach, np.full(len(self.radius), -np.inf)
        onward = np.append(values, values.max())[reach["successor"]]  # ANYWHERE is the last.
        np.maximum.at(tops, reach["pair"], sign * reach["high" if sign > 0 else "low"] + onward)
        return tops

    def mean(self, values: Floats, sign: int) -> Floats:
        """The same return, under each centre."""
        return self._average(self._returns(values, sign))

    def variance(self, values: Floats, sign: int) -> Floats:
        return self._average(self._offsets(values, sign) ** 2)

    def room(self, sizes: Floats) -> Floats:
        """The most that H can be, for a vector whose entries are within `sizes` of 0."""
        return self.top(sizes, 0) + self.mean(sizes, 0)

    def rise(self, values: Floats, sign: int, wanted: Bools | bool = True) -> Floats:
        """How far above its mean the return can be in each ball that is `wanted`."""
        slack = {1: self.above, 0: 0.0, -1: self.below}[sign]
        return self.tangent(values, sign, wanted)[0] + slack

    def tangent(self, values: Floats, sign: int, wanted: Bools | bool) -> tuple[Floats, Floats]:
        """The rise with no slack, and its slope in the radius."""
        rise = np.where(self.radius > 0, self.top(values, sign) - self.mean(values, sign), 0.0)
        rows, slope = wanted & (rise > 0) & np.isfinite(self.radius), np.zeros(len(rise))
        cells = rows[self.centre["pair"]]
        rise[rows], slope[rows] = _dual(
            (np.cumsum(rows) - 1)[self.centre["pair"][cells]],
            self.centre["weight"][cells],
            self._offsets(values, sign)[cells],
            rise[rows],
            self.radius[rows],
        )
        return rise, slope

    def _returns(self, values: Floats, sign: int) -> Floats:
        return sign * self.centre["reward"] + values[self.centre["successor"]]

    def _offsets(self, values: Floats, sign: int) -> Floats:
        return self._returns(values, sign) - self.mean(values, sign)[self.centre["pair"]]

    def _average(self, terms: Floats) -> Floats:
        return sums(self.centre["pair"], self.centre["weight"] * terms, len(self.radius))


def sums(rows: Ints, terms: Floats, size: int) -> Floats:
    """The sum of the terms in each row."""
    return np.bincount(rows, terms, size).astype(float, copy=False)


def _dual(
    rows: Ints, weights: Floats, offsets: Floats, room: Floats, radius: Floats
) -> tuple[Floats, Floats]:
    """Equation (1) less the mean, and its slope. Any nu = mean + t above the top gives a bound."""

    def average(terms: Floats) -> Floats:
        return sums(rows, weights * terms, len(room))

    size = room + np.sqrt(average(offsets**2))
    exponent = np.full(len(room), -3.0)
    for step in 14.5 / 2.0 ** np.arange(32):  # Bisect on the sign of the derivative in t.
        t = room + size * np.exp(exponent)
        shares = offsets / t[rows]
        logarithm = average(np.log1p(-shares)) - radius
        exponent += np.where(logarithm + np.log1p(average(shares / (1 - shares))) > 0, step, -step)
    return -t * np.expm1(logarithm), t * np.exp(logarithm)


def one_function(cells: Records, reach: Records, size: int, x: float) -> Balls:
    """The balls of Lemma 1. The weights of `cells` are counts."""
    n = sums(cells["pair"], cells["weight"], size)
    centre, radius = cells.copy(), (x + np.log(np.pi * (n + 1)) / 2) / n
    centre["weight"] /= n[cells["pair"]]
    return Balls(centre, reach, radius, np.sqrt(2 * np.minimum(radius, 1)))


def all_functions(cells: Records, reach: Records, size: int, x: float) -> Balls:
    """The balls of Lemma 2."""
    pairs, counts = cells["pair"], cells["weight"]
    n, k = sums(pairs, counts, size), np.bincount(pairs, minlength=size)
    urns = np.arange(16)[:, None]
    alphas, prices = 16.0**urns / 2, x - np.log(0.75**urns / 4)
    rhos = np.maximum(n / alphas, 1e-3)
    urn = np.argmin((prices + (k - 1) * np.log1p(rhos) / 2) / (1 - np.log1p(rhos) / rhos), axis=0)
    alpha, price = alphas[urn, 0], prices[urn, 0]

    rho = n / alpha
    a = counts / rho[pairs]
    slopes = np.where(counts > 1, counts - a * (digamma(a + counts) - digamma(a)), 0.0)
    m = sums(pairs, slopes, size)
    wealth = _sigma(alpha) - _sigma(alpha + n) - (k - 1) * np.log1p(rho) / 2
    wealth += sums(pairs, _sigma(a + counts) - _sigma(a), size)

    centre, seen = cells.copy(), counts / n[pairs]
    centre["weight"] = np.where(m[pairs] > 0, slopes / m[pairs], seen)
    shift = centre["weight"] / seen - 1  # The divergence in a form that does not cancel.
    divergence = sums(pairs, seen * (xlog1py(1 + shift, shift) - shift), size)
    radius = np.where(m > 0, (price - wealth) / m + divergence, np.inf)
    chi, largest = np.sqrt(sums(pairs, seen * shift**2, size)), np.zeros(size)
    np.maximum.at(largest, pairs, shift)
    sway = chi + np.sqrt(2 * np.minimum(radius, 1) * (1 + largest))
    return Balls(centre[centre["weight"] > 0], reach, radius, sway)


def _sigma(z: Floats) -> Floats:
    """The remainder of Stirling's formula."""
    direct = gammaln(z) - (z - 0.5) * np.log(z) + z - np.log(2 * np.pi) / 2
    return np.where(z < 100, direct, (1 - 1 / (30 * z * z)) / (12 * z))


def slack(radius: Floats, variance: Floats, room: Floats) -> Floats:
    """Inequality (2)."""
    radius = np.minimum(radius, 1)
    return np.minimum(room, np.sqrt(2 * radius * variance) + radius * room)
