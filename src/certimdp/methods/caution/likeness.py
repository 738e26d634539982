"""The ways in which two pairs can be alike, going by their labels alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.naming.labels import is_number
from certimdp.model.space import Space

CELLS = 2_000_000  # Of all tiles' matrices together, as long as a tile keeps its least length.
LENGTHS = 16, 200
REACH = 0.8  # States are near within this part of their range; for one action, within half of it.


@dataclass(frozen=True, eq=False)
class Likeness:
    """Pairs are compared within tiles, which are runs of pairs of one length.

    Attributes:
        size: The number of pairs.
        states, actions: Those of each pair, by tile. The last pair fills up the last tile.
        kinds: Equal for states whose labels differ in nothing but their numbers.
        places: Those numbers, scaled to run from 0 to 1 in each tile.
    """

    size: int
    states: Ints
    actions: Ints
    kinds: Ints
    places: Floats

    @classmethod
    def layouts(cls, space: Space) -> list[Self]:
        """That of the labels; and for whole numbers, those of a grid numbered row by row."""
        kinds, places = _coordinates(space)
        numbers, layouts = places[:, 0], [places]
        if places.shape[1] == 1 and np.array_equal(numbers, numbers.clip(0, 1e6).round()):
            size = int(numbers.max()) + 1
            widths = sorted(range(3, size // 3 + 1), key=lambda x: (size % x > 0, x + size / x))
            layouts += [np.transpose(np.divmod(numbers, width)) for width in widths[:2]]
        return [cls.of(space, kinds, each) for each in layouts]

    @classmethod
    def of(cls, space: Space, kinds: Ints, places: Floats) -> Self:
        tiles = -(-space.n_pairs // int(np.clip(CELLS / space.n_pairs, *LENGTHS)))
        pairs = np.arange(tiles * -(-space.n_pairs // tiles)).reshape(tiles, -1)
        pairs = pairs.clip(max=space.n_pairs - 1)
        states = space.state_of[pairs]
        places = places[states] - places[states].min(axis=1, keepdims=True)
        places /= places.max(axis=1, keepdims=True) + 1e-300
        return cls(space.n_pairs, states, space.action_ids[pairs], kinds[states], places)

    def kernels(self, tiles: Ints) -> Floats:
        """By tile and by way: the same pair, state or action; a near state; that and the action."""
        state, action, kind = (
            x[tiles, :, None] == x[tiles, None, :] for x in (self.states, self.actions, self.kinds)
        )
        places = self.places[tiles] / REACH
        halves = (places**2).sum(axis=2) / 2
        near = kind * np.exp(places @ places.swapaxes(1, 2) - halves[..., None] - halves[:, None])
        near *= places.any()
        return np.stack([state & action, state, action, near, near**4 * action], axis=1)


def _coordinates(space: Space) -> tuple[Ints, Floats]:
    if all(type(label) is int and abs(label) < 2**53 for label in space.states):
        return np.zeros(space.n_states, np.intp), np.array([*space.states], float)[:, None]
    parts = [label if isinstance(label, tuple) else (label,) for label in space.states]
    shapes: dict[tuple[Any, ...], int] = {}
    kinds, places = np.empty(len(parts), np.intp), np.zeros((len(parts), max(map(len, parts))))
    for state, own in enumerate(parts):
        shape = tuple(float if is_number(part) else part for part in own)
        kinds[state] = shapes.setdefault(shape, len(shapes))
        places[state, : len(own)] = [part if is_number(part) else 0 for part in own]
    return kinds, places
