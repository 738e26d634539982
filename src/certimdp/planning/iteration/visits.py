"""Where a Markov chain spends its time."""

from typing import TYPE_CHECKING

import numpy as np

from certimdp.model.arrays import Floats, inverse
from certimdp.planning.iteration.factors import EXACT_STATES, Factors
from certimdp.planning.iteration.rows import Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LONGEST = 1e12  # The horizon that stands for the long run.
STEPS = 60


def visits(chain: "csr_array", start: Floats, gamma: float, guess: Floats | None = None) -> Floats:
    """The share of discounted time in each state; with `gamma` 1, the long-run share.

    It is an estimate in bounded time, with no proof: good to about three digits, except on a large
    chain that mixes slowly and is too tangled to eliminate.
    """
    size, leak = len(start), max(1 - gamma, 1 / LONGEST)
    rows = Rows.of_matrix(chain, np.arange(size + 1))
    if size <= EXACT_STATES:
        factors = Factors(rows)
        factors.update(leak, 0.0)
        return _normalised(factors.transposed()(np.asarray(start, np.float64)))
    backward = chain.T

    def imbalance(shares: Floats) -> Floats:
        return leak * start + (1 - leak) * (backward @ shares) - shares

    shares = _normalised(start if guess is None else guess)
    for _ in range(STEPS):
        change = 0.8 * imbalance(shares)  # Less than a whole step, for periodic chains.
        shares = shares + change
        if _negligible(10 * change, shares):
            return _normalised(shares)
    banded, order, _ = rows.banded()
    factors = Factors(banded)
    factors.update(leak, 0.01)
    solve, rank = factors.transposed(), inverse(order)
    direct = _normalised(solve(start[order])[rank])
    shares = min(direct, shares, key=lambda guess: np.abs(imbalance(guess)).sum())
    for _ in range(STEPS):
        before, shares = shares, _normalised(shares + solve(imbalance(shares)[order])[rank])
        if _negligible(shares - before, shares):
            break
    return shares


def _negligible(change: Floats, shares: Floats) -> bool:
    return bool(np.all(np.abs(change) <= 5e-4 * (shares + 1e-4 / len(shares))))


def _normalised(weights: Floats) -> Floats:
    weights = np.maximum(weights, 0.0)
    return weights / weights.sum()
