"""Backward induction over balls. Each function yields the steps from the last to the first."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints

Step = TypeVar("Step")


def step_back(balls: Balls, values: Floats, gamma: float) -> Floats:
    """The most that each pair can return on the next step's `values`, rounded up."""
    return balls.maxima(values, gamma).returns + balls.rounding(values)


def ceilings(
    balls: Balls, offsets: Ints, gamma: float, terminal: Floats, steps: int
) -> Iterator[tuple[Floats, Floats]]:
    """The most that each pair and each state can be worth, whatever the policy."""
    values = terminal
    for _ in range(steps):
        returns = step_back(balls, values, gamma)
        values = np.maximum.reduceat(returns, offsets[:-1])
        yield returns, values


def policy_ceilings(balls: Balls, plays: Ints, gamma: float, terminal: Floats) -> Iterator[Floats]:
    """The most that each state can be worth to the policy of the pairs `plays[step, state]`.

    For minus its floors, pass `balls.negated()` and `-terminal`.
    """
    values = terminal
    for own in played(balls, plays):
        yield (values := step_back(own, values, gamma))


def played(balls: Balls, plays: Ints) -> Iterator[Balls]:
    """The balls of each step's pairs. Steps in a row that play the same share one object."""
    later, own = None, balls
    for pairs in plays[::-1]:
        if later is None or not np.array_equal(pairs, later):
            later, own = pairs, balls.select(pairs)
        yield own


def first_step(steps: Iterable[Step]) -> Step:
    """Where an induction ends."""
    return deque(steps, maxlen=1)[0]
