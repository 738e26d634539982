from itertools import product

import numpy as np
import pytest

from certimdp.samples import markov
from certimdp.samples.markov import Event, find_dependence
from certimdp.samples.markov_kernels import log_e_value


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("chance", [0.05, 0.5, 0.8])
def test_the_e_value_has_a_mean_of_at_most_one_when_the_cause_is_the_last_outcome(chance):
    mean = 0
    for flips in product([0, 1], repeat=10):
        table = np.bincount(2 * np.array([0, *flips[:-1]]) + flips, minlength=4)
        e_value = np.exp(log_e_value(*table)) if 0 < sum(flips) < 10 else 1
        mean += e_value * chance ** sum(flips) * (1 - chance) ** (10 - sum(flips))
    assert 0.05 < mean <= 1


def test_the_finding_counts_the_rows_after_its_values_first_came(rng):
    pairs, rested = rng.integers(3, size=3000), rng.integers(2, size=3000).astype(float)
    rested[::7] = np.nan
    paid = rng.random(3000) < np.where((pairs == 2) & (rested == 1), 0.8, 0.4)
    found = find_dependence(pairs, {"reward": paid}, {"rest": rested})
    assert (found.pair, found.outcome.name, found.cause.name) == (2, "reward", "rest")
    hit, cause = paid[pairs == 2] == found.outcome.value, rested[pairs == 2] == found.cause.value
    live = ~np.isnan(rested[pairs == 2]) & (np.arange(len(hit)) > max(hit.argmax(), cause.argmax()))
    assert found.inside == ((hit & cause & live).sum(), (cause & live).sum())
    assert found.outside == ((hit & ~cause & live).sum(), (~cause & live).sum())


def test_continuous_outcomes_with_memory_a_trend_or_a_weekly_pattern(rng):
    pairs, noise, day = np.zeros(700, int), rng.normal(size=700), np.arange(700) % 7
    memory = noise + np.roll(noise, 1)
    assert find_dependence(pairs, {"x": memory}, {"last": np.roll(memory, 1)}).cause.name == "last"
    assert find_dependence(pairs, {"x": noise + np.linspace(0, 2, 700)}).cause is None
    assert find_dependence(pairs, {"x": np.sort(noise)}).cause is None
    weekly = find_dependence(pairs, {"x": noise + 2 * (day == 5)}, {"day": day})
    assert weekly.cause == Event("day", 5, False)
    assert "when the day is 'S'" in weekly.words({"day": "MTWTFSS"})
    assert find_dependence(pairs, {"x": noise}, {"day": day, "last": np.roll(noise, 1)}) is None


def test_a_long_record_is_thinned_but_its_rare_pairs_are_not(rng, monkeypatch):
    monkeypatch.setattr(markov, "MAX_ROWS", 4096)
    pairs, late = (rng.random(100_000) < 0.002).astype(int), np.arange(100_000) > 60_000
    for pair in 0, 1:
        found = find_dependence(pairs, {"x": rng.random(100_000) + (late & (pairs == pair))})
        assert found.pair == pair
        assert found.row == pytest.approx(60_000, abs=5000)
        assert 150 < found.inside[1] + found.outside[1] <= 4096


def test_false_alarms_stay_below_a_generous_level(rng):
    draws = rng.random((300, 201))
    pairs = (draws[:, :-1] < 0.3).astype(int)  # The pair follows the last outcome.
    alarms = [
        find_dependence(p, {"x": x[1:]}, {"last": x[:-1]}, false_alarms=0.05)
        for p, x in zip(pairs, draws, strict=True)
    ]
    assert sum(found is not None for found in alarms) <= 15
