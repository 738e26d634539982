"""When to commit to a policy, and how to draw the fresh samples that prove it.

The stage that is under way and a new one are two more ways to the aim, and each round takes the
cheapest. Until a new stage begins, the calls at its policy's pairs are its pilot.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from certimdp.certificate.proof import Evidence
from certimdp.certificate.sparse.proof import SparseProof
from certimdp.certificate.staged.fresh import risk_of
from certimdp.certificate.staged.proof import SparseStagedProof, StagedEvidence, StagedProof
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.adaptive import primal_dual
from certimdp.methods.adaptive.allocation import Allocation, Planner, Plans
from certimdp.methods.adaptive.projected.ongoing import Projected
from certimdp.methods.adaptive.projected.sparse_stage import SPARSE_PILOT, ProjectedSparseStage
from certimdp.methods.adaptive.projected.staged import PILOT, ProjectedStage
from certimdp.model.arrays import Floats, Ints
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage

NEXT, PRESENT = "next stage", "stage"  # The names of the two plans.
BLOCKS = 64  # The most that a stage plans.
EVEN = 0.05  # Added evenly, since the proportions cannot be mended later.
RIVALS = 0.3  # The share of the other pairs' planned calls that is spent before a stage begins.
FIRST, AGAIN = 1.1, 1.4  # What a stage tends to cost, over its plan. Ties make later ones worse.
STEADY = 1.4  # A plan that grew by more in a round, or lacks as much, is not committed to.
LOYALTY = 1.3  # Plans are noisy, so another must seem so much cheaper than the stage under way.
EXACT = 1e15  # Whole blocks need calls that float64 counts exactly.


@dataclass(frozen=True, eq=False)
class Stages:
    """`left` is what remains of the budget, and `earlier` has the last round's plans."""

    evidence: StagedEvidence
    left: float
    earlier: Plans

    @classmethod
    def of(
        cls, evidence: Evidence, samples: Samples, budget: int | None, earlier: Plans
    ) -> Self | None:
        """None if the proof has no stages, or the states are not listed."""
        left = np.inf if budget is None else max(budget - samples.calls, 1)
        if samples.space.unlisted is None and isinstance(evidence, StagedEvidence):
            return cls(evidence, left, earlier)
        return None

    @cached_property
    def planners(self) -> dict[str, Planner]:
        planners = dict[str, Planner]()
        if self.evidence.form.calls.sum(dtype=float) > EXACT / 100:
            return planners
        if isinstance(favourite := self.evidence.favourite, StationaryProof):
            calls, pairs = favourite.form.calls, favourite.policy.pairs
            sunk, risk = np.zeros(len(calls)), risk_of(self._number, self.evidence.delta)
            sunk[pairs] = calls[pairs]
            if sunk.any() and (way := _next(favourite, risk, sunk)):
                # Through a copy, since a cycle would hold this round's proofs for many more.
                planners[NEXT] = partial(replace(self)._begin, way, sunk)
        own = self.evidence.committed or self.evidence.committed_sparse
        if own and not _lopsided(stage := own.stage):
            calls, planned = own.form.calls, stage.block.astype(float) * stage.planned
            sunk, risk = np.zeros(len(calls)), risk_of(stage.number, self.evidence.delta)
            sunk[stage.pairs] = (calls[stage.pairs] - stage.calls_in(stage.drawn)).clip(0)
            if way := _present(own, risk, sunk, planned):
                planners[PRESENT] = partial(primal_dual.improve, way, sunk=sunk)
        return planners

    def preferred(self, cheapest: Allocation, plans: Plans) -> Allocation:
        """The plan to follow."""
        own = plans.get(PRESENT) if PRESENT in self.planners else None
        return own if own and own.cost < LOYALTY * cheapest.cost else cheapest

    def following(
        self, plan: Allocation, plans: Plans, extra: Floats
    ) -> tuple[Floats, Plans, Stage | None]:
        """The `extra` calls of a round as `plan` needs them, the plans, and any new stage."""
        if plan is plans.get(PRESENT) and self.evidence.stage:
            return _in_blocks(self.evidence.stage, extra, self.left), plans, None
        if plan is not plans.get(NEXT):
            return extra, plans, None
        form = self.evidence.form
        pairs = form.with_end(self.evidence.favourite.certificate.pairs)
        if not self._is_ripe(plan, pairs):
            made, extra = form.calls[pairs].sum(), extra.copy()
            most = max(self._pilot * plan.calls[pairs].sum() - made, 0.2 * made)
            extra[pairs] *= most / max(extra[pairs].sum(), most)
            return extra, plans, None
        sampled = ~form.known[pairs]
        fresh = (plan.calls - form.calls)[pairs][sampled].clip(1)
        planned, block = int(np.clip(fresh.mean() / 8, 2, BLOCKS)), np.zeros(len(pairs), np.int64)
        block[sampled] = np.ceil((fresh + EVEN * fresh.mean()) / planned)
        stage = Stage(self._number, pairs, self.evidence.frequencies, block, planned)
        plans = {**plans, PRESENT: plan, NEXT: replace(plan, cost=3 * plan.cost)}
        return _in_blocks(stage, extra, self.left), plans, stage

    def _is_ripe(self, plan: Allocation, pairs: Ints) -> bool:
        """Whether the plan led last round too, has settled, and rests on a large enough pilot."""
        calls, costs = self.evidence.form.calls, {k: x.cost for k, x in self.earlier.items()}
        if (last := costs.get(NEXT)) is None or last > min(costs.values()):
            return False
        settled = plan.cost < STEADY * min(last, self._markup(plan) * plan.calls.sum())
        own, others = calls[pairs].sum(), np.delete(calls, pairs).sum()
        enough = others >= RIVALS * np.delete(plan.calls, pairs).sum()
        return bool(settled and enough and 1.2 * own >= self._pilot * plan.calls[pairs].sum())

    def _begin(
        self, way: Projected, sunk: Floats, last: Allocation | None, loss: float, steps: int
    ) -> Allocation:
        """The plan of a new stage. Its cost includes what the pilot still needs."""
        last = last and replace(last, calls=np.maximum(last.calls, 1.5 * sunk))
        plan = primal_dual.improve(way, last, loss, steps, sunk)
        lacking = max(self._pilot * plan.calls[way.proof.policy.pairs].sum() - sunk.sum(), 0)
        return replace(plan, cost=(plan.cost + lacking) * self._markup(plan))

    def _markup(self, plan: Allocation) -> float:
        """A stage far smaller than the `plan` failed for want of calls, which is no bad sign."""
        stage = self.evidence.stage
        planned = stage.block.sum(dtype=float) * stage.planned if stage else 0
        return AGAIN if planned > plan.calls.sum() / 10 else FIRST

    @property
    def _pilot(self) -> float:
        return SPARSE_PILOT if self.evidence.large else PILOT

    @property
    def _number(self) -> int:
        return self.evidence.stage.number + 1 if self.evidence.stage else 1


def _next(proof: StationaryProof, risk: float, sunk: Floats) -> Projected | None:
    """The bound of a stage that would begin now."""
    if isinstance(proof, SparseProof) and proof.attempts:
        return ProjectedSparseStage(proof, proof.attempts[0].response, risk, sunk)
    plain = proof.deviations
    return None if plain is None else ProjectedStage(proof, plain, plain.sensitivity, risk, sunk)


def _present(
    own: StagedProof | SparseStagedProof, risk: float, sunk: Floats, planned: Floats
) -> Projected | None:
    """The bound of the stage that is under way."""
    if isinstance(own, StagedProof):
        if own.deviations is None:
            return None
        return ProjectedStage(own, own.deviations, own.pilot, risk, sunk, planned, own.fresh)
    drawn = own.staged[-1] if own.staged else None
    known = drawn or next(iter(own.attempts), None)
    return (
        None
        if known is None
        else ProjectedSparseStage(own, known.response, risk, sunk, planned, drawn)
    )


def _begun(stage: Stage) -> float:
    """The blocks in which some call was made."""
    return float(np.ceil(stage.calls_in(stage.drawn) / stage.block.clip(1)).max())


def _lopsided(stage: Stage) -> bool:
    """Whether calls out of proportion have made whole blocks dear."""
    return _begun(stage) > max(stage.planned, 2 * stage.drawn.counts.sum() / stage.block.sum())


def _in_blocks(stage: Stage, extra: Floats, left: float) -> Floats:
    """About the `extra` calls, such that the stage ends on a whole block. `left` is the budget."""
    drawn, size = stage.calls_in(stage.drawn), stage.block.sum()
    extra = extra * min(left / extra.sum(), 1)
    blocks = np.ceil((drawn.sum() + extra[stage.pairs].sum()) / size - 0.1)
    blocks = max(min(blocks, (drawn.sum() + min(left, EXACT)) // size), _begun(stage), 1)
    own, extra[stage.pairs] = blocks * stage.block - drawn, 0
    extra *= np.clip((left - own.sum() - 1) / max(extra.sum(), 1), 0, 1)
    extra[stage.pairs] = own if own.any() or extra.any() else stage.block
    return extra
