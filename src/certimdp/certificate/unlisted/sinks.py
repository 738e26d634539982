"""The advantage bound where the states are not listed: all but a set of them are the best sink."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.policies import plug_in
from certimdp.certificate.prove import evidence_of
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.stationary import StationaryProof
from certimdp.certificate.unlisted.enclosure import Enclosure, delta_of
from certimdp.certificate.unlisted.leaving import Leaving, departures
from certimdp.certificate.unlisted.naming import named
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Discounted
from certimdp.model.strategy import Strategy

SETTLED = 0.25
MAX_STATES = 1000  # The visits take dense matrices.


@dataclass(frozen=True, eq=False)
class Sinks:
    """The `proof` of a policy where each state but those in `order` is worth the most possible.

    `rival` is the bound to beat.
    """

    enclosure: Enclosure
    order: Ints
    proof: StationaryProof
    start: Floats
    delta: float
    rival: float = np.inf

    @classmethod
    def of(
        cls,
        first: Enclosure,
        sets: Confidence,
        policy: Strategy,
        criterion: Discounted,
        delta: float,
        start: Floats,
    ) -> Self | None:
        """`sets` are those of the `first` enclosure, and `policy` is one of its own."""
        met = first.met
        if first.inside.sum() > MAX_STATES or not first.inside[start > 0].all():
            return None
        order, nats = named(sets, first.inside, start)
        enclosure = replace(first, inside=np.bincount(order, minlength=len(start)) > 0)
        samples = enclosure.with_sinks(criterion.sign, nats)
        pairs = enclosure.inward(first.outward(policy, met.space.offsets[:-1]), 0).pairs
        level = delta_of(met, delta) * min(samples.space.n_pairs / np.count_nonzero(met.counts), 1)
        proof = evidence_of(samples, criterion, level, start).about(pairs)
        assert isinstance(proof, StationaryProof)
        return cls(enclosure, order, proof, start, delta)

    @cached_property
    def leaving(self) -> Leaving:
        proof, budget = (
            self.proof,
            departures(self.enclosure.met, self.enclosure.inside, self.delta),
        )
        return Leaving.of(proof.confidence, proof.policy.pairs, self.order, self.start, budget)

    @property
    def span(self) -> float:
        """What the best sink is worth over the worst, in the user's units."""
        objective = self.proof.form.objective
        return objective.span * objective.width

    @cached_property
    def frontier(self) -> float:
        """The part of the loss that is due to states which were met, by the frequencies."""
        form, policy = self.proof.form, self.proof.policy
        away = np.append(self.enclosure.outside, False)[form.state_of]
        bonus = np.where(away, 1, 0) - form.seen.mean(form.seen.rewards)
        share = plug_in(form, policy.pairs, bonus)
        left = form.objective.worth(share.values, share.gain)
        return self.proof.seeming_loss + self.proof.evidence.loss(left)

    @property
    def loss_bound(self) -> float:
        """It is not worked out while the states met make up much of any bound."""
        if self.frontier > SETTLED * self.rival:
            return np.inf
        return self.proof.loss_bound + self.span * self.leaving.chance
