"""Playing one leg of a journey on one copy of an environment."""

from array import array
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from math import inf
from time import time
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.observations import label_of
from certimdp.simulation.environments import returns
from certimdp.simulation.environments.returns import Misreturn
from certimdp.simulation.environments.seeds import Seeds
from certimdp.simulation.execution.streams import stream
from certimdp.simulation.failures import SimulatorError, in_words
from certimdp.simulation.sources.source import Shipped

RESET = -1  # The choice that is no action.
NOWHERE, STRAY = 0, 1  # A leg's numbers for a termination in no state, and in an unlisted one.


@dataclass(frozen=True, eq=False)
class Order:
    """A leg of `calls` calls, on the streams named by `key`.

    Attributes:
        menus: By the name of a state, the running sums of its actions' chances. What they leave
            of 1 goes to a reset. Any other state plays its actions equally often.
        goes_on: Whether to go on from where the copy is. If not, the first call is a reset.
        draws: The numbers in [0, 1) that make the choices, if they are not to be random.
        deadline: The time of day, in seconds, after which no call begins.
    """

    key: tuple[int, ...]
    calls: int
    menus: Mapping[Hashable, list[float]]
    goes_on: bool = False
    draws: Floats | None = None
    deadline: float = inf


@dataclass(frozen=True, eq=False)
class Leg:
    """What happened, call by call. A state's number in a leg is its place in `names`.

    Attributes:
        names: Each state's number if states are listed, and otherwise its label.
        actions: If a function gives them, those that it gave here in each state that was left.
        first, age: The state in which the leg began, and the steps that its episode had had.
        choices: `RESET`, or the action's place in its state. A call that failed has only this.
        terminated, truncated: The calls that ended an episode.
        marks, copy: See `Seeds`. `fresh` says that this was the copy's first leg.
        cut: Whether the deadline ended it early.
    """

    key: tuple[int, ...]
    names: list[Any]
    actions: dict[int, list[Any]]
    first: int
    age: int
    choices: Ints
    seen: Ints
    rewards: Floats
    durations: Floats | None
    terminated: list[int]
    truncated: list[int]
    marks: Counter[Hashable]
    copy: str
    fresh: bool
    cut: bool
    error: CertimdpError | None


@dataclass(eq=False)
class Walker(Shipped):
    """What travels to a worker, and there makes its own environment.

    Attributes:
        raw: What `step` takes for an action, where that is not its label.
    """

    make: Callable[[], Any]
    raw: Mapping[Any, Any]
    place: tuple[Any, int] | None = None  # Where its last leg ended: the label, and the age.

    @property
    def code(self) -> object:
        unlisted = self.problem.space.unlisted
        return self.make, unlisted and unlisted.functions

    def actions(self, label: Any) -> list[Any]:
        space = self.problem.space
        if space.unlisted:
            return list(space.unlisted.actions_in(label))
        return space.actions_in(space.state(label))

    @cached_property
    def seeds(self) -> Seeds:
        return Seeds(self.make())

    @cached_property
    def step(self) -> Callable[[Any], Any]:
        """The environment's own. It may change an array in place, so it is given a copy."""
        step: Callable[[Any], Any] = self.seeds.env.step
        if all(isinstance(x, int | float | str | np.generic) for x in self.raw.values()):
            return step
        return lambda x: step(x.copy() if isinstance(x, np.ndarray) else deepcopy(x))


def walk(walker: Walker, order: Order) -> Leg:
    """Nothing here waits on an outcome to stop, so the calls begun are all kept."""
    seeds = walker.seeds
    place, walker.place = walker.place if order.goes_on else None, None
    record = _Record(walker, order.menus)
    first, age = (record.number(place[0]), place[1]) if place else (-1, 0)
    draws = stream("choices", *order.key).random(order.calls)
    error = None
    with seeds.leg(order.key):
        try:
            here = record.play(first, draws if order.draws is None else order.draws, order.deadline)
        except Exception as raised:
            error = record.complaint(first, raised)
        else:
            resets = [at for at, choice in enumerate(record.choices) if choice == RESET][-1:]
            steps = len(record.seen) + (-resets[0] - 1 if resets else age)
            walker.place = None if here < 0 else (record.labels[here], steps)
    size = len(record.seen)
    return Leg(
        order.key,
        record.names,
        record.actions,
        first,
        age,
        np.array(record.choices, np.int64),
        np.array(record.seen, np.int64),
        np.array(record.rewards)[:size],
        np.array(record.durations)[:size] if walker.problem.duration_range else None,
        [at for at in record.terminated if at < size],
        [at for at in record.truncated if at < size],
        seeds.marks,
        seeds.copy,
        seeds.legs == 1,
        error is None and time() >= order.deadline,
        error,
    )


class _Record:
    """A leg as it is played. Each observation is numbered at once, so it may be reused."""

    def __init__(self, walker: Walker, menus: Mapping[Hashable, list[float]]) -> None:
        self.walker, self.menus = walker, menus
        self.names: list[Any] = [None, None]
        self.labels: list[Any] = [None, None]
        self.options: list[tuple[list[float], list[Any]] | None] = [None, None]
        self.numbers: dict[Any, int] = {}
        self.actions: dict[int, list[Any]] = {}
        self.choices, self.seen = list[int](), list[int]()
        self.terminated, self.truncated = list[int](), list[int]()
        self.rewards, self.durations = array("d"), array("d")

    def play(self, here: int, draws: Floats, deadline: float) -> int:
        """Returns the state reached, or -1 if the episode is over."""
        problem, seeds = self.walker.problem, self.walker.seeds
        step, numbers, options = self.walker.step, self.numbers, self.options
        choose, see, pay = self.choices.append, self.seen.append, self.rewards.append
        paid, timed = problem.rewarded, problem.duration_range is not None
        low, high = problem.reward_range
        low, high = low - 1e-9 * (abs(low) + abs(high)), high + 1e-9 * (abs(low) + abs(high))
        for draw in draws.tolist():
            if time() >= deadline:
                break
            if here >= 0:
                sums, actions = options[here] or self._options(here)
            if here < 0 or (choice := bisect(sums, draw)) == len(actions):
                choose(RESET)
                observation, reward = returns.first_observation(seeds.reset()), 0.0
                terminated = truncated = False
                if timed:
                    self.durations.append(0)
            else:
                choose(choice)
                returned = step(actions[choice])
                try:
                    observation, reward, terminated, truncated, info = returned
                    ends = bool(terminated or truncated)
                except (TypeError, ValueError):
                    raise returns.misshapen(returned) from None
                if timed:
                    self.durations.append(returns.duration_in(info))
                if ends:
                    observation = returns.last_observation(observation, terminated, truncated, info)
                    (self.terminated if terminated else self.truncated).append(len(self.seen))
            try:
                pay(reward if paid else 0.0)
            except (TypeError, ValueError, OverflowError):
                raise Misreturn(
                    f"returned the reward {reward!r:.200}. It must be a number."
                ) from None
            try:
                here = numbers[observation]
            except (KeyError, TypeError):
                here = self._landing(observation) if terminated else self.number(observation)
            see(here)
            if terminated or truncated:
                here = -1
            if paid and not low <= reward <= high and self.choices[-1] != RESET:
                return -1  # The run will end on it, so no more calls are paid for.
        return here

    def number(self, observation: Any) -> int:
        label = label_of(observation)
        try:
            return self.numbers[label]
        except (KeyError, TypeError):
            pass
        if self.walker.problem.space.unlisted is None:
            states = self.walker.problem.space.states
            if (name := states.find(label)) is None:
                raise returns.not_listed(label, states)
            label = states[name]
        else:
            name = label = returns.new_label(label)
        self.numbers[label] = len(self.names)
        self.names.append(name)
        self.labels.append(label)
        self.options.append(None)
        return self.numbers[label]

    def _landing(self, observation: Any) -> int:
        try:
            return self.number(observation) if observation is not None else NOWHERE
        except Misreturn:
            return STRAY

    def _options(self, state: int) -> tuple[list[float], list[Any]]:
        raw, labels = self.walker.raw, self.walker.actions(self.labels[state])
        if (unlisted := self.walker.problem.space.unlisted) and "actions" in unlisted.by_state:
            self.actions[state] = labels
        even = [(k + 1) / len(labels) for k in range(len(labels))]
        found = self.menus.get(self.names[state], even), [raw.get(x, x) for x in labels]
        self.options[state] = found
        return found

    def complaint(self, first: int, error: Exception) -> CertimdpError:
        if len(self.choices) == len(self.seen):  # No call was being made.
            if isinstance(error, CertimdpError):
                return error
            raise error
        where = "In reset"
        if (choice := self.choices[-1]) != RESET:
            state = self.labels[here := self.seen[-1] if self.seen else first]
            actions = self.actions.get(here) or self.walker.actions(state)
            where = f"At state {state!r}, action {actions[choice]!r}"
        own = isinstance(error, Misreturn)
        failure = SimulatorError(f"{where}, the environment {error if own else in_words(error)}")
        failure.__cause__ = None if own else error
        return failure
