"""The proof `classes-gain-1`: docs/proofs/improvement-classes.md."""

from copy import copy
from dataclasses import replace

import numpy as np

from certimdp.certificate.certificate import ClassGains
from certimdp.checker import classes, total
from certimdp.checker.balls import ANYWHERE, Balls, sums
from certimdp.checker.bounds import require
from certimdp.checker.form import Form
from certimdp.checker.improvement.ongoing import ceilings, two_policies
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.improvement.totals import advantages, ending
from certimdp.model.arrays import Floats
from certimdp.model.errors import CertimdpError


def recompute(question: Question, witness: ClassGains) -> Gap:
    """What the witness proves."""
    samples, sign, problem = question.samples, question.criterion.sign, question.samples.problem
    outer, size = getattr(witness, "outer", None), samples.space.n_states
    if problem.duration_range or problem.episodic or outer is None:
        raise CertimdpError(
            "The proof 'classes-gain-1' needs steps that never end, and its witness."
        )
    ends = [sign * reward for reward in problem.reward_range]
    form = Form(samples, sign, min(ends), max(ends) - min(ends))
    both = dict.fromkeys(("biases", "gains"), ("float", (2, 2, size)))
    require(witness, both | {"classes": ("int64", (size,))})
    require(outer, {"split": ("bool", (form.n_pairs,))})
    true, labels = form.balls(outer.split, question.delta)[0], witness.classes
    chances = np.array([x.chances(form.n_pairs) for x in (question.policy, question.baseline)])
    played = chances.sum(axis=0) > 0
    reach = form.reach[played[form.reach["pair"]]]
    home, onward = labels[form.state_of[reach["pair"]]], reach["successor"]
    leaks = (home >= 0) & ((onward == ANYWHERE) | (labels[onward] != home))
    changed = labels[form.state_of[chances[0] != chances[1]]]
    if leaks.any() or (changed == 0).any() or len(witness.inner) != max(labels.max(), 0):
        raise CertimdpError("The declarations do not keep both policies in the witness `classes`.")

    gains = np.array(
        [_gains(form, true, *x) for x in zip(chances, witness.biases, witness.gains, strict=True)]
    )
    most = np.array([gains[0, 1] - gains[1, 0], gains[1, 1] - gains[0, 0]]) * (labels != 0)
    for label, inner in enumerate(witness.inner, 1):
        if inner is not None:
            inside, within = labels == label, copy(form)
            others = np.flatnonzero(~(inside[form.state_of] & played))
            within.know(others, 0 * others + inside.argmax(), np.zeros(len(others)))
            balls = replace(within.frequencies, sway=0.0).where(within.is_known, true)
            two_policies(within, question, inner)
            found = ceilings(within, balls, 1.0, chances[1], chances[0], inner)[0]
            most = np.where(inside, np.minimum(most, found), most)

    settling, free = _unpaid(form, true)
    box, limits = (np.pad(x, ((0, 0), (0, 1))) for x in (gains[1], most))
    stops, (other, own) = np.append(labels >= 0, False), np.c_[chances, np.ones(2)]
    settling, free = ending(settling, free, stops[settling.state_of], *box[:, settling.state_of])
    require(outer, dict.fromkeys(("ceilings", "caps"), ("float", (2, size + 1))), "caps")
    ahead = advantages(settling, free, own, other, box, np.zeros(size + 1, bool), outer)
    for side, rewards in enumerate(np.where(stops, limits, ahead)[:, settling.state_of]):
        given = outer.ceilings[side], other, 1, 0, rewards, limits[side]
        most[side] = np.minimum(most[side], total.ceiling("ceilings", settling, free, *given)[:-1])
    values = sign * (gains[0].T * form.width + form.origin)
    return Gap(most[::-1].T * [-1, 1] * form.width, values=values[:, :: int(sign)])


def _gains(form: Form, true: Balls, chances: Floats, biases: Floats, gains: Floats) -> Floats:
    """A floor and a ceiling on one policy's gain, in the balls of Lemma C1."""
    size, states, radius = form.n_states, form.state_of, true.radius
    weights = chances * np.exp(-radius)
    totals, less = (sums(states, x, size) for x in (weights, chances * np.expm1(-radius)))
    cells, reach = (x[y[x["pair"]] > 0] for x, y in ((true.centre, weights), (true.reach, chances)))
    cells["weight"] *= (weights / totals[states])[cells["pair"]]
    cells["pair"], reach["pair"] = states[cells["pair"]], states[reach["pair"]]
    above, below = (sums(states, chances * x, size) for x in (true.above, true.below))
    radius = np.where(totals < 0.5, -np.log(totals), -np.log1p(less))
    balls, chain = Balls(cells, reach, radius, 0.0, above, below), copy(form)
    chain.state_of, chain.n_pairs, chain.frequencies = np.arange(size), size, balls
    chain.lengths, every = np.bincount(cells["pair"], minlength=size), np.ones(size, bool)
    low, high = np.clip(gains, -1, 2)
    floor = -classes.ceiling(chain, balls, -biases[0], -low, every, -1)
    return np.array([floor, classes.ceiling(chain, balls, biases[1], high, every, 1)])


def _unpaid(form: Form, true: Balls) -> tuple[Form, Balls]:
    """The same with no rewards, and with an end that nothing leads to."""
    form, end, last = copy(form), form.n_states, np.array([form.n_pairs])
    form.seen, form.known, form.reach, cells = (
        table.copy() for table in (form.seen, form.known, form.reach, true.centre)
    )
    form.seen["reward"] = form.known["reward"] = cells["reward"] = 0
    form.reach["low"] = form.reach["high"] = 0
    form.n_states, form.n_pairs, form.state_of = end + 1, last[0] + 1, np.append(form.state_of, end)
    form.know(last, np.array([end]), np.zeros(1))
    radius, sway = (np.pad(np.broadcast_to(x, last), (0, 1)) for x in (true.radius, true.sway))
    return form, Balls(np.r_[cells, form.known[-1:]], form.reach, radius, sway)
