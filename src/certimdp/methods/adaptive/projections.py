"""What each bound would say after more calls, if the frequencies stayed as they are.

Both bounds have one shape. They prove a loss of g per step when there is a vector `rise` with

    need(pair; calls, rise) <= g + rise(state)    at every pair,
    rise + fall(calls) <= 0                       in every state.

`need` shrinks with the pair's own calls and with the calls at the policy's pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.form import Form
from certimdp.certificate.sets.balls import Balls, Maxima, Reach
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.adaptive.projected_noise import ExpectedNoise
from certimdp.model.arrays import Bools, Floats, indptr_of, rows_of
from certimdp.planning.iteration.visits import visits

MIXED = 0.75  # The slope taken for a term that falls between 1/sqrt(calls) and 1/calls.


@dataclass(frozen=True, eq=False)
class Needs:
    """`need` at each pair, and its slopes in the logarithm of the calls.

    Attributes:
        own: The slope in the pair's own calls.
        shared: The slope in the calls at all the policy's pairs together.
        radius: The radii behind these figures.
        policy_pressure: From a price on each pair's need, and the flow of starts into each state,
            the worth of one more unit of log calls at each of the policy's pairs, through `shared`.
        fall: How far the floor lies below the estimated values, less its mean.
        times: The least mean duration of each pair, by which g is multiplied.
    """

    need: Floats
    own: Floats
    shared: Floats
    radius: Floats
    policy_pressure: Callable[[Floats, Floats], Floats]
    times: Floats
    fall: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class ProjectedBalls:
    """Balls whose radii, and whose centres' distance from the frequencies, fall as 1 / calls."""

    form: Form
    balls: Balls
    nats: Floats

    @classmethod
    def of(cls, confidence: Confidence, balls: Balls) -> "ProjectedBalls":
        """A radius from a handful of calls says little, so its large-sample size caps it."""
        form = confidence.form
        typical = confidence.nats + 4 + 2.5 * np.diff(balls.indptr)
        return cls(form, balls, np.minimum(balls.radius * np.maximum(form.calls, 1), typical))

    def at(self, calls: Floats) -> Balls:
        balls, seen = self.balls, self.form.seen
        # Planned calls can round to just below those made, and a centre must never go negative.
        left = np.minimum(np.maximum(self.form.calls, 1) / calls, 1)
        times = balls.times
        if times is not None:
            times = times[:, 1:2] + (times - times[:, 1:2]) * np.sqrt(left)[:, None]
        return replace(
            balls,
            times=times,
            centre=(1 - left[seen.rows]) * seen.centre + left[seen.rows] * balls.centre,
            radius=self.nats / calls,
            reach=_closed(balls, (calls >= self.form.closes_at) & ~self.form.unseen),
            above=balls.above * np.sqrt(left),
            below=balls.below * np.sqrt(left),
        )


def _closed(balls: Balls, pairs: Bools) -> Reach:
    """The reach of `balls`, in which `pairs` have only the successors that were seen."""
    reach, firsts = balls.reach, balls.reach.indptr[:-1]
    if not pairs.any():
        return reach
    owners, cells = rows_of(reach.indptr), pairs[balls.rows]
    kept, closed = ~pairs[owners], balls.rows[cells]
    order = np.argsort(owners := np.r_[owners[kept], closed], kind="stable")
    return Reach(
        indptr_of(owners, len(pairs)),
        np.r_[reach.successors[kept], balls.successors[cells]][order],
        np.r_[reach.low[kept], np.minimum.reduceat(reach.low, firsts)[closed]][order],
        np.r_[reach.high[kept], np.maximum.reduceat(reach.high, firsts)[closed]][order],
    )


@dataclass(frozen=True, eq=False)
class ProjectedBracket:
    """The bracket bound, with `rise` the ceiling less the estimated values."""

    proof: StationaryProof

    @cached_property
    def projections(self) -> tuple[ProjectedBalls, ProjectedBalls]:
        confidence = self.proof.evidence.confidence
        upper = ProjectedBalls.of(confidence, confidence.upper)
        return upper, ProjectedBalls.of(confidence, confidence.true)

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        form, policy = self.proof.form, self.proof.policy
        upper, true = (projection.at(calls) for projection in self.projections)
        floor = form.objective.policy_floor(true, policy, accuracy=0.03)
        best, worst = upper.maxima(policy.values + rise, form.gamma), floor.maxima
        fall = policy.values + floor.values
        need = best.returns - policy.values[form.state_of]
        need += floor.residual * upper.shortest + (1 - form.gamma) * fall.mean()

        slopes = slopes_of(worst)

        def policy_pressure(prices: Floats, starts: Floats) -> Floats:
            chain = true.select(policy.pairs).matrix(worst.weights, worst.top_state, len(rise))
            # Restarts as rare as unseen outcomes keep every closed class of the policy in view.
            gamma = form.gamma * (1 - min(float(np.median(true.radius[policy.pairs])), 0.01))
            flow, weight = visits(chain, starts / starts.sum(), gamma), prices.sum()
            if true.times is not None:
                weight = prices @ upper.shortest / (flow @ true.durations[policy.pairs] + 1e-9)
            return weight * flow * slopes

        shared = slopes[form.state_of]
        return Needs(
            need,
            slopes_of(best),
            shared,
            upper.radius,
            policy_pressure,
            upper.shortest,
            fall - fall.mean(),
        )


@dataclass(frozen=True, eq=False)
class ProjectedAdvantage:
    """The advantage bound, with `rise` the regret."""

    proof: StationaryProof
    deviations: Deviations

    @cached_property
    def projection(self) -> ProjectedBalls:
        return ProjectedBalls.of(self.proof.confidence, self.deviations.balls)

    def expected(self, calls: Floats) -> ExpectedNoise:
        return ExpectedNoise.of(
            replace(self.deviations, balls=self.projection.at(calls), calls=calls)
        )

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        expected = self.expected(calls)
        deviations, noise = expected.deviations, expected.noise
        policy, balls = deviations.sensitivity, deviations.balls
        second = deviations.second_order(expected.errors, noise)
        excess = deviations.excess(expected.errors, noise, second)
        onward = balls.paying(np.zeros(len(calls))).maxima(rise, policy.form.gamma)
        rises, slopes = deviations.rises
        other = np.ones(len(calls))
        other[policy.pairs] = 0
        own = other * (np.maximum(slopes, (rises - policy.advantages) / 2) + MIXED * second)
        shared = other * np.abs(excess - rises) * MIXED * expected.feedback

        def policy_pressure(prices: Floats, starts: Floats) -> Floats:
            prices = prices * other
            return expected.pressure(noise.parts(policy.coupling, prices), prices * second)

        need = excess + onward.returns
        return Needs(
            need, own + onward.slopes, shared, balls.radius, policy_pressure, balls.shortest
        )


Projected = ProjectedBracket | ProjectedAdvantage


def slopes_of(maxima: Maxima) -> Floats:
    """A rise from few calls is flat in them, but the plan should see the fall that will come."""
    return np.maximum(maxima.slopes, maxima.rises / 2)
