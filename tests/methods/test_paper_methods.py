"""The published methods and the interval baseline, through `learn`."""

from math import ceil, log

import numpy as np
import pytest

import certimdp as cm
from certimdp import examples
from certimdp.learning.comparison import true_loss
from certimdp.methods.interval import Interval
from certimdp.methods.names import method_named, methods_named
from certimdp.methods.papers import bespoke
from certimdp.methods.papers.bespoke_terms import sample_terms
from certimdp.methods.task import Task

RIVER = examples.riverswim().model()
SHOP = examples.inventory(capacity=4).model()  # Uneven action sets and random rewards.
GAME = cm.MDP.from_rows(
    [
        ("in", "stop", None, 1, 5, True),
        ("in", "play", "in", 0.7, 2),
        ("in", "play", None, 0.3, 3, True),
    ]
)
PERIODIC = cm.MDP.from_rows(
    [(s, "slow", (s + 1) % 4, 1, 0.3) for s in range(4)]
    + [(s, "fast", (s + step) % 4, 0.5, float(s == 0)) for s in range(4) for step in (1, 3)]
)


def run(mdp, criterion, method, epsilon, **options):
    result = cm.learn(mdp.simulator(), criterion, epsilon=epsilon, method=method, seed=1, **options)
    loss = true_loss(result, cm.solve(mdp, criterion))
    assert loss <= result.loss_bound
    return result, loss


def assert_theorem_1(mdp, result):
    best, episodes = cm.solve(mdp, result.criterion).values.array, result.details.episodes
    for episode in episodes:
        own = cm.evaluate(mdp, episode.policy, result.criterion).values.array
        assert np.abs(best - episode.values.array).max() <= episode.accuracy
        assert np.abs(best - own).max() <= 2 * episode.accuracy
        assert episode.objective <= episode.accuracy
        assert (episode.allocation.array <= result.samples.counts).all()
    assert result.epsilon / 4 < episodes[-1].accuracy <= result.epsilon / 2
    assert result.policy == episodes[-1].policy
    assert result.details.guaranteed


def test_bespoke_has_the_published_warm_up(shared):
    mdp = cm.read_mdp(shared / "suite" / "klbts-5x10.csv")
    result, _ = run(mdp, cm.Discounted(0.7), cm.Bespoke(), 0.11, delta=0.1)
    assert f"{result.details.warm_up:.2e}" == "9.56e+09"
    assert_theorem_1(mdp, result)


@pytest.mark.parametrize(
    ("mdp", "criterion", "epsilon"),
    [
        (examples.garnet().model(), cm.Discounted(0.9), 0.1),
        (RIVER, cm.Discounted(0.7), 1e-5),
        (SHOP, cm.Discounted(0.8, minimize=True), 0.01),
        (SHOP, cm.Discounted(0), 0.5),
        (GAME, cm.Discounted(0.9), 0.01),
    ],
)
def test_bespoke_meets_its_theorem_in_every_episode(mdp, criterion, epsilon):
    assert_theorem_1(mdp, run(mdp, criterion, cm.Bespoke(), epsilon)[0])


def test_bespoke_samples_past_its_warm_up_where_the_best_policy_goes():
    result, _ = run(RIVER, cm.Discounted(0.7), cm.Bespoke(), 1e-5)
    counts, warm_up = result.samples.counts, result.details.warm_up // 12
    assert counts[RIVER.space.pair(5, "right")] > 100 * counts[RIVER.space.pair(5, "left")]
    allocations = [episode.allocation.array for episode in result.details.episodes]
    assert (counts == np.max(allocations, axis=0).clip(warm_up)).all()


def test_skipping_hopeless_doublings_changes_nothing(monkeypatch):
    def sizes():
        result, _ = run(SHOP, cm.Discounted(0.5), cm.Bespoke(), 10)
        return [episode.n_max for episode in result.details.episodes]

    skipping = sizes()
    monkeypatch.setattr(bespoke.Widths, "floor", lambda *_: 0)
    assert sizes() == skipping


def test_bespoke_sees_the_variance_of_continuous_rewards():
    def step(state, spread, size, rng):
        return np.zeros(size, int), 0.5 + spread * (rng.random(size) - 0.5)

    arms = cm.Simulator(step, states=[0], actions=[0.01, 1.0], reward_range=(0, 1), batch=True)
    result = cm.learn(arms, cm.Discounted(0), epsilon=0.02, method=cm.Bespoke(), seed=0)
    last = result.details.episodes[-1]
    level, calls = log(16 * 2 * last.n_max**2 / 0.05), last.allocation[0, 1.0]
    width = np.sqrt(2 * level / 12 / calls) + 7 * level / (3 * (calls - 1))
    assert width + 4 * last.accuracy / 625 == pytest.approx(last.objective, rel=0.02)


def test_bespoke_cut_short_keeps_its_last_policy_and_resumes(tmp_path):
    criterion, method = cm.Discounted(0.7), cm.Bespoke()
    whole, _ = run(RIVER, criterion, method, 1e-5)
    budget = 3 * whole.details.warm_up
    cut, _ = run(RIVER, criterion, method, 1e-5, budget=budget, run_dir=tmp_path)
    assert cut.calls == budget
    assert 0 < len(cut.details.episodes) < len(whole.details.episodes)
    assert cut.details.reason.endswith("the run ended early.")
    assert_theorem_1(RIVER, run(RIVER, criterion, method, 1e-5, run_dir=tmp_path)[0])


def test_theorem_2s_terms_by_hand():
    mdp = cm.MDP.from_rows(
        [(0, "sure", 0, 1, 3), (0, "coin", 0, 0.5, 0), (0, "coin", 1, 0.5, 4), (1, "rest", 1, 1, 0)]
    )
    terms = sample_terms(mdp, cm.Discounted(0.5), epsilon=0.4)  # V* = (6, 0); the range is 4.
    coin, variance = (0, "coin"), (4 + 9 / 4) / 16
    assert (terms.gaps[coin], terms.gaps[0, "sure"]) == pytest.approx((2.5, 0))
    assert (terms.reward_variance[coin], terms.value_variance[coin]) == pytest.approx((4, 9))
    assert terms.to_rule_out[coin] == pytest.approx(variance / 0.625**2 + 2 / 0.625)
    assert terms.to_estimate[coin] == pytest.approx(4 * (variance * 100 + 10))
    assert (terms.worst_case, terms.calls[0, "sure"]) == pytest.approx((800, 40 + 4))


def test_perturbed_planning_draws_the_stated_calls():
    result, loss = run(RIVER, cm.Discounted(0.9), cm.PerturbedPlanning(), 0.1)
    calls = ceil(5184 * log(3 * 12 / (0.1**2 * 0.1 * 0.05)) / (0.1**3 * 0.1**2))
    assert (result.samples.counts == calls).all()
    assert 0.1 * 0.1 / (2 * 12**5) <= result.details.perturbation * (1 + 1e-9) <= 0.1 * 0.1 / 2
    assert result.details.guaranteed
    assert loss == 0


def test_the_perturbation_breaks_ties_by_the_seed():
    tied = cm.MDP.from_rows([(0, action, 0, 1, 1) for action in range(40)]).simulator()
    method, criterion = cm.PerturbedPlanning(), cm.Discounted(0.5)
    chosen = [
        cm.learn(tied, criterion, epsilon=0.1, method=method, seed=seed).policy[0]
        for seed in (0, 0, 1, 2, 3)
    ]
    assert chosen[0] == chosen[1]
    assert len(set(chosen)) > 2


@pytest.mark.parametrize("mdp", [SHOP, GAME])
@pytest.mark.parametrize("criterion", [cm.Discounted(0), cm.Discounted(0.9, minimize=True)])
def test_perturbed_planning_claims_nothing_under_random_rewards(mdp, criterion):
    result, loss = run(mdp, criterion, cm.PerturbedPlanning(), 0.1, start=mdp.states[0])
    assert loss <= 0.1
    assert not result.details.guaranteed
    assert "known rewards" in result.details.reason


@pytest.mark.parametrize("oracle", [cm.PerturbedPlanning(), cm.Bespoke(), cm.Adaptive()])
@pytest.mark.parametrize("mdp", [RIVER, PERIODIC, examples.hard().model()])
def test_the_reduction_is_epsilon_good(mdp, oracle):
    span, epsilon = cm.inspect(mdp).span, 1 / 32
    result, loss = run(mdp, cm.Average(), cm.Reduction(span=span, oracle=oracle), epsilon)
    assert loss <= epsilon
    assert result.details.guaranteed
    assert result.details.discount == pytest.approx(1 - epsilon / (12 * max(span, 1)))
    assert result.details.discounted_epsilon == max(span, 1)


@pytest.mark.parametrize("oracle", [cm.PerturbedPlanning(), cm.Bespoke()])
def test_rewards_in_other_units_need_the_same_calls(oracle):
    river = examples.riverswim()
    costs = cm.MDP.from_rows(
        (state, action, successor, chance, 1000 - 64 * reward)
        for state, action in map(RIVER.space.labels, range(12))
        for successor, chance, reward in river.outcomes(state, action)
    )
    plain, _ = run(RIVER, cm.Average(), cm.Reduction(8, oracle), 0.25)
    scaled, _ = run(costs, cm.Average(minimize=True), cm.Reduction(8 * 64, oracle), 16)
    assert (scaled.calls, scaled.policy) == (plain.calls, dict(plain.policy))


@pytest.mark.parametrize("kind", [cm.Bespoke, cm.PerturbedPlanning])
def test_scaled_constants_keep_the_certificate_and_drop_the_claim(kind):
    task, simulator = Task(cm.Discounted(0.7), 0.1), examples.riverswim().simulator()
    method = kind(scale=1e-5)
    result = cm.learn(simulator, task.criterion, epsilon=0.1, method=method, seed=0)
    need = kind().need(task, simulator.problem)
    assert method.need(task, simulator.problem) == pytest.approx(need * 1e-5, rel=0.01)
    assert not result.details.guaranteed
    assert "scaled by 1e-05" in result.details.reason
    assert true_loss(result, cm.solve(RIVER, task.criterion)) <= result.loss_bound < 1


@pytest.mark.parametrize(
    ("method", "criterion"),
    [
        (cm.Bespoke(), cm.Discounted(0.99)),
        (cm.PerturbedPlanning(), cm.Discounted(0.99)),
        (cm.Reduction(span=7), cm.Average()),
    ],
)
def test_an_unaffordable_need_is_refused_with_the_ways_forward(method, criterion):
    simulator = examples.riverswim().simulator()
    with pytest.raises(cm.CertimdpError, match=r"needs .* over the budget.*Adaptive.*scale="):
        cm.learn(simulator, criterion, epsilon=0.01, budget=10**6, method=method)
    with pytest.raises(cm.CertimdpError, match=r"needs .* (days|years).*Adaptive.*scale="):
        cm.learn(simulator, criterion, epsilon=0.01, method=method)
    with pytest.raises(cm.CertimdpError, match="more than can be counted"):
        cm.learn(
            RIVER.simulator(),
            cm.Discounted(1 - 1e-8),
            epsilon=1,
            method=getattr(method, "oracle", method),
        )


def test_a_later_episode_that_cannot_be_counted_ends_the_run_in_the_open():
    coins = cm.MDP.from_rows([(0, coin, 0, 0.5, side) for coin in "ab" for side in (0, 1)])
    result, _ = run(coins, cm.Discounted(0), cm.Bespoke(), 1e-12)
    assert (result.status, result.details.guaranteed) == ("stalled", False)
    assert "more than can be counted" in result.message
    assert result.samples.counts.min() > 1e18


def test_a_later_episode_that_would_take_days_is_refused():
    def step(state, action, rng):
        return 0, float(rng.random() < 0.5)

    coins = cm.Simulator(step, states=[0], actions="ab", reward_range=(0, 1))
    greedy = cm.Bespoke(scale=1e12)  # At discount 0 the warm-up is two calls a pair.
    result = cm.learn(coins, cm.Discounted(0), epsilon=0.01, method=greedy, seed=0)
    assert result.status == "stalled"
    assert "Ways forward" in result.message


@pytest.mark.parametrize(
    ("method", "criterion", "options", "message"),
    [
        (cm.Bespoke(), cm.Average(), {"epsilon": 1}, r"Reduction\(span=H, oracle=Bespoke\(\)\)"),
        (cm.PerturbedPlanning(), cm.Discounted(0.5), {"budget": 9}, "needs an epsilon"),
        (cm.Reduction(2), cm.Discounted(0.5), {"epsilon": 1}, "is for average reward"),
        (cm.Reduction(1e9), cm.Average(), {"epsilon": 0.1}, "needs a discount above"),
        (Interval(2), cm.Average(), {"epsilon": 0.1}, "action 'right', there are too many"),
    ],
)
def test_a_task_that_a_method_cannot_do_is_named(method, criterion, options, message):
    with pytest.raises(cm.CertimdpError, match=message):
        cm.learn(RIVER.simulator(), criterion, method=method, seed=0, **options)


@pytest.mark.parametrize(
    ("mdp", "criterion", "support"),
    [(RIVER, cm.Average(), 3), (SHOP, cm.Discounted(0.5), 5), (GAME, cm.Discounted(0.9), 2)],
)
def test_the_interval_method_stops_by_its_own_bound(mdp, criterion, support):
    result, loss = run(mdp, criterion, Interval(support), 0.1)
    assert loss <= 0.09 < result.details.bound <= 0.1
    assert np.ptp(result.samples.counts) == 0


def test_the_interval_methods_ball_covers_whole_sample_paths():
    calls = np.arange(1, 2001)
    share = np.random.default_rng(0).binomial(1, 0.3, (500, 2000)).cumsum(axis=1) / calls
    share = share.clip(1e-12, 1 - 1e-12)
    divergence = share * np.log(share / 0.3) + (1 - share) * np.log((1 - share) / 0.7)
    radius = Interval(2).radius(calls, log(1 / 0.5))
    assert (divergence > radius).any(axis=1).mean() < 0.5 < (divergence > radius / 5).any(1).mean()


def test_methods_by_name_take_the_settings_that_apply():
    methods = methods_named(["uniform", "reduction"], span=3, oracle="bespoke", scale=0.1)
    assert methods == {"uniform": cm.Uniform(), "reduction": cm.Reduction(3, cm.Bespoke(0.1))}
    for name, settings, message in [
        ("best", {}, "The methods are adaptive, uniform"),
        ("reduction", {"span": None}, "needs --span"),
        ("reduction", {"span": -1}, "span must be a finite number from 0 up"),
        ("adaptive", {"scale": 0.5}, "--scale has no effect on adaptive"),
        ("bespoke", {"scale": 0}, "scale must be a finite number above 0"),
    ]:
        with pytest.raises(cm.CertimdpError, match=message):
            method_named(name, **settings)
