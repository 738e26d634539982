"""Declarations that limit a pair's outcomes without naming them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space

NAMES = "min_probability", "max_successors", "deterministic"
SLACK = 1 + 1e-6  # A probability of 1/3 may be written as 0.3333334.
_WANTED = "above 0 and at most 1", "a whole number from 1 up", "True or False"


@dataclass(frozen=True, eq=False)
class Limits:
    """An entry for each pair, in which 0 declares nothing. All terminations are one successor."""

    min_probability: Floats
    max_successors: Ints
    deterministic: Bools

    @classmethod
    def of(cls, space: Space, given: Mapping[str, Any], known: Bools) -> Self | None:
        """From numbers, or functions of the state and the action. A `known` pair has no limit."""
        least, most, sure = (_by_pair(space, name, given.get(name)) * ~known for name in NAMES)
        if not (least.any() or most.any() or sure.any()):
            return None
        return cls(least, most.clip(0, 2**62).astype(np.int64), sure > 0)

    @property
    def room(self) -> Floats:
        """The most successors that each pair can have, by all three."""
        with np.errstate(divide="ignore", over="ignore"):
            room = np.floor(SLACK / self.min_probability)
        room = np.where(self.max_successors > 0, np.minimum(room, self.max_successors), room)
        return np.where(self.deterministic, 1, room)

    def statements(self) -> Iterator[str]:
        """The limits in words, for the list of assumptions."""
        for values, words in (
            (self.min_probability, "each possible successor has a probability of at least {}"),
            (self.max_successors, "the number of possible successors is at most {}"),
            (self.deterministic, "the step is deterministic: one successor and one reward"),
        ):
            if len(own := values[values > 0].astype(float)):
                where = f"{len(own):,} of the {len(values):,} pairs"
                low, high = f"{own.min():g}", f"{own.max():g}"
                limit = low if low == high else f"what was declared for it ({low} to {high})"
                yield f"At {'every pair' if values.all() else where}, {words.format(limit)}."


@contextmanager
def declaring(space: Space, pair: int) -> Iterator[None]:
    """Name the pair in any error from what the user declares for it."""
    try:
        yield
    except Exception as error:
        own = isinstance(error, CertimdpError)
        raise CertimdpError(
            f"In the declarations for {space.describe(pair)}: {error if own else repr(error)}"
        ) from (None if own else error)


def _by_pair(space: Space, name: str, given: Any) -> Floats:
    if not callable(given):
        return np.full(space.n_pairs, limit_of(name, given))
    values = np.empty(space.n_pairs)
    for pair in range(space.n_pairs):
        with declaring(space, pair):
            values[pair] = limit_of(name, given(*space.labels(pair)))
    return values


def limit_of(name: str, value: Any) -> float:
    flag = isinstance(value, bool | np.bool_)
    if value is None or (flag and name == "deterministic"):
        return float(value or 0)
    if isinstance(value, Real) and not flag:
        number = float(value)
        if name == "min_probability" and 0 < number <= 1:
            return number
        if name == "max_successors" and number >= 1 and number.is_integer():
            return number
    raise CertimdpError(f"{name} must be {_WANTED[NAMES.index(name)]}, not {value!r}.")
