"""Stages for an interval on given policies: one for each, drawn side by side in whole blocks.

In a stage the errors of the states add in squares. That pays where many states are visited.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certimdp.certificate.proof import Evidence, Proof
from certimdp.certificate.staged.deviations import VALUES
from certimdp.certificate.staged.fresh import risk_of
from certimdp.certificate.staged.proof import StagedEvidence, StagedProof
from certimdp.certificate.start import weights_of
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.adaptive.projected.interval import ProjectedInterval, Usage
from certimdp.methods.focus import Focus
from certimdp.methods.subject import SMALL, Subject
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats
from certimdp.model.outcomes import Outcomes
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage

BLOCKS = 32  # That a stage plans.
EVEN = 0.25  # Added evenly, since the proportions cannot be mended later.
PILOT = 0.12  # The calls before a stage, for each one in it,
SEARCHED = 0.45  # and the same if the policy has to be found first.
SLACK = 1.3  # What the terms of second order tend to add to the width.
POWER = 0.8  # Below 1, it favours the rare states, which weigh more in the terms of second order.
MOST = 1e13  # Whole blocks need calls that float64 counts exactly.

Round = tuple[Floats, float | None, Stage | None]
"""More calls for each pair, the forecast of all calls, and any stage that begins."""


def committed_policy(task: Task, evidence: Evidence, likely: Proof) -> Proof:
    """The policy whose stage runs beside the baseline's, unless it now seems to lose too much."""
    if task.epsilon or not (task.baseline and isinstance(evidence, StagedEvidence)):
        return likely
    stage, own = evidence.stage, evidence.committed
    if own is None or stage is None or stage.about(task.baseline.pairs) is stage:
        return likely
    if task.precision is None or own.fresh is None or own.fresh.progress < 0.5:
        return own
    gain = evidence.about(task.baseline.pairs).seeming_loss - own.seeming_loss
    futile = gain < min(SMALL * task.precision, own.seeming_loss)
    return evidence.favourite if futile or own.seeming_loss > task.precision else own


def next_blocks(task: Task, samples: Samples, evidence: Evidence, subject: Subject) -> Round | None:
    """None unless the policies are fixed, calls can be had at will, and stages pay."""
    focus, left = subject.proof, min((task.budget or np.inf) - samples.calls, MOST)
    if not (isinstance(evidence, StagedEvidence) and isinstance(focus, Focus)):
        return None
    if samples.problem.duration_range:  # No stage bounds a difference of rates.
        return None
    if task.epsilon or subject.stall or samples.space.unlisted or samples.calls > MOST or left <= 0:
        return None
    if not all(isinstance(own, StationaryProof) and own.deviations for own in focus.members):
        return None
    return IntervalStages(focus, evidence, subject.aim.target, left).next_calls()


@dataclass(frozen=True, eq=False)
class IntervalStages:
    """`target` is the width to reach, and `left` what remains of the budget."""

    focus: Focus
    evidence: StagedEvidence
    target: float | None
    left: float

    def next_calls(self) -> Round | None:
        form, stages = self.focus.form, self._under_way
        spent, begins = float(form.calls.sum()), None
        if not stages:
            if (begins := self._new_stage(spent)) is None:
                return None
            stages = [begins, *filter(None, [begins.partner])]
        block, drawn = np.zeros((2, len(form.calls)))
        for stage in stages:
            block[stage.pairs], drawn[stage.pairs] = stage.block, stage.calls_in(stage.drawn)
        begun, planned = np.ceil(drawn / block.clip(1)).max(), stages[0].planned
        needed = float(planned)
        if begun and self.target:
            needed = begun * (self.focus.width / self.target) ** 2
        # The terms of second order fall faster than the root, so go only part of the way.
        wanted = min(np.ceil(np.sqrt(needed * begun)), 1.5 * begun // 1) if begun else planned // 3
        wanted = wanted if self.target else begun + planned // 2
        blocks = min(max(wanted, begun + 1), (drawn.sum() + self.left) // block.sum())
        extra = blocks * block - drawn
        if extra.min() < 0 or not extra.any():
            return None
        forecast = spent + max(needed, blocks) * block.sum() - drawn.sum()
        return extra, forecast if self.target else None, begins

    @cached_property
    def _under_way(self) -> list[Stage]:
        """The policies' stages, if each has one, in step with the other and not long overdue."""
        proofs = [own for own in self.focus.members if isinstance(own, StagedProof)]
        if len(proofs) < len(self.focus.members):
            return []
        for stage in (stages := [own.stage for own in proofs]):
            begun = (stage.calls_in(stage.drawn) / stage.block.clip(1)).max()
            even = stage.drawn.counts.sum() / stage.block.sum()
            if begun > min(6 * stage.planned, 2 * even + stage.planned):
                return []
        return stages

    def _new_stage(self, spent: float) -> Stage | None:
        """A stage for each policy, once there is a pilot, if they beat the bound at any time."""
        focus, form, last = self.focus, self.focus.form, self.evidence.stage
        number = (last.number if last else 0) + len(focus.members)  # Their difference takes one.
        usages = [Usage.of(form, policy, weights_of(focus.start)) for policy in focus.policies]
        wanted = focus.played & ~form.known
        shares = np.max([_proportions(usage) for usage in usages], axis=0) * wanted
        shares = shares / shares.sum() + wanted * EVEN / wanted.sum()
        shares /= shares.sum()
        nats = np.log(VALUES * form.n_states / risk_of(number, self.evidence.delta))
        variances = ((x.shares * x.deviations)[wanted] ** 2 @ (1 / shares[wanted]) for x in usages)
        scale = form.objective.width * form.objective.horizon
        at_one_call = 2 * SLACK * scale * sum(np.sqrt(2 * nats * x) for x in variances)
        calls = self.left
        if self.target:
            calls = min((at_one_call / self.target) ** 2, calls)
        anytime = ProjectedInterval.of(focus)
        without = 2 * scale * anytime.at(anytime.spread(spent + calls))
        piloted = spent >= (SEARCHED if focus.search else PILOT) * calls
        if focus.search and self.target:  # A policy chosen while so little is known may be poor.
            piloted &= focus.width < 0.1 * form.objective.span * form.objective.width
        if not (
            piloted and calls > 4 * BLOCKS * wanted.sum() and at_one_call < without * calls**0.5
        ):
            return None
        block = np.maximum(shares * calls // BLOCKS, wanted).astype(np.int64)
        pilot, stage = Outcomes(form.seen.indptr, form.seen.successors, form.seen.centre), None
        for later, policy in enumerate(focus.policies[::-1]):
            pairs = form.with_end(policy.pairs)
            stage = Stage(number + later, pairs, pilot, block[pairs], BLOCKS, partner=stage)
        return stage


def _proportions(usage: Usage) -> Floats:
    """The calls that leave the least variance. A pair that seems steady may yet surprise."""
    typical = usage.shares @ usage.deviations + 1e-12
    return (usage.shares * np.maximum(usage.deviations, typical / 2)) ** POWER
