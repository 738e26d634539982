"""Noisy means, drawn toward those of the pairs that are like them.

The true means are taken as a Gaussian process, whose covariance is a weighted sum of the kernels
of a `Likeness`. The weights are fitted by restricted maximum likelihood, so a likeness that the
samples do not bear out counts for nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certimdp.methods.caution.likeness import Likeness
from certimdp.model.arrays import Floats

FITTED_PAIRS = 400  # The weights are fitted on the best known tiles, up to about this many pairs.
FITTING_STEPS = 16
OWN = 0.01  # The least variance that is a pair's own, as a part of that of one call.
FEW = 8  # The calls at which a pair's own samples start to speak for it.
DOUBT = 3  # With few calls, and a likeness to lean on, the noise is overstated by up to this.


@dataclass(frozen=True, eq=False)
class Smoother:
    """The posterior mean is `weights @ means` in each tile.

    Attributes:
        deviation: That of one call.
        alone: Of what sets the actions of a state apart, the part that no other state foretells.
        misfit: Akaike's criterion, to compare layouts by.
    """

    weights: Floats
    deviation: float
    alone: float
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
        prior = np.einsum("k,tkij->tij", mix, likeness.kernels(np.arange(shape[0])))
        inverse, level = _inverse(prior, precision)
        residual, seen = _projected(inverse, level), precision > 0
        # Where a pair was seen, this form stays accurate however small the noise is.
        noise = 1 / np.where(seen, precision, 1)
        kept = np.eye(shape[1]) - noise[..., None] * residual
        weights = np.where(seen[..., None], kept, prior @ residual + level[:, None])
        return cls(weights, float(np.sqrt(common)), float(mix[0] / mix[::2].sum()), misfit)

    def __call__(self, means: Floats) -> Floats:
        tiled = _tiled(means, self.weights.shape[:2])
        return (self.weights @ tiled[..., None]).ravel()[: len(means)]


def _fitted(likeness: Likeness, means: Floats, precision: Floats) -> tuple[Floats, float]:
    """The weight of each kernel. All but the first are 0, unless Akaike's criterion wants them."""
    seen = precision > 0
    tiles = np.argsort(-seen.sum(axis=1), kind="stable")[: -(-FITTED_PAIRS // seen.shape[1])]
    kernels, data = likeness.kernels(tiles), (means[tiles], precision[tiles])
    (plain, misfit), (rich, rich_misfit) = _fit(kernels[:, :1], *data), _fit(kernels, *data)
    return (rich, rich_misfit) if rich_misfit < misfit else (np.pad(plain, (0, 4)), misfit)


def _fit(kernels: Floats, means: Floats, precision: Floats) -> tuple[Floats, float]:
    """Each step multiplies a weight by what its kernel explains, over what it should."""
    size, variance = kernels.shape[1], means[precision > 0].var() + OWN
    mix = np.full(size, variance / size)
    for _ in range(FITTING_STEPS):
        prior = np.einsum("k,tkij->tij", mix, kernels)
        inverse, level = _inverse(prior, precision)
        residual = _projected(inverse, level)
        pulls = residual @ means[..., None]
        explained = np.einsum("tkij,tij->k", kernels, pulls * pulls.swapaxes(1, 2))
        expected = np.einsum("tkij,tij->k", kernels, residual)
        mix *= (explained.clip(0) / expected.clip(1e-9 / variance)) ** 0.8
        mix[0] = max(mix[0], OWN, 1e-6 * variance)
    volume = np.linalg.slogdet(np.eye(len(prior[0])) + precision[..., None] * prior)[1]
    volume += np.log(inverse.sum(axis=(1, 2)).clip(1e-300))
    return mix, float(volume.sum() + (pulls[..., 0] * means).sum()) + 2 * size


def _inverse(prior: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The inverse covariance of the means, and the weights that give each tile's level."""
    roots = np.sqrt(precision[..., None] * precision[:, None])
    inverse = roots * np.linalg.inv(np.eye(prior.shape[1]) + roots * prior)
    sums = inverse.sum(axis=2)
    return inverse, sums / sums.sum(axis=1, keepdims=True).clip(1e-300)


def _projected(inverse: Floats, level: Floats) -> Floats:
    """`inverse`, blind to a constant in each tile."""
    return inverse - inverse.sum(axis=2)[..., None] * level[:, None]


def _tiled(by_pair: Floats, shape: tuple[int, ...]) -> Floats:
    return np.pad(by_pair, (0, shape[0] * shape[1] - len(by_pair))).reshape(shape)
