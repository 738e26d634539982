"""The proof `staged-1`: `ongoing-1`, with tighter advantages for the policy of a stage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.advantage.sensitivity import Estimates, Sensitivity
from certimdp.certificate.certificate import Certificate
from certimdp.certificate.classes.proof import AverageEvidence
from certimdp.certificate.form import Form
from certimdp.certificate.proof import Proof
from certimdp.certificate.sparse.bound import SparseBound
from certimdp.certificate.sparse.proof import OngoingEvidence, SparseProof
from certimdp.certificate.sparse.staged import StagedBound
from certimdp.certificate.staged.deviations import StagedDeviations
from certimdp.certificate.staged.fresh import Fresh
from certimdp.certificate.stationary import StationaryProof
from certimdp.model.outcomes import Outcomes
from certimdp.planning.iteration.relative import Relative
from certimdp.samples.stage import Stage


@dataclass(frozen=True, eq=False)
class StagedProof(StationaryProof):
    """Its `regret` holds at the pairs of one optimal policy. `deviations` is the anytime one."""

    PROOF = "staged-1"

    stage: Stage
    pilot: Sensitivity
    delta: float

    @cached_property
    def fresh(self) -> Fresh | None:
        if self.deviations is None or not len(self.stage.whole.counts):
            return None
        return self._fresh_of(self.deviations.sensitivity)

    @cached_property
    def regret(self) -> Regret | None:
        if (plain := self.deviations) is None or self.fresh is None:
            return super().regret
        return StagedDeviations.of(plain, self.pilot, self.fresh).regret()

    @cached_property
    def certificate(self) -> Certificate:
        plain = super().certificate
        return replace(plain, proof=self.PROOF) if self.fresh and self.regret else plain

    def _fresh_of(self, policy: Estimates) -> Fresh:
        return Fresh.of(self.stage, policy, self.delta)


@dataclass(frozen=True, eq=False)
class SparseStagedProof(SparseProof):
    """The better of the anytime bound and the stage's, each where it seems worth its work."""

    stage: Stage
    pilot: Form
    delta: float

    @cached_property
    def staged(self) -> list[StagedBound]:
        if not len(self.stage.whole.counts):
            return []
        own = self.confidence, self.policy, self.stage, self.pilot, self.delta
        return self.pursued(StagedBound.of(*own))

    @property
    def passes(self) -> Sequence[SparseBound]:
        return [*super().passes, *self.staged[1:]]


@dataclass(frozen=True, eq=False)
class StagedEvidence(OngoingEvidence):
    """Evidence that a stage may sharpen. `stage` is the latest one, if any has begun."""

    STAGED: ClassVar[type[StagedProof]] = StagedProof

    stage: Stage | None
    delta: float

    @property
    def frequencies(self) -> Outcomes:
        """The pilot of a stage that begins now."""
        seen = self.form.seen
        return Outcomes(seen.indptr, seen.successors, seen.centre)

    @cached_property
    def pilot_form(self) -> Form | None:
        """The pilot's model. None if the stage does not fit the problem."""
        form, stage = self.form, self.stage
        if stage is None or len(stage.pilot.indptr) != len(form.seen.indptr):
            return None
        if len(stage.pairs) != form.n_states or not form.known[stage.pairs[stage.block == 0]].all():
            return None
        rows, weights = stage.pilot, stage.pilot.probabilities
        seen = replace(form.seen, indptr=rows.indptr, successors=rows.successors, centre=weights)
        return replace(form, seen=replace(seen, rewards=0 * weights))

    @cached_property
    def pilot(self) -> Sensitivity | None:
        """The stage's policy in that model, unless it is too large to hold densely."""
        if self.stage is None or self.pilot_form is None or self.large:
            return None
        return Sensitivity.of(self.pilot_form, self.stage.pairs)

    @cached_property
    def favourite(self) -> Proof:
        """The proof for the policy that is probably best, whatever the stage's is."""
        return super(StagedEvidence, self._twin).likely()

    @cached_property
    def committed(self) -> StagedProof | None:
        """The proof for the stage's policy."""
        if self.stage is None or self._twin.pilot is None:
            return None
        if isinstance(self.favourite, StagedProof):
            return self.favourite
        proof = self._twin.about(self.stage.pairs[: self.form.n_listed])
        return proof if isinstance(proof, StagedProof) else None

    @cached_property
    def committed_sparse(self) -> SparseStagedProof | None:
        """Likewise, in a large model."""
        if self.stage is None or self.pilot_form is None or not self.large:
            return None
        proof = self.favourite
        if not (isinstance(proof, SparseStagedProof) and proof.stage is self.stage):
            proof = self._twin.about(self.stage.pairs[: self.form.n_listed])
        return proof if isinstance(proof, SparseStagedProof) else None

    def likely(self) -> Proof:
        proofs = self.favourite, self.committed or self.committed_sparse or self.favourite
        return min(proofs, key=lambda proof: proof.loss_bound)

    def proof_of(self, policy: Relative) -> StationaryProof:
        if self.stage and (stage := self.stage.about(policy.pairs)) is not self.stage:
            return replace(self, stage=stage).proof_of(policy)
        if self.stage and self.pilot_form and np.array_equal(policy.pairs, self.stage.pairs):
            own = self, self.confidence, policy, self.stage
            if self.large:
                return SparseStagedProof(*own, self.pilot_form, self.delta)
            if self.pilot:
                return self.STAGED(*own, self.pilot, self.delta)
        return super().proof_of(policy)

    @cached_property
    def _twin(self) -> "StagedEvidence":
        """The kept proofs point to this copy. A cycle would hold their memory for many rounds."""
        return replace(self)


@dataclass(frozen=True, eq=False)
class StagedAverageEvidence(StagedEvidence, AverageEvidence):
    """The same, where the states may prove to fall into separate classes."""
