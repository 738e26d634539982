"""An interval on a given policy's value, or on a difference, as a thing to sample for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.form import Form
from certimdp.certificate.improvement.comparison import MixedProof
from certimdp.certificate.proof import Obstacle, Proof
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.certificate.start import Start
from certimdp.certificate.stationary import StationaryProof, cut_off_calls
from certimdp.model.arrays import Bools, Floats, rows_of
from certimdp.model.strategy import Strategy

APART = (
    "Under the policy or the baseline, {count} of the states look cut off from the others: "
    "{states}. No finite sample can rule out a rare path between them, so the interval cannot "
    "narrow. If there is none, declare successors (--successors) or min_probability. Or use a "
    "discount."
)


@dataclass(frozen=True, eq=False)
class Focus(Proof):
    """It stands in for a proof, so that the usual planning serves it.

    Attributes:
        members: The proof of each policy.
        width: That of the interval, in the user's units.
        search: The likely best policy's proof, if a better policy may yet be found.
        optimum: The same, if the best value is in question too.
    """

    members: tuple[Proof, ...]
    width: float
    start: Start
    search: Proof | None = None
    optimum: Proof | None = None

    @cached_property
    def anchors(self) -> list[Proof]:
        """Each member's proof, or for a randomised one that of its likeliest actions."""
        return [each.anchor if isinstance(each, MixedProof) else each for each in self.members]

    @cached_property
    def policies(self) -> list[Strategy]:
        form = self.members[0].form
        return [
            each.certificate.strategy(form.offsets[: form.n_listed + 1]) for each in self.members
        ]

    @cached_property
    def played(self) -> Bools:
        """The pairs of the policies, unless the declarations put most of them out of reach."""
        form = self.members[0].form
        if isinstance(self.anchors[0], ShockProof):
            return ~form.known
        used = np.any([policy.used(len(form.known)) for policy in self.policies], axis=0)
        if form.objective.LEAK or not isinstance(self.start, np.ndarray):
            return used
        within = _within_reach(form, used, self.start)
        return used & within[form.state_of] if within.mean() < 0.5 else used

    @cached_property
    def form(self) -> Form:
        """A pair that needs no call counts as known."""
        form = self.members[0].form
        if self.search or self.optimum:
            return form
        return replace(
            form, seen=replace(form.seen, radius=np.where(self.played, form.seen.radius, 0))
        )

    @property
    def loss_bound(self) -> float:
        return self.members[0].loss_bound

    @property
    def certificate(self) -> Certificate:
        return self.members[0].certificate

    @property
    def estimates(self) -> Floats:
        return self.members[0].estimates

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        """Only a class that a policy never seems to leave can keep its interval wide."""
        form = self.members[0].form
        if self.optimum and (found := self.optimum.obstacle(aim, budget)):
            return found
        for policy, anchor in zip(self.policies, self.anchors, strict=True):
            if isinstance(anchor, ShockProof):
                if found := anchor.obstacle(aim, budget):
                    return found
                continue
            used = policy.used(len(form.known)) & self.played
            classes = _closed_classes(form, used)
            doubtful = used & ~form.known & (classes >= 0)[form.state_of]
            if not form.objective.LEAK or not isinstance(anchor, StationaryProof):
                found = anchor.obstacle(aim, budget)
                if found and (calls := found.calls * doubtful).any():
                    return replace(found, calls=calls)
            elif len(np.unique(classes[classes >= 0])) > 1 and doubtful.any():
                apart = np.ptp(anchor.policy.values) * form.objective.LEAK * form.objective.width
                if apart > max(aim, 1e-4 * form.objective.width):
                    return Obstacle(
                        np.flatnonzero(classes > classes.max() - 1), cut_off_calls(doubtful), APART
                    )
        return None


def _graph(rows: np.ndarray, columns: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))


def _within_reach(form: Form, used: Bools, start: Floats) -> Bools:
    """The states to which the declarations let the `used` pairs lead from `start`."""
    reach, size, starts = form.seen.reach, form.n_states, np.flatnonzero(start)
    owners = rows_of(reach.indptr)
    sources, goals = form.state_of[owners][used[owners]], reach.successors[used[owners]]
    origin, anywhere = np.full(len(starts), size), size + 1
    graph = _graph(np.r_[sources, origin], np.r_[goals % (size + 2), starts], size + 2)
    found = breadth_first_order(graph, size, return_predecessors=False)
    return np.isin(np.arange(size), found) | (anywhere in found)


def _closed_classes(form: Form, used: Bools) -> np.ndarray:
    """The number of each state's closed class under the moves seen at `used` pairs, or -1."""
    cells = used[form.seen.rows]
    sources, goals = form.state_of[form.seen.rows[cells]], form.seen.successors[cells]
    labels = connected_components(_graph(sources, goals, form.n_states), connection="strong")[1]
    left = np.r_[
        labels[sources[labels[sources] != labels[goals]]], labels[form.state_of[used & form.unseen]]
    ]
    return np.where(np.isin(labels, left), -1, labels)
