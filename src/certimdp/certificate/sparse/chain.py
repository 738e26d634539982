"""The response of a policy's chain to noise, a block of columns at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import SuperLU, splu

from certimdp.certificate.sparse.kernels import Block, multiply
from certimdp.model.arrays import Floats, inverse

WIDTH = 64  # Columns in a block.
SAMPLE = 64  # States for a median. It is even, so that no state is centred at exactly 0.
QUICK = 48  # Sweeps that are tried before elimination is considered.
SWEEPS = sorted({0, 2, *(k * 2**i for k in (4, 6) for i in range(9))})  # The choices.
LEFT_OVER = 0.005  # The residual, per unit of noise, at which sweeps stop.
SUBSTITUTION = 3  # The work of an entry in the envelope, in entries of a sweep.
HUB = 100  # Neighbours past which a state is eliminated last.


@dataclass(frozen=True, eq=False)
class Chain:
    """`moves` is the discount times the chain. It is solved by `sweeps`, or if 0 by `factors`."""

    moves: sparse.csr_array
    gamma: float
    sweeps: int
    factors: SuperLU | None = None

    @classmethod
    def of(cls, moves: sparse.csr_array, gamma: float, limit: float) -> Self | None:
        """By the way that is less work. None if each needs over `limit` for a column."""
        size, single = moves.shape[0], moves.astype(np.float32)
        left = probes(np.random.default_rng(0), (size, WIDTH // 2), 1)
        spare, direct = np.empty_like(left), np.inf
        for sweeps in range(2, SWEEPS[-1] + 1, 2):
            if sweeps == QUICK:
                direct = SUBSTITUTION * _envelope(moves)
            if sweeps * moves.nnz > min(direct, limit):
                break
            multiply(single, left, spare)
            multiply(single, spare, left)
            if sweeps in SWEEPS:
                left -= left.mean(axis=0)
                sizes = np.exp(moments(left, 1))
                if sizes.mean() < LEFT_OVER and sizes.max() < 0.2:
                    return cls(single, gamma, sweeps)
        if (direct if direct < np.inf else SUBSTITUTION * _envelope(moves)) > limit:
            return None
        system = (sparse.eye_array(size) - moves).tocsc()[:, 1:]
        try:
            return cls(moves, gamma, 0, splu(sparse.hstack((np.ones((size, 1)), system), "csc")))
        except RuntimeError:  # The chain falls into parts.
            return None

    @property
    def work(self) -> int:
        """For each column, in entries of a sweep."""
        solving = 0 if self.factors is None else 2 * SUBSTITUTION * self.factors.nnz
        return int(solving + (self.sweeps + 1) * self.moves.nnz)

    def respond(self, first: int, noise: Floats | Block) -> Block:
        """The values, the residuals and the gain, stacked, for `noise` in states from `first` on.

        The next call overwrites the answer.
        """
        size, out, noisy = self.moves.shape[0], self._stack, slice(first, first + len(noise))
        values, residuals = out[:size], out[size:-1]
        # So little changes nothing, and keeps the sweeps clear of numbers that are slow to use.
        values[:] = residuals[:] = 1e-12
        if self.factors is not None:
            residuals[noisy] += noise
            values[1:] = self.factors.solve(residuals)[1:]
        for _ in range(self.sweeps // 2):
            for source, target in (values, residuals), (residuals, values):
                multiply(self.moves, source, target)
                target[noisy] += noise
        values -= _medians(values)
        multiply(self.moves, values, residuals)
        residuals[noisy] += noise
        residuals -= values
        out[-1] = _medians(residuals)
        residuals -= out[-1]
        return out

    def backward(self, rows: Floats) -> Floats:
        """The response of differences of values, whose weights are the columns of `rows`."""
        if self.factors is not None:
            return np.asarray(self.factors.solve(np.r_[0 * rows[:1], rows[1:]], "T"))
        total = given = rows.astype(np.float32)
        for _ in range(self.sweeps - 1):
            total = self.moves.T @ total
            total += given
        return total.astype(float)

    @cached_property
    def _stack(self) -> Block:
        return np.empty((2 * self.moves.shape[0] + 1, WIDTH), self.moves.dtype)


def probes(rng: np.random.Generator, shape: tuple[int, int], power: int) -> Block:
    """Cauchy or normal variables. A weighted sum of them is one too, times the weights' norm."""
    if power == 2:
        return rng.standard_normal(shape, np.float32)
    return np.asarray(np.tan(3.14159 * (rng.random(shape, np.float32) - 0.5)))


def moments(block: Block, power: int) -> Floats:
    """From rows of such sums, an estimate of the logarithm of each norm, or of its square."""
    terms = block**2 if power == 2 else np.log(np.abs(block) + 1e-30)
    return np.asarray(terms.mean(axis=1), float)


def _medians(block: Block) -> Block:
    return np.asarray(np.median(block[np.arange(SAMPLE) * len(block) // SAMPLE], axis=0))


def _envelope(moves: sparse.csr_array) -> float:
    """The entries that elimination would fill in a banded order, with the hubs last."""
    graph, size = (moves + moves.T).tocsr(), moves.shape[0]
    plain = np.flatnonzero(np.diff(graph.indptr) <= HUB)
    if not len(plain):
        return float(size**2)
    graph = (graph[plain][:, plain] + sparse.eye_array(len(plain))).tocsr()
    rank = inverse(reverse_cuthill_mckee(graph, symmetric_mode=True))
    widths = rank - np.minimum.reduceat(rank[graph.indices], graph.indptr[:-1])
    return float(widths.sum() + size * (size - len(plain) + 1))
