"""What draws of a shock prove about a policy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certimdp.certificate.certificate import Certificate, MovingWitness, at_start
from certimdp.certificate.form import Form
from certimdp.certificate.proof import (
    Evidence,
    Obstacle,
    Proof,
    stated_intervals,
    stated_loss,
)
from certimdp.certificate.sets.balls import Balls, Reach
from certimdp.certificate.shocks.course import Course, Play
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.squeeze import Squeeze
from certimdp.model.arrays import Floats, Ints, indptr_of
from certimdp.samples.draws import frequencies

PATIENCE = 100_000  # Draws of each key before an obstacle is taken to be real.


@dataclass(frozen=True, eq=False)
class ShockEvidence(Evidence):
    """`draws` has a row of counts per key. `n_listed` counts the user's states."""

    course: Course
    draws: Ints
    n_listed: int
    start: Floats | None

    @cached_property
    def first_pairs(self) -> Ints:
        return np.unique(self.course.table.keys, return_index=True)[1]

    @cached_property
    def shares(self) -> Floats:
        return frequencies(self.draws)

    @cached_property
    def form(self) -> Form:
        """What a method may ask for: each key at its first pair, as all other pairs are known."""
        table, (keys, values) = self.course.table, self.draws.nonzero()
        counts, none, size = self.draws[keys, values], np.zeros(len(table)), len(table)
        radius = np.zeros(size)
        radius[self.first_pairs] = np.inf
        pairs = self.first_pairs[keys]
        seen = Balls(
            indptr_of(pairs, size),
            table.successors[pairs, values],
            table.rewards[pairs, values],
            self.shares[keys, values],
            radius,
            Reach(np.arange(size + 1), np.full(size, -1), none - 1, none + 1),
            none,
            none,
        )
        objective = self.course.objective
        return Form(
            objective, self.n_listed, table.offsets, seen, counts, np.zeros(len(counts)), none > 0
        )

    @cached_property
    def central(self) -> Play:
        """The best policy at the centre of the region."""
        return self.course.best(self.course.region.centres)

    @cached_property
    def seeming(self) -> Play:
        """The best policy under the frequencies, which keeps clear of keys never seen."""
        return self.course.best(self.shares, self.draws.sum(axis=1) == 0)

    def likely(self) -> "ShockProof":
        return ShockProof(self, self.seeming.pairs)

    def about(self, pairs: Ints) -> "ShockProof":
        return ShockProof(self, self.course.whole(pairs))


@dataclass(frozen=True, eq=False)
class ShockProof(Proof):
    """`pairs` include the end state's."""

    evidence: ShockEvidence
    pairs: Ints

    @property
    def form(self) -> Form:
        return self.evidence.form

    @property
    def cells(self) -> int:
        return self.evidence.course.table.rewards.size * self.evidence.course.steps

    @cached_property
    def own(self) -> Play:
        """The policy at the centre of the region."""
        return self.evidence.course.play(self.evidence.course.region.centres, self.pairs)

    @cached_property
    def squeeze(self) -> Squeeze:
        """The best of a witness that stands still, one that is linear and one that is curved."""
        course, plays = self.evidence.course, (self.evidence.central, self.own)
        found = []
        if len(features := course.features(list(plays))):
            wide = course.region.radii[features.owners].max() > course.WIDE
            found = [
                Squeeze.of(course, features, curved, *plays) for curved in (True, False)[: 1 + wide]
            ]
        if not any(map(self._cancels, found)):
            found.append(Squeeze.of(course, Features.none(course.region), False, *plays))
        return min(found, key=self._size)

    def _cancels(self, squeeze: Squeeze) -> bool:
        """Whether the loss is so far below the width that no fixed witness could match it."""
        start, apart = self.evidence.start, squeeze.apart(self.form)
        return bool(2 * squeeze.losses(self.form, start).max() < at_start(apart, start) < np.inf)

    def _size(self, squeeze: Squeeze) -> float:
        """The loss and, to break ties, the width of the intervals."""
        loss, widths = (
            squeeze.losses(self.form, self.evidence.start).max(),
            squeeze.apart(self.form),
        )
        return float(np.fmin(loss, 1e12) * self._has_rivals + 1e-3 * np.fmin(widths, 1e6).mean())

    @property
    def _has_rivals(self) -> bool:
        return len(self.evidence.course.table) > self.form.n_states

    @cached_property
    def loss_bound(self) -> float:
        losses = self.squeeze.losses(self.form, self.evidence.start)
        loss = stated_loss(self.form, losses, self.evidence.start)
        return loss if self._has_rivals or loss == np.inf else 0.0

    @cached_property
    def estimates(self) -> Floats:
        return self.evidence.course.play(self.evidence.shares, self.pairs).worth

    @property
    def seeming_loss(self) -> float:
        evidence, own = self.evidence, self.evidence.course.play(self.evidence.shares, self.pairs)
        return stated_loss(self.form, own.behind(evidence.seeming), evidence.start)

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        found = self.evidence.course.obstacle(self.evidence.central, self.own, aim)
        return found and Obstacle(found[0], ~self.form.known * PATIENCE, found[1])

    def blame(self) -> Floats:
        """Each key's share in the bound: what it could change where the two policies meet it."""
        evidence, course = self.evidence, self.evidence.course
        listed = np.full(evidence.n_listed, 1 / evidence.n_listed)
        start = self.form.by_state(listed if evidence.start is None else evidence.start)
        used = course.usage(self.pairs, start) + course.usage(self.squeeze.ceiling.pairs, start)
        table = course.table.select(np.flatnonzero(used))
        values = course.slopes(Features.none(course.region), evidence.central)[0][:, 0]
        returns = table.rewards + course.objective.gamma * values[table.successors]
        widths = sum(course.region.largest(table.keys, sign * returns) for sign in (1, -1))
        blame = np.bincount(table.keys, used[used > 0] * widths, len(evidence.draws)).clip(1e-300)
        return blame / blame.sum()

    @cached_property
    def certificate(self) -> Certificate:
        form, course, squeeze = self.form, self.evidence.course, self.squeeze
        features, objective, size = squeeze.features, form.objective, form.n_listed
        roof = course.own_roof(features, self.own, squeeze.curved)
        low, top = objective.clip(squeeze.low), objective.clip(squeeze.top)
        high = objective.clip(np.minimum(features.largest(roof.worth), top))
        doubt = course.doubt(features, squeeze.floor)[: form.offsets[size]]
        witnesses = squeeze.ceiling.witness, -squeeze.floor.witness, roof.witness
        choices = self.pairs[..., :size] - form.offsets[:size]
        obstacle = self.obstacle(0, None) if objective.LEAK else None
        return Certificate(
            np.atleast_2d(self.pairs)[0, :size].copy(),
            self.loss_bound,
            stated_intervals(form, low, high),
            doubt.clip(0) * objective.width,
            obstacle.states if obstacle else np.empty(0, np.intp),
            MovingWitness(features.keys, features.directions, *witnesses),
            course.PROOF,
            stated_intervals(form, low, top if self._has_rivals else high),
            choices.astype(np.min_scalar_type(choices.max())) if choices.ndim > 1 else None,
        )
