"""Average reward with a gain for each state, against the enumeration of every policy."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import certimdp as cm
from certimdp.certificate.prove import evidence_of
from certimdp.checker.check import check
from certimdp.samples.tally import Tally

SIZE, ACTIONS = 6, 2
POLICIES = np.array(list(product(range(ACTIONS), repeat=SIZE))) + ACTIONS * np.arange(SIZE)


def gains(moves, rewards):
    """Each policy's gain in each state, by the limit of its lazy chain."""
    limit = (moves[POLICIES] + np.eye(SIZE)) / 2
    for _ in range(70):
        limit = limit @ limit
        limit /= limit.sum(axis=2, keepdims=True)
    return np.einsum("pst,pt->ps", limit, rewards[POLICIES])


def random_case(seed):
    """Samples of a model with two closed classes, under declarations that are true but untidy."""
    rng, moves = np.random.default_rng(seed), np.zeros((SIZE * ACTIONS, SIZE))
    for pair in range(len(moves)):
        among = [range(SIZE), range(SIZE), range(SIZE), (3, 4), (3, 4), (5,)][pair // ACTIONS]
        goals = np.unique(rng.choice(among, rng.integers(1, 4)))
        moves[pair, goals] = rng.dirichlet(np.full(len(goals), 2.0))
    chances = rng.random(len(moves))
    listed = (moves > 0) | (rng.random(moves.shape) < rng.choice([0, 0.08]))
    free, known = rng.random((2, len(moves))) < rng.choice([0, 0.15], (2, 1))
    joint = moves[:, :, None] * np.c_[1 - chances, chances][:, None, :]

    def rows(pair):
        return [(t, joint[pair, t, paid], paid) for t, paid in np.argwhere(joint[pair]).tolist()]

    problem = cm.problem_of(
        states=range(SIZE),
        actions=range(ACTIONS),
        reward_range=(0, 1),
        successors=lambda s, a: None if free[2 * s + a] else np.flatnonzero(listed[2 * s + a]),
        known=lambda s, a: rows(2 * s + a) if known[2 * s + a] else None,
    )
    calls = rng.choice([0, 1, 5, 300, 10**5], len(moves), p=[0.02, 0.02, 0.06, 0.5, 0.4]) * ~known
    counts = rng.multinomial(calls, joint.reshape(len(moves), -1)).reshape(joint.shape)
    pairs, goals, paid = np.nonzero(counts)
    samples = cm.Samples(problem, Tally.of(pairs, goals, paid, counts[pairs, goals, paid]))
    return samples, moves, chances, rng


def assert_holds(certificate, moves, rewards, sign):
    every = gains(moves, rewards)
    own = every[(certificate.pairs == POLICIES).all(axis=1)][0]
    best = sign * (sign * every).max(axis=0)
    assert (sign * (best - own)).max() <= certificate.loss_bound + 1e-7
    for truth, (low, high) in (own, certificate.value_bounds.T), (best, certificate.best_bounds.T):
        assert (low - 1e-7 <= truth).all()
        assert (truth <= high + 1e-7).all()


def extreme_model(balls, directions, signs):
    """At each pair, the edge of its ball that is furthest in one of two directions."""
    sides = []
    for own, values in zip((balls, balls.negated()), directions, strict=True):
        maxima = own.maxima(values, 1)
        moves = own.matrix(maxima.weights, maxima.top_state, SIZE).toarray()
        moves[moves < 1e-13] = 0  # What rounding leaves over is no outcome.
        sides.append((moves, maxima.returns - moves @ values))
    (up, more), (down, less) = sides
    return np.where(signs[:, None], up, down), np.where(signs, more, -less).clip(0, 1)


@pytest.mark.parametrize("seed", range(40))
def test_no_model_in_the_confidence_set_breaks_a_bound(seed):
    samples, moves, chances, rng = random_case(seed)
    criterion = cm.Average(minimize=bool(seed % 2))
    evidence = evidence_of(samples, criterion, 1e-3, None)
    for proof in evidence.likely(), evidence.about(rng.choice(POLICIES)):
        certificate = proof.certificate
        check(samples, criterion, 1e-3, None, certificate)
        assert_holds(certificate, moves, chances, criterion.sign)
        if certificate.proof != "classes-1":
            continue
        witness, size = certificate.witness, len(moves)
        up = [witness.upper + scale * witness.gains[0] for scale in (0, 3, 1e3)]
        down = [-witness.lower - scale * witness.gains[1] for scale in (0, 3, 1e3)]
        for directions in *zip(up, down, strict=True), *rng.normal(0, 5, (2, 2, SIZE)):
            own = np.isin(np.arange(size), certificate.pairs)
            for signs in own | True, own & False, ~own, rng.random(size) < 0.5:
                bent, paid = extreme_model(evidence.confidence.true, directions, signs)
                paid = 1 - paid if criterion.minimize else paid
                assert_holds(certificate, bent, paid, criterion.sign)


def fork(**declared):
    """From 0, a gamble between a rich class and a poor one, or a safe way to a middling one."""
    rows = [(0, "gamble", 1, 0.6, 0), (0, "gamble", 3, 0.4, 0), (0, "safe", 4, 1, 0)]
    rows += [(1, "on", 2, 0.5, 1), (1, "on", 1, 0.5, 1), (1, "idle", 1, 1, 0.2)]
    rows += [(2, "on", 1, 1, 0.4), (3, "on", 3, 1, 0.1), (4, "on", 4, 1, 0.45)]
    model = cm.MDP.from_rows(rows)
    if declared.pop("listed", False):
        declared["successors"] = lambda *pair: [row[2] for row in rows if row[:2] == pair]
    return model.simulator(**declared), {0: 0.52, 1: 0.8, 2: 0.8, 3: 0.1, 4: 0.45}


@pytest.mark.parametrize("start", [None, 0])
@pytest.mark.parametrize("declared", [{"listed": True}, {"min_probability": 0.01}])
def test_separate_classes_are_certified(declared, start, tmp_path):
    simulator, best = fork(**declared)
    cm.learn(simulator, cm.Average(), epsilon=0.02, start=start, seed=0, run_dir=tmp_path)
    result = cm.load(tmp_path)
    check(result.samples, result.criterion, result.delta, result.task.start, result.certificate)
    assert result.certified
    assert result.policy[0] == "gamble"
    assert all(
        result.best_bounds[s][0] <= gain <= result.best_bounds[s][1] for s, gain in best.items()
    )
    assert result.estimated_loss <= result.loss_bound


def test_adaptive_sampling_needs_fewer_calls_than_equal_sampling():
    simulator, _ = fork(listed=True)
    adaptive, equal = (
        cm.learn(simulator, cm.Average(), epsilon=0.01, start=0, seed=0, method=method)
        for method in (cm.Adaptive(), cm.Uniform())
    )
    assert adaptive.certified
    assert adaptive.calls < equal.calls / 2


@pytest.mark.parametrize("declared", [{}, {"successors": lambda s, a: [1, 3] if s == 3 else None}])
def test_a_way_out_that_is_not_ruled_out_stalls_the_run(declared):
    result = cm.learn(fork(**declared)[0], cm.Average(), epsilon=0.02, seed=0)
    assert result.status == "stalled"
    assert "min_probability" in result.message


def test_a_known_trap_does_not_hide_a_rare_way_into_it():
    simulator, _ = fork(known={(3, "on"): [(3, 1, 0.1)], (4, "on"): [(4, 1, 0.45)]})
    result = cm.learn(simulator, cm.Average(), epsilon=0.02, seed=0)
    assert result.status == "stalled"
    assert result.value_bounds[1][0] <= 0.1
    assert cm.learn(simulator, cm.Average(), epsilon=0.02, start=4, seed=0).certified


@pytest.mark.parametrize(("row", "state", "shift"), [(0, 0, -0.05), (0, 3, -0.05), (1, 1, 0.05)])
def test_the_checker_is_not_moved_by_a_bent_witness(row, state, shift):
    result = cm.learn(fork(listed=True)[0], cm.Average(), epsilon=0.02, seed=0)
    certificate, bent = result.certificate, result.certificate.witness.gains.copy()
    bent[row, state] += shift
    certificate = replace(certificate, witness=replace(certificate.witness, gains=bent))
    with pytest.raises(cm.CertimdpError, match="support"):
        check(result.samples, result.criterion, result.delta, None, certificate)


@pytest.mark.parametrize(
    ("minimize", "published"),
    [
        (False, [37 / 60, 2 / 3, 1 / 2, 1 / 3, 31 / 60, 101 / 200, 31 / 60]),
        (True, [1 / 10, 0, 1 / 3, 0, 1 / 10, 79 / 300, 1 / 10]),
    ],
)
def test_published_gains_lie_inside_the_intervals(shared, minimize, published):
    model = cm.read_mdp(shared / "outside/storm/lra_multichain15.drn")
    simulator = model.simulator(min_probability=0.1)
    result = cm.verify(cm.learn(simulator, cm.Average(minimize=minimize), precision=0.02, seed=0))
    low, high = result.best_bounds.array[[0, 3, 6, 9, 12, 13, 14]].T
    assert result.certified
    assert (low <= published).all()
    assert (published <= high).all()
