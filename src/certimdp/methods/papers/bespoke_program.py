"""BESPOKE's minimax program (Definition 2), solved as one convex program.

With `width(n)` the confidence interval of a pair after n calls, the program is

    min over n with sum n <= n_max,  max over occupancies w with w.gaps <= leeway,  of w.width(n).

The inner maximum is a linear program. Its dual minimises `u + leeway * price` over `price >= 0` and
values `z <= u` with `z(s) >= width(n) - price * gap + gamma p.z` at every pair. Write z = u - y and
x = (u, price, y). Each pair then needs `width(n) <= (M x)` for a sparse matrix M, which fixes its
least n. What is left has one unknown per state:

    minimise cost.x over x >= 0,  subject to  sum n(M x) <= n_max.

Newton's method on a logarithmic barrier solves that, and stops on a proved duality gap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from certimdp._jit import kernel
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP

MAX_STEPS = 500


@dataclass(frozen=True, eq=False)
class Widths:
    """The interval `first / sqrt(n) + second / (n - 1)` of each pair, as a function of n > 1."""

    first: Floats
    second: float

    def at(self, calls: Floats) -> Floats:
        return self.first / np.sqrt(calls) + self.second / (calls - 1)

    def slope(self, calls: Floats) -> Floats:
        return -self.first / (2 * calls**1.5) - self.second / (calls - 1) ** 2

    def curvature(self, calls: Floats) -> Floats:
        return 0.75 * self.first / calls**2.5 + 2 * self.second / (calls - 1) ** 3

    def calls(self, widths: Floats) -> Floats:
        """The inverse of `at`. Newton's steps rise to it from where one term alone is too wide."""
        calls = np.maximum((self.first / widths) ** 2, 1 + self.second / widths)
        for _ in range(60):
            step = (widths - self.at(calls)) / self.slope(calls)
            calls += step
            if (step <= 1e-8 * (calls - 1) + 1e-15).all():
                break
        return calls

    def floor(self, occupancy: Floats, n_max: float) -> float:
        """No allocation has a smaller `occupancy.width`: Hölder's inequality on each term."""
        first = np.sum((occupancy * self.first) ** (2 / 3)) ** 1.5 / np.sqrt(n_max)
        return float(first + self.second * np.sum(np.sqrt(occupancy)) ** 2 / n_max)


@dataclass(frozen=True, eq=False)
class Optimum:
    """`calls` keeps every candidate's width within `value`, at most `gap` above the optimum.

    `occupancy` is the candidate, a mixture of policies and starts, that proves the gap.
    """

    calls: Floats
    value: float
    gap: float
    occupancy: Floats


@dataclass(frozen=True, eq=False)
class Program:
    """The candidates: policies and starts that lose at most `leeway` in `model`."""

    model: MDP
    gamma: float
    gaps: Floats
    leeway: float

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """M. Its columns belong to u, the price and each state's y."""
        space, moves = self.model.space, self.gamma * self.model.transitions
        owner = sparse.eye_array(space.n_states, format="csr")[space.state_of]
        dense = np.column_stack((1 - moves.sum(axis=1), self.gaps / self.leeway))
        return sparse.hstack([sparse.csr_array(dense), moves - owner], "csr")

    def solve(self, widths: Widths, n_max: float, tolerance: float = 1e-5) -> Optimum:
        """The optimum, to a relative gap of `tolerance`. `n_max` must exceed the pairs."""
        matrix, transpose, size = self.matrix, self.matrix.T, self.matrix.shape[1]
        cost = np.r_[1.0, 1.0, np.zeros(size - 2)]  # The price is in units of 1 / leeway.
        x = np.r_[1.0, 0.1, np.full(size - 2, 0.1 * (1 - self.gamma))]
        barrier = 0.1 / size  # Its weight, as a share of the objective.
        for _ in range(MAX_STEPS):
            x, calls = _spend(matrix, widths, x, n_max)
            value, allowed, slope = float(cost @ x), matrix @ x, widths.slope(calls)
            weight = barrier * value
            multiplier = (value - weight * size) / (allowed @ (-1 / slope))
            occupancy = -multiplier / slope
            flow = transpose @ occupancy
            if (flow[2:] <= 0).all():  # Then the occupancy, scaled to fit, is a candidate.
                fit = 1 / max(flow[0], flow[1])
                lower = fit * (occupancy @ allowed + multiplier * (calls.sum() - n_max))
                if value - lower <= tolerance * value:
                    return Optimum(calls, value, value - float(lower), fit * occupancy)
            gradient = x * (cost - flow) - weight
            bend = -multiplier * widths.curvature(calls) / slope**3
            hessian = _gram(matrix.indptr, matrix.indices, matrix.data, bend, x)
            hessian[np.diag_indices(size)] += weight
            try:
                factor = linalg.cho_factor(hessian.T, True, overwrite_a=True, check_finite=False)
            except linalg.LinAlgError:
                break
            step = -linalg.cho_solve(factor, gradient, check_finite=False)
            x = x * (1 + step * _length(matrix, widths, x, step, cost, multiplier, weight))
            if -gradient @ step < 0.1 * weight:
                barrier = max(barrier / 20, tolerance / (4 * size))
        raise CertimdpError(
            "BESPOKE's allocation program is beyond float64 on this problem. "
            "Use a larger epsilon, a smaller discount, or Adaptive()."
        )


@kernel()
def _gram(indptr: Ints, columns: Ints, entries: Floats, weights: Floats, x: Floats) -> Floats:
    """`diag(x) M' diag(weights) M diag(x)` as a dense matrix, for M in sparse rows."""
    gram = np.zeros((len(x), len(x)))
    for row in range(len(weights)):
        for i in range(indptr[row], indptr[row + 1]):
            left = weights[row] * entries[i] * x[columns[i]]
            for j in range(indptr[row], indptr[row + 1]):
                gram[columns[i], columns[j]] += left * entries[j] * x[columns[j]]
    return gram


def _spend(
    matrix: sparse.csr_array, widths: Widths, x: Floats, n_max: float
) -> tuple[Floats, Floats]:
    """The multiple of `x` whose calls come to `n_max`, and those calls."""
    allowed, factor = matrix @ x, 1.0
    spare = (n_max - len(allowed)) * (1 - 1e-10)
    for _ in range(100):
        calls = widths.calls(factor * allowed)
        used = np.sum(calls - 1)
        if abs(used / spare - 1) < 1e-10:
            break
        elasticity = -factor * (allowed @ (1 / widths.slope(calls))) / used
        factor *= (used / spare) ** (1 / elasticity)
    return factor * x, calls


def _length(
    matrix: sparse.csr_array,
    widths: Widths,
    x: Floats,
    step: Floats,
    cost: Floats,
    multiplier: float,
    weight: float,
) -> float:
    """How far to take a relative step: within the domain, and not past the barrier's minimum."""
    allowed, change = matrix @ x, matrix @ (x * step)
    length = 1 / max(1.0, -step.min() / 0.9, -(change / allowed).min() / 0.75)

    def slope(length: float) -> float:
        calls = widths.calls(allowed + length * change)
        sampling = multiplier * (change @ (1 / widths.slope(calls)))
        return float(cost @ (x * step) + sampling - weight * np.sum(step / (1 + length * step)))

    downhill = abs(slope(0))
    while slope(length) > 0.5 * downhill and length > 1e-9:
        length *= 0.7
    return length
