"""An environment's observations and actions as labels, which can be hashed and cannot change."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def label_of(observation: Any) -> Any:
    """Arrays and lists become tuples, and a mapping a tuple of (key, value) in order of key."""
    if isinstance(observation, np.ndarray | np.generic):
        observation = observation.tolist()
    if type(observation) in (tuple, list):
        return tuple([x if type(x) is int else label_of(x) for x in observation])
    if isinstance(observation, Mapping):
        return tuple([(key, label_of(observation[key])) for key in sorted(observation, key=str)])
    return observation
