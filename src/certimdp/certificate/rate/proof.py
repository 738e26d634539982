"""Both bounds per unit of time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations
from certimdp.certificate.bracket.loops import centre_graph
from certimdp.certificate.certificate import Certificate, Witness
from certimdp.certificate.form import Form
from certimdp.certificate.policies import plug_in
from certimdp.certificate.proof import Obstacle
from certimdp.certificate.rate.forms import RateForm
from certimdp.certificate.rate.noise import TimedDeviations
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.start import Start
from certimdp.certificate.stationary import (
    CUT_OFF_CALLS,
    CUT_OFF_EACH,
    StationaryEvidence,
    StationaryProof,
)
from certimdp.model.arrays import Floats
from certimdp.planning.criteria.average import solve_average
from certimdp.planning.criteria.rates import Ticks
from certimdp.planning.iteration.relative import Relative

SLACK = 1e-9  # Added to each side of a mean duration, so that the checker's is within it.
INSTANT = 1e-6  # The part of the longest mean duration that stands in for none, in an estimate.
CUT_OFF = (
    "{count} of the states look cut off from the best rate: {states}. Per unit of time, a bound "
    "needs the best rate to be the same in every state. Leave those states out, or ask about them "
    "alone."
)
NO_TIME = (
    "A policy can go round {count} of the states with no time passing: {states}. Their mean "
    "duration cannot be told from 0, so a rate there has no bound. Give one step of that loop a "
    "positive duration, merge it into the step that follows, or leave its action out."
)


@dataclass(frozen=True, eq=False)
class RateEvidence(StationaryEvidence):
    """Each ball knows the range of its mean duration."""

    clock: Form

    @classmethod
    def of(cls, form: Form, delta: float, start: Start) -> Self:
        assert isinstance(form, RateForm)
        best = plug_in(form)
        sets = Confidence.of(form, delta, best.values)
        timing = Confidence.of(form.clock, delta, 0 * best.values, views=sets.split)
        true = _timed(sets.true, timing.true, form.clock)
        upper = _timed(sets.upper, timing.upper, form.clock)
        return cls(replace(sets, true=true, upper=upper), best, start, form.clock)

    @cached_property
    def shortfall(self) -> Floats:
        """Each class keeps its own time, so a gap per step says little of the gap in rate."""
        form, unseen = self.form, np.flatnonzero(self.form.unseen)
        idle = Balls.sure(form.state_of[unseen], np.full(len(unseen), -1.0))
        balls = form.seen.replacing(unseen, idle)
        graph, times = centre_graph(balls, form.offsets), form.seen.durations
        if graph.end_components()[0].max() == 0:
            return np.zeros(form.n_states)
        times = times.clip(INSTANT * times.max() or INSTANT)
        rows, rates, *_ = Ticks.of(graph.rows, balls.mean(balls.rewards), times)
        best = solve_average(rows, rates, form.tolerance)
        own = solve_average(rows.chain(self.best.pairs), rates[self.best.pairs], form.tolerance)
        behind = best.values.max() - own.values
        return behind * (behind > 2 * (best.error + own.error) + SLACK) * form.objective.width

    def proof_of(self, policy: Relative) -> StationaryProof:
        return RateProof(self, self.confidence, policy)


@dataclass(frozen=True, eq=False)
class RateProof(StationaryProof):
    evidence: RateEvidence

    @cached_property
    def deviations(self) -> Deviations | None:
        if (plain := super().deviations) is None:
            return None
        return TimedDeviations(**vars(plain), clock=self.evidence.clock)

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        form, instant = self.form, self.form.seen.durations == 0
        unbounded = np.isinf([self.evidence.optimum.bounds, self.floor.bounds]).any()
        if unbounded and instant.any() and not form.unseen.any():
            loops = centre_graph(form.seen, form.offsets).end_components(instant)[1]
            if loops.any():
                calls = np.maximum(loops * (CUT_OFF_CALLS // loops.sum()), CUT_OFF_EACH)
                return Obstacle(np.unique(form.state_of[loops]), calls * ~form.known, NO_TIME)
        cut_off = super().obstacle(aim, budget)
        return cut_off and replace(cut_off, reason=CUT_OFF)

    @cached_property
    def certificate(self) -> Certificate:
        """A pair's doubt is for each unit of the time that it takes."""
        form, optimum, stated = self.form, self.evidence.optimum, super().certificate
        times = form.seen.durations.clip(1e-6)
        doubt = (optimum.maxima.returns - optimum.values[form.state_of]) / times
        doubt += (self.high - self.low)[0] - optimum.residual
        if self.regret is not None:
            doubt = np.minimum(doubt, self.regret.excess / times)
        doubt[self.policy.pairs] = 0
        return replace(stated, doubt=doubt.clip(0) * form.objective.width)

    @property
    def witness(self) -> Witness:
        return replace(super().witness, reference=self.form.objective.origin)


def _timed(balls: Balls, timing: Balls, clock: Form) -> Balls:
    """`timing` has the same balls, with durations as their rewards."""
    nothing = np.zeros(clock.n_states)
    least = -timing.negated().maxima(nothing, 0).returns - SLACK
    most = timing.maxima(nothing, 0).returns + SLACK
    ends = clock.seen.reach.low.min(), clock.seen.reach.high.max()
    return replace(balls, times=np.c_[least.clip(*ends), timing.durations, most.clip(*ends)])
