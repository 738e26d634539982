"""The numbers behind the report's plots and tables. Nothing here draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Floats, Ints, row_argmax, row_sums
from certimdp.report import wording
from certimdp.report.maps import Grid
from certimdp.report.shocks import informing
from certimdp.results.result import Result, Round

LISTED = 8  # Up to this many states, a table says it all.


def grid_of(result: Result) -> Grid | None:
    return Grid.of(result.samples.space.states, result.caption.parts)


def changed(result: Result) -> NDArray[Any]:
    """The states in which the policy departs from the baseline."""
    offsets, baseline = result.samples.space.offsets, result.task.baseline
    policy = result.certificate.strategy(offsets)
    return policy.differs(baseline or policy, offsets)


def unvisited(result: Result) -> NDArray[Any]:
    """The states in which every pair is unseen, so that the action there is a guess."""
    space = result.samples.space
    if result.samples.problem.rule:
        return np.zeros(space.n_states, bool)
    unseen = np.bincount([space.state(state) for state, _ in result.unseen], None, space.n_states)
    return unseen == np.diff(space.offsets)


def worth_drawing(result: Result) -> list[str]:
    """The panels that would show something that a sentence or a short table does not."""
    size, rule = result.samples.space.n_states, result.samples.problem.rule
    plays, grid = chosen_actions(result, 2)[1], grid_of(result)
    bounds, limits = result.certificate.value_bounds, wording.words(result)
    vague = np.isfinite(bounds).all() and limits.is_vague(float(np.diff(bounds).min()))
    if grid:
        bounds = bounds[:, [int(result.criterion.minimize)]]
    proved = np.isfinite(bounds) & ~np.isclose(bounds[..., None], limits.limits).any(axis=-1)
    varied = not np.allclose(bounds, bounds[0], rtol=1e-6, atol=0)
    calls = samples_by_state(result).astype(float)
    shown = {
        "policy": np.ptp(plays) > 0 and bool(grid or plays.ndim > 1 or size > LISTED),
        "values": varied and proved.any() and not vague,
        "bound": len(set(progress(result)[1])) > 1,
        "samples": result.calls > 0 and bool(rule or (size > 2 and np.ptp(calls) > 0)),
    }
    return [name for name, wanted in shown.items() if wanted]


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
