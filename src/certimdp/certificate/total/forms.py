"""The standard forms of the two criteria. In both, a state that ends the run needs no sample."""

from dataclasses import replace

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.objectives.total import ChanceToReach, TotalReward
from certimdp.certificate.total.landings import arrivals
from certimdp.model.arrays import Bools, Floats
from certimdp.model.criteria import Reachability, Total
from certimdp.samples.samples import Samples


def total_form(samples: Samples, criterion: Total) -> Form:
    form = Form.of(_with_end(samples), TotalReward.of(samples.problem, criterion))
    over = criterion.until_mask(samples.space)
    return _ending(form, over, np.zeros(len(over)))


def reachability_form(samples: Samples, criterion: Reachability) -> Form:
    target, avoid = criterion.masks(samples.space)
    form = Form.of(_with_end(arrivals(samples, target, avoid)), ChanceToReach.reaching(criterion))
    return _ending(form, target | avoid, criterion.sign * target + 0.0)


def _with_end(samples: Samples) -> Samples:
    return replace(samples, problem=replace(samples.problem, episodic=True))


def _ending(form: Form, over: Bools, rewards: Floats) -> Form:
    """Every pair of the states that are `over` pays its state's reward and leads to the end."""
    pairs = np.flatnonzero(np.append(over, False)[form.state_of])
    ends = np.full(len(pairs), form.n_listed)
    return form.knowing(pairs, ends, rewards[form.state_of[pairs]]).without_foregone()
