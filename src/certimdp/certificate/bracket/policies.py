"""The policies worth a proof. Their choice is free: the bounds hold for all policies at once."""

import numpy as np

from certimdp.certificate.bracket.ceiling import LEAK, Ceiling, policy_floor
from certimdp.certificate.form import Frame
from certimdp.certificate.sets.confidence import Confidence
from certimdp.model.arrays import Floats, Ints, row_argmax
from certimdp.planning.iteration.relative import Relative, solve_relative


def plug_in(
    frame: Frame, pairs: Ints | None = None, bonus: Floats | float = 0, guess: Floats | None = None
) -> Relative:
    """The best policy in the model of the frequencies, or the values there of `pairs`.

    A pair that was never seen earns nothing. It stays where it is, or under average reward it
    leads to the first state, as does the `LEAK` of every other pair.
    """
    balls, offsets, rest_to = frame.seen, frame.offsets, frame.state_of
    rewards = balls.mean(balls.rewards) + bonus
    if frame.gamma == 1:
        rest_to = np.zeros_like(rest_to)
    if pairs is not None:
        balls, offsets = balls.select(pairs), np.arange(len(pairs) + 1)
        rewards, rest_to = rewards[pairs], rest_to[pairs]
    matrix = balls.matrix(balls.centre * (1 - LEAK * (frame.gamma == 1)), rest_to, frame.n_states)
    found = solve_relative(matrix, rewards, offsets, frame.gamma, frame.tolerance, guess)
    return found if pairs is None else found._replace(pairs=pairs)


def likely_policy(frame: Frame, best: Relative) -> Ints:
    """The best policy of the frequencies that takes an unseen pair only where it has no other."""
    if not frame.unseen.any():
        return best.pairs
    return plug_in(frame, bonus=frame.unseen * (-2 - np.ptp(best.values)), guess=best.values).pairs


def safest_policy(
    confidence: Confidence, policy: Relative, floor: Ceiling
) -> tuple[Relative, Ceiling]:
    """A policy with a higher floor, by policy iteration against the worst model."""
    frame, worst = confidence.frame, confidence.true.negated()
    for _ in range(8):
        returns = -worst.maxima(floor.values, frame.gamma).returns
        better = row_argmax(frame.offsets, returns)
        gains = returns[better] - returns[policy.pairs] > worst.rounding(floor.values)
        if not gains.any():
            break
        policy = plug_in(frame, np.where(gains, better, policy.pairs), guess=policy.values)
        floor = policy_floor(confidence.true, frame.gamma, policy)
    return policy, floor
