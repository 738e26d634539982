"""The proof `staged-1`: `ongoing-1`, with tighter advantages for the policy of a stage."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.regret import Regret
from certimdp.certificate.advantage.sensitivity import Sensitivity
from certimdp.certificate.certificate import Certificate
from certimdp.certificate.classes.proof import AverageEvidence
from certimdp.certificate.proof import Evidence, Proof
from certimdp.certificate.sparse.proof import OngoingEvidence
from certimdp.certificate.staged.deviations import StagedDeviations
from certimdp.certificate.staged.fresh import Fresh
from certimdp.certificate.stationary import StationaryProof
from certimdp.planning.iteration.relative import Relative
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage


@dataclass(frozen=True, eq=False)
class StagedEvidence(OngoingEvidence):
    """Evidence that a stage may sharpen. `stage` is the latest one, if any has begun."""

    stage: Stage | None
    delta: float

    @cached_property
    def pilot(self) -> Sensitivity | None:
        """The stage's policy in the pilot's model. None if the stage does not fit the problem."""
        form, stage = self.form, self.stage
        if stage is None or len(stage.pilot.indptr) != len(form.seen.indptr):
            return None
        if len(stage.pairs) != form.n_states or not form.known[stage.pairs[stage.block == 0]].all():
            return None
        rows, weights = stage.pilot, stage.pilot.probabilities
        seen = replace(form.seen, indptr=rows.indptr, successors=rows.successors, centre=weights)
        return Sensitivity.of(replace(form, seen=replace(seen, rewards=0 * weights)), stage.pairs)

    @cached_property
    def favourite(self) -> Proof:
        """The proof for the policy that is probably best, whatever the stage's is."""
        return super().likely()

    @cached_property
    def committed(self) -> "StagedProof | None":
        """The proof for the stage's policy."""
        if self.stage is None or self.pilot is None:
            return None
        if isinstance(self.favourite, StagedProof):
            return self.favourite
        proof = self.about(self.stage.pairs[: self.form.n_listed])
        return proof if isinstance(proof, StagedProof) else None

    def likely(self) -> Proof:
        proofs = self.favourite, self.committed or self.favourite
        return min(proofs, key=lambda proof: proof.loss_bound)

    def proof_of(self, policy: Relative) -> StationaryProof:
        if self.stage and (stage := self.stage.about(policy.pairs)) is not self.stage:
            return replace(self, stage=stage).proof_of(policy)
        if self.stage and self.pilot and np.array_equal(policy.pairs, self.stage.pairs):
            return StagedProof(self, self.confidence, policy, self.stage, self.pilot, self.delta)
        return super().proof_of(policy)


@dataclass(frozen=True, eq=False)
class StagedAverageEvidence(StagedEvidence, AverageEvidence):
    """The same, where the states may prove to fall into separate classes."""


@dataclass(frozen=True, eq=False)
class StagedProof(StationaryProof):
    """Its `regret` holds at the pairs of one optimal policy. `deviations` is the anytime one."""

    stage: Stage
    pilot: Sensitivity
    delta: float

    @cached_property
    def fresh(self) -> Fresh | None:
        if self.deviations is None or not len(self.stage.whole.counts):
            return None
        return Fresh.of(self.stage, self.deviations.sensitivity, self.delta)

    @cached_property
    def regret(self) -> Regret | None:
        if (plain := self.deviations) is None or self.fresh is None:
            return super().regret
        own = plain.sensitivity, plain.balls, plain.calls, plain.budget
        return StagedDeviations(*own, self.pilot, self.fresh).regret()

    @cached_property
    def certificate(self) -> Certificate:
        plain = super().certificate
        return replace(plain, proof="staged-1") if self.fresh and self.regret else plain


def with_stages(evidence: Evidence, samples: Samples, delta: float) -> Evidence:
    """`evidence`, with the stage of the samples where its proof can use one."""
    kinds = {OngoingEvidence: StagedEvidence, AverageEvidence: StagedAverageEvidence}
    if not isinstance(evidence, OngoingEvidence) or type(evidence) not in kinds:
        return evidence
    own = evidence.confidence, evidence.best, evidence.start
    return kinds[type(evidence)](*own, samples.stage, delta)
