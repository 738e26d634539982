"""How far each pair's return can be from that of the frequencies, whatever the other pairs do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Caps:
    """`balls` has the true balls at the policy's pairs and the upper balls elsewhere."""

    sensitivity: Estimates
    balls: Balls
    calls: Floats

    @cached_property
    def rises(self) -> tuple[Floats, Floats]:
        """The most that each pair's advantage can be if the values are exact, and its slope."""
        policy = self.sensitivity
        maxima = self.balls.maxima(policy.values, policy.form.gamma)
        return maxima.returns - policy.values[policy.form.state_of] - policy.charges, maxima.slopes

    @cached_property
    def falls(self) -> tuple[Floats, Floats]:
        """Likewise for minus the advantage, at the policy's pairs alone."""
        policy = self.sensitivity
        maxima = self._own.negated().maxima(-policy.values, policy.form.gamma)
        return maxima.returns + policy.values + policy.charges[policy.pairs], maxima.slopes

    @cached_property
    def either(self) -> Floats:
        """The largest size of the noise in each state, if the values are exact."""
        sizes = np.maximum(self.rises[0][self.sensitivity.pairs], self.falls[0])
        return sizes + self.balls.rounding(self.sensitivity.values)

    def moved(self, spreads: Floats, sizes: Floats) -> Floats:
        """K at every pair, for errors within `sizes` whose standard deviations are `spreads`."""
        return self._moved(self.balls, self._levers * spreads, sizes)

    def own_moved(self, spreads: Floats, sizes: Floats) -> Floats:
        """Likewise, at the policy's pairs alone."""
        return self._moved(self._own, self._levers[self.sensitivity.pairs] * spreads, sizes)

    def _moved(self, balls: Balls, by_spread: Floats, sizes: Floats) -> Floats:
        """How far the error in the values can move a return within each ball: K in the proof."""
        by_reach = np.minimum(balls.radius, 1) * headroom(balls, sizes)
        return self.sensitivity.form.gamma * (by_spread + by_reach)

    @cached_property
    def _own(self) -> Balls:
        return self.balls.select(self.sensitivity.pairs)

    @cached_property
    def _levers(self) -> Floats:
        """How far a ball can move a mean, per standard deviation under the frequencies."""
        seen, balls = self.sensitivity.form.seen, self.balls
        shift = balls.centre / seen.centre - 1
        stretch = np.ones(len(balls.radius))
        np.maximum.at(stretch, seen.rows, 1 + shift)
        return np.sqrt(seen.mean(shift**2)) + np.sqrt(2 * np.minimum(balls.radius, 1) * stretch)

    @cached_property
    def _margin(self) -> Floats:
        """The rounding error of each state's own equation, which counts as noise."""
        policy = self.sensitivity
        return np.abs(policy.advantages[policy.pairs]) + self.balls.rounding(policy.values)

    @cached_property
    def _caps(self) -> Floats:
        sides = np.stack((self.rises[0][self.sensitivity.pairs], self.falls[0]))
        return np.maximum(sides, 0) + self._margin


def headroom(balls: Balls, sizes: Floats) -> Floats:
    """How far an error within `sizes` can be above its mean, anywhere in each pair's reach."""
    return balls.reach.largest(sizes) + balls.mean(sizes[balls.successors])
