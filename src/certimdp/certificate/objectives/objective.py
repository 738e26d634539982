"""What the proofs need to know about a criterion."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.planning.iteration.relative import Relative


@dataclass(frozen=True)
class Objective(ABC):
    """A criterion in standard units: a user's reward is `sign * (origin + width * standard)`.

    Attributes:
        gamma: The weight of the next state's value in a Bellman step.
        horizon: What a reward of 1 at every step is worth.
        lowest, highest: The range of every value. Either may be infinite.
    """

    PROOF: ClassVar[str]
    LEAK: ClassVar[float] = 0.0  # A search links all states by this much probability.

    sign: float
    origin: float
    width: float
    gamma: float
    horizon: float
    lowest: float
    highest: float

    def __post_init__(self) -> None:
        if self.width and not 1e-100 <= self.width <= 1e100:  # Variances would leave float64.
            raise CertimdpError(
                f"The rewards span {self.width:g}, outside 1e-100 to 1e100. Change their unit."
            )

    @abstractmethod
    def worth(self, values: Floats, gain: Floats | float) -> Floats:
        """What each state is worth if one Bellman step raises `values` by `gain`.

        It is linear, so it also turns a residual into a bound, and the response of the relative
        values to noise, in columns, into that of the worth.
        """

    @abstractmethod
    def solve(
        self,
        balls: Balls,
        offsets: Ints,
        rewards: Floats,
        tolerance: float,
        guess: Floats | None = None,
    ) -> Relative:
        """The best policy at the centres of `balls`, as a best effort. No proof rests on it."""

    @abstractmethod
    def ceiling(
        self, balls: Balls, offsets: Ints, guess: Relative, accuracy: float = 1e-3
    ) -> Ceiling:
        """A low ceiling. `guess` has the values at the centres."""

    def policy_ceiling(self, balls: Balls, policy: Relative, accuracy: float = 1e-3) -> Ceiling:
        """A ceiling on the value of one policy."""
        offsets = np.arange(len(policy.pairs) + 1)
        return self.ceiling(balls.select(policy.pairs), offsets, policy, accuracy)

    def policy_floor(self, balls: Balls, policy: Relative, accuracy: float = 1e-3) -> Ceiling:
        """A ceiling on minus the value of one policy."""
        opposite = policy._replace(values=-policy.values, low=-policy.high, high=-policy.low)
        return self.negated().policy_ceiling(balls.negated(), opposite, accuracy)

    def negated(self) -> Self:
        """The objective of the opposite rewards."""
        return replace(self, lowest=-self.highest, highest=-self.lowest)

    @property
    def span(self) -> float:
        """The most that any policy can lose, in standard units."""
        return self.highest - self.lowest

    def clip(self, values: Floats) -> Floats:
        return values.clip(self.lowest, self.highest)

    def standard(self, rewards: Floats) -> Floats:
        return (self.sign * rewards - self.origin) / (self.width or 1)

    def user(self, values: Floats) -> Floats:
        """Standard values in the user's units and sign."""
        return self.sign * (self.origin * self.horizon + self.width * values) + 0.0

    def interval(self, low: Floats, high: Floats) -> Floats:
        """Standard bounds on values as rows of (low, high) in the user's units, rounded outward."""
        origin, scaled = self.origin * self.horizon, self.width * self.clip(np.c_[low, high])
        bounds = origin + scaled + np.array([-1e-15, 1e-15]) * (abs(origin) + abs(scaled))
        return np.sort(self.sign * bounds, axis=1) + 0.0
