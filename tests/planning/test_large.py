"""Models large enough for sweeps, Krylov steps and threads, against linear programs."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np
import planning_cases as cases
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve

import certimdp as cm
from certimdp.planning.iteration import threads
from certimdp.planning.iteration.factors import Factors
from certimdp.planning.iteration.relative import solve_relative
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.iteration.visits import visits

MODELS = {
    "garnet": cases.garnet,
    "basins": cases.basins,
    "cycle": cases.cycle,
    "stock": cases.stock,
    "shuffled stock": partial(cases.stock, shuffle=True),
    "clusters": cases.clusters,
    "islands": cases.islands,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def own_state(mdp):
    return sparse.eye_array(mdp.space.n_states, format="csr")[mdp.space.state_of]


@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_discounted_values_solve_the_linear_program(build, rng):
    mdp, gamma = build(rng), 0.999
    size = mdp.space.n_states
    program = linprog(
        np.ones(size), gamma * mdp.transitions - own_state(mdp), -mdp.rewards, bounds=(None, None)
    )
    solution = cm.solve(mdp, cm.Discounted(gamma))
    pairs = solution.policy.array
    earned = spsolve(sparse.eye_array(size) - gamma * mdp.transitions[pairs], mdp.rewards[pairs])
    assert solution.values.array == pytest.approx(program.x, abs=1e-4)
    assert solution.values.array == pytest.approx(earned, abs=solution.error_bound + 1e-9)
    assert solution.error_bound <= 1e-6


@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_gains_solve_the_multichain_linear_program(build, rng):
    mdp = build(rng)
    size, moves = mdp.space.n_states, mdp.transitions - own_state(mdp)
    program = linprog(
        np.r_[np.ones(size), np.zeros(size)],
        sparse.block_array([[moves, None], [-own_state(mdp), moves]]),
        np.r_[np.zeros_like(mdp.rewards), -mdp.rewards],
        bounds=(None, None),
    )
    solution = cm.solve(mdp, cm.Average())
    gains, bias, pairs = solution.values.array, solution.bias.array, solution.policy.array
    assert gains == pytest.approx(program.x[:size], abs=1e-5)
    assert gains == pytest.approx(mdp.transitions[pairs] @ gains, abs=2e-6)
    assert gains + bias == pytest.approx((mdp.rewards + mdp.transitions @ bias)[pairs], abs=2e-6)


def test_total_reward_on_a_plain_where_the_end_can_be_put_off_for_ages(rng):
    mdp = cases.lake(rng, 40, holes=3)
    solution = cm.solve(mdp, cm.Total())
    values = np.zeros(mdp.space.n_states)
    for _ in range(3000):
        values = (mdp.rewards + mdp.transitions @ values).reshape(-1, 4).max(1)
    assert solution.values.array == pytest.approx(values, abs=1e-6)
    assert cm.evaluate(mdp, solution.policy, cm.Total()).values.array == pytest.approx(
        values, abs=2e-6
    )


def test_a_fair_walk_lasts_the_product_of_its_distances_to_the_ends():
    here = np.arange(2001)
    steps = np.stack([here - 1, here + 1], -1).clip(0, 2000)[:, None]
    solution = cm.solve(cases.build(steps, 0.5, np.ones((2001, 1))), cm.Total(until=[0, 2000]))
    assert (
        np.abs(solution.values.array - here * (2000 - here)).max() <= solution.error_bound <= 1e-6
    )


@pytest.mark.parametrize(
    ("build", "seed"),
    [(cases.corridor, 3), (cases.corridor, 19), (partial(cases.islands, size=9000), 0)],
)
def test_rounding_does_not_keep_tied_actions_cycling_at_the_longest_horizon(build, seed):
    mdp = build(np.random.default_rng(seed))
    solution = cm.solve(mdp, cm.Discounted(1 - 1e-9))
    gains = cm.solve(mdp, cm.Average()).values.array
    assert solution.error_bound < 1e-4
    assert 1e-9 * solution.values.array == pytest.approx(gains, abs=0.1)


def _values(mdp):
    return cm.solve(mdp, cm.Discounted(0.999)).values.array


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_change_nothing_and_survive_callers_threads_and_forks(rng, monkeypatch):
    mdp = cases.basins(rng, 40)
    alone = _values(mdp)
    monkeypatch.setattr(threads, "ENTRIES_PER_THREAD", 100)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    with ThreadPoolExecutor(3) as callers:
        assert all(np.array_equal(alone, found) for found in callers.map(_values, [mdp] * 3))
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(target=_values, args=[mdp], daemon=True)
        child.start()
        child.join(60)
        assert child.exitcode == 0


@pytest.mark.parametrize("size", [12, 600])
def test_relative_values_across_links_of_one_in_a_billion(size, rng):
    mdp = cases.clusters(rng, size, link=1e-9)
    found = solve_relative(mdp.transitions, mdp.rewards, mdp.space.offsets, 1.0, 1e-4)
    residuals = (mdp.rewards + mdp.transitions @ found.values).reshape(-1, 3).max(1) - found.values
    assert np.ptp(found.values) > 1e7
    assert found.low <= residuals.min() <= residuals.max() <= found.high <= found.low + 1e-4


def test_relative_values_stay_finite_where_no_single_gain_exists(rng):
    mdp = cases.islands(rng)
    guess = np.full(mdp.space.n_states, np.nan)
    found = solve_relative(mdp.transitions, mdp.rewards, mdp.space.offsets, 1.0, 1e-6, guess)
    gains = cm.solve(mdp, cm.Average()).values.array
    assert np.isfinite(found.values).all()
    assert found.low <= gains.min() < gains.max() <= found.high


def test_elimination_gives_up_exactness_before_it_fills_in(rng):
    chain = Rows.of(cases.garnet(rng, 600, 5)).chain(4 * np.arange(600))
    factors = Factors(chain)
    factors.most_room = 10**5
    factors.update(0.01, 0.0)
    assert len(factors.forward[0]) + len(factors.backward[0]) <= 10**5
    assert np.all(factors.solve(np.full(600, 0.01), np.empty(600)) <= 1)


@pytest.mark.parametrize("gamma", [0.99, 1.0])
@pytest.mark.parametrize(
    "build", [cases.garnet, cases.cycle, cases.stock, partial(cases.islands, size=90)]
)
def test_visits(build, gamma, rng):
    mdp = build(rng)
    chain, size = mdp.transitions[mdp.space.offsets[1:] - 1], mdp.space.n_states
    start, leak = rng.dirichlet(np.ones(size)), max(1 - gamma, 1e-10)
    exact = np.linalg.solve(np.eye(size) - (1 - leak) * chain.toarray().T, leak * start)
    assert visits(chain, start, gamma) == pytest.approx(exact, rel=2e-3, abs=1e-7)
