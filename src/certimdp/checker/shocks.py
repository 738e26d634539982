"""The proofs for draws of a shock: docs/proofs/shocks.md."""

from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.bounds import Bounds, own_pairs, own_plays
from certimdp.checker.shock_step import Allowed, Steps
from certimdp.model.arrays import Floats
from certimdp.samples.samples import Samples


class Ongoing(Steps):
    """Discounted or average reward."""

    def __init__(self, samples: Samples, criterion: Any, delta: float, witness: Any) -> None:
        problem, self.gamma = samples.problem, criterion.gamma
        ends = [criterion.sign * end for end in problem.reward_range] + [0.0] * problem.episodic
        super().__init__(samples, delta, witness, criterion.sign, min(ends), max(ends) - min(ends))
        self.length = 1 / (1 - self.gamma) if self.gamma < 1 else 1.0

    def ceiling(self, terms: Floats, allowed: Allowed, sign: int) -> Floats:
        """Theorem S6."""
        values, gain = terms[:-1], terms[-1].copy()
        gain[0] += self.excess(allowed, sign, self.gamma * values, values + gain).max()
        return values * (self.gamma < 1) + gain * self.length


class Horizon(Steps):
    """A finite horizon."""

    def __init__(self, samples: Samples, criterion: Any, delta: float, witness: Any) -> None:
        problem, sign, self.gamma = samples.problem, criterion.sign, criterion.discount
        ends = [sign * end for end in problem.reward_range] + [0.0] * problem.episodic
        terminal = np.r_[sign * criterion.terminal_values(samples.space), [0.0] * problem.episodic]
        spread = max(ends) - min(ends)
        super().__init__(samples, delta, witness, sign, min(ends), max(spread, abs(terminal).max()))
        self.terminal = terminal / (self.width or 1)
        self.length = (self.gamma ** np.arange(criterion.steps)).sum()
        last = self.gamma**criterion.steps * self.terminal
        self.limits = last.min(), last.max() + self.length * spread / (self.width or 1)

    def ceilings(self, terms: Floats, allowed: list[Allowed], sign: int) -> Floats:
        """Theorem S7, for what remains from each step."""
        values, gain, found = np.zeros_like(terms[0, :-1]), np.zeros_like(terms[0, -1]), []
        values[:, 0] = sign * self.terminal
        for rows, pairs in zip(terms[::-1], allowed[::-1], strict=True):
            residual = self.excess(pairs, sign, self.gamma * values, rows[:-1] + rows[-1]).max()
            values, gain = rows[:-1], rows[-1] + self.gamma * gain
            gain[0] += residual
            found.append(values + gain)
        return np.array(found[::-1])


@np.errstate(all="ignore")  # A NaN fails every comparison.
def ongoing(
    samples: Samples, criterion: Any, delta: float, start: Floats | None, certificate: Certificate
) -> Bounds:
    """What the witness proves under discounted or average reward."""
    steps = Ongoing(samples, criterion, delta, witness := certificate.witness)
    steps.require(witness)
    pairs = Allowed(own_pairs(steps, certificate.pairs))
    best = steps.ceiling(witness.upper, Allowed(np.arange(steps.n_pairs)), 1)
    worst = steps.ceiling(-witness.lower, pairs, -1)
    own = steps.ceiling(witness.policy_upper, pairs, 1)
    return bounds_of(steps, start, (0, steps.length), steps.length, best, worst, own)


@np.errstate(all="ignore")
def horizon(
    samples: Samples, criterion: Any, delta: float, start: Floats | None, certificate: Certificate
) -> Bounds:
    """What the witness proves over a finite horizon."""
    steps = Horizon(samples, criterion, delta, witness := certificate.witness)
    steps.require(witness, criterion.steps)
    plays = [Allowed(pairs) for pairs in own_plays(steps, certificate, criterion.steps)]
    best = steps.ceilings(witness.upper, [Allowed(np.arange(steps.n_pairs))] * len(plays), 1)[0]
    worst = steps.ceilings(-witness.lower, plays, -1)[0]
    own = steps.ceilings(witness.policy_upper, plays, 1)[0]
    return bounds_of(steps, start, steps.limits, steps.length, best, worst, own)


def bounds_of(
    steps: Steps, start: Floats | None, limits: tuple[float, float], horizon: float, *moving: Floats
) -> Bounds:
    """From `moving` ceilings: on every policy, on minus the policy's value, and on its value."""
    best, worst, own = (terms[: steps.n_listed] for terms in moving)
    ends = (-steps.x.most(worst)), steps.x.most(own), steps.x.most(best)
    low, high, top = (end.clip(*limits) for end in ends)
    regrets = [np.minimum(steps.x.most(best + worst), top - low)]
    if steps.n_pairs == steps.n_states:
        regrets.append(np.where(top - low < np.inf, 0, np.inf))
    found = Bounds.of(steps, start, (low, high, top), regrets, limits[1] - limits[0], horizon)
    if start is None:
        return found
    together = (
        max(steps.x.most(start[None, start > 0] @ (best + worst)[start > 0])[0], 0.0) * steps.width
    )
    return found._replace(loss=min(found.loss, together))
