"""A decision problem that is known through `reset` and `step` alone."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

from certimdp.model.criteria import Average
from certimdp.model.declarations import Declarations, problem_of
from certimdp.model.errors import CertimdpError, as_whole
from certimdp.model.naming.labels import Labels, ordered
from certimdp.model.naming.observations import label_of, readable
from certimdp.model.problem import Problem
from certimdp.model.space import Actions
from certimdp.simulation.environments.spaces import is_continuous, require_fit, values_in
from certimdp.simulation.environments.walker import Walker

OBSERVED = (
    "The observation is the whole state, every reset is a fresh draw from one distribution, and no "
    "two episodes or copies share random numbers. Tests can refute this, but not prove it."
)


class Environment:
    """A simulator that cannot be put into a state, so that `learn` must travel to each one.

    Args:
        env: Anything with Gymnasium's `reset(seed=...)`, which returns `(observation, info)`, and
            `step(action)`, which returns `(observation, reward, terminated, truncated, info)`.
            Or a function that makes one, as workers need. The observation is the state. An array
            stands for the tuple of its entries, and a dict for that of its sorted items, which
            your functions can read by key.
        states: Every state. By default they are found on the way; `Average` needs them all, and
            takes them from a finite `observation_space`.
        actions: The actions, or a function from a state to its actions. By default, those of the
            `action_space`.
        reward_range: `(low, high)`, holding every reward that can ever occur. Without it the
            rewards are ignored, which only `Reachability` allows.
        episodic: Whether an episode can terminate. By default it can, except under `Average`.
        batch_size: The calls in one leg, which is the least that a worker takes on and that a
            checkpoint keeps. Except under `Average`, each begins with a reset. By default it
            grows with the run.
        fallback: Without `states`, the action in a state never met, or a function that gives it.
        max_states: Without `states`, the most to meet before the run stops.
        declarations: As for `Simulator`. With a `duration_range`, `info["duration"]` is the time
            that a step took.
    """

    def __init__(
        self,
        env: Any,
        *,
        states: Iterable[Any] | None = None,
        actions: Actions | None = None,
        reward_range: tuple[float, float] | None = None,
        episodic: bool | None = None,
        batch_size: int | None = None,
        fallback: Any = None,
        max_states: int | None = None,
        **declarations: Unpack[Declarations],
    ) -> None:
        self.make = env if callable(env) and (isinstance(env, type) or not _fits(env)) else None
        self.env = env if self.make is None else self.make()
        if not _fits(self.env):
            raise CertimdpError(
                "An Environment needs an object with reset and step, or a function that makes "
                f"one, not {self.env!r:.200}. A step function goes in a Simulator."
            )
        require_fit(self.env, listed=states is not None)
        self.batch_size = None if batch_size is None else as_whole("batch_size", batch_size, 2)
        self._raw: dict[Hashable, Any] = {}
        self._episodic = episodic
        self._declare = partial(
            problem_of, actions=self._actions(actions), reward_range=reward_range, **declarations
        )

        self.problem: Problem = self._problem(states, episodic is None or episodic).choosing(
            fallback, max_states
        )

    def _actions(self, given: Any) -> Any:
        if given is None:
            space = getattr(self.env, "action_space", None)
            if (given := values_in(space)) is None:
                why = "continuous" if is_continuous(space) else "missing, or too large to list"
                raise CertimdpError(f"The action_space is {why}. Give the actions in actions=.")
        if callable(given) or isinstance(given, Mapping | range) or not isinstance(given, Iterable):
            return given
        given = list(ordered(given))
        labels = [label_of(action) for action in given]
        self._raw = dict(zip(labels, given, strict=True))
        return labels

    def _problem(self, states: Any, episodic: bool) -> Problem:
        if isinstance(states, Iterable) and not isinstance(states, range):
            states = (readable(label_of(state)) for state in ordered(states))
        problem = self._declare(states=states, episodic=episodic)
        return replace(problem, travels=True, notes=(OBSERVED,))

    def suited_to(self, criterion: object) -> Self:
        """With the defaults that depend on the criterion."""
        problem = self.problem
        states: Any = values_in(getattr(self.env, "observation_space", None))
        lists = problem.space.unlisted is not None and states is not None
        if not isinstance(criterion, Average) or not (lists or self._episodic is None):
            return self
        suited = copy(self)
        suited._episodic = bool(self._episodic)
        if problem.space.unlisted is None:
            states = problem.space.states.items
        if states is None:
            suited.problem = replace(problem, episodic=suited._episodic)
        else:
            suited.problem = self._problem(states, suited._episodic)
        return suited

    def walker(self, copies: bool) -> Walker:
        """What plays it: here, or if `copies` are needed, on each worker."""
        if copies and self.make is None:
            raise CertimdpError(
                "Each worker needs an environment of its own. Pass a function that makes one, as "
                "in Environment(lambda: gymnasium.make(...)), or run without workers."
            )
        make = self.make if self.make and copies else partial(_same, self.env)
        return Walker(self.problem, make, self._raw)

    @property
    def states(self) -> Labels:
        return self.problem.space.states

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.problem.reward_range

    def __repr__(self) -> str:
        space = self.problem.space
        size = "states not listed" if space.unlisted else f"{space.n_states:,} states"
        return f"<Environment: {type(getattr(self.env, 'unwrapped', self.env)).__name__}, {size}>"


def _fits(env: Any) -> bool:
    return all(callable(getattr(env, name, None)) for name in ("reset", "step"))


def _same(env: Any) -> Any:
    return env
