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
    own, other = two_policies(form, question, witness)
    true = form.balls(witness.split, question.delta)[0]
    sides, limits = ceilings(form, true, criterion.gamma, own, other, witness)
    return stated(form, witness, sides, limits, 1 / (1 - criterion.gamma or 1))


def two_policies(form: Form, question: Question, witness: GainWitness) -> tuple[Floats, Floats]:
    """The chances of the policy that is measured from, and the other's, if the witness fits."""
    twice = dict.fromkeys(("bracket", "ceilings", "caps"), ("float", (2, form.n_states)))
    flags = {"split": ("bool", (form.n_pairs,)), "reverse": ("bool", ())}
    require(witness, twice | flags, "caps")
    policy, baseline = (chances_of(form, x) for x in (question.policy, question.baseline))
    return (policy, baseline) if witness.reverse else (baseline, policy)


def stated(
    form: Form, witness: GainWitness, sides: list[Floats], limits: Floats, horizon: float = 1.0
) -> Gap:
    """From standard `sides`, as `ceilings` gives them, and `limits` on the first policy's value."""
    high, low = np.array(sides)[:: -1 if witness.reverse else 1, : form.n_listed] * form.width
    worth = form.sign * (limits.T[: form.n_listed] * form.width + form.origin * horizon)
    return Gap(np.c_[-low, high], values=worth[:, :: int(form.sign)] if witness.reverse else None)


def ceilings(
    form: Form, true: Balls, gamma: float, own: Floats, other: Floats, witness: GainWitness
) -> tuple[list[Floats], Floats]:
    """On the value of `other` less that of `own`, and on minus that; and the limits of `own`."""
    horizon = 1 / (1 - gamma or 1)
    floor = -_ceiling(form, true, gamma, own, -witness.bracket[0], sign=-1)
    limits = np.clip([floor, _ceiling(form, true, gamma, own, witness.bracket[1], 1)], 0, horizon)
    advantages = np.full((2, form.n_states), np.inf)
    if gamma < 1:
        advantages = within_box(form, true, gamma, other - own, limits)
    if witness.caps is not None:
        reference = Reference(form, true, gamma, own, witness, limits if gamma < 1 else None)
        advantages = np.minimum(advantages, reference.advantages(witness.caps, other))
    sides = []
    for values, rewards, most in zip(
        witness.ceilings, advantages, (horizon - limits[0], limits[1]), strict=True
    ):
        most = np.minimum(most, rewards.max() * horizon)
        found = _ceiling(form, true, gamma, other, values, 0, rewards, most / horizon)
        sides.append(np.minimum(found, most))
    return sides, limits


def returns_within(
    form: Form, true: Balls, gamma: float, limits: Floats, weights: Floats
) -> Floats:
    """The most that each pair with a weight can return on values within `limits`, and minus it."""
    both = zip(SIGNS, limits[::-1], strict=True)
    return np.array([_returns(form, true, gamma, sign * x, sign, weights) for sign, x in both])


def within_box(form: Form, true: Balls, gamma: float, change: Floats, limits: Floats) -> Floats:
    """The advantages, from a floor and a ceiling on the values alone."""
    sides = returns_within(form, true, gamma, limits, change)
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
