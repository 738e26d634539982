"""Reading what `reset` and `step` return, and saying what is wrong with it."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from certimdp.model.naming.labels import Labels
from certimdp.model.naming.observations import readable
from certimdp.simulation.environments.spaces import BINNING
from certimdp.simulation.failures import not_flags

FINAL = "final_obs", "final_observation", "terminal_observation"


class Misreturn(Exception):
    """Its text goes on from "the environment"."""


def first_observation(returned: Any) -> Any:
    """The observation of a reset."""
    if type(returned) is tuple and len(returned) == 2 and isinstance(returned[1], Mapping | None):
        return returned[0]
    raise Misreturn(
        f"returned {returned!r:.200}. It must return (observation, info), where info is a dict."
    )


def misshapen(returned: Any) -> Misreturn:
    shape = "It must return (observation, reward, terminated, truncated, info)."
    if isinstance(returned, tuple | list) and len(returned) == 4:
        shape += (
            " The old `done` mixes two things. Set terminated only where the process ends and "
            "nothing more is earned, and truncated where it is cut off, as by a time limit."
        )
    return Misreturn(f"returned {returned!r:.200}. {shape}")


def last_observation(observation: Any, terminated: Any, truncated: Any, info: Any) -> Any:
    """Where an episode's last step led. One that resets itself then has that in its `info`."""
    for name, flag in ("terminated", terminated), ("truncated", truncated or False):
        if type(flag) is not bool and (np.asarray(flag, object).ndim or not_flags(flag)):
            raise Misreturn(f"returned {flag!r:.200} for {name}, which must be True or False.")
    if not info or not isinstance(info, Mapping):
        return observation
    if terminated and not truncated and info.get("TimeLimit.truncated"):
        raise Misreturn(
            "reported a time limit as terminated, which would mean that nothing more can be "
            "earned. Return it as truncated."
        )
    return next((info[key] for key in FINAL if key in info), observation)


def duration_in(info: Any) -> float:
    try:
        return float(info["duration"])
    except (LookupError, TypeError, ValueError):
        raise Misreturn(
            f"returned the info {info!r:.200}. With a duration_range, it must have the time that "
            "the step took, as a number under 'duration'."
        ) from None


def not_listed(label: Any, states: Labels) -> Misreturn:
    hint = f" If the observations are continuous, they cannot be used. {BINNING}"
    return Misreturn(
        f"returned the observation {label!r:.200}, which is not listed. Add it to states, or keep "
        f"the environment within {states}.{hint if _has_fraction(label) else ''}"
    )


def new_label(label: Any) -> Any:
    """A copy of a label that was not listed, which the environment cannot change."""
    if _has_fraction(label):
        raise Misreturn(
            f"returned the observation {label!r:.200}, which looks continuous. {BINNING} If the "
            "observations take only a few values, list those in states=, or number them."
        )
    if not _is_value(label):
        raise Misreturn(
            f"returned the observation {label!r:.200}, which cannot be compared by its value. "
            "Return a number, a string, or a tuple, array or dict of them."
        )
    return readable(deepcopy(label))


def _has_fraction(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_has_fraction, label))
    return isinstance(label, float) and not label.is_integer()


def _is_value(label: Any) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_value, label))
    hashing: Any = type(label).__hash__
    return label is None or hashing not in (None, object.__hash__)
