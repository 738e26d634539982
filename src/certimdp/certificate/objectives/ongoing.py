"""Discounted and average reward. Both go on for ever, so rewards can be shifted into [0, 1]."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling, sweeps
from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints, rows_of
from certimdp.model.criteria import Average, Discounted
from certimdp.model.problem import Problem
from certimdp.planning.iteration.relative import Relative, solve_relative


@dataclass(frozen=True)
class Ongoing(Objective):
    """Any vector gives a ceiling after one sweep (Lemma 4)."""

    PROOF = "ongoing-1"

    @classmethod
    def of(cls, problem: Problem, criterion: Discounted | Average) -> Self:
        ends = [criterion.sign * end for end in problem.reward_range] + [0.0] * problem.episodic
        gamma, origin = criterion.gamma, min(ends)
        horizon = 1 / (1 - gamma or 1)
        return cls(criterion.sign, origin, max(ends) - origin, gamma, horizon, 0.0, horizon)

    def solve(
        self,
        balls: Balls,
        offsets: Ints,
        rewards: Floats,
        tolerance: float,
        guess: Floats | None = None,
    ) -> Relative:
        """A pair that was never seen stays where it is, or follows the leak to the first state."""
        rest_to = rows_of(offsets) * (not self.LEAK)
        matrix = balls.matrix(balls.centre * (1 - self.LEAK), rest_to, len(offsets) - 1)
        return solve_relative(matrix, rewards, offsets, self.gamma, tolerance, guess)

    def ceiling(
        self, balls: Balls, offsets: Ints, guess: Relative, accuracy: float = 1e-3
    ) -> Ceiling:
        found = sweeps(balls, offsets, self.gamma, self.LEAK, guess, accuracy)
        ceilings = (Ceiling(*sweep, self.worth(*sweep[:2])) for sweep in found)
        return min(ceilings, key=lambda ceiling: ceiling.bounds.mean())


@dataclass(frozen=True)
class DiscountedReward(Ongoing):
    def worth(self, values: Floats, gain: Floats | float) -> Floats:
        return values + gain / (1 - self.gamma)


@dataclass(frozen=True)
class AverageReward(Ongoing):
    LEAK = 1e-9

    def worth(self, values: Floats, gain: Floats | float) -> Floats:
        return np.zeros_like(values) + gain
