"""The proof `horizon-1`, for a fixed number of steps: docs/proofs/horizon.md.

Backward induction needs no search, so the witness is only the view of each pair.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.balls import Balls
from certimdp.checker.bounds import Bounds, own_plays, require
from certimdp.checker.form import Form
from certimdp.checker.horizon_advantage import Noise
from certimdp.model.arrays import Bools, Floats
from certimdp.model.criteria import FiniteHorizon
from certimdp.samples.samples import Samples

SHARED_OUT = 0.95  # The sum of the shares of delta that this proof uses, before they are scaled.


@np.errstate(all="ignore")  # A pair with no sample divides by 0. A NaN fails every comparison.
def recompute(
    samples: Samples,
    criterion: FiniteHorizon,
    delta: float,
    start: Floats | None,
    certificate: Certificate,
) -> Bounds:
    """What the counts prove about the certificate's schedule."""
    form, terminal, (true, upper) = standard(samples, criterion, delta, certificate.witness)
    plays, gamma = own_plays(form, certificate, criterion.steps), criterion.discount
    noise = Noise(form, true, plays)
    firsts = np.searchsorted(form.state_of, range(form.n_states))
    advantages: Iterator[Floats | float] = repeat(np.inf)
    if noise.fits:
        advantages = noise.advantages(upper, gamma, terminal)
    low, high, best, regret = terminal, terminal, terminal, np.zeros(form.n_states)
    for pairs, advantage in zip(plays[::-1], advantages, strict=False):
        chosen = np.bincount(pairs, minlength=form.n_pairs) > 0
        low = -most(form, true, -gamma * low, -1, chosen)[pairs]
        high = most(form, true, gamma * high, 1, chosen)[pairs]
        returns = most(form, upper, gamma * best, 1)
        gains = np.minimum(returns - low[form.state_of], advantage)
        later = most(form, true, gamma * regret, 0, chosen)[pairs] if regret.any() else 0
        gains[pairs] = np.minimum(gains[pairs], later)
        best = np.maximum.reduceat(returns, firsts)
        regret = np.maximum.reduceat(gains, firsts).clip(0)

    horizon, last = (gamma ** np.arange(len(plays))).sum(), gamma ** len(plays) * terminal
    lowest, highest = (
        last.min(),
        last.max() + horizon * np.ptp(_ends(samples, criterion)) / form.scale,
    )
    limits = np.maximum(low, lowest), high, np.minimum(best, highest)
    return Bounds.of(form, start, limits, [regret], highest - lowest, horizon)


def standard(
    samples: Samples, criterion: FiniteHorizon, delta: float, witness: Any
) -> tuple[Form, Floats, tuple[Balls, Balls]]:
    """The form, its terminal values, and its true and upper balls."""
    ends, ending = _ends(samples, criterion), [0.0] * samples.problem.episodic
    terminal = np.r_[criterion.sign * criterion.terminal_values(samples.space), ending]
    form = Form(samples, criterion.sign, min(ends), max(max(ends) - min(ends), abs(terminal).max()))
    form.know_foregone()
    require(witness, {"split": ("bool", (form.n_pairs,))})
    balls = form.balls(witness.split, delta / SHARED_OUT, steps=criterion.steps)
    return form, terminal / form.scale, balls


def most(form: Form, balls: Balls, ahead: Floats, sign: int, wanted: Bools | bool = True) -> Floats:
    """The largest mean of `sign * reward + ahead[successor]` in each ball that is `wanted`."""
    return balls.mean(ahead, sign) + balls.rise(ahead, sign, wanted) + form.rounding(ahead)


def _ends(samples: Samples, criterion: FiniteHorizon) -> list[float]:
    problem = samples.problem
    return [criterion.sign * reward for reward in problem.reward_range] + [0.0] * problem.episodic
