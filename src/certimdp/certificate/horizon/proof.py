"""What the samples prove about a policy that may change with time."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from certimdp.certificate.bracket.induction import ceilings, played, policy_ceilings, step_back
from certimdp.certificate.certificate import Certificate, Witness
from certimdp.certificate.form import Form
from certimdp.certificate.horizon.advantage import advantages
from certimdp.certificate.horizon.jacobian import Jacobian
from certimdp.certificate.horizon.schedules import (
    best_schedule,
    expected,
    horizon_of,
    values_of,
    worst,
)
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.proof import Evidence, Proof, stated_intervals, stated_loss
from certimdp.certificate.sets.confidence import POLICIES, Confidence
from certimdp.certificate.start import Start
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import FiniteHorizon
from certimdp.samples.samples import Samples


def horizon_form(samples: Samples, criterion: FiniteHorizon) -> Form:
    return Form.of(samples, HorizonReward.of(samples.problem, criterion)).without_foregone()


@dataclass(frozen=True, eq=False)
class HorizonEvidence(Evidence):
    """The confidence sets, and the best `plays` of the frequencies with their `values`."""

    confidence: Confidence
    plays: Ints
    values: Floats
    start: Start

    @classmethod
    def of(cls, form: Form, delta: float, start: Start) -> Self:
        """No budget is shared between a policy's pairs, so the other events divide its share."""
        plays, values = best_schedule(form, expected(form))
        ahead = values if len(plays) > 1 else horizon_of(form).terminal
        confidence = Confidence.of(form, delta / (1 - POLICIES), ahead, steps=len(plays))
        return cls(confidence, plays, values, start)

    def likely(self) -> "HorizonProof":
        return HorizonProof(self, self.plays)

    def about(self, pairs: Ints) -> "HorizonProof":
        """`pairs` has a row for each step, or is one row for all."""
        plays = self.plays.copy()
        plays[:, : self.confidence.form.n_listed] = pairs
        return HorizonProof(self, plays)

    def loss(self, by_state: Floats) -> float:
        return stated_loss(self.confidence.form, by_state, self.start)


class Limits(NamedTuple):
    """At the first step: on the policy's value, on the best value, and on the loss.

    `doubt` is the most that each pair can gain over the policy, at any step at which it is a rival.
    """

    low: Floats
    high: Floats
    top: Floats
    regret: Floats
    doubt: Floats


@dataclass(frozen=True, eq=False)
class HorizonProof(Proof):
    """`plays[step, state]` is the policy's pair."""

    evidence: HorizonEvidence
    plays: Ints

    @property
    def form(self) -> Form:
        return self.evidence.confidence.form

    @property
    def cells(self) -> int:
        """A step costs as much as a few hundred cells, however few it has."""
        return (len(self.form.counts) + 500) * len(self.plays) // 10

    @cached_property
    def jacobian(self) -> Jacobian | None:
        """None if the advantage bound is silent."""
        return Jacobian.of(self.evidence.confidence, self.plays)

    @cached_property
    def limits(self) -> Limits:
        """Where the best policy plays as this one does, it can only gain later."""
        form, confidence, plays = self.form, self.evidence.confidence, self.plays
        true, gamma, terminal = confidence.true, form.gamma, horizon_of(form).terminal
        regret, doubt = np.zeros(form.n_states), np.zeros(len(form.calls))
        for pairs, unpaid, (returns, top), floor, high, advantage in zip(
            plays[::-1],
            played(true.paying(np.zeros(len(doubt))), plays),
            ceilings(confidence.upper, form.offsets, gamma, terminal, len(plays)),
            policy_ceilings(true.negated(), plays, gamma, -terminal),
            policy_ceilings(true, plays, gamma, terminal),
            repeat(np.inf, len(plays)) if self.jacobian is None else advantages(self.jacobian),
            strict=True,
        ):
            gains = np.minimum(returns + floor[form.state_of], advantage)
            own = np.minimum(gains[pairs], step_back(unpaid, regret, gamma) if regret.any() else 0)
            gains[pairs] = 0
            regret = np.maximum(np.maximum.reduceat(gains, form.offsets[:-1]), own)
            limits = Limits(-floor, high, top, regret, np.maximum(doubt, gains, out=doubt))
        return limits

    @cached_property
    def loss_bound(self) -> float:
        return self.evidence.loss(self.limits.regret)

    @cached_property
    def estimates(self) -> Floats:
        return values_of(self.form, expected(self.form), self.plays)

    @property
    def seeming_loss(self) -> float:
        return self.evidence.loss(self.evidence.values - self.estimates)

    def or_safer(self, epsilon: float | None) -> "HorizonProof":
        if self.loss_bound <= (epsilon or 0):
            return self
        evidence, form = self.evidence, self.form
        plays, low = best_schedule(form, worst(evidence.confidence.true, form.gamma))
        useful = evidence.loss(self.limits.top - low) <= max(self.loss_bound / 2, epsilon or 0)
        return HorizonProof(evidence, plays) if useful else self

    @cached_property
    def certificate(self) -> Certificate:
        form, (low, high, top, regret, doubt) = self.form, self.limits
        size, high, nothing = form.n_listed, np.minimum(high, top), np.empty(0)
        choices = self.plays[:, :size] - form.offsets[:size]
        return Certificate(
            self.plays[0, :size].copy(),
            self.loss_bound,
            stated_intervals(form, low, high),
            doubt[: form.offsets[size]] * form.objective.width,
            np.empty(0, np.intp),
            Witness(self.evidence.confidence.split, nothing, nothing, nothing),
            form.objective.PROOF,
            stated_intervals(form, low, np.minimum(high + regret, top)),
            schedule=choices.astype(np.min_scalar_type(choices.max())),
        )
