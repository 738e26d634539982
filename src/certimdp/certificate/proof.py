"""What every kind of proof offers to the methods, the results and the report."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from certimdp.certificate.certificate import Certificate, at_start
from certimdp.certificate.form import Form
from certimdp.certificate.start import Start
from certimdp.model.arrays import Floats, Ints

MARGIN = 1 + 1e-6  # So that a checker with other rounding errors still agrees.


@dataclass(frozen=True, eq=False)
class Obstacle:
    """Something in the samples that no number of further calls would remove, if it is real.

    Attributes:
        calls: What each pair should have had before it is taken to be real.
        reason: What it is and what would help, with `{count}` and `{states}` to fill in.
    """

    states: Ints
    calls: Ints
    reason: str


class Proof(ABC):
    """What the samples prove about one policy."""

    @property
    @abstractmethod
    def form(self) -> Form:
        """The counts, and which pairs need none."""

    @property
    @abstractmethod
    def loss_bound(self) -> float:
        """In the user's units."""

    @property
    @abstractmethod
    def certificate(self) -> Certificate:
        """The claims in the user's units, with their witness."""

    @property
    @abstractmethod
    def estimates(self) -> Floats:
        """The policy's standard value in each state, in the model of the frequencies."""

    @property
    def cells(self) -> int:
        """The outcomes in one model, as a measure of the work of solving it."""
        return len(self.form.counts)

    @property
    def seeming_loss(self) -> float:
        """The policy's loss in the model of the frequencies."""
        return 0.0

    def or_safer(self, epsilon: float | None) -> "Proof":
        """This proof, unless a more cautious policy has a much more useful one."""
        return self

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        """What seems to keep the bounds wider than `aim` for good, if anything."""
        return None


class Evidence(ABC):
    """What the samples say under one objective, whatever the policy."""

    def aiming(self, aim: float) -> "Evidence":
        """This evidence, free to skip costly work that would not bring the loss down to `aim`."""
        return self

    @abstractmethod
    def likely(self) -> Proof:
        """The proof for the policy that is probably best."""

    @abstractmethod
    def about(self, pairs: Ints) -> Proof:
        """The proof for the policy that plays `pairs` in the user's states."""


def stated_loss(form: Form, by_state: Floats, start: Start) -> float:
    """Standard bounds on the loss in each state as one bound in the user's units."""
    by_state = np.clip(by_state[: form.n_listed], 0, form.objective.span)
    return float(at_start(by_state * form.objective.width, start)) * MARGIN


def stated_intervals(form: Form, low: Floats, high: Floats) -> Floats:
    """Standard bounds on values as rows of (low, high) in the user's units, with a margin."""
    margin = (MARGIN - 1) * np.nan_to_num(np.abs(high - low), posinf=0)
    return form.objective.interval(low - margin, high + margin)[: form.n_listed]
