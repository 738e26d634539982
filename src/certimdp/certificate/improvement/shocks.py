"""Two policies under one unknown distribution: docs/proofs/improvement-shocks.md."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from certimdp.certificate.certificate import Gain, MovingPair, at_start
from certimdp.certificate.improvement.contrast import Contrast, stated_gain
from certimdp.certificate.improvement.schedules import CAUTION, chances_by_step, strategy_of
from certimdp.certificate.shocks.choices import Choices
from certimdp.certificate.shocks.course import Course, Play, Roof
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.proof import ShockEvidence
from certimdp.certificate.shocks.step import Step
from certimdp.model.strategy import Strategy


class Clamps(NamedTuple):
    """A floor and a ceiling for each policy, which all move with the same features."""

    features: Features
    floors: list[Roof]
    roofs: list[Roof]

    @classmethod
    def of(cls, course: Course, features: Features, curved: bool, plays: list[Play]) -> Self:
        floors = [course.floor(features, play, curved) for play in plays]
        return cls(features, floors, [course.own_roof(features, play, curved) for play in plays])

    @property
    def sides(self) -> list[tuple[Roof, Roof]]:
        """The two whose sum bounds minus the improvement, and the two for the improvement."""
        return list(zip(self.floors, self.roofs[::-1], strict=True))

    @property
    def width(self) -> float:
        ends = (self.features.largest(one.worth + other.worth) for one, other in self.sides)
        return float(np.fmin(np.add(*ends), 1e12).mean())


@dataclass(frozen=True, eq=False)
class ShockContrast(Contrast):
    """What the two values have in common cancels before the worst distribution is chosen."""

    evidence: ShockEvidence
    policy: Strategy
    baseline: Strategy

    @cached_property
    def plays(self) -> list[Play]:
        return [_central(self.evidence, each) for each in (self.policy, self.baseline)]

    @cached_property
    def clamps(self) -> Clamps:
        """The narrowest of those that stand still, those that are linear and the curved ones."""
        course = self.evidence.course
        features = course.features(self.plays)
        kinds = [(features, True)]
        if len(features) and course.region.radii[features.owners].max() > course.WIDE:
            kinds += [(features, False), (Features.none(course.region), False)]
        return min((Clamps.of(course, *kind, self.plays) for kind in kinds), key=lambda x: x.width)

    @cached_property
    def gain(self) -> Gain:
        course, form, start = self.evidence.course, self.evidence.form, self.evidence.start
        features, floors, roofs = self.clamps
        unequal = np.atleast_2d(self.plays[0].pairs != self.plays[1].pairs)
        changed, ends, means = np.logical_or.reduceat(unequal, form.offsets[:-1], axis=1), [], []
        for one, other in self.clamps.sides:
            terms = course.by_step(one) + course.by_step(other)
            end = features.largest(terms[0])
            if len(terms) > 1:  # Nothing is gained or lost before the first change.
                end = end.clip(max=features.largest(terms[changed]).max(initial=0))
            ends.append(end)
            if isinstance(start, np.ndarray):
                means.append(features.largest(at_start(terms[0], start)[None])[0])
        lower, upper = np.array([-x.witness for x in floors]), np.array([x.witness for x in roofs])
        witness = MovingPair(features.keys, features.directions, lower, upper)
        mean = (-means[0], means[1]) if means else None
        return stated_gain(form, -ends[0], ends[1], "shocks-gain-1", witness, mean)


def shock_changes(evidence: ShockEvidence, baseline: Strategy) -> list[Strategy]:
    """The best policies if each change must pay for some of the doubt in its advantage."""
    course, play = evidence.course, _central(evidence, baseline)
    features, table = course.features([play, evidence.central]), course.table
    step = Step(features, course.objective.gamma * course.slopes(features, play)[0])
    kept = step.terms(Choices.played(table, np.atleast_2d(play.pairs)[0]))
    doubt = features.linear(features.split(kept[table.state_of] - step.terms(table))[1]).clip(0)
    found = (course.amended(play.pairs, share * doubt + 1e-8) for share in CAUTION)
    return [strategy_of(evidence.form, chances) for chances in found]


def _central(evidence: ShockEvidence, policy: Strategy) -> Play:
    """A policy at the centre of the region, as the chance of each pair."""
    course = evidence.course
    return course.play(course.region.centres, chances_by_step(evidence.form, policy))
