"""The reward of a fixed number of steps. Every policy takes them all, so rewards can be shifted."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.bracket.induction import ceilings, first_step
from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints, row_argmax, rows_of
from certimdp.model.criteria import FiniteHorizon
from certimdp.model.problem import Problem
from certimdp.planning.iteration.relative import Relative


@dataclass(frozen=True)
class HorizonReward(Objective):
    """`terminal` has each state's standard value after the last step. Values are the first's."""

    PROOF = "horizon-1"

    steps: int
    terminal: Floats = field(compare=False)

    @classmethod
    def of(cls, problem: Problem, criterion: FiniteHorizon) -> Self:
        sign, gamma, steps = criterion.sign, criterion.discount, criterion.steps
        ends = [sign * end for end in problem.reward_range] + [0.0] * problem.episodic
        terminal = np.pad(sign * criterion.terminal_values(problem.space), (0, problem.episodic))
        spread, horizon = max(ends) - min(ends), float((gamma ** np.arange(steps)).sum())
        width = max(spread, float(np.abs(terminal).max()))
        terminal = terminal / (width or 1)
        lowest, highest = gamma**steps * terminal.min(), gamma**steps * terminal.max()
        highest += horizon * spread / (width or 1)
        return cls(sign, min(ends), width, gamma, horizon, lowest, highest, steps, terminal)

    def worth(self, values: Floats, gain: Floats | float) -> Floats:
        return values + gain * self.horizon

    def solve(
        self,
        balls: Balls,
        offsets: Ints,
        rewards: Floats,
        tolerance: float,
        guess: Floats | None = None,
    ) -> Relative:
        """A pair that was never seen stays where it is."""
        matrix = balls.matrix(balls.centre, rows_of(offsets), len(offsets) - 1)
        values = self.terminal
        for _ in range(self.steps):
            returns = rewards + self.gamma * (matrix @ values)
            values = np.maximum.reduceat(returns, offsets[:-1])
        return Relative(row_argmax(offsets, returns), values, 0, 0, 0)

    def ceiling(
        self, balls: Balls, offsets: Ints, guess: Relative, accuracy: float = 1e-3
    ) -> Ceiling:
        _, values = first_step(ceilings(balls, offsets, self.gamma, self.terminal, self.steps))
        return Ceiling(values, 0.0, balls.maxima(values, self.gamma), values)

    def negated(self) -> Self:
        return replace(super().negated(), terminal=-self.terminal)
