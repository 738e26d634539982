"""The order in which a report shows the states."""

from contextlib import suppress

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.space import Space


def shown_order(space: Space) -> Ints:
    """State numbers: as listed, or else sorted if they can be, since discovery is by chance."""
    if space.unlisted:
        with suppress(TypeError):
            return np.array(sorted(range(space.n_states), key=space.states.__getitem__), np.int64)
    return np.arange(space.n_states)
