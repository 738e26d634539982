"""A planner that needs only the slope of a bound in each pair's calls.

At the cheapest plan, each pair's calls are in proportion to its *pressure*: the fall of the bound
per unit of its log calls. Pressure jumps whenever another rival policy takes the lead, so it is
averaged over the steps, as in fictitious play, while one factor steers the bound to its target.
"""

from typing import Protocol

import numpy as np

from certimdp.certificate.proof import Proof
from certimdp.certificate.start import Start, weights_of
from certimdp.methods.adaptive.allocation import Allocation
from certimdp.model.arrays import Floats, Ints, row_argmax, rows_of

MEMORY = 0.8  # The weight of the earlier steps in the average.
EVEN = 0.02  # Spread evenly, since a pair with a handful of calls may show no slope at all.
FURTHEST = 1e6  # No plan is for more than this many times the calls made.


class Sloped(Protocol):
    """What a bound would be after more calls, if the frequencies stayed as they are."""

    @property
    def proof(self) -> Proof: ...

    def at(self, calls: Floats, rise: Floats | None) -> tuple[float, Floats, Floats]:
        """The bound in standard units, the pressures, and a `rise` to start from next time."""
        ...


def improve(
    bound: Sloped, plan: Allocation | None, loss: float, steps: int, order: float = 1
) -> Allocation:
    """A plan nearer the cheapest that proves `loss`. Its `starts` holds the common factor.

    The bound is taken to fall as the root of the calls, to the power `order`.
    """
    form = bound.proof.form
    spent, sampled = np.maximum(form.calls, 1.0), ~form.known
    calls, rise = (spent, None) if plan is None else (np.maximum(plan.calls, spent), plan.rise)
    weights = sampled / sampled.sum() if plan is None else plan.prices
    factor = spent.sum() if plan is None else float(plan.starts[0])
    for step in range(steps + 2):
        expected, pressure, rise = bound.at(calls, rise)
        # Where noise falls as the root of the calls, this does not depend on them.
        wanted = np.nan_to_num(pressure * np.sqrt(calls), posinf=0).clip(0) * sampled
        if wanted.any():
            kept = MEMORY if plan else min(step / 4, MEMORY)
            weights = kept * weights + (1 - kept) * wanted / wanted.sum()
        shares = weights ** (2 / 3) * sampled + 1e-300
        miss, total = float(np.nan_to_num(expected / loss, nan=1, posinf=1e3)), calls.sum()
        shares = shares / shares.sum() + sampled / sampled.sum() * (1 if miss > 100 else EVEN)
        shares /= shares.sum()
        miss = max(miss, 0) ** (1 / order)
        factor *= np.clip(miss, 0.5, 3)
        factor = float(np.clip(factor, (spent / shares).min(), FURTHEST * spent.sum()))
        calls = np.maximum(spent, factor * shares)
    assert rise is not None
    cost = max(calls.sum(), total * min(miss, 1e3) ** 2)
    return Allocation(calls, rise, weights, np.array([factor]), float(cost))


def softly_best(scores: Floats, noise: Floats, offsets: Ints) -> Floats:
    """Each pair's share of its state, which is larger the nearer it is to the best score.

    More calls at the leader would soon put a rival within their `noise` in the lead.
    """
    owners = rows_of(offsets)
    best = row_argmax(offsets, scores)[owners]
    shares = np.exp((scores - scores[best]) / (0.1 * (noise + noise[best]) + 1e-12))
    return shares / np.add.reduceat(shares, offsets[:-1])[owners]


def where_widest(widths: Floats, start: Start) -> Floats:
    """`start` on all the states, or without one, weights on the states of nearly the most width."""
    if (start := weights_of(start)) is not None:
        return np.pad(start, (0, len(widths) - len(start)))
    weights = (widths.clip(0) / (widths.max() + 1e-300)) ** 20 + 1e-300
    return weights / weights.sum()
