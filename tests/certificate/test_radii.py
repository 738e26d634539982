"""The first link: the balls hold the truth, over whole sample paths."""

import numpy as np
import pytest
from scipy.special import gammaln, rel_entr
from scipy.stats import gamma

from certimdp.certificate.sets import confidence
from certimdp.certificate.sets.radii import all_functions_ball, one_function_radius, shared_budget

STEPS = np.diff(np.unique(np.geomspace(1, 20_000, 200).astype(int)), prepend=0)


def paths(chances, count):
    """Counts by path, time and outcome."""
    return np.random.default_rng(0).multinomial(STEPS, chances, (count, len(STEPS))).cumsum(axis=1)


@pytest.mark.parametrize("chances", [[0.5, 0.5], [0.6, 0.3, 0.09, 0.009, 0.001], [0.05] * 20])
def test_the_all_functions_ball_holds_the_truth_and_half_of_it_does_not(chances):
    delta, count = 0.02, 600
    counts = paths(chances, count).reshape(-1, len(chances))
    rows, outcomes = np.nonzero(counts)
    indptr = np.searchsorted(rows, np.arange(len(counts) + 1))
    centre, radius = all_functions_ball(indptr, counts[rows, outcomes], -np.log(delta))
    distance = np.bincount(rows, rel_entr(centre, np.array(chances)[outcomes]))
    worst = (distance / radius).reshape(count, -1).max(axis=1)
    assert (worst > 1).mean() <= delta < (worst > 0.5).mean()


@pytest.mark.parametrize("chance", [0.5, 0.2])
def test_the_one_function_ball_covers_a_mean_and_half_of_it_does_not(chance):
    delta, calls = 0.002, STEPS.cumsum()
    seen = paths([chance, 1 - chance], 10_000)[:, :, 0] / calls
    distance = (rel_entr(seen, chance) + rel_entr(1 - seen, 1 - chance)) * (seen < chance)
    worst = (distance / one_function_radius(calls, -np.log(delta))).max(axis=1)
    assert (worst > 1).mean() <= delta < (worst > 0.5).mean()


@pytest.mark.parametrize("calls", [1, 2, 10, 1000, 10**6])
def test_the_one_function_radius_pays_for_the_worst_sequence_of_bets(calls):
    wins = np.arange(calls + 1)
    best = rel_entr(wins, calls) + rel_entr(calls - wins, calls)
    mixture = gammaln(wins + 0.5) + gammaln(calls - wins + 0.5) - gammaln(calls + 1) - np.log(np.pi)
    regret = (best - mixture).max()
    paid = one_function_radius(np.array([calls]), 0.0)[0] * calls
    assert regret <= paid <= regret + 0.25


@pytest.mark.parametrize("seed", range(20))
def test_every_distribution_outside_the_ball_is_refuted_by_an_urn(seed):
    rng, nats = np.random.default_rng(seed), 5.0
    counts = 1 + rng.multinomial(int(10 ** rng.uniform(1, 5)), rng.dirichlet(np.ones(1 + seed % 6)))
    centre, [radius] = all_functions_ball(np.array([0, len(counts)]), counts, nats)
    candidates = rng.dirichlet(np.append(centre / radius / 8 + 0.5, 0.2), 4000)[:, :-1]
    outside = candidates[rel_entr(centre, candidates).sum(axis=1) > radius]
    evidence = np.full(len(outside), -np.inf)
    for number in range(8):
        urn = 16.0**number / 2
        rising = gammaln(urn * outside + counts) - gammaln(urn * outside) - counts * np.log(outside)
        wealth = rising.sum(axis=1) - gammaln(urn + counts.sum()) + gammaln(urn)
        evidence = np.maximum(evidence, wealth + np.log(0.25 * 0.75**number))
    assert len(outside) > 0
    assert evidence.min() >= nats - 1e-6


def test_the_radius_stays_accurate_at_the_largest_counts():
    shares = np.array([0.5, 0.3, 0.2])
    nats = [
        all_functions_ball(np.array([0, 3]), (shares * calls).astype(np.int64), 10.0)[1][0] * calls
        for calls in 16.0 ** np.arange(5, 16)
    ]
    # Sixteen times the calls moves to the next urn, which costs ln(4/3) more.
    assert np.diff(nats) == pytest.approx(np.log(4 / 3), rel=0.25)


def test_the_shares_of_delta_sum_to_one():
    names = "OUTCOMES_ALL", "OUTCOMES_ONE", "POLICIES", "SUCCESSORS_ALL", "SUCCESSORS_ONE"
    total = sum(getattr(confidence, name) for name in names) + 2 * confidence.REWARD_SIDE
    assert total == pytest.approx(1)


@pytest.mark.parametrize("states", [1, 5, 100])
@pytest.mark.parametrize("nats", [3.0, 30.0, 300.0])
def test_the_shared_budget_is_a_quantile_of_a_sum_of_exponentials(states, nats):
    exact = states * np.log(2) + gamma(states).isf(np.exp(-nats))
    assert exact <= shared_budget(states, nats) <= 1.1 * exact + 3
