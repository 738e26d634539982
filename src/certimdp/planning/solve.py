"""Solve a known model, or evaluate a policy on it."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.model.criteria import Average, Criterion, Discounted, FiniteHorizon, Total
from certimdp.model.errors import CertimdpError, refuse_maximising, require_between
from certimdp.model.mdp import MDP
from certimdp.model.policy import ByState, Policy, RandomisedPolicy, Schedule, as_policy
from certimdp.planning.average import bias_of, solve_average
from certimdp.planning.discounted import solve_discounted
from certimdp.planning.horizon import solve_horizon
from certimdp.planning.plan import Plan
from certimdp.planning.rows import Rows
from certimdp.planning.solution import Solution
from certimdp.planning.total import UndefinedTotal, solve_total

__all__ = ["PrecisionWarning", "Solution", "evaluate", "solve"]

TOLERANCE = 1e-6
FEWEST_DIGITS = 1e-9  # An answer that misses the tolerance must still be this good, relatively.


class PrecisionWarning(UserWarning):
    """The tolerance asked for is finer than float64 can prove. `error_bound` is what it can."""


def solve(mdp: MDP, criterion: Criterion, *, tolerance: float | None = None) -> Solution:
    """An optimal policy and its values, to within a proved `error_bound`.

    Args:
        tolerance: The `error_bound` to reach. The default is 1e-6, times the largest reward if
            that is below 1. Values too large for it are found to nine digits or more.
    """
    rows, rewards = _problem(mdp, criterion)
    refuse_maximising(mdp.costs, criterion.minimize)
    size, policy = mdp.space.n_states, None
    if isinstance(criterion, FiniteHorizon):
        plan, choices = solve_horizon(lambda step: (rows, rewards), criterion.steps)
        policy = Schedule(mdp.space, choices[:, :size])
    else:
        plan = _stationary(mdp, criterion, rows, rewards, tolerance)
    _require_accuracy(plan, rewards, tolerance)
    return _solution(mdp, criterion, policy or Policy(mdp.space, plan.pairs[:size]), plan)


def evaluate(
    mdp: MDP, policy: Mapping[Any, Any], criterion: Criterion, *, tolerance: float | None = None
) -> Solution:
    """The values of a policy, to within a proved `error_bound`.

    Args:
        policy: Maps each state to an action, or to a mapping from actions to probabilities.
        tolerance: As in `solve`.
    """
    whole = _problem(mdp, criterion)
    own = as_policy(mdp.space, policy)
    chain, rewards = _follow(own, *whole)
    if not isinstance(criterion, FiniteHorizon):
        plan = _stationary(mdp, criterion, chain, rewards, tolerance)
    elif not isinstance(own, Schedule):
        plan, _ = solve_horizon(lambda step: (chain, rewards), criterion.steps)
    elif len(own.choices) >= criterion.steps:
        plan, _ = solve_horizon(lambda step: _follow(own.at(step), *whole), criterion.steps)
    else:
        raise CertimdpError(f"The policy covers {len(own.choices)} steps, not {criterion.steps}.")
    _require_accuracy(plan, rewards, tolerance)
    return _solution(mdp, criterion, own, plan)


def _problem(mdp: MDP, criterion: Criterion) -> tuple[Rows, Floats]:
    """The model with rewards to maximise, in which a run that is over idles at no reward."""
    if not isinstance(mdp, MDP):
        raise CertimdpError(
            f"Exact solving needs an MDP, not a {type(mdp).__name__}. Build one with read_mdp or "
            "MDP.from_rows; for a simulator, use learn."
        )
    if not isinstance(criterion, Discounted | Average | Total | FiniteHorizon):
        raise CertimdpError(
            "The criterion must be Discounted(gamma), Average(), Total() or FiniteHorizon(steps), "
            f"not {criterion!r}."
        )
    rows, rewards = Rows.of(mdp), -mdp.rewards if criterion.minimize else mdp.rewards
    if mdp.episodic:
        rewards = np.append(rewards, 0.0)
    if isinstance(criterion, Total) and criterion.until is not None:
        idle = np.isin(rows.state_of, _targets(mdp, criterion.until))
        stay = np.repeat(idle, np.diff(rows.indptr))
        owners = np.repeat(np.arange(rows.n_states), np.diff(rows.indptr[rows.offsets]))
        successors = np.where(stay, owners, rows.successors)
        rows = Rows(rows.offsets, rows.indptr, successors, rows.probabilities)
        rewards = np.where(idle, 0.0, rewards)
    return rows, rewards


def _targets(mdp: MDP, until: Any) -> Ints:
    if isinstance(until, str) and until in mdp.labels:
        until = mdp.labels[until]
    elif not isinstance(until, Iterable) or (
        isinstance(until, str | tuple) and until in mdp.states
    ):
        until = [until]
    elif isinstance(until, str):
        known = f"The labels are {sorted(mdp.labels)}" if mdp.labels else "The model has no labels"
        raise CertimdpError(f"{until!r} is neither a state nor a label. {known}.")
    return np.array([mdp.space.state(state) for state in until], np.intp)


def _follow(policy: ByState, rows: Rows, rewards: Floats) -> tuple[Rows, Floats]:
    """The chain of a policy, and its reward in each state."""
    ends = rows.n_states - len(policy)
    if isinstance(policy, RandomisedPolicy):
        weights = np.append(policy.array, np.ones(ends))
        return rows.mixture(weights), row_sums(rows.offsets, weights * rewards)
    pairs = np.append(policy.array, np.full(ends, rows.n_pairs - 1))
    return rows.chain(pairs), rewards[pairs]


def _goal(rewards: Floats, tolerance: float | None) -> float:
    if tolerance is None:
        return TOLERANCE * min(1.0, float(np.abs(rewards).max()) or 1.0)
    return require_between("The tolerance", tolerance, 0)


def _stationary(
    mdp: MDP, criterion: Criterion, rows: Rows, rewards: Floats, tolerance: float | None
) -> Plan:
    goal = _goal(rewards, tolerance)
    if isinstance(criterion, Discounted):
        return solve_discounted(rows, rewards, criterion.gamma, goal)
    if isinstance(criterion, Average):
        return solve_average(rows, rewards, goal)
    try:
        return solve_total(rows, rewards, goal)
    except UndefinedTotal as error:
        raise CertimdpError(
            f"The total reward from state {mdp.states[error.state]!r} is undefined: "
            f"{error.reason}. Use a discount, a horizon or the average reward."
        ) from None


def _require_accuracy(plan: Plan, rewards: Floats, tolerance: float | None) -> None:
    goal = _goal(rewards, tolerance)
    if plan.error <= goal:
        return
    sizes = np.abs(np.append(plan.values[np.isfinite(plan.values)], rewards[plan.pairs]))
    shortfall = f"The error is proved to be at most {plan.error:.3g}, not {goal:.3g}"
    if not plan.error <= FEWEST_DIGITS * sizes.max():
        cause = "That happens when a run can take some 1e15 steps to leave a set of states."
        if not plan.error < np.inf:
            raise CertimdpError(f"No bound on the error was found. {cause} Use a discount.")
        raise CertimdpError(
            f"{shortfall}, and no closer proof was found. {cause} "
            "Use a discount, or a larger tolerance."
        )
    if tolerance is not None:
        message = f"{shortfall}: float64 holds no more digits of these values."
        warnings.warn(message, PrecisionWarning, stacklevel=3)


def _solution(mdp: MDP, criterion: Criterion, policy: ByState, plan: Plan) -> Solution:
    own = plan.values[: mdp.space.n_states]
    values = ByState(mdp.space, 0.0 - own if criterion.minimize else own)
    bias = partial(_bias, mdp, policy) if isinstance(criterion, Average) else None
    return Solution(mdp, criterion, policy, values, plan.error, bias)


def _bias(mdp: MDP, policy: ByState) -> Floats:
    return bias_of(*_follow(policy, *_problem(mdp, Average())))[: mdp.space.n_states]
