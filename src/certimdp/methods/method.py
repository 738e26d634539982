"""What the loop asks of a method, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

from certimdp.certificate.certificate import Certificate
from certimdp.methods.task import (
    Task,
)
from certimdp.methods.trend import Trend
from certimdp.model.arrays import Floats, Ints
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage

Memory = Mapping[str, NDArray[Any]]


class Details:
    """The base of whatever else a method reports. Each method has a dataclass of its own."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class SavedDetails(SimpleNamespace, Details):
    """Details from a saved result: the same attribute names, with JSON's lists and dicts."""


@dataclass(frozen=True, eq=False)
class Advice:
    """A method's answer to the samples so far.

    Attributes:
        certificate: The method's policy, with what the counts prove about it.
        request: More calls for each pair. The loop trims it to the budget. None ends the run.
        forecast: The total calls at which the method expects to end, if it can tell.
        memory: Arrays that the method wants back next round. They are checkpointed.
        stall: If more samples would not help, the reason and what to change. Beside a request, it
            is a suspicion that the request looks into.
        details: Whatever else the method reports, for `Result.details`.
        stage: A commitment that begins with this request.
        wanted: For a journey, the calls in all that each pair is worth, even if it has had more.
        forecast_range: The loop fills this in, from `Method.forecast_range`.
    """

    certificate: Certificate
    request: Ints | None
    forecast: float | None = None
    memory: Memory = field(default_factory=dict)
    stall: str | None = None
    details: Details | None = None
    stage: Stage | None = None
    wanted: Floats | None = None
    forecast_range: tuple[float, float] | None = None


class Method(ABC):
    """Immutable settings of a way to choose samples. A method never sees the simulator."""

    TAKES_SHOCKS: ClassVar[bool] = False  # Whether it can ask for draws of a shock.
    TRAVELS: ClassVar[bool] = False  # Whether it can do with other calls than it asked for.
    # Whether a time limit may shorten any of its requests, and change its budget between rounds.
    FOLLOWS_CLOCK: ClassVar[bool] = False

    @abstractmethod
    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        """A pure function, so that a resumed run equals an unbroken one. Memory starts empty."""

    def need(self, task: Task, problem: Problem) -> int:
        """The calls that the method is sure to ask for. It refuses here a task it cannot do."""
        return 0

    def forecast_range(self, trend: Trend) -> tuple[float, float] | None:
        """(low, high) on the calls in all that the aim will take, if the method can tell."""
        return None

    def outlasts_budget(self) -> bool:
        """Whether its memory still holds when a run is resumed under another budget."""
        return False
