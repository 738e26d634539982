"""What the check of a gain is given, and what it returns."""

from typing import NamedTuple

import numpy as np

from certimdp.checker.bounds import Standard
from certimdp.checker.start import Start
from certimdp.model.arrays import Floats
from certimdp.model.criteria import Criterion
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples


class Question(NamedTuple):
    """The reaches in `samples` are closed, and both policies have passed their own checks."""

    samples: Samples
    criterion: Criterion
    delta: float
    start: Start
    policy: Strategy
    baseline: Strategy


class Gap(NamedTuple):
    """Rows of (low, high) on the improvement, in the user's units, and one under `start`.

    `values` are rows on the policy's own value, if the proof finds them on its way.
    """

    bounds: Floats
    mean: Floats | None = None
    values: Floats | None = None


def chances_of(form: Standard, policy: Strategy, step: int = 0) -> Floats:
    """The chance of each of the form's pairs, with 1 for the end's."""
    chances = policy.chances(form.n_pairs, step)
    return np.where(form.state_of < form.n_listed, chances, 1.0)
