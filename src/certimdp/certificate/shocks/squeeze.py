"""The two moving bounds whose gap is a policy's loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.certificate import at_start
from certimdp.certificate.form import Form
from certimdp.certificate.shocks.course import Course, Play, Roof
from certimdp.certificate.shocks.features import Features
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Squeeze:
    """A ceiling on every policy and a floor under one, which move with the same features."""

    features: Features
    curved: bool
    ceiling: Roof
    floor: Roof

    @classmethod
    def of(cls, course: Course, features: Features, curved: bool, best: Play, own: Play) -> Self:
        ceiling = course.roof(features, best, curved)
        return cls(features, curved, ceiling, course.floor(features, own, curved))

    @cached_property
    def top(self) -> Floats:
        return self.features.largest(self.ceiling.worth)

    @cached_property
    def low(self) -> Floats:
        return -self.features.largest(self.floor.worth)

    def apart(self, form: Form) -> Floats:
        """The width of the interval on the best value, in each of the user's states."""
        return (form.objective.clip(self.top) - form.objective.clip(self.low))[: form.n_listed]

    @cached_property
    def gaps(self) -> Floats:
        return self.features.largest(self.ceiling.worth + self.floor.worth)

    def losses(self, form: Form, start: Floats | None) -> Floats:
        """The widest gap under any one distribution. With `start`, all states get its mean."""
        if start is None:
            return np.minimum(self.gaps[: form.n_listed], self.apart(form))
        gap = self.features.largest(at_start(self.ceiling.worth + self.floor.worth, start)[None])
        return np.minimum(gap, at_start(self.apart(form), start)).repeat(form.n_listed)
