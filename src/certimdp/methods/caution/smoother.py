"""Noisy means, drawn toward those of the pairs that are like them.

The true means are taken as a Gaussian process, whose covariance is a weighted sum of the kernels
of a `Likeness`. The weights are fitted by restricted maximum likelihood, so a likeness that the
samples do not bear out counts for nothing.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from certimdp.methods.caution.likeness import Likeness
from certimdp.model.arrays import Floats

FITTED_PAIRS = 400  # The weights are fitted on the best known tiles, up to about this many pairs.
FITTING_STEPS = 16
OWN = 0.01  # The least variance that is a pair's own, as a part of that of one call.
FEW = 8  # The calls at which a pair's own samples start to speak for it.
LONG = 48  # The length of a tile from which its inverse is worth a call of its own.
DOUBT = 3  # With few calls, and a likeness to lean on, the noise is overstated by up to this.


@dataclass(frozen=True, eq=False)
class Smoother:
    """Called on the means, it gives their posterior mean.

    Attributes:
        mix: The weight of each kernel.
        precision: That of each mean, by tile.
        deviation: That of one call.
        misfit: Akaike's criterion, to compare layouts by.
    """

    likeness: Likeness
    mix: Floats
    precision: Floats
    deviation: float
    misfit: float

    @classmethod
    def of(cls, likeness: Likeness, means: Floats, squares: Floats, calls: Floats) -> Self | None:
        """`squares` are each pair's squared deviations, summed. None if they show no noise."""
        shape, freedom = likeness.states.shape, (calls - 1).clip(0)
        common = squares.sum() / max(freedom.sum(), 1)
        if not common > 1e-18:
            return None
        noisiness = (squares / common + FEW) / (freedom + FEW)
        precision = _tiled(calls / noisiness, shape)
        mix, misfit = _fitted(likeness, _tiled(means / np.sqrt(common), shape), precision)
        if mix[1:].any():
            precision /= 1 + DOUBT * FEW / (FEW + _tiled(calls, shape))
        return cls(likeness, mix, precision, float(np.sqrt(common)), misfit)

    @property
    def alone(self) -> float:
        """Of what sets the actions of a state apart, the part that no other state foretells."""
        return float(self.mix[0] / self.mix[::2].sum())

    def __call__(self, means: Floats) -> Floats:
        tiled = _tiled(means, self.precision.shape)
        if self.mix[1:].any():
            return (self._weights @ tiled[..., None]).ravel()[: len(means)]
        inverse, level = _unlinked(self.mix[0], self.precision)
        middle = (level * tiled).sum(axis=1, keepdims=True)
        return (middle + self.mix[0] * inverse * (tiled - middle)).ravel()[: len(means)]

    @cached_property
    def _weights(self) -> Floats:
        precision, shape = self.precision, self.precision.shape
        prior = np.einsum("k,tkij->tij", self.mix, self.likeness.kernels(np.arange(shape[0])))
        inverse, level = _inverse(prior, precision)
        residual, seen = _projected(inverse, level), precision > 0
        # Where a pair was seen, this form stays accurate however small the noise is.
        noise = 1 / np.where(seen, precision, 1)
        kept = np.eye(shape[1]) - noise[..., None] * residual
        return np.where(seen[..., None], kept, prior @ residual + level[:, None])


def _fitted(likeness: Likeness, means: Floats, precision: Floats) -> tuple[Floats, float]:
    """The weight of each kernel. All but the first are 0, unless Akaike's criterion wants them."""
    seen = precision > 0
    tiles = np.argsort(-seen.sum(axis=1), kind="stable")[: -(-FITTED_PAIRS // seen.shape[1])]
    data = means[tiles], precision[tiles]
    return min(_fit_unlinked(*data), _fit(likeness.kernels(tiles), *data), key=lambda fit: fit[1])


def _fit_unlinked(means: Floats, precision: Floats) -> tuple[Floats, float]:
    """`_fit` with the first kernel alone, for which every matrix is diagonal."""
    own = variance = means[precision > 0].var() + OWN
    for _ in range(FITTING_STEPS):
        (inverse, level), last = _unlinked(own, precision), own
        pulls = inverse * (means - (level * means).sum(axis=1, keepdims=True))
        own *= ((pulls**2).sum() / max((inverse * (1 - level)).sum(), 1e-9 / variance)) ** 0.8
        own = max(own, OWN, 1e-6 * variance)
    volume = np.log1p(precision * last).sum() + np.log(inverse.sum(axis=1).clip(1e-300)).sum()
    return np.array([own, 0, 0, 0, 0]), float(volume + (pulls * means).sum()) + 2


def _fit(kernels: Floats, means: Floats, precision: Floats) -> tuple[Floats, float]:
    """Each step multiplies a weight by what its kernel explains, over what it should."""
    size, variance = kernels.shape[1], means[precision > 0].var() + OWN
    mix, flat = np.full(size, variance / size), kernels.reshape(len(kernels), size, -1)
    for _ in range(FITTING_STEPS):
        prior = (mix @ flat).reshape(kernels[:, 0].shape)
        inverse, level = _inverse(prior, precision)
        residual = _projected(inverse, level)
        pulls = residual @ means[..., None]
        explained = (kernels @ pulls[:, None] * pulls[:, None]).sum(axis=(0, 2, 3))
        expected = (flat @ residual.reshape(len(flat), -1, 1)).sum(axis=(0, 2))
        mix *= (explained.clip(0) / expected.clip(1e-9 / variance)) ** 0.8
        mix[0] = max(mix[0], OWN, 1e-6 * variance)
    volume = np.linalg.slogdet(np.eye(len(prior[0])) + precision[..., None] * prior)[1]
    volume += np.log(inverse.sum(axis=(1, 2)).clip(1e-300))
    return mix, float(volume.sum() + (pulls[..., 0] * means).sum()) + 2 * size


def _inverse(prior: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The inverse covariance of the means, and the weights that give each tile's level."""
    roots = np.sqrt(precision[..., None] * precision[:, None])
    inverse = roots * _inverted(np.eye(prior.shape[1]) + roots * prior)
    sums = inverse.sum(axis=2)
    return inverse, sums / sums.sum(axis=1, keepdims=True).clip(1e-300)


def _unlinked(variance: float, precision: Floats) -> tuple[Floats, Floats]:
    """`_inverse` if the prior is diagonal, with the diagonal in place of the matrix."""
    inverse = precision / (1 + variance * precision)
    return inverse, inverse / inverse.sum(axis=1, keepdims=True).clip(1e-300)


def _inverted(matrices: Floats) -> Floats:
    """They are positive definite, unless rounding has spoilt that."""
    if matrices.shape[1] >= LONG:
        factors = [dpotrf(matrix.T, lower=True) for matrix in matrices]
        if not any(failed for _, failed in factors):
            halves = np.array([dpotri(factor, lower=True)[0].T for factor, _ in factors])
            return halves + np.triu(halves, 1).swapaxes(1, 2)
    return np.asarray(np.linalg.inv(matrices), float)


def _projected(inverse: Floats, level: Floats) -> Floats:
    """`inverse`, blind to a constant in each tile."""
    return inverse - inverse.sum(axis=2)[..., None] * level[:, None]


def _tiled(by_pair: Floats, shape: tuple[int, ...]) -> Floats:
    return np.pad(by_pair, (0, shape[0] * shape[1] - len(by_pair))).reshape(shape)
