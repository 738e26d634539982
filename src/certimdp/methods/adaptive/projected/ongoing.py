"""What the bounds on discounted and average reward would be after more calls.

Both bounds have one shape. They prove a loss of g per step when there is a vector `rise` with

    need(pair; calls, rise) <= g + rise(state)    at every pair,
    rise + fall(calls) <= 0                       in every state.

`need` shrinks with the pair's own calls and with the calls at the policy's pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.adaptive.projected.balls import balls_at, slopes_of, true_at, upper_at
from certimdp.methods.adaptive.projected.noise import ExpectedNoise
from certimdp.model.arrays import Floats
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
class ProjectedBracket:
    """The bracket bound, with `rise` the ceiling less the estimated values."""

    proof: StationaryProof

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        form, policy, sets = self.proof.form, self.proof.policy, self.proof.evidence.confidence
        upper, true = upper_at(calls, sets), true_at(calls, sets)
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

    def expected(self, calls: Floats) -> ExpectedNoise:
        balls = balls_at(calls, self.proof.confidence, self.deviations.balls)
        return ExpectedNoise.of(replace(self.deviations, balls=balls, calls=calls))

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


class Projected(Protocol):
    @property
    def proof(self) -> StationaryProof: ...

    def needs(self, calls: Floats, rise: Floats) -> Needs: ...
