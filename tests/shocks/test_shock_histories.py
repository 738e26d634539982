"""What `observe` takes and refuses."""

import numpy as np
import pandas as pd
import pytest
from shock_cases import history, shop

import certimdp as cm
from certimdp.samples.draws import draws_in

STORE = shop()


def counts(samples):
    return draws_in(samples.problem, samples.tally)[0].tolist()


@pytest.mark.parametrize(
    "form", [list, iter, np.float64, pd.Series, pd.DataFrame, lambda x: pd.Series(x, dtype="Int64")]
)
def test_every_form_of_a_history_gives_its_counts(form):
    demands = history(100)
    assert counts(STORE.observe(form(demands))) == np.bincount(demands, minlength=9).tolist()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1, 2, 9], "Entry 2 of the history is 9, which is not among .* Add it to values, or clip"),
        ([1, 2.5], "2.5, which is not among"),
        ([1, None], "Entry 1 of the history is blank"),
        (pd.Series([1, np.nan]), "Entry 1 of the history is blank"),
        (np.array([np.nan]), "blank"),
        ([], "empty"),
        ({1: 30, 2: 50}, "not a dict"),
        ("demand.csv", "read_history"),
        (np.tile(history(50), 3), "repeats the same 50 draws of the shock 3 times"),
    ],
)
def test_a_wrong_history_is_named(given, message):
    with pytest.raises(cm.CertimdpError, match=message):
        STORE.observe(given)


DAYS = np.arange(730)


@pytest.mark.parametrize(
    ("means", "finding"),
    [
        (0.5 + 3 * DAYS / 730, "a trend"),
        (np.where(DAYS % 7 >= 5, 3.2, 1.6), "cycle of 7"),
        (np.where(DAYS // 10 % 2, 3.4, 1.0), "previous shock"),
    ],
)
def test_a_trend_or_a_pattern_is_refused_with_the_remedy(means, finding):
    with pytest.raises(cm.CertimdpError, match=f"{finding}.*depends_on, and a richer state"):
        STORE.observe(np.random.default_rng(0).poisson(means).clip(0, 8))


def test_honest_histories_pass():
    assert [STORE.observe(history(730, seed)).calls for seed in range(100)] == [730] * 100


def test_histories_add_up_by_label_and_never_to_themselves():
    first, second = STORE.observe(history(100)), shop(10).observe(history(50, seed=1))
    both = np.bincount(np.r_[history(100), history(50, seed=1)], minlength=9).tolist()
    assert counts(first + second) == both
    with pytest.raises(cm.CertimdpError, match="repeat each other"):
        first + shop(10).observe(history(100))
    with pytest.raises(cm.CertimdpError, match="10, which is not among the values"):
        first + shop(10).observe([10])
    with pytest.raises(cm.CertimdpError, match="not of one process"):
        STORE.observe(history(500)) + STORE.observe(history(500, mean=4))


def test_draws_and_outcomes_of_steps_never_mix():
    model = STORE.model(np.full(9, 1 / 9))
    steps = cm.learn(model.simulator(), cm.Average(), budget=100).samples
    for one, other in (steps, STORE.observe([1])), (STORE.observe([1]), steps):
        with pytest.raises(cm.CertimdpError, match="cannot stand for each other"):
            one + other
