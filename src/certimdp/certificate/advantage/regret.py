"""The advantage bound: what every change of action could gain, added up along the best path."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations, Errors
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Regret:
    """The most that each pair's advantage can be, and the value intervals that come with that."""

    errors: Errors
    excess: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, deviations: Deviations) -> Self | None:
        """None while the bound is silent."""
        policy, errors = deviations.sensitivity, deviations.settle()
        if errors is None:
            return None
        form, noise = policy.form, deviations.noise(errors)
        excess = deviations.excess(errors, noise, deviations.second_order(errors, noise))
        if not np.isfinite(excess).all():
            return None
        worth, response = policy.worth
        blur = policy.blur(errors[0], noise.cap.max(axis=0)) * form.objective.horizon
        low, high = worth - noise.largest(-response) - blur, worth + noise.largest(response) + blur
        return cls(errors, excess, low, high)
