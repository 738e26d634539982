"""The search for a moving witness over a finite horizon: backward induction, one step at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certimdp.certificate.horizon.schedules import amended
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.shocks.choices import Choices, Moves
from certimdp.certificate.shocks.course import Course, Play, Roof
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.step import Step
from certimdp.certificate.shocks.table import RuleTable
from certimdp.model.arrays import Bools, Floats, Ints, row_argmax

TYPICAL_STEPS = 6  # Those whose values choose the features.


@dataclass(frozen=True, eq=False)
class HorizonCourse(Course):
    """A policy has a row of pairs for each step, and so has a witness (Theorem S7)."""

    PROOF = "shocks-horizon-1"

    objective: HorizonReward

    @property
    def steps(self) -> int:
        return self.objective.steps

    def whole(self, pairs: Ints) -> Ints:
        plays = np.tile(self.table.offsets[:-1], (self.steps, 1))
        plays[:, : pairs.shape[-1]] = pairs
        return plays

    def best(self, distributions: Floats, shunned: Bools | None = None) -> Play:
        table, values = self.table, self.objective.terminal
        matrix, rewards = table.matrix(distributions), table.means(distributions)
        costs = 0 if shunned is None else shunned[table.keys] * (2 + self.objective.span)
        plays = np.empty((self.steps, table.n_states), np.intp)
        for pairs in plays[::-1]:
            returns = rewards + self.objective.gamma * (matrix @ values)
            pairs[:] = row_argmax(table.offsets, returns - costs)
            values = returns[pairs]
        return Play(plays, values, values)

    def play(self, distributions: Floats, pairs: Moves) -> Play:
        values = self.objective.terminal
        for played in pairs[::-1]:
            own = Choices.played(self.table, played)
            returns = own.rows.rewards + self.objective.gamma * values[own.rows.successors]
            values = own.mixed((distributions[own.rows.keys] * returns).sum(axis=1))
        return Play(pairs, values, values)

    def amended(self, baseline: Floats, costs: Floats) -> Floats:
        table, objective = self.table, self.objective
        matrix, rewards = table.matrix(self.region.centres), table.means(self.region.centres)

        def returns_on(values: Floats) -> Floats:
            return rewards + objective.gamma * (matrix @ values)

        return amended(objective, table.offsets, baseline, returns_on, lambda *_: costs)

    def usage(self, pairs: Moves, start: Floats) -> Floats:
        usage = np.zeros(len(self.table))
        for played in pairs:
            own = Choices.played(self.table, played)
            usage += own.spread(start, len(usage))
            start = self.objective.gamma * (start @ own.matrix(self.region.centres))
        return usage / usage.sum()

    def slopes(self, features: Features, play: Play) -> list[Floats]:
        kept = np.linspace(0, self.steps - 1, TYPICAL_STEPS).astype(int)
        ahead, found = features.fixed(self.objective.terminal), []
        for number, pairs in enumerate(play.pairs[::-1]):
            found += [ahead] * (number in kept)
            own = Choices.played(self.table, pairs)
            ahead = Step(features, self.objective.gamma * ahead).terms(own)
            ahead[:, 1 + len(features) :] = 0
        return found[::-1]

    def roof(self, features: Features, play: Play, curved: bool) -> Roof:
        return self._roof(self._backward(features, None, curved))

    def own_roof(self, features: Features, play: Play, curved: bool) -> Roof:
        return self._roof(self._backward(features, play.pairs, curved))

    def by_step(self, roof: Roof) -> Floats:
        worth, gain = roof.witness[:, :-1].copy(), np.zeros(roof.witness.shape[2])
        for values, own in zip(worth[::-1], roof.witness[::-1, -1], strict=True):
            values += (gain := own + self.objective.gamma * gain)
        return worth

    def doubt(self, features: Features, floor: Roof) -> Floats:
        """At the first step."""
        ahead = (
            -floor.witness[1, :-1] if self.steps > 1 else features.fixed(self.objective.terminal)
        )
        here = -floor.witness[0, :-1] - floor.witness[0, -1]
        excess = Step(features, self.objective.gamma * ahead).excess(self.table, here)
        return excess - excess[floor.pairs[0]][self.table.state_of]

    def _roof(self, backward: Iterator[tuple[Floats, Ints]]) -> Roof:
        witness, plays = (np.array(column[::-1]) for column in zip(*backward, strict=True))
        gains = self.objective.gamma ** np.arange(self.steps) @ witness[:, -1]
        return Roof(witness, witness[0, :-1] + gains, plays)

    def _backward(
        self, features: Features, plays: Ints | None, curved: bool
    ) -> Iterator[tuple[Floats, Ints]]:
        """Each step's witness and pressing pairs, last step first. No pair has excess left."""
        values = features.fixed(self.objective.terminal)
        for number in reversed(range(self.steps)):
            step = Step(features, self.objective.gamma * values)
            table = self.table if plays is None else Choices.played(self.table, plays[number])
            values = _hedged(step, self.table) if plays is None else step.terms(table)
            values[:, 1 + len(features) :] *= curved
            excess = step.excess(table, values)
            pressing = row_argmax(table.offsets, excess)
            values[:, 0] += excess[pressing]
            gain = np.median(values, axis=0)  # What all states share needs no third order.
            values -= gain
            yield np.vstack((values, gain)), pressing if plays is None else plays[number]


def _hedged(step: Step, table: RuleTable) -> Floats:
    """The terms of each state's best pair at the centres, with a part of its closest rival's."""
    features, terms = step.features, step.terms(table)
    pairs = row_argmax(table.offsets, terms[:, 0])
    if not len(features):
        return terms[pairs]
    gaps, slopes, _ = features.split(terms - terms[pairs][table.state_of])
    rivals, weights = step.hedge(table, pairs, gaps + features.linear(slopes))
    return terms[pairs] + weights[:, None] * (terms[rivals] - terms[pairs])
