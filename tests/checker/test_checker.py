import math
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq, linprog
from scipy.special import rel_entr
from small_results import random_result

import certimdp as cm
from certimdp.checker.advantage import Noise
from certimdp.checker.balls import CELL, REACH, Balls, all_functions
from certimdp.checker.ongoing import recompute
from certimdp.model.declarations import declare
from certimdp.model.space import Space
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally


def random_case(seed):
    """A true model and a result from its samples, with every feature of the proof mixed in."""
    rng = np.random.default_rng(seed)
    gamma = rng.choice([0, 0.5, 0.95, 0.999999, 1, 1])
    minimize, episodic = rng.random() < 0.3, gamma < 1 and rng.random() < 0.4
    criterion = (
        cm.Average(minimize=minimize) if gamma == 1 else cm.Discounted(gamma, minimize=minimize)
    )
    size = int(rng.integers(1, 7))
    space = Space.of(range(size), lambda _: range(rng.integers(1, 4)))
    low, width = [(0, 1), (-3, 10), (1e9, 1), (0, 1e-9), (2, 0)][
        rng.choice(5, p=[0.3, 0.3, 0.15, 0.15, 0.1])
    ]
    most, blurred = 10 ** rng.uniform(1, 18 if seed % 4 == 0 else 6), rng.random() < 0.3
    rows, tallies, successors, known = [], [], {}, {}
    for pair in range(space.n_pairs):
        goals = rng.integers(size + episodic, size=rng.integers(1, 5))
        chances = rng.dirichlet(np.ones(len(goals)))
        rewards = low + width * rng.uniform(0.1, 0.9, len(goals))
        own = [(g % size, p, r, g == size) for g, p, r in zip(goals, chances, rewards, strict=True)]
        rows += [(*space.labels(pair), *row) for row in own]
        if seed % 3 == 0 and rng.random() < 0.5:
            successors[space.labels(pair)] = [None if goal == size else goal for goal in goals]
        calls = int(most ** rng.uniform(0.7, 1)) * (rng.random() > 0.03)
        if seed % 3 == 0 and rng.random() < 0.2:
            known[space.labels(pair)] = own
        elif blurred:
            drawn = rng.choice(len(goals), min(calls, 2000), p=chances)
            blur = width * rng.uniform(-0.1, 0.1, len(drawn))
            tallies.append(Tally.of(np.full(len(drawn), pair), goals[drawn], rewards[drawn] + blur))
        else:
            counts = rng.multinomial(calls, chances)
            tallies.append(Tally.of(np.full(len(goals), pair), goals, rewards, counts))
    given = {"successors": lambda *pair: successors.get(pair), "known": known}
    problem = declare(space, (low, low + width), episodic, **(given if seed % 3 == 0 else {}))
    policy = dict.fromkeys(range(size), 0) if rng.random() < 0.2 else None
    start = 0 if rng.random() < 0.3 else None
    result = cm.certify(Samples(problem).add(*tallies), criterion, policy=policy, start=start)
    return cm.MDP.from_rows(rows), result


def recomputed(result, **witness):
    certificate = replace(
        result.certificate, witness=replace(result.certificate.witness, **witness)
    )
    return recompute(result.samples, result.criterion, result.delta, result.task.start, certificate)


def with_witness(result, **vectors):
    witness = replace(result.certificate.witness, **vectors)
    return replace(result, certificate=replace(result.certificate, witness=witness))


@pytest.mark.parametrize("seed", [*range(100), 117, 330, 959])
def test_the_checker_and_the_prover_agree(seed):
    _, result = random_case(seed)
    cm.verify(result)
    loss, *_ = recomputed(result)
    gamma, witness = result.criterion.gamma, result.certificate.witness
    width = np.ptp([*result.samples.problem.reward_range, *[0] * result.samples.problem.episodic])
    rounding = 1e-11 * width * (1 + np.abs([witness.upper, witness.lower]).max()) / (1 - gamma or 1)
    assert result.loss_bound <= 1.001 * loss + rounding


@pytest.mark.parametrize("seed", range(30))
def test_no_witness_proves_a_falsehood(seed):
    model, result = random_case(seed)
    rng, witness = np.random.default_rng(seed), result.certificate.witness
    truth = cm.evaluate(model, result.policy, result.criterion)
    values = np.array([truth.values[state] for state in result.policy])
    slack = truth.error_bound + 1e-12 * np.abs(values).max()
    for size, shift in (1e-3, 0), (1, 0), (0, 1e18), (0, -1e18):
        vectors = {
            name: getattr(witness, name) + size * rng.normal(size=len(witness.upper)) + shift
            for name in ("upper", "lower", "policy_upper")
        }
        _, bounds, _ = recomputed(
            result, split=rng.random(len(witness.split)) < 0.5, errors=None, **vectors
        )
        assert (bounds[:, 0] <= values + slack).all()
        assert (bounds[:, 1] >= values - slack).all()


@pytest.mark.parametrize(("chance", "radius"), [(0.3, 0.02), (0.9, 1.5), (0.5, 1e-9), (0, 0.1)])
def test_the_rise_of_a_coin_solves_the_divergence_equation(chance, radius):
    centre = np.array([(0, 0, 1, chance), (0, 0, 0, 1 - chance)], CELL)
    reach, zero = np.array([(0, 0, 0, 1)], REACH), np.zeros(1)
    balls = Balls(centre[centre["weight"] > 0], reach, np.array([radius]))
    expected = brentq(
        lambda q: rel_entr(chance, q) + rel_entr(1 - chance, 1 - q) - radius, chance, 1 - 1e-15
    )
    assert balls.rise(zero, 1)[0] == pytest.approx(expected - chance, rel=1e-6)


def test_the_all_functions_ball_is_the_tangent_of_the_urns_wealth():
    counts, x = np.array([400, 90, 7, 1]), 3.0
    n, seen = counts.sum(), counts / counts.sum()
    cells = np.array([(0, j, 0, count) for j, count in enumerate(counts)], CELL)
    ball = all_functions(cells, np.empty(0, REACH), 1, x)
    candidates = []
    for urn in range(16):
        alpha = 16**urn / 2
        steps = [np.arange(count) / p for count, p in zip(counts, seen, strict=True)]
        wealth = sum(np.log(alpha + t).sum() for t in steps) - np.log(alpha + np.arange(n)).sum()
        slopes = np.array([(t / (alpha + t)).sum() for t in steps])
        shares = slopes / slopes.sum()
        price = x - np.log(0.75**urn / 4) - wealth
        candidates.append((price / slopes.sum() + rel_entr(shares, seen).sum(), *shares[:3]))
    assert (ball.radius[0], *ball.centre["weight"]) in map(pytest.approx, candidates)
    assert ball.radius[0] < 1.1 * min(candidates)[0]


def test_the_knapsack_equals_a_linear_program():
    rng = np.random.default_rng(0)
    for budget in 0.1, 3, 1000:
        (cap, base, slope), rows = rng.random((3, 2, 8)), rng.normal(size=(5, 8))
        for row, found in zip(rows, Noise(cap, base, slope, budget).most(rows), strict=True):
            side = (row < 0).astype(int), np.arange(8)
            limits = np.block([[np.eye(8), -np.diag(slope[side])], [np.zeros(8), np.ones(8)]])
            bounds = [*((0, most) for most in cap[side]), *[(0, None)] * 8]
            best = linprog(
                np.r_[-abs(row), np.zeros(8)], limits, [*base[side], budget], bounds=bounds
            )
            assert found == pytest.approx(-best.fun)


def test_too_small_errors_are_rejected():
    result = random_result(calls=10**6)
    with pytest.raises(cm.CertimdpError, match="do not support the witness `errors`"):
        cm.verify(with_witness(result, errors=result.certificate.witness.errors / 2))


def test_a_bound_that_needs_the_advantages_falls_without_them():
    result = random_result(calls=10**6)
    assert result.loss_bound == 0
    with pytest.raises(cm.CertimdpError, match="loss bound is stated as 0"):
        cm.verify(with_witness(result, errors=None))


@pytest.mark.parametrize("lower", [np.full(5, np.nan), np.full(5, np.inf), np.zeros(4), None])
def test_a_malformed_witness_is_rejected(lower):
    with pytest.raises(cm.CertimdpError, match="`lower` must hold finite floats"):
        cm.verify(with_witness(random_result(), lower=lower))


def test_another_policy_cannot_borrow_the_bound():
    result = random_result(calls=10**6)
    other = replace(result.certificate, pairs=result.certificate.pairs ^ 1)
    with pytest.raises(cm.CertimdpError, match="support"):
        cm.verify(replace(result, certificate=other))


def test_fewer_counts_do_not_support_the_bound():
    result = random_result(calls=1000)
    tally = replace(result.samples.tally, counts=result.samples.tally.counts // 2 + 1)
    with pytest.raises(cm.CertimdpError, match="support"):
        cm.verify(replace(result, samples=replace(result.samples, tally=tally)))


def test_a_reward_range_that_the_counts_contradict_is_rejected():
    result = random_result()
    problem = replace(result.samples.problem, reward_range=(0.0, 0.5))
    with pytest.raises(cm.CertimdpError, match="rule out"):
        cm.verify(replace(result, samples=replace(result.samples, problem=problem)))


def test_verifying_loads_no_solver(tmp_path):
    random_result().save(tmp_path)
    script = "import sys, certimdp; certimdp.verify(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert "certimdp.checker.check" in loaded
    solvers = "numba", "certimdp.planning", "certimdp.certificate.prove"
    assert not [name for name in loaded if name.startswith(solvers)]


def known_chain(rows, criterion):
    """The result for a chain with one action, all of whose rows are declared."""
    known = {(state, 0): own for state, own in enumerate(rows)}
    problem = cm.problem_of(states=range(len(rows)), actions=[0], reward_range=(0, 1), known=known)
    return cm.certify(Samples(problem), criterion)


@pytest.mark.parametrize("chance", [3e-12, 1e-10, 1e-7])
def test_a_poor_inverse_cannot_make_an_interval_miss_the_truth(chance):
    rows = [[(0, 1 - chance, 1), (1, chance, 1)], [(1, 1 - 3 * chance, 0), (0, 3 * chance, 0)]]
    result, accepted = known_chain(rows, cm.Average()), 0
    for size in 10.0 ** np.arange(-20, 12, 2):
        with suppress(cm.CertimdpError):
            low, high = recomputed(result, errors=np.array([[size] * 2, [0.9 * size] * 2]))[1][0]
            accepted += 1
            assert low <= 0.75 <= high
    assert accepted or chance < 1e-9


def test_the_margin_grows_with_the_length_of_a_row():
    size = 100_000
    rewards = 0.7 + np.arange(size) * 2.0**-53  # Equal terms round the same way for long runs.
    result = known_chain([[(0, 1 / size, reward) for reward in rewards]], cm.Average())
    truth = math.fsum(rewards) / size
    for low, high in result.value_bounds[0], recomputed(result)[1][0]:
        assert low <= truth <= high
        assert high - low < 1e-8
    cm.verify(result)
