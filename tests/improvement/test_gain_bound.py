"""The proof `gain-1` against exact values, against an adversary, and against forgeries."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln, softmax

import certimdp as cm
from certimdp.model.declarations import declare
from certimdp.model.space import Space
from certimdp.samples.tally import Tally

DELTA = 0.05


def random_policy(space, rng):
    """Fixed in some states, and randomised in the others."""
    policy, mixed = {}, rng.choice([0, 0.5, 1])
    for number, state in enumerate(space.states):
        actions = list(space.actions_in(number))
        chances = rng.dirichlet(np.ones(len(actions)))
        sure = actions[chances.argmax()]
        policy[state] = dict(zip(actions, chances, strict=True)) if rng.random() < mixed else sure
    return policy


def random_case(seed):
    """A true model, samples of it and a criterion, with every feature of the proof mixed in."""
    rng = np.random.default_rng(seed)
    gamma, size = rng.choice([0, 0.5, 0.95, 0.9999, 1, 1]), int(rng.integers(1, 7))
    costs, episodic = rng.random() < 0.3, gamma < 1 and rng.random() < 0.4
    criterion = cm.Average(minimize=costs) if gamma == 1 else cm.Discounted(gamma, minimize=costs)
    space = Space.of(range(size), lambda _: range(rng.integers(1, 4)))
    low, width = [(0, 1), (-3, 10), (1e6, 1), (2, 0)][rng.choice(4, p=[0.4, 0.4, 0.15, 0.05])]
    most, blurred = 10 ** rng.uniform(1, 15 if seed % 4 == 0 else 6), rng.random() < 0.2
    rows, tallies, successors, known = [], [], {}, {}
    for pair in range(space.n_pairs):
        goals = rng.integers(size + episodic, size=rng.integers(1, 5))
        chances = rng.dirichlet(np.ones(len(goals)))
        rewards = low + width * rng.uniform(0.1, 0.9, len(goals))
        own = [(g % size, p, r, g == size) for g, p, r in zip(goals, chances, rewards, strict=True)]
        rows += [(*space.labels(pair), *row) for row in own]
        if rng.random() < 0.5:
            successors[space.labels(pair)] = [None if goal == size else goal for goal in goals]
        calls = int(most ** rng.uniform(0.7, 1)) * (rng.random() > 0.07)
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
    return cm.MDP.from_rows(rows), cm.Samples(problem).add(*tallies), criterion, rng


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(80))
def test_the_true_improvement_is_in_the_interval(seed):
    model, samples, criterion, rng = random_case(seed)
    baseline = random_policy(samples.space, rng)
    policy = random_policy(samples.space, rng) if seed % 2 else None
    start = 0 if rng.random() < 0.5 else None
    result = cm.certify(samples, criterion, policy=policy, baseline=baseline, start=start)
    cm.verify(result)

    own, other = (cm.evaluate(model, x, criterion) for x in (result.policy, baseline))
    best = cm.solve(model, criterion)
    slack = 2 * sum(x.error_bound for x in (own, other, best))
    for bounds, truth in (
        (result.value_bounds, own.values.array),
        (result.baseline_bounds, other.values.array),
        (result.improvement_bounds, criterion.sign * (own.values.array - other.values.array)),
    ):
        assert (bounds.array[:, 0] - slack <= truth).all()
        assert (truth <= bounds.array[:, 1] + slack).all()
    states, (low, high) = slice(None if start is None else 1), result.improvement
    assert low - slack <= truth[states].min() <= truth[states].max() <= high + slack
    assert abs(best.values.array - own.values.array)[states].max() <= result.loss_bound + slack
    assert policy is not None or low >= 0


SUCCESSORS, REWARDS = np.array([0, 0, 1, 1]), np.array([0.0, 1.0, 0.0, 1.0])
BASELINE, POLICY = np.array([[0.8, 0.2], [0.5, 0.5]]), np.array([[0.1, 0.9], [0.5, 0.5]])


def compared(counts, criterion):
    """The result for counts by state, action and outcome."""
    problem = cm.problem_of(states=range(2), actions=range(2), reward_range=(0, 1))
    cells = np.arange(4).repeat(4), np.tile(SUCCESSORS, 4), np.tile(REWARDS, 4), counts.ravel()
    policy, baseline = ({s: dict(enumerate(x[s])) for s in range(2)} for x in (POLICY, BASELINE))
    samples = cm.Samples(problem).add(Tally.of(*cells))
    return cm.certify(samples, criterion, policy=policy, baseline=baseline, start=0, delta=DELTA)


def worth(model, chances, gamma):
    rows = np.einsum("sa,sao->so", chances, model)
    chain, rewards = rows.reshape(2, 2, 2).sum(axis=2), rows @ REWARDS
    if gamma < 1:
        return np.linalg.solve(np.eye(2) - gamma * chain, rewards)[0]
    inflow = np.array([chain[1, 0], chain[0, 1]])
    return inflow @ rewards / inflow.sum()


def room(model, counts):
    """How far inside the events of Lemma 2 the model is, in nats."""
    urns, calls = 16.0 ** np.arange(5)[:, None, None, None] / 2, counts.sum(axis=2)
    wealth = gammaln(urns * model + counts) - gammaln(urns * model) - counts * np.log(model)
    wealth = wealth.sum(axis=3) - (gammaln(urns + calls[..., None]) - gammaln(urns))[..., 0]
    wealth += np.log(0.25 * 0.75 ** np.arange(5))[:, None, None]
    return (np.log(4 / (0.52 * DELTA)) - wealth).ravel()


@pytest.mark.parametrize("criterion", [cm.Discounted(0.5), cm.Discounted(0.98), cm.Average()])
@pytest.mark.parametrize(("calls", "looseness"), [(300, 3), (100_000, 1.4)])
def test_no_model_that_the_counts_allow_escapes_and_some_come_close(criterion, calls, looseness):
    rng = np.random.default_rng(calls)
    counts = rng.multinomial(calls, rng.dirichlet(np.full(4, 2), (2, 2)))
    first, scale = np.log(counts + 1.0), 1 / np.sqrt(counts + 1.0)

    def model(x):
        return softmax(first + scale * x.reshape(first.shape), axis=2) + 1e-300

    def extreme(sign):
        def loss(x):
            values = [worth(model(x), chances, criterion.gamma) for chances in (POLICY, BASELINE)]
            return sign * (values[1] - values[0]) * calls**0.5

        inside = {"type": "ineq", "fun": lambda x: room(model(x), counts)}
        found = minimize(loss, np.zeros(counts.size), method="SLSQP", constraints=inside)
        assert room(model(found.x), counts).min() > -1e-4
        return -sign * found.fun / calls**0.5

    (low, high), least, most = compared(counts, criterion).improvement, extreme(-1), extreme(1)
    assert low <= least < most <= high
    assert high - low < looseness * (most - least)


@pytest.fixture(scope="module", params=[cm.Discounted(0.9), cm.Average()])
def result(request):
    rng = np.random.default_rng(0)
    return compared(rng.multinomial(2000, rng.dirichlet(np.full(4, 2), (2, 2))), request.param)


def forged(result, witness=None, **claims):
    proved = result.certificate.improvement
    gains = tuple(replace(x, witness=replace(x.witness, **witness or {})) for x in proved.gains)
    proved = replace(proved, **{"gains": gains} | claims)
    return replace(result, certificate=replace(result.certificate, improvement=proved))


@pytest.mark.parametrize(
    "witness",
    [
        {"caps": np.full((2, 2), 1e-9)},
        {"caps": np.full((2, 2), -1.0)},
        {"caps": np.full((2, 2), np.nan)},
        {"caps": np.ones(2)},
        {"caps": None},
        {"centre": np.array([5.0, -4.0])},
        {"centre": None},
        {"ceilings": np.full((2, 2), np.inf)},
        {"ceilings": np.array([[0.0, 9.0], [9.0, 0.0]])},
        {"bracket": np.zeros((2, 3))},
        {"reverse": 0.5},
    ],
)
def test_a_forged_witness_is_refused(result, witness):
    cm.verify(forged(result))
    with pytest.raises(cm.CertimdpError):
        cm.verify(forged(result, witness))


def test_a_claim_beyond_the_witness_is_refused(result):
    low, high = result.improvement
    bounds, step = result.improvement_bounds.array, (high - low) / 1000
    for claims in (
        {"low": low + step},
        {"high": high - step},
        {"low": np.nan},
        {"bounds": bounds + step},
        {"gains": ()},
        {"baseline": replace(result.certificate, improvement=None)},
    ):
        with pytest.raises(cm.CertimdpError, match="support"):
            cm.verify(forged(result, **claims))


@pytest.mark.parametrize("weights", [[0.5, 0.9, 0.5, 0.5], [-0.1, 1.1, 0.5, 0.5], [1.0, 0.0]])
def test_chances_that_are_no_distribution_are_refused(result, weights):
    certificate = replace(result.certificate, weights=np.array(weights))
    with pytest.raises(cm.CertimdpError, match="no distribution"):
        cm.verify(replace(result, certificate=certificate))
