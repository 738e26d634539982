"""Both bounds for a policy that does not change with time, and the smaller of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.advantage.sensitivity import Sensitivity
from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.certificate import Certificate, Witness
from certimdp.certificate.form import Form
from certimdp.certificate.policies import likely_policy, plug_in, safest_policy
from certimdp.certificate.proof import Evidence, Obstacle, Proof, stated_intervals, stated_loss
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.start import Start
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.planning.iteration.relative import Relative

CUT_OFF_CALLS = 1_000_000  # Calls to spend on states that look cut off before giving them up,
CUT_OFF_EACH = 1_000  # and the fewest at each of their pairs.
CUT_OFF = (
    "{count} of the states look cut off from the best average reward: {states}. No finite sample "
    "can rule out a rare path from them, so the bound cannot fall. If there is none, declare "
    "successors (--successors), min_probability, max_successors or deterministic. Or use a "
    "discount, or leave those states out."
)


def cut_off_calls(doubtful: Bools) -> Ints:
    """The calls at each pair after which the `doubtful` ones are taken to have no way out."""
    return doubtful * max(CUT_OFF_EACH, CUT_OFF_CALLS // max(int(doubtful.sum()), 1))


@dataclass(frozen=True, eq=False)
class StationaryEvidence(Evidence):
    """The confidence sets, and the `best` policy of the frequencies."""

    confidence: Confidence
    best: Relative
    start: Start

    @classmethod
    def of(cls, form: Form, delta: float, start: Start) -> Self:
        best = plug_in(form)
        return cls(Confidence.of(form, delta, best.values), best, start)

    @property
    def form(self) -> Form:
        return self.confidence.form

    @cached_property
    def optimum(self) -> Ceiling:
        """A ceiling on the true optimum."""
        return self.form.objective.ceiling(self.confidence.upper, self.form.offsets, self.best)

    @cached_property
    def shortfall(self) -> Floats:
        """How far each state's best gain seems to be below the best of all.

        Only the leak links a cut-off state to the rest, so its bias is its shortfall over the leak.
        """
        objective = self.form.objective
        shortfall = (self.best.values.max() - self.best.values) * objective.LEAK
        return np.where(shortfall > 1e-4, shortfall, 0) * objective.width

    def about(self, pairs: Ints) -> Proof:
        policy, pairs = self.best, self.form.with_end(pairs)
        if not np.array_equal(pairs, policy.pairs):
            policy = plug_in(self.form, pairs, guess=policy.values)
        return self.proof_of(policy)

    def likely(self) -> Proof:
        return self.about(likely_policy(self.form, self.best))

    def proof_of(self, policy: Relative) -> "StationaryProof":
        return StationaryProof(self, self.confidence, policy)

    def loss(self, by_state: Floats) -> float:
        return stated_loss(self.form, by_state, self.start)


@dataclass(frozen=True, eq=False)
class StationaryProof(Proof):
    """`confidence` has the sets for what concerns this policy alone."""

    evidence: StationaryEvidence
    confidence: Confidence
    policy: Relative

    @property
    def form(self) -> Form:
        return self.evidence.form

    @cached_property
    def floor(self) -> Ceiling:
        """A ceiling on minus the policy's value."""
        return self.form.objective.policy_floor(self.confidence.true, self.policy)

    @cached_property
    def roof(self) -> Ceiling:
        """A ceiling on the policy's value."""
        return self.form.objective.policy_ceiling(self.confidence.true, self.policy)

    @cached_property
    def deviations(self) -> Deviations | None:
        confidence, pairs = self.confidence, self.policy.pairs
        sensitivity = Sensitivity.of(confidence.form, pairs)
        if sensitivity is None:
            return None
        calls = confidence.form.calls.astype(float)
        return Deviations(sensitivity, confidence.around(pairs), calls, confidence.budget)

    @cached_property
    def regret(self) -> Regret | None:
        return None if self.deviations is None else Regret.of(self.deviations)

    @cached_property
    def regret_ceiling(self) -> Ceiling | None:
        """A ceiling with the advantages as rewards. None if they are unknown or at most 0."""
        return None if self.regret is None else self.ceiling_of(self.regret.excess)

    def ceiling_of(self, excess: Floats) -> Ceiling | None:
        if excess.max() <= 0:
            return None
        form, balls = self.form, self.confidence.around(self.policy.pairs).paying(excess)
        nothing = Relative(self.policy.pairs, np.zeros(form.n_states), 0, 0, 0)
        return form.objective.ceiling(balls, form.offsets, nothing)

    @cached_property
    def regrets(self) -> Floats:
        """The advantage bound on the loss in each state."""
        if self.regret_ceiling is None:
            return np.full(self.form.n_states, np.inf if self.regret is None else 0.0)
        return self.regret_ceiling.bounds

    @cached_property
    def low(self) -> Floats:
        """The least that the policy can be worth."""
        low = np.maximum(-self.floor.bounds, -np.inf if self.regret is None else self.regret.low)
        return low.clip(self.form.objective.lowest)

    @cached_property
    def top(self) -> Floats:
        """The most that any policy can be worth, by the bracket."""
        return self.form.objective.clip(self.evidence.optimum.bounds)

    @cached_property
    def high(self) -> Floats:
        """The most that the policy can be worth."""
        high = np.minimum(self.roof.bounds, np.inf if self.regret is None else self.regret.high)
        return np.minimum(high, self.top)

    @cached_property
    def loss_bound(self) -> float:
        bracket = self.evidence.loss(self.top - self.low)
        if self.form.n_states == len(self.form.calls) and bracket < np.inf:
            return 0.0  # There is no other policy.
        return min(bracket, self.evidence.loss(self.regrets))

    @property
    def estimates(self) -> Floats:
        return self.form.objective.worth(self.policy.values, self.policy.gain)

    @property
    def seeming_loss(self) -> float:
        best, own, objective = self.evidence.best, self.policy, self.form.objective
        return self.evidence.loss(objective.worth(best.values - own.values, best.gain - own.gain))

    def or_safer(self, epsilon: float | None) -> "StationaryProof":
        if self.loss_bound <= (epsilon or 0):
            return self
        evidence = self.evidence
        policy, floor = safest_policy(evidence.confidence, self.policy, self.floor)
        bracket = evidence.loss(evidence.optimum.bounds + floor.bounds)
        useful = bracket <= max(self.loss_bound / 2, epsilon or 0) and bracket < np.inf
        return evidence.proof_of(policy) if useful else self

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        form, cut_off = self.form, self.evidence.shortfall > aim
        if not cut_off.any():
            return None
        doubtful = cut_off[form.state_of] & ~form.known
        return Obstacle(np.flatnonzero(cut_off), cut_off_calls(doubtful), CUT_OFF)

    @cached_property
    def certificate(self) -> Certificate:
        form, regret, pairs = self.form, self.regret, self.policy.pairs
        objective, optimum, size = form.objective, self.evidence.optimum, form.n_listed
        low, high = self.low, self.high
        best = high if form.n_states == len(form.calls) else high + self.regrets
        doubt = optimum.maxima.returns - optimum.residual
        doubt += (high - low - optimum.values)[form.state_of]
        if regret is not None:
            doubt = np.minimum(doubt, regret.excess)
        doubt[pairs] = 0
        return Certificate(
            pairs[:size],
            self.loss_bound,
            stated_intervals(form, low, high),
            doubt[: form.offsets[size]].clip(0) * objective.width,
            np.flatnonzero(self.evidence.shortfall > 0),
            self.witness,
            objective.PROOF,
            stated_intervals(form, low, np.minimum(best, self.top)),
        )

    @property
    def witness(self) -> Witness:
        return Witness(
            self.evidence.confidence.split,
            self.evidence.optimum.values,
            -self.floor.values,
            self.roof.values,
            None if self.regret is None else self.regret.errors,
            None if self.regret_ceiling is None else self.regret_ceiling.values,
        )
