"""The proof `total-gain-1`: docs/proofs/improvement-totals.md."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.bracket.loops import centre_graph
from certimdp.certificate.bracket.strict import ROOF, strict_ceiling
from certimdp.certificate.form import Form
from certimdp.certificate.improvement import stationary
from certimdp.certificate.improvement.blend import Blend
from certimdp.certificate.improvement.contrast import Contrast
from certimdp.certificate.improvement.reference import Reference
from certimdp.certificate.improvement.stationary import Footing
from certimdp.certificate.sets.balls import Balls, Reach
from certimdp.certificate.total.proof import TotalEvidence
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of
from certimdp.model.strategy import Strategy


@dataclass(frozen=True, eq=False)
class TotalFooting(Footing):
    """The last state is the end. Where the policy's total may be infinite, nothing is claimed."""

    PROOF = "total-gain-1"

    @cached_property
    def bracket(self) -> tuple[Ceiling, Ceiling]:
        form, true, nothing = self.form, self.confidence.true, np.zeros(self.form.n_states)
        highest, lowest = form.objective.highest, form.objective.lowest
        floor = total_ceiling(form, true.negated(), self.chances, -lowest, nothing, nothing)
        return floor, total_ceiling(form, true, self.chances, highest, nothing, nothing)

    @cached_property
    def estimates(self) -> Floats:
        """Under the frequencies, where a pair that was never seen ends the run."""
        form, unseen = self.form, np.flatnonzero(self.form.unseen)
        seen = ending(form, form.seen, unseen, *np.zeros((2, len(unseen))))[1]
        chain, states = (
            Blend.of(seen, form.state_of, self.chances).plain,
            np.arange(form.n_states + 1),
        )
        return form.objective.solve(chain, states, chain.mean(chain.rewards), form.tolerance).values

    @cached_property
    def endless(self) -> Bools:
        return np.isinf(self.limits[1] - self.limits[0])

    @cached_property
    def box(self) -> Floats:
        return np.where(self.endless, 0, self.limits)

    @cached_property
    def pinned(self) -> Bools:
        """The pairs that show no way to the end. All that is used of them is their `returns`."""
        form, unseen = self.form, np.flatnonzero(self.form.unseen)
        staying = Balls.sure(form.state_of[unseen], np.zeros(len(unseen)))
        graph = centre_graph(form.seen.replacing(unseen, staying), form.offsets)
        last = np.arange(form.n_states) == form.n_states - 1
        stuck = (graph.distances(last, self.chances > 0) < 0) | self.endless
        return form.unseen | (stuck[form.state_of] & (self.chances > 0))

    @cached_property
    def reference(self) -> Reference | None:
        form, pairs = self.form, np.flatnonzero(self.pinned)
        above, below = self.returns[:, pairs] * ~self.endless[form.state_of[pairs]]
        pinned = ending(form, self.confidence.true, pairs, -below, above)
        found = Reference.of(*pinned, self.chances, self.box)
        return None if found is None or found.caps is None else found

    def added(self, chances: Floats, rewards: Floats, side: int) -> Ceiling:
        """To loop for ever is to keep nothing of what this policy would have got."""
        objective, (low, high) = self.form.objective, self.limits
        free = self.confidence.true.paying(np.zeros(len(chances)))
        rewards, stay = np.where(self.endless, 2 * ROOF, rewards), (-self.box[0], self.box[1])[side]
        found = total_ceiling(self.form, free, chances, objective.span, rewards, stay)
        most = (objective.highest - low, high - objective.lowest)[side]
        return replace(found, bounds=np.minimum(found.bounds, most))


def contrasts(evidence: TotalEvidence, policy: Strategy, baseline: Strategy) -> list[Contrast]:
    """None while the samples suggest totals outside the declared range."""
    both: Any = (stationary.footing_of(evidence, x, TotalFooting) for x in (policy, baseline))
    values = np.concatenate([evidence.best.values, *(footing.estimates for footing in both)])
    doubted = np.abs(values - evidence.form.objective.clip(values)).max() > 1e-3
    return [] if doubted else stationary.contrasts(evidence, policy, baseline, TotalFooting)


def ending(form: Form, true: Balls, pairs: Ints, low: Floats, high: Floats) -> tuple[Form, Balls]:
    """In these, the given pairs lead to the end, for a reward between `low` and `high`."""
    ends, half = np.full(len(pairs), form.n_states - 1), (high - low) / 2
    sure = replace(Balls.sure(ends, low + half), above=half, below=half)
    return form.knowing(pairs, ends, low + half), true.replacing(pairs, sure)


def total_ceiling(
    form: Form, balls: Balls, chances: Floats, highest: float, bonus: Floats, stay: Floats
) -> Ceiling:
    """On one policy's total, if each state pays a `bonus` too. `stay` is as in `strict_ceiling`.

    A state that tosses a coin takes a step to do so, to a new state for each side.
    """
    pairs, size = np.flatnonzero(chances), form.n_states
    owners = form.state_of[pairs]
    random = np.bincount(owners)[owners] > 1
    tossing, sides = np.unique(owners[random]), size - 1 + np.arange(random.sum())
    own, paid = balls.select(pairs), np.where(random, 0, bonus[owners])
    reach, number = own.reach, np.r_[: size - 1, size - 1 + len(sides), -1]
    more = paid.repeat(np.diff(reach.indptr))
    reach = Reach(reach.indptr, number[reach.successors], reach.low + more, reach.high + more)
    own = replace(
        own, successors=number[own.successors], rewards=own.rewards + paid[own.rows], reach=reach
    )
    indptr = indptr_of(tossing.searchsorted(owners[random]), len(tossing))
    paid, none = bonus[owners[random]], np.zeros(len(tossing))
    reach = Reach(indptr, sides, paid, paid)
    coins = Balls(indptr, sides, paid, chances[pairs[random]], none, reach, none, none)
    places = number[owners]
    places[random] = sides
    order = np.argsort(np.r_[places, tossing])
    model, stay = own.joined(coins).select(order), stay[np.r_[owners, tossing][order]]
    states = np.arange(len(order) + 1)
    guess = form.objective.solve(model, states, model.mean(model.rewards), form.tolerance).values
    found = strict_ceiling(model, states, guess, highest, stay)
    return replace(found, values=found.values[number[:-1]], bounds=found.bounds[number[:-1]])
