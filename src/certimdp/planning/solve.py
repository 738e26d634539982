"""Solve a known model, or evaluate a policy on it."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.policy import AnyPolicy, ByState, Policy, Schedule, as_policy, policy_plays
from certimdp.planning.criteria.average import answer_average, policy_bias
from certimdp.planning.criteria.discounted import answer_discounted
from certimdp.planning.criteria.horizon import answer_horizon
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.criteria.reachability import answer_reachability
from certimdp.planning.criteria.total import answer_total
from certimdp.planning.solution import Solution

__all__ = ["PrecisionWarning", "Solution", "evaluate", "solve"]

SOLVERS: dict[type, Callable[[Question, Any], Answer]] = {
    Discounted: answer_discounted,
    Average: answer_average,
    Total: answer_total,
    FiniteHorizon: answer_horizon,
    Reachability: answer_reachability,
}
FEWEST_DIGITS = 1e-9  # An answer that misses the tolerance must still be this good, relatively.


class PrecisionWarning(UserWarning):
    """The tolerance asked for is finer than float64 can prove. `error_bound` is what it can."""


def solve(mdp: MDP, criterion: Criterion, *, tolerance: float | None = None) -> Solution:
    """An optimal policy and its values, to within a proved `error_bound`.

    Args:
        tolerance: The `error_bound` to reach. The default is 1e-6, times the largest reward if
            that is below 1. Values too large for it are found to nine digits or more.
    """
    return _solution(Question(_model(mdp), None, tolerance), criterion)


def evaluate(
    mdp: MDP, policy: AnyPolicy, criterion: Criterion, *, tolerance: float | None = None
) -> Solution:
    """The values of a policy, to within a proved `error_bound`.

    Args:
        policy: A mapping or a function from each state to an action, or to a mapping from actions
            to probabilities.
        tolerance: As in `solve`.
    """
    space = _model(mdp).space
    if isinstance(policy, Schedule) and not isinstance(criterion, FiniteHorizon):
        policy = Policy(space, policy_plays(space, policy, None))
    own = as_policy(space, policy)
    return _solution(Question(mdp, own, tolerance), criterion)


def _model(mdp: object) -> MDP:
    if not isinstance(mdp, MDP):
        raise CertimdpError(
            f"Exact solving needs an MDP, not a {type(mdp).__name__}. Build one with read_mdp or "
            "MDP.from_rows; for a simulator, use learn; for Shocks, shocks.model(probabilities)."
        )
    return mdp


def _solution(question: Question, criterion: Criterion) -> Solution:
    solver = next((SOLVERS[kind] for kind in type(criterion).__mro__ if kind in SOLVERS), None)
    if solver is None:
        raise CertimdpError(
            "The criterion must be Discounted(gamma), Average(), Total(), FiniteHorizon(steps) or "
            f"Reachability(target), not {criterion!r}."
        )
    answer = solver(question, criterion)
    _require_accuracy(answer, question)
    mdp, plan, policy = question.mdp, answer.plan, question.policy
    space, size = mdp.space, mdp.space.n_states
    if policy is None and answer.choices is not None:
        policy = Schedule(space, answer.choices[:, :size])
    elif policy is None:
        policy = Policy(space, plan.pairs[:size])
    values = ByState(space, criterion.sign * plan.values[:size] + 0.0)
    bias = partial(policy_bias, mdp, policy) if solver is answer_average else None
    return Solution(mdp, criterion, policy, values, plan.error, bias)


def _require_accuracy(answer: Answer, question: Question) -> None:
    plan, goal = answer.plan, question.goal(answer.rewards)
    if plan.error <= goal:
        return
    sizes = np.abs(np.append(plan.values[np.isfinite(plan.values)], answer.rewards[plan.pairs]))
    shortfall = f"The error is proved to be at most {plan.error:.3g}, not {goal:.3g}"
    if not plan.error <= FEWEST_DIGITS * sizes.max():
        cause = "That happens when a run can take some 1e15 steps to leave a set of states."
        if not plan.error < np.inf:
            raise CertimdpError(f"No bound on the error was found. {cause} Use a discount.")
        raise CertimdpError(
            f"{shortfall}, and no closer proof was found. {cause} "
            "Use a discount, or a larger tolerance."
        )
    if question.tolerance is not None:
        message = f"{shortfall}: float64 holds no more digits of these values."
        warnings.warn(message, PrecisionWarning, stacklevel=4)
