"""Average reward, on any model: periodic, with transient states, or with a gain for each state."""

from collections.abc import Iterator

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, entries_of, indptr_of, inverse, row_argmax
from certimdp.model.criteria import Average
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.policy import ByState
from certimdp.planning.criteria.discounted import solve_discounted
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.criteria.stopping import solve_stopping
from certimdp.planning.iteration.refinement import aim, settle
from certimdp.planning.iteration.relative import TRIAL_ROUNDS, Relative, iterate
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.graph import Graph
from certimdp.planning.structure.quotient import Quotient


def answer_average(question: Question, criterion: Average) -> Answer:
    rows, rewards = question.played(*question.model(criterion.sign))
    return Answer(solve_average(rows, rewards, question.goal(rewards)), rewards)


def policy_bias(mdp: MDP, policy: ByState) -> Floats:
    question = Question(mdp, policy, None)
    return bias_of(*question.played(*question.model(1.0)))[: mdp.space.n_states]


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
            pairs, low, high = _by_best_loop(rows, rewards, tolerance, found)
            found = found._replace(pairs=pairs, low=low, high=high)
        elif found.width > tolerance:
            plan = _by_components(graph, component, inner, rewards, tolerance / 16)
            return _with_better_transients(graph, rewards, plan, tolerance)
    return Plan(found.pairs, np.full(rows.n_states, found.gain), found.width)


def component_gains(
    graph: Graph, component: Ints, inner: Bools, rewards: Floats, tolerance: float
) -> tuple[Ints, Floats, Floats]:
    """A best policy for staying in each end component, and bounds on each component's gain."""
    own = np.where(inner, rewards, -np.inf)
    pairs = row_argmax(graph.rows.offsets, own)
    members, count = np.flatnonzero(component >= 0), component.max() + 1
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(low, component[members], own[pairs[members]])
    np.maximum.at(high, component[members], own[pairs[members]])
    unsettled = np.flatnonzero(high - low > tolerance)
    for number, states, part, origin in _parts(graph, component, inner, unsettled):
        found = settle(part, rewards[origin], 1.0, tolerance)
        best, low[number], high[number] = _by_best_loop(part, rewards[origin], tolerance, found)
        pairs[states] = origin[best]
    return pairs, low, high


def _by_best_loop(
    rows: Rows, rewards: Floats, tolerance: float, found: Relative
) -> tuple[Ints, float, float]:
    """Narrow the bounds `found` on the gain of a model in which every state can reach every other.

    The way to the best loop may take too long for any bias to be held in float64. But the graph
    shows that it is sure, and no gain exceeds the best discounted value per step.
    """
    low, high = max(found.low, rewards[found.pairs].min()), min(found.high, rewards.max())
    if found.reaches(tolerance) or rows.n_pairs == rows.n_states:
        return found.pairs, float(low), float(high)
    leak = 2.0**-30
    far = solve_discounted(rows, rewards, 1 - leak, tolerance / leak / 8)
    high = min(high, np.nextafter((far.values.max() + far.error) * leak, np.inf))
    chain, graph = Graph(rows.chain(far.pairs)), Graph(rows)
    loops, inner = chain.end_components()
    _, lows, _ = component_gains(chain, loops, inner, rewards[far.pairs], tolerance / 2)
    if not lows.max() > low:
        return found.pairs, float(low), float(high)
    best = loops == lows.argmax()
    pairs = np.where(best, far.pairs, graph.towards(best, graph.every_pair))
    return pairs, float(lows.max()), float(high)


def _parts(
    graph: Graph, component: Ints, inner: Bools, numbers: Ints
) -> Iterator[tuple[int, Ints, Rows, Ints]]:
    """Each listed component as a model of its own, with the old numbers of its states and pairs."""
    order = np.argsort(component, kind="stable")[np.count_nonzero(component < 0) :]
    firsts = indptr_of(component[order], component.max() + 1)
    place = np.zeros(len(component), np.intp)
    place[order] = np.arange(len(order)) - firsts[component[order]]
    pairs = np.flatnonzero(inner)
    offsets, positions = entries_of(indptr_of(graph.state_of[pairs], len(component)), order)
    pairs = pairs[positions]
    whole = graph.rows.take(pairs, offsets, place)
    for number in numbers:
        first, last = firsts[number : number + 2]
        origin = pairs[offsets[first] : offsets[last]]
        yield number, order[first:last], whole.between(first, last), origin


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
