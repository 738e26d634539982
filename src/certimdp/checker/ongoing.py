"""The proof `ongoing-1`, for discounted and average reward: docs/proofs/ongoing.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.advantage import Response
from certimdp.checker.balls import Balls
from certimdp.checker.bounds import Bounds, own_pairs, require_vectors
from certimdp.checker.form import Form
from certimdp.checker.start import Start
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.criteria import Average, Discounted
from certimdp.samples.samples import Samples


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Discounted | Average,
    delta: float,
    start: Start,
    certificate: Certificate,
    respond: Callable[[Form, Balls, float, Ints], Response] = Response,
    sparse: Callable[[Form, Balls, float, Ints, Any], Floats] | None = None,
) -> Bounds:
    """What the witness proves. `sparse` bounds the advantages in place of a dense response."""
    problem, gamma, witness = samples.problem, criterion.gamma, certificate.witness
    ends = [criterion.sign * reward for reward in problem.reward_range] + [0.0] * problem.episodic
    form = Form(samples, criterion.sign, min(ends), max(ends) - min(ends))
    pairs = own_pairs(form, certificate.pairs)
    require_vectors(form, witness)
    chosen, every = np.zeros(form.n_pairs, bool), np.ones(form.n_pairs, bool)
    chosen[pairs] = True
    true, upper = form.balls(witness.split, delta)

    horizon = 1 / (1 - gamma) if gamma < 1 else 1.0
    best = np.minimum(_ceiling(form, upper, gamma, witness.upper, every), horizon)
    low = np.maximum(-_ceiling(form, true, gamma, -witness.lower, chosen, sign=-1), 0)
    high = _ceiling(form, true, gamma, witness.policy_upper, chosen)
    losses = []

    balls, advantages = true.where(chosen, upper), None
    if sparse is not None:
        advantages = sparse(form, balls, gamma, pairs, witness)
    elif witness.errors is not None:
        response = respond(form, balls, gamma, pairs)
        noise, sizes = response.noise(witness.errors, form.budget(delta)), witness.errors[0]
        floor, ceiling = response.bounds(noise, sizes, partial(_worth, gamma), horizon)
        low, high = np.maximum(low, floor), np.minimum(high, ceiling)
        advantages = response.advantages(noise, sizes)
    if advantages is not None:
        if (advantages <= 0).all():
            losses.append(np.zeros(form.n_states))
        elif witness.regret is not None:
            losses.append(_ceiling(form, balls, gamma, witness.regret, every, 0, advantages))
    if chosen.all():
        losses.append(np.zeros(form.n_states))
    return Bounds.of(form, start, (low, high, best), losses, horizon, horizon)


def _worth(gamma: float, values: Floats, gain: Floats) -> Floats:
    """From relative values and a gain. An average is the same in every state, so it is one row."""
    return values + gain / (1 - gamma) if gamma < 1 else np.array([gain])


def _ceiling(
    form: Form,
    balls: Balls,
    gamma: float,
    values: Floats,
    allowed: Bools,
    sign: int = 1,
    bonus: Floats | float = 0.0,
) -> Floats:
    """Lemma 4, for the `allowed` pairs, when each step pays `sign * reward + bonus`."""
    rise, here = balls.rise(gamma * values, sign, allowed), values[form.state_of]
    rounding = form.rounding(values)
    residual = (bonus + balls.mean(gamma * values, sign) + rise - here + rounding)[allowed].max()
    return np.broadcast_to(_worth(gamma, values, residual), len(values))
