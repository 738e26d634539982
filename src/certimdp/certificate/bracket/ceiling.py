"""The bracket bound: the most that any policy could be worth, and the least that this one could.

Any vector gives a valid bound after one sweep, so the search for a good one need not be exact.
"""

from dataclasses import dataclass

import numpy as np

from certimdp.certificate.sets.balls import Balls, Maxima
from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.planning.iteration.relative import Relative, solve_relative

LEAK = 1e-9  # Under average reward, the search links all states by this much probability.


@dataclass(frozen=True, eq=False)
class Ceiling:
    """In every model within the balls, no policy is worth more than `bounds`.

    `residual` is the most by which an optimistic sweep raises `values`.
    """

    values: Floats
    residual: float
    maxima: Maxima
    gamma: float

    @property
    def bounds(self) -> Floats:
        if self.gamma == 1:
            return np.full(len(self.values), self.residual)
        return self.values + self.residual / (1 - self.gamma)


def ceiling(
    balls: Balls, offsets: Ints, gamma: float, guess: Relative, accuracy: float = 1e-3
) -> Ceiling:
    """A low ceiling, by policy iteration over the action and the distribution within its ball.

    It stops within a fraction `accuracy` of the height above `guess`, the value at the centres.
    """
    values, lowest = guess.values, None
    level = guess.gain + (1 - gamma) * values.mean()
    for _ in range(30):
        maxima = balls.maxima(values, gamma)
        residuals = np.maximum.reduceat(maxima.returns, offsets[:-1]) - values
        found = Ceiling(values, float(residuals.max()) + balls.rounding(values), maxima, gamma)
        if lowest is None or found.bounds.mean() < lowest.bounds.mean():
            lowest = found
        height = max(float(residuals.min() + (1 - gamma) * values.mean() - level), 0)
        if np.ptp(residuals) <= max(accuracy * height, balls.rounding(values)):
            break
        weights, rest_to = maxima.weights, maxima.top_state
        if gamma == 1:
            full = row_sums(balls.indptr, weights) > 1 - LEAK
            weights, rest_to = weights * (1 - LEAK), np.where(full, values.argmax(), rest_to)
        matrix = balls.matrix(weights, rest_to, len(values))
        rewards = maxima.returns - gamma * (matrix @ values)
        tolerance = 0.2 * accuracy * max(height, 1e-2 * np.ptp(residuals))
        values = solve_relative(matrix, rewards, offsets, gamma, tolerance, values).values
    return lowest or found


def policy_ceiling(balls: Balls, gamma: float, policy: Relative, accuracy: float = 1e-3) -> Ceiling:
    """A ceiling on the value of one policy."""
    offsets = np.arange(len(policy.pairs) + 1)
    return ceiling(balls.select(policy.pairs), offsets, gamma, policy, accuracy)


def policy_floor(balls: Balls, gamma: float, policy: Relative, accuracy: float = 1e-3) -> Ceiling:
    """A ceiling on minus the value of one policy."""
    opposite = policy._replace(values=-policy.values, low=-policy.high, high=-policy.low)
    return policy_ceiling(balls.negated(), gamma, opposite, accuracy)
