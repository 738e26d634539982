"""A few linear features x of the unknown distributions, and quadratic functions of them.

A *moving* number is `level + slope . x + x . curve . x`. It is stored as a row of `1 + r + r * r`
terms, so that sums, means and Markov steps of moving numbers are those of plain arrays.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.shocks.region import Region
from certimdp.model.arrays import Floats, Ints

FAINT = 1e-10  # A direction with a smaller share of the variation is left out.


@dataclass(frozen=True, eq=False)
class Features:
    """Feature `a` is `directions[a] . z`, where z is the scaled deviation of key `keys[a]`.

    The directions of one key are orthonormal.
    """

    region: Region
    keys: Ints
    directions: Floats

    @classmethod
    def none(cls, region: Region) -> Self:
        return cls(region, np.empty(0, np.int64), np.empty((0, region.centres.shape[1])))

    @classmethod
    def of(cls, region: Region, keys: Ints, columns: Floats, weights: Floats, most: int) -> Self:
        """The `most` directions that best span the weighted `columns[row, value, :]`.

        Any directions are sound.
        """
        empty = cls.none(region)
        found = [(np.empty(0), empty.keys, empty.directions)]
        for key in np.unique(keys[region.radii[keys] < 1]):
            rows = keys == key
            scaled = empty.scaled(keys[rows], columns[rows]) * np.sqrt(weights[rows])[:, None, None]
            _, sizes, directions = np.linalg.svd(np.hstack(list(scaled)).T, full_matrices=False)
            found.append((sizes**2, np.full(len(sizes), key), directions))
        sizes, owners, directions = map(np.concatenate, zip(*found, strict=True))
        kept = np.argsort(-sizes, kind="stable")[:most]
        kept = kept[sizes[kept] > max(FAINT * sizes.sum(), 1e-24)]
        return cls(region, owners[kept], directions[kept])

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def owners(self) -> list[int]:
        """The keys that have a feature."""
        return np.unique(self.keys).tolist()

    @cached_property
    def scores(self) -> Floats:
        """Feature `a` is also the mean of `scores[a]`."""
        scores = self.directions / self.region.scales[self.keys]
        return scores - (scores * self.region.centres[self.keys]).sum(axis=1, keepdims=True)

    def fixed(self, levels: Floats) -> Floats:
        """Plain numbers as moving ones."""
        return np.pad(levels[:, None], ((0, 0), (0, len(self) + len(self) ** 2)))

    def split(self, terms: Floats) -> tuple[Floats, Floats, Floats]:
        """The levels, the slopes and the curves."""
        size = len(self)
        curves = terms[:, 1 + size :].reshape(len(terms), size, size)
        return terms[:, 0], terms[:, 1 : 1 + size], curves

    def scaled(self, keys: Ints, columns: Floats) -> Floats:
        """Functions of the shock, `columns[row, value, :]`, as coefficients of their key's z."""
        scales = self.region.scales[keys]
        weights = scales**2 / (scales**2).sum(axis=1, keepdims=True)
        return scales[..., None] * (columns - weights[:, None] @ columns)

    def project(self, keys: Ints, coefficients: Floats) -> Floats:
        """The part of such coefficients that lies along each feature."""
        return (self.keys == keys[:, None])[..., None] * (self.directions @ coefficients)

    def linear(self, slopes: Floats, without: Ints | None = None) -> Floats:
        """The most that `slope . x` can be, leaving out each row's features of key `without`."""
        most = np.zeros(len(slopes))
        for key in self.owners:
            own = self.keys == key
            rows = np.arange(len(slopes)) if without is None else np.flatnonzero(without != key)
            values = slopes[rows][:, own] @ self.scores[own]
            most[rows] += self.region.largest(np.full(len(rows), key), values)
        return most

    def straightened(self, terms: Floats) -> tuple[Floats, Floats]:
        """Levels and slopes that lie above the moving numbers all over the region (S4)."""
        levels, slopes, curves = self.split(terms)
        if not curves.any():
            return levels, slopes
        sizes, axes = np.linalg.eigh((curves + curves.transpose(0, 2, 1)) / 2)
        second = sizes[:, -2].clip(0) if len(self) > 1 else 0.0
        extra, axis = sizes[:, -1].clip(0) - second, axes[:, :, -1]
        high, low = self.linear(axis), -self.linear(-axis)
        levels = levels + second * len(self.owners) - extra * high * low
        return levels, slopes + (extra * (high + low))[:, None] * axis

    def largest(self, terms: Floats) -> Floats:
        """The most that each moving number can be."""
        if len(terms) > 1 and (terms == terms[0]).all():  # As under average reward.
            return self.largest(terms[:1]).repeat(len(terms))
        levels, slopes = self.straightened(terms)
        return levels + self.linear(slopes)
