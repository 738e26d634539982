"""The chance to reach a target: the total reward if a target pays 1 and ends the run."""

import numpy as np

from certimdp.model.criteria import Reachability
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.criteria.total import solve_total
from certimdp.planning.iteration.rows import Rows


def answer_reachability(question: Question, criterion: Reachability) -> Answer:
    mdp, sign = question.mdp, criterion.sign
    target, avoid = criterion.masks(mdp.space, mdp.labels)
    prizes = sign * np.append(target, False)
    rows = Rows.ending(mdp, target | avoid)
    rows, _ = question.played(rows, np.zeros(rows.n_pairs))
    rewards = prizes[rows.state_of]
    plan = solve_total(rows, rewards, question.goal(rewards))
    return Answer(plan._replace(values=sign * (sign * plan.values).clip(0, 1)), rewards)
