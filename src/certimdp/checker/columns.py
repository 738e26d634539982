"""The proof `sparse-1`: the advantage bound by blocks of columns, docs/proofs/sparse.md."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.linalg import splu

from certimdp.checker.balls import Balls, sums
from certimdp.checker.bounds import require
from certimdp.checker.form import Form
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError

WIDTH, SAMPLE, FEW, MAX_SWEEPS = 32, 64, 4, 2_000


def advantages(form: Form, balls: Balls, gamma: float, pairs: Ints, witness: Any) -> Floats:
    """A-bar, at every pair."""
    by_state = "float", (form.n_states,)
    require(witness, {"values": by_state, "weights": by_state})
    require(witness, {"gain": ("float", ()), "sweeps": ("int", ())})
    values, weights = witness.values, witness.weights
    if not (weights.min() > 0 and weights.min() >= 1e-15 * weights.max()):
        raise CertimdpError("The witness `weights` must be positive, and of like sizes.")
    if not 0 <= witness.sweeps <= MAX_SWEEPS:
        raise CertimdpError(f"The witness `sweeps` must be from 0 to {MAX_SWEEPS:,}.")
    if np.isinf(form.frequencies.radius[pairs]).any():
        raise CertimdpError("The witness has `weights`, but the policy's chain is not known.")

    def beyond(sign: int) -> Floats:
        returns = balls.mean(sign * gamma * values, sign) + balls.rise(sign * gamma * values, sign)
        level = witness.gain + values[form.state_of]
        return returns - sign * level + form.rounding(abs(values) + abs(witness.gain))

    weights = weights / weights.max()
    sizes, residuals, spreads, couplings = _effects(form, gamma, pairs, weights, witness.sweeps)
    moved = gamma * (balls.sway * spreads + np.minimum(balls.radius, 1) * balls.room(sizes))
    room, rises = weights - moved[pairs] - residuals, beyond(1)
    if not (room > 0).all():
        raise CertimdpError("The counts do not support the witness `weights`.")
    scale = (np.maximum(rises, beyond(-1))[pairs] / room).max()
    found = rises + scale * (moved + couplings)
    found[pairs] = 0
    return found


def _effects(
    form: Form, gamma: float, pairs: Ints, weights: Floats, sweeps: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """E and F by state, and D and C by pair."""
    cells, size = form.frequencies.centre, form.n_states
    moves = csr_array((cells["weight"], (cells["pair"], cells["successor"])), (form.n_pairs, size))
    kind: Any = np.float32 if sweeps else np.float64
    owners, ends, shares = _links(moves, pairs if sweeps else np.arange(form.n_pairs))
    keys, link = np.unique(ends.min(axis=0) * size + ends.max(axis=0), False, True)
    identity = eye_array(size, format="csr")
    links = (identity[keys // size] - identity[keys % size]).astype(kind)
    steps = (gamma * moves - identity[form.state_of]).astype(kind)
    solve = _solver((gamma * moves[pairs]).astype(kind), sweeps)

    sample, ones = np.arange(SAMPLE) * size // SAMPLE, np.ones(WIDTH, kind)
    sizes, couplings, lengths, drift = np.zeros(size), np.zeros(form.n_pairs), 0.0 * keys, 0.0
    for first in range(0, size, WIDTH):
        states = np.arange(first, min(first + WIDTH, size))
        columns, noise = states - first, weights[states].astype(kind)
        values = solve(states, noise)
        values -= np.median(values[sample], axis=0)
        changes = steps @ values
        changes[pairs[states], columns] += noise  # At the policy's pairs this is the residual.
        gain = np.median(changes[pairs[sample]], axis=0)
        changes -= gain
        for total, block in (lengths, links @ values), (sizes, values), (couplings, changes):
            total += np.abs(block, out=block) @ ones
        drift += abs(gain).sum()

    unit = float(np.finfo(kind).eps)
    margin = unit * (np.diff(moves.indptr).max() + 8) * (2 * sizes.max() + drift + 1)
    sizes, couplings, lengths = (1.0001 * x + margin for x in (sizes, couplings, lengths))
    variances, ranges = moves @ sizes**2, np.zeros(form.n_pairs)
    np.maximum.at(ranges, owners, lengths[link])
    linked = np.isin(np.arange(form.n_pairs), pairs) | (sweeps == 0)
    by_links = np.where(linked, sums(owners, shares * lengths[link] ** 2, form.n_pairs), np.inf)
    by_range = np.where(linked & (np.diff(moves.indptr) <= FEW), ranges**2 / 4, np.inf)
    spreads = np.sqrt(np.min([variances, by_links, by_range], axis=0))
    return sizes, couplings[pairs], spreads, couplings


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


def _solver(moves: csr_array, sweeps: int) -> Callable[[Ints, Floats], Floats]:
    """A block of X, for noise at some states. Its errors are all in the residual."""
    size = moves.shape[0]
    if not sweeps:
        system = hstack((np.ones((size, 1)), (eye_array(size) - moves).tocsc()[:, 1:]), "csc")
        try:
            factors = splu(system)
        except RuntimeError:
            raise CertimdpError("The policy's chain falls into parts.") from None

    def solve(states: Ints, noise: Floats) -> Floats:
        values = np.full((size, WIDTH), 1e-20, moves.dtype)  # Subnormal numbers are slow.
        places = states, states - states[0]
        values[places] += noise
        for _ in range(sweeps - 1):
            values = moves @ values
            values[places] += noise
        if not sweeps:
            values = np.ascontiguousarray(factors.solve(values))
            values[0] = 0  # The gain took its place.
        return values

    return solve
