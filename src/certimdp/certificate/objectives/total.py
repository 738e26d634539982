"""Total reward and reachability. A shift would change the problem, so rewards are only scaled."""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.bracket.loops import centre_graph
from certimdp.certificate.bracket.strict import NEARLY_ONE, ROOF, strict_ceiling
from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Reachability, Total
from certimdp.model.problem import Problem
from certimdp.planning.criteria.total import UndefinedTotal, solve_total
from certimdp.planning.iteration.relative import Relative, iterate


@dataclass(frozen=True)
class TotalReward(Objective):
    """The last state is the end, which is worth 0."""

    PROOF = "total-1"

    @classmethod
    def of(cls, problem: Problem, criterion: Total) -> Self:
        low, high = sorted(criterion.sign * end for end in problem.reward_range)
        width = max(abs(low), abs(high))
        declared = criterion.return_range or (-inf, inf)
        least, most = sorted(criterion.sign * end / (width or 1) for end in declared)
        lowest, highest = min(least, 0) if low < 0 else 0, max(most, 0) if high > 0 else 0
        return cls(criterion.sign, 0.0, width, 1.0, 1.0, float(lowest), float(highest))

    def worth(self, values: Floats, gain: Floats | float) -> Floats:
        return values - values[-1]

    def solve(
        self,
        balls: Balls,
        offsets: Ints,
        rewards: Floats,
        tolerance: float,
        guess: Floats | None = None,
    ) -> Relative:
        """A pair that was never seen ends the run. Infinite totals are given as `ROOF`."""
        size, ending = len(rewards), Balls.sure(np.array([len(offsets) - 2]), np.zeros(1))
        chosen = np.where(np.diff(balls.indptr) > 0, np.arange(size), size)
        rows = centre_graph(balls.joined(ending).select(chosen), offsets).rows
        try:
            pairs, values, _ = solve_total(rows, rewards, tolerance)
        except UndefinedTotal:
            pairs, values, *_ = iterate(rows, rewards, NEARLY_ONE, tolerance, guess, rounds=50)
        return Relative(pairs, self.worth(values, 0).clip(-ROOF, ROOF), 0, 0, 0)

    def ceiling(
        self, balls: Balls, offsets: Ints, guess: Relative, accuracy: float = 1e-3
    ) -> Ceiling:
        return strict_ceiling(balls, offsets, guess.values, self.highest)


@dataclass(frozen=True)
class ChanceToReach(TotalReward):
    """The user's rewards count for nothing. A target pays 1 and ends the run."""

    @classmethod
    def reaching(cls, criterion: Reachability) -> Self:
        sign = criterion.sign
        return cls(sign, 0.0, 1.0, 1.0, 1.0, min(sign, 0.0), max(sign, 0.0))

    def standard(self, rewards: Floats) -> Floats:
        return np.zeros_like(rewards)

    def interval(self, low: Floats, high: Floats) -> Floats:
        """A chance needs no change of units, so it is never rounded past 0 or 1."""
        return super().interval(low, high).clip(0, 1)
