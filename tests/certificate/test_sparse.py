"""The advantage bound by blocks of columns, against dense algebra and against true models."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

import certimdp as cm
from certimdp.certificate.prove import evidence_of
from certimdp.certificate.sparse import chain, proof, response
from certimdp.certificate.stationary import StationaryProof
from certimdp.checker import form as checker_form
from certimdp.checker import staged
from certimdp.checker.ongoing import recompute
from certimdp.checker.sparse import proofs as sparse_checker
from certimdp.methods.adaptive import rivals
from certimdp.model.declarations import declare
from certimdp.model.outcomes import Outcomes
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage
from certimdp.samples.tally import Tally

CRITERIA = cm.Discounted(0.99), cm.Average(), cm.Discounted(0.5), cm.Average(minimize=True)


@pytest.fixture
def small_too(monkeypatch):
    """Every model gets the sparse bound, however little it saves."""
    monkeypatch.setattr(proof, "DENSE_STATES", 0)
    monkeypatch.setattr(staged, "DENSE_STATES", 0)
    monkeypatch.setattr(proof.SparseProof, "_useful", lambda self, work: 1e300)


def model_of(size, branching=3, near=False, seed=0):
    """Two actions, of which the first mostly pays more. `near` successors make it mix slowly."""
    rng, states = np.random.default_rng(seed), np.arange(size).repeat(branching)
    moves = []
    for _ in range(2):
        steps = (
            np.tile(np.arange(branching) - 1, size)
            if near
            else rng.integers(size, size=len(states))
        )
        chances = rng.dirichlet(np.full(branching, 2), size).ravel()
        moves.append(sparse.csr_array((chances, (states, (states + steps) % size)), (size, size)))
    pay = 0.2 * rng.random(size)
    return cm.MDP.from_arrays(moves, np.c_[pay + 0.3, pay], order="ass")


def samples_of(model, calls, seed=0, **declared):
    rng, rows = np.random.default_rng(seed), model.outcomes
    cuts = np.split(rows.probabilities, rows.indptr[1:-1])
    counts = np.concatenate([rng.multinomial(calls, p / p.sum()) for p in cuts])
    pairs = np.arange(len(cuts)).repeat(np.diff(rows.indptr))
    tally = Tally.of(pairs, rows.successors, model.outcome_rewards, counts)
    return Samples(declare(model.space, (0, 0.5), False, **declared)).add(tally)


def case(seed):
    size, branching, near = 5 + 13 * (seed % 6), 2 + seed % 5, seed % 3 == 0
    model, criterion = model_of(size, branching, near, seed), CRITERIA[seed % 4]
    return model, criterion, samples_of(model, 10 ** (5 + seed % 2 + 2 * near), seed)


def advantages_in(moves, rewards, pairs, gamma):
    """By dense algebra, for two actions in each state."""
    system = np.eye(len(pairs)) - gamma * moves[pairs]
    system[:, 0] = 1
    gain, *values = np.linalg.solve(system, rewards[pairs])
    values = np.r_[0, values]
    return rewards + gamma * moves @ values - values.repeat(2) - gain


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_holds_and_the_checker_agrees(seed, small_too):
    model, criterion, samples = case(seed)
    result = cm.certify(samples, criterion)
    assert result.certificate.proof == "sparse-1"
    cm.verify(result)
    best, own = cm.solve(model, criterion), cm.evaluate(model, result.policy, criterion)
    lost = max(abs(best.values[state] - own.values[state]) for state in result.policy)
    assert lost <= result.loss_bound + best.error_bound + own.error_bound


@pytest.mark.parametrize("seed", range(12))
def test_no_model_within_the_balls_has_a_larger_advantage(seed, small_too):
    _, criterion, samples = case(seed)
    found = evidence_of(samples, criterion, 0.05, None).likely()
    pairs, gamma, size = found.policy.pairs, criterion.gamma, found.form.n_states
    balls, excess = found.confidence.around(pairs), found.regret.excess
    seen = balls.matrix(found.form.seen.centre, found.form.state_of, size).toarray()
    rewards, ratios = balls.mean(balls.rewards), []
    couplings = np.array([advantages_in(seen, unit, pairs, gamma) for unit in np.eye(2 * size)]).T
    for rival in np.delete(np.arange(2 * size), pairs)[:6]:
        # Each pair leans as far as its ball allows, the way that helps the rival.
        sides = [balls.paying(0 * rewards).maxima(x * found.policy.values, gamma) for x in (1, -1)]
        up, down = (balls.matrix(x.weights, x.top_state, size).toarray() for x in sides)
        moves = np.where(couplings[rival, :, None] > 0, up, down)
        true, plain = (advantages_in(x, rewards, pairs, gamma) for x in (moves, seen))
        assert (true <= excess + 1e-9).all()
        ratios.append((true - plain)[rival] / (excess - plain)[rival])
    assert max(ratios) > 0.2  # The test has teeth.


@pytest.mark.parametrize(("seed", "quick"), list(product(range(8), (2, 48))))
def test_the_effects_cover_every_extreme_noise(seed, quick, monkeypatch):
    monkeypatch.setattr(chain, "QUICK", quick)
    criterion, size = CRITERIA[seed % 4], 9
    samples = samples_of(model_of(size, 2 + seed, seed=seed), 10**4)
    form, pairs = evidence_of(samples, criterion, 0.05, None).form, 2 * np.arange(size)
    found = response.Response.of(form, pairs)
    weights = np.random.default_rng(seed).uniform(0.1, 3, size)
    (effects,), moves = found.effects(weights[None]), found.moves.toarray()
    assert quick > 2 or not found.chain.sweeps

    # Noise within the weights less the residuals is explained by some y within the weights.
    noise = np.array(list(product((1, -1), repeat=size))).T * (weights - effects.residuals)[:, None]
    system = np.eye(size) - criterion.gamma * moves[pairs]
    system[:, 0] = 1
    errors = np.linalg.solve(system, noise)
    gains, errors[0] = errors[0].copy(), 0
    changes = criterion.gamma * moves @ errors - errors.repeat(2, axis=0) - gains
    spreads = np.sqrt((moves @ errors**2 - (moves @ errors) ** 2).clip(0)).max(axis=1)
    assert (spreads <= effects.spreads + 1e-7).all()
    assert (
        abs(errors[:, None] - errors).max(axis=2) <= effects.sizes[:, None] + effects.sizes
    ).all()
    assert (changes.max(axis=1)[1::2] <= effects.couplings[1::2]).all()
    assert changes.max(axis=1)[1::2] == pytest.approx(effects.couplings[1::2], rel=0.1)


def test_a_chain_that_falls_into_parts_has_no_bound(small_too):
    ring = model_of(6, near=True).outcomes
    moves = sparse.csr_array((ring.probabilities, ring.successors, ring.indptr))
    two = sparse.block_diag((moves, moves))
    model = cm.MDP.from_pairs(two, np.tile([0.4, 0.1], 12), np.arange(12).repeat(2))
    result = cm.certify(samples_of(model, 10**6), cm.Average())
    assert result.certificate.proof == "ongoing-1"
    whole = cm.certify(samples_of(model_of(12), 10**6), cm.Average()).certificate
    for sweeps in 0, 32, 1536:
        forged = replace(whole, witness=replace(whole.witness, sweeps=sweeps))
        with pytest.raises(cm.CertimdpError, match=r"into parts|do not support"):
            cm.verify(replace(result, certificate=forged))


@pytest.mark.parametrize("seed", range(4))
def test_the_two_norms_are_those_of_the_dense_response(seed):
    criterion, size = CRITERIA[seed], 150
    samples = samples_of(model_of(size, near=seed == 1, seed=seed), 10**4)
    form, pairs = evidence_of(samples, criterion, 0.05, None).form, 2 * np.arange(size)
    found = response.Response.of(form, pairs)
    weights, moves = np.random.default_rng(seed).uniform(0.1, 3, (2, size)), found.moves.toarray()
    units = np.eye(2 * size)[pairs]
    rows = np.array([advantages_in(moves, unit, pairs, criterion.gamma) for unit in units]).T[1::2]
    for power, own, effects in zip((1, 2), weights, found.effects(weights), strict=True):
        exact = np.linalg.norm(rows * own, power, axis=1)
        assert effects.couplings[1::2] == pytest.approx(exact, rel=0.02)
        assert found.forecast(own, power).couplings[1::2] == pytest.approx(exact, rel=0.5)


def staged_samples(model, calls, seed):
    """A pilot, a commitment to the first action, and as many fresh calls at every pair."""
    pilot, size = samples_of(model, calls, seed), model.space.n_states
    seen = evidence_of(pilot, cm.Average(), 0.05, None).form.seen
    rows = Outcomes(seen.indptr, seen.successors, seen.centre)
    fresh = samples_of(model, calls, seed + 100).tally
    stage = Stage(1, 2 * np.arange(size), rows, np.full(size, calls), 1).after(fresh, size)
    return replace(pilot.add(fresh), stage=stage)


@pytest.mark.parametrize("seed", range(12))
def test_a_stage_bounds_the_true_advantages(seed, small_too):
    model, criterion, _ = case(seed)
    samples, rows = staged_samples(model, 10 ** (5 + 3 * (seed % 3 == 0)), seed), model.outcomes
    found = evidence_of(samples, criterion, 0.05, None).committed_sparse
    moves = sparse.csr_array((rows.probabilities, rows.successors, rows.indptr)).toarray()
    rewards, bound = found.form.objective.standard(model.rewards), found.staged[-1]
    true = advantages_in(moves, rewards, found.policy.pairs, criterion.gamma)
    assert (true <= bound.excess + 1e-9).all()

    witness = bound.witness(replace(StationaryProof.witness.fget(found), errors=None))
    form = checker_form.Form(samples, criterion.sign, min(0, criterion.sign / 2), 0.5)
    balls = form.balls(witness.split, 0.05)[1]
    question = samples.stage, 0.05, form, balls, criterion.gamma, found.policy.pairs
    checked = sparse_checker._staged(*question, witness)
    assert (checked <= bound.excess).all()
    assert (bound.excess - checked <= 0.05 * (bound.excess - true) + 1e-9).all()
    with pytest.raises(cm.CertimdpError, match="do not support"):
        sparse_checker._staged(*question, replace(witness, weights=witness.weights * [[1], [0.95]]))


def test_a_pilot_may_not_link_states_that_the_counts_leave_apart(small_too):
    samples = staged_samples(model_of(12), 10**5, 0)
    stage, result = samples.stage, cm.certify(samples, cm.Average())
    found = evidence_of(samples, cm.Average(), 0.05, None).committed_sparse
    witness = found.staged[-1].witness(replace(StationaryProof.witness.fget(found), errors=None))
    certificate = replace(result.certificate, proof="sparse-staged-1", witness=witness)
    cm.verify(result := replace(result, certificate=certificate))
    pilot = replace(stage.pilot, successors=(stage.pilot.successors + 1) % 12)
    samples = replace(result.samples, stage=replace(stage, pilot=pilot))
    with pytest.raises(cm.CertimdpError, match="moves that the counts lack"):
        cm.verify(replace(result, samples=samples))


@pytest.fixture(scope="module", params=["sparse-1", "sparse-staged-1"])
def large(request):
    model, criterion = model_of(800), cm.Discounted(0.99)
    if request.param == "sparse-1":
        result = cm.certify(samples_of(model, 12_000), criterion, epsilon=0.1)
    else:
        result = cm.learn(model.simulator(), criterion, epsilon=0.1, seed=0, progress=False)
    assert result.certificate.proof == request.param
    return result


def test_a_large_model_needs_far_fewer_calls_than_its_bracket(large, tmp_path):
    assert large.certified
    assert recompute(large.samples, large.criterion, 0.05, None, large.certificate).loss > 0.5
    large.save(tmp_path)
    cm.verify(tmp_path)


@pytest.mark.parametrize(
    "forge",
    [
        lambda w: {"weights": -w.weights},
        lambda w: {"weights": 0 * w.weights},
        lambda w: {"weights": w.weights * np.nan},
        lambda w: {"weights": w.weights[:, 1:]},
        lambda w: {"weights": np.c_[w.weights[:, :1] * 1e-3, w.weights[:, 1:]]},
        lambda w: {"weights": np.c_[w.weights[:, :1] * 1e-60, w.weights[:, 1:]]},
        lambda w: {"weights": w.weights[:1].repeat(3 - len(w.weights), axis=0)},
        lambda w: {"values": 0 * w.values},
        lambda w: {"values": None},
        lambda w: {"gain": np.nan},
        lambda w: {"gain": w.gain + 1},
        *(lambda w, sweeps=sweeps: {"sweeps": sweeps} for sweeps in (2, 31, -1, 10**9, 2.5)),
    ],
)
def test_a_forged_witness_is_refused(large, forge):
    witness = large.certificate.witness
    certificate = replace(large.certificate, witness=replace(witness, **forge(witness)))
    with pytest.raises(cm.CertimdpError):
        cm.verify(replace(large, certificate=certificate))


def test_no_other_proof_takes_the_witness(large):
    for name in {"sparse-1", "sparse-staged-1", "staged-1", "ongoing-1"} - {
        large.certificate.proof
    }:
        with pytest.raises(cm.CertimdpError):
            cm.verify(replace(large, certificate=replace(large.certificate, proof=name)))


def test_with_many_pairs_most_forecasts_are_left_out_where_the_bracket_leads(monkeypatch):
    forecasts, forecast = [], proof.AnytimeBound.of
    monkeypatch.setattr(rivals, "MANY_PAIRS", 0)
    monkeypatch.setattr(proof.AnytimeBound, "of", lambda *x: forecasts.append(1) or forecast(*x))
    model = cm.examples.garnet(states=720, actions=10).model()
    result = cm.learn(model.simulator(), cm.Discounted(0.95), epsilon=0.2, seed=0, progress=False)
    assert result.certified
    assert 0 < len(forecasts) < len(result.history) / 2


def test_with_many_pairs_a_stage_is_still_found_where_it_saves_calls(monkeypatch):
    monkeypatch.setattr(rivals, "MANY_PAIRS", 0)
    simulator = model_of(720).simulator()
    result = cm.learn(simulator, cm.Discounted(0.99), epsilon=0.1, seed=0, progress=False)
    assert result.certificate.proof == "sparse-staged-1"


def test_the_checker_accepts_a_gain_worked_out_in_blocks():
    baseline = {state: {0: 0.5, 1: 0.5} for state in range(720)}
    result = cm.certify(samples_of(model_of(720), 2_000), cm.Discounted(0.9), baseline=baseline)
    cm.verify(result)
    assert result.certificate.improvement.gains[0].witness.caps is not None
    assert 0 < result.improvement[0] < 1.5 < result.improvement[1]  # It is 0.15 a step.


def test_no_pass_is_made_where_the_bracket_does_as_well(monkeypatch):
    monkeypatch.delattr(response.Response, "effects")
    model = cm.examples.garnet(states=800, actions=2, branching=3).model()
    result = cm.learn(model.simulator(), cm.Average(), epsilon=0.05, seed=0, progress=False)
    assert result.certified
