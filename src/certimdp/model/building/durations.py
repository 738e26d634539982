"""How long each outcome takes, from the forms that go with each way to build a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints, rows_of
from certimdp.model.building.matrices import by_transition, has_three_axes, numbers, sparse_rows
from certimdp.model.errors import CertimdpError
from certimdp.model.outcomes import Outcomes
from certimdp.model.space import Space


def durations_of_rows(space: Space, pairs: Ints, durations: Any) -> Floats:
    """From a number for each row, or a mapping from each (state, action)."""
    if isinstance(durations, Mapping):
        keys = [space.labels(pair) for pair in range(space.n_pairs)]
        for pair, key in enumerate(keys):
            if key not in durations:
                raise CertimdpError(f"There is no duration for {space.describe(pair)}. Give one.")
        return numbers("durations", [durations[key] for key in keys])[pairs]
    given = numbers("durations", durations)
    if given.shape != pairs.shape:
        raise _misfit(given.shape, f"row, {pairs.shape}, or a mapping from each (state, action)")
    return given


def timed_pairs(own: Outcomes, shape: tuple[int, int], origin: Ints, durations: Any) -> Outcomes:
    """From a number for each row of a matrix of `shape`, or for each of its entries.

    `origin` is the row of each pair.
    """
    rows = origin[rows_of(own.indptr)]
    given = durations if hasattr(durations, "nnz") else numbers("durations", durations)
    if given.shape == shape:
        entries = sparse_rows("durations", given)[rows, own.successors]
        return replace(own, durations=np.asarray(entries, np.float64).ravel())
    if given.shape not in (shape[:1], (shape[0], 1)):
        raise _misfit(given.shape, f"row, {shape[:1]}, or each transition, {shape}")
    return replace(own, durations=numbers("durations", given).ravel()[rows])


def timed_arrays(space: Space, own: Outcomes, durations: Any, order: str | None) -> Outcomes:
    """From a number for each state, each state and action, or each transition."""
    if has_three_axes(durations):
        return replace(own, durations=by_transition(space, own, durations, order, "durations"))
    given, shape = numbers("durations", durations), (space.n_states, len(space.actions))
    if given.shape not in (shape, shape[:1]):
        raise _misfit(given.shape, f"state and action, {shape}, each state, or each transition")
    table = np.broadcast_to(given.reshape(space.n_states, -1), shape)
    return replace(own, durations=table[space.state_of, space.action_ids][rows_of(own.indptr)])


def _misfit(shape: tuple[int, ...], wanted: str) -> CertimdpError:
    return CertimdpError(f"Durations of shape {shape} do not fit. Give one for each {wanted}.")
