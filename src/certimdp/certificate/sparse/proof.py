"""Which advantage bound a model gets, and when the sparse one is worth its work."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.certificate import Certificate, Witness
from certimdp.certificate.form import Form
from certimdp.certificate.sparse.bound import AnytimeBound, SparseBound
from certimdp.certificate.stationary import StationaryEvidence, StationaryProof
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.relative import Relative

DENSE_STATES, DENSE_ENTRIES = 700, 10**7  # Entries are pairs times states.
LEAST_SAVING = 0.15  # Of the calls, for which a pass over all columns is made.
WORK_PER_CALL = 1e4  # The work that one saved call is worth: about a microsecond.
DOUBTS = 1.05, 1.02, 1.0, 1.0  # How far above the aim a forecast may be, before each pass.
CLOSE = 1.03  # The scale of the weights below which another pass would gain too little.

Bound = TypeVar("Bound", bound=SparseBound)


def is_large(form: Form) -> bool:
    return form.n_states > DENSE_STATES or form.n_states * len(form.calls) > DENSE_ENTRIES


@dataclass(frozen=True, eq=False)
class OngoingEvidence(StationaryEvidence):
    """A loss bound above `aim` is not worth a pass over all columns. Below 0, nor a forecast."""

    aim: float = field(default=np.inf, kw_only=True)

    def aiming(self, aim: float) -> Self:
        return replace(self, aim=aim)

    @property
    def large(self) -> bool:
        return is_large(self.form)

    def proof_of(self, policy: Relative) -> StationaryProof:
        if self.large:
            return SparseProof(self, self.confidence, policy)
        return super().proof_of(policy)


@dataclass(frozen=True, eq=False)
class SparseProof(StationaryProof):
    """The advantages are bounded only where a forecast says that this is worth the work."""

    evidence: OngoingEvidence

    @cached_property
    def deviations(self) -> None:
        return None

    @cached_property
    def attempts(self) -> list[AnytimeBound]:
        wanted = self.form.n_states < len(self.form.calls) and self.evidence.aim >= 0
        return self.pursued(AnytimeBound.of(self.confidence, self.policy) if wanted else None)

    def pursued(self, bound: Bound | None) -> list[Bound]:
        """A forecast, then passes over all columns, each at weights that the last suggests."""
        if bound is None:
            return []
        found, aim, useful = [bound], self.evidence.aim, self._useful(bound.response.work)
        for doubt in DOUBTS:
            if not self._loss(bound.forecast) <= min(aim * doubt, useful):
                break
            found.append(bound := bound.measured())
            if bound.scales.max() < CLOSE or self._loss(bound.excess) <= aim < np.inf:
                break
        return found

    @property
    def passes(self) -> Sequence[SparseBound]:
        return self.attempts[1:]

    @cached_property
    def proved(self) -> SparseBound | None:
        """The best of the passes."""
        passes = [bound for bound in self.passes if bound.excess is not None]
        return min(passes, key=lambda bound: self._loss(bound.excess), default=None)

    @cached_property
    def regret(self) -> Regret | None:
        if self.proved is None or self.proved.excess is None:
            return None
        anything: Floats = np.full(self.form.n_states, np.inf)
        return Regret(self.proved.weights, self.proved.excess, -anything, anything)

    @cached_property
    def certificate(self) -> Certificate:
        stated = super().certificate
        return stated if self.proved is None else replace(stated, proof=self.proved.PROOF)

    @property
    def witness(self) -> Witness:
        plain = super().witness
        return plain if self.proved is None else self.proved.witness(replace(plain, errors=None))

    def _useful(self, work: float) -> float:
        """The loss bound that the bracket would match only after enough calls to pay for `work`."""
        spent = self.form.calls.sum(dtype=float) + 1
        bracket = self.evidence.loss(self.top - (-self.floor.bounds).clip(0))
        return float(bracket / np.sqrt(1 + LEAST_SAVING + work / WORK_PER_CALL / spent))

    def _loss(self, excess: Floats | None) -> float:
        if excess is None:
            return np.inf
        return self.evidence.loss(ceiling.bounds) if (ceiling := self.ceiling_of(excess)) else 0.0
