"""An interval on a given policy's value, or on a difference, as a thing to sample for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.form import Form
from certimdp.certificate.improvement.comparison import MixedProof
from certimdp.certificate.proof import Obstacle, Proof
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.certificate.start import Start
from certimdp.methods.loops import loop_obstacle, loops_of
from certimdp.model.arrays import Bools, Floats, rows_of
from certimdp.model.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Focus(Proof):
    """It stands in for a proof, so that the usual planning serves it.

    Attributes:
        members: The proof of each policy.
        width: That of the interval, in the user's units.
        search: The likely best policy's proof, if a better policy may yet be found.
        optimum: The same, if the best value is in question too.
        limit: From the policies to the width after very many more calls.
    """

    members: tuple[Proof, ...]
    width: float
    start: Start
    search: Proof | None = None
    optimum: Proof | None = None
    limit: Callable[[list[Strategy]], float] | None = None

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
        if self.limit is None or (self.played & form.unseen & ~form.known).any():
            return None
        loops = np.zeros(len(form.known), bool)
        for policy in self.policies:
            used = policy.used(len(loops))
            loops |= used & (loops_of(self.anchors[0], used) >= 0)[form.state_of]
        if not isinstance(self.anchors[0], ShockProof):
            loops &= self.played
        if not loops.any() or not (
            (width := self.limit(self.policies)) == np.inf or width > aim > 0
        ):
            return None
        return loop_obstacle(self.anchors[0], loops, width == np.inf, budget)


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
