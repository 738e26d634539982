"""What the loop asks of a method, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from certimdp.certificate.certificate import Certificate
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average, Discounted, Learnable
from certimdp.model.errors import CertimdpError, refuse_maximising, require_between
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples

Memory = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Task:
    """The question put to the samples. `budget` limits `samples.calls`; `start` is by state."""

    criterion: Learnable
    epsilon: float | None = None
    delta: float = 0.05
    budget: int | None = None
    start: Floats | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.criterion, type):
            raise CertimdpError("Call the criterion, as in Average() or Discounted(0.95).")
        if not isinstance(self.criterion, Discounted | Average):
            raise CertimdpError(
                f"Samples can certify Discounted(gamma) or Average(), not {self.criterion!r}."
            )
        require_between("delta", self.delta, 0, 1)
        if self.epsilon is not None:
            require_between("epsilon", self.epsilon, 0)

    def reached(self, loss_bound: float) -> bool:
        """Whether a bound is within epsilon, or is 0 and so cannot be bettered."""
        return loss_bound <= (self.epsilon or 0)

    def check(self, problem: Problem) -> None:
        """Refuse a problem on which the question makes no sense."""
        refuse_maximising(problem.costs, self.criterion.minimize)
        if problem.episodic and isinstance(self.criterion, Average):
            raise CertimdpError(
                "Episodes end, so they have no long-run average reward. Use a discount, or make "
                "the simulator restart instead of terminating."
            )


@dataclass(frozen=True, eq=False)
class Advice:
    """A method's answer to the samples so far.

    Attributes:
        certificate: The method's policy, with what the counts prove about it.
        request: More calls for each pair. The loop trims it to the budget. None ends the run.
        forecast: The total calls at which the method expects to end, if it can tell.
        memory: Arrays that the method wants back next round. They are checkpointed.
        stall: If more samples would not help, the reason and what to change.
        details: A dataclass of whatever else the method reports, for `Result.details`.
    """

    certificate: Certificate
    request: Ints | None
    forecast: float | None = None
    memory: Memory = field(default_factory=dict)
    stall: str | None = None
    details: Any = None


class Method(ABC):
    """Immutable settings of a way to choose samples. A method never sees the simulator."""

    @abstractmethod
    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        """A pure function, so that a resumed run equals an unbroken one. Memory starts empty."""

    def need(self, task: Task, problem: Problem) -> int:
        """The calls that the method is sure to ask for. It refuses here a task it cannot do."""
        return 0

    def outlasts_budget(self) -> bool:
        """Whether its memory still holds when a run is resumed under another budget."""
        return False
