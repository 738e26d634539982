"""What the proof in stages would give after more fresh calls."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.advantage.sensitivity import Sensitivity
from certimdp.certificate.staged.deviations import ADVANTAGES, FreshNoise, StagedDeviations
from certimdp.certificate.staged.fresh import Fresh
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.adaptive.projected.balls import balls_at
from certimdp.methods.adaptive.projected.noise import ExpectedNoise
from certimdp.methods.adaptive.projected.ongoing import MIXED, Needs
from certimdp.model.arrays import Floats

PILOT = 0.2  # The share of the policy's planned calls that is spent before a stage begins.
DRIFT = 1.5  # What the rows' distance from the pilot's costs, in its standard deviations.


@dataclass(frozen=True, eq=False)
class ProjectedStage:
    """The advantage bound of a stage. At the policy's pairs, `calls` are the fresh ones.

    Attributes:
        risk: The stage's part of delta.
        sunk: The calls at each pair that are not fresh.
        planned: The fresh calls that the stage planned, by state. Their proportions are fixed.
            It is None for a stage that has yet to begin.
        drawn: The fresh samples so far, if there are any.
    """

    proof: StationaryProof
    deviations: Deviations
    pilot: Sensitivity
    risk: float
    sunk: Floats
    planned: Floats | None = None
    drawn: Fresh | None = None

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        deviations = self._after(calls)
        expected, policy, balls = (
            ExpectedNoise.of(deviations),
            deviations.sensitivity,
            deviations.balls,
        )
        errors, noise = expected.errors, deviations.noise(expected.errors)
        second = deviations.second_order(errors, noise)
        excess = deviations.excess(errors, noise, second) + self._drift(deviations.calls, noise)
        onward = balls.paying(np.zeros(len(calls))).maxima(rise, policy.form.gamma)
        rises, slopes = deviations.rises
        own = self._other * (np.maximum(slopes, (rises - policy.advantages) / 2) + MIXED * second)
        shared = self._other * np.abs(excess - rises) * MIXED * expected.feedback

        def policy_pressure(prices: Floats, starts: Floats) -> Floats:
            prices, fresh, fixed = prices * self._other, deviations.fresh, self.pilot.coupling
            bound, rare = deviations.terms(noise, fixed, ADVANTAGES)
            common = _blame(prices * (bound - rare), fixed**2 * (noise.scatter**2 * fresh.weights))
            steps = np.abs(fixed) * (noise.extent * fresh.weights)
            steps /= steps.max(axis=1, keepdims=True) + 1e-300
            # The part of the scatter that the values' errors cause falls faster than the root.
            pressure = common * (1 - fresh.deviation / noise.scatter / 2)
            pressure += _blame(prices * rare, np.square(steps * steps))
            rest = prices * np.maximum(excess - rises - bound, second)
            pressure += expected.pressure(0 * common, rest)
            if self.planned is None:
                return pressure
            return pressure.sum() * 2 / (1 + fresh.progress) * self.planned / self.planned.sum()

        need = excess + onward.returns
        return Needs(
            need, own + onward.slopes, shared, balls.radius, policy_pressure, balls.shortest
        )

    def _after(self, calls: Floats) -> StagedDeviations:
        plain, pairs = self.deviations, self.proof.policy.pairs
        fresh = calls[pairs] * ~self.proof.form.known[pairs]
        if self.planned is not None:
            fresh = self.planned * max(fresh.sum(), 1) / self.planned.sum()
        calls = calls.copy()
        calls[pairs] = np.maximum(fresh + self.sunk[pairs], 1)
        balls = balls_at(calls, self.proof.confidence, plain.balls)
        likely = self._fresh(fresh, calls[pairs])
        return StagedDeviations.of(replace(plain, balls=balls, calls=calls), self.pilot, likely)

    def _fresh(self, fresh: Floats, calls: Floats) -> Fresh:
        """What `fresh` of all the `calls` will show, between what they show now and the usual."""
        deviation, kinds = self._outcomes
        distance = np.sqrt(kinds * (1 - fresh / calls) / np.maximum(fresh, 1))
        usual = np.array([0 * fresh, deviation, distance, 1 + distance, 0 * fresh, 0 * fresh])
        if (now := self.drawn) is not None:
            shown = np.array(
                [now.shift, now.deviation, now.distance, now.stretch, now.delay, now.jitter]
            )
            usual += min(now.calls.sum() / fresh.sum(), 1) * (shown - usual)
        progress = 1.0 if self.planned is None else fresh.sum() / self.planned.sum()
        return Fresh(self.risk, fresh, progress, *usual)

    def _drift(self, calls: Floats, noise: FreshNoise) -> Floats:
        """What it will cost that the rows move on from the pilot's as the frequencies settle."""
        form, policy = self.proof.form, self.deviations.sensitivity
        made = np.maximum(form.calls, np.maximum(PILOT * calls * (self.planned is None), 1))
        unsettled = (1 / made - 1 / calls).clip(0) * ~form.known
        squares = noise.either_way().largest(policy.spread) ** 2 * unsettled
        return DRIFT * self._other * np.sqrt(squares + policy.coupling**2 @ squares[policy.pairs])

    @cached_property
    def _outcomes(self) -> tuple[Floats, Floats]:
        """By state, the standard deviation of the policy's return, and its outcomes less one."""
        form, policy = self.proof.form, self.deviations.sensitivity
        own = form.seen.select(policy.pairs)
        variance = own.moments(policy.values, form.gamma)[1] + form.hidden_variance[policy.pairs]
        return np.sqrt(variance), np.minimum(np.diff(own.indptr), form.n_states) - 1.0

    @cached_property
    def _other(self) -> Floats:
        """1 at the pairs that the policy does not play."""
        other = np.ones(len(self.sunk))
        other[self.proof.policy.pairs] = 0
        return other


def _blame(amounts: Floats, causes: Floats) -> Floats:
    """Each row's amount shared among the columns, in proportion to that row of `causes`."""
    totals = causes.sum(axis=1, keepdims=True)
    return amounts @ (causes / np.where(totals > 0, totals, 1))
