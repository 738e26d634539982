"""A problem that comes both as a step function and as its exact model."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf, isfinite
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.space import Actions, Space

if TYPE_CHECKING:
    from certimdp.samples.samples import Samples
    from certimdp.simulation.simulator import Simulator

Outcome = tuple[Any, float, float]
MAX_OUTCOMES = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Example:
    """The arguments of a `Simulator`, and the distribution that its `step` draws from.

    `outcomes(state, action)` gives every (next state, probability, reward). A `baseline` is a
    policy that is usual for the problem.
    """

    step: Callable[[Any, Any, Generator], tuple[Any, float]]
    outcomes: Callable[[Any, Any], Iterable[Outcome]]
    states: Collection[Any]
    actions: Actions
    reward_range: tuple[float, float]
    baseline: Mapping[Any, Any] | None = None

    @classmethod
    def of_outcomes(
        cls,
        outcomes: Callable[[Any, Any], Iterable[Outcome]],
        states: Collection[Any],
        actions: Actions,
        reward_range: tuple[float, float],
    ) -> Self:
        """For a problem that is defined by its table: the step function draws from `outcomes`."""

        def step(state: Any, action: Any, rng: Generator) -> tuple[Any, float]:
            luck = rng.random()
            *others, last = outcomes(state, action)
            for successor, probability, reward in others:
                luck -= probability
                if luck < 0:
                    return successor, reward
            return last[0], last[2]

        return cls(step, outcomes, states, actions, reward_range)

    def simulator(self, **declarations: Any) -> "Simulator":
        """A simulator that calls the Python step function. `model().simulator()` is faster."""
        from certimdp.simulation.simulator import Simulator

        return Simulator(
            self.step,
            states=self.states,
            actions=self.actions,
            reward_range=self.reward_range,
            **declarations,
        )

    def model(self) -> MDP:
        """The exact model."""
        space = Space.of(self.states, self.actions)
        number = space.states.positions
        entries = (
            (pair, number[successor], probability, reward)
            for pair in range(space.n_pairs)
            for successor, probability, reward in self.outcomes(*space.labels(pair))
        )
        table = np.fromiter(entries, "i4, i4, f8, f8")
        return MDP.from_entries(space, table["f0"], table["f1"], table["f2"], table["f3"])

    def log(
        self, steps: int, *, seed: int | None = None, policy: Mapping[Any, Any] | None = None
    ) -> "Samples":
        """The samples of one trajectory from the first state.

        It follows `policy`, or else the baseline, or else takes its actions uniformly.
        """
        from certimdp.examples.walking import walk

        require_whole(1, steps=steps)
        return walk(self.model(), self.reward_range, policy or self.baseline, steps, seed)


def require_size(outcomes: int) -> None:
    """Refuse parameters that would make a model too large to build."""
    if outcomes > MAX_OUTCOMES:
        raise CertimdpError(
            f"These parameters make about {outcomes:,} outcomes, and an example can have "
            f"{MAX_OUTCOMES:,}. Make it smaller."
        )


def require_whole(least: int, **parameters: object) -> None:
    """Refuse a parameter that is not a whole number from `least` up."""
    for name, value in parameters.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise CertimdpError(f"{name} must be a whole number from {least} up, not {value!r}.")


def require_within(low: float, high: float = inf, /, **parameters: object) -> None:
    """Refuse a parameter that is not a finite number from `low` to `high`."""
    for name, value in parameters.items():
        if not (isinstance(value, Real) and isfinite(value) and low <= float(value) <= high):
            allowed = f"from {low:g} up" if high == inf else f"from {low:g} to {high:g}"
            raise CertimdpError(f"{name} must be a number {allowed}, not {value!r}.")
