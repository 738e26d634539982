"""The advantage bound: what every change of action could gain, added up along the best path."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certimdp.certificate.advantage.noise import Deviations, Errors
from certimdp.certificate.bracket.ceiling import Ceiling, ceiling
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.relative import Relative


@dataclass(frozen=True, eq=False)
class Regret:
    """The advantage bound, link by link, and the value intervals that come with it."""

    errors: Errors
    excess: Floats
    total: Ceiling | None
    low: Floats
    high: Floats

    @classmethod
    def of(cls, deviations: Deviations) -> Self | None:
        """None while the bound is silent."""
        policy, errors = deviations.sensitivity, deviations.settle()
        if errors is None:
            return None
        frame, noise, total = policy.frame, deviations.noise(errors), None
        excess = deviations.excess(errors, noise, deviations.second_order(errors, noise))
        if not np.isfinite(excess).all():
            return None
        if excess.max() > 0:
            nothing = Relative(policy.pairs, np.zeros(frame.n_states), 0, 0, 0)
            total = ceiling(deviations.balls.paying(excess), frame.offsets, frame.gamma, nothing)
        worth, response = policy.worth
        blur = policy.blur(errors[0], noise.cap.max(axis=0)) * frame.units.horizon
        low, high = worth - noise.largest(-response) - blur, worth + noise.largest(response) + blur
        return cls(errors, excess, total, low, high)

    @property
    def bounds(self) -> Floats:
        return np.zeros(len(self.low)) if self.total is None else self.total.bounds
