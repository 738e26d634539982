"""Checks that `s` is the observation of a Gymnasium environment, and the whole of its state."""

from contextlib import suppress
from copy import deepcopy
from time import process_time
from typing import Any

import numpy as np

from certimdp.simulation.checks.generators import UnsoundSimulator, is_generator
from certimdp.simulation.execution.streams import borrowed_globals, reseed_globals, stream

PLAYED_STEPS, PLAYED_SECONDS = 2000, 1.0


def require_observed(env: Any, observation: Any) -> None:
    if type(same := env.s == observation) not in (bool, np.bool_) or not same:
        raise _not_the_state(env, f"`s` is {env.s!r:.80} where the observation is {observation!r}")


def require_whole_state(core: Any) -> None:
    """Play real episodes on a copy, then make the same steps in another order by setting `s`."""
    if type(core).__module__.startswith("gymnasium.envs.toy_text."):
        return
    try:
        one, two, other = (deepcopy(core) for _ in range(3))
    except Exception:
        return  # The checks of `learn` remain, as they do for whatever else is passed over here.
    with borrowed_globals(), suppress(NotImplementedError):
        steps = _play(one)
        own = any(is_generator(value) for key, value in vars(one).items() if key != "_np_random")
        if own or any(a != b for a, b in zip(steps, _play(two), strict=False)):
            return  # It has randomness of its own, so no step can be made again.
        other.reset(seed=0)
        for key in np.random.default_rng(0).permutation(len(steps)).tolist():
            other.s, action, outcome = steps[key]
            if _step(other, action, key)[0] != outcome:
                raise _not_the_state(
                    core,
                    f"from observation {steps[key][0]}, action {action} has another outcome in a "
                    "real episode than after setting `s`, on the same random numbers",
                )


def _play(env: Any) -> list[tuple[Any, int, tuple[Any, ...]]]:
    """The observation, action and outcome of each step of some episodes of random actions."""
    space, stop = env.action_space, process_time() + PLAYED_SECONDS
    actions = (space.start + np.random.default_rng(0).integers(space.n, size=PLAYED_STEPS)).tolist()
    steps, over = [], True
    for key, action in enumerate(actions):
        if over or key in (4, 16, 64, 256, 512):  # Episodes of all lengths, even if none ends.
            reseed_globals("reset", key)
            observation = env.reset(seed=key)[0]
        require_observed(env, observation)
        outcome, over = _step(env, action, key)
        steps.append((observation, action, outcome))
        observation = outcome[0]
        if process_time() > stop:
            break
    return steps


def _step(env: Any, action: int, key: int) -> tuple[tuple[Any, ...], bool]:
    """The outcome on the streams that `key` names, and whether the episode is over."""
    reseed_globals("step", key)
    env.np_random = stream("step", key)
    observation, reward, terminated, truncated, _ = env.step(action)
    return (None if terminated else observation, repr(reward)), terminated or truncated


class Unsettable(UnsoundSimulator):
    """The environment cannot be put into a chosen state, though it may still reset and step."""


def unsettable(reason: str) -> Unsettable:
    return Unsettable(
        f"{reason} To learn from reset and step alone, use Environment(env, reward_range=...). Or "
        "write a step function that sets the whole state, and pass it to Simulator."
    )


def _not_the_state(env: Any, evidence: str) -> UnsoundSimulator:
    return unsettable(
        f"Setting `s` does not put {type(env).__name__} into the state of that observation: "
        f"{evidence}."
    )
