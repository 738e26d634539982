"""The chance to reach a target before a set to avoid."""

from contextlib import suppress

import numpy as np

from certimdp.model.arrays import Bools
from certimdp.model.criteria import Reachability
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.criteria.total import solve_total
from certimdp.planning.iteration.relative import SMALL
from certimdp.planning.iteration.rows import EPSILON, Rows
from certimdp.planning.iteration.squeeze import squeeze
from certimdp.planning.structure.closure import Closures, UnfitForSweeps


def answer_reachability(question: Question, criterion: Reachability) -> Answer:
    mdp, sign = question.mdp, criterion.sign
    target, avoid = criterion.masks(mdp.space, mdp.labels)
    rows = Rows.of(mdp, entered=target)
    rows, _ = question.played(rows, np.broadcast_to(0.0, rows.n_pairs))
    if mdp.episodic:
        target, avoid = np.append(target, False), np.append(avoid, True)
    scale = np.broadcast_to(1.0, rows.n_pairs)
    tolerance = question.goal(scale[:1])
    if rows.n_entries > SMALL:
        with suppress(UnfitForSweeps):
            return Answer(by_sweeps(rows, target, avoid, sign, tolerance), scale)
    return Answer(as_total(rows, target, avoid, sign, tolerance), scale)


def by_sweeps(rows: Rows, target: Bools, avoid: Bools, sign: float, tolerance: float) -> Plan:
    """To miss the target is to reach a state from which it can be avoided for ever."""
    closures, free = Closures(rows), ~(target | avoid)
    goal = target if sign > 0 else ~closures.unavoidable(target, free)
    possible = closures.possible(goal, free & ~goal)
    if sign > 0:
        goal = closures.sure(goal, possible)
    pairs, free = closures.pairs, possible & ~goal
    try:
        values, error = squeeze(rows, goal, free, pairs, tolerance)
    except UnfitForSweeps:
        part, origin = rows.among(free, goal)
        ends = np.arange(part.n_states) - free.sum()
        plan, values = as_total(part, ends == 0, ends == 1, 1.0, tolerance), goal.astype(float)
        pairs[free], values[free], error = origin[plan.pairs[:-2]], plan.values[:-2], plan.error
    if sign < 0:
        values, error = values - 1, error and error + EPSILON
    return Plan(pairs.astype(np.intp), values, error)


def as_total(rows: Rows, target: Bools, avoid: Bools, sign: float, tolerance: float) -> Plan:
    """The total reward, if a target pays 1 and ends the run."""
    rows = rows.ending(target | avoid)
    plan = solve_total(rows, sign * np.append(target, False)[rows.state_of], tolerance)
    return Plan(plan.pairs[:-1], sign * (sign * plan.values[:-1]).clip(0, 1), plan.error)
