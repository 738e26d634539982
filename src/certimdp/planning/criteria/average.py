"""Average reward, on any model: periodic, with transient states, or with a gain for each state."""

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, inverse
from certimdp.model.criteria import Average
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.policy import ByState
from certimdp.planning.criteria.components import by_best_loop, component_gains
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.criteria.rates import Ticks
from certimdp.planning.criteria.stopping import solve_stopping
from certimdp.planning.iteration.refinement import aim, settle
from certimdp.planning.iteration.relative import TRIAL_ROUNDS, iterate
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.graph import Graph
from certimdp.planning.structure.quotient import Quotient


def answer_average(question: Question, criterion: Average) -> Answer:
    rows, rates, _, error = _per_tick(question, criterion.sign)
    goal = question.goal(rates)
    plan = solve_average(rows, rates, max(goal - 2 * error, goal / 2))
    return Answer(plan._replace(error=plan.error + 2 * error), rates)


def policy_bias(mdp: MDP, policy: ByState) -> Floats:
    rows, rates, tick, _ = _per_tick(Question(mdp, policy, None), 1.0)
    return tick * bias_of(rows, rates)[: mdp.space.n_states]


def _per_tick(question: Question, sign: float) -> Ticks:
    whole, rewards = question.model(sign)
    rows, rewards = question.played(whole, rewards)
    if (durations := question.mdp.durations) is None:
        return Ticks(rows, rewards)
    durations = np.append(durations, [durations.min()] * question.mdp.episodic)
    return Ticks.of(rows, rewards, question.played(whole, durations)[1])


def solve_average(rows: Rows, rewards: Floats, tolerance: float) -> Plan:
    """If all residuals lie in `[low, high]`, so do the greedy policy's gains and the best ones.

    That settles every model with a single best gain. Any other is taken apart.
    """
    found = iterate(rows, rewards, 1.0, aim(rows, tolerance), rounds=0)
    if found.width > tolerance or not found.reaches(aim(rows, tolerance)):
        graph = Graph(rows)
        component, inner = graph.end_components()
        if component.max() == 0:
            rounds = TRIAL_ROUNDS if component.any() else None
            found = settle(rows, rewards, 1.0, tolerance, found.values, rounds)
        if found.width > tolerance and not component.any():
            pairs, low, high = by_best_loop(rows, rewards, tolerance, found)
            found = found._replace(pairs=pairs, low=low, high=high)
        elif found.width > tolerance:
            plan = _by_components(graph, component, inner, rewards, tolerance / 16)
            return _with_better_transients(graph, rewards, plan, tolerance)
    return Plan(found.pairs, np.full(rows.n_states, found.gain), found.width)


def _by_components(
    graph: Graph, component: Ints, inner: Bools, rewards: Floats, tolerance: float
) -> Plan:
    """Every run settles in an end component, so the task is to stop in the best one in reach."""
    staying, low, high = component_gains(graph, component, inner, rewards, tolerance)
    size = len(component)
    anywhere = Plan.between(staying, np.full(size, low.min()), np.full(size, high.max()))
    if anywhere.error <= 2 * tolerance:
        return anywhere
    low, high = _tied(low, high, 2 * tolerance)
    quotient = Quotient(graph, component, inner, np.zeros_like(rewards), (low + high) / 2)
    plan = solve_stopping(quotient.rows, quotient.rewards, tolerance)
    error = plan.error + float(np.max(high - low))
    if error >= anywhere.error:
        return anywhere
    return Plan(quotient.expand(plan.pairs, staying), plan.values[quotient.node_of], error)


def _tied(low: Floats, high: Floats, widest: float) -> tuple[Floats, Floats]:
    """Intervals that overlap are widened to their union, so that rounding does not break a tie."""
    order = np.argsort(low)
    tops = np.maximum.accumulate(high[order])
    first = np.append(True, low[order][1:] > tops[:-1])
    group = (np.cumsum(first) - 1)[inverse(order)]
    bottom, top = low[order][first][group], tops[np.roll(first, -1)][group]
    narrow = top - bottom <= widest
    return np.where(narrow, bottom, low), np.where(narrow, top, high)


def _with_better_transients(graph: Graph, rewards: Floats, plan: Plan, tolerance: float) -> Plan:
    """The gain ignores what is earned on the way. Among pairs that keep it, prefer those that
    earn more, provided that the gains of the new policy are then proved as good."""
    rows, gains = graph.rows, plan.values[graph.state_of]
    if rows.n_pairs == rows.n_states or plan.error > tolerance / 2:
        return plan
    noise = 2 * plan.error + rows.precision * np.abs(plan.values).max()
    keeping = rows.expect(plan.values) >= gains - noise
    keeping[plan.pairs] = True
    part, _, origin = rows.restrict(keeping)
    found = iterate(part, (rewards - gains)[origin], 1.0, tolerance / 4, rounds=TRIAL_ROUNDS)
    pairs = origin[found.pairs]
    if np.array_equal(pairs, plan.pairs):
        return plan
    own = solve_average(rows.chain(pairs), rewards[pairs], tolerance / 4)
    error = plan.error + own.error + float(np.abs(own.values - plan.values).max())
    return Plan(pairs, plan.values, error) if error <= tolerance else plan


def bias_of(chain: Rows, rewards: Floats) -> Floats:
    """The `h` with `gain + h = rewards + P h` whose long-run mean is 0 from every state."""
    scale = float(np.abs(rewards).max()) or 1.0
    gains = solve_average(chain, rewards, 1e-13 * scale)
    found = settle(chain, rewards - gains.values, 1.0, max(1e-12 * scale, 4 * gains.error))
    size = float(np.abs(found.values).max()) + scale
    means = solve_average(chain, found.values, 1e-11 * size)
    if max(found.width / scale, means.error / size) > 1e-6:
        raise CertimdpError(
            "The bias is beyond float64: the policy takes too long to cross some of its states."
        )
    return found.values - means.values
