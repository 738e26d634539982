"""What the advantage bound of a large model would be after more calls."""

from dataclasses import dataclass, replace

import numpy as np

from certimdp.certificate.advantage.caps import Caps
from certimdp.certificate.sparse.bound import SparseBound, centred, excess
from certimdp.certificate.sparse.loop import STEPS
from certimdp.certificate.sparse.proof import LEAST_SAVING, SparseProof
from certimdp.certificate.sparse.response import Effects
from certimdp.methods.adaptive import primal_dual
from certimdp.methods.adaptive.allocation import Allocation
from certimdp.methods.adaptive.projected.balls import balls_at
from certimdp.methods.adaptive.projected.ongoing import MIXED, Needs
from certimdp.model.arrays import Floats

AIM = 0.9  # A little below the target, as each near miss costs a pass over all columns.
MOST = 0.85  # The share of the noise that a plan may let come back each time round.


def plan_sparse(proof: SparseProof, plan: Allocation | None, loss: float, steps: int) -> Allocation:
    """Its cost includes the saving without which the bound is not computed."""
    found = primal_dual.improve(ProjectedSparse(proof, proof.attempts[-1]), plan, AIM * loss, steps)
    return replace(found, cost=found.cost * (1 + LEAST_SAVING))


@dataclass(frozen=True, eq=False)
class ProjectedSparse:
    """`rise` is the regret."""

    proof: SparseProof
    bound: SparseBound

    def needs(self, calls: Floats, rise: Floats) -> Needs:
        caps, loop = self.bound.caps, self.bound.loop
        balls = balls_at(calls, self.proof.confidence, caps.balls)
        caps = centred(replace(caps, balls=balls, calls=calls))
        weights, share = loop.settle(caps, MOST)
        weights *= max(share / MOST, 1) ** 2
        effects, policy = loop.at(weights), caps.sensitivity
        second = caps.moved(effects.spreads, effects.sizes)
        onward = balls.paying(np.zeros(len(calls))).maxima(rise, policy.form.gamma)
        (rises, slopes), other = caps.rises, np.ones(len(calls))
        other[policy.pairs] = 0
        own = other * (np.maximum(slopes, (rises - policy.advantages) / 2) + MIXED * second)
        shared = other * (second + effects.couplings) * MIXED / (1 - min(share, MOST))

        def policy_pressure(prices: Floats, starts: Floats) -> Floats:
            return self._pressure(caps, weights, effects, min(share, MOST), prices * other)

        need = excess(caps, effects) + onward.returns
        return Needs(
            need, own + onward.slopes, shared, balls.radius, policy_pressure, balls.shortest
        )

    def _pressure(
        self, caps: Caps, weights: Floats, effects: Effects, share: float, prices: Floats
    ) -> Floats:
        """The priced needs are blamed on the weights that cause them, and so round the loop."""
        loop, policy = self.bound.loop, caps.sensitivity
        moves, pairs, ahead = loop.response.moves, policy.pairs, loop.ahead(weights)
        onward = moves @ ahead + 1e-300
        near = caps.moved(effects.spreads, 0 * effects.sizes)
        far = caps.moved(0 * effects.spreads, effects.sizes)
        worst = (effects.sizes / effects.sizes.max()) ** 8

        def blame(by_pair: Floats, anywhere: float) -> Floats:
            by_state = by_pair @ moves + anywhere * worst / worst.sum() / ahead
            return weights * loop.ahead(by_state, backward=True)

        coupled = weights * loop.response.blame(prices)
        coupled *= prices @ effects.couplings / (coupled.sum() + 1e-300)
        total = step = coupled + blame(prices * near / onward, float(prices @ far))
        by_pair = np.zeros(len(prices))
        for _ in range(STEPS // 2):
            by_pair[pairs] = step / weights * (near / onward)[pairs]
            last, step = step, blame(by_pair, float(step / weights @ far[pairs]))
            step *= share * last.sum() / (step.sum() + 1e-300)
            total = total + step
        total += step * share / (1 - share)

        first = np.maximum(caps.rises[1][pairs] + caps.falls[1], caps.either) / 2
        near, far = near[pairs], far[pairs]
        return total * (first + near / 2 + far) / np.maximum(weights, caps.either + near + far)
