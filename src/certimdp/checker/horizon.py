"""The proof `horizon-1`, for a fixed number of steps: docs/proofs/horizon.md.

Backward induction needs no search, so the witness is only the view of each pair.
"""

from collections.abc import Iterator
from itertools import repeat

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
    problem, sign, gamma = samples.problem, criterion.sign, criterion.discount
    ends = [sign * reward for reward in problem.reward_range] + [0.0] * problem.episodic
    terminal = np.r_[sign * criterion.terminal_values(samples.space), [0.0] * problem.episodic]
    form = Form(samples, sign, min(ends), max(max(ends) - min(ends), abs(terminal).max()))
    form.know_foregone()
    require(certificate.witness, {"split": ("bool", (form.n_pairs,))})
    plays, terminal = own_plays(form, certificate, criterion.steps), terminal / form.scale
    true, upper = form.balls(certificate.witness.split, delta / SHARED_OUT, steps=len(plays))

    def most(balls: Balls, values: Floats, sign: int, wanted: Bools | bool = True) -> Floats:
        rise = balls.rise(gamma * values, sign, wanted)
        return balls.mean(gamma * values, sign) + rise + form.rounding(values)

    noise, firsts = Noise(form, true, plays), np.searchsorted(form.state_of, range(form.n_states))
    advantages: Iterator[Floats | float] = repeat(np.inf)
    if noise.fits:
        advantages = noise.advantages(upper, gamma, terminal)
    low, high, best, regret = terminal, terminal, terminal, np.zeros(form.n_states)
    for pairs, advantage in zip(plays[::-1], advantages, strict=False):
        chosen = np.bincount(pairs, minlength=form.n_pairs) > 0
        low, high = -most(true, -low, -1, chosen)[pairs], most(true, high, 1, chosen)[pairs]
        returns = most(upper, best, 1)
        gains = np.minimum(returns - low[form.state_of], advantage)
        later = most(true, regret, 0, chosen)[pairs] if regret.any() else 0
        gains[pairs] = np.minimum(gains[pairs], later)
        best = np.maximum.reduceat(returns, firsts)
        regret = np.maximum.reduceat(gains, firsts).clip(0)

    horizon, last = (gamma ** np.arange(len(plays))).sum(), gamma ** len(plays) * terminal
    lowest, highest = last.min(), last.max() + horizon * (max(ends) - min(ends)) / form.scale
    limits = np.maximum(low, lowest), high, np.minimum(best, highest)
    return Bounds.of(form, start, limits, [regret], highest - lowest, horizon)
