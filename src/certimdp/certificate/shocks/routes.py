"""From draws of a shock and a criterion to the evidence that serves them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.objectives.ongoing import AverageReward, DiscountedReward
from certimdp.certificate.objectives.total import ChanceToReach, TotalReward
from certimdp.certificate.proof import Evidence
from certimdp.certificate.shocks.course import Course
from certimdp.certificate.shocks.horizon import HorizonCourse
from certimdp.certificate.shocks.ongoing import OngoingCourse
from certimdp.certificate.shocks.proof import ShockEvidence
from certimdp.certificate.shocks.region import Region
from certimdp.certificate.shocks.table import RuleTable
from certimdp.certificate.shocks.total import TotalCourse
from certimdp.model.arrays import Bools, Floats
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.model.problem import Problem
from certimdp.samples.draws import draws_in, rule_of
from certimdp.samples.samples import Samples


def shock_evidence(
    samples: Samples, criterion: Criterion, delta: float, start: Floats | None
) -> Evidence:
    draws = draws_in(samples.problem, samples.tally)
    course = COURSES[type(criterion)](samples.problem, criterion, Region.of(draws, delta))
    return ShockEvidence(course, draws, samples.space.n_states, start)


def _shifted(course: Any, kind: Any, problem: Problem, criterion: Any, region: Region) -> Course:
    objective = kind.of(problem, criterion)
    return course(objective, RuleTable.of(problem, objective), region)


def _total(problem: Problem, criterion: Total, region: Region) -> Course:
    """A range that the draws seem to contradict is not relied on."""
    objective, over = TotalReward.of(problem, criterion), criterion.until_mask(problem.space)
    table = _ending(problem, RuleTable.of(problem, objective), over, np.zeros(len(over)))
    course = TotalCourse(objective, table, region, (objective.lowest, objective.highest))
    if criterion.return_range is not None:
        values = course.best(region.centres).values
        if np.abs(values - objective.clip(values)).max() > 1e-3:
            unlimited = TotalReward.of(problem, replace(criterion, return_range=None))
            return replace(course, objective=unlimited)
    return course


def _reachability(problem: Problem, criterion: Reachability, region: Region) -> Course:
    """A step that ends the episode in a target has reached it."""
    objective, rule = ChanceToReach.reaching(criterion), rule_of(problem)
    (target, avoid), table = criterion.masks(problem.space), RuleTable.of(problem, objective)
    pays = criterion.sign * target + 0.0
    if rule.terminated is not None:
        table.rewards[:-1] = np.append(pays, 0)[rule.successors] * rule.terminated
    return TotalCourse(objective, _ending(problem, table, target | avoid, pays), region)


def _ending(problem: Problem, table: RuleTable, over: Bools, pays: Floats) -> RuleTable:
    """Every pair of the states that are `over` pays its state's reward and leads to the end."""
    table = table if problem.episodic else table.with_end(0.0)
    ends = np.append(over, False)[table.state_of, None]
    successors = np.where(ends, problem.space.end, table.successors)
    rewards = np.where(ends, np.append(pays, 0)[table.state_of, None], table.rewards)
    return replace(table, successors=successors, rewards=rewards)


COURSES: dict[type[Criterion], Callable[[Problem, Any, Region], Course]] = {
    Discounted: partial(_shifted, OngoingCourse, DiscountedReward),
    Average: partial(_shifted, OngoingCourse, AverageReward),
    FiniteHorizon: partial(_shifted, HorizonCourse, HorizonReward),
    Total: _total,
    Reachability: _reachability,
}
