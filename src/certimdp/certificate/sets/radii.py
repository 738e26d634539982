"""How far the truth can be from the counts. Each function fails with probability exp(-nats).

The proofs are in the section "Confidence sets" of docs/proofs/confidence.md.
"""

import math

import numpy as np
from scipy.special import digamma, gammaln

from certimdp.model.arrays import Floats, Ints, row_sums, rows_of

URNS = 0.5 * 16.0 ** np.arange(16)  # The concentrations of the urns.
URN_NATS = -np.log(0.25 * 0.75 ** np.arange(16))  # Their shares of the failure probability.


def betting_cost(calls: Ints | Floats) -> Floats:
    """The nats that the Jeffreys mixture of bets can lose to the best bet in hindsight."""
    return 0.5 * np.log(np.pi * (calls + 1.0))


def one_function_radius(calls: Ints, nats: float | Floats) -> Floats:
    """The radius around the frequencies that covers the mean of one function fixed in advance."""
    with np.errstate(divide="ignore"):
        return (nats + betting_cost(calls)) / calls


def all_functions_ball(indptr: Ints, counts: Ints, nats: float) -> tuple[Floats, Floats]:
    """The centre (per cell) and radius (per row) of a KL ball that holds the true distribution.

    A row with no outcome seen twice gets its frequencies and an infinite radius.
    """
    rows, seen = rows_of(indptr), counts.astype(float)
    calls, kinds = np.maximum(row_sums(indptr, seen), 1), np.diff(indptr)
    urn = _best_urn(calls, kinds, nats)
    ratio = calls / URNS[urn]
    prior, growth = seen / ratio[rows], np.log1p(ratio)
    weights = seen - prior * (growth[rows] + _digamma_gap(prior) - _digamma_gap(prior + seen))
    weights[counts == 1] = 0
    total, frequencies = row_sums(indptr, weights), seen / calls[rows]
    known = total > 0
    total[~known] = 1
    centre = np.where(known[rows], weights / total[rows], frequencies)

    log_wealth = (
        row_sums(indptr, _stirling_gap(prior + seen) - _stirling_gap(prior))
        - (_stirling_gap(URNS[urn] + calls) - _stirling_gap(URNS[urn]))
        - 0.5 * (kinds - 1) * growth
    )
    drift = row_sums(indptr, frequencies * _divergence(centre / frequencies))
    return centre, np.where(known, (nats + URN_NATS[urn] - log_wealth) / total + drift, np.inf)


def shared_budget(states: int, nats: float) -> float:
    """The most that the log wealths of bets at independent states add up to, each at its peak.

    Each peak is no larger in law than ln 2 plus an exponential variable.
    """
    each = nats / max(states, 1)
    return states * (math.log(2) + 1 + each + math.log(1 + each + math.sqrt(2 * each)))


def deviation_bound(radius: Floats, variance: Floats, headroom: Floats) -> Floats:
    """How far a mean can rise within a ball, if no outcome is over `headroom` above it."""
    capped = np.minimum(radius, 1)
    return np.minimum(np.sqrt(2 * capped * variance) + capped * headroom, headroom)


def _best_urn(calls: Floats, kinds: Ints, nats: float) -> Ints:
    """The urn whose radius is least by a large-sample formula. Every choice is sound."""
    ratio = np.maximum(calls[:, None] / URNS, 1e-3)
    growth = np.log1p(ratio)
    cost = nats + URN_NATS + 0.5 * (kinds[:, None] - 1) * growth
    return (cost / (1 - growth / ratio)).argmin(axis=1)


def _stirling_gap(z: Floats) -> Floats:
    """ln Gamma(z) less Stirling's formula, by its series where the difference would cancel."""
    direct = gammaln(z) - (z - 0.5) * np.log(z) + z - 0.5 * np.log(2 * np.pi)
    return np.where(z < 100, direct, (1 / 12 - 1 / (360 * z * z)) / z)


def _digamma_gap(z: Floats) -> Floats:
    """ln z - digamma(z), likewise."""
    return np.where(z < 100, np.log(z) - digamma(z), (0.5 + (1 / 12 - 1 / (120 * z * z)) / z) / z)


def _divergence(ratio: Floats) -> Floats:
    """t ln t - t + 1, whose terms sum to a KL divergence with no cancellation between them."""
    return ratio * np.log(np.where(ratio > 0, ratio, 1)) - (ratio - 1)
