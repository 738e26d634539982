"""What it costs Lemma 5 that the samples chose its states (Lemma U3)."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from certimdp.certificate.sets.confidence import Confidence
from certimdp.model.arrays import Bools, Floats, Ints

RAREST = 1e-9  # A state with no likelier way in is left outside.


def named(confidence: Confidence, inside: Bools, start: Floats) -> tuple[Ints, float]:
    """The states `inside` that can be named from the start, in order, and the nats to name them."""
    size, roots = len(inside), np.flatnonzero(start)
    moves = _least_chances(confidence)[:size, :size].tocoo()
    used = inside[moves.row] & inside[moves.col] & (moves.data > RAREST)
    rows, columns, chances = moves.row[used], moves.col[used], moves.data[used]
    lengths = sparse.csr_array((1 - np.log(chances), (rows, columns)), (size, size))
    depths = csgraph.dijkstra(lengths, indices=roots, min_only=True)
    order = np.argsort(depths, kind="stable")[: np.isfinite(depths).sum()]
    rates = np.bincount(columns, chances * (depths[rows] < depths[columns]), size)
    nats = len(order) - np.log(-np.expm1(-rates[order[len(roots) :]])).sum()
    return order, float(nats) * (1 + 1e-6)


def _least_chances(confidence: Confidence) -> sparse.csr_array:
    """A floor on the chance of each move from state to state, if the action is drawn evenly."""
    form, true = confidence.form, confidence.true
    shape = len(true.radius), form.n_states
    ends = true.rows.astype(np.int32), true.successors.astype(np.int32)
    centre = sparse.csr_array((true.centre, ends), shape).tocoo()
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.nan_to_num(true.radius[centre.row] / centre.data, nan=1e6, posinf=1e6)
    states = form.state_of[centre.row]
    chances = centre.data * np.exp(-z - np.sqrt(2 * z)) / np.diff(form.offsets)[states]
    return sparse.csr_array((chances, (states.astype(np.int32), centre.col)), (shape[1],) * 2)
