"""The proof `shocks-total-1`, for total reward and reachability: docs/proofs/shocks.md."""

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.bounds import Bounds, own_pairs
from certimdp.checker.shock_step import Steps
from certimdp.checker.shocks import bounds_of
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Reachability, Total
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples

ROOF = 1e7


@np.errstate(all="ignore")  # A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Total | Reachability,
    delta: float,
    start: Floats | None,
    certificate: Certificate,
) -> Bounds:
    """What the witness proves."""
    sign, space, witness = criterion.sign, samples.space, certificate.witness
    least, most = sorted(sign * np.array(samples.problem.reward_range))
    width = max(-least, most) if isinstance(criterion, Total) else 1.0
    steps, pays = Steps(samples, delta, witness, sign, 0.0, width, True), np.zeros(space.end + 1)
    steps.require(witness)
    if isinstance(criterion, Total):
        over, ends = criterion.until_mask(space), criterion.return_range or (-np.inf, np.inf)
        totals = sign * np.array(ends) / (width or 1)
        lowest, highest = min(*totals, 0) if least < 0 else 0, max(*totals, 0) if most > 0 else 0
    else:
        (target, avoid), rule = criterion.masks(space), samples.problem.rule
        over, pays[:-1], (lowest, highest) = target | avoid, sign * target, sorted((0.0, sign))
        steps.rewards[:] = 0
        if rule and rule.terminated is not None:
            steps.rewards[:-1] = np.where(rule.terminated, pays[rule.successors], 0)
    stopped = np.flatnonzero(over[space.state_of])
    steps.successors[stopped], steps.rewards[stopped] = (
        space.end,
        pays[steps.state_of[stopped], None],
    )

    pairs = own_pairs(steps, certificate.pairs)
    best = _ceiling("upper", steps, witness.upper, np.arange(steps.n_pairs), 1, highest)
    worst = _ceiling("lower", steps, -witness.lower, pairs, -1, -lowest)
    own = _ceiling("policy_upper", steps, witness.policy_upper, pairs, 1, highest)
    return bounds_of(steps, start, (lowest, highest), 1.0, best, worst, own)


def _ceiling(name: str, steps: Steps, terms: Floats, pairs: Ints, sign: int, top: float) -> Floats:
    """Theorem S8, for the given pairs, when each step pays `sign * reward`."""
    values, pairs = terms[:-1].copy(), pairs[:-1]
    infinite = values[:, 0] >= ROOF
    infinite[-1] = False
    values[infinite], values[-1] = 0, 0
    rounding = max(2e-14, 3e-16 * steps.rewards.shape[1]) * (1 + abs(values).sum(axis=1).max())
    moves = values[:, 1:].any(axis=1)
    most, least = steps.x.most(values) + rounding * moves, -steps.x.most(-values) - rounding * moves

    # Two values that move alike are compared exactly, so level ground needs no margin.
    kinds = np.unique(np.c_[moves, values[:, 1:]], axis=0, return_inverse=True)[1]
    here, onward, pays = steps.state_of[pairs], steps.successors[pairs], sign * steps.rewards[pairs]
    alike = kinds[onward] == kinds[here, None]
    gaps = np.where(alike, values[onward, 0], most[onward])
    gaps -= np.where(alike, values[here, :1], least[here, None])
    gaps = np.where(pays == 0, gaps, gaps + pays + rounding)
    level, apart = (gaps <= 0).all(axis=1) & (least[here] >= 0), np.empty(len(pairs))
    for key, region in enumerate(steps.x.regions):
        apart[steps.keys[pairs] == key] = region.most(gaps[steps.keys[pairs] == key])
    strict = np.minimum(steps.residuals(pairs, sign, values, values), apart + rounding) < 0
    exempt = infinite | (least >= top)
    if not (exempt[here] | ((strict | level) & ~infinite[onward].any(axis=1))).all():
        raise CertimdpError(f"The counts do not support the witness `{name}`.")
    values[infinite, 0] = np.inf
    return values
