"""The proof `mixed-1`: a randomised policy, from a fixed one and the difference between them."""

import numpy as np

from certimdp.certificate.certificate import Mixture
from certimdp.checker.bounds import Bounds
from certimdp.checker.improvement.gains import gaps_of, narrowed
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.start import most
from certimdp.model.arrays import Floats
from certimdp.model.criteria import Discounted, FiniteHorizon, Reachability, Total
from certimdp.model.errors import CertimdpError


@np.errstate(invalid="ignore")
def recompute(question: Question, anchor: Bounds, witness: Mixture) -> Bounds:
    """`anchor` is what has been proved of the question's baseline."""
    _require_chances(question)
    sign, start = question.criterion.sign, question.start
    endless = np.tile([-np.inf, np.inf], (len(anchor.values), 1))
    gaps = gaps_of(question, witness.gains)
    ahead, overall = narrowed(question, [Gap(endless), *gaps])
    best = oriented(anchor.best, sign)[:, 1]
    low, high = summed(oriented(anchor.values, sign), ahead).T
    low, high = np.maximum(low, _lowest(question)), np.minimum(high, best)
    for own in (oriented(gap.values, sign) for gap in gaps if gap.values is not None):
        low, high = np.maximum(low, own[:, 0]), np.minimum(high, own[:, 1])
    losses = summed(np.c_[best, best], -np.c_[high, low])[:, 1]
    loss = np.minimum(most(losses, start), anchor.loss + np.maximum(-overall[0], 0))
    return Bounds(float(loss), oriented(np.c_[low, high], sign), anchor.best)


def oriented(rows: Floats, sign: float) -> Floats:
    """Intervals on a number, as intervals on `sign` times it."""
    return (sign * rows)[:, :: int(sign)]


def summed(one: Floats, other: Floats) -> Floats:
    """The sum of intervals. Opposite infinities prove nothing."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(one) & (one == -other), [-np.inf, np.inf], one + other)


def _require_chances(question: Question) -> None:
    space, weights = question.samples.space, np.asarray(question.policy.weights)
    if weights.shape == (space.n_pairs,) and weights.dtype == float and (weights >= 0).all():
        totals, played = (np.bincount(space.state_of, x) for x in (weights, weights > 0))
        if (abs(totals - 1) <= 5e-16 * played).all():
            return
    raise CertimdpError("The policy's probabilities are no distribution over each state's actions.")


def _lowest(question: Question) -> float:
    """The least that any policy can be worth, with costs negated."""
    problem, criterion = question.samples.problem, question.criterion
    sign = criterion.sign
    if isinstance(criterion, Reachability):
        return min(sign, 0.0)
    least = min([sign * end for end in problem.reward_range] + [0.0] * problem.episodic)
    if isinstance(criterion, Total):
        declared = min(sign * end for end in criterion.return_range or (-np.inf, np.inf))
        return min(declared, 0.0) if least < 0 else 0.0
    if isinstance(criterion, FiniteHorizon):
        last = np.r_[sign * criterion.terminal_values(problem.space), [0.0] * problem.episodic]
        powers = criterion.discount ** np.arange(criterion.steps + 1)
        return float(least * powers[:-1].sum() + powers[-1] * last.min())
    if isinstance(criterion, Discounted):
        return least / (1 - criterion.gamma)
    shortest, longest = problem.duration_range or (1, 1)
    return least / longest if least >= 0 else least / shortest if shortest else -np.inf
