"""The noise to expect at planned calls, and which of the policy's pairs are to blame for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.noise import Deviations, Errors, Noise
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class ExpectedNoise:
    """Two steps toward the errors' fixed point, and a geometric series for the rest.

    `inflation` is the share of the noise that comes from the error in the values, and
    `feedback` is the sum of the series.
    """

    deviations: Deviations
    errors: Errors
    noise: Noise
    inflation: Floats
    feedback: float

    @classmethod
    def of(cls, deviations: Deviations) -> "ExpectedNoise":
        first = deviations.noise(np.zeros((2, len(deviations.sensitivity.pairs))))
        once = deviations.errors(first)
        step = deviations.errors(deviations.noise(once)) - once
        feedback = 1 / (1 - min(step.sum() / once.sum(), 0.8))
        errors = once + feedback * step
        noise = deviations.noise(errors)
        return cls(deviations, errors, noise, 1 - first.cap.sum(0) / noise.cap.sum(0), feedback)

    def pressure(self, parts: Floats, second_order: Floats) -> Floats:
        """Pressure on the policy's pairs, from their priced parts in a bound.

        The priced `second_order` terms of all pairs are blamed on the noise that causes them.
        """
        policy, either = self.deviations.sensitivity, self.noise.either_way()
        second_order = second_order.copy()
        second_order[policy.pairs] += parts * self.inflation
        # One part comes from the error near each pair, the other from the largest error anywhere.
        sizes, capped = self.errors[0], np.minimum(self.deviations.balls.radius, 1)
        cap = either.cap[0]
        near, far = np.sqrt(2 * capped) * (policy.spread @ cap), 4 * capped * sizes.max()
        total = near + far + 1e-300
        blame = (second_order * np.sqrt(2 * capped) / total) @ policy.spread * cap
        worst = either.parts(policy.response, ((sizes / sizes.max()) ** 8).round(2))
        blame += (second_order @ (far / total)) * worst / (worst.sum() + 1e-300)
        return self.elasticity * (parts + self.feedback * blame)

    @cached_property
    def elasticity(self) -> Floats:
        """The slope of the logarithm of each state's noise in its log calls: 1/2 to 1."""
        policy = self.deviations.sensitivity
        rises, slopes = (array[policy.pairs] for array in self.deviations.rises)
        return (slopes / (np.abs(rises) + 1e-300)).clip(0.5, 1)
