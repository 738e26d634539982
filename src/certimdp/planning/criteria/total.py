"""Total reward with no discount, for rewards of either sign."""

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, row_argmax
from certimdp.model.criteria import Total
from certimdp.model.errors import CertimdpError
from certimdp.planning.criteria.components import component_gains
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.criteria.stopping import solve_stopping
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.graph import Graph
from certimdp.planning.structure.quotient import Quotient


class UndefinedTotal(Exception):
    """The expected total from `state` does not exist, for the given `reason`."""

    def __init__(self, state: int, reason: str) -> None:
        self.state, self.reason = state, reason


def answer_total(question: Question, criterion: Total) -> Answer:
    mdp = question.mdp
    rows, rewards = question.played(*question.model(criterion.sign))
    if (over := criterion.until_mask(mdp.space, mdp.labels)).any():
        over = np.append(over, np.ones(int(mdp.episodic), bool))
        rows, rewards = rows.ending(over), np.append(np.where(over[rows.state_of], 0, rewards), 0)
    try:
        return Answer(solve_total(rows, rewards, question.goal(rewards)), rewards)
    except UndefinedTotal as error:
        raise CertimdpError(
            f"The total reward from state {mdp.states[error.state]!r} is undefined: "
            f"{error.reason}. Use a discount, a horizon or the average reward."
        ) from None


def solve_total(rows: Rows, rewards: Floats, tolerance: float) -> Plan:
    """Where a policy can stay for ever at no reward, it may stop with 0 or leave by any exit.

    Termination is one such place. With those collapsed, staying for ever anywhere else wins or
    loses without bound, and the graph tells which states can or must do so.
    """
    graph = Graph(rows)
    component, inner = graph.end_components(rewards == 0)
    quotient = Quotient(graph, component, inner, rewards, np.zeros(component.max() + 1))
    try:
        plan = _without_free_loops(Graph(quotient.rows), quotient.rewards, tolerance)
    except UndefinedTotal as error:
        raise UndefinedTotal(
            int(np.argmax(quotient.node_of == error.state)), error.reason
        ) from None
    staying = row_argmax(rows.offsets, inner.astype(float))
    return Plan(quotient.expand(plan.pairs, staying), plan.values[quotient.node_of], plan.error)


def _without_free_loops(graph: Graph, rewards: Floats, tolerance: float) -> Plan:
    rows = graph.rows
    winning, pairs = _winning_loops(graph, rewards)
    safe, careful = graph.surely_reaching(winning | (np.arange(rows.n_states) == rows.n_states - 1))
    infinite = np.zeros_like(winning)
    if winning.any():
        infinite = graph.distances(winning, careful) >= 0
        gambling = ~infinite & (graph.distances(winning, graph.every_pair) >= 0)
        if gambling.any():
            reason = "chance decides between winning and losing without bound"
            raise UndefinedTotal(int(gambling.argmax()), reason)
        pairs = np.where(winning, pairs, graph.towards(winning, careful))
    finite, states, origin = rows.restrict(careful & (safe & ~infinite)[graph.state_of])
    plan = solve_stopping(finite, rewards[origin], tolerance)
    values = np.where(infinite, np.inf, -np.inf)
    pairs[states], values[states] = origin[plan.pairs], plan.values
    return Plan(pairs, values, plan.error)


def _winning_loops(graph: Graph, rewards: Floats) -> tuple[Bools, Ints]:
    """The states of the end components with a positive gain, and a policy that earns one there."""
    offsets = graph.rows.offsets
    if rewards.max() <= 0:
        return np.zeros(graph.rows.n_states, bool), row_argmax(offsets, rewards)
    component, inner = graph.end_components()
    paying = graph.any_of(inner & (rewards > 0))
    pairs = row_argmax(offsets, np.where(inner, rewards, -np.inf))
    pairs = np.where(paying, pairs, graph.towards(paying, inner))
    winning = np.isin(component, component[paying])
    mixed = winning & np.isin(component, component[graph.any_of(inner & (rewards < 0))])
    if mixed.any():
        numbers = np.full(len(mixed), -1)
        numbers[mixed] = np.unique(component[mixed], return_inverse=True)[1]
        inner &= mixed[graph.state_of]
        tolerance = 1e-13 * float(rewards[inner].max())
        best, low, high = component_gains(graph, numbers, inner, rewards, tolerance)
        level = mixed & ((low <= 0) & (high >= 0))[numbers]
        if level.any():
            reason = "a run can go on for ever on gains and losses that cancel"
            raise UndefinedTotal(int(level.argmax()), reason)
        winning[mixed], pairs[mixed] = low[numbers[mixed]] > 0, best[mixed]
    return winning, pairs
