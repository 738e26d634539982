"""The proof `ongoing-1`, for discounted and average reward: docs/guarantee.md."""

import numpy as np

from certimdp.certificate.certificate import Certificate, Witness
from certimdp.checker.advantage import Response
from certimdp.checker.balls import Balls
from certimdp.checker.form import Form
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.criteria import Learnable
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Learnable,
    delta: float,
    start: Floats | None,
    certificate: Certificate,
) -> tuple[float, Floats]:
    """The loss bound and the value intervals that the witness proves, in the user's units."""
    form, gamma, witness = Form(samples, criterion.sign), criterion.gamma, certificate.witness
    size = samples.space.n_states
    pairs = np.append(certificate.pairs, samples.space.n_pairs)[: form.n_states]
    _check_inputs(form, pairs, witness)
    chosen, every = np.zeros(form.n_pairs, bool), np.ones(form.n_pairs, bool)
    chosen[pairs] = True
    true, upper = form.balls(witness.split, delta)

    horizon = 1 / (1 - gamma) if gamma < 1 else 1.0
    best = np.minimum(_ceiling(form, upper, gamma, witness.upper, every), horizon)
    low = np.maximum(-_ceiling(form, true, gamma, -witness.lower, chosen, sign=-1), 0)
    high = np.minimum(_ceiling(form, true, gamma, witness.policy_upper, chosen), best)
    losses = []

    if witness.errors is not None:
        balls = true.where(chosen, upper)
        response = Response(form, balls, gamma, pairs)
        noise = response.noise(witness.errors, delta)
        floor, ceiling = response.value_bounds(noise, witness.errors[0])
        low, high = np.maximum(low, floor), np.minimum(high, ceiling)
        advantages = response.advantages(noise, witness.errors[0])
        if (advantages <= 0).all():
            losses.append(np.zeros(size))
        elif witness.regret is not None:
            losses.append(_ceiling(form, balls, gamma, witness.regret, every, 0, advantages))
    if chosen.all():
        losses.append(np.zeros(size))

    by_state = np.clip([row[:size] for row in (best - low, *losses)], 0, horizon)
    loss = (by_state.max(axis=1) if start is None else by_state @ start).min()
    bounds = criterion.sign * (np.c_[low, high][:size] * form.width + form.origin * horizon)
    return float(loss * form.width), bounds[:, :: int(criterion.sign)]


def _check_inputs(form: Form, pairs: Ints, witness: Witness) -> None:
    if not np.array_equal(form.state_of[pairs], np.arange(form.n_states)):
        raise CertimdpError("The policy does not choose one of its own actions in each state.")
    shapes = {"split": (form.n_pairs,), "errors": (2, form.n_states)}
    for name, vector in vars(witness).items():
        if vector is None and name in ("errors", "regret"):
            continue
        shape, kind = shapes.get(name, (form.n_states,)), "bool" if name == "split" else "float"
        if np.shape(vector) != shape or vector.dtype != kind or not (abs(vector) < 1e100).all():
            raise CertimdpError(f"The witness `{name}` must hold finite {kind}s, in shape {shape}.")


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
    return values + residual / (1 - gamma) if gamma < 1 else np.full(len(values), residual)
