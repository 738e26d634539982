"""What the bound of a stage in a large model would be after more fresh calls."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from certimdp.certificate.advantage.caps import Caps
from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sparse.drift import Drift
from certimdp.certificate.sparse.proof import SparseProof
from certimdp.certificate.sparse.response import Effects, Response
from certimdp.certificate.sparse.staged import StagedBound
from certimdp.certificate.staged.fresh import Fresh
from certimdp.methods.adaptive.projected.balls import balls_at
from certimdp.methods.adaptive.projected.ongoing import Needs
from certimdp.methods.adaptive.projected.sparse import ROUNDS, needs_of
from certimdp.model.arrays import Floats

SPARSE_PILOT = 0.45  # The share of the planned calls that is spent before a stage begins.
ELASTICITY = 0.7  # The slope taken for a term that falls between 1/sqrt(calls) and 1/calls.


@dataclass(frozen=True, eq=False)
class ProjectedSparseStage:
    """The members are those of `ProjectedStage`, but `response` is that of the pilot.

    `drawn` is the bound of the stage, once it has fresh samples.
    """

    proof: SparseProof
    response: Response
    risk: float
    sunk: Floats
    planned: Floats | None = None
    drawn: StagedBound | None = None

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        bound = replace(self._after(calls), loops=self._first.loops)
        return needs_of(bound, rise, self._pressure)

    @cached_property
    def _first(self) -> StagedBound:
        """A bound with loops, which the forecast at other calls starts from."""
        if self.drawn is not None:
            return self.drawn
        return self._after(2.0 * self.proof.form.calls + 100).forecasting(self.response)

    def _after(self, calls: Floats) -> StagedBound:
        form, pairs, now = self.proof.form, self.proof.policy.pairs, self.drawn
        sampled, kinds, deviation = ~form.known[pairs], self._kinds, self._deviation
        fresh, pilot = calls[pairs] * sampled, np.maximum(self.sunk[pairs], 1)
        made = np.maximum(form.calls, 1)
        if self.planned is None:
            pilot = np.maximum(pilot, fresh * SPARSE_PILOT / (1 - SPARSE_PILOT))
            made = np.maximum(made, SPARSE_PILOT * calls)
        else:
            fresh = self.planned * max(fresh.sum(), 1) / self.planned.sum()
        calls = calls.copy()
        calls[pairs] = np.maximum(fresh + self.sunk[pairs], 1)

        own = _usual(kinds[pairs] * (1 / np.maximum(fresh, 1) + 1 / pilot))
        others = _usual(kinds * (1 / made - 1 / calls).clip(0))
        if now is not None:  # What the samples show counts as far as they go.
            part = min(now.fresh.calls.sum() / fresh.sum(), 1) ** 0.5
            own = Drift(*(x + part * (shown - x) for x, shown in zip(own, now.own, strict=True)))
            others = now.drift._replace(distance=np.hypot(now.drift.distance, others.distance))

        policy = self._estimates
        shift, unused = -policy.advantages[pairs], 0 * fresh
        likely = Fresh(self.risk, fresh, 1.0, shift, deviation, *[unused] * 4)
        balls = balls_at(calls, self.proof.confidence, self._balls)
        return StagedBound(Caps(policy, balls, calls), (), likely, self._chain, own, others)

    def _pressure(
        self, bound: StagedBound, weights: Floats, effects: Effects, share: float, prices: Floats
    ) -> Floats:
        """The priced needs are blamed on both rows of the weights, and so round the loop."""
        pairs, loops = self.proof.policy.pairs, list(zip(bound.loops, weights, strict=True))
        by_rest = (bound.loops[0].at(weights[0]).spreads / (effects.spreads + 1e-300)).clip(0, 1)
        own, nothing = effects._replace(spreads=effects.spreads[pairs]), 0 * weights[1]
        plain, raised = (bound.fresh_weights(own.times(x), nothing)[0] for x in (0, 1))
        inflation = (1 - plain / raised).clip(0, 1)

        def blame(amounts: Floats) -> Floats:
            parts = zip(loops, (by_rest, 1 - by_rest), strict=True)
            return np.array([loop.blame(row, amounts * part) for (loop, row), part in parts])

        step = blame(prices * bound.second_order(effects))
        total = step = step + [loop.blame_couplings(row, prices) for loop, row in loops]
        for _ in range(ROUNDS):
            amounts = np.zeros(len(prices))
            amounts[pairs] = step[0] + step[1] * inflation
            last, step = step, blame(amounts)
            total = total + step
        kept = min(step.sum() / (last.sum() + 1e-300), 0.9)
        total += step * kept / (1 - kept)

        if self.planned is None:
            return np.asarray(total[0] / 2 + total[1] * ELASTICITY)
        fresh, pilot = bound.fresh.calls, self.sunk[pairs]
        pressure = total[0] / 2 @ (pilot / (pilot + fresh + 1)) + total[1].sum() * ELASTICITY
        return np.asarray(pressure * self.planned / self.planned.sum())

    @cached_property
    def _estimates(self) -> Estimates:
        policy = self.proof.policy
        if self.drawn is not None:
            return self.drawn.caps.sensitivity
        return Estimates.at(self.proof.form, policy.pairs, policy.values, policy.gain)

    @cached_property
    def _chain(self) -> csr_array:
        return self.response.moves[self.proof.policy.pairs]

    @cached_property
    def _balls(self) -> Balls:
        return self.proof.confidence.around(self.proof.policy.pairs)

    @cached_property
    def _kinds(self) -> Floats:
        """Each pair's successors, less one."""
        return (np.diff(self.response.moves.indptr) - 1.0).clip(0) * ~self.proof.form.known

    @cached_property
    def _deviation(self) -> Floats:
        """The standard deviation of the policy's return in each state."""
        form, policy = self.proof.form, self._estimates
        variance = form.seen.moments(policy.values, form.gamma)[1] + form.hidden_variance
        return np.sqrt(variance[policy.pairs])


def _usual(squares: Floats) -> Drift:
    """The drift to expect, at these chi-squared distances."""
    return Drift(np.sqrt(squares), 1 + 2 * np.sqrt(squares), 0 * squares)
