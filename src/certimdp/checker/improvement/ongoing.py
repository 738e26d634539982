"""The proof `gain-1`, for discounted and average reward."""

import numpy as np

from certimdp.certificate.certificate import GainWitness
from certimdp.checker.balls import Balls, sums
from certimdp.checker.bounds import require
from certimdp.checker.form import Form
from certimdp.checker.improvement.question import Gap, Question, chances_of
from certimdp.checker.improvement.reference import SIGNS, Reference
from certimdp.model.arrays import Floats
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError


def recompute(question: Question, witness: GainWitness) -> Gap:
    """What the witness proves."""
    criterion, problem = question.criterion, question.samples.problem
    assert isinstance(criterion, Discounted | Average)
    if problem.duration_range:
        raise CertimdpError("The proof 'gain-1' counts steps, and these take time.")
    ends = [criterion.sign * reward for reward in problem.reward_range] + [0.0] * problem.episodic
    form = Form(question.samples, criterion.sign, min(ends), max(ends) - min(ends))
    twice = dict.fromkeys(("bracket", "ceilings", "caps"), ("float", (2, form.n_states)))
    flags = {"split": ("bool", (form.n_pairs,)), "reverse": ("bool", ())}
    require(witness, twice | flags, "caps")
    true, gamma = form.balls(witness.split, question.delta)[0], criterion.gamma
    order = -1 if witness.reverse else 1
    other, own = (chances_of(form, x) for x in (question.policy, question.baseline)[::order])

    horizon = 1 / (1 - gamma or 1)
    floor = -_ceiling(form, true, gamma, own, -witness.bracket[0], sign=-1)
    limits = np.clip([floor, _ceiling(form, true, gamma, own, witness.bracket[1], 1)], 0, horizon)
    advantages = np.full((2, form.n_states), np.inf)
    if gamma < 1:
        advantages = _within_box(form, true, gamma, other - own, limits)
    if witness.caps is not None:
        require(witness, {"centre": ("float", (form.n_states,))})
        box = limits if gamma < 1 else None
        reference = Reference(form, true, gamma, own, np.asarray(witness.centre), box)
        advantages = np.minimum(advantages, reference.advantages(witness.caps, other))
    sides = []
    for values, rewards, most in zip(
        witness.ceilings, advantages, (horizon - limits[0], limits[1]), strict=True
    ):
        most = np.minimum(most, rewards.max() * horizon)
        found = _ceiling(form, true, gamma, other, values, 0, rewards, most / horizon)
        sides.append(np.minimum(found, most)[: form.n_listed] * form.width)
    high, low = sides[::order]
    worth = criterion.sign * (limits.T[: form.n_listed] * form.width + form.origin * horizon)
    worth = worth[:, :: int(criterion.sign)]
    return Gap(np.c_[-low, high], values=worth if witness.reverse else None)


def _within_box(form: Form, true: Balls, gamma: float, change: Floats, limits: Floats) -> Floats:
    """The advantages, from a floor and a ceiling on the values alone."""
    sides = [
        _returns(form, true, gamma, sign * limit, sign, change)
        for sign, limit in zip(SIGNS, limits[::-1], strict=True)
    ]
    terms = np.where(change > 0, sides, sides[::-1]) * abs(change)
    return np.array([sums(form.state_of, side, form.n_states) for side in terms])


def _returns(
    form: Form, true: Balls, gamma: float, values: Floats, sign: int, weights: Floats
) -> Floats:
    """The most that each pair with a weight can return."""
    rise = true.rise(gamma * values, sign, weights != 0)
    return true.mean(gamma * values, sign) + rise + form.rounding(values)


def _ceiling(
    form: Form,
    true: Balls,
    gamma: float,
    chances: Floats,
    values: Floats,
    sign: int,
    bonus: Floats | float = 0.0,
    wages: Floats | float = np.inf,
) -> Floats:
    """Lemma I2, when each step pays `sign * reward` and its state's `bonus`."""
    terms = chances * _returns(form, true, gamma, values, sign, chances)
    returns = sums(form.state_of, terms, form.n_states) + bonus + 1e-15 * np.abs(bonus)
    staying = wages + gamma * values + 1e-15 * (1 + abs(values))
    residual = (np.minimum(returns, staying) - values).max()
    return values + residual / (1 - gamma) if gamma < 1 else np.full(len(values), residual)
