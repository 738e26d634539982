"""The bracket, state by state, where the declarations keep classes of states apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.bracket.loops import centre_graph
from certimdp.certificate.certificate import Certificate, Witness
from certimdp.certificate.classes.blocks import Blocks
from certimdp.certificate.classes.ceiling import GainCeiling, best_in_reach
from certimdp.certificate.form import Form
from certimdp.certificate.policies import likely_policy
from certimdp.certificate.proof import Obstacle, Proof, stated_intervals
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sparse.proof import OngoingEvidence
from certimdp.certificate.stationary import cut_off_calls
from certimdp.certificate.total.obstacles import looping
from certimdp.model.arrays import Floats, Ints, indptr_of
from certimdp.planning.criteria.average import solve_average
from certimdp.planning.criteria.plan import Plan

EXACT = 1e-10  # The tolerance where nothing is left to sample.
LINKED = (
    "At {count} of the states, the declarations allow an outcome that was never seen, and that "
    "could lead to another average reward for good: {states}. No finite sample can rule it out, so "
    "the bound cannot fall. Declare exactly the successors that can happen (--successors), or "
    "min_probability (--min-probability); or use a discount."
)


@dataclass(frozen=True, eq=False)
class AverageEvidence(OngoingEvidence):
    """Both proofs rest on the same confidence sets, so the samples may choose between them."""

    @cached_property
    def declared(self) -> bool:
        """Whether any reach is less than everything. If none is, all states form one block."""
        return bool((self.form.seen.reach.successors >= 0).any())

    @cached_property
    def by_state(self) -> Plan:
        """The best policy of the frequencies, and its gain in each state."""
        return gains_of(self.form, np.arange(len(self.form.known)))

    @cached_property
    def separate(self) -> bool:
        """Whether the best gain seems to differ between states, and could be proved to."""
        if not self.declared or len(Blocks.of(self.confidence.true, self.form.offsets)) == 1:
            return False
        return _differ(self.by_state)

    @cached_property
    def ceiling(self) -> GainCeiling:
        form = self.form
        return GainCeiling.of(form, self.confidence.true, form.offsets, self.by_state.values, 0)

    def likely(self) -> Proof:
        if self.separate:
            return ClassesProof(self, self.by_state)
        return super().about(likely_policy(self.form, self.best))

    def about(self, pairs: Ints) -> Proof:
        own, singles = self.confidence.true.select(pairs), np.arange(len(pairs) + 1)
        if self.separate or (self.declared and len(Blocks.of(own, singles)) > 1):
            policy = gains_of(self.form, pairs)
            if self.separate or _differ(policy):
                return ClassesProof(self, policy)
        return super().about(pairs)


def gains_of(form: Form, pairs: Ints) -> Plan:
    """The best among `pairs` for the frequencies. An unseen pair stays, and pays least of all."""
    unseen = np.flatnonzero(form.unseen)
    idle = Balls.sure(form.state_of[unseen], np.full(len(unseen), -1.0))
    balls = form.seen.replacing(unseen, idle).select(pairs)
    rows = centre_graph(balls, indptr_of(form.state_of[pairs], form.n_states)).rows
    tolerance = EXACT if form.known.all() else max(form.tolerance / 100, EXACT)
    plan = solve_average(rows, balls.mean(balls.rewards), tolerance)
    return Plan(pairs[plan.pairs], plan.values.clip(0, 1), plan.error)


def _differ(plan: Plan) -> bool:
    return bool(np.ptp(plan.values) > 2 * plan.error + EXACT)


@dataclass(frozen=True, eq=False)
class ClassesProof(Proof):
    """`policy` has the pairs, and their gains in the model of the frequencies."""

    evidence: AverageEvidence
    policy: Plan

    @property
    def form(self) -> Form:
        return self.evidence.form

    @cached_property
    def floor(self) -> GainCeiling:
        """A ceiling on minus the policy's gain."""
        own, gains = self.evidence.confidence.true.select(self.policy.pairs), self.policy.values
        return GainCeiling.of(self.form, own.negated(), np.arange(len(gains) + 1), -gains, -1)

    @cached_property
    def roof(self) -> GainCeiling:
        """A ceiling on the policy's gain."""
        own, gains = self.evidence.confidence.true.select(self.policy.pairs), self.policy.values
        return GainCeiling.of(self.form, own, np.arange(len(gains) + 1), gains, 0)

    @cached_property
    def loss_bound(self) -> float:
        if self.form.n_states == len(self.form.calls):
            return 0.0  # There is no other policy.
        return self.evidence.loss(self.evidence.ceiling.bounds + self.floor.bounds)

    @property
    def estimates(self) -> Floats:
        return self.policy.values

    @property
    def seeming_loss(self) -> float:
        return self.evidence.loss(self.evidence.by_state.values - self.policy.values)

    def obstacle(self, aim: float, budget: int | None) -> Obstacle | None:
        """The loops with an unseen way out, if those alone keep the bounds wider than `aim`."""
        form, pairs, seen = self.form, self.policy.pairs, self.form.seen
        if form.unseen.any():
            return None
        kinds = np.bincount(np.unique(seen.rows * form.n_states + seen.successors) // form.n_states)
        reach = seen.reach
        allowed = np.add.reduceat(np.where(reach.successors < 0, np.inf, 1), reach.indptr[:-1])
        if not (loops := looping(form, free=False) & (kinds < allowed)).any():
            return None
        limit = replace(seen, radius=np.where(form.known, 0, 1e-14))
        best, own = self.evidence.by_state.values, -self.policy.values
        above = best_in_reach(limit, form.offsets, best, best) - best
        below = best_in_reach(limit.select(pairs), np.arange(len(pairs) + 1), own, own) - own
        blamed = above[form.state_of] > 1e-6
        blamed[pairs] |= below > 1e-6
        if not (blamed := blamed & loops).any() or self.evidence.loss(above + below) <= aim:
            return None
        return Obstacle(np.unique(form.state_of[blamed]), cut_off_calls(blamed), LINKED)

    @cached_property
    def certificate(self) -> Certificate:
        form, true, pairs = self.form, self.evidence.confidence.true, self.policy.pairs
        top, floor, roof = self.evidence.ceiling, self.floor, self.roof
        low, high = -floor.bounds, np.minimum(roof.bounds, top.bounds)
        onward = true.paying(np.zeros(len(form.calls))).maxima(top.bounds, 1).returns
        doubt = (onward - low[form.state_of]).clip(0) * form.objective.width
        doubt[pairs] = 0
        vectors = top.biases, -floor.biases, roof.biases
        gains = np.array([top.bounds, low, roof.bounds])
        return Certificate(
            pairs,
            self.loss_bound,
            stated_intervals(form, low, high),
            doubt,
            np.zeros(0, np.intp),
            Witness(self.evidence.confidence.split, *vectors, gains=gains),
            "classes-1",
            stated_intervals(form, low, top.bounds),
        )
