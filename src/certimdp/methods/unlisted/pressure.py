"""Where the bracket at the start is widened: by how much, for each unit of a pair's log calls.

A ceiling is the value of the optimistic policy in the best model, and a floor that of the returned
policy in the worst. Each pair adds its rise every time that they use it.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np

from certimdp.certificate.bracket.induction import ceilings, policy_ceilings
from certimdp.certificate.form import Form
from certimdp.certificate.objectives.horizon import HorizonReward
from certimdp.certificate.policies import plug_in
from certimdp.certificate.proof import Proof
from certimdp.certificate.sets.balls import Balls
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.start import weights_of
from certimdp.methods.adaptive.descent import softly_best
from certimdp.methods.adaptive.projected.balls import slopes_of
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats, Ints
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy
from certimdp.planning.iteration.relative import Relative

STEPS, LEFT = 2000, 1e-4  # A flow is followed for so long, or until so little is left.
ENDLESS = 100.0  # It stands in for an infinite total.

Step = tuple[Floats, Floats, Floats]
"""Each pair's share of its state and its slope, and the chance of each cell."""


def of_a_task(task: Task, evidence: Any, answer: Proof, space: Space) -> list[tuple[Floats, str]]:
    """For each bound in question, with "policy" or "baseline" if it is on one of the task's."""
    sets, start = evidence.confidence, weights_of(task.start)
    start = np.full(space.n_states, 1 / space.n_states) if start is None else start
    offsets = sets.form.offsets[: sets.form.n_listed + 1]
    own, parts = answer.certificate.strategy(offsets), []
    intervals = task.precision is not None or task.epsilon is None
    if task.policy is None or task.epsilon is not None:
        parts.append((of_the_best(sets, getattr(evidence, "best", None), start), "best"))
    if task.policy is None and (likely := evidence.likely().certificate.strategy(offsets)) != own:
        if task.baseline == own:  # A better one must be found, and proved.
            own = likely
        else:  # The answer is the safer one, and would stay so if only its own floor rose.
            parts.append((of_a_policy(sets, likely, -1, start), "policy"))
    sides = (-1, 1) if task.policy or (intervals and task.baseline) else (-1,)
    parts += [(of_a_policy(sets, own, side, start), "policy") for side in sides]
    if intervals and task.baseline:
        parts += [(of_a_policy(sets, task.baseline, side, start), "baseline") for side in sides]
    return parts


def of_a_gain(task: Task, evidence: Any, likely: Proof, space: Space) -> list[tuple[Floats, str]]:
    """Likewise for the least gain of the `likely` policy: its floor, and the baseline's ceiling."""
    sets, start = evidence.confidence, weights_of(task.start)
    assert start is not None
    assert task.baseline is not None
    own = likely.certificate.strategy(sets.form.offsets[: sets.form.n_listed + 1])
    return [
        (of_a_policy(sets, own, -1, start), "policy"),
        (of_a_policy(sets, task.baseline, 1, start), "baseline"),
    ]


def of_the_best(confidence: Confidence, best: Relative | None, start: Floats) -> Floats:
    """For the ceiling on the optimum. `best` is that of the frequencies, unless there are steps."""
    form, balls = confidence.form, confidence.upper
    if isinstance(objective := form.objective, HorizonReward):
        found = ceilings(balls, form.offsets, form.gamma, objective.terminal, objective.steps - 1)
        ahead = [objective.terminal, *(values for _, values in found)][::-1]
        return _pressure(form, start, (_step(form, balls, values, None) for values in ahead))
    values = objective.ceiling(balls, form.offsets, best or plug_in(form), accuracy=0.03).bounds
    return _pressure(form, start, repeat(_step(form, balls, values, None), STEPS))


def of_a_policy(confidence: Confidence, policy: Strategy, side: int, start: Floats) -> Floats:
    """For a policy's ceiling, or with `side` -1, its floor."""
    form, size = confidence.form, len(confidence.split)
    balls, objective = confidence.true if side > 0 else confidence.true.negated(), form.objective
    if isinstance(objective, HorizonReward):
        rows = np.broadcast_to(policy.pairs, (objective.steps, form.n_listed))
        plays: Ints = np.array([form.with_end(pairs) for pairs in rows])
        last = side * objective.terminal
        ahead = [last, *islice(policy_ceilings(balls, plays, form.gamma, last), len(rows) - 1)]
        steps = enumerate(ahead[::-1])
        return _pressure(
            form, start, (_step(form, balls, v, policy.chances(size, t)) for t, v in steps)
        )
    bound = objective.policy_ceiling if side > 0 else objective.policy_floor
    values = bound(confidence.true, plug_in(form, form.with_end(policy.pairs)), 0.03).bounds
    return _pressure(form, start, repeat(_step(form, balls, values, policy.chances(size)), STEPS))


def _step(form: Form, balls: Balls, values: Floats, shares: Floats | None) -> Step:
    """A pair with no sample may gain or lose a good part of all that a state can be worth."""
    span = min(form.objective.span, ENDLESS * max(1, np.abs(values[values < 1e6]).max(initial=0)))
    maxima = balls.maxima(np.where(values < np.inf, values, span), form.gamma)
    slopes = np.where(form.unseen, span / 2, slopes_of(maxima)) * ~form.known
    if shares is None:
        shares = softly_best(maxima.returns, slopes * ~form.unseen + 1e-3 * span, form.offsets)
    return shares, slopes, maxima.weights


def _pressure(form: Form, start: Floats, steps: Iterable[Step]) -> Floats:
    pressure = np.zeros(len(form.calls))
    for uses, slopes in _uses(form, start, steps):
        pressure += uses * slopes
    return pressure


def _uses(form: Form, start: Floats, steps: Iterable[Step]) -> Iterator[tuple[Floats, Floats]]:
    """What leaves the outcomes that were seen, or ends the run, is followed no further."""
    flow, seen = form.by_state(start), form.seen
    for shares, slopes, chances in steps:
        yield (uses := flow[form.state_of] * shares), slopes
        flow[:] = np.bincount(seen.successors, form.gamma * uses[seen.rows] * chances, len(flow))
        flow[form.n_listed :] = 0
        if flow.sum() < LEFT:
            return
