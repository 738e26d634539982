"""The norms of a policy's response to noise, a block of columns at a time."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.linalg import splu

from certimdp.checker.balls import sums
from certimdp.checker.bounds import require
from certimdp.checker.form import Form
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError

WIDTH, SAMPLE, FEW = 32, 64, 4
SWEEPS = 0, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536


def require_members(form: Form, witness: Any, rows: int) -> None:
    """Refuse a witness unless it has values, a gain, `rows` of weights and a number of sweeps."""
    size = form.n_states
    require(witness, {"values": ("float", (size,)), "weights": ("float", (rows, size))})
    require(witness, {"gain": ("float", ()), "sweeps": ("int", ())})
    least, most = witness.weights.min(axis=1), witness.weights.max(axis=1)
    if not ((least > 1e-100) & (least >= 1e-15 * most)).all():
        raise CertimdpError("The witness `weights` must be positive, and of like sizes.")
    if witness.sweeps not in SWEEPS:
        raise CertimdpError(f"The witness `sweeps` must be one of {SWEEPS}.")


def moves_of(form: Form) -> csr_array:
    """The frequencies of each pair's successors."""
    cells, shape = form.frequencies.centre, (form.n_pairs, form.n_states)
    moves = csr_array((cells["weight"], (cells["pair"], cells["successor"])), shape)
    moves.data /= moves.sum(axis=1).repeat(np.diff(moves.indptr))
    return moves


def effects(
    form: Form, moves: csr_array, gamma: float, pairs: Ints, witness: Any
) -> tuple[Floats, Floats, Floats]:
    """E by state, and D and C by pair, each summed over the norms. At `pairs`, C holds F."""
    if not np.diff(moves.indptr)[pairs].all():
        raise CertimdpError("The witness has `weights`, but the policy's chain is not known.")
    linked = np.isin(np.arange(form.n_pairs), pairs) | (witness.sweeps == 0)
    owners, ends, shares = _links(moves, np.flatnonzero(linked))
    keys, link = np.unique(ends.min(axis=0) * form.n_states + ends.max(axis=0), False, True)
    complete = linked & (np.diff(moves.indptr) <= FEW)

    def spreads(sizes: Floats, lengths: Floats) -> Floats:
        ranges, squares = np.zeros(form.n_pairs), sums(owners, shares * lengths**2, form.n_pairs)
        np.maximum.at(ranges, owners, lengths)
        by_links = np.where([linked, complete], [squares, ranges**2 / 4], np.inf).min(axis=0)
        return np.sqrt(np.minimum(moves @ sizes**2, by_links))

    sizes, couplings, lengths = _norms(form, moves, gamma, pairs, witness, keys)
    spread = np.sum(list(map(spreads, sizes, lengths[:, link])), axis=0)
    return sizes.sum(axis=0), spread, couplings.sum(axis=0)


def _norms(
    form: Form, moves: csr_array, gamma: float, pairs: Ints, witness: Any, keys: Ints
) -> list[Floats]:
    """Those of the rows of X, the couplings and the links: the 1-norms, and then any 2-norms."""
    size, tops = form.n_states, witness.weights.max(axis=1, keepdims=True)
    kind: Any = np.float32 if witness.sweeps else np.float64
    powers = np.arange(1, len(tops) + 1)[:, None]
    weights = np.pad((witness.weights / tops) ** powers, ((0, 0), (0, WIDTH))).astype(kind)
    identity = eye_array(size, format="csr")
    links = (identity[keys // size] - identity[keys % size]).astype(kind)
    steps = (gamma * moves - identity[form.state_of]).astype(kind)
    solve = _solver((gamma * moves[pairs]).astype(kind), witness.sweeps)

    sample = np.arange(SAMPLE) * size // SAMPLE
    totals = [np.zeros((len(tops), rows)) for rows in (size, form.n_pairs, len(keys), 1)]
    for first in range(0, size, WIDTH):
        states = np.arange(first, min(first + WIDTH, size))
        values = solve(states)
        values -= np.median(values[sample], axis=0)
        changes = steps @ values
        changes[pairs[states], states - first] += 1  # At the policy's pairs this is the residual.
        gain = np.median(changes[pairs[sample]], axis=0, keepdims=True)
        changes -= gain
        for total, block in zip(totals, (values, changes, links @ values, gain), strict=True):
            total[0] += np.abs(block, out=block) @ weights[0, first : first + WIDTH]
            if len(tops) > 1:
                total[1] += np.square(block, out=block) @ weights[1, first : first + WIDTH]

    *norms, drift = (total ** (1 / powers) for total in totals)
    unit = float(np.finfo(kind).eps) * (np.diff(moves.indptr).max() + 8)
    margin = unit * (2 * norms[0].max(axis=1, keepdims=True) + drift + 1)
    return [tops * (1.0001 * norm + margin) for norm in norms]


def _links(moves: csr_array, pairs: Ints) -> tuple[Ints, Ints, Floats]:
    """The pair of each link, its two states, and its share in that pair's variance."""
    firsts, lengths = moves.indptr[pairs], np.diff(moves.indptr)[pairs]
    found = []
    for j, k in combinations(range(FEW), 2):
        kept = (k < lengths) & (lengths <= FEW)
        one, other = firsts[kept] + j, firsts[kept] + k
        found.append((pairs[kept], one, other, moves.data[one] * moves.data[other]))
    for pair, first, length in np.c_[pairs, firsts, lengths][lengths > FEW]:
        cells = np.arange(first, first + length)
        hub = cells[(moves.data[cells] > moves.data[cells].max() - 1e-13).argmax()]
        cells = cells[cells != hub]
        found.append((0 * cells + pair, cells, 0 * cells + hub, moves.data[cells]))
    owners, one, other, shares = map(np.concatenate, zip(*found, strict=True))
    return owners, moves.indices[[one, other]].astype(np.int64), shares


def _solver(moves: csr_array, sweeps: int) -> Callable[[Ints], Floats]:
    """A block of X, for noise at some states. Its errors are all in the residual."""
    size = moves.shape[0]
    if not sweeps:
        system = hstack((np.ones((size, 1)), (eye_array(size) - moves).tocsc()[:, 1:]), "csc")
        try:
            factors = splu(system)
        except RuntimeError:
            raise CertimdpError("The policy's chain falls into parts.") from None

    def solve(states: Ints) -> Floats:
        values = np.full((size, WIDTH), 1e-12, moves.dtype)  # Subnormal numbers are slow.
        places = states, states - states[0]
        values[places] += 1
        for _ in range(sweeps - 1):
            values = moves @ values
            values[places] += 1
        if not sweeps:
            values = np.ascontiguousarray(factors.solve(values))
            values[0] = 0  # The gain took its place.
        return values

    return solve
