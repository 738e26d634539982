"""The proof `classes-gain-1`: docs/proofs/improvement-classes.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from certimdp.certificate.bracket.loops import reach_graph
from certimdp.certificate.certificate import ClassGains, Gain, GainWitness
from certimdp.certificate.classes.blocks import Blocks
from certimdp.certificate.classes.ceiling import GainCeiling
from certimdp.certificate.classes.proof import AverageEvidence
from certimdp.certificate.improvement import stationary
from certimdp.certificate.improvement.blend import Blend, chances_of
from certimdp.certificate.improvement.contrast import Contrast, stated_gain
from certimdp.certificate.improvement.stationary import Footing, StationaryContrast
from certimdp.certificate.improvement.totals import TotalFooting, ending, total_ceiling
from certimdp.certificate.objectives.total import TotalReward
from certimdp.certificate.proof import stated_intervals
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints, row_sums, rows_of
from certimdp.model.strategy import Strategy

MOST_CLASSES = 32  # That get a proof of their own. The others have only the brackets.
SETTLING = TotalReward(1.0, 0.0, 1.0, 1.0, 1.0, -np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Settling(TotalFooting):
    """A gain is the mean of the gains that follow it, as a total is if no step pays."""

    gains: Floats

    @cached_property
    def limits(self) -> Floats:
        return self.gains


@dataclass(frozen=True, eq=False)
class ClassesContrast(Contrast):
    """First within each closed class, and then on the way to them."""

    evidence: AverageEvidence
    policy: Strategy
    baseline: Strategy

    @cached_property
    def chances(self) -> Floats:
        return np.array([chances_of(self.evidence.form, x) for x in (self.policy, self.baseline)])

    @cached_property
    def chains(self) -> list[Balls]:
        """For each policy, a ball in each state that holds its true row (Lemma C1)."""
        true, state_of = self.evidence.confidence.true, self.evidence.form.state_of
        return [_merged(Blend.of(true, state_of, chances)) for chances in self.chances]

    @property
    def needed(self) -> bool:
        states = np.arange(self.evidence.form.n_states + 1)
        return self.evidence.declared and any(len(Blocks.of(x, states)) > 1 for x in self.chains)

    @cached_property
    def classes(self) -> Ints:
        """Sets that neither policy leaves: 0 with no change in reach, then from 1 up; or -1."""
        form, played = self.evidence.form, self.chances.sum(axis=0) > 0
        graph, reach = reach_graph(form.seen, form.offsets), form.seen.reach
        free = np.bincount(rows_of(reach.indptr), reach.successors < 0) > 0
        unequal = self.chances[0] != self.chances[1]
        settled = graph.distances(graph.any_of(unequal | (free & played)), played) < 0
        part = graph.components(played)
        leaky = part[graph.any_of(played & (free | ~graph.within(part)))]
        closed = np.setdiff1d(part[~settled], leaky)[:MOST_CLASSES]
        return np.where(np.isin(part, closed), 1 + closed.searchsorted(part), settled - 1)

    def footing(self, label: int) -> Footing:
        """The baseline's, in a model where all that lies outside one class leads into it."""
        inside, confidence = self.classes == label, self.evidence.confidence
        others = np.flatnonzero(~(inside[confidence.form.state_of] & self.chances.any(axis=0)))
        return Footing(confidence.knowing(others, 0 * others + inside.argmax()), self.baseline)

    @cached_property
    def gain(self) -> Gain:
        form, states, classes = self.evidence.form, np.arange(len(self.classes) + 1), self.classes
        guess = np.zeros(form.n_states)
        roofs = [
            (
                GainCeiling.of(form, x.negated(), states, guess, -1),
                GainCeiling.of(form, x, states, guess, 0),
            )
            for x in self.chains
        ]
        biases = np.array([[-floor.biases, roof.biases] for floor, roof in roofs])
        gains = np.array([[-floor.bounds, roof.bounds] for floor, roof in roofs])
        most = np.array([gains[0, 1] - gains[1, 0], gains[1, 1] - gains[0, 0]]) * (classes != 0)
        inner: list[GainWitness | None] = []
        for label in range(1, classes.max() + 1):
            within = StationaryContrast(self.footing(label), self.policy).gain
            inner.append(None if within is None else within.witness)
            if within is not None:
                found = within.bounds[0, ::-1, None] * [[1], [-1]] / form.objective.width
                most = np.where(classes == label, np.minimum(most, found), most)

        footing, stops = self._settling(gains[1]), np.append(classes >= 0, True)
        chances, most = np.append(self.chances[0], 1), np.pad(most, ((0, 0), (0, 1)))
        free, advantages = footing.confidence.true.paying(0 * chances), footing.advantages(chances)
        assert advantages is not None
        ceilings = np.array(
            [
                total_ceiling(footing.form, free, chances, 1, rewards, stay).values
                for rewards, stay in zip(np.where(stops, most, advantages), most, strict=True)
            ]
        )
        outer = footing.witness(False, footing.gains, ceilings)
        witness = ClassGains(classes, biases, gains, tuple(inner), outer)
        high, low = np.minimum(ceilings, most)
        gain = stated_gain(form, -low, high, "classes-gain-1", witness)
        return replace(gain, values=stated_intervals(form, *gains[0]))

    def _settling(self, gains: Floats) -> Settling:
        """The model with no rewards in which a class ends the run, and pays the baseline's gain."""
        confidence, size = self.evidence.confidence, self.evidence.form.n_states
        form, end = confidence.form, Balls.sure(np.array([size]), np.zeros(1))
        seen, true = (
            x.paying(np.zeros(len(x.radius))).joined(end) for x in (form.seen, confidence.true)
        )
        padded: dict[str, Any] = {
            name: np.pad(getattr(form, name), (0, 1)) for name in ("counts", "scatter", "pooled")
        }
        offsets = np.append(form.offsets, form.offsets[-1] + 1)
        form = replace(form, objective=SETTLING, offsets=offsets, seen=seen, **padded)
        stops = np.flatnonzero(self.classes[form.state_of[:-1]] >= 0)
        form, true = ending(form, true, stops, *gains[:, form.state_of[stops]])
        return Settling(
            replace(confidence, form=form, true=true),
            self.baseline,
            np.pad(gains, ((0, 0), (0, 1))),
        )


def contrasts(evidence: AverageEvidence, policy: Strategy, baseline: Strategy) -> list[Contrast]:
    apart = ClassesContrast(evidence, policy, baseline)
    return stationary.contrasts(evidence, policy, baseline) + [apart] * apart.needed


def changes(evidence: AverageEvidence, baseline: Strategy) -> list[Strategy]:
    """With several classes, also the likely best policy in the states where it is proved better."""
    found, form = stationary.changes(evidence, baseline), evidence.form
    if not evidence.declared:
        return found
    policy, kept = Strategy(evidence.by_state.pairs), chances_of(form, baseline)
    for _ in range(2):
        if policy == baseline or not (apart := ClassesContrast(evidence, policy, baseline)).needed:
            break
        better = apart.gain.bounds[form.state_of, 0] > 0
        found.append(
            policy := Strategy.mixing(np.where(better, apart.chances[0], kept), form.offsets)
        )
    return found


def _merged(blend: Blend) -> Balls:
    """One ball for each state's coin and what follows it."""
    parts, firsts = blend.parts, blend.firsts
    weights = blend.shares * np.exp(-parts.radius.clip(max=600))
    totals, less = (
        row_sums(firsts, weights),
        row_sums(firsts, blend.shares * np.expm1(-parts.radius)),
    )
    radius = np.where(totals < 0.5, -np.log(totals), -np.log1p(less.clip(-0.9))) + 0.0
    weights = np.where(np.isinf(parts.radius), 0, weights / totals[rows_of(firsts)])
    blind = np.minimum.reduceat(parts.radius, firsts[:-1]) == np.inf
    centre = parts.centre * weights[parts.rows]
    return replace(blend.plain, centre=centre, radius=np.where(blind, np.inf, radius))
