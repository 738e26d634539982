"""What an environment says of itself in Gymnasium's terms. Nothing here imports Gymnasium."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

import numpy as np

from certimdp.model.errors import CertimdpError

MAX_LISTED = 1_000_000
BINNING = (
    "Binning them breaks the guarantee: where the process is within a bin depends on how it came "
    "there, so the outcomes from a bin have no one distribution, and a bound would be false. Use a "
    "model whose states are discrete in themselves."
)
_RUNNING = "scales by a running average, so that its outcomes depend on all earlier calls"
_WRAPPERS = {
    "NormalizeReward": _RUNNING,
    "NormalizeObservation": _RUNNING,
    "StickyAction": "repeats the last action, which the observation does not show",
    "DelayObservation": "shows an earlier state in place of the present one",
}


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and last the environment itself."""
    core = getattr(env, "unwrapped", env)
    while env is not core and "env" in getattr(env, "__dict__", ()):
        yield env
        env = env.env
    yield core


def require_fit(env: Any, listed: bool) -> None:
    """Refuse what cannot be one decision problem over its observations."""
    if hasattr(env, "num_envs"):
        raise CertimdpError(
            "This is a vector of environments. Pass a function that makes one of them, and run it "
            "with workers=N."
        )
    for name in (type(layer).__name__ for layer in layers(env)):
        if name == "DiscretizeObservation":
            raise CertimdpError(f"The wrapper {name} bins continuous observations. {BINNING}")
        if name in _WRAPPERS:
            raise CertimdpError(
                f"The wrapper {name} {_WRAPPERS[name]}. A bound would be false. Leave it out."
            )
    if not listed and is_continuous(space := getattr(env, "observation_space", None)):
        raise CertimdpError(
            f"The observations are continuous: {space!r:.200}. {BINNING} If they take only a few "
            "values, list those in states=."
        )


def known_memory(env: Any) -> str | None:
    """The state that one of Gymnasium's own environments is known to hide, and the remedy."""
    *_, core = layers(env)
    if not follows_seeds(env):
        return None
    if getattr(core, "fickle_passenger", False):
        return "whether the passenger will change destination. Make it with fickle_passenger=False"
    if getattr(core, "sab", False) or getattr(core, "natural", False):
        return (
            "whether a 21 is a natural, which pays more. Make it with sab=False and natural=False, "
            "as in gym:Blackjack-v1,sab=False"
        )
    return None


def follows_seeds(env: Any) -> bool:
    """Whether it is Gymnasium's own, and so goes on with its random numbers at a plain reset."""
    *_, core = layers(env)
    return type(core).__module__.startswith("gymnasium.envs.")


def is_continuous(space: Any) -> bool:
    if (parts := _parts(space)) is not None:
        return any(map(is_continuous, parts))
    return hasattr(space, "low") and np.dtype(getattr(space, "dtype", float)).kind == "f"


def values_in(space: Any) -> list[Any] | range | None:
    """Every member of a space, or None unless it is finite and has at most `MAX_LISTED`."""
    if (parts := _parts(space)) is not None:
        keys = list(space.spaces) if hasattr(space.spaces, "keys") else None
        if (rows := _product([values_in(part) for part in parts])) is None or keys is None:
            return rows
        return [dict(zip(keys, row, strict=True)) for row in rows]
    first = np.asarray(getattr(space, "start", 0))
    if hasattr(space, "nvec"):
        low, high = first + 0 * space.nvec, first + space.nvec - 1
    elif hasattr(space, "n") and not getattr(space, "shape", ()):
        return range(int(first), int(first + space.n)) if space.n <= MAX_LISTED else None
    elif hasattr(space, "n"):
        low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
    elif hasattr(space, "low") and not is_continuous(space):
        low, high = space.low, space.high
    else:
        return None
    ends = zip(low.ravel().tolist(), high.ravel().tolist(), strict=True)
    rows = _product([range(a, b + 1) if b - a < MAX_LISTED else None for a, b in ends])
    return rows and [np.array(row, space.dtype).reshape(low.shape) for row in rows]


def _parts(space: Any) -> list[Any] | None:
    """The parts of a Tuple or a Dict."""
    if (parts := getattr(space, "spaces", None)) is None:
        return None
    return list(parts.values() if hasattr(parts, "keys") else parts)


def _product(columns: list[Any]) -> list[Any] | None:
    if any(column is None for column in columns) or prod(map(len, columns)) > MAX_LISTED:
        return None
    return list(product(*columns))
