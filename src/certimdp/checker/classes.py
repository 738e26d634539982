"""The proof `classes-1`, for a gain that differs between states: docs/proofs/classes.md."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_array

from certimdp.certificate.certificate import Certificate
from certimdp.checker.balls import ANYWHERE, Balls
from certimdp.checker.bounds import Bounds, own_pairs, require, require_vectors
from certimdp.checker.form import Form
from certimdp.checker.start import Start
from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.criteria import Average
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: Average,
    delta: float,
    start: Start,
    certificate: Certificate,
) -> Bounds:
    """What the witness proves."""
    problem, witness = samples.problem, certificate.witness
    ends = [criterion.sign * reward for reward in problem.reward_range] + [0.0] * problem.episodic
    form = Form(samples, criterion.sign, min(ends), max(ends) - min(ends))
    require_vectors(form, witness)
    require(witness, {"gains": ("float", (3, form.n_states))})
    # A huge gain would cancel against its own correction, and leave only rounding error.
    every, gains = np.ones(form.n_pairs, bool), np.clip(witness.gains, -1, 2)
    chosen = np.isin(np.arange(form.n_pairs), own_pairs(form, certificate.pairs))
    true = form.balls(witness.split, delta)[0]
    best = ceiling(form, true, witness.upper, gains[0], every, 1)
    low = -ceiling(form, true, -witness.lower, -gains[1], chosen, -1)
    high = ceiling(form, true, witness.policy_upper, gains[2], chosen, 1)
    regrets = [np.zeros(form.n_states)] if chosen.all() else []
    return Bounds.of(form, start, (low, high, best), regrets, 1.0)


def ceiling(
    form: Form, balls: Balls, biases: Floats, gains: Floats, allowed: Bools, sign: int
) -> Floats:
    """Lemma 2 of the page, for the `allowed` pairs, when each step pays `sign * reward`."""
    here, highest = gains[form.state_of], max(sign, 0)
    onward = balls.mean(gains, 0) + balls.rise(gains, 0, allowed) + form.rounding(gains)
    if not ((onward < here) | (balls.top(gains, 0) <= here))[allowed].all():
        raise CertimdpError("The counts do not support the witness `gains`.")
    inner, stays = _blocks(form, balls, allowed)
    inside = replace(balls, reach=balls.reach[stays])
    returns = inside.mean(biases, sign) + inside.rise(biases, sign, inner) + form.rounding(biases)
    staying = np.minimum(returns - biases[form.state_of], highest)
    return np.minimum(gains + np.maximum((staying - here)[inner].max(), 0), highest)


def _blocks(form: Form, balls: Balls, inner: Bools) -> tuple[Bools, Bools]:
    """Lemma 1 of the page: the inner pairs, and the entries of the reach that stay in a block."""
    size, pairs, cells = form.n_states, balls.reach["pair"], balls.centre
    cells = cells[(cells["weight"] > 0) & np.isfinite(balls.radius)[cells["pair"]]]
    goals = np.where(balls.reach["successor"] == ANYWHERE, size, balls.reach["successor"])
    while True:
        part = _parts(size, form.state_of[pairs[inner[pairs]]], goals[inner[pairs]])
        home, kept = part[form.state_of], inner.copy()
        stays = part[goals] == home[pairs]
        kept[cells["pair"][part[cells["successor"]] != home[cells["pair"]]]] = False
        kept &= np.bincount(pairs, stays, form.n_pairs) > 0
        if (kept == inner).all():
            return inner, stays
        inner = kept


def _parts(size: int, tails: Ints, heads: Ints) -> Ints:
    """The strongly connected parts of a graph in which the node `size` leads everywhere."""
    ends = np.array([np.r_[tails, np.full(size, size)], np.r_[heads, np.arange(size)]], np.int32)
    graph = csr_array((np.ones(ends.shape[1]), tuple(ends)), (size + 1, size + 1))
    return csgraph.connected_components(graph, connection="strong")[1]
