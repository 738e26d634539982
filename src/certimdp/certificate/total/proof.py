"""Both bounds where there is no discount."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.bracket.strict import ROOF, strict_ceiling
from certimdp.certificate.certificate import Witness
from certimdp.certificate.form import Form
from certimdp.certificate.policies import plug_in
from certimdp.certificate.proof import Obstacle
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.start import Start
from certimdp.certificate.stationary import StationaryEvidence, StationaryProof
from certimdp.certificate.total.gates import gates_of, within_gates
from certimdp.certificate.total.obstacles import at_the_limit, cancelling, looping, obstacle_of
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.planning.iteration.relative import Relative

COSTLY = 1e6  # Pairs times states past which the advantage bound takes most of a round.


@dataclass(frozen=True, eq=False)
class TotalEvidence(StationaryEvidence):
    """Every pair has its true ball alone."""

    @classmethod
    def of(cls, form: Form, delta: float, start: Start) -> Self:
        best = plug_in(form)
        return cls(Confidence.of(form, delta, best.values, upper_balls=False), best, start)

    def proof_of(self, policy: Relative) -> "TotalProof":
        gates = gates_of(self.form, policy.pairs)
        wanders = np.flatnonzero(gates != np.arange(len(gates)))
        confidence = self.confidence.knowing(policy.pairs[wanders], gates[wanders])
        return TotalProof(self, confidence, policy, gates)


@dataclass(frozen=True, eq=False)
class TotalProof(StationaryProof):
    """In `confidence`, the policy moves straight to its `gates`."""

    gates: Ints

    @cached_property
    def idle(self) -> Bools:
        """The pairs whose true advantage is exactly 0, as they stay among states of one value."""
        return within_gates(self.form, self.gates)

    @cached_property
    def deviations(self) -> Deviations | None:
        """A large model is spared the dense work while most of the floor is far too low."""
        form, gaps = self.form, self.policy.values + self.floor.bounds
        hopeless = np.mean(gaps >= form.objective.span / 2) > 0.5
        costly = form.n_states * len(form.calls) > COSTLY
        return None if hopeless and costly else super().deviations

    @cached_property
    def regret(self) -> Regret | None:
        found = None if self.deviations is None or self.doubted else Regret.of(self.deviations)
        return found and replace(found, excess=np.where(self.idle, 0, found.excess))

    @cached_property
    def regret_ceiling(self) -> Ceiling | None:
        """A rival that loops for ever at no reward gains what the policy would have lost."""
        if self.regret is None:
            return None
        form, balls = self.form, self.evidence.confidence.true.paying(self.regret.excess)
        stay = np.minimum(1e-6 * np.abs(self.low) - self.low, ROOF)
        return strict_ceiling(balls, form.offsets, np.zeros(len(stay)), form.objective.span, stay)

    @cached_property
    def doubted(self) -> bool:
        """Whether the samples suggest totals outside the declared range."""
        values = np.r_[self.evidence.best.values, self.policy.values]
        return bool(np.abs(values - self.form.objective.clip(values)).max() > 1e-3)

    @cached_property
    def low(self) -> Floats:
        lowest = np.full(self.form.n_states, self.form.objective.lowest)
        return lowest if self.doubted else super().low

    @cached_property
    def top(self) -> Floats:
        highest = np.full(self.form.n_states, self.form.objective.highest)
        return highest if self.doubted else super().top

    @cached_property
    def high(self) -> Floats:
        """A range that looks wrong would cut the bounds too early, so then no more is claimed."""
        objective = self.form.objective
        low, high = -self.floor.bounds, self.roof.bounds
        if (wrong := (low > objective.highest + 1e-9) | (high < objective.lowest - 1e-9)).any():
            side = low if low[wrong][0] > objective.highest else high
            raise CertimdpError(
                f"The samples prove a total of {objective.user(side[wrong])[0]:.6g} or beyond, "
                "which is outside return_range. Widen that to hold the sum of all the rewards that "
                "can remain, or leave it out."
            )
        return self.top if self.doubted else super().high

    @property
    def estimates(self) -> Floats:
        values = self.policy.values
        return np.where(abs(values) < ROOF, values, np.copysign(np.inf, values))

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        form, objective, best = self.form, self.form.objective, self.evidence.best
        if form.unseen.any():
            return None
        pays = bool(np.abs(np.r_[best.values, self.policy.values]).max() >= ROOF)
        loops = looping(form, free=False) if pays else looping(form, free=True) & ~form.known
        cancels, drift = (False, 0.0) if pays else cancelling(form, best.values, budget)
        only_cancels = not loops.any()
        if not (loops := loops | cancels).any():
            return None
        top = objective.ceiling(at_the_limit(form, drift), form.offsets, best).bounds
        floor = objective.policy_floor(at_the_limit(self.confidence.form), self.policy).bounds
        width = self.evidence.loss(top + floor)
        if width < np.inf and not width > aim > 0:
            return None
        return obstacle_of(form, loops, width == np.inf, pays, only_cancels, budget)

    @property
    def witness(self) -> Witness:
        return replace(super().witness, gates=self.gates)
