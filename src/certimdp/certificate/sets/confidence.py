"""The confidence sets: which ball each pair gets, and how delta is shared between them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from certimdp.certificate.form import Form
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
OUTCOMES_ALONE = OUTCOMES_ALL + OUTCOMES_ONE + SUCCESSORS_ONE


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

    form: Form
    true: Balls
    upper: Balls
    split: Bools
    nats: float
    budget: float

    @classmethod
    def of(
        cls,
        form: Form,
        delta: float,
        values: Floats,
        upper_balls: bool = True,
        steps: int = 1,
        views: Bools | None = None,
    ) -> Self:
        """The sets at level delta. Where a pair has two views, it gets the tighter at `values`.

        Without `upper_balls`, the true balls serve as those too, and get their share of delta,
        of which none goes to known pairs. `views` fixes `split`.
        The optimal values differ between `steps`, so an upper ball has an event for each.
        """
        seen, split = form.seen, form.pooled
        events = len(seen.radius) if upper_balls else max(int((~form.known).sum()), 1)
        per_pair, per_state = events / delta, form.n_states * steps / delta
        nats = math.log(per_pair / (OUTCOMES_ALL if upper_balls else OUTCOMES_ALONE))
        centre, radius = all_functions_ball(seen.indptr, np.maximum(form.counts, 1), nats)
        true = _around(form, seen, centre, radius)
        upper = _one_function(form, seen, math.log(per_state / OUTCOMES_ONE))

        leads = np.ones(len(centre), bool)  # The first cell of each (pair, successor).
        leads[1:] = (np.diff(seen.rows) != 0) | (np.diff(seen.successors) != 0)
        if split.any() or not leads.all():
            apart = _rewards_apart(form, math.log(per_pair / REWARD_SIDE))
            upper_apart = _one_function(form, apart, math.log(per_state / SUCCESSORS_ONE))
            if seen.times is not None:  # The true ball holds the mean duration too (Lemma R1).
                apart = _rewards_apart(
                    form, math.log(per_pair / REWARD_SIDE) + np.log1p(form.calls)
                )
            true_apart = _over_successors(form, apart, leads, math.log(per_pair / SUCCESSORS_ALL))
            tighter = _width(true_apart, values, form.gamma) < _width(true, values, form.gamma)
            split = (split | tighter & ~form.known if views is None else views) & ~form.unseen
            true, upper = true.unless(split, true_apart), upper.unless(form.pooled, upper_apart)
        upper = upper.unless(~split & (true.radius < upper.radius), true) if upper_balls else true
        sampled = np.count_nonzero(np.add.reduceat(~form.known, form.offsets[:-1]))
        per_policy = np.log(np.diff(form.offsets)).sum() - math.log(POLICIES * delta)
        budget = shared_budget(int(sampled), per_policy + form.surcharge)
        return cls(form, true, upper, split, nats, budget)

    def knowing(self, pairs: Ints, successors: Ints) -> Self:
        """These sets, with the given pairs sure to move to `successors` at no reward."""
        if not len(pairs):
            return self
        sure = Balls.sure(successors, rewards := np.zeros(len(pairs)))
        true, upper = self.true.replacing(pairs, sure), self.upper.replacing(pairs, sure)
        form = self.form.knowing(pairs, successors, rewards)
        return replace(self, form=form, true=true, upper=upper)

    def around(self, pairs: Ints) -> Balls:
        """The `true` balls at the pairs of a policy, and the `upper` balls elsewhere."""
        own = np.zeros(len(self.split), bool)
        own[pairs] = True
        return self.upper.unless(own, self.true)


def _around(form: Form, balls: Balls, centre: Floats, radius: Floats) -> Balls:
    """`balls` with new centres and radii, except at the known pairs."""
    known = form.known
    centre = np.where(known[form.seen.rows], form.seen.centre, centre)
    return replace(balls, centre=centre, radius=np.where(known, 0, radius))


def _one_function(form: Form, balls: Balls, nats: float) -> Balls:
    return _around(form, balls, balls.centre, one_function_radius(form.calls, nats))


def _over_successors(form: Form, balls: Balls, leads: Bools, nats: float) -> Balls:
    """All-functions balls on successors alone, each one's weight shared among its cells."""
    cells, group = np.maximum(form.counts, 1), np.cumsum(leads) - 1
    counts = np.add.reduceat(cells, np.flatnonzero(leads))
    indptr = indptr_of(form.seen.rows[leads], len(form.calls))
    centre, radius = all_functions_ball(indptr, counts, nats)
    return _around(form, balls, (centre / counts)[group] * cells, radius)


def _rewards_apart(form: Form, nats: float | Floats) -> Balls:
    """The seen balls, with each pair's rewards replaced by an interval for their mean."""
    seen = form.seen
    means, variances = seen.moments(np.zeros(form.n_states), 0)
    variances += form.hidden_variance
    low = np.minimum.reduceat(seen.reach.low, seen.reach.indptr[:-1])
    high = np.maximum.reduceat(seen.reach.high, seen.reach.indptr[:-1])
    means, radius = means.clip(low, high), one_function_radius(form.calls, nats)
    rounding = form.pooled * form.pooled_rounding
    return replace(
        seen.paying(means),
        above=deviation_bound(radius, variances, high - means) + rounding,
        below=deviation_bound(radius, variances, means - low) + rounding,
    )


def _width(balls: Balls, values: Floats, gamma: float) -> Floats:
    """The length of each pair's interval on its one-step return."""
    return balls.maxima(values, gamma).rises + balls.negated().maxima(-values, gamma).rises
