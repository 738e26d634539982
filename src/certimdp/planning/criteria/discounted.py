"""Discounted reward."""

from certimdp.model.arrays import Floats
from certimdp.model.criteria import Discounted
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.iteration.refinement import settle
from certimdp.planning.iteration.rows import EPSILON, Rows


def answer_discounted(question: Question, criterion: Discounted) -> Answer:
    question.refuse_durations()
    rows, rewards = question.played(*question.model(criterion.sign))
    return Answer(solve_discounted(rows, rewards, criterion.gamma, question.goal(rewards)), rewards)


def solve_discounted(rows: Rows, rewards: Floats, gamma: float, tolerance: float) -> Plan:
    """If all residuals of `h` lie in `[low, high]`, then the greedy policy's values and the optimal
    ones both lie in `h + [low, high] / (1 - gamma)`."""
    found = settle(rows, rewards, gamma, 0.9 * tolerance * (1 - gamma))
    level = found.gain / (1 - gamma)
    rounding = 3 * EPSILON * (abs(level) + float(abs(found.values).max()))
    return Plan(found.pairs, found.values + level, found.width / (1 - gamma) + rounding)
