from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from certimdp import CertimdpError, Discounted, evaluate, examples, solve
from certimdp.examples import EXAMPLES

VARIANTS = [
    *((name, {}) for name in EXAMPLES if name != "inventory"),
    ("inventory", {"capacity": 8}),
    ("inventory", {"capacity": 3, "demand": 0, "order_cost": 0.1}),
    ("queue", {"capacity": 1, "arrival": 0.3, "service": (0, 0.7), "service_cost": (1, 2)}),
    ("machine", {"levels": 2, "wear": 0.6, "running_cost": 50}),
    ("riverswim", {"length": 2}),
    ("garnet", {"states": 3, "actions": 1, "branching": 1}),
    ("catastrophe", {"chance": 0.3}),
]


@pytest.mark.parametrize(("name", "parameters"), VARIANTS)
def test_the_step_function_draws_from_the_exact_model(name, parameters):
    example, rng, calls = EXAMPLES[name](**parameters), np.random.default_rng(0), 1500
    mdp = example.model()
    rows = mdp.outcomes
    for pair in range(mdp.space.n_pairs):
        labels = mdp.space.labels(pair)
        seen = Counter(example.step(*labels, rng) for _ in range(calls))
        own = slice(*rows.indptr[pair : pair + 2])
        outcomes = zip(rows.successors[own], mdp.outcome_rewards[own], strict=True)
        counts = np.array([seen.pop((mdp.states[to], reward), 0) for to, reward in outcomes])
        assert not seen
        tails = binom.cdf([counts, counts - 1], calls, np.minimum(rows.probabilities[own], 1))
        assert min(tails[0].min(), 1 - tails[1].max()) > 1e-6
    low, high = example.reward_range
    assert low <= mdp.reward_range[0] <= mdp.reward_range[1] <= high


@pytest.mark.parametrize(
    ("file", "example"),
    [
        ("inventory", examples.inventory()),
        ("queue", examples.queue()),
        ("machine", examples.machine()),
        ("riverswim", examples.riverswim()),
        ("garnet-50", examples.garnet()),
        ("garnet-200", examples.garnet(states=200, actions=10, branching=10)),
    ],
)
def test_defaults_equal_independently_written_tables(shared, file, example):
    table, mdp = pd.read_csv(shared / "suite" / f"{file}.csv"), example.model()
    pairs = mdp.space.offsets[table.state] + table.action
    transitions = np.zeros(mdp.transitions.shape)
    np.add.at(transitions, (pairs, table.next_state), table.probability)
    assert np.allclose(mdp.transitions.toarray(), transitions, rtol=0, atol=1e-12)
    assert np.allclose(mdp.rewards, np.bincount(pairs, table.probability * table.reward), atol=1e-6)
    assert example.reward_range == pytest.approx((table.reward.min(), table.reward.max()))


def test_wet_chicken_has_its_published_values():
    river, criterion = examples.wet_chicken(), Discounted(0.95)
    today = evaluate(river.model(), river.baseline, criterion).values[0, 0]
    best = solve(river.model(), criterion).values[0, 0]
    assert (today, best) == pytest.approx((29.7502, 43.0800), abs=5e-5)


def test_a_log_is_one_trajectory_of_the_baseline():
    river = examples.wet_chicken()
    log, mdp = river.log(50_000, seed=0), river.model()
    cells, space = log.tally, log.space
    left = np.bincount(space.state_of, log.counts)
    assert np.abs(left - np.bincount(cells.successors, cells.counts)).sum() <= 2
    earned = evaluate(mdp, river.baseline, Discounted(0.9999)).values[0, 0] * 1e-4
    assert cells.counts @ cells.rewards / log.calls == pytest.approx(earned, abs=0.03)
    assert log.counts[space.pair((0, 0), "right")] / left[0] == pytest.approx(0.92, abs=0.02)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("inventory", {"capacity": 2.5}, "capacity must be a whole number from 1 up, not 2.5"),
        ("inventory", {"demand": float("nan")}, "demand must be a number from 0 up"),
        ("queue", {"arrival": 0.5}, "service must be a number from 0 to 0.5, not 0.6"),
        ("queue", {"service": 0.5}, "one number for every speed"),
        ("machine", {"wear": "high"}, "wear must be a number from 0 to 1, not 'high'"),
        ("inventory", {"capacity": 10**6}, "an example can have 100,000,000"),
        ("garnet", {"states": 3}, "branching must be a number from 1 to 3, not 5"),
    ],
)
def test_bad_parameters_are_named(name, parameters, message):
    with pytest.raises(CertimdpError, match=message):
        EXAMPLES[name](**parameters)
