"""Gymnasium environments with a finite state that can be set, such as the toy-text ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.simulation.checks.settable import require_observed, require_whole_state, unsettable
from certimdp.simulation.environments.spaces import BINNING, is_continuous
from certimdp.simulation.simulator import Simulator

# These wrap episodes or watch them, and leave each step's outcome as it is.
_HARMLESS_WRAPPERS = {
    "Autoreset", "HumanRendering", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics",
    "RecordVideo", "RenderCollection", "TimeLimit",
}  # fmt: skip


def make(name: str, **parameters: Any) -> Any:
    """`gymnasium.make`, with errors that say what to change."""
    try:
        import gymnasium
    except ImportError:
        raise CertimdpError("This needs Gymnasium: pip install 'certimdp[gymnasium]'.") from None
    try:
        return gymnasium.make(name, **parameters)
    except Exception as error:
        raise CertimdpError(f"Gymnasium cannot make {name!r}: {error}") from error


def table_of(env: Any) -> MDP:
    """The model in the environment's table `P`. Termination belongs to the transition."""
    core = _core(env)
    if not hasattr(core, "P"):
        raise CertimdpError(
            f"{type(core).__name__} has no transition table P. Learn from "
            "Simulator.from_gymnasium(env, reward_range=...) or Environment(env, ...) instead."
        )
    mdp = MDP.from_rows(_rows(core))
    weights = getattr(core, "initial_state_distrib", None)
    if weights is None:
        return mdp
    states = _values(core.observation_space)
    return replace(mdp, start={states[i]: float(weights[i]) for i in np.flatnonzero(weights)})


def gymnasium_simulator(
    env: Any,
    reward_range: tuple[float, float] | None = None,
    episodic: bool | None = None,
    **options: Any,
) -> Simulator:
    """A simulator that sets the environment's state `s` and calls its own `step`.

    The table, where there is one, gives only the reward range and whether episodes end.
    """
    core = _core(env)
    if not hasattr(core, "s"):
        core.reset(seed=0)
    if not hasattr(core, "s"):
        raise unsettable(
            f"{type(core).__name__} does not keep its state in `s`, so it cannot be put into a "
            "chosen state."
        )
    require_whole_state(core)
    rows = list(_rows(core)) if hasattr(core, "P") else []
    if reward_range is None:
        if not rows:
            raise CertimdpError(f"{type(core).__name__} has no table P. Give its reward_range.")
        reward_range = min(row[4] for row in rows), max(row[4] for row in rows)
    if episodic is None:
        episodic = not rows or any(row[5] for row in rows)
    return Simulator(
        _Stepper(core, episodic).step,
        states=_values(core.observation_space),
        actions=_values(core.action_space),
        reward_range=reward_range,
        episodic=episodic,
        **options,
    )


@dataclass
class _Stepper:
    env: Any
    episodic: bool

    def step(self, state: int, action: int, rng: np.random.Generator) -> tuple[Any, ...]:
        env = self.env
        env.s, env.np_random = state, rng
        successor, reward, terminated, _, _ = env.step(action)
        if not terminated:
            require_observed(env, successor)
        return (
            (successor, reward, terminated) if self.episodic or terminated else (successor, reward)
        )


def _core(env: Any) -> Any:
    """The environment beneath its wrappers, provided that it is the same decision problem."""
    if not hasattr(env, "unwrapped"):
        raise CertimdpError(f"Pass an environment from gymnasium.make, not {env!r}.")
    core = env.unwrapped
    while env is not core:
        if type(env).__name__ not in _HARMLESS_WRAPPERS:
            raise unsettable(
                f"The wrapper {type(env).__name__} may change actions, states or rewards, and "
                "would be bypassed. If that is what you want, pass env.unwrapped."
            )
        env = env.env
    for name, space in ("observations", core.observation_space), ("actions", core.action_space):
        if type(space).__name__ != "Discrete":
            kind = f"The {name} of {type(core).__name__} are {type(space).__name__}, not Discrete."
            if space is core.observation_space and is_continuous(space):
                raise CertimdpError(f"{kind} They are continuous. {BINNING}")
            raise unsettable(kind)
    if getattr(core, "fickle_passenger", False):
        raise CertimdpError(
            "A fickle passenger is hidden state, so this Taxi is no MDP over its observations. "
            "Make it with fickle_passenger=False."
        )
    return core


def _values(space: Any) -> range:
    return range(int(space.start), int(space.start + space.n))


def _rows(core: Any) -> Iterator[tuple[int, int, int, float, float, bool]]:
    for state in _values(core.observation_space):
        for action in _values(core.action_space):
            for probability, successor, reward, ended in core.P[state][action]:
                yield state, action, int(successor), probability, float(reward), bool(ended)
