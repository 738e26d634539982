"""The numbers behind the report's plots and tables. Nothing here draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints, row_argmax, row_sums
from certimdp.model.naming.labels import Labels, is_number
from certimdp.report.shocks import informing
from certimdp.results.result import Result, Round

MAX_CELLS_PER_STATE = 25


@dataclass(frozen=True, eq=False)
class Grid:
    """The states that are pairs of numbers: `states[i]` is `(xs[columns[i]], ys[rows[i]])`."""

    states: Ints
    xs: Floats
    ys: Floats
    columns: Ints
    rows: Ints

    @classmethod
    def of(cls, labels: Labels) -> Self | None:
        """None unless most states are such pairs, and they are not a thin scatter."""
        points = {
            number: label
            for number, label in enumerate(labels)
            if isinstance(label, tuple) and len(label) == 2 and all(map(is_number, label))
        }
        if 2 * len(points) <= len(labels):
            return None
        first, second = np.array(list(points.values()), float).T
        xs, columns = np.unique(first, return_inverse=True)
        ys, rows = np.unique(second, return_inverse=True)
        if len(xs) * len(ys) > MAX_CELLS_PER_STATE * len(points):
            return None
        return cls(np.array(list(points)), xs, ys, columns, rows)

    def image(self, by_state: NDArray[Any]) -> Floats:
        """A number per state, laid out on the grid. A cell with no state is NaN."""
        cells = np.full((len(self.ys), len(self.xs)), np.nan)
        cells[self.rows, self.columns] = by_state[self.states]
        return cells


def chosen_actions(result: Result, limit: int) -> tuple[list[Any], Ints]:
    """The `limit` most used actions, and each state's place among them, or else `limit`.

    A schedule has a row of places for each step.
    """
    space = result.samples.space
    ids = space.action_ids[result.certificate.plays(space.offsets)]
    common = np.sort(
        np.argsort(-np.bincount(ids.ravel(), minlength=len(space.actions)), kind="stable")[:limit]
    )
    places = np.full(len(space.actions), limit)
    places[common] = np.arange(len(common))
    return [space.actions[i] for i in common.tolist()], places[ids]


def calls_by_state(result: Result) -> tuple[Floats, Floats]:
    """The calls spent in each state on what the policy plays, at any step, and on the rest."""
    counts, offsets = result.samples.counts.astype(float), result.samples.space.offsets
    played = np.bincount(result.certificate.plays(offsets).ravel(), minlength=len(counts)) > 0
    return row_sums(offsets, counts * played), row_sums(offsets, counts * ~played)


def samples_by_state(result: "Result") -> NDArray[Any]:
    """Exact counts of the samples in each state, or of the draws behind the policy's action."""
    if result.samples.problem.rule:
        return informing(result.samples)[np.atleast_2d(result.certificate.pairs)[0]]
    return np.add.reduceat(result.samples.counts.astype(object), result.samples.space.offsets[:-1])


def runs(size: int, most: int) -> Ints:
    """The edges of at most `most` runs of states, nearly equal in length."""
    return np.unique(np.linspace(0, size, most + 1).astype(int))


def means(edges: Ints, by_state: NDArray[Any]) -> Floats:
    """The mean over each run of states."""
    return np.add.reduceat(by_state.astype(float), edges[:-1]) / np.diff(edges)


def envelope(edges: Ints, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """For each run of states, an interval that covers them all."""
    return np.minimum.reduceat(low, edges[:-1]), np.maximum.reduceat(high, edges[:-1])


def progress(result: Result, width: bool = False) -> tuple[Floats, Floats]:
    """The calls and the finite loss bound, or `width`, after each round and at the end."""
    last = Round.of(result.task, result.calls, result.certificate)
    points = {x.calls: x.width if width else x.loss_bound for x in (*result.history, last)}
    calls, bounds = np.array(list(points.items()), float).T
    shown = (calls > 0) & np.isfinite(bounds)
    return calls[shown], bounds[shown]


def in_frame(bounds: Floats) -> Floats:
    """`bounds`, with each infinity moved to just beyond the finite ones."""
    finite = bounds[np.isfinite(bounds)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    room = 0.25 * (high - low or abs(high) or 1)
    return bounds.clip(low - room, high + room)


def rivals(result: Result) -> Ints:
    """For each state in doubt, the pair that may beat the policy's by most. Largest doubt first."""
    certificate = result.certificate
    doubt = certificate.doubt.copy()
    doubt[certificate.pairs] = 0
    best = row_argmax(result.samples.space.offsets, doubt)
    best = best[doubt[best] > 0]
    return best[np.argsort(-doubt[best], kind="stable")]
