"""Reward per unit of time. Each step's reward is net of `origin`, the reference rate."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.objectives.ongoing import Ongoing
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints, row_argmax
from certimdp.planning.iteration.relative import Relative, solve_relative

FASTEST = 1e7  # No search goes past this standard rate. A loop that takes no time would.


@dataclass(frozen=True)
class Rate(Ongoing):
    """A rate is where the gain is 0 once time is charged at that rate. Newton's method finds it."""

    PROOF = "rate-1"
    LEAK = 1e-9

    def worth(self, values: Floats, gain: Floats | float) -> Floats:
        return np.zeros_like(values) + gain

    def solve(
        self,
        balls: Balls,
        offsets: Ints,
        rewards: Floats,
        tolerance: float,
        guess: Floats | None = None,
    ) -> Relative:
        rest_to = np.zeros(len(rewards), np.int64)
        matrix = balls.matrix(balls.centre * (1 - self.LEAK), rest_to, len(offsets) - 1)
        return best_rate(matrix, rewards, balls.durations, offsets, tolerance, guess)

    def ceiling(
        self, balls: Balls, offsets: Ints, guess: Relative, accuracy: float = 1e-3
    ) -> Ceiling:
        """Its `residual` is finite even where its `bounds` are not."""
        assert balls.times is not None
        least, _, most = balls.times.T
        rate, values, pace, lift = guess.gain, guess.values, 0.0, 0.0
        found: list[Ceiling] = []
        for _ in range(8):
            times = least if rate >= 0 or not found else most
            charges = rate * times - lift * (least == 0)
            charged = replace(balls, above=balls.above - charges)
            level = (guess.gain - rate) * pace
            start = guess._replace(values=values, low=level, high=level)
            step = super().ceiling(charged, offsets, start, accuracy)
            values, maxima = (
                step.values,
                replace(step.maxima, rises=step.maxima.rises + charges),
            )
            rounding = balls.rounding(values) * (1 + abs(rate))
            residuals = maxima.returns - values.repeat(np.diff(offsets)) + rounding
            bound = as_rate(residuals, least, most)

            pairs = row_argmax(offsets, step.maxima.returns)
            chain = balls.matrix(maxima.weights * (1 - self.LEAK), maxima.top_state, len(values))
            pace = _clock(chain[pairs], times[pairs]).gain
            rate = float(np.clip(rate + step.residual / pace, -FASTEST, FASTEST))
            guide = bound if np.isfinite(bound) else guess.gain + 1 / (times.mean() + 1e-3)
            found.append(Ceiling(values, guide, maxima, np.full(len(values), bound)))
            # Aim a little high, so that even a pair that takes no time has a negative residual.
            spare = 3 * accuracy * max(rate - guess.gain, 0) + 8 * rounding / pace
            if bound <= rate + 2 * spare or rate == FASTEST:
                break
            rate += spare
            if np.isinf(bound):  # Between classes that is not enough, so pay such pairs a little.
                lift = 30 * max(lift, rounding)
        return min(found, key=lambda ceiling: ceiling.bounds[0])


def as_rate(residuals: Floats, least: Floats, most: Floats) -> float:
    """The least rate that covers each residual over any duration in its range (Lemma R3)."""
    with np.errstate(all="ignore"):
        return float(np.where(residuals < 0, residuals / most, (residuals + 1e-300) / least).max())


def best_rate(
    matrix: sparse.csr_array,
    rewards: Floats,
    times: Floats,
    offsets: Ints,
    tolerance: float,
    values: Floats | None = None,
) -> Relative:
    """As `solve_relative`, with the rate as the gain."""
    rate, tolerance = 0.0, tolerance * times.mean()
    for _ in range(12):
        found = solve_relative(matrix, rewards - rate * times, offsets, 1, tolerance, values)
        values = found.values
        if abs(found.gain) <= max(tolerance, found.rounding) or rate == FASTEST:
            break
        clock = _clock(matrix[found.pairs], times[found.pairs])
        change = float(np.clip(rate + found.gain / clock.gain, -FASTEST, FASTEST)) - rate
        rate, values = rate + change, values - change * clock.values
    return found._replace(low=rate, high=rate)


def _clock(chain: sparse.csr_array, times: Floats) -> Relative:
    """Its gain is the time that a step of the chain takes in the long run, and is positive."""
    found = solve_relative(chain, times, np.arange(len(times) + 1), 1, 1e-7 * times.mean())
    return found._replace(low=max(found.low, 1e-12), high=max(found.high, 1e-12))
