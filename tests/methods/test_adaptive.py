"""The default learner, end to end, against the exact model."""

import numpy as np
import pytest

import certimdp as cm
from certimdp.samples.tally import Tally

GARNET = cm.examples.garnet(states=8, actions=3, branching=3).model()
PERIODIC = [(0, 0, 1, 1, 1), (0, 1, 1, 1, 0.5), (1, 0, 2, 1, 0), (1, 1, 2, 1, -1), (2, 0, 0, 1, -1)]
TWINS = [(s, a, t, 0.5, t) for s in (0, 1) for a in (0, 1) for t in (0, 1)]
LOOPS = [(s, a, s if a else 1 - s, 1, a) for s in (0, 1) for a in (0, 1)]
SPLIT = [(0, 0, 1, 1, 5), (0, 1, 2, 1, 0), (1, 0, 1, 1, 1), (2, 0, 2, 1, 2)]


def rare(chance, usual, surprise):
    """One state, with a sure 0.5 and a gamble."""
    gamble = [(0, "gamble", 0, 1 - chance, usual), (0, "gamble", 0, chance, surprise)]
    return cm.MDP.from_rows([(0, "sure", 0, 1, 0.5), *gamble])


def rescaled(origin, width):
    rows = GARNET.outcomes
    pairs = np.arange(GARNET.space.n_pairs).repeat(np.diff(rows.indptr))
    rewards = origin + width * GARNET.outcome_rewards
    return cm.MDP.from_entries(GARNET.space, pairs, rows.successors, rows.probabilities, rewards)


def true_loss(model, result):
    """The policy's loss, less the solver's own error. It checks the value intervals too."""
    best, own = (
        cm.solve(model, result.criterion),
        cm.evaluate(model, result.policy, result.criterion),
    )
    low, high = result.value_bounds.array.T
    assert (low <= own.values.array + own.error_bound).all()
    assert (high >= own.values.array - own.error_bound).all()
    losses = result.criterion.sign * (best.values.array - own.values.array)
    loss = losses.max() if result.task.start is None else losses @ result.task.start
    return loss - best.error_bound - own.error_bound


def learned(model, criterion, seed=0, **options):
    result = cm.learn(model.simulator(), criterion, seed=seed, progress=False, **options)
    assert true_loss(model, result) <= result.loss_bound
    cm.verify(result)
    return result


TRAPS = {
    "periodic": (cm.MDP.from_rows(PERIODIC), cm.Average(), 0.01),
    "exact ties": (cm.MDP.from_rows(TWINS), cm.Discounted(0.9), 0.01),
    "tied loops": (cm.MDP.from_rows(LOOPS), cm.Average(), 1e-3),
    "separate classes": (cm.MDP.from_rows(SPLIT), cm.Discounted(0.999999), 10),
    "long horizon": (GARNET, cm.Discounted(0.999999), 1000),
    "no horizon": (GARNET, cm.Discounted(0), 0.01),
    "costs": (GARNET, cm.Average(minimize=True), 0.01),
    "near 1e9": (rescaled(1e9, 1), cm.Discounted(0.9), 0.05),
    "up to 1e9": (rescaled(0, 1e9), cm.Average(), 1e7),
    "near 1e-9": (rescaled(0, 1e-9), cm.Discounted(0.9), 5e-11),
    "constant": (rescaled(3, 0), cm.Discounted(0.9), 1e-9),
    "one pair": (cm.MDP.from_rows([(0, 0, 0, 0.5, 0), (0, 0, 0, 0.5, 1)]), cm.Average(), 1e-9),
}


@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()], ids=repr)
@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_is_certified_truly(name, method):
    model, criterion, epsilon = TRAPS[name]
    result = learned(model, criterion, epsilon=epsilon, method=method)
    assert result.certified
    assert len(result.history) < 100


@pytest.mark.parametrize("criterion", [cm.Discounted(0.5), cm.Average()], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_a_rare_catastrophe_and_a_rare_jackpot_are_found(criterion, seed):
    assert learned(rare(1e-4, 1, -1e4), criterion, seed, epsilon=0.2).policy[0] == "sure"
    assert learned(rare(1e-4, 0, 1e4), criterion, seed, epsilon=0.2).policy[0] == "gamble"


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_holds_on_random_problems_at_any_budget(seed):
    rng = np.random.default_rng(seed)
    size, episodic = int(rng.integers(2, 9)), seed % 3 == 0
    rows = [
        (state, action, rng.integers(size), chance, rng.normal(), episodic and rng.random() < 0.1)
        for state in range(size)
        for action in range(rng.integers(1, 4))
        for chance in rng.dirichlet(np.full(3, 0.5))
    ]
    criterion = cm.Average() if seed % 3 == 1 else cm.Discounted(0.9, minimize=seed % 2 == 0)
    budget, start = int(10 ** rng.uniform(0, 6)), {0: 0.5, 1: 0.5} if seed % 4 == 0 else None
    result = learned(cm.MDP.from_rows(rows), criterion, seed, budget=budget, start=start)
    assert result.calls <= budget


def test_separate_gains_stall_and_the_states_are_named():
    result = learned(cm.MDP.from_rows(SPLIT), cm.Average(), epsilon=0.1)
    assert result.status == "stalled"
    assert "cut off from the best average reward: [1]" in result.message
    assert "discount" in result.message
    assert "reward: [1]" in cm.certify(result.samples, cm.Average()).message


def test_an_epsilon_below_rounding_stalls():
    result = learned(cm.MDP.from_rows(TWINS), cm.Discounted(0.9), epsilon=1e-14)
    assert result.status == "stalled"
    assert not result.certified


def test_adapting_saves_calls_and_the_forecast_is_near():
    model, criterion = cm.examples.machine().model(), cm.Discounted(0.99)
    result = learned(model, criterion, epsilon=1)
    assert result.calls < learned(model, criterion, epsilon=1, method=cm.Uniform()).calls / 3
    early = next(round for round in result.history if round.calls >= result.calls / 10)
    assert 1 / 3 < early.forecast / result.calls < 3


def test_a_model_too_large_for_dense_matrices_is_certified_by_the_bracket():
    model = cm.examples.garnet(states=4200, actions=2, branching=3).model()
    result = learned(model, cm.Discounted(0.8), epsilon=0.5)
    assert result.certified
    assert result.certificate.witness.errors is None


def test_a_declared_reward_saves_the_search_for_a_jackpot():
    rows = [(0, "sure", 0, 1, 0.5), (0, "dull", 0, 1, 0), (1, "rich", 0, 1, 1000)]
    model, criterion, pay = cm.MDP.from_rows(rows), cm.Discounted(0), {r[1]: r[4] for r in rows}
    informed = model.simulator(rewards=lambda _, action: pay[action])
    result = cm.learn(informed, criterion, epsilon=0.1, seed=0, progress=False)
    assert (result.certified, result.policy[0]) == (True, "sure")
    assert result.calls < learned(model, criterion, epsilon=0.1).calls / 100


def test_a_budget_is_spent_on_the_pairs_that_are_not_known():
    known = {(0, "sure"): [(0, 1, 0.5)]}
    simulator = rare(0.5, 0, 1).simulator(known=known)
    result = cm.learn(simulator, cm.Average(), budget=500, seed=0, progress=False)
    assert (result.status, result.samples.counts.tolist()) == ("budget", [0, 500])


def test_a_small_budget_beats_equal_sampling_and_the_estimate_covers_the_loss():
    model, criterion = cm.examples.machine().model(), cm.Discounted(0.99)
    results = {
        method: [learned(model, criterion, seed, budget=6000, method=method) for seed in range(10)]
        for method in (cm.Adaptive(), cm.Uniform())
    }
    adaptive, equal = ([true_loss(model, each) for each in runs] for runs in results.values())
    assert np.mean(adaptive) < np.mean(equal) / 2
    runs = [each for runs in results.values() for each in runs]
    assert np.mean(np.array([each.estimated_loss for each in runs]) >= adaptive + equal) >= 0.85
    assert all(each.estimated_loss < each.loss_bound / 5 for each in runs)


def test_a_rare_catastrophe_fools_the_estimate_and_not_the_bound():
    model = rare(1e-4, 1, -1e4)
    result = learned(model, cm.Average(), budget=200, epsilon=0.1)
    assert result.estimated_loss < 0.1 < true_loss(model, result) <= result.loss_bound
    assert not result.certified


def test_the_users_own_policy_gets_a_bound_just_above_its_loss():
    criterion, policy = cm.Discounted(0.9), dict.fromkeys(range(8), 0)
    samples = learned(GARNET, criterion, budget=10**8, method=cm.Uniform()).samples
    result = cm.certify(samples, criterion, policy=policy)
    assert result.policy == policy
    assert true_loss(GARNET, result) <= result.loss_bound < 1.05 * true_loss(GARNET, result)


@pytest.mark.parametrize("policy", [None, dict.fromkeys(range(8), 0)])
def test_the_suggested_samples_lower_the_bound(policy):
    criterion, rng = cm.Average(), np.random.default_rng(0)
    samples = learned(GARNET, criterion, budget=50_000, method=cm.Uniform()).samples
    before = cm.certify(samples, criterion, policy=policy)
    for pair, calls in before.sample_next.items():
        number = GARNET.space.pair(*pair)
        own = slice(*GARNET.outcomes.indptr[number : number + 2])
        counts = rng.multinomial(calls, GARNET.outcomes.probabilities[own])
        outcomes = GARNET.outcomes.successors[own], GARNET.outcome_rewards[own]
        samples = samples.add(Tally.of(np.full(len(counts), number), *outcomes, counts))
    after = cm.certify(samples, criterion, policy=policy)
    assert after.loss_bound - true_loss(GARNET, after) < 0.9 * (
        before.loss_bound - true_loss(GARNET, before)
    )


def test_actions_may_be_a_dict_by_state():
    declared = {"states": [0, 1], "reward_range": (0, 1)}
    space = cm.problem_of(actions={0: ["a"], 1: ["a", "b"]}, **declared).space
    assert [space.labels(pair) for pair in range(space.n_pairs)] == [(0, "a"), (1, "a"), (1, "b")]
    with pytest.raises(cm.CertimdpError, match="State 1 has no action"):
        cm.problem_of(actions={0: ["a"]}, **declared)


def test_a_pair_never_seen_is_avoided_and_asked_for():
    problem = cm.problem_of(states=[0], actions=["new", "old"], reward_range=(0, 1))
    samples = cm.Samples(problem).add(Tally.of(np.array([1]), np.array([0]), np.zeros(1), [1000]))
    result = cm.certify(samples, cm.Discounted(0.5))
    assert (result.policy[0], result.loss_bound) == ("old", pytest.approx(2, rel=1e-3))
    assert list(result.sample_next) == [(0, "new")]


@pytest.mark.parametrize("criterion", [cm.Discounted(0.8), cm.Average()], ids=str)
def test_continuous_rewards_are_certified(criterion):
    means = np.array([[0.3, 0.5], [0.6, 0.4]])

    def step(state, action, size, rng):
        return rng.integers(2, size=size), means[state, action] + rng.uniform(-0.3, 0.3, size)

    noisy = cm.Simulator(step, states=[0, 1], actions=[0, 1], reward_range=(0, 1), batch=True)
    result = cm.learn(noisy, criterion, epsilon=0.01, seed=0, progress=False)
    rows = [(s, a, t, 0.5, means[s, a]) for s in (0, 1) for a in (0, 1) for t in (0, 1)]
    assert true_loss(cm.MDP.from_rows(rows), result) <= result.loss_bound <= 0.01
    assert result.calls < 20_000
