"""An estimate of a policy's loss, from a Bayesian bootstrap. It proves nothing."""

import warnings
from contextlib import suppress
from functools import singledispatch

import numpy as np
from scipy import sparse

from certimdp.certificate.certificate import at_start
from certimdp.certificate.classes.proof import ClassesProof
from certimdp.certificate.form import Form
from certimdp.certificate.horizon.proof import HorizonProof
from certimdp.certificate.horizon.schedules import values_of
from certimdp.certificate.objectives.rate import best_rate
from certimdp.certificate.proof import Proof
from certimdp.certificate.rate.proof import RateProof
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.certificate.start import weights_of
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats, row_sums
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import ByState, RandomisedPolicy
from certimdp.planning.criteria.average import solve_average
from certimdp.planning.iteration.relative import solve_relative
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.solve import PrecisionWarning, evaluate
from certimdp.samples.samples import Samples

LEVEL = 0.95
LEAK = 1e-9  # It links all states, so that every drawn model has one best gain.
SURPRISE = 1.0  # The weight, in calls, of one made-up outcome at each pair.


def estimate_loss(task: Task, proof: Proof) -> float:
    """The 95th percentile of the policy's loss over models drawn around the samples.

    Those models hold only rewards that were seen somewhere, so a rare disaster can fool it.
    """
    if proof.loss_bound == 0:
        return 0.0
    form, rng = proof.form, np.random.default_rng(task.seed)
    draws = int(np.clip(5e6 / (proof.cells + 1), 10, 200))
    losses = [at_start(drawn_losses(proof, rng), task.start) for _ in range(draws)]
    loss = np.quantile(losses, LEVEL, method="higher") * form.objective.width
    return float(np.clip(loss, 0, proof.loss_bound))


def estimate_values(task: Task, samples: Samples, policy: ByState, proof: Proof) -> Floats:
    """The policy's values by the frequencies. `proof` is for its likeliest actions."""
    if isinstance(policy, RandomisedPolicy):
        with suppress(CertimdpError), warnings.catch_warnings():  # A total may be undefined.
            warnings.simplefilter("ignore", PrecisionWarning)
            return evaluate(samples.model(), policy, task.criterion).values.array
    return proof.form.objective.user(proof.estimates)[: samples.space.n_states]


def behind_anchor(task: Task, values: Floats, proof: Proof) -> float:
    """How far a randomised policy with these `values` seems to trail its likeliest actions."""
    anchor = proof.form.objective.user(proof.estimates)[: len(values)]
    with np.errstate(invalid="ignore"):
        gaps = np.where(anchor == values, 0, task.criterion.sign * (anchor - values))
        return float(np.nan_to_num(at_start(gaps, weights_of(task.start)), posinf=np.inf))


@singledispatch
def drawn_losses(proof: Proof, rng: np.random.Generator) -> Floats:
    """The policy's loss in each of the user's states, in one model drawn around the samples."""
    raise TypeError(f"No estimate is registered for {type(proof).__name__}.")


@drawn_losses.register
def _stationary(proof: StationaryProof, rng: np.random.Generator) -> Floats:
    form, pairs, guess = proof.form, proof.policy.pairs, proof.evidence.best.values
    (matrix, rewards), gamma, tolerance = _drawn_model(form, rng), form.gamma, form.tolerance
    best = solve_relative(matrix, rewards, form.offsets, gamma, tolerance, guess)
    # The policy's loss is its value with the best policy's gaps as costs.
    gaps = best.values + best.gain - rewards[pairs] - gamma * (matrix @ best.values)[pairs]
    gaps[best.pairs == pairs] = 0
    lost = solve_relative(matrix[pairs], gaps, np.arange(len(pairs) + 1), gamma, tolerance)
    return form.objective.worth(lost.values, lost.gain)[: form.n_listed]


@drawn_losses.register
def _horizon(proof: HorizonProof, rng: np.random.Generator) -> Floats:
    form, (matrix, rewards) = proof.form, _drawn_model(proof.form, rng)

    def returns_on(values: Floats) -> Floats:
        return rewards + form.gamma * (matrix @ values)

    return (values_of(form, returns_on) - values_of(form, returns_on, proof.plays))[: form.n_listed]


@drawn_losses.register
def _shocks(proof: ShockProof, rng: np.random.Generator) -> Floats:
    course, draws = proof.evidence.course, proof.evidence.draws
    weights = rng.gamma(draws + SURPRISE / draws.shape[1]) + 1e-300
    chances = weights / weights.sum(axis=1, keepdims=True)
    lost = course.play(chances, proof.pairs).behind(course.best(chances))
    return lost[: proof.form.n_listed]


@drawn_losses.register
def _classes(proof: ClassesProof, rng: np.random.Generator) -> Floats:
    form, pairs = proof.form, proof.policy.pairs
    matrix, rewards = _drawn_model(form, rng)
    matrix.eliminate_zeros()
    rows, tolerance = Rows.of_matrix(matrix, form.offsets), max(form.tolerance, 1e-6)
    own = solve_average(rows.chain(pairs), rewards[pairs], tolerance)
    return solve_average(rows, rewards, tolerance).values - own.values


@drawn_losses.register
def _rate(proof: RateProof, rng: np.random.Generator) -> Floats:
    """The rewards are net of the best rate, so they carry the noise of the durations."""
    form, pairs, times = proof.form, proof.policy.pairs, proof.form.seen.durations
    (matrix, rewards), singles = _drawn_model(form, rng), np.arange(len(pairs) + 1)
    best = best_rate(matrix, rewards, times, form.offsets, form.tolerance, proof.policy.values)
    own = best_rate(
        matrix[pairs], rewards[pairs], times[pairs], singles, form.tolerance, best.values
    )
    return np.full(len(pairs), (best.gain - own.gain) * (best.pairs != pairs).any())


def _drawn_model(form: Form, rng: np.random.Generator) -> tuple[sparse.csr_array, Floats]:
    """The transitions and the mean rewards."""
    seen, reach, n_pairs = form.seen, form.seen.reach, len(form.calls)
    weights = np.where(form.known[seen.rows], seen.centre, rng.gamma(form.counts))
    surprise = rng.gamma(SURPRISE * ~form.known) + form.unseen
    weights *= (1 - LEAK) / (row_sums(seen.indptr, weights) + surprise)[seen.rows]

    entries = rng.integers(reach.indptr[:-1], reach.indptr[1:])
    anywhere = rng.integers(form.n_states, size=n_pairs)
    leads_to = np.where(reach.successors[entries] < 0, anywhere, reach.successors[entries])
    pays = rng.choice(seen.rewards, n_pairs) if len(seen.rewards) else rng.random(n_pairs)
    pays = pays.clip(reach.low[entries], reach.high[entries])

    rewards = row_sums(seen.indptr, weights * seen.rewards)
    rewards += (1 - row_sums(seen.indptr, weights)) * pays
    rewards += rng.normal(0, np.sqrt(form.hidden_variance / np.maximum(form.calls, 1)))
    return seen.matrix(weights, leads_to, form.n_states), rewards
