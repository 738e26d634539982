"""Models given as arrays: checked and turned into sparse rows, with no loop over their entries."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.model.arrays import Floats, Ints, indptr_of, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.model.outcomes import Outcomes
from certimdp.model.space import Space

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ORDERS = {"sas": "sas", "quantecon": "sas", "ass": "ass", "pymdptoolbox": "ass"}


def numbers(name: str, values: Any) -> Floats:
    """`values` as an array of real numbers."""
    try:
        values = values.toarray() if hasattr(values, "toarray") else values
        if not np.iscomplexobj(values):
            return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        pass
    raise CertimdpError(f"The {name} must be a rectangular array of real numbers.")


def sparse_rows(name: str, matrix: Any) -> "csr_array":
    """A sparse or dense matrix as sparse rows, in its own type of number."""
    from scipy import sparse

    if not sparse.issparse(matrix):
        single = getattr(matrix, "dtype", None) == np.float32
        matrix = np.asarray(matrix) if single else numbers(name, matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise CertimdpError(f"The {name} must be a matrix of real numbers, not {matrix.shape}.")
    return sparse.csr_array(matrix)


def of_pairs(
    transitions: Any, rewards: Any, states: Any, actions: Iterable[Hashable] | None
) -> tuple[Space, Outcomes, Floats]:
    """The parts of an `MDP`, not yet checked, from a matrix with a row per pair."""
    matrix, rewards = sparse_rows("transitions", transitions), numbers("rewards", rewards)
    (n_pairs, n_states), owners = matrix.shape, np.asarray(states)
    rewards = rewards.ravel() if rewards.shape in ((n_pairs, 1), (1, n_pairs)) else rewards
    if rewards.shape != (n_pairs,) or owners.shape != (n_pairs,):
        raise CertimdpError(
            f"The transitions have {n_pairs:,} rows, so rewards and states need that many "
            f"entries, not the shapes {rewards.shape} and {owners.shape}."
        )
    if owners.dtype.kind not in "iu" or ((owners < 0) | (owners >= n_states)).any():
        raise CertimdpError(f"Each row's state must be a whole number from 0 to {n_states - 1}.")
    labels, owners = Labels(range(n_states)), owners.astype(np.intp, copy=False)
    order: Any = slice(None)
    if (owners[1:] < owners[:-1]).any():
        order = np.argsort(owners, kind="stable")
        matrix, rewards = matrix[order], rewards[order]
    offsets = indptr_of(owners, n_states)
    if actions is None:
        ids = np.arange(n_pairs) - offsets[owners[order]]
        names = Labels(range(int(np.diff(offsets).max(initial=0))), "action")
    else:
        names, ids = _numbered(actions, n_pairs)
        ids = ids[order]
        _require_distinct(Space(labels, names, offsets, ids))
    feasible = rewards != -np.inf
    if not feasible.all():
        matrix, rewards, ids = matrix[feasible], rewards[feasible], ids[feasible]
        offsets = indptr_of(owners[order][feasible], n_states)
    outcomes = Outcomes(matrix.indptr, matrix.indices, matrix.data)
    return Space(labels, names, offsets, ids), outcomes, rewards.copy()


def _numbered(actions: Iterable[Hashable], n_pairs: int) -> tuple[Labels, Ints]:
    if isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype.kind in "iuU":
        names, ids = np.unique(actions, return_inverse=True)
    else:
        found: Any = {}
        ids = np.array([found.setdefault(action, len(found)) for action in actions], np.intp)
        names = found
    if len(ids) != n_pairs:
        raise CertimdpError(f"There are {n_pairs:,} rows but {len(ids):,} actions. Give one a row.")
    return Labels(names, "action"), ids


def _require_distinct(space: Space) -> None:
    keys = rows_of(space.offsets) * len(space.actions) + space.action_ids
    order = np.argsort(keys, kind="stable")
    twice = order[1:][np.diff(keys[order]) == 0]
    if len(twice):
        raise CertimdpError(f"Two rows are for {space.describe(twice[0])}. Give each pair one.")


def of_arrays(transitions: Any, rewards: Any, order: str | None) -> tuple[Space, Outcomes, Floats]:
    """The same from an array with three axes, or a sequence of matrices along the first of them."""
    axes = _axes(order)
    matrix, (outer, inner, size) = _stacked("transitions", transitions)
    if size != (outer if axes == "sas" else inner):
        raise CertimdpError(
            f"With order={order!r}, transitions of shape {outer, inner, size} have a different "
            "number of states and of next states. Check the order of the axes."
        )
    n_actions = matrix.shape[0] // max(size, 1)
    by_state = np.arange(matrix.shape[0]).reshape(outer, inner).T.ravel()
    matrix = matrix[by_state] if axes == "ass" else matrix
    by_outcome = None
    if has_three_axes(rewards):
        by_outcome, shape = _stacked("rewards", rewards)
    else:
        expected = numbers("rewards", rewards)
        expected = expected.ravel() if expected.shape == (size, 1) else expected
        shape = expected.shape
    if shape not in ((size,), (size, n_actions), (outer, inner, size)):
        raise CertimdpError(
            f"Rewards of shape {shape} do not fit. Give one for each state, {(size,)}; for each "
            f"state and action, {size, n_actions}; or for each transition, {outer, inner, size}."
        )
    if by_outcome is not None:
        expected = _feasibility(matrix, by_outcome[by_state] if axes == "ass" else by_outcome)
    elif shape == (size,):
        expected = np.repeat(expected, n_actions)
    owners = np.repeat(np.arange(size), n_actions)
    space, own, expected = of_pairs(matrix, expected.ravel(), owners, None)
    if by_outcome is not None:
        own = replace(own, rewards=_paid(space, own, by_outcome, axes))
    return space, own, expected


def by_transition(
    space: Space, outcomes: Outcomes, rewards: Any, order: str | None, name: str = "rewards"
) -> Floats:
    """The reward of each outcome, from three axes whose `order` may be left to their lengths."""
    matrix, shape = _stacked(name, rewards)
    size, n_actions = space.n_states, len(space.actions)
    shapes = {"sas": (size, n_actions, size), "ass": (n_actions, size, size)}
    if order is None and (size != n_actions or size == 1):
        order = "sas" if shape == shapes["sas"] else "ass"
    if shape != shapes[axes := _axes(order)]:
        raise CertimdpError(f"{name.title()} of shape {shape} do not fit. Make it {shapes[axes]}.")
    if outcomes.successors.max() == space.end:
        raise CertimdpError("A termination has no next state. Give a reward for each pair.")
    return _paid(space, outcomes, matrix, axes)


def _axes(order: str | None) -> str:
    if (axes := ORDERS.get(str(order).lower())) is None:
        raise CertimdpError(
            "Name the order of the axes: order='sas' for transitions[state, action, next_state], "
            "as in QuantEcon, or order='ass' for transitions[action, state, next_state], as in "
            "pymdptoolbox."
        )
    return axes


def _feasibility(transitions: "csr_array", rewards: "csr_array") -> Floats:
    """-inf for a pair that pays it at a successor that can occur, or that has no successor."""
    barred, possible = rewards == -np.inf, transitions != 0
    out = (barred.multiply(possible).sum(1) > 0) | ((barred.sum(1) > 0) & (possible.sum(1) == 0))
    return np.where(out, -np.inf, 0.0)


def _paid(space: Space, outcomes: Outcomes, rewards: "csr_array", axes: str) -> Floats:
    """The entries of stacked `rewards` at the outcomes that can occur."""
    states, actions = space.state_of, space.action_ids
    rows = states * len(space.actions) + actions if axes == "sas" else actions * space.end + states
    paid = np.asarray(rewards[rows[rows_of(outcomes.indptr)], outcomes.successors], np.float64)
    return np.where(outcomes.probabilities == 0, 0.0, paid.ravel())


def has_three_axes(values: Any) -> bool:
    """Whether `values` is a sequence of matrices. A row of a `numpy.matrix` only looks like one."""
    if len(getattr(values, "shape", ())) == 2:
        return False
    try:
        first = values[0]
        return len(first.shape if hasattr(first, "shape") else np.shape(first)) == 2
    except (TypeError, LookupError, ValueError):
        return False


def _stacked(name: str, blocks: Any) -> tuple["csr_array", tuple[int, ...]]:
    """The matrices along the first axis, one above the other, and the shape of the whole."""
    from scipy import sparse

    if not has_three_axes(blocks) or sparse.issparse(blocks):
        raise CertimdpError(
            f"The {name} need three axes. For a matrix with a row per pair, use MDP.from_pairs."
        )
    if isinstance(blocks, np.ndarray) and blocks.ndim == 3:
        return sparse_rows(name, blocks.reshape(-1, blocks.shape[2])), blocks.shape
    parts = [sparse_rows(name, block) for block in blocks]
    if len({part.shape for part in parts}) > 1:
        raise CertimdpError(f"The matrices of the {name} must all have the same shape.")
    return sparse.vstack(parts, "csr"), (len(parts), *parts[0].shape)
