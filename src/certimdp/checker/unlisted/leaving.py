"""Lemmas U4 and U5 of docs/proofs/unlisted.md: the discounted chance to leave a set of states."""

import numpy as np
from scipy.sparse import csr_array

from certimdp.checker.balls import Balls, slack
from certimdp.checker.form import Form
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples

SHARE = 0.02


def departures(met: Samples, order: Ints, delta: float) -> float:
    """C of Lemma U4."""
    moves = met.tally.select(met.tally.successors < met.space.end)
    hits = np.bincount(moves.successors, moves.counts, met.space.n_states)
    r = 1 + np.delete(hits, order).max(initial=0)
    count = np.minimum(hits, r).sum() + np.log(r * (r + 1)) - np.log(SHARE * delta)
    return np.inf if met.cut else float(count / -np.expm1(-1))


def require_visits(
    true: Balls, gamma: float, pairs: Ints, order: Ints, start: Floats, visits: Floats
) -> None:
    """Lemma U5. `pairs` and `start` are in the `order` of the states, as `visits` is."""
    cells, size = true.centre, len(order)
    shape = len(true.radius), max(cells["successor"].max(), order.max()) + 1
    moves = csr_array((cells["weight"], (cells["pair"], cells["successor"])), shape)[pairs][
        :, order
    ]
    counts = np.maximum(np.linalg.solve(np.eye(size) - gamma * moves.toarray(), np.eye(size)), 0)
    means, squares, top = moves @ counts, moves @ counts**2, counts.max(axis=0)
    variances, room = np.maximum(squares * (1 + 1e-13) - means**2, 0), np.maximum(top - means, 0)
    onward = means + slack(true.radius[pairs, None], variances, room)
    noise = np.maximum(np.eye(size) + gamma * onward - counts, 0) + 1e-11 * top
    holds = (start @ counts + visits @ noise < visits) | (visits >= 1 / (1 - gamma))
    if not (holds & (visits > 0)).all():
        raise CertimdpError("The counts do not support the witness `visits`.")


def chance_to_leave(
    form: Form, true: Balls, gamma: float, pairs: Ints, order: Ints, visits: Floats, budget: float
) -> float:
    """A fractional knapsack, by its dual: any price of a departure gives a bound."""
    outside = np.zeros(form.n_states)
    outside[np.delete(np.arange(form.n_listed), order)] = 1
    caps = (true.mean(outside, 0) + true.rise(outside, 0))[pairs] + 1e-13
    calls = np.where(form.is_known, 0, form.calls)[pairs]
    prices = (visits / calls)[(calls > 0) & (budget < np.inf), None]
    priced = prices[:, 0] * budget + np.maximum(visits - prices * calls, 0) @ caps
    return gamma * float(priced.min(initial=float(visits @ caps)))
