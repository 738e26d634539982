"""The papers' theorems on random weakly communicating models, by dense algebra on every policy."""

from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from certimdp import MDP, Average, Discounted, evaluate, inspect, solve
from certimdp.methods.papers.bespoke_terms import sample_terms

SEEDS = range(60)
SLACK = 1e-6


def random_model(rng, kind):
    """Action 0 can follow a ring, so the ring communicates. A last state may be transient."""
    ring, transient = rng.choice([2, 4]), int(rng.random() < 0.4)
    rows = []
    for state, action in product(range(ring + transient), range(2)):
        allowed = range((state + 1) % 2, ring, 2) if kind == "periodic" else range(ring)
        successors = {*rng.choice(allowed, 3 if kind == "mixing" else 1).tolist()}
        if action == 0 or kind == "mixing":
            successors.add((state + 1) % ring)
        if kind == "mixing" or (state == ring and kind == "sparse"):
            successors.add(state)
        chances, reward = 0.02 + rng.dirichlet([0.3] * len(successors)), rng.random()
        for successor, chance in zip(sorted(successors), chances / chances.sum(), strict=True):
            rows.append((state, action, successor, chance, reward))
    return MDP.from_rows(rows)


def chain(mdp, pairs):
    """A policy's matrix, rewards, gain and bias. The lazy chain has the same limit."""
    matrix, rewards = mdp.transitions[pairs].toarray(), mdp.rewards[pairs]
    eye = np.eye(len(pairs))
    limit = (eye + matrix) / 2
    for _ in range(30):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    gain = limit @ rewards
    return SimpleNamespace(
        pairs=pairs,
        matrix=matrix,
        rewards=rewards,
        gain=gain,
        bias=np.linalg.solve(eye - matrix + limit, rewards - gain),
        values=lambda gamma: np.linalg.solve(eye - gamma * matrix, rewards),
    )


@cache
def case(seed):
    mdp = random_model(np.random.default_rng(seed), ("periodic", "sparse", "mixing")[seed % 3])
    choices = product(range(2), repeat=mdp.space.n_states)
    policies = [chain(mdp, mdp.space.offsets[:-1] + actions) for actions in choices]
    found, best = inspect(mdp), chain(mdp, solve(mdp, Average()).policy.array)
    assert found.weakly_communicating
    assert best.gain == pytest.approx(max(policy.gain.max() for policy in policies))
    assert found.span == pytest.approx(np.ptp(best.bias), abs=SLACK)
    return SimpleNamespace(mdp=mdp, policies=policies, found=found, best=best)


def discounts(model):
    """Each epsilon with its discount and the optimal values there. The paper takes H >= 1."""
    for epsilon in 1, 0.2, 0.03, 0.002:
        gamma = 1 - epsilon / max(model.found.span, 1)
        yield epsilon, gamma, np.max([policy.values(gamma) for policy in model.policies], axis=0)


def test_the_models_cover_the_hard_cases():
    cases = list(map(case, SEEDS))
    assert sum(model.found.period > 1 for model in cases) >= 20
    assert sum(not model.found.communicating for model in cases) >= 10
    assert sum(model.found.mixing_time < np.inf for model in cases) >= 20
    assert sum(model.found.span > 1 for model in cases) >= 5


def test_theorem_1():
    for model in map(case, SEEDS):
        for (epsilon, gamma, optimum), policy in product(discounts(model), model.policies):
            lost, regret = (optimum - policy.values(gamma)).max(), model.best.gain - policy.gain
            assert regret.max() <= 8 * epsilon + 3 * (1 - gamma) * lost + SLACK
            assert regret.max() <= epsilon + (1 - gamma) * lost + SLACK  # docs/reference/papers.md


def test_lemma_6():
    for model in map(case, SEEDS):
        for gamma, policy in product((0.1, 0.9, 0.999), model.policies):
            scaled = (1 - gamma) * policy.values(gamma)
            assert np.abs(policy.gain - scaled).max() <= np.ptp(scaled) + SLACK


def test_lemmas_7_and_8():
    for model in map(case, SEEDS):
        for _, gamma, optimum in discounts(model):  # As (1 - gamma) H <= epsilon, divide by both.
            assert np.ptp(optimum) <= 4 * model.found.span + SLACK
            assert np.ptp(model.best.values(gamma)) <= 4 * model.found.span + SLACK


def test_lemma_11():
    for model in map(case, SEEDS):
        totals = np.zeros(model.mdp.space.n_states)
        for _ in range(100):
            totals = model.best.rewards + model.best.matrix @ totals
            assert np.ptp(totals) <= 2 * model.found.span + SLACK


def test_the_span_is_at_most_the_diameter_and_eight_mixing_times():
    for model in map(case, SEEDS):
        assert not model.found.mixing_time_is_lower_bound
        assert model.found.span <= min(model.found.diameter, 8 * model.found.mixing_time) + SLACK


@pytest.mark.parametrize("gamma", [0, 0.6, 0.99])
def test_bespokes_sum_of_losses(gamma):
    for model in map(case, SEEDS):
        gaps = sample_terms(model.mdp, Discounted(gamma), epsilon=1).gaps.array
        optimum = np.max([policy.values(gamma) for policy in model.policies], axis=0)
        for policy in model.policies:
            occupancy = np.linalg.inv(np.eye(len(optimum)) - gamma * policy.matrix)
            losses = optimum - policy.values(gamma)
            assert occupancy @ gaps[policy.pairs] == pytest.approx(losses, abs=1e-5)


def test_counterexample_a_policys_gain_need_not_be_constant():
    mdp = MDP.from_rows(
        [(s, "stay", s, 1, s) for s in (0, 1)] + [(s, "move", 1 - s, 1, 0) for s in (0, 1)]
    )
    assert inspect(mdp).communicating
    assert evaluate(mdp, {0: "stay", 1: "stay"}, Average()).values.array == pytest.approx([0, 1])


def test_counterexample_lemma_7_fails_for_the_bias_of_some_gain_optimal_policy():
    """Quitting at once is gain-optimal with bias 0, but lingering earns 100 on the way."""
    mdp = MDP.from_rows(
        [
            ("start", "quit", "end", 1, 0),
            ("start", "linger", "start", 0.99, 1),
            ("start", "linger", "end", 0.01, 1),
            ("end", "stay", "end", 1, 0),
        ]
    )
    quitting = evaluate(mdp, {"start": "quit", "end": "stay"}, Average())
    assert quitting.values.array == pytest.approx(solve(mdp, Average()).values.array, abs=1e-9)
    span, epsilon = max(np.ptp(quitting.bias.array), 1), 0.01
    gamma = 1 - epsilon / span
    assert np.ptp((1 - gamma) * solve(mdp, Discounted(gamma)).values.array) > 4 * epsilon
    assert inspect(mdp).span == pytest.approx(100)


def test_counterexample_a_gain_optimal_policy_can_have_a_span_above_the_diameter():
    mdp = MDP.from_rows(
        [
            ("out", "hurry", "home", 1, 0),
            ("out", "dawdle", "home", 0.01, 0),
            ("out", "dawdle", "out", 0.99, 0),
            ("home", "stay", "home", 1, 1),
            ("home", "leave", "out", 1, 0),
        ]
    )
    dawdling, found = evaluate(mdp, {"out": "dawdle", "home": "stay"}, Average()), inspect(mdp)
    assert dawdling.values.array == pytest.approx([1, 1])
    assert np.ptp(dawdling.bias.array) == pytest.approx(100)
    assert (found.span, found.diameter) == pytest.approx((1, 1))
