"""The confidence sets: which ball each pair gets, and how delta is shared between them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from certimdp.certificate.form import Frame
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.radii import (
    all_functions_ball,
    deviation_bound,
    one_function_radius,
    shared_budget,
)
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of

# The shares of delta, which sum to 1. "One" events concern the pairs of one optimal policy only.
OUTCOMES_ALL, OUTCOMES_ONE, POLICIES = 0.52, 0.25, 0.05
SUCCESSORS_ALL, SUCCESSORS_ONE, REWARD_SIDE = 0.06, 0.02, 0.05


@dataclass(frozen=True, eq=False)
class Confidence:
    """Two balls per pair, on the same cells.

    Attributes:
        true: Balls that hold the true distributions.
        upper: Balls that hold a model in which some policy is worth at least the true optimum.
        split: The pairs whose `true` ball is over successors alone, with an interval for the mean
            reward, and not over (successor, reward).
        nats: Minus the logarithm of the chance that one pair's joint `true` ball fails.
        budget: The nats that the pairs of any one policy can use between them.
    """

    frame: Frame
    true: Balls
    upper: Balls
    split: Bools
    nats: float
    budget: float

    @classmethod
    def of(cls, frame: Frame, delta: float, values: Floats) -> Self:
        """The sets at level delta. Where a pair has two views, it gets the tighter at `values`."""
        seen, split = frame.seen, frame.pooled
        per_pair, per_state = len(seen.radius) / delta, frame.n_states / delta
        nats = math.log(per_pair / OUTCOMES_ALL)
        centre, radius = all_functions_ball(seen.indptr, np.maximum(frame.counts, 1), nats)
        true = _around(frame, seen, centre, radius)
        upper = _one_function(frame, seen, math.log(per_state / OUTCOMES_ONE))

        leads = np.ones(len(centre), bool)  # The first cell of each (pair, successor).
        leads[1:] = (np.diff(seen.rows) != 0) | (np.diff(seen.successors) != 0)
        if split.any() or not leads.all():
            apart = _rewards_apart(frame, math.log(per_pair / REWARD_SIDE))
            upper_apart = _one_function(frame, apart, math.log(per_state / SUCCESSORS_ONE))
            true_apart = _over_successors(frame, apart, leads, math.log(per_pair / SUCCESSORS_ALL))
            tighter = _width(true_apart, values, frame.gamma) < _width(true, values, frame.gamma)
            split = split | tighter & ~frame.known
            true, upper = true.unless(split, true_apart), upper.unless(frame.pooled, upper_apart)
        upper = upper.unless(~split & (true.radius < upper.radius), true)
        sampled = np.count_nonzero(np.add.reduceat(~frame.known, frame.offsets[:-1]))
        per_policy = np.log(np.diff(frame.offsets)).sum() - math.log(POLICIES * delta)
        return cls(frame, true, upper, split, nats, shared_budget(int(sampled), per_policy))

    def around(self, pairs: Ints) -> Balls:
        """The `true` balls at the pairs of a policy, and the `upper` balls elsewhere."""
        own = np.zeros(len(self.split), bool)
        own[pairs] = True
        return self.upper.unless(own, self.true)


def _around(frame: Frame, balls: Balls, centre: Floats, radius: Floats) -> Balls:
    """`balls` with new centres and radii, except at the known pairs."""
    known = frame.known
    centre = np.where(known[frame.seen.rows], frame.seen.centre, centre)
    return replace(balls, centre=centre, radius=np.where(known, 0, radius))


def _one_function(frame: Frame, balls: Balls, nats: float) -> Balls:
    return _around(frame, balls, balls.centre, one_function_radius(frame.calls, nats))


def _over_successors(frame: Frame, balls: Balls, leads: Bools, nats: float) -> Balls:
    """All-functions balls on successors alone, each one's weight shared among its cells."""
    cells, group = np.maximum(frame.counts, 1), np.cumsum(leads) - 1
    counts = np.add.reduceat(cells, np.flatnonzero(leads))
    indptr = indptr_of(frame.seen.rows[leads], len(frame.calls))
    centre, radius = all_functions_ball(indptr, counts, nats)
    return _around(frame, balls, (centre / counts)[group] * cells, radius)


def _rewards_apart(frame: Frame, nats: float) -> Balls:
    """The seen balls, with each pair's rewards replaced by an interval for their mean."""
    seen = frame.seen
    means, variances = seen.moments(np.zeros(frame.n_states), 0)
    variances += frame.hidden_variance
    low = np.minimum.reduceat(seen.reach.low, seen.reach.indptr[:-1])
    high = np.maximum.reduceat(seen.reach.high, seen.reach.indptr[:-1])
    means, radius = means.clip(low, high), one_function_radius(frame.calls, nats)
    rounding = frame.pooled * frame.pooled_rounding
    return replace(
        seen.paying(means),
        above=deviation_bound(radius, variances, high - means) + rounding,
        below=deviation_bound(radius, variances, means - low) + rounding,
    )


def _width(balls: Balls, values: Floats, gamma: float) -> Floats:
    """The length of each pair's interval on its one-step return."""
    return balls.maxima(values, gamma).rises + balls.negated().maxima(-values, gamma).rises
