"""States of two parts, laid out as a map."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints
from certimdp.model.naming.labels import Labels, is_number
from certimdp.results.caption import Caption

MAX_CELLS_PER_STATE = 25


@dataclass(frozen=True, eq=False)
class Grid:
    """The states that have two parts: `states[i]` is `(xs[columns[i]], ys[rows[i]])`."""

    states: Ints
    xs: list[Any]
    ys: list[Any]
    columns: Ints
    rows: Ints
    parts: tuple[str, ...]

    @classmethod
    def of(cls, labels: Labels, parts: tuple[str, ...] = ()) -> Self | None:
        """None unless most states have two parts, and are neither a line nor a thin scatter."""
        points = {i: x for i, x in enumerate(labels) if isinstance(x, tuple) and len(x) == 2}
        if 2 * len(points) <= len(labels):
            return None
        (xs, columns), (ys, rows) = map(_axis, zip(*points.values(), strict=True))
        if min(len(xs), len(ys)) < 2 or len(xs) * len(ys) > MAX_CELLS_PER_STATE * len(points):
            return None
        parts = Caption(parts=parts).naming(labels).parts or ("first part", "second part")
        return cls(np.array(list(points)), xs, ys, columns, rows, parts)

    def image(self, by_state: NDArray[Any]) -> Floats:
        """A number per state, laid out on the grid. A cell with no state is NaN."""
        cells = np.full((len(self.ys), len(self.xs)), np.nan)
        cells[self.rows, self.columns] = by_state[self.states]
        return cells

    def frames(self, marked: NDArray[Any]) -> Floats:
        """For each marked state, the corners of a closed line just inside its cell."""
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * 0.43
        return np.c_[self.columns, self.rows][marked[self.states]][:, None] + corners


def _axis(parts: tuple[Any, ...]) -> tuple[list[Any], Ints]:
    """The distinct parts, with numbers in order and the rest as listed; and each part's place."""
    distinct = list(dict.fromkeys(parts))
    distinct = sorted(filter(is_number, distinct)) + [x for x in distinct if not is_number(x)]
    places = {part: place for place, part in enumerate(distinct)}
    return distinct, np.array([places[part] for part in parts])
