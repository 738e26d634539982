"""From what is proved of the listed problem to a certificate for the states that were met."""

from dataclasses import replace
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate, Enclosed
from certimdp.certificate.unlisted.enclosure import Enclosure
from certimdp.certificate.unlisted.sinks import Sinks
from certimdp.model.arrays import Floats
from certimdp.model.strategy import Strategy

PROOF = "unlisted-1"


def certificate_of(
    enclosure: Enclosure,
    listed: Certificate,
    sinks: Sinks | None,
    policy: Strategy,
    baseline: Strategy | None,
) -> Certificate:
    """`policy` and `baseline` are those of the certificate `listed`, on the states met."""
    own, witness = listed, Enclosed(listed)
    if sinks is not None and sinks.loss_bound < own.loss_bound:
        other, sign = sinks.proof.certificate, sinks.proof.form.objective.sign
        witness = Enclosed(listed, other, sinks.order, sinks.leaving.visits)
        own = replace(
            own,
            loss_bound=sinks.loss_bound,
            value_bounds=_capped(own.value_bounds, other.value_bounds, sign),
            best_bounds=_capped(own.best_bounds, other.best_bounds, sign),
        )
    own = replace(_of_states_met(enclosure, own, policy), witness=witness)
    if (ahead := listed.improvement) is None or baseline is None:
        return own
    ahead = replace(
        ahead,
        low=max(ahead.low, 0.0 - own.loss_bound),
        bounds=ahead.bounds[: len(enclosure.inside)],
        baseline=_of_states_met(enclosure, ahead.baseline, baseline),
        gains=(),
    )
    return replace(own, improvement=ahead)


def _of_states_met(enclosure: Enclosure, listed: Certificate, policy: Strategy) -> Certificate:
    """With no witness. Outside, every action is as much in doubt as the two pairs there."""
    space, image, schedule = enclosure.met.space, enclosure.image, None
    size, pairs = space.n_states, np.atleast_2d(policy.pairs)[0]
    doubt = np.maximum(listed.doubt[image], listed.doubt[image + ~enclosure.kept])
    doubt[pairs] = 0
    if listed.schedule is not None and policy.weights is None:
        choices = np.broadcast_to(policy.pairs - space.offsets[:-1], (len(listed.schedule), size))
        schedule = choices.astype(np.min_scalar_type(choices.max()))
    return Certificate(
        pairs,
        listed.loss_bound,
        listed.value_bounds[:size],
        doubt,
        np.empty(0, np.intp) if enclosure.beyond else listed.cut_off,
        None,
        PROOF,
        None if listed.best_bounds is None else listed.best_bounds[:size],
        schedule,
        policy.weights,
    )


def _capped(own: Any, other: Any, sign: float) -> Floats:
    """Intervals, with the ceilings of `other` where those are lower. For costs they are floors."""
    if sign > 0:
        return np.c_[own[:, 0], np.minimum(own[:, 1], other[:, 1])]
    return np.c_[np.maximum(own[:, 0], other[:, 0]), own[:, 1]]
