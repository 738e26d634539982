"""Which rows of which episodes a log held, so that no sum of logs counts one twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError


@dataclass(frozen=True, eq=False)
class Spans:
    """For each episode: a hash of its id, and its first and its last step or time."""

    episodes: NDArray[np.uint64]
    first: Floats
    last: Floats

    @classmethod
    def of(cls, kind: str, labels: Sequence[Any], ids: Ints, keys: Floats | None) -> Self:
        """From each row's episode and key. With no keys, an episode is held whole."""
        from pandas.util import hash_array

        episodes = hash_array(np.array([f"{kind} {x}" for x in labels], object), categorize=False)
        first, last = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
        if keys is None:
            return cls(episodes, last, first)
        starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
        np.minimum.at(first, ids[starts], np.minimum.reduceat(keys, starts))
        np.maximum.at(last, ids[starts], np.maximum.reduceat(keys, starts))
        return cls(episodes, first, last)


def joined(one: Spans | None, other: Spans | None) -> Spans | None:
    """The spans of a sum of samples, which must not overlap."""
    if one is None or other is None:
        return one or other
    episodes = np.append(one.episodes, other.episodes)
    first, last = np.append(one.first, other.first), np.append(one.last, other.last)
    order = np.lexsort((first, episodes))
    episodes, first, last = episodes[order], first[order], last[order]
    if (shared := (episodes[1:] == episodes[:-1]) & (first[1:] <= last[:-1])).any():
        raise CertimdpError(
            f"Both logs hold the same steps or times of {shared.sum():,} episode(s), so their sum "
            "may count rows twice. Read them as one log, with read_samples([first, second]), which "
            "counts a repeated row once. If they are different runs that reuse their ids, read "
            "them with separate=True."
        )
    return Spans(episodes, first, last)
