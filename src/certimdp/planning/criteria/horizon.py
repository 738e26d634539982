"""The reward of a fixed number of steps, by backward induction."""

from collections.abc import Callable
from math import fsum

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import FiniteHorizon
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import Schedule
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.criteria.question import Answer, Question
from certimdp.planning.iteration.bellman import backup
from certimdp.planning.iteration.rows import EPSILON, Rows
from certimdp.planning.iteration.threads import extremes

MAX_STEPS = 100_000_000
MAX_DECISIONS = 4_000_000_000


def answer_horizon(question: Question, criterion: FiniteHorizon) -> Answer:
    if criterion.discount < 1:
        question.refuse_durations()
    whole, policy, steps = question.model(criterion.sign), question.policy, criterion.steps
    if isinstance(policy, Schedule) and len(policy.choices) < steps:
        raise CertimdpError(f"The policy covers {len(policy.choices)} steps, not {steps}.")
    first = question.played(*whole)

    def stage(step: int) -> tuple[Rows, Floats]:
        if isinstance(policy, Schedule):
            return question._replace(policy=policy.at(step)).played(*whole)
        return first

    terminal = criterion.sign * criterion.terminal_values(question.mdp.space)
    terminal = np.append(terminal, np.zeros(int(question.mdp.episodic)))
    plan, choices = solve_horizon(stage, steps, criterion.discount, terminal)
    return Answer(plan, first[1], choices)


def solve_horizon(
    stage: Callable[[int], tuple[Rows, Floats]], steps: int, gamma: float, terminal: Floats
) -> tuple[Plan, Ints]:
    """The plan of the first step, and for every step each state's choice among its own pairs.

    `stage(step)` gives the rows and rewards that apply at that step. The values are kept as a
    level plus differences, so that the rounding of a step follows the differences alone.
    """
    rows, _ = stage(steps - 1)
    size, firsts = rows.n_states, rows.arrays[0][:-1]
    if steps > MAX_STEPS or steps * size > MAX_DECISIONS:
        raise CertimdpError(
            f"{steps:,} steps in {size:,} states pass the limit of {MAX_STEPS:,} steps or "
            f"{MAX_DECISIONS:,} decisions. For so long a run, use the average or the total reward."
        )
    choices = np.empty((steps, size), np.min_scalar_type(int(np.diff(rows.offsets).max())))
    h, best, pairs = terminal.copy(), np.empty(size), np.empty(size, np.uint32)
    wake, rises, error = np.zeros(rows.n_pairs), np.empty(steps), 0.0
    listing = rows.listing
    for step in reversed(range(steps)):
        rows, rewards = stage(step)
        arguments = *rows.arrays, rows.runs, rewards, gamma, h, wake, np.inf, pairs, best, listing
        low, high = extremes(backup, size, rows.n_entries, *arguments)
        error = gamma * error + rows.precision * (float(np.abs(h).max()) + max(-low, high))
        rises[step] = best[0] * gamma**step
        np.subtract(best, best[0], out=h)
        np.subtract(pairs, firsts, out=choices[step], casting="unsafe")
    values = h + fsum(rises)
    error += 3 * EPSILON * float(np.abs(rises).sum()) if gamma < 1 else 0
    error = 2 * error + 2 * EPSILON * float(np.abs(values).max())
    return Plan(pairs.astype(np.intp), values, error), choices
