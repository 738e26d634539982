"""Where a bound is measured: in the worst state, under given weights, or wherever resets lead."""

from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import TypeAlias

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Criterion, Discounted, FiniteHorizon, Reachability, Total
from certimdp.model.problem import Problem

SIDES = np.array([-1, 1])
RESETS = 0.02  # The share of delta for the start of an environment.


@dataclass(frozen=True, eq=False)
class Resets:
    """A start that is known only by the `counts` of the states that resets gave.

    It is the row of one more pair, and has that pair's ball. See docs/proofs/environments.md.

    Attributes:
        beyond: If there may be states that were never met, the least and the most they are worth.
    """

    counts: Ints
    delta: float
    beyond: tuple[float, float] | None = None

    @cached_property
    def frequencies(self) -> Floats | None:
        return self.counts / self.counts.sum() if self.counts.any() else None

    @cached_property
    def ball(self) -> tuple[Ints, Floats, Floats]:
        """The states seen, the centre on them, and the radius as one row."""
        from certimdp.certificate.sets.radii import all_functions_ball

        seen = np.flatnonzero(self.counts)
        nats = -log(RESETS * self.delta)
        return seen, *all_functions_ball(np.array([0, len(seen)]), self.counts[seen], nats)

    def most(self, by_state: Floats, side: int = 0) -> float:
        """The largest mean in the ball, of `side` times a value or with 0, of a gap between two.

        Both are in the user's units. A plan's vector has the states that were not met in it.
        """
        from certimdp.certificate.kernels import ball_maxima

        top = float(by_state.max())
        if self.beyond and len(by_state) == len(self.counts):
            low, high = self.beyond
            top = max(top, {1: high, 0: high - low, -1: -low}[side])
        if self.frequencies is None or not np.isfinite(top):
            return top
        seen, centre, radius = self.ball
        values = by_state[seen].astype(float)
        if not (finite := values > -np.inf).all():
            values[~finite] = values[finite].min(initial=top)
        row = np.array([0, len(seen)])
        mean, rise, *_ = ball_maxima(row, centre, values, np.array([top]), radius)
        rounding = (1e-13 + 2e-15 * len(seen)) * np.abs(values).max() + 1e-6 * rise[0]
        return min(float(mean[0] + rise[0] + rounding), top)


Start: TypeAlias = Floats | Resets | None


def weights_of(start: Start) -> Floats | None:
    """The start as an estimate, for plans. No proof may rest on it."""
    return start.frequencies if isinstance(start, Resets) else start


def value_range(problem: Problem, criterion: Criterion) -> tuple[float, float]:
    """The least and the most that a state never met can be worth, rounded outward."""
    if isinstance(criterion, Reachability):
        return 0.0, 1.0
    paid = [*problem.reward_range, *[0.0] * problem.episodic]
    ends = np.array([min(paid), max(paid)])
    if isinstance(criterion, Total):
        ends = np.where(ends * SIDES > 0, criterion.return_range or np.inf * SIDES, 0)
        ends = np.array([min(ends[0], 0), max(ends[1], 0)])
    elif isinstance(criterion, FiniteHorizon):
        powers = criterion.discount ** np.arange(criterion.steps + 1)
        last = np.append(criterion.terminal_values(problem.space), 0)
        ends = ends * powers[:-1].sum() + powers[-1] * np.array([last.min(), last.max()])
    else:
        assert isinstance(criterion, Discounted)
        ends = ends / (1 - criterion.gamma)
    low, high = (ends + 1e-12 * SIDES * np.abs(ends[np.isfinite(ends)]).sum()).tolist()
    return low, high


def delta_left(delta: float, start: Start) -> float:
    """What the start leaves of `delta` for the pairs."""
    return delta * (1 - RESETS) if isinstance(start, Resets) else delta
