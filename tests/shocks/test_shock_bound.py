"""The bound against a search of the region, in which every member is solved exactly."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import optimize, special
from shock_cases import (
    CRITERIA,
    history,
    inside,
    observed,
    on_the_edge,
    poisson,
    random_shocks,
    shop,
)

import certimdp as cm
from certimdp.certificate.certificate import MovingWitness
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.region import Region
from certimdp.certificate.shocks.step import Step
from certimdp.certificate.shocks.table import RuleTable
from certimdp.checker.shock_step import Steps
from certimdp.samples.draws import draws_in, tally_of


def search(result, rng, members):
    """The largest loss that is found, after checking the intervals at every member."""
    samples, criterion, worst = result.samples, result.criterion, 0.0
    region = Region.of(draws_in(samples.problem, samples.tally), result.delta)
    for _ in range(members):
        model = samples.problem.rule.model(samples.space, on_the_edge(region, rng))
        best = cm.solve(model, criterion).values.array
        own = cm.evaluate(model, result.policy, criterion).values.array
        for values, bounds in (own, result.value_bounds), (best, result.best_bounds):
            assert (bounds.array[:, 0] - 1e-7 <= values).all()
            assert (values <= bounds.array[:, 1] + 1e-7).all()
        loss, start = criterion.sign * (best - own), result.task.start
        worst = max(worst, loss.max() if start is None else start @ loss)
    return worst


@pytest.mark.parametrize(("criterion", "keys"), list(product(CRITERIA, [1, 3])))
def test_no_member_of_the_region_passes_the_bounds(criterion, keys):
    for seed, draws in enumerate([20, 300, 5000]):
        rng = np.random.default_rng(seed)
        episodic = seed == 1 and not isinstance(criterion, cm.Average)
        episodic |= isinstance(criterion, cm.Total)
        shocks = random_shocks(rng, episodic, keys)
        policy = dict.fromkeys(shocks.states, 0) if seed == 2 else None
        start = {0: 0.3, 2: 0.7} if seed == 1 else None
        result = cm.certify(observed(shocks, rng, draws), criterion, policy=policy, start=start)
        assert search(cm.verify(result), rng, 8) <= result.loss_bound + 1e-7


@pytest.mark.parametrize("criterion", CRITERIA[:3])
def test_the_search_comes_so_close_that_a_smaller_bound_would_fail(criterion):
    store = shop(4)
    policy = dict.fromkeys(store.states, 0) | {0: 3}
    result = cm.certify(store.observe(history(2000, size=4)), criterion, policy=policy)
    assert 0.85 * result.loss_bound < search(result, np.random.default_rng(0), 100)
    assert search(result, np.random.default_rng(1), 30) <= result.loss_bound


def test_the_shop_is_covered_where_the_best_policy_is_in_doubt():
    result = cm.certify(shop().observe(history(300)), cm.Average())
    assert 0.1 * result.loss_bound < search(result, np.random.default_rng(0), 150)
    assert search(result, np.random.default_rng(1), 30) <= result.loss_bound


@pytest.mark.parametrize(("keys", "kept"), [(1, 4), (1, 2), (1, 1), (2, 3), (3, 2)])
def test_one_step_of_any_moving_values_stays_below_its_excess(keys, kept):
    rng, size, values = np.random.default_rng(kept), 5, 5
    draws = rng.poisson(rng.choice([0, 0.5, 8, 40], (keys, values))) + 3 * (np.arange(values) == 2)
    region, owners = Region.of(draws, 0.3), rng.integers(keys, size=kept)
    features = Features(region, owners, np.linalg.qr(rng.normal(size=(values, values)))[0][:kept])
    state_of = np.repeat(np.arange(size), 8)
    shape = len(state_of), values
    pair_keys = rng.integers(keys, size=len(state_of))
    table = RuleTable(size, state_of, pair_keys, rng.integers(size, size=shape), rng.random(shape))
    members = [on_the_edge(region, rng) for _ in range(150)]
    for level, slope, curve in np.eye(3):  # One order at a time, so that none hides another.
        scales = np.r_[level, [slope] * kept, [curve] * kept**2]
        ahead, here = rng.normal(size=(2, size, len(scales))) * scales
        part = replace(table, rewards=level * table.rewards)
        excess = Step(features, ahead).excess(part, here)
        for q in members:
            z = (q - region.centres) / region.scales
            assert (np.linalg.norm(z, axis=1) <= 1).all()
            x = (features.directions * z[owners]).sum(axis=1)
            powers = np.r_[1, x, np.outer(x, x).ravel()]
            returns = (q[pair_keys] * (part.rewards + (ahead @ powers)[table.successors])).sum(1)
            assert (returns - (here @ powers)[state_of] <= excess).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_largest_mean_is_that_of_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    region = Region.of(np.array([[0, 40, 1, 90, 25, 0, 0]]), 0.05)
    values = rng.normal(size=7) + 6 * (np.arange(7) == 6) * (seed % 2)
    centre, tails = region.centres[0], region.tails[0]
    limits = [
        {"type": "eq", "fun": lambda q: q.sum() - 1},
        {"type": "ineq", "fun": lambda q: region.radii[0] - special.rel_entr(centre, q).sum()},
        {"type": "ineq", "fun": lambda q: region.caps[0] - q[tails].sum()},
    ]
    found = optimize.minimize(
        lambda q: -q @ values, centre, bounds=[(1e-12, 1)] * 7, constraints=limits, tol=1e-12
    )
    assert region.largest(np.zeros(1, int), values[None]) == pytest.approx(-found.fun, abs=1e-6)


def test_the_region_holds_the_truth_at_every_size_at_once():
    rng, truth, misses = np.random.default_rng(0), np.array([0.02, 0.5, 0.4, 0.05, 0.03]), 0
    for _ in range(100):
        draws = rng.multinomial(10, truth, 30).cumsum(axis=0)
        regions = Region.of(draws, 0.5 * len(draws))  # So that each row has a delta of 0.5.
        misses += not all(inside(regions, row, truth) for row in range(len(draws)))
    assert misses <= 50


def test_the_bound_falls_as_fast_as_the_draws_grow():
    store, criterion = shop(), cm.Average()
    results = [cm.certify(store.observe(history(n)), criterion) for n in (500, 50_000)]
    assert results[1].loss_bound < results[0].loss_bound / 100
    low, high = results[1].best_bounds[0]
    assert low < cm.solve(store.model(poisson()), criterion).values[0] < high < low + 0.5


@pytest.mark.parametrize("field", ["loss_bound", "value_bounds", "witness", "directions", "proof"])
def test_the_checker_refuses_more_than_is_proved(field):
    result = cm.certify(shop().observe(history(500)), cm.Discounted(0.9))
    certificate, witness = result.certificate, result.certificate.witness
    changes = {
        "loss_bound": {"loss_bound": certificate.loss_bound * 0.9999},
        "value_bounds": {"value_bounds": certificate.value_bounds + np.array([1e-3, 0])},
        "witness": {"witness": replace(witness, upper=witness.upper * 0.99)},
        "directions": {"witness": replace(witness, directions=witness.directions * 1.1)},
        "proof": {"proof": "ongoing-1"},
    }
    with pytest.raises(cm.CertimdpError, match=r"support only|orthonormal|draws of a shock"):
        cm.verify(replace(result, certificate=replace(certificate, **changes[field])))


def bets(wealth, stake, toss):
    """Not to bet is a free loop, and ruin is one with no way out."""
    return min(max(wealth + stake * (2 * toss - 1), 0), 6) if wealth else 0, 0


@pytest.mark.parametrize("criterion", [cm.Reachability(6), cm.Reachability(6, avoid=0)])
def test_free_loops_leave_a_chance_its_moving_witness(criterion):
    game = cm.Shocks(bets, values=[0, 1], states=range(7), actions=range(3))
    tosses = np.random.default_rng(0).random(4000) < 0.5
    result = cm.verify(cm.certify(game.observe(tosses), criterion, start=2))
    found = search(result, np.random.default_rng(0), 20)
    assert 0.5 * result.loss_bound < found <= result.loss_bound
    assert result.loss_bound < 0.4 * np.ptp(result.best_bounds[2])
    assert result.value_bounds[0] == pytest.approx((0, 0), abs=1e-9)


def test_a_step_that_ends_in_the_target_has_reached_it():
    def rule(state, action, toss):
        return "goal" if toss else "nowhere", 0, True

    game = cm.Shocks(rule, values=[0, 1], states=["play", "goal"], actions=[0], episodic=True)
    result = cm.verify(cm.certify(game.observe(history(900, size=1)), cm.Reachability("goal")))
    low, high = result.best_bounds["play"]
    assert low < 1 - np.exp(-2) < high < low + 0.15


def test_an_endless_total_stalls_and_a_false_range_is_refused():
    def rule(state, action, toss):
        return state, 1, toss == 2

    game = cm.Shocks(rule, values=range(3), states=[0], actions=[0, 1], episodic=True)
    result = cm.learn(game.simulator(lambda rng: 0), cm.Total(), epsilon=1)
    assert (cm.verify(result).status, result.loss_bound) == ("stalled", np.inf)
    assert "can go on for ever" in result.message
    samples = game.observe(np.random.default_rng(0).integers(3, size=900))
    assert cm.verify(cm.certify(samples, cm.Total(return_range=(0, 3.2)))).best_bounds[0][1] < 3.21
    with pytest.raises(cm.CertimdpError, match="outside return_range"):
        cm.certify(samples, cm.Total(return_range=(0, 2)))


@pytest.mark.parametrize("criterion", CRITERIA[2:5])
def test_the_checker_refuses_a_smaller_bound_under_every_criterion(criterion):
    rng = np.random.default_rng(1)
    samples = observed(random_shocks(rng, episodic=True), rng, 2000)
    result = cm.certify(samples, criterion, policy=dict.fromkeys(range(4), 0))
    lowered = result.certificate.witness.upper.copy()
    lowered[..., 0, 0] -= 1e-3
    for changes in (
        {"loss_bound": result.loss_bound * 0.9999},
        {"witness": replace(result.certificate.witness, upper=lowered)},
    ):
        with pytest.raises(cm.CertimdpError, match="support"):
            cm.verify(replace(result, certificate=replace(result.certificate, **changes)))


def test_a_curve_over_several_keys_is_bounded_when_all_of_them_move():
    region = Region.of(np.full((3, 2), 5000), 0.05)
    features = Features(region, np.arange(3), np.tile([0.5**0.5, -(0.5**0.5)], (3, 1)))
    lengths = [features.linear(row[None])[0] for row in np.eye(3)]
    most = features.largest(np.r_[np.zeros(4), np.eye(3).ravel()][None])[0]
    assert np.square(lengths).sum() <= most <= 3


def test_separate_classes_stall_with_advice_that_shocks_can_take():
    apart = cm.Shocks(lambda s, a, w: (s, s + w * a), values=[0, 1], states=[0, 1], actions=[0, 1])
    result = cm.certify(apart.observe(history(100, size=1)), cm.Average())
    assert "look cut off from the best average reward: [0]. For Shocks" in result.message
    assert search(cm.verify(result), np.random.default_rng(0), 3) <= result.loss_bound


def test_each_state_may_take_the_smaller_of_its_two_bounds():
    def rule(state, action, toss):
        """From 0 the target is likely and the choice idle. From 1 it is sure, after a long wait."""
        return [3 - toss, 1 + 2 * (toss * action), 2, 3][state], 0

    game = cm.Shocks(rule, values=[0, 1], states=range(4), actions=[0, 1])
    result = cm.certify(game.observe(history(3000, mean=0.1, size=1)), cm.Reachability(3))
    assert cm.verify(result).loss_bound < 1e-8 < np.ptp(result.value_bounds[0])


def test_a_feature_that_is_always_zero_cannot_forge_a_bound_from_rounding():
    rng, store = np.random.default_rng(0), shop(4)
    draws = rng.multinomial(10**9, poisson(size=4))[None]
    samples = cm.Samples(store.problem, tally_of(store.problem, draws))
    result = cm.certify(samples, cm.Average(), policy=dict.fromkeys(store.states, 0))
    scales = Region.of(draws, result.delta).scales
    features = {"keys": np.zeros(1, int), "directions": scales / np.linalg.norm(scales)}
    for _ in range(20):
        terms = np.zeros((3, 6, 3))
        terms[:, -1, 1] = 1e18 * rng.normal(size=3)
        rows = dict(zip(("upper", "lower", "policy_upper"), terms, strict=True))
        witness = replace(result.certificate.witness, **features, **rows)
        forged = replace(result.certificate, loss_bound=1.0, witness=witness)
        with pytest.raises(cm.CertimdpError, match="The loss bound is stated as"):
            cm.verify(replace(result, certificate=forged))


@pytest.mark.parametrize("seed", range(6))
@np.errstate(all="ignore")  # As the checker is run.
def test_the_checker_bounds_one_step_of_any_witness(seed):
    rng = np.random.default_rng(seed)
    keys, kept = 1 + seed % 3, rng.integers(1, 5)
    rule = random_shocks(rng, keys=keys, actions=6).problem
    draws = rng.poisson(rng.choice([0, 1, 30, 3000], (keys, 4)))
    owners, directions = rng.integers(keys, size=kept), np.linalg.qr(rng.normal(size=(4, 4)))[0]
    witness = MovingWitness(owners, directions[:kept], *np.zeros((3, 0)))
    steps = Steps(cm.Samples(rule, tally_of(rule, draws)), 0.3, witness, 1, 0, 1)
    region = Region.of(draws, 0.3)
    members = [on_the_edge(region, rng) for _ in range(60)]
    for level, slope, curve in np.eye(3):
        scales = np.r_[level, [slope] * kept, [curve] * kept**2]
        ahead, here = 100 * rng.normal(size=(2, 4, len(scales))) * scales
        residuals = steps.residuals(np.arange(steps.n_pairs), 1, ahead, here[steps.state_of])
        for q in members:
            x = (directions[:kept] * ((q - region.centres) / region.scales)[owners]).sum(axis=1)
            powers = np.r_[1, x, np.outer(x, x).ravel()]
            returns = q[steps.keys] * (steps.rewards + (ahead @ powers)[steps.successors])
            assert (returns.sum(axis=1) - (here @ powers)[steps.state_of] <= residuals).all()
