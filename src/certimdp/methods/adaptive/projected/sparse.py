"""What the advantage bound of a large model would be after more calls."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from certimdp.certificate.sparse.bound import AnytimeBound, SparseBound, centred
from certimdp.certificate.sparse.proof import LEAST_SAVING, SparseProof
from certimdp.certificate.sparse.response import Effects
from certimdp.methods.adaptive import primal_dual
from certimdp.methods.adaptive.allocation import Allocation
from certimdp.methods.adaptive.projected.balls import balls_at
from certimdp.methods.adaptive.projected.ongoing import MIXED, Needs
from certimdp.model.arrays import Floats

CAUTION = 1.05  # On the noise, as each near miss costs a pass over all columns.
MOST = 0.85  # The share of the noise that a plan may let come back each time round.
ROUNDS = 4  # Of blame round the loop, before a geometric series stands in for the rest.

Bound = TypeVar("Bound", bound=SparseBound)


def plan_sparse(proof: SparseProof, plan: Allocation | None, loss: float, steps: int) -> Allocation:
    """Its cost includes the saving without which the bound is not computed."""
    found = primal_dual.improve(ProjectedSparse(proof, proof.attempts[-1]), plan, loss, steps)
    return replace(found, cost=found.cost * (1 + LEAST_SAVING))


@dataclass(frozen=True, eq=False)
class ProjectedSparse:
    """`rise` is the regret."""

    proof: SparseProof
    bound: AnytimeBound

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        balls = balls_at(calls, self.proof.confidence, self.bound.caps.balls)
        caps = centred(replace(self.bound.caps, balls=balls, calls=calls))
        return needs_of(replace(self.bound, caps=caps), rise, _pressure)


def needs_of(
    bound: Bound, rise: Floats, pressure: Callable[[Bound, Floats, Effects, float, Floats], Floats]
) -> Needs:
    """`pressure` takes the bound, its weights, effects and share, and the prices."""
    weights, share = bound.settle(MOST)
    weights, share = weights * CAUTION * max(share / MOST, 1) ** 2, min(share, MOST)
    effects, policy, balls = bound.effects_at(weights), bound.caps.sensitivity, bound.caps.balls
    second, (rises, slopes) = bound.second_order(effects), bound.caps.rises
    onward = balls.paying(0 * rises).maxima(rise, policy.form.gamma)
    other = np.ones(len(rises))
    other[policy.pairs] = 0
    own = other * (np.maximum(slopes, (rises - policy.advantages) / 2) + MIXED * second)
    shared = other * (second + effects.couplings) * MIXED / (1 - share)

    def policy_pressure(prices: Floats, starts: Floats) -> Floats:
        return pressure(bound, weights, effects, share, prices * other)

    need = bound.excess_of(effects) + onward.returns
    return Needs(need, own + onward.slopes, shared, balls.radius, policy_pressure, balls.shortest)


def _pressure(
    bound: AnytimeBound, rows: Floats, effects: Effects, share: float, prices: Floats
) -> Floats:
    """The priced needs are blamed on the weights that cause them, and so round the loop."""
    (loop,), (weights,), caps, pairs = bound.loops, rows, bound.caps, bound.response.pairs
    near = caps.moved(effects.spreads, 0 * effects.sizes)
    far = caps.moved(0 * effects.spreads, effects.sizes)
    worst = (effects.sizes / effects.sizes.max()) ** 8
    worst /= worst.sum()
    step = loop.blame(weights, prices * near, prices @ far * worst)
    total = step = step + loop.blame_couplings(weights, prices)
    for _ in range(ROUNDS):
        prices = np.zeros(len(prices))
        prices[pairs] = step / weights
        last, step = step, loop.blame(weights, prices * near, prices @ far * worst)
        step *= share * last.sum() / (step.sum() + 1e-300)
        total = total + step
    total += step * share / (1 - share)

    first = np.maximum(caps.rises[1][pairs] + caps.falls[1], caps.either) / 2
    near, far = near[pairs], far[pairs]
    return total * (first + near / 2 + far) / np.maximum(weights, caps.either + near + far)
