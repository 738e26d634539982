"""The discounted chance that a policy leaves a set of states (Lemmas U4 and U5)."""

from dataclasses import dataclass
from math import e, inf, log
from typing import Self

import numpy as np

from certimdp.certificate.proof import MARGIN
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.sets.radii import deviation_bound
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.samples.samples import Samples

LEAVING = 0.02  # Its share of delta.
SWEEPS = 60


def departures(met: Samples, inside: Bools, delta: float) -> float:
    """A bound on the sum over the pairs of their calls times their chance to lead outside."""
    if met.cut:  # The row that it lost may have been the one to leave.
        return inf
    hits = np.bincount(met.tally.successors, met.tally.counts, len(inside) + 1)[:-1]
    first = hits[~inside].max(initial=0) + 1
    return float(np.minimum(hits, first).sum() + log(first * (first + 1) / (LEAVING * delta))) / (
        1 - 1 / e
    )


@dataclass(frozen=True, eq=False)
class Leaving:
    """Arrays by state of the set, in its order.

    Attributes:
        visits: Bounds on the policy's discounted visits, if they are `proved`.
        usual: Its visits at the centres of the balls.
        noise: What a visit to each state may add to the visits of all.
        calls, caps: Those of the policy's pair, and a bound on its own chance to leave.
        budget: From `departures`.
    """

    gamma: float
    visits: Floats
    proved: bool
    usual: Floats
    noise: Floats
    calls: Floats
    caps: Floats
    budget: float

    @classmethod
    def of(cls, sets: Confidence, pairs: Ints, order: Ints, start: Floats, budget: float) -> Self:
        """`pairs` is the policy, and `order` has the states of the set."""
        form, size = sets.form, len(order)
        own, gamma, most = sets.true.select(pairs[order]), form.gamma, form.objective.horizon
        moves = own.matrix(own.centre, order, form.n_states)[:, order]
        counts = np.linalg.inv(np.eye(size) - gamma * moves.toarray()).clip(0)
        means, squares, tops = moves @ counts, moves @ counts**2, counts.max(axis=0)
        variances = np.maximum(squares - means**2, 0) + 1e-12 * squares
        rises = deviation_bound(own.radius[:, None], variances, np.maximum(tops - means, 0))
        noise = np.maximum(np.eye(size) + gamma * (means + rises) - counts, 0) + 1e-10 * tops
        plain = visits = start[order] @ counts * 1.002 + 1e-7
        for _ in range(SWEEPS):
            visits = np.minimum(plain + visits @ noise * 1.002, most)
        caused = (start[order] @ counts + visits @ noise) * 1.001
        proved = bool(((caused < visits) | (visits >= most)).all())
        outside = np.ones(form.n_states)
        outside[order], outside[form.n_listed :] = 0, 0
        caps = own.paying(np.zeros(size)).maxima(outside, 1).returns * MARGIN + 1e-12
        calls = form.calls[pairs[order]].astype(float)
        return cls(gamma, visits, proved, plain, noise.sum(axis=1), calls, caps, budget)

    @property
    def chance(self) -> float:
        return self.chance_at(self.calls) if self.proved else 1.0

    def chance_at(self, calls: Floats) -> float:
        """The most that the budget can buy, if the caps fall as one over the `calls`."""
        caps = self.caps * np.maximum(self.calls, 1) / np.maximum(calls, 1)
        order = np.argsort(calls / self.visits, kind="stable")
        costs = (calls * caps)[order]
        left = self.budget - np.r_[0, np.cumsum(costs)[:-1]]
        bought = (left / np.maximum(costs, 1e-300)).clip(0, 1) if left[0] < inf else 1.0
        return self.gamma * float(((self.visits * caps)[order] * bought).sum()) * MARGIN
