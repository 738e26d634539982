"""The noise where steps take time: an error in the rate is one more error in every return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.noise import Deviations, Errors, Noise
from certimdp.certificate.form import Form
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class TimedDeviations(Deviations):
    """The errors have a third row. It bounds the policy's rate less the reference, in size."""

    clock: Form

    def noise(self, errors: Errors) -> Noise:
        noise = super().noise(errors[:2])
        if len(errors) == 2:
            return noise
        pairs, rate, radius = self.sensitivity.pairs, errors[2], self._seen.radius
        variance, headroom = (each[pairs] for each in self._durations)
        root, linear = rate * np.sqrt(2 * radius * variance), rate * radius * headroom
        more = self._lined(rate * self._leeway[pairs], root, linear, 0 * root, 0 * root)
        return Noise(
            noise.cap + more.cap, noise.base + more.base, noise.slope + more.slope, self.budget
        )

    def errors(self, noise: Noise) -> Errors:
        policy, either, errors = self.sensitivity, noise.either_way(), super().errors(noise)
        rate = abs(policy.gain) + either.largest(policy.drift[None])
        rate += policy.blur(errors[0], either.cap[0])
        return np.r_[errors, np.full((1, len(policy.pairs)), rate)]

    def second_order(self, errors: Errors, noise: Noise) -> Floats:
        return super().second_order(errors, noise) + errors[2, 0] * self._leeway

    @cached_property
    def _leeway(self) -> Floats:
        """How far each pair's mean duration can be from its estimate: M in the proof."""
        assert self.balls.times is not None
        least, mean, most = self.balls.times.T
        return np.maximum(most - mean, mean - least)

    @cached_property
    def _durations(self) -> tuple[Floats, Floats]:
        """The variance of each pair's duration, and how far one can lie from their mean."""
        seen = self.clock.seen
        mean, variance = seen.moments(np.zeros(self.clock.n_states), 0)
        headroom = np.maximum(seen.reach.high.max() - mean, mean - seen.reach.low.min())
        return variance + self.clock.hidden_variance, headroom
