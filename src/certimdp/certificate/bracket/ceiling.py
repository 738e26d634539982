"""The most that any policy could be worth within some balls, and the search for a low bound."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certimdp.certificate.sets.balls import Balls, Maxima
from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.planning.iteration.relative import Relative, solve_relative


@dataclass(frozen=True, eq=False)
class Ceiling:
    """In every model within the balls, no policy is worth more than `bounds`.

    `residual` is the most by which an optimistic sweep raises the witness, `values`.
    """

    values: Floats
    residual: float
    maxima: Maxima
    bounds: Floats


def sweeps(
    balls: Balls, offsets: Ints, gamma: float, leak: float, guess: Relative, accuracy: float
) -> Iterator[tuple[Floats, float, Maxima]]:
    """Policy iteration over the action and the distribution within its ball.

    It yields each vector with its residual and its maxima, and stops within a fraction `accuracy`
    of the height above `guess`, the value at the centres.
    """
    values = guess.values
    level = guess.gain + (1 - gamma) * values.mean()
    for _ in range(30):
        maxima = balls.maxima(values, gamma)
        residuals = np.maximum.reduceat(maxima.returns, offsets[:-1]) - values
        yield values, float(residuals.max()) + balls.rounding(values), maxima
        height = max(float(residuals.min() + (1 - gamma) * values.mean() - level), 0)
        if np.ptp(residuals) <= max(accuracy * height, balls.rounding(values)):
            break
        weights, rest_to = maxima.weights, maxima.top_state
        if leak:
            full = row_sums(balls.indptr, weights) > 1 - leak
            weights, rest_to = weights * (1 - leak), np.where(full, values.argmax(), rest_to)
        matrix = balls.matrix(weights, rest_to, len(values))
        rewards = maxima.returns - gamma * (matrix @ values)
        tolerance = 0.2 * accuracy * max(height, 1e-2 * np.ptp(residuals))
        values = solve_relative(matrix, rewards, offsets, gamma, tolerance, values).values
