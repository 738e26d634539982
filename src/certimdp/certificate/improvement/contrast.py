"""What every bound on the difference between two policies offers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Gain
from certimdp.certificate.form import Form
from certimdp.certificate.proof import MARGIN
from certimdp.model.arrays import Floats


class Contrast(ABC):
    """One way to bound a policy's value less a baseline's. Either may be randomised."""

    @property
    @abstractmethod
    def gain(self) -> Gain | None:
        """The bound with its witness, or None while it is silent."""


def stated_gain(
    form: Form,
    low: Floats,
    high: Floats,
    proof: str,
    witness: Any,
    mean: tuple[float, float] | None = None,
) -> Gain:
    """Standard bounds on a difference, by state and under `start`, in the user's units."""

    def widened(ends: Floats) -> Floats:
        sizes = np.where(np.isfinite(ends), np.abs(ends), 0)
        margin = (MARGIN - 1) * sizes.sum(axis=1, keepdims=True)
        return (ends + [-1, 1] * margin) * form.objective.width + 0.0

    if not form.objective.width:  # All rewards are equal.
        return Gain(np.zeros((form.n_listed, 2)), proof, witness)
    overall = None if mean is None else widened(np.array([mean]))[0]
    return Gain(widened(np.c_[low, high][: form.n_listed]), proof, witness, overall)
