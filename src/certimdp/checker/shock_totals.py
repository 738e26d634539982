"""The proof `shocks-total-1`, for total reward and reachability: docs/proofs/shocks.md."""

from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.bounds import Bounds, own_pairs
from certimdp.checker.shock_step import Allowed, Steps
from certimdp.checker.shocks import bounds_of
from certimdp.model.arrays import Floats
from certimdp.model.criteria import Reachability, Total
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples

ROOF = 1e7


class Totals(Steps):
    """Total reward or reachability. The states that end the run lead to the end."""

    def __init__(
        self, samples: Samples, criterion: Total | Reachability, delta: float, witness: Any
    ) -> None:
        sign, space, pays = criterion.sign, samples.space, np.zeros(samples.space.end + 1)
        least, most = sorted(sign * np.array(samples.problem.reward_range))
        width = max(-least, most) if isinstance(criterion, Total) else 1.0
        super().__init__(samples, delta, witness, sign, 0.0, width, True)
        if isinstance(criterion, Total):
            over, ends = criterion.until_mask(space), criterion.return_range or (-np.inf, np.inf)
            totals = sign * np.array(ends) / (width or 1)
            self.limits = min(*totals, 0) if least < 0 else 0, max(*totals, 0) if most > 0 else 0
        else:
            (target, avoid), rule = criterion.masks(space), samples.problem.rule
            over, pays[:-1] = target | avoid, sign * target
            self.limits, self.rewards[:] = (min(sign, 0.0), max(sign, 0.0)), 0
            if rule and rule.terminated is not None:
                self.rewards[:-1] = np.where(rule.terminated, pays[rule.successors], 0)
        stopped = np.flatnonzero(over[space.state_of])
        self.successors[stopped] = space.end
        self.rewards[stopped] = pays[self.state_of[stopped], None]

    def ceiling(self, terms: Floats, allowed: Allowed, sign: int, name: str = "") -> Floats:
        """Theorem S8, when each step pays `sign * reward`."""
        values, pairs, top = terms[:-1].copy(), allowed.pairs, sign * self.limits[sign > 0]
        infinite = values[:, 0] >= ROOF
        infinite[-1] = False
        values[infinite], values[-1] = 0, 0
        rounding = max(2e-14, 3e-16 * self.rewards.shape[1]) * (1 + abs(values).sum(axis=1).max())
        moves = values[:, 1:].any(axis=1)
        most, least = (
            self.x.most(values) + rounding * moves,
            -self.x.most(-values) - rounding * moves,
        )

        # Two values that move alike are compared exactly, so level ground needs no margin.
        kinds = np.unique(np.c_[moves, values[:, 1:]], axis=0, return_inverse=True)[1]
        here, onward, pays = (
            self.state_of[pairs],
            self.successors[pairs],
            sign * self.rewards[pairs],
        )
        alike = kinds[onward] == kinds[here, None]
        gaps = np.where(alike, values[onward, 0], most[onward])
        gaps -= np.where(alike, values[here, :1], least[here, None])
        gaps = np.where(pays == 0, gaps, gaps + pays + rounding)
        level, apart = (gaps <= 0).all(axis=1) & (least[here] >= 0), np.empty(len(pairs))
        for key, region in enumerate(self.x.regions):
            apart[self.keys[pairs] == key] = region.most(gaps[self.keys[pairs] == key])
        excess = self.excess(allowed, sign, values, values)
        strict = np.minimum(excess, self.tossed(allowed, apart) + rounding) < 0
        level, exempt = self.tossed(allowed, 1.0 - level) == 0, infinite | (least >= top)
        if not (exempt[here] | ((strict | level) & ~infinite[onward].any(axis=1)))[:-1].all():
            name = name or ("upper" if sign > 0 else "lower")
            raise CertimdpError(f"The counts do not support the witness `{name}`.")
        values[infinite, 0] = np.inf
        return values


@np.errstate(all="ignore")  # A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Total | Reachability,
    delta: float,
    start: Floats | None,
    certificate: Certificate,
) -> Bounds:
    """What the witness proves."""
    steps = Totals(samples, criterion, delta, witness := certificate.witness)
    steps.require(witness)
    pairs = Allowed(own_pairs(steps, certificate.pairs))
    best = steps.ceiling(witness.upper, Allowed(np.arange(steps.n_pairs)), 1)
    worst = steps.ceiling(-witness.lower, pairs, -1)
    own = steps.ceiling(witness.policy_upper, pairs, 1, "policy_upper")
    return bounds_of(steps, start, steps.limits, 1.0, best, worst, own)
