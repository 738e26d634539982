"""The proofs `sparse-1` and `sparse-staged-1`: `ongoing-1`, with other bounds on the advantages."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from certimdp.certificate.certificate import Certificate
from certimdp.checker import ongoing
from certimdp.checker.balls import Balls, sums
from certimdp.checker.bounds import Bounds, require
from certimdp.checker.form import Form
from certimdp.checker.sparse.columns import SWEEPS, effects, moves_of, require_members
from certimdp.checker.staged import fresh_of, is_large, pilot_of, risk_of
from certimdp.checker.start import Start
from certimdp.model.arrays import Floats, Ints, rows_of
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage

UNSUPPORTED = "The counts do not support the witness `weights`."


def staged(
    samples: Samples,
    criterion: Discounted | Average,
    delta: float,
    start: Start,
    certificate: Certificate,
) -> Bounds:
    """What the witness proves, with the stage of the samples."""
    sparse = partial(_staged, samples.stage, delta)
    return ongoing.recompute(samples, criterion, delta, start, certificate, sparse=sparse)


def _anytime(form: Form, balls: Balls, gamma: float, pairs: Ints, witness: Any) -> Floats:
    """A-bar, by Lemma L1."""
    require_members(form, witness, 1)
    sizes, spreads, couplings = effects(form, moves_of(form), gamma, pairs, witness)
    moved = _moved(balls, gamma, sizes, spreads)
    room = witness.weights[0] - (moved + couplings)[pairs]
    if not (room > 0).all():
        raise CertimdpError(UNSUPPORTED)
    rise, fall = (_beyond(form, balls, gamma, witness, sign) for sign in (1, -1))
    found = rise + (np.maximum(rise, fall)[pairs] / room).max() * (moved + couplings)
    found[pairs] = 0
    return found


anytime = partial(ongoing.recompute, sparse=_anytime)


def _staged(
    stage: Stage | None,
    delta: float,
    form: Form,
    balls: Balls,
    gamma: float,
    pairs: Ints,
    witness: Any,
) -> Floats:
    """A-bar, by Lemma L3."""
    require_members(form, witness, 2)
    require(witness, {"balance": ("float", ())})
    if not 0 < witness.balance < 1:
        raise CertimdpError("The witness `balance` must be between 0 and 1.")
    stage = stage and stage.about(pairs)
    if stage is None or not np.array_equal(stage.pairs, pairs) or not is_large(form):
        raise CertimdpError("The samples have no stage of a large model for this policy.")
    moves, pilot = moves_of(form), moves_of(pilot_of(form, stage))
    if gamma == 1 and ((pilot[pairs] > 0) > (moves[pairs] > 0)).nnz:  # Lemma L3 needs real moves.
        raise CertimdpError("The stage's pilot has moves that the counts lack.")
    fresh, calls, _ = fresh_of(form, stage)
    fresh = (fresh + moves[pairs].multiply((calls == 0)[:, None])).tocsr()
    sizes, spreads, couplings = effects(form, pilot, gamma, pairs, witness)

    around, top = form.frequencies, form.frequencies.top(sizes, 0)
    far = top + pilot @ sizes
    shift, spread = _drift(fresh, pilot[pairs], sizes, spreads[pairs], far[pairs])
    means, deviations = _returns(form, stage, calls, gamma * witness.values)
    margin = form.rounding(abs(witness.values) + abs(witness.gain))[pairs]
    rest = abs(means - witness.values - witness.gain) + margin + gamma * shift + couplings[pairs]

    omega, each = witness.weights[1], np.where(calls > 0, 1 / calls, 0)
    ends = [
        around.top(sign * gamma * witness.values, sign)[pairs] - sign * means for sign in (1, -1)
    ]
    step = (np.max(ends, axis=0) + margin + gamma * (top[pairs] + fresh @ sizes) + omega) * each
    variance = ((deviations + margin + gamma * spread) ** 2 + omega**2) * each
    rows = 2 * form.n_states + form.n_pairs + 2 * pilot.nnz
    x = np.log(2 * 69 * len(SWEEPS) * rows / risk_of(stage.number, delta))
    common, rare = 1.016**2 * 2 * x * variance, 17 / 16 * x * step
    needed = np.sqrt(common / witness.balance + rare**2 / (1 - witness.balance))
    if not ((np.array([rest, needed]) < witness.weights).all() and calls.sum() < 2.0**64):
        raise CertimdpError(UNSUPPORTED)

    shift, spread = _drift(moves, pilot, sizes, spreads, far)
    moved = _moved(balls, gamma, sizes, spread)
    found = _beyond(form, balls, gamma, witness, 1) + moved + gamma * shift + couplings
    found[pairs] = 0
    return found


def _beyond(form: Form, balls: Balls, gamma: float, witness: Any, sign: int) -> Floats:
    """How far above, or below, `gain + values` the return in each ball can be."""
    onward, level = sign * gamma * witness.values, witness.gain + witness.values[form.state_of]
    margin = form.rounding(abs(witness.values) + abs(witness.gain))
    return balls.mean(onward, sign) + balls.rise(onward, sign) - sign * level + margin


def _moved(balls: Balls, gamma: float, sizes: Floats, spreads: Floats) -> Floats:
    """K."""
    return gamma * (balls.sway * spreads + np.minimum(balls.radius, 1) * balls.room(sizes))


def _drift(
    later: csr_array, pilot: csr_array, sizes: Floats, spreads: Floats, far: Floats
) -> tuple[Floats, Floats]:
    """(L2): how far the error's mean can be from the pilot's, and its standard deviation."""
    rows, size = rows_of(pilot.indptr), len(spreads)
    shared, old, ratio = later[rows, pilot.indices], pilot.data, np.zeros(size)
    np.maximum.at(ratio, rows, shared / old)
    chi = np.sqrt(sums(rows, (shared - old) ** 2 / old, size))
    new = (later - later.multiply(pilot > 0)).sum(axis=1)
    variances = np.minimum(ratio * spreads**2 + new * far**2, later @ sizes**2)
    return chi * spreads + new * far, np.sqrt(variances)


def _returns(form: Form, stage: Stage, calls: Floats, onward: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of the fresh returns, or else of the known ones."""
    cells, states = stage.whole, np.searchsorted(stage.pairs, stage.whole.pairs)
    returns = form.standard(cells.rewards) + onward[cells.successors]
    means = sums(states, cells.counts * returns, len(calls)) / calls.clip(1)
    squares = cells.counts * (returns - means[states]) ** 2 + cells.scatter / form.scale**2
    deviations = np.sqrt(sums(states, squares, len(calls)) / calls.clip(1))
    return np.where(calls > 0, means, form.frequencies.mean(onward, 1)[stage.pairs]), deviations
