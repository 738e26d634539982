"""The policies worth a proof. Their choice is free: the bounds hold for all policies at once."""

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.form import Form
from certimdp.certificate.sets.confidence import Confidence
from certimdp.model.arrays import Floats, Ints, row_argmax
from certimdp.planning.iteration.relative import Relative


def plug_in(
    form: Form, pairs: Ints | None = None, bonus: Floats | float = 0, guess: Floats | None = None
) -> Relative:
    """The best policy in the model of the frequencies, or the values there of `pairs`."""
    balls, offsets = form.seen, form.offsets
    rewards = balls.mean(balls.rewards) + bonus
    if pairs is not None:
        balls, offsets, rewards = balls.select(pairs), np.arange(len(pairs) + 1), rewards[pairs]
    found = form.objective.solve(balls, offsets, rewards, form.tolerance, guess)
    return found if pairs is None else found._replace(pairs=pairs)


def likely_policy(form: Form, best: Relative) -> Ints:
    """The best policy of the frequencies that takes an unseen pair only where it has no other."""
    if not form.unseen.any():
        return best.pairs
    return plug_in(form, bonus=form.unseen * (-2 - np.ptp(best.values)), guess=best.values).pairs


def safest_policy(
    confidence: Confidence, policy: Relative, floor: Ceiling
) -> tuple[Relative, Ceiling]:
    """A policy with a higher floor, by policy iteration against the worst model."""
    form, worst = confidence.form, confidence.true.negated()
    for _ in range(8):
        returns = -worst.maxima(floor.values, form.gamma).returns
        better = row_argmax(form.offsets, returns)
        gains = returns[better] - returns[policy.pairs] > worst.rounding(floor.values)
        if not gains.any():
            break
        policy = plug_in(form, np.where(gains, better, policy.pairs), guess=policy.values)
        floor = form.objective.policy_floor(confidence.true, policy)
    return policy, floor
