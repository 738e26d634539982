"""The advantage bound, with the fresh samples' noise added up in squares: docs/proofs/staged.md.

A row of weights that was fixed before those samples were drawn sees their errors mostly cancel.
The pilot's rows are such rows, and the anytime bound covers the little by which they are off.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations, Errors, Noise
from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.advantage.sensitivity import Sensitivity
from certimdp.certificate.rate.noise import TimedDeviations
from certimdp.certificate.staged.fresh import Fresh
from certimdp.model.arrays import Floats

# For each state's row of a kind: its events, over the kind's share of the stage's risk.
ADVANTAGES, ERRORS, VALUES = 2 / 0.7, 3 / 0.2, 3 / 0.1


def fresh_bound(variance: Floats, step: Floats, nats: float, penalty: float) -> Floats:
    """Inequality (S1), from a row's variance and the most that one outcome can add to it."""
    z = penalty * np.sqrt(2 * nats)
    return z * (z * step / 2 + np.hypot(np.sqrt(variance), z * step / 2)) + nats * step / 3


@dataclass(frozen=True, eq=False)
class FreshNoise(Noise):
    """The anytime set, and bounds by state on what the true values change in the fresh returns.

    Attributes:
        scatter: The root of the mean squared distance of a fresh return from the true mean.
        extent: The furthest that a return can be from the true mean.
        slip: How far the noise of all samples can be from that of the fresh ones plus the shift.
    """

    scatter: Floats
    extent: Floats
    slip: Floats

    def either_way(self) -> Self:
        both = Noise(self.cap, self.base, self.slope, self.budget).either_way()
        return replace(self, cap=both.cap, base=both.base, slope=both.slope)


@dataclass(frozen=True, eq=False)
class StagedDeviations(Deviations):
    """`pilot` is the same policy in the pilot's model."""

    pilot: Sensitivity
    fresh: Fresh

    @staticmethod
    def of(plain: Deviations, pilot: Sensitivity, fresh: Fresh) -> "StagedDeviations":
        kind = StagedTimedDeviations if isinstance(plain, TimedDeviations) else StagedDeviations
        own = {field.name: getattr(plain, field.name) for field in fields(plain)}
        return kind(**own, pilot=pilot, fresh=fresh)

    def noise(self, errors: Errors) -> FreshNoise:
        fresh, gamma, (sizes, spreads) = self.fresh, self.sensitivity.form.gamma, errors[:2]
        noise, seen = super().noise(errors), self._seen
        cap, rate = noise.cap.max(axis=0), errors[2:].max(initial=0)
        slip = gamma * fresh.distance * spreads + self._margin + self.pilot.form.pooled_rounding
        slip += rate * fresh.delay
        centred = fresh.deviation + gamma * fresh.stretch * spreads + rate * fresh.jitter
        scatter = np.hypot(centred, cap + np.abs(fresh.shift) + slip)
        room = seen.reach.largest(sizes) + seen.mean(sizes[seen.successors])
        extent = self._extent + gamma * room + rate * self._time_room + cap + self._margin
        return FreshNoise(noise.cap, noise.base, noise.slope, noise.budget, scatter, extent, slip)

    def terms(self, noise: FreshNoise, fixed: Floats, events: float) -> tuple[Floats, Floats]:
        """Lemma S1 for each row: the bound on its fresh noise, and the part due to rare returns."""
        fresh = self.fresh
        nats = np.log(events * len(fresh.calls)) - np.log(fresh.risk)
        variance = np.einsum("ij,ij,j->i", fixed, fixed, noise.scatter**2 * fresh.weights)
        steps = fixed * (noise.extent * fresh.weights)
        step = np.maximum(steps.max(axis=1), -steps.min(axis=1))
        bound = fresh_bound(variance, step, nats, fresh.penalty)
        return bound, bound - fresh.penalty * np.sqrt(2 * nats * variance)

    def largest(self, noise: FreshNoise, rows: Floats, fixed: Floats, events: float) -> Floats:
        """A bound on `rows @ noise`, given the pilot's `fixed` rows."""
        staged = self.terms(noise, fixed, events)[0] + np.abs(fixed) @ noise.slip
        staged += fixed @ self.fresh.shift + (0 if rows is fixed else noise.largest(rows - fixed))
        return np.minimum(staged, noise.largest(rows))

    def _sizes(self, either: Noise) -> Floats:
        assert isinstance(either, FreshNoise)
        policy, fixed = self.sensitivity, self.pilot.response
        sizes = self.terms(either, fixed, ERRORS)[0] + np.abs(fixed) @ either.slip
        sizes += np.abs(fixed @ self.fresh.shift) + either.largest(policy.response - fixed)
        return np.minimum(sizes, super()._sizes(either))

    def excess(self, errors: Errors, noise: Noise, second_order: Floats) -> Floats:
        assert isinstance(noise, FreshNoise)
        policy = self.sensitivity
        margin = self.balls.rounding(policy.values) + policy.blur(errors[0], noise.cap.max(axis=0))
        coupled = self.largest(noise, policy.coupling, self.pilot.coupling, ADVANTAGES)
        excess = self.rises[0] + second_order + coupled + margin
        excess[policy.pairs] = 0
        return excess

    def regret(self) -> Regret | None:
        """The advantages and the value intervals, or None while the bound is silent."""
        if (found := Regret.of(self)) is None:
            return None
        policy, noise = self.sensitivity, self.noise(found.errors)
        (worth, rows), fixed = policy.worth, self.pilot.worth[1]
        blur = policy.blur(found.errors[0], noise.cap.max(axis=0)) * policy.form.objective.horizon
        fall, rise = (self.largest(noise, sign * rows, sign * fixed, VALUES) for sign in (-1, 1))
        return replace(found, low=worth - fall - blur, high=worth + rise + blur)

    @cached_property
    def _extent(self) -> Floats:
        """The furthest that a return on the estimated values can be from their mean."""
        seen, values, gamma = self._seen, self.sensitivity.values, self.sensitivity.form.gamma
        means = seen.moments(values, gamma)[0]
        top, bottom = seen.reach.top(values, gamma)[0], -seen.negated().reach.top(-values, gamma)[0]
        return np.maximum(top - means, means - bottom).clip(0)

    @property
    def _time_room(self) -> Floats | float:
        """The furthest that a duration can be from their mean."""
        return 0.0


@dataclass(frozen=True, eq=False)
class StagedTimedDeviations(StagedDeviations, TimedDeviations):
    """The same, where steps take time. The error in the rate keeps its anytime bound."""

    @property
    def _time_room(self) -> Floats:
        return self._durations[1][self.sensitivity.pairs]
