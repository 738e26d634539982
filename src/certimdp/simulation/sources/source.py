"""What every kind of simulator does for the loop: cut a request, and draw one batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from math import ceil, inf, isqrt
from typing import Any, ClassVar

import numpy as np

from certimdp.model.arrays import Floats, Ints, exact_sum
from certimdp.model.contradictions import checked_rewards
from certimdp.model.durations import checked_durations
from certimdp.model.problem import Problem
from certimdp.samples.batches import Batches
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.contents import Contents
from certimdp.simulation.checks.seeding import Ledger

Drawn = tuple[Ints, Floats, Floats | None]


@dataclass(eq=False)
class Shipped:
    """What an engine runs, and sends to its workers."""

    problem: Problem

    @property
    def code(self) -> object:
        """The user's functions, whose modules must go with it."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        """A copy builds its own caches."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(eq=False)
class Source(Shipped, ABC):
    """Draws samples of `problem`."""

    @property
    def generators(self) -> dict[str, Any]:
        """The random generators that the simulator carries, by name."""
        return {}

    @cached_property
    def ledger(self) -> Ledger:
        """The seeds that this copy of the simulator has set in its batches."""
        space = self.problem.space
        return Ledger(space.unlisted.max_states if space.unlisted else space.n_pairs)

    @property
    def digest(self) -> str:
        """Where the simulator is pure data: a name for that data."""
        return ""

    def require_limits(self) -> None:
        """Where the simulator is pure data: refuse limits that the data contradict."""

    @abstractmethod
    def cut(self, request: Ints, counts: Ints) -> Batches:
        """The batches of `request`, or of its start. `counts` are the calls made before it."""

    @abstractmethod
    def draw(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = inf
    ) -> Tally:
        """Loose cells from `sizes[k]` calls at each `pairs[k]`.

        Past the `deadline`, a time of day, it may begin no more calls. It drops none that it began.
        """


@dataclass(eq=False)
class StepSource(Source):
    """A source that runs the user's code.

    A round has a multiple of `SPLIT` batches, to keep workers busy. Batches grow as the square
    root of the round, so that both their overhead and the work that a kill can lose become
    an ever smaller share.
    """

    SPLIT: ClassVar[int] = 64
    GRAIN: ClassVar[int] = 2
    LARGEST: ClassVar[int] = 2**12

    step: Callable[..., Any]
    batch_size: int | None = None

    @property
    def code(self) -> object:
        return self.step

    @cached_property
    def generators(self) -> dict[str, Any]:
        return Contents(self.step).generators

    @abstractmethod
    def outcomes(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = inf
    ) -> Drawn:
        """The successor number, the reward and any duration of every call made, in order."""

    def cut(self, request: Ints, counts: Ints) -> Batches:
        calls = exact_sum(request)
        largest = min(self.GRAIN * isqrt(calls), self.LARGEST)
        size = ceil(calls / (self.SPLIT * ceil(calls / (self.SPLIT * largest))))
        return Batches.of_calls(request, counts, self.batch_size or size)

    def draw(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = inf
    ) -> Tally:
        successors, rewards, durations = self.outcomes(pairs, sizes, rng, deadline)
        if deadline < inf:
            pairs, sizes = first_calls(pairs, sizes, len(rewards))
        # One pair owns every call, through a stride of 0.
        alone = np.ndarray(len(rewards), pairs.dtype, pairs[:1].copy(), strides=(0,))
        owners = alone if len(pairs) == 1 else pairs.repeat(sizes)
        rewards = checked_rewards(self.problem, owners, successors, rewards)
        durations = checked_durations(self.problem, owners, durations)
        space = self.problem.space
        last = space.nowhere + 1 if self.problem.episodic else space.end
        return Tally.of_runs(pairs, sizes, successors, rewards, last, durations)


def first_calls(pairs: Ints, sizes: Ints, calls: int) -> tuple[Ints, Ints]:
    """The pairs and sizes of the first `calls` calls."""
    if calls == sizes.sum():
        return pairs, sizes
    sizes = np.diff(np.minimum(np.cumsum(sizes), calls), prepend=0)
    return pairs[sizes > 0], sizes[sizes > 0]
