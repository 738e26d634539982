"""The rule's functions may depend on their arguments alone."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space
from certimdp.simulation.checks.contents import Contents
from certimdp.simulation.checks.generators import states_of
from certimdp.simulation.execution.streams import borrowed_globals, draw_globals, reseed_globals
from certimdp.simulation.failures import in_words

REPEATED = 20_000  # Cells tabulated a second time, to see that they come out the same.
NO_RANDOMNESS = (
    "It must depend on its arguments alone. Move every random part into the shock: a tuple "
    "holds several."
)


@contextmanager
def without_generators(function: Callable[..., Any], name: str) -> Iterator[None]:
    """Refuse a function that draws from a global generator, or from one that it carries."""
    carried = Contents(function).generators
    before = states_of(carried)
    with borrowed_globals():
        reseed_globals("transition")
        untouched = draw_globals()
        reseed_globals("transition")
        yield
        if draw_globals() != untouched or states_of(carried) != before:
            raise CertimdpError(f"{name} draws random numbers. {NO_RANDOMNESS}")


def keys_of(space: Space, depends_on: Callable[[Any, Any], Hashable] | None) -> tuple[Labels, Ints]:
    """The keys, and the number of each pair's."""
    keys: dict[Hashable, int] = {}
    if depends_on is None:
        return Labels(keys, "key"), np.zeros(space.n_pairs, np.int64)

    def number(pair: int) -> int:
        try:
            return keys.setdefault(depends_on(*space.labels(pair)), len(keys))
        except Exception as error:
            where = space.describe(pair)
            raise CertimdpError(f"At {where}, depends_on {in_words(error)}") from error

    number(0)  # Whatever compiling does is no part of the function.
    with without_generators(depends_on, "depends_on"):
        key_of = np.fromiter(map(number, range(space.n_pairs)), np.int64)
    for pair in range(space.n_pairs - 1, -1, -1 - space.n_pairs // REPEATED):
        if number(pair) != key_of[pair]:
            where = space.describe(pair)
            raise CertimdpError(f"At {where}, depends_on gave two different keys. {NO_RANDOMNESS}")
    return Labels(keys, "key"), key_of
