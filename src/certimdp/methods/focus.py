"""What to sample for, when a task names a policy or a baseline."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from certimdp.certificate.certificate import Certificate, at_start
from certimdp.certificate.form import Form
from certimdp.certificate.improvement.comparison import Comparison, MixedProof
from certimdp.certificate.proof import Obstacle, Proof
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.certificate.start import Start
from certimdp.certificate.stationary import StationaryProof, cut_off_calls
from certimdp.methods.method import Aim, Task
from certimdp.model.arrays import Bools, Floats, rows_of
from certimdp.model.strategy import Strategy

NEAR = 0.7  # Of epsilon. A policy that seems to lose more may fail, which is worth proving too.
APART = (
    "Under the policy or the baseline, {count} of the states look cut off from the others: "
    "{states}. No finite sample can rule out a rare path between them, so the interval cannot "
    "narrow. If there is none, declare successors (--successors) or min_probability. Or use a "
    "discount."
)


@dataclass(frozen=True, eq=False)
class Focus(Proof):
    """An interval on one policy's value, or on the difference between two, as a thing to plan for.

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


class Subject(NamedTuple):
    """The proof to plan for, and its aim. With a `verdict`, no sample could meet the task."""

    proof: Proof
    aim: Aim
    verdict: str | None = None


def subject_of(task: Task, answer: Proof, likely: Proof) -> Subject:
    """`answer` is the proof that the task has now, and `likely` that of the likely best policy."""
    aim = task.aim(answer.certificate)
    rival = answer.rival if isinstance(answer, Comparison) else None
    if rival is not None and (task.epsilon is None or task.aim(rival.certificate).on_values):
        return _to_improve(task, answer, rival, aim)
    if aim.met:
        return Subject(likely, aim)
    if task.policy is None:
        return Subject(likely, aim if aim.on_values else replace(aim, bound=likely.loss_bound))
    members = (answer.own, answer.other) if isinstance(answer, Comparison) else (answer,)
    if aim.on_values:
        return Subject(Focus(members, aim.bound, task.start), aim)
    if (least := _least_loss(task, answer.certificate)) > 0.99 * (aim.target or 0):
        verdict = (
            f"The policy is proved to lose about {least:.3g} or more, so no sample can certify it "
            "to epsilon. Raise epsilon, or leave out the policy to have a better one found."
        )
        return Subject(likely, aim, verdict)
    return _to_certify(task, members[0], likely, aim)


def _to_improve(task: Task, answer: Proof, rival: Comparison, aim: Aim) -> Subject:
    """A small change that is known well does not end the search for a large one."""
    width, target = rival.improvement.high - rival.improvement.low, task.precision or 0
    width = min(width, task.width(rival.certificate))
    if aim.met and min(width, answer.loss_bound) <= target:
        return Subject(rival.own, aim)
    if width > target:
        focus = Focus((rival.own, rival.other), width, task.start, search=rival.own)
        return Subject(focus, Aim(task.precision, width, on_values=True))
    if task.precision is None or (task.epsilon and task.width(answer.certificate) <= target):
        return Subject(rival.own, Aim(task.epsilon, rival.loss_bound))
    return _to_certify(task, rival.other, rival.own, Aim(target, rival.other.loss_bound))


def _to_certify(task: Task, own: Proof, likely: Proof, aim: Aim) -> Subject:
    """To bound the loss of `own`, or else to show that it is too large."""
    if not isinstance(own, MixedProof) and own.seeming_loss < NEAR * (aim.target or 0):
        return Subject(own, aim)
    certificate = own.certificate
    widths = np.diff(certificate.value_bounds) + np.diff(np.asarray(certificate.best_bounds))
    width = float(at_start(widths[:, 0], task.start)) / 2
    target = width / 1.5 if 0 < width < np.inf else aim.target
    return Subject(Focus((own,), width, task.start, optimum=likely), Aim(target, width, True))


def _least_loss(task: Task, certificate: Certificate) -> float:
    own, best = certificate.value_bounds, np.asarray(certificate.best_bounds)
    with np.errstate(invalid="ignore"):
        gaps = own[:, 0] - best[:, 1] if task.criterion.minimize else best[:, 0] - own[:, 1]
    gaps = np.where(gaps > 0, gaps, 0)
    return float(gaps.max() if task.start is None else -at_start(-gaps, task.start))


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
