"""The gaps and variances that drive BESPOKE, and the sample sizes of its Theorem 2."""

from dataclasses import dataclass

import numpy as np

from certimdp.methods.papers.claims import reward_unit
from certimdp.model.arrays import Floats, row_sums, rows_of
from certimdp.model.by_pair import ByPair
from certimdp.model.criteria import Discounted
from certimdp.model.errors import CertimdpError, require_between
from certimdp.model.mdp import MDP
from certimdp.model.problem import Problem
from certimdp.planning.inspection.gaps import gaps_of, solve_closely
from certimdp.planning.solve import Solution


@dataclass(frozen=True, eq=False)
class Terms:
    """Theorem 2, pair by pair. The sample sizes leave out its constants and logarithms.

    Attributes:
        gaps, reward_variance, value_variance: V*(s) - Q*(s, a), Var R(s, a), and the variance of V*
            at the next state, all in the model's own units.
        worst_case: The calls that suffice in any model, the same at every pair.
        to_estimate: The calls that suffice to value the pair, were it on the best policy.
        to_rule_out: The calls that suffice to reject the pair. Infinite for a best action.
        warm_up: The constant term, the same at every pair.
        calls: The least of the three, plus the warm-up.
    """

    gaps: ByPair
    reward_variance: ByPair
    value_variance: ByPair
    worst_case: float
    to_estimate: ByPair
    to_rule_out: ByPair
    warm_up: float
    calls: ByPair


def variances(solution: Solution) -> tuple[Floats, Floats]:
    """At each pair, the variance of the reward and that of the next state's value."""
    mdp = solution.mdp
    rows, pair_of = mdp.outcomes, rows_of(mdp.outcomes.indptr)

    def variance(of: Floats) -> Floats:
        deviations = of - row_sums(rows.indptr, rows.probabilities * of)[pair_of]
        return row_sums(rows.indptr, rows.probabilities * deviations**2)

    values = np.append(solution.values.array, 0.0)  # An ended episode is worth 0.
    return variance(mdp.outcome_rewards), variance(values[rows.successors])


def sample_terms(mdp: MDP, criterion: Discounted, *, epsilon: float) -> Terms:
    """The terms of BESPOKE's Theorem 2 for a known model, where `epsilon` is the paper's eps_k."""
    if not isinstance(criterion, Discounted):
        raise CertimdpError(f"BESPOKE's terms need Discounted(gamma), not {criterion!r}.")
    space, gamma, horizon = mdp.space, criterion.gamma, 1 / (1 - criterion.gamma)
    unit = reward_unit(Problem(space, mdp.reward_range, mdp.episodic))
    accuracy = require_between("epsilon", epsilon, 0) / unit
    solution = solve_closely(mdp, criterion)
    gaps, (of_reward, of_value) = gaps_of(solution), variances(solution)
    variance = (of_reward + gamma**2 * of_value) / unit**2
    worst_case = horizon**3 / accuracy**2
    to_estimate = horizon**2 * (variance / accuracy**2 + 1 / accuracy)
    to_rule_out, worse = np.full(space.n_pairs, np.inf), gaps > 0
    gap = gaps[worse] / unit
    to_rule_out[worse] = variance[worse] / gap**2 + horizon / gap
    warm_up = gamma * space.n_states * horizon**2
    calls = np.minimum(np.minimum(to_estimate, to_rule_out), worst_case) + warm_up
    return Terms(
        ByPair(space, gaps),
        ByPair(space, of_reward),
        ByPair(space, of_value),
        worst_case,
        ByPair(space, to_estimate),
        ByPair(space, to_rule_out),
        warm_up,
        ByPair(space, calls),
    )
