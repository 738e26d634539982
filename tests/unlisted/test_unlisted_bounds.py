"""The bounds where states are not listed, against exact answers, and their checker."""

from dataclasses import replace

import numpy as np
import pytest
from unlisted_cases import hidden, model_of, random_rows, require_true, true_values

import certimdp as cm
from certimdp.certificate.unlisted.enclosure import delta_of
from certimdp.certificate.unlisted.leaving import departures
from certimdp.certificate.unlisted.naming import named
from certimdp.methods.unlisted.answer import Listing
from certimdp.samples.tally import Tally

RARE = 5e-4
CRITERIA = [
    (cm.Discounted(0.8), False, 0.4),
    (cm.Discounted(0.8, minimize=True), True, 0.5),
    (cm.FiniteHorizon(4, terminal={3: 2.0, 5: -1.0}), False, 0.6),
    (cm.FiniteHorizon(3, 0.9, minimize=True), True, 0.4),
    (cm.Total(return_range=(0, 5)), True, 0.8),
    (cm.Total(until=lambda state: state > 8, return_range=(0, 5), minimize=True), True, 0.8),
    (cm.Reachability([4, 7], avoid=2), True, 0.15),
    (cm.Reachability(lambda state: state % 5 == 4, minimize=True), True, 0.15),
]


@pytest.mark.parametrize(("criterion", "episodic", "epsilon"), CRITERIA)
def test_every_claim_holds_early_and_at_the_end(criterion, episodic, epsilon):
    rows = random_rows(1, episodic=episodic, low=0.2)
    simulator = hidden(rows, reward_range=(0.2, 1), episodic=episodic, fallback=1)
    for budget in 0, 150, None:
        result = cm.learn(simulator, criterion, epsilon=epsilon, budget=budget, start=0, seed=1)
        require_true(result, model_of(rows), criterion)
    assert result.certified
    assert result.policy["never met"] == 1


def surprise(paid):
    """Home pays a half. Seldom, it leads to a state where the two actions pay `paid` for ever."""
    rows = {("home", a): [("home", 1 - RARE, 0.5), ("away", RARE, 0.5)] for a in (0, 1)}
    return rows | {("away", a): [("away", 1.0, paid[a])] for a in (0, 1)}


@pytest.mark.parametrize("paid", [(1, 1), (0, 0), (0, 1)], ids=["jackpot", "catastrophe", "choice"])
@pytest.mark.parametrize("criterion", [cm.Discounted(0.95), cm.FiniteHorizon(20)])
def test_the_bounds_cover_a_rare_state_that_was_never_met(paid, criterion):
    rows, options = surprise(paid), {"rewards": lambda state, _: 0.5 if state == "home" else None}
    model, missed = model_of(rows), 0
    for seed in range(2):
        result = cm.learn(hidden(rows, **options), criterion, budget=900, start="home", seed=seed)
        require_true(result, model, criterion)
        if list(result.policy) == ["home"]:
            missed += 1
            listed = cm.problem_of(states=["home"], actions=[0, 1], reward_range=(0, 1), **options)
            low, high = cm.certify(result.samples.under(listed), criterion).value_bounds["home"]
            assert not low <= true_values(result.policy, model, criterion)["home"] <= high
            assert np.ptp(result.start_bounds) < 8
    assert missed


def test_a_rare_way_to_a_target_that_was_never_met_is_covered():
    rows = {
        (0, a): [(1, 0.5, 0, True), (0, 0.5 - RARE, 0, False), (2, RARE, 0, True)] for a in (0, 1)
    }
    rows |= {(state, a): [(state, 1.0, 0, True)] for state in (1, 2) for a in (0, 1)}
    result = cm.learn(hidden(rows, episodic=True), cm.Reachability(2), budget=300, start=0, seed=0)
    assert 2 not in list(result.policy)
    require_true(result, model_of(rows), cm.Reachability(2))


@pytest.fixture(scope="module")
def sharp():
    """A run that needs the advantage bound."""
    rows = random_rows(2, states=4)
    return rows, cm.learn(hidden(rows), cm.Discounted(0.8), epsilon=0.08, start=0, seed=0)


def test_the_advantage_bound_beats_the_bracket_and_holds(sharp):
    rows, result = sharp
    witness = result.certificate.witness
    assert witness.sinks.loss_bound < result.loss_bound <= 0.08 < witness.listed.loss_bound
    require_true(result, model_of(rows), result.criterion)


@pytest.mark.parametrize(("sign", "low"), [(1, 0.3), (-1, 0.3), (1, -2.0)])
def test_the_sinks_are_the_best_possible_where_episodes_end(sign, low):
    rows, ends = random_rows(3, states=3, episodic=True, low=0.3), (low, 1)
    criterion = cm.Discounted(0.8, minimize=sign < 0)
    simulator = hidden(rows, reward_range=ends, episodic=True)
    result = cm.learn(simulator, criterion, budget=4000, start=0, seed=0)
    require_true(result, model_of(rows), criterion)
    model = Listing.of(result.task, result.samples).enclosure.with_sinks(sign, 0.0).model()
    best = 5 if sign > 0 else min(low, 5 * low)
    assert cm.solve(model, criterion).values.array[-1] == pytest.approx(best)


def test_the_cost_of_naming_states_is_no_less_than_the_ghost_run_asks(sharp):
    """A ghost run calls each state a Poisson number of times, with actions drawn evenly."""
    rows, result = sharp
    listing = Listing.of(result.task, result.samples)
    order, nats = named(listing.evidence.confidence, listing.enclosure.inside, result.task.start)
    rates = np.zeros((4, 4))
    for (state, _), own in rows.items():
        for successor, chance, _ in own:
            rates[state, successor] += chance / 2
    edges = np.random.default_rng(0).random((20_000, 4, 4)) < -np.expm1(-rates)
    found = np.tile([True, False, False, False], (len(edges), 1))
    for _ in range(3):
        found |= (edges & found[:, :, None]).any(axis=1)
    wanted = np.isin(range(4), [result.samples.space.states[state] for state in order])
    assert 0 < -np.log((found == wanted).all(axis=1).mean()) < nats < 15


def test_the_visits_and_the_chance_to_leave_hold_in_the_true_model():
    rows = random_rows(2, states=4)
    for pair, own in rows.items():
        rows[pair] = [(*row[:1], row[1] * (1 - 2e-4), row[2]) for row in own] + [(4, 2e-4, 0.0)]
    rows |= {(4, action): [(4, 1.0, action)] for action in (0, 1)}
    for seed in range(3):
        result = cm.learn(hidden(rows), cm.Discounted(0.6), budget=6000, start=0, seed=seed)
        sinks, states = Listing.of(result.task, result.samples).answer().sinks, list(result.policy)
        kept, chain = [states[state] for state in sinks.order], np.zeros((5, 5))
        for state in kept:
            pair = sinks.proof.policy.pairs[states.index(state)]
            for successor, chance, _ in rows[sinks.enclosure.space.labels(pair)]:
                chain[state, successor] += chance
        visits = np.linalg.inv(np.eye(5) - 0.6 * chain)[0]
        assert sinks.leaving.proved
        assert (visits[kept] <= sinks.leaving.visits).all()
        assert np.delete(visits, kept).sum() <= sinks.leaving.chance < 0.2


def test_new_states_are_as_rare_as_their_budget_says():
    """Runs that stop where the budget is most strained break it no more often than delta allows."""
    rng, chance = np.random.default_rng(0), 1e-3
    problem = cm.problem_of(actions=[0], reward_range=(0, 1))
    budgets = []
    for found in range(12):
        samples = cm.Samples(problem).meeting(range(found + 1))
        samples = samples.add(Tally.of(np.zeros(found), np.arange(1, found + 1), np.zeros(found)))
        budgets.append(departures(samples, np.ones(found + 1, bool), 0.99))
    waits = np.cumsum(rng.geometric(chance, (20_000, 12)) - 1, axis=1)
    broken = (waits * chance > budgets).any(axis=1).mean()
    assert 0 < broken < 0.02


def test_the_shares_of_the_pairs_add_up_to_less_than_delta(sharp):
    samples = sharp[1].samples
    pairs = np.arange(1, 10**6)
    share = delta_of(samples, 1.0) * np.count_nonzero(samples.counts) ** 0.2 / pairs**1.2
    assert 1.05 * (share.sum() + 5 * share[-1] * 10**6) < 1


def test_an_average_is_certified_once_every_reach_is_closed():
    rows = {
        (s, a): [((s + 1) % 5, 0.5, 0.2 * a), (0, 0.5, s / 5)] for s in range(5) for a in (0, 1)
    }
    rows |= {(4, a): [(0, 0.5, 1.0), (2, 0.5, 0.0)] for a in (0, 1)}
    for budget in 20, None:
        simulator = hidden(rows, max_successors=2)
        result = cm.learn(simulator, cm.Average(), epsilon=0.1, budget=budget, start=0, seed=0)
        require_true(result, model_of(rows), cm.Average())
        assert result.certified == (budget is None)


def test_a_total_needs_no_range_once_every_reach_is_closed():
    rows = {
        (s, a): [(s + 1, 0.5, a, s == 2), (0, 0.5, 0.5, False)] for s in range(3) for a in (0, 1)
    }
    rows |= {(3, a): [(3, 1.0, 0, True)] for a in (0, 1)}
    criterion, simulator = cm.Total(minimize=True), hidden(rows, episodic=True, min_probability=0.4)
    result = cm.learn(simulator, criterion, epsilon=2, start=0, seed=0)
    assert result.certified
    require_true(result, model_of(rows), criterion)


def forgeries(result):
    """Certificates that claim more than `result` proves, or whose witness is unfit."""
    own, space = result.certificate, result.samples.space
    witness, order = own.witness, own.witness.order
    other = np.where(np.arange(space.n_states) == 0, 1 - own.pairs[0], own.pairs)
    visits = witness.visits
    yield replace(own, loss_bound=0.9 * own.loss_bound)
    yield replace(own, loss_bound=np.nan)
    yield replace(own, value_bounds=own.value_bounds + 0.01)
    yield replace(own, best_bounds=own.best_bounds - 0.01)
    yield replace(own, value_bounds=witness.sinks.value_bounds[:4])
    yield replace(own, pairs=other)
    yield replace(own, proof="ongoing-1")
    yield replace(own, witness=witness.listed.witness)
    yield replace(own, witness=replace(witness, sinks=None))
    yield replace(own, loss_bound=witness.sinks.loss_bound)
    for wrong in None, 0.9 * visits, -visits, visits * np.nan, visits[1:]:
        yield replace(own, witness=replace(witness, visits=wrong))
    yield replace(own, witness=replace(witness, listed=witness.sinks))
    for wrong in None, order[::-1], order[:-1], np.r_[order, order[-1]], -order, order + 0.0:
        yield replace(own, witness=replace(witness, order=wrong))


def test_the_checker_refuses_forgeries(sharp):
    result = sharp[1]
    for forged in forgeries(result):
        with pytest.raises(cm.CertimdpError):
            cm.verify(replace(result, certificate=forged))
    with pytest.raises(cm.CertimdpError):
        cm.verify(replace(result, task=replace(result.task, delta=0.03)))


def test_a_certificate_that_trusts_the_states_met_is_refused(sharp):
    result = sharp[1]
    listed = cm.problem_of(states=result.policy, actions=[0, 1], reward_range=(0, 1))
    trusting = cm.certify(result.samples.under(listed), result.criterion, start=0).certificate
    with pytest.raises(cm.CertimdpError, match="unlisted-1"):
        cm.verify(replace(result, certificate=trusting))


@pytest.mark.parametrize(("criterion", "episodic", "_"), CRITERIA[::2])
def test_an_improvement_holds_whatever_is_done_beyond(criterion, episodic, _):
    rows = random_rows(4, episodic=episodic)
    model, simulator = model_of(rows), hidden(rows, episodic=episodic)
    policies = lambda state: state % 2, lambda state: 0, lambda state: {0: 0.3, 1: 0.7}
    for budget in [1500] if episodic else [100]:
        samples = cm.learn(simulator, criterion, budget=budget, start=0, seed=0).samples
        for policy, baseline in policies[:2], policies[:0:-1], (None, policies[2]):
            result = cm.certify(samples, criterion, policy=policy, baseline=baseline, start=0)
            require_true(result, model, criterion)
            theirs = cm.evaluate(model, {s: baseline(s) for s in model.states}, criterion).values
            ahead = true_values(result.policy, model, criterion)[0] - theirs[0]
            low, high = result.improvement
            assert low - 1e-5 <= ahead <= high + 1e-5
            assert policy or low >= 0


def test_a_schedule_that_is_kept_is_followed_in_the_states_never_met():
    rows = {(s, a): [(s, 1.0, 0.0)] for s in range(2) for a in (0, 1)}
    baseline = cm.Schedule(model_of(rows).space, np.array([[0, 0], [1, 1]]))
    result = cm.learn(
        hidden(rows), cm.FiniteHorizon(2), baseline=baseline, budget=50, start=0, seed=0
    )
    assert result.improvement == (0, 0)
    assert [result.policy.at(step)[1] for step in (0, 1)] == [0, 1]


def test_a_pair_that_was_sampled_late_keeps_its_share_among_the_sinks():
    """States that cannot be named lose their many pairs, but those still came first."""
    problem = cm.problem_of(actions=range(20), reward_range=(0, 1))
    pairs = np.arange(200)
    cells = Tally.of(pairs, 0 * pairs, 0.0 * pairs, np.full(200, 1000))
    samples = cm.Samples(problem).meeting(range(10)).add(cells)
    result = cm.certify(samples, cm.Discounted(0.5), start=9)
    sinks = Listing.of(result.task, samples).answer().sinks
    assert len(sinks.order) == 2
    assert sinks.proof.confidence.nats >= np.log(6 * 200**1.2 / (0.52 * 0.05)) - 1e-9
    cm.verify(result)
