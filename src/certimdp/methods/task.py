"""The question that is put to the samples."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, Self

import numpy as np

from certimdp.certificate.certificate import Certificate, at_start, between
from certimdp.certificate.start import Resets, Start, value_range
from certimdp.methods.unlisted.tasks import (
    alike_outside,
    has_test,
    require_certifiable,
    require_finite_terminal,
    strategy_on,
)
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.errors import CertimdpError, refuse_maximising, require_between
from certimdp.model.policy import AnyPolicy, start_weights
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples

MAX_STEPS, MAX_DECISIONS, MAX_RETURNS = 10**4, 10**7, 10**8  # Of a finite horizon.


@dataclass(frozen=True)
class Aim:
    """A `target` for the loss or, with `on_values`, for the width; and the `bound` so far."""

    target: float | None
    bound: float
    on_values: bool = False

    @property
    def name(self) -> str:
        return "precision" if self.on_values else "epsilon"

    @property
    def met(self) -> bool:
        """With no target, a bound of 0 cannot be bettered."""
        return self.bound <= (self.target or 0)


@dataclass(frozen=True, eq=False)
class Task:
    """The question put to the samples. `budget` limits `samples.calls`; `start` is by state."""

    criterion: Criterion
    epsilon: float | None = None
    delta: float = 0.05
    budget: int | None = None
    start: Start = None
    seed: int = 0
    precision: float | None = None
    target_is_test: bool = False  # The target was a function, which only listed states were put to.
    policy: Strategy | None = None  # The policy to certify, if the user chose it.
    baseline: Strategy | None = None
    alike_outside: bool = False  # The policy is the baseline, also in states that were never met.

    def __post_init__(self) -> None:
        _require_criterion(self.criterion)
        require_between("delta", self.delta, 0, 1)
        for name, target in ("epsilon", self.epsilon), ("precision", self.precision):
            if target is not None:
                require_between(name, target, 0)

    @classmethod
    def of(
        cls,
        problem: Problem,
        criterion: Criterion,
        *,
        start: object,
        policy: AnyPolicy | None = None,
        baseline: AnyPolicy | None = None,
        **rest: Any,
    ) -> Self:
        """The task as a user states it, with the states in `criterion` and `start` looked up."""
        _require_criterion(criterion)
        resolved = criterion.resolved(problem.space, problem.named_sets)
        tested = isinstance(criterion, Reachability) and callable(criterion.target)
        if problem.space.unlisted:
            require_certifiable(problem, criterion, start)
            require_finite_terminal(criterion)
            tested = has_test(criterion)
        if problem.rule and tested and isinstance(resolved, Reachability):
            problem.rule.require_landings(problem.space, np.any(resolved.masks(problem.space), 0))
        weights = start_weights(problem.space, start)
        task = cls(resolved, start=weights, target_is_test=tested, **rest)
        task.check(problem)
        space, alike = problem.space, False
        own = _strategy("policy", policy, space, resolved)
        other = _strategy("baseline", baseline, space, resolved)
        if own and other:
            own = own.matched_to(other, space.offsets)
            if own == other and (space.unlisted or problem.states_from_log):
                alike = alike_outside(space, policy, baseline)
        return replace(task, policy=own, baseline=other, alike_outside=alike)

    def given(self, samples: Samples) -> Self:
        """With no start of its own, an environment's task starts where its resets lead."""
        if not samples.problem.travels or isinstance(self.start, np.ndarray):
            return self
        beyond = value_range(samples.problem, self.criterion) if samples.space.unlisted else None
        return replace(self, start=Resets(samples.starts, self.delta, beyond))

    def require_landings(self, samples: Samples) -> None:
        """Refuse to count as a miss a last state that the target's function was never asked of."""
        later = samples.space.unlisted and samples.problem.listed  # Any label may yet be a state.
        reaches = isinstance(self.criterion, Reachability)
        if samples.strays and reaches and (self.target_is_test or later):
            raise CertimdpError(
                "An episode ended in a state that is not listed, where the target function is not "
                "asked. List the last states in states=. If none of them is a target, give the "
                "target as a list of states, or return None for them."
            )

    def worthwhile(self, samples: Samples) -> float:
        """The loss bound that would end the run. At the end of the budget, any is worth having."""
        return inf if samples.calls >= (self.budget or inf) else self.epsilon or 0.0

    def width(self, certificate: Certificate) -> float:
        """The width of the interval in question: from `start`, or else the widest by state.

        That is the improvement, or else a given policy's value, or else the best value. Where the
        baseline is kept for want of a proved change, what a change could gain is in question.
        """
        bounds = certificate.best_bounds if self.policy is None else certificate.value_bounds
        if (improvement := certificate.improvement) is not None:
            if self.policy is None and not improvement.bounds.any():
                return certificate.loss_bound
            widest = float(np.diff(improvement.bounds).max()) if self.start is None else inf
            return min(improvement.high - improvement.low, widest)
        if bounds is not None and isinstance(self.start, Resets):
            low, high = between(bounds, self.start)
            return high - low
        return inf if bounds is None else float(at_start(np.diff(bounds)[:, 0], self.start))

    def aim(self, certificate: Certificate) -> Aim:
        """Of epsilon and the precision, the one that is further from being met."""
        loss = Aim(self.epsilon, certificate.loss_bound)
        if self.precision is None:
            if self.epsilon is None and self.policy is not None:
                return Aim(None, self.width(certificate), on_values=True)
            return loss
        width = Aim(self.precision, self.width(certificate), on_values=True)
        if self.epsilon is None or width.bound / self.precision >= loss.bound / self.epsilon:
            return width
        return loss

    def certifies(self, certificate: Certificate) -> bool:
        """Whether an epsilon or a precision is given, and all that is given is met."""
        return (aim := self.aim(certificate)).target is not None and aim.met

    def check(self, problem: Problem) -> None:
        """Refuse a problem on which the question makes no sense."""
        if not isinstance(self.criterion, Reachability):
            if not problem.rewarded:
                raise CertimdpError(
                    f"{type(self.criterion).__name__} needs rewards, and this problem has none, "
                    "as it was given no reward_range. Declare reward_range (--reward-range LOW "
                    "HIGH), and give a reward with each outcome. Only Reachability (--reach) does "
                    "without."
                )
            refuse_maximising(problem.costs, self.criterion.minimize)
        if problem.episodic and isinstance(self.criterion, Average):
            others = "or a horizon" if problem.duration_range else "or a horizon or a discount"
            raise CertimdpError(
                "Episodes end, so they have no long-run average reward. For what an episode earns, "
                f"use Total() (--total) {others}. For the long run over many, make the simulator "
                "restart instead of terminating."
            )
        discount = getattr(self.criterion, "discount", 1)
        if problem.duration_range and (isinstance(self.criterion, Discounted) or discount < 1):
            other = "Average() (--average), which is per unit of time"
            raise CertimdpError(
                f"{type(self.criterion).__name__} is refused here. "
                "These steps have durations, which a discount for each step would ignore. Use "
                f"{'Total() (--total)' if problem.episodic else other}. To count steps, leave "
                "out duration_range and the durations (in a table: --column duration=)."
            )
        if isinstance(self.criterion, FiniteHorizon):
            _require_practical(problem.space, self.criterion.steps)
        endless = not (problem.episodic or problem.knowledge)
        if isinstance(self.criterion, Total) and endless and self.criterion.until is None:
            raise CertimdpError(
                "Nothing ends this process, so no total can be proved. Say where it ends: with "
                "Total(until=) (--until), or with episodic=True and a step that returns "
                "terminated. If it never ends, use Average() (--average), or FiniteHorizon(steps) "
                "(--horizon) for the total of a fixed number of steps."
            )


def _strategy(
    name: str, policy: AnyPolicy | None, space: Space, criterion: Criterion
) -> Strategy | None:
    steps = criterion.steps if isinstance(criterion, FiniteHorizon) else None
    try:
        of = strategy_on if space.unlisted else Strategy.of
        return None if policy is None else of(space, policy, steps)
    except CertimdpError as error:
        if name == "policy":
            raise
        raise CertimdpError(f"The {name} does not fit. {error}") from error.__cause__


def _require_practical(space: Space, steps: int) -> None:
    """Refuse a horizon whose schedule would be too large to hold, or too slow to bound."""
    states, pairs = (1, 1) if space.unlisted else (space.n_states, space.n_pairs)  # A run stops.
    if steps > (most := min(MAX_STEPS, MAX_DECISIONS // states, MAX_RETURNS // pairs)):
        raise CertimdpError(
            f"From samples, the horizon of this problem can be at most {most:,} steps, not "
            f"{steps:,}. The limits are {MAX_STEPS:,} steps, {MAX_DECISIONS:,} steps times states "
            f"and {MAX_RETURNS:,} steps times pairs. For so long a run, use Average or Discounted."
        )


def _require_criterion(criterion: object) -> None:
    if isinstance(criterion, type):
        raise CertimdpError("Call the criterion, as in Average() or Discounted(0.95).")
    if not isinstance(criterion, Criterion) or type(criterion) is Criterion:
        raise CertimdpError(
            "The criterion must be Discounted(gamma), Average(), FiniteHorizon(steps), Total() or "
            f"Reachability(target), not {criterion!r}."
        )
