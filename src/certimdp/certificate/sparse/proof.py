"""Which advantage bound a model gets, and when the sparse one is worth its work."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.certificate import Certificate, Columns, Witness
from certimdp.certificate.sparse.bound import SparseBound
from certimdp.certificate.stationary import StationaryEvidence, StationaryProof
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.relative import Relative

DENSE_STATES, DENSE_ENTRIES = 700, 10**7  # Entries are pairs times states.
LEAST_SAVING = 0.15  # Of the calls, for which a pass over all columns is made.
WORK_PER_CALL = 1e4  # The work that one saved call is worth: about a microsecond.


@dataclass(frozen=True, eq=False)
class OngoingEvidence(StationaryEvidence):
    def proof_of(self, policy: Relative) -> StationaryProof:
        size = self.form.n_states
        small = size <= DENSE_STATES and size * len(self.form.calls) <= DENSE_ENTRIES
        return (StationaryProof if small else SparseProof)(self, self.confidence, policy)


@dataclass(frozen=True, eq=False)
class SparseProof(StationaryProof):
    """The advantages are bounded only where a forecast says that this beats the bracket."""

    @cached_property
    def deviations(self) -> None:
        return None

    @cached_property
    def forecast(self) -> SparseBound | None:
        if self.form.n_states == len(self.form.calls):
            return None
        return SparseBound.of(self.confidence, self.policy)

    @cached_property
    def measured(self) -> SparseBound | None:
        """None unless the bracket would need many more calls to match the forecast."""
        if self.forecast is None or (excess := self.forecast.forecast) is None:
            return None
        bracket = self.evidence.loss(self.top - (-self.floor.bounds).clip(0))
        expected = self.evidence.loss(ceiling.bounds) if (ceiling := self.ceiling_of(excess)) else 0
        if not expected * np.sqrt(1 + self.price) < bracket:
            return None
        return self.forecast.measured()

    @cached_property
    def price(self) -> float:
        """The share of the calls so far that the bound must save."""
        assert self.forecast is not None
        work = self.forecast.loop.response.work
        return LEAST_SAVING + work / WORK_PER_CALL / (self.form.calls.sum(dtype=float) + 1)

    @cached_property
    def regret(self) -> Regret | None:
        if self.measured is None or (excess := self.measured.excess) is None:
            return None
        anything: Floats = np.full(self.form.n_states, np.inf)
        return Regret(self.measured.loop.weights, excess, -anything, anything)

    @cached_property
    def certificate(self) -> Certificate:
        stated = super().certificate
        return stated if self.regret is None else replace(stated, proof="sparse-1")

    @property
    def witness(self) -> Witness:
        if self.measured is None or self.regret is None:
            return super().witness
        loop, policy = self.measured.loop, self.measured.caps.sensitivity
        columns = Columns(policy.values, policy.gain, loop.weights, loop.response.chain.sweeps)
        return replace(super().witness, errors=None, columns=columns)
