"""Incomplete LU factors of a chain, in bounded room and time."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats
from certimdp.planning.iteration.elimination import factor, substitute
from certimdp.planning.iteration.rows import Rows

EXACT_STATES = 150  # Up to here, exact elimination costs less than iterating.
SPARE_FILL = 30_000_000  # Entries that the factors may hold beyond a few times the chain's own.
WORK_PER_ENTRY = 150


class Factors:
    """An approximate inverse of `I - (1 - leak) P`, for whatever `chain` holds at `update`."""

    def __init__(self, chain: Rows) -> None:
        self.chain, size = chain, chain.n_states
        self.most_room = min(size * size, 3 * chain.n_entries + min(SPARE_FILL, 1000 * size))
        self.scales, self.least_drop = np.empty(size), 0.0
        self.scratch = np.empty((2, size + 1)), np.empty((4, size + 1), np.uint32)
        self._make_room(2 * chain.n_entries + EXACT_STATES**2)

    def _make_room(self, entries: int) -> None:
        room = min(entries, self.most_room)
        self.steps = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room)

    def update(self, leak: float, drop: float, lump: bool = False) -> None:
        """Factor anew, dropping more than asked if the fill would pass the limits."""
        while True:
            drop, room = max(drop, self.least_drop), len(self.steps[0])
            # With no fill at all the factors fit, and the work cannot be cut any further.
            budget = WORK_PER_ENTRY * room if drop < inf else 2**62
            arguments = *self.chain.entries, leak, drop, lump, budget, self.scales
            front, back = factor(*arguments, *self.steps, *self.scratch)
            if front >= 0:
                break
            if room < self.most_room:
                self._make_room(4 * room)
            else:
                self.least_drop = max(10 * drop, 1e-6) if drop < 1e3 else inf
        heads, tails, weights = self.steps
        self.forward = heads[:front], tails[:front], weights[:front]
        self.backward = heads[back:], tails[back:], weights[back:]

    def solve(self, right: Floats, out: Floats) -> Floats:
        np.multiply(right, self.scales, out=out)
        substitute(*self.forward, out)
        substitute(*self.backward, out)
        return out

    def transposed(self) -> Callable[[Floats], Floats]:
        """The solver of the transposed system: the same steps, last first and turned round."""
        parts: Any = zip(self.forward, self.backward, strict=True)
        heads, tails, weights = (np.concatenate(part)[::-1].copy() for part in parts)

        def solve(right: Floats) -> Floats:
            out = right.copy()
            substitute(tails, heads, weights, out)
            return out * self.scales

        return solve
