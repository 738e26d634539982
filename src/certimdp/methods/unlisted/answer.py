"""The best certificate for a task whose states are not listed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.proof import Evidence, Proof
from certimdp.certificate.prove import evidence_of
from certimdp.certificate.stationary import StationaryEvidence
from certimdp.certificate.unlisted.claims import certificate_of
from certimdp.certificate.unlisted.enclosure import Enclosure, delta_of
from certimdp.certificate.unlisted.sinks import Sinks
from certimdp.methods.answer import answer
from certimdp.methods.caution.choice import recommended
from certimdp.methods.task import Task
from certimdp.model.criteria import Discounted
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples

FEW, CALLS_A_STATE = 4, 100  # The advantage bound needs so many for each further state outside.


@dataclass(frozen=True, eq=False)
class Listing:
    """A task as it was `asked`, and the `task` that it is on the enclosure."""

    asked: Task
    enclosure: Enclosure
    task: Task

    @classmethod
    def of(cls, asked: Task, samples: Samples) -> Self:
        delta, start = delta_of(samples, asked.delta), asked.start
        enclosure = Enclosure.of(samples, asked.criterion, delta, start)
        task = replace(
            asked,
            criterion=enclosure.criterion(asked.criterion),
            delta=delta,
            policy=asked.policy and enclosure.inward(asked.policy, int(asked.alike_outside)),
            baseline=asked.baseline and enclosure.inward(asked.baseline, 1),
        )
        return cls(asked, enclosure, task)

    @cached_property
    def evidence(self) -> Evidence:
        task = self.task
        return evidence_of(self.enclosure.samples, task.criterion, task.delta, task.start)

    def about(self, policy: Strategy) -> Proof:
        """The proof for a policy of the states met."""
        return self.evidence.about(self.enclosure.inward(policy, 0).pairs)

    def answer(self, cautious: bool = False) -> "Answer":
        """Of the likely policy and the safest, the one with the better bound; or a cautious one."""
        task, evidence = self.task, self.evidence
        likely = evidence.likely() if task.policy is None else evidence.about(task.policy.pairs)
        if cautious and task.policy is None:
            likely = recommended(task, likely, self.enclosure.space)
        sinks = self._sinks(likely)
        if task.policy is not None:
            return Answer(self, answer(task, evidence), sinks)
        bound = min(likely.loss_bound, sinks.loss_bound if sinks else np.inf)
        chosen = likely if cautious else likely.or_safer(min(bound, 1e300) * (1 - 1e-9))
        chosen = chosen if chosen.loss_bound < bound else likely
        if task.baseline is None:
            return Answer(self, chosen, sinks)
        near = Answer(self, self._compared(chosen), sinks)
        safe = answer(replace(task, epsilon=None), evidence, near.proof.own)  # type: ignore[attr-defined]
        if (policy := self.strategy(safe)) != task.baseline:
            safe = safe if policy == self.enclosure.playing(policy, 0) else self._compared(safe)
            if safe.certificate.improvement and safe.certificate.improvement.low < 0:
                safe = answer(replace(task, policy=task.baseline), evidence)
        kept = Answer(self, safe, sinks, near)
        certified = (self.asked.certifies(each.certificate) for each in (near, kept))
        return near if task.epsilon and tuple(certified) == (True, False) else kept

    def strategy(self, proof: Proof) -> Strategy:
        return proof.certificate.strategy(self.enclosure.space.offsets)

    def _compared(self, proof: Proof) -> Proof:
        """Outside, a policy may differ from the baseline, so it must play the other pair there."""
        policy = self.enclosure.playing(self.strategy(proof), 0)
        return answer(replace(self.task, policy=policy), self.evidence)

    def _sinks(self, likely: Proof) -> Sinks | None:
        """The advantage bound, where it is worth a try."""
        met, evidence = self.enclosure.met, self.evidence
        criterion, delta, start = self.asked.criterion, self.asked.delta, self.asked.start
        if not isinstance(criterion, Discounted) or not isinstance(start, np.ndarray):
            return None
        if met.calls < CALLS_A_STATE * (np.count_nonzero(~self.enclosure.inside) - FEW):
            return None
        assert isinstance(evidence, StationaryEvidence)
        policy = self.strategy(likely)
        sinks = Sinks.of(self.enclosure, evidence.confidence, policy, criterion, delta, start)
        return sinks and replace(sinks, rival=likely.loss_bound)


@dataclass(frozen=True, eq=False)
class Answer:
    """A `proof` on the enclosure. `sinks` is for the likely policy, which may be another.

    If the policy was chosen to be no worse than a baseline, `rival` has the likely one instead.
    """

    listing: Listing
    proof: Proof
    sinks: Sinks | None
    rival: "Answer | None" = None

    @cached_property
    def certificate(self) -> Certificate:
        """Where nothing was sampled, any action will do: the baseline's, or else the fallback."""
        listing, sinks = self.listing, self.sinks
        asked, enclosure, task = listing.asked, listing.enclosure, listing.task
        listed = listing.strategy(self.proof)
        if given := asked.policy or asked.baseline:
            default = np.atleast_2d(given.pairs)[0]
        else:
            default = enclosure.met.space.defaults(~enclosure.inside)
        kept = asked.baseline if listed == task.baseline else None
        policy = asked.policy or kept or enclosure.outward(listed, default)
        if sinks and sinks.enclosure.inward(policy, 0) != Strategy(sinks.proof.certificate.pairs):
            sinks = None
        return certificate_of(enclosure, self.proof.certificate, sinks, policy, asked.baseline)
