"""The bound of a stage in a large model: fresh noise adds up in squares, in the pilot's rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from certimdp.certificate.advantage.caps import Caps
from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.certificate.certificate import Witness
from certimdp.certificate.form import Form
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.sparse.bound import (
    RESIDUAL_SLACK,
    SLACK,
    STEPS,
    SparseBound,
    floored,
    nearer,
)
from certimdp.certificate.sparse.chain import SWEEPS
from certimdp.certificate.sparse.drift import Drift
from certimdp.certificate.sparse.loop import Loop
from certimdp.certificate.sparse.response import Effects, Response, moves_of
from certimdp.certificate.sparse.witness import SparseWitness
from certimdp.certificate.staged.fresh import Fresh
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.relative import Relative, solve_relative
from certimdp.samples.stage import Stage

BETS = 69  # The sizes of bet in Lemma L2.
RUNAWAY = 8  # How many times the errors may seem to raise the fresh noise.


@dataclass(frozen=True, eq=False)
class StagedBound(SparseBound):
    """The second row of the weights is for the fresh noise, and the first for all the rest.

    `chain` has the fresh frequencies and `own` their drift. `drift` is that of all the samples.
    """

    PROOF = "sparse-staged-1"

    fresh: Fresh
    chain: sparse.csr_array
    own: Drift
    drift: Drift

    @classmethod
    def of(
        cls, confidence: Confidence, policy: Relative, stage: Stage, pilot: Form, delta: float
    ) -> Self | None:
        """Around the values in the model of the fresh frequencies."""
        form, pairs = confidence.form, policy.pairs
        if (response := Response.of(pilot, pairs)) is None:
            return None
        moves = moves_of(form)
        chain, rewards = _fresh_model(form, stage, moves[pairs])
        singles = np.arange(len(pairs) + 1)
        found = solve_relative(chain, rewards, singles, form.gamma, form.tolerance, policy.values)
        estimates = Estimates.at(form, pairs, found.values, found.gain)
        caps = Caps(estimates, confidence.around(pairs), form.calls.astype(float))
        drifts = Drift.of(chain, response.moves[pairs]), Drift.of(moves, response.moves)
        bound = cls(caps, (), Fresh.of(stage, estimates, delta), chain, *drifts)
        return bound.forecasting(response).if_finite()

    def forecasting(self, response: Response) -> Self:
        """With its first loops."""
        nothing = np.zeros(len(response.pairs))
        weights = self.fresh_weights(Effects(*[nothing] * 4), nothing, _rows(response))[0]
        rest = (self.own.distance + 1e-9) * weights.mean()
        loops = Loop.forecast(response, rest, 1), Loop.forecast(response, weights, 2)
        return replace(self, loops=loops)

    def settle(self, most: float) -> tuple[Floats, float]:
        rest, nothing = self.loops[0].weights, 0 * self._left
        least = floored(self.fresh_weights(Effects(*[nothing] * 4), nothing)[0])
        weights = least
        for _ in range(STEPS):
            by_rest, by_fresh = self.loops[0].own(rest), self.loops[1].own(weights)
            first = floored(self._left + self._caused(by_fresh))
            before, (rest, share) = rest.sum(), nearer(first, rest, self._caused(by_rest), most)
            effects = by_fresh.plus(by_rest.times(rest.sum() / before))
            weights = floored(SLACK * self.fresh_weights(effects, weights)[0])
            growth = float(weights.sum() / least.sum() / RUNAWAY)
            weights, share = weights / max(growth, 1), max(share, most * growth**0.5 * (growth > 1))
        return np.array([rest, weights]), share

    @cached_property
    def scales(self) -> Floats:
        """Near the least that meet the conditions of Lemma L3."""
        scales = np.ones(2)
        for _ in range(60):
            wanted = self._wanted(scales)[0]
            if (wanted * 1.0001 < scales).all() and (scales < wanted * 1.002).all():
                break
            if not (scales := wanted * 1.001).max() < 1e3:
                break
        return scales if (self._wanted(scales)[0] * 1.0001 < scales).all() else scales * np.inf

    def second_order(self, effects: Effects) -> Floats:
        seen, sizes = self.caps.sensitivity.form.seen, effects.sizes
        far = 2 * seen.reach.largest(sizes)
        spreads = self.drift.spread(effects.spreads, far, seen.mean(sizes[seen.successors] ** 2))
        moved = self.caps.moved(spreads, sizes)
        return moved + self._gamma * self.drift.shift(effects.spreads, far)

    def witness(self, plain: Witness) -> SparseWitness:
        return replace(super().witness(plain), balance=self._wanted(self.scales)[1])

    def fresh_weights(self, own: Effects, weights: Floats, rows: int = 0) -> tuple[Floats, float]:
        """Omega and its balance, given the effects at the policy's pairs."""
        fresh, far = self.fresh, 2 * self._seen.reach.largest(own.sizes)
        nats = np.log(2 * BETS * len(SWEEPS) * (rows or _rows(self.response)) / fresh.risk)
        spread = self.own.spread(own.spreads, far, self.chain @ own.sizes**2)
        deviation = fresh.deviation + self._gamma * spread
        variance = ((deviation + self._margin) ** 2 + weights**2) * fresh.weights
        extent = self._extent + self._gamma * (far / 2 + self.chain @ own.sizes) + weights
        common = 1.016 * np.sqrt(2 * nats * variance) + 1e-30
        rare = 17 / 16 * nats * extent * fresh.weights
        balance = float(np.clip(common.sum() / (common + rare).sum(), 0.05, 0.98))
        return np.sqrt(common**2 / balance + rare**2 / (1 - balance)), balance

    def _wanted(self, scales: Floats) -> tuple[Floats, float]:
        """The scales that would hold the noise which these scales cause, and the balance."""
        effects, weights = self.scaled(scales), self.weights
        own = effects._replace(spreads=effects.spreads[self.response.pairs])
        fresh, balance = self.fresh_weights(own, scales[1] * weights[1])
        rest = self._left + self._shift(own) + own.residuals
        return (np.array([rest, fresh]) / weights).max(axis=1), balance

    def _caused(self, own: Effects) -> Floats:
        return SLACK * self._shift(own) + RESIDUAL_SLACK * own.residuals

    def _shift(self, own: Effects) -> Floats:
        return self._gamma * self.own.shift(own.spreads, 2 * self._seen.reach.largest(own.sizes))

    @property
    def _gamma(self) -> float:
        return self.caps.sensitivity.form.gamma

    @cached_property
    def _seen(self) -> Balls:
        return self.caps.sensitivity.form.seen.select(self.caps.sensitivity.pairs)

    @cached_property
    def _margin(self) -> float:
        policy = self.caps.sensitivity
        return self.caps.balls.rounding(policy.values) + policy.form.pooled_rounding

    @cached_property
    def _left(self) -> Floats:
        """By how much the values miss their equations under the fresh frequencies."""
        policy = self.caps.sensitivity
        return np.abs(policy.advantages[policy.pairs] + self.fresh.shift) + self._margin

    @cached_property
    def _extent(self) -> Floats:
        """The furthest that a return on the values can be from its fresh mean."""
        seen, values, gamma = self._seen, self.caps.sensitivity.values, self._gamma
        means = seen.moments(values, gamma)[0] + self.fresh.shift
        top, bottom = seen.reach.top(values, gamma)[0], -seen.negated().reach.top(-values, gamma)[0]
        return np.maximum(top - means, means - bottom).clip(0) + self._margin


def _rows(response: Response) -> int:
    """At least the number of rows whose fresh noise is bounded."""
    pairs, states = response.moves.shape
    return int(2 * states + pairs + 2 * response.moves.nnz)


def _fresh_model(
    form: Form, stage: Stage, chain: sparse.csr_array
) -> tuple[sparse.csr_array, Floats]:
    """The policy's chain and rewards. A state with no fresh call keeps its row, which is known."""
    cells, calls = stage.whole, stage.calls_in(stage.whole)
    states, kept = np.searchsorted(stage.pairs, cells.pairs), calls == 0
    weights, size = cells.counts / calls[states], len(calls)
    fresh = sparse.csr_array((weights, (states, cells.successors)), (size, size))
    rewards = np.bincount(states, weights * form.objective.standard(cells.rewards), size)
    known = form.seen.mean(form.seen.rewards)[stage.pairs]
    return (fresh + chain.multiply(kept[:, None])).tocsr(), np.where(kept, known, rewards)
