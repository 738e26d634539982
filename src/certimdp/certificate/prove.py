"""From samples to a certificate: both bounds for a policy, and the smaller of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.advantage.sensitivity import Sensitivity
from certimdp.certificate.bracket.ceiling import (
    LEAK,
    Ceiling,
    ceiling,
    policy_ceiling,
    policy_floor,
)
from certimdp.certificate.bracket.policies import likely_policy, plug_in, safest_policy
from certimdp.certificate.certificate import Certificate, Witness
from certimdp.certificate.form import Frame
from certimdp.certificate.sets.confidence import Confidence
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Learnable
from certimdp.planning.iteration.relative import Relative
from certimdp.samples.samples import Samples

MARGIN = 1 + 1e-6  # So that a checker with other rounding errors still agrees.


def prove(
    samples: Samples,
    criterion: Learnable,
    delta: float,
    *,
    start: Floats | None = None,
    pairs: Ints | None = None,
    epsilon: float | None = None,
) -> Certificate:
    """The certificate of the policy `pairs`, or of the best policy found."""
    evidence = Evidence.of(samples, criterion, delta, start)
    if pairs is None:
        return evidence.likely().or_safer(epsilon).certificate()
    return evidence.about(evidence.frame.with_end(pairs)).certificate()


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the samples say whatever the policy. `n_states` leaves out the end state."""

    confidence: Confidence
    best: Relative
    n_states: int
    start: Floats | None

    @classmethod
    def of(cls, samples: Samples, criterion: Learnable, delta: float, start: Floats | None) -> Self:
        frame = Frame.of(samples, criterion)
        best = plug_in(frame)
        return cls(Confidence.of(frame, delta, best.values), best, samples.space.n_states, start)

    @property
    def frame(self) -> Frame:
        return self.confidence.frame

    @cached_property
    def optimum(self) -> Ceiling:
        """A ceiling on the true optimum."""
        return ceiling(self.confidence.upper, self.frame.offsets, self.frame.gamma, self.best)

    @cached_property
    def shortfall(self) -> Floats:
        """Under average reward, how far each state's best gain seems to be below the best of all.

        Only `LEAK` links a cut-off state to the rest, so its bias is its shortfall over `LEAK`.
        """
        shortfall = (self.best.values.max() - self.best.values) * LEAK * (self.frame.gamma == 1)
        return np.where(shortfall > 1e-4, shortfall, 0) * self.frame.units.width

    def about(self, pairs: Ints) -> "Proof":
        """The proof for one policy."""
        policy = self.best
        if not np.array_equal(pairs, policy.pairs):
            policy = plug_in(self.frame, pairs, guess=policy.values)
        return Proof(self, policy, policy_floor(self.confidence.true, self.frame.gamma, policy))

    def likely(self) -> "Proof":
        """The proof for the policy that is probably best."""
        return self.about(likely_policy(self.frame, self.best))

    def loss(self, by_state: Floats) -> float:
        """Standard bounds on the loss in each state as one bound in the user's units."""
        units = self.frame.units
        by_state = by_state[: self.n_states].clip(0, units.horizon)
        loss = by_state.max() if self.start is None else self.start @ by_state
        return float(loss) * units.width * MARGIN


@dataclass(frozen=True, eq=False)
class Proof:
    """Both bounds for one policy. `floor` is a ceiling on minus its value."""

    evidence: Evidence
    policy: Relative
    floor: Ceiling

    @cached_property
    def deviations(self) -> Deviations | None:
        confidence, pairs = self.evidence.confidence, self.policy.pairs
        sensitivity = Sensitivity.of(confidence.frame, pairs)
        if sensitivity is None:
            return None
        calls = confidence.frame.calls.astype(float)
        return Deviations(sensitivity, confidence.around(pairs), calls, confidence.budget)

    @cached_property
    def regret(self) -> Regret | None:
        return None if self.deviations is None else Regret.of(self.deviations)

    @cached_property
    def low(self) -> Floats:
        """The least that the policy can be worth."""
        return np.maximum(-self.floor.bounds, 0 if self.regret is None else self.regret.low).clip(0)

    @cached_property
    def bracket_loss(self) -> float:
        top = np.minimum(self.evidence.optimum.bounds, self.evidence.frame.units.horizon)
        return self.evidence.loss(top - self.low)

    @cached_property
    def advantage_loss(self) -> float:
        return np.inf if self.regret is None else self.evidence.loss(self.regret.bounds)

    @property
    def loss_bound(self) -> float:
        frame = self.evidence.frame
        if frame.n_states == len(frame.calls):  # There is no other policy.
            return 0.0
        return min(self.bracket_loss, self.advantage_loss)

    @property
    def seeming_loss(self) -> float:
        """The policy's loss in the model of the frequencies."""
        best, own, units = self.evidence.best, self.policy, self.evidence.frame.units
        relative = (best.values - own.values) * (units.gamma < 1)
        return self.evidence.loss(relative + (best.gain - own.gain) * units.horizon)

    def or_safer(self, epsilon: float | None) -> "Proof":
        """This proof, unless the policy with the best worst case has a much more useful one."""
        if self.loss_bound <= (epsilon or 0):
            return self
        safer = Proof(
            self.evidence, *safest_policy(self.evidence.confidence, self.policy, self.floor)
        )
        bracket = self.evidence.loss(self.evidence.optimum.bounds + safer.floor.bounds)
        return safer if bracket <= max(self.loss_bound / 2, epsilon or 0) else self

    def certificate(self) -> Certificate:
        """The proof in the user's units."""
        evidence, regret, size = self.evidence, self.regret, self.evidence.n_states
        frame, optimum, pairs = evidence.frame, evidence.optimum, self.policy.pairs
        roof = policy_ceiling(evidence.confidence.true, frame.gamma, self.policy)
        low, high = self.low, np.minimum(roof.bounds, optimum.bounds).clip(0, frame.units.horizon)
        if regret is not None:
            high = np.minimum(high, regret.high)
        margin = (MARGIN - 1) * np.abs(high - low)

        doubt = optimum.maxima.returns - optimum.residual
        doubt += (high - low - optimum.values)[frame.state_of]
        if regret is not None:
            doubt = np.minimum(doubt, regret.excess)
        doubt[pairs] = 0
        return Certificate(
            pairs[:size],
            self.loss_bound,
            frame.units.interval(low - margin, high + margin)[:size],
            doubt[: frame.offsets[size]].clip(0) * frame.units.width,
            np.flatnonzero(evidence.shortfall > 0),
            Witness(
                evidence.confidence.split,
                optimum.values,
                -self.floor.values,
                roof.values,
                None if regret is None else regret.errors,
                None if regret is None or regret.total is None else regret.total.values,
            ),
        )
