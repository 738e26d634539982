"""An estimate of a policy's loss, from a Bayesian bootstrap. It proves nothing."""

import numpy as np

from certimdp.certificate.bracket.ceiling import LEAK
from certimdp.certificate.bracket.policies import plug_in
from certimdp.certificate.certificate import Certificate
from certimdp.certificate.form import Frame
from certimdp.methods.method import Task
from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.planning.iteration.relative import solve_relative
from certimdp.samples.samples import Samples

LEVEL = 0.95
SURPRISE = 1.0  # The weight, in calls, of one made-up outcome at each pair.


def estimate_loss(task: Task, samples: Samples, certificate: Certificate) -> float:
    """The 95th percentile of the policy's loss over models drawn around the samples.

    Those models hold only rewards that were seen somewhere, so a rare disaster can fool it.
    """
    if certificate.loss_bound == 0:
        return 0.0
    frame, rng = Frame.of(samples, task.criterion), np.random.default_rng(task.seed)
    size, pairs = samples.space.n_states, frame.with_end(certificate.pairs)
    guess = plug_in(frame).values
    draws = int(np.clip(5e6 / (len(frame.counts) + 1), 10, 200))
    losses = np.array([_drawn_losses(frame, pairs, guess, rng)[:size] for _ in range(draws)])
    losses = losses.max(axis=1) if task.start is None else losses @ task.start
    loss = np.quantile(losses, LEVEL, method="higher") * frame.units.width
    return float(np.clip(loss, 0, certificate.loss_bound))


def _drawn_losses(frame: Frame, pairs: Ints, guess: Floats, rng: np.random.Generator) -> Floats:
    """The loss of `pairs` in each state of one drawn model."""
    seen, reach, gamma, n_pairs = frame.seen, frame.seen.reach, frame.gamma, len(frame.calls)
    weights = np.where(frame.known[seen.rows], seen.centre, rng.gamma(frame.counts))
    surprise = rng.gamma(SURPRISE * ~frame.known) + frame.unseen
    weights *= (1 - LEAK) / (row_sums(seen.indptr, weights) + surprise)[seen.rows]

    entries = rng.integers(reach.indptr[:-1], reach.indptr[1:])
    anywhere = rng.integers(frame.n_states, size=n_pairs)
    leads_to = np.where(reach.successors[entries] < 0, anywhere, reach.successors[entries])
    pays = rng.choice(seen.rewards, n_pairs) if len(seen.rewards) else rng.random(n_pairs)
    pays = pays.clip(reach.low[entries], reach.high[entries])

    rewards = row_sums(seen.indptr, weights * seen.rewards)
    rewards += (1 - row_sums(seen.indptr, weights)) * pays
    rewards += rng.normal(0, np.sqrt(frame.hidden_variance / np.maximum(frame.calls, 1)))
    matrix, tolerance = seen.matrix(weights, leads_to, frame.n_states), frame.tolerance
    best = solve_relative(matrix, rewards, frame.offsets, gamma, tolerance, guess)
    # The policy's loss is its value with the best policy's gaps as costs.
    gaps = best.values + best.gain - rewards[pairs] - gamma * (matrix @ best.values)[pairs]
    gaps[best.pairs == pairs] = 0
    lost = solve_relative(matrix[pairs], gaps, np.arange(len(pairs) + 1), gamma, tolerance)
    return (gamma < 1) * lost.values + lost.gain * frame.units.horizon
