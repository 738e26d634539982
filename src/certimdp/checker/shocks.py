"""The proofs for draws of a shock: docs/proofs/shocks.md."""

from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.bounds import Bounds, own_pairs, own_plays
from certimdp.checker.shock_step import Steps
from certimdp.model.arrays import Floats, Ints
from certimdp.samples.samples import Samples


@np.errstate(all="ignore")  # A NaN fails every comparison.
def ongoing(
    samples: Samples, criterion: Any, delta: float, start: Floats | None, certificate: Certificate
) -> Bounds:
    """What the witness proves under discounted or average reward."""
    problem, gamma, witness = samples.problem, criterion.gamma, certificate.witness
    ends = [criterion.sign * end for end in problem.reward_range] + [0.0] * problem.episodic
    steps = Steps(samples, delta, witness, criterion.sign, min(ends), max(ends) - min(ends))
    horizon = 1 / (1 - gamma) if gamma < 1 else 1.0
    steps.require(witness)

    def ceiling(terms: Floats, pairs: Ints, sign: int) -> Floats:
        values, gain = terms[:-1], terms[-1].copy()
        gain[0] += steps.residuals(pairs, sign, gamma * values, values + gain).max()
        return values * (gamma < 1) + gain * horizon

    pairs = own_pairs(steps, certificate.pairs)
    best = ceiling(witness.upper, np.arange(steps.n_pairs), 1)
    worst, own = ceiling(-witness.lower, pairs, -1), ceiling(witness.policy_upper, pairs, 1)
    return bounds_of(steps, start, (0, horizon), horizon, best, worst, own)


@np.errstate(all="ignore")
def horizon(
    samples: Samples, criterion: Any, delta: float, start: Floats | None, certificate: Certificate
) -> Bounds:
    """What the witness proves over a finite horizon."""
    problem, sign, gamma = samples.problem, criterion.sign, criterion.discount
    ends = [sign * end for end in problem.reward_range] + [0.0] * problem.episodic
    terminal = np.r_[sign * criterion.terminal_values(samples.space), [0.0] * problem.episodic]
    spread, witness = max(ends) - min(ends), certificate.witness
    steps = Steps(samples, delta, witness, sign, min(ends), max(spread, abs(terminal).max()))
    steps.require(witness, criterion.steps)
    terminal, plays = terminal / (steps.width or 1), own_plays(steps, certificate, criterion.steps)

    def ceiling(terms: Floats, allowed: Any, sign: int) -> Floats:
        values, gain = np.zeros_like(terms[0, :-1]), np.zeros_like(terms[0, -1])
        values[:, 0] = sign * terminal
        for rows, pairs in zip(terms[::-1], allowed[::-1], strict=True):
            residual = steps.residuals(pairs, sign, gamma * values, rows[:-1] + rows[-1]).max()
            values, gain = rows[:-1], rows[-1] + gamma * gain
            gain[0] += residual
        return values + gain

    best = ceiling(witness.upper, [np.arange(steps.n_pairs)] * len(plays), 1)
    worst, own = ceiling(-witness.lower, plays, -1), ceiling(witness.policy_upper, plays, 1)
    length, last = (gamma ** np.arange(len(plays))).sum(), gamma ** len(plays) * terminal
    limits = last.min(), last.max() + length * spread / (steps.width or 1)
    return bounds_of(steps, start, limits, length, best, worst, own)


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
