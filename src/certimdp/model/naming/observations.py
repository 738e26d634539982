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


class Items(tuple[Any, ...]):
    """The label of a dict. It equals the tuple of its items, and can be read as the dict can.

    So a user's function of the state may be written for the observation. Only iteration differs.
    """

    __slots__ = ()
    __hash__ = tuple.__hash__

    def items(self) -> list[Any]:
        return list(self)

    def keys(self) -> list[Any]:
        return [key for key, _ in self]

    def values(self) -> list[Any]:
        return [value for _, value in self]

    def get(self, key: Any, default: Any = None) -> Any:
        return dict(self.items()).get(key, default)

    def __getitem__(self, key: Any) -> Any:
        return dict(self.items())[key] if isinstance(key, str) else super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        return key in self.keys() if isinstance(key, str) else super().__contains__(key)

    def __eq__(self, other: object) -> bool:
        return super().__eq__(label_of(other) if isinstance(other, dict) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def readable(label: Any) -> Any:
    """An equal label, with `Items` wherever `label_of` may have made a tuple of a dict."""
    if type(label) is not tuple or tuple not in map(type, label):
        return label
    keyed = all(type(x) is tuple and len(x) == 2 and isinstance(x[0], str) for x in label)
    return (Items if keyed else tuple)(map(readable, label))
