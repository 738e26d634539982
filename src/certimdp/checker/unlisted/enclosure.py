"""The listed problems behind `unlisted-1`, and Lemma U3: docs/proofs/unlisted.md."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from certimdp.checker.balls import Balls
from certimdp.checker.bounds import require
from certimdp.checker.closing import close
from certimdp.checker.form import Form
from certimdp.model.arrays import Bools, Ints
from certimdp.model.criteria import Criterion, FiniteHorizon, Reachability, Total
from certimdp.model.errors import CertimdpError
from certimdp.model.limits import NAMES, Limits
from certimdp.model.naming.labels import Labels
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Support
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally


class Listed:
    """The states met and `extra` more. Each that is not `inside` has two pairs and no sample."""

    def __init__(self, met: Samples, inside: Bools, extra: int) -> None:
        old, known = met.space, met.problem.knowledge
        if known and (len(known.support.successors) or len(known.exact.successors)):
            raise CertimdpError("Where the states are not listed, no declaration may name one.")
        self.met, self.inside, self.extra = met, inside, extra
        self.outside = np.r_[~inside, np.ones(extra, bool)]
        sizes = np.r_[np.where(inside, np.diff(old.offsets), 2), np.full(extra, 2)]
        self.offsets = np.r_[0, np.cumsum(sizes)].astype(np.int64)
        self.state_of = np.repeat(np.arange(len(sizes)), sizes)
        self.old_pairs = np.flatnonzero(inside[old.state_of])
        self.new_pairs = np.flatnonzero(~self.outside[self.state_of])

    def samples(self) -> Samples:
        problem, size = self.met.problem, len(self.outside)
        zeros = np.zeros(len(self.state_of), np.int64)
        space = Space(Labels(range(size)), Labels([None]), self.offsets, zeros)
        surcharge = np.inf if self.extra else 0.0
        knowledge = problem.knowledge and self._knowledge()
        problem = replace(problem, space=space, knowledge=knowledge, surcharge=surcharge)
        tally, landings = self._moved(self.met.tally), self._moved(self.met.landings)
        return replace(self.met, problem=problem, tally=tally, landings=landings, stage=None)

    def with_sinks(self, sign: float, surcharge: float) -> Samples:
        """Outside, both pairs are known, and as good as a pair can be."""
        samples, outside = self.samples(), self.outside[self.state_of]
        problem, pairs = samples.problem, np.flatnonzero(outside)
        best = max(sign * end for end in problem.reward_range)
        stops = problem.episodic and best < 0
        goals = np.full(len(pairs), len(self.outside)) if stops else self.state_of[pairs]
        pays, indptr = np.full(len(pairs), sign * best), np.r_[0, np.cumsum(outside)]
        knowledge = replace(
            self._knowledge(),
            support=Support(indptr, goals, pays, pays),
            exact=Outcomes(indptr, goals, np.ones(len(pairs)), pays),
        )
        return replace(samples, problem=replace(problem, knowledge=knowledge, surcharge=surcharge))

    def criterion(self, asked: Criterion) -> Criterion:
        """The last state of `Reachability` is a target that was never met."""
        space = self.met.space
        if isinstance(asked, Reachability):
            target, avoid = (np.flatnonzero(mask).tolist() for mask in asked.masks(space))
            return replace(asked, target=[*target, len(self.outside) - 1], avoid=avoid)
        if isinstance(asked, Total):
            return replace(asked, until=np.flatnonzero(asked.until_mask(space)).tolist())
        if isinstance(asked, FiniteHorizon):
            return replace(asked, terminal=[*asked.terminal_values(space), 0.0])
        return asked

    def plays(self, policy: Strategy, pairs: Ints) -> bool:
        """Whether `policy` always plays just these in the states outside."""
        used = policy.used(len(self.state_of)) & self.outside[self.state_of]
        return np.array_equal(np.flatnonzero(used), pairs[self.outside])

    def _moved(self, cells: Tally) -> Tally:
        cells = cells.select(np.isin(cells.pairs, self.old_pairs))
        pairs = self.new_pairs[np.searchsorted(self.old_pairs, cells.pairs)]
        ended = cells.successors >= self.met.space.end
        return replace(cells, pairs=pairs, successors=cells.successors + self.extra * ended)

    def _knowledge(self) -> Knowledge:
        def moved(owner: Any, name: str, elsewhere: float) -> Any:
            own = getattr(owner, name, None)
            numbers = np.full(len(self.state_of), elsewhere, float if own is None else own.dtype)
            if own is not None:
                numbers[self.new_pairs] = own[self.old_pairs]
            return numbers

        known, (least, most) = self.met.problem.knowledge, self.met.problem.reward_range
        limits = self.met.problem.limits
        limits = limits and Limits(*(moved(limits, name, 0) for name in NAMES))
        return Knowledge.of_ranges(
            moved(known, "low", least), moved(known, "high", most), (), limits
        )


def is_whole(met: Samples, delta: float, start: Any) -> bool:
    """Whether every reach is closed, and the states met are those that the start leads to."""
    knowledge = close(met, delta)[0].problem.knowledge
    if knowledge is None or not isinstance(start, np.ndarray):
        return False
    onward, found = defaultdict(set), set(np.flatnonzero(start).tolist())
    for state, successor in zip(met.space.state_of[met.tally.pairs], met.tally.successors):  # noqa: B905
        onward[state].add(successor)
    waiting = list(found)
    while waiting:
        waiting += (new := onward[waiting.pop()] - found)
        found |= new
    return bool(np.diff(knowledge.support.indptr).all()) and len(found) == met.space.n_states


def true_balls(samples: Samples, delta: float, witness: Any) -> tuple[Form, Balls]:
    """Those of a listed problem, in the views that `witness` names. Its rewards play no part."""
    samples, delta = close(samples, delta)
    low, high = samples.problem.reward_range
    form = Form(samples, 1.0, low, max(high, 0) - min(low, 0))
    require(witness, {"split": ("bool", (form.n_pairs,))})
    return form, form.balls(witness.split, delta)[0]


def naming_cost(form: Form, true: Balls, order: Ints, roots: int) -> float:
    """The nats of Lemma U3, for an `order` whose first `roots` states are those of the start."""
    keys = true.centre["pair"] * form.n_states + true.centre["successor"]
    keys, cell = np.unique(keys, return_inverse=True)
    (pairs, goals), centre = (
        np.divmod(keys, form.n_states),
        np.bincount(cell, true.centre["weight"]),
    )
    z, states = true.radius[pairs] / centre, form.state_of[pairs]
    chances = centre * np.exp(-z - np.sqrt(2 * z)) / np.bincount(form.state_of)[states]
    place = np.full(form.n_states, form.n_states)
    place[order] = np.arange(len(order))
    rates = np.bincount(goals, np.where(place[states] < place[goals], chances, 0), form.n_states)
    cost = len(order) - np.log(-np.expm1(-rates[order[roots:]])).sum()
    if not cost < np.inf:
        raise CertimdpError("The counts show no way to each state of `order` from those before it.")
    return float(cost)
