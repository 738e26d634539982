"""What each action loses against the best one, and the span of the best bias."""

import warnings

import numpy as np

from certimdp.model.arrays import Floats, row_argmax
from certimdp.model.criteria import Average, Criterion, Discounted
from certimdp.model.mdp import MDP
from certimdp.model.policy import Policy
from certimdp.planning.solve import PrecisionWarning, Solution, evaluate, solve


def solve_closely(mdp: MDP, criterion: Criterion) -> Solution:
    """A solution to about twelve digits, so that small gaps can be told from ties.

    Under average reward, steps of policy iteration then make the policy's own bias solve the
    optimality equation, which not every gain-optimal policy's does.
    """
    tolerance = 1e-12 * (float(np.ptp(mdp.rewards)) or float(abs(mdp.rewards[0])) or 1.0)
    with warnings.catch_warnings(action="ignore", category=PrecisionWarning):
        solution = solve(mdp, criterion, tolerance=tolerance)
        for _ in range(100 if isinstance(criterion, Average) else 0):
            gaps, pairs = gaps_of(solution), solution.policy.array
            if not gaps[pairs].any():
                break
            pairs = np.where(gaps[pairs] > 0, row_argmax(mdp.space.offsets, -gaps), pairs)
            solution = evaluate(mdp, Policy(mdp.space, pairs), criterion, tolerance=tolerance)
    return solution


def span_of(solution: Solution) -> float:
    """The span of an average-reward solution's bias. An ended episode has the bias 0."""
    assert solution.bias is not None
    return float(np.ptp(np.append(solution.bias.array, [0.0] * solution.mdp.episodic)))


def gaps_of(solution: Solution) -> Floats:
    """V*(s) - Q*(s, a) at each pair. What is within the solver's error of 0 is 0.

    Under average reward the bias stands for V*, and an action that lowers the gain loses without
    limit.
    """
    mdp, criterion = solution.mdp, solution.criterion
    space, values = mdp.space, criterion.sign * solution.values.array
    noise = 4 * solution.error_bound + 1e-14 * np.abs(values).max()
    if isinstance(criterion, Discounted):
        future = criterion.gamma * (mdp.transitions @ values)
    else:
        assert solution.bias is not None
        future = mdp.transitions @ (criterion.sign * solution.bias.array)
        future[values[space.state_of] - mdp.transitions @ values > noise] = -np.inf
        noise += 1e-10 * np.abs(solution.bias.array).max()
    returns = criterion.sign * mdp.rewards + future
    gaps = np.maximum.reduceat(returns, space.offsets[:-1])[space.state_of] - returns
    return np.where(gaps > noise, gaps, 0.0)
