"""Definition 2 against a convex solver, and its inner maximum against every policy."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest

from certimdp import Discounted, examples, solve
from certimdp.methods.papers.bespoke_program import Program, Widths
from certimdp.planning.inspection.gaps import gaps_of


def instance(seed):
    rng = np.random.default_rng(seed)
    mdp = examples.garnet(states=4, actions=3, branching=2, seed=seed).model()
    gamma = rng.choice([0, 0.5, 0.9, 0.97])
    program = Program(mdp, gamma, gaps_of(solve(mdp, Discounted(gamma))), 10 ** rng.uniform(-2, 1))
    widths = Widths(rng.random(12) * (rng.random(12) < 0.8), 10 ** rng.uniform(-1, 1))
    return program, widths, 2.0 ** rng.integers(5, 12)


@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_agrees_with_a_convex_solver(seed):
    program, widths, n_max = instance(seed)
    mdp = program.model
    share, z, u, price = cp.Variable(12), cp.Variable(4), cp.Variable(), cp.Variable(nonneg=True)
    width = cp.multiply(widths.first / np.sqrt(n_max), cp.power(share, -0.5))
    width += widths.second / n_max * cp.inv_pos(share - 1 / n_max)
    backup = width - price * program.gaps + program.gamma * mdp.transitions.toarray() @ z
    reference = cp.Problem(
        cp.Minimize(u + program.leeway * price),
        [z[mdp.space.state_of] >= backup, z <= u, cp.sum(share) <= 1],
    ).solve(cp.CLARABEL)

    optimum = program.solve(widths, n_max)
    assert optimum.calls.sum() <= n_max
    assert 0 <= optimum.gap <= 1e-5 * optimum.value
    assert optimum.value == pytest.approx(reference, rel=1e-4)
    assert widths.floor(optimum.occupancy, n_max) <= optimum.value


@pytest.mark.parametrize("seed", range(12))
def test_the_inner_maximum_agrees_with_enumeration(seed):
    """The best mixture has one policy and start within the leeway, and at most one beyond it."""
    program, widths, n_max = instance(seed)
    optimum, mdp = program.solve(widths, n_max), program.model
    best = solve(mdp, Discounted(program.gamma)).values.array
    loss, width = [], []
    for actions in product(range(3), repeat=4):
        pairs = mdp.space.offsets[:-1] + actions
        occupancy = np.linalg.inv(np.eye(4) - program.gamma * mdp.transitions[pairs].toarray())
        loss.extend(best - occupancy @ mdp.rewards[pairs])
        width.extend(occupancy @ widths.at(optimum.calls)[pairs])
    loss, width = np.array(loss), np.array(width)
    within = loss <= program.leeway
    share = (program.leeway - loss[within, None]) / (loss[~within] - loss[within, None])
    mixed = (1 - share) * width[within, None] + share * width[~within]
    assert mixed.max(initial=width[within].max()) == pytest.approx(optimum.value, rel=2e-5)


@pytest.mark.parametrize("gamma", [0, 0.999999])
@pytest.mark.parametrize("n_max", [94, 1e18])
def test_extreme_programs_close_their_gap(gamma, n_max):
    mdp = examples.queue().model()
    program = Program(mdp, gamma, gaps_of(solve(mdp, Discounted(gamma))), 1e-3)
    widths = Widths(np.linspace(0, 100, 93), 50 / (1 - gamma))
    optimum = program.solve(widths, n_max)
    assert optimum.calls.sum() == pytest.approx(n_max)
    assert optimum.gap <= 1e-5 * optimum.value


def test_calls_inverts_the_width():
    rng = np.random.default_rng(0)
    widths, calls = Widths(10 ** rng.uniform(-6, 6, 999), 3.0), 1 + 10 ** rng.uniform(-3, 18, 999)
    assert widths.calls(widths.at(calls)) == pytest.approx(calls, rel=1e-12)
