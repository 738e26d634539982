"""The last link: no model that the counts allow has a loss above the bound, and some come close.

The adversary states the confidence events afresh from docs/proofs, so a radius that is too
small in the package shows up here as a loss above the bound.
"""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln, rel_entr, softmax

import certimdp as cm
from certimdp.certificate.sets import balls
from certimdp.samples.tally import Tally

DELTA, STATES = 0.05, np.arange(2)
SUCCESSORS, REWARDS = np.array([0, 0, 1, 1]), np.array([0.0, 1.0, 0.0, 1.0])
CRITERIA = [cm.Discounted(0.5), cm.Discounted(0.95), cm.Average()]


def certified(counts, criterion):
    """The result for counts by state, action and outcome."""
    problem = cm.problem_of(states=range(2), actions=range(2), reward_range=(0, 1))
    cells = np.arange(4).repeat(4), np.tile(SUCCESSORS, 4), np.tile(REWARDS, 4), counts.ravel()
    return cm.certify(cm.Samples(problem).add(Tally.of(*cells)), criterion, delta=DELTA)


def worth(model, policy, gamma):
    rows = model[STATES, policy]
    chain, rewards = rows.reshape(2, 2, 2).sum(axis=2), rows @ REWARDS
    if gamma < 1:
        return np.linalg.solve(np.eye(2) - gamma * chain, rewards)
    inflow = np.array([chain[1, 0], chain[0, 1]])
    return np.full(2, inflow @ rewards / inflow.sum())


def budget(states, policies):
    y = np.log(policies / (0.05 * DELTA)) / states
    return states * (np.log(2) + 1 + y + np.log(1 + y + np.sqrt(2 * y)))


def room(model, counts, policy):
    """How far inside each confidence event the model is, in nats."""
    calls = counts.sum(axis=2)
    used = calls * rel_entr(counts / calls[..., None], model).sum(axis=2)
    used -= np.log(np.pi * (calls + 1)) / 2
    urns = 16.0 ** np.arange(5)[:, None, None, None] / 2
    wealth = gammaln(urns * model + counts) - gammaln(urns * model) - counts * np.log(model)
    wealth = wealth.sum(axis=3) - (gammaln(urns + calls[..., None]) - gammaln(urns))[..., 0]
    wealth += np.log(0.25 * 0.75 ** np.arange(5))[:, None, None]
    shared = budget(states=2, policies=4) - used[STATES, policy].clip(0).sum()
    upper = np.log(2 / (0.25 * DELTA)) - used[STATES, 1 - policy]
    return np.concatenate(([shared], upper, (np.log(4 / (0.52 * DELTA)) - wealth).ravel()))


def worst_loss(counts, policy, gamma):
    first, scale = np.log(counts + 1.0), 1 / np.sqrt(counts + 1.0)

    def model(x):
        return softmax(first + scale * x.reshape(first.shape), axis=2) + 1e-300

    losses = [0.0]
    for rival, state in product(product(STATES, repeat=2), STATES[: 1 + (gamma < 1)]):

        def gain(x, rival=rival, state=state):
            return (worth(model(x), policy, gamma) - worth(model(x), rival, gamma))[state]

        inside = {"type": "ineq", "fun": lambda x: room(model(x), counts, policy)}
        found = minimize(
            lambda x, gain=gain: gain(x) * np.sqrt(counts.sum()), np.zeros(16), method="SLSQP",
            constraints=inside, bounds=[(-8, 8)] * 16, options={"maxiter": 40, "ftol": 1e-3},
        )  # fmt: skip
        if inside["fun"](found.x).min() > -1e-2:
            losses.append(-gain(found.x))
    return max(losses)


def ratio(counts, criterion):
    result = certified(counts, criterion)
    policy = np.array([result.policy[state] for state in STATES])
    return worst_loss(counts, policy, criterion.gamma) / result.loss_bound


def near_ties(seed):
    rng = np.random.default_rng(seed)
    chances = np.zeros((2, 1, 4))
    chances[:, 0, [0, 3]] = rng.dirichlet([5, 5], 2)  # Two outcomes stay unseen.
    return rng.multinomial(int(10 ** rng.uniform(3.5, 5)), chances.repeat(2, axis=1))


SURE = np.array([[[0, 0, 0, 500], [0, 0, 500, 0]], [[0, 0, 500, 0], [0, 0, 500, 0]]])


@pytest.mark.parametrize("criterion", CRITERIA, ids=str)
def test_the_worst_model_comes_close_to_the_bound_and_never_passes_it(criterion):
    ratios = [ratio(counts, criterion) for counts in (SURE, near_ties(0), near_ties(1))]
    assert 0.75 < max(ratios) <= 1


def test_the_adversary_catches_a_halved_radius(monkeypatch):
    maxima = balls.ball_maxima
    monkeypatch.setattr(balls, "ball_maxima", lambda *given: maxima(*given[:4], given[4] / 2))
    assert ratio(near_ties(0), CRITERIA[0]) > 1


def test_the_adversary_catches_a_dropped_unseen_outcome(monkeypatch):
    maxima = balls.ball_maxima

    def seen_only(indptr, centre, values, top, radius):
        return maxima(indptr, centre, values, np.maximum.reduceat(values, indptr[:-1]), radius)

    monkeypatch.setattr(balls, "ball_maxima", seen_only)
    assert ratio(SURE, CRITERIA[0]) > 1


def test_the_shared_budget_allows_every_state_its_part_and_no_more():
    size, calls = 200, 10**6
    pairs = np.arange(size).repeat(2)
    problem = cm.problem_of(states=range(size), actions=[0], reward_range=(0, 1))
    tally = Tally.of(pairs, (pairs + 1) % size, np.tile([0.0, 1.0], size), np.full(2 * size, calls))
    high = cm.certify(cm.Samples(problem).add(tally), cm.Average(), delta=DELTA).value_bounds[0][1]
    # On a ring of fair coins, the gain is highest when all coins are bent alike.
    nats = np.log(np.pi * (2 * calls + 1)) / 2 + budget(size, 1) / size
    assert 1 <= (high - 0.5) / np.sqrt(nats / (4 * calls)) < 1.02
