"""What `observe` takes and refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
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
        (["1"], "It is text"),
        (pd.DataFrame({"day": [1], "demand": [2]}), r"read_history\(frame"),
        ({1: 30, 2: 50}, "not a dict"),
        ("demand.csv", "read_history"),
        (np.tile(history(50), 3), r"the same 16 draws from entry \d+ on and from entry"),
        (np.r_[history(730), history(730)[300:350]], "Give each draw once"),
        (np.r_[history(730), history(730)[::-1]], "Give each draw once"),
        ([2, 1, 3, 2, 4, 8, 0] * 100, "weekly pattern.*depends_on"),
        (np.resize(history(730), 5000), "Give each draw once"),
        (np.resize(history(900, mean=0.1), 1700), "the same 128 draws"),
    ],
)
def test_a_wrong_history_is_named(given, message):
    with pytest.raises(cm.CertimdpError, match=message):
        STORE.observe(given)


DAYS = np.arange(730)


@pytest.mark.parametrize(
    ("means", "finding"),
    [
        (1.3 + 1.4 * DAYS / 730, "a trend"),
        (np.where(DAYS % 7 >= 5, 2.8, 1.7), "weekly pattern"),
        (np.where(DAYS % 7 == 3, 4, 1.7), "pattern"),
        (2 + 0.8 * np.cos(DAYS / 58), "seasonal"),
        (np.where(DAYS // 10 % 2, 3.4, 1.0), "previous shock"),
    ],
)
def test_a_trend_or_a_pattern_is_refused_with_the_remedy(means, finding):
    with pytest.raises(cm.CertimdpError, match=f"{finding}.*depends_on, and a richer state"):
        STORE.observe(np.random.default_rng(1).poisson(means).clip(0, 8))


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


DEMANDS = history(200)
DATES = pd.date_range("2025-01-01", periods=200)


def rows(template, dates="%Y-%m-%d"):
    pairs = zip(DATES, DEMANDS, strict=True)
    return [template.format(date.strftime(dates), demand) for date, demand in pairs]


@pytest.mark.parametrize(
    "lines",
    [
        ["demand", *rows("{1}"), "", ""],
        ["Units sold", *rows("{1}.0")],
        ["date,demand,store", *rows("{},{},north")[::-1]],
        ["Exported today", "", "Date;Demand", *rows("{};{}", "%d.%m.%Y"), "Total;400"],
        [
            "# The north store",
            "date\tqty",
            *rows("{}\t{}")[:9],
            "# checked",
            "",
            *rows("{}\t{}")[9:],
        ],
        [",0", *rows("{},{}")],
        ["order_date,count", *rows("{},{}")],
        ["day,demand", *rows("{},{}", "%A")],
        ["day,orders", *(f"{i},{demand}" for i, demand in enumerate(DEMANDS))],
        [",demand", *(f"{i},{demand}" for i, demand in enumerate(DEMANDS))],
    ],
)
def test_a_file_as_people_save_it_gives_the_same_counts(lines, tmp_path):
    (path := tmp_path / "demand.csv").write_text(
        "\r\n".join(lines), encoding="utf-8-sig", newline=""
    )
    assert counts(cm.read_history(path, STORE)) == counts(STORE.observe(DEMANDS))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["demand", "1", "", "2", "3"], "line 3: the shock is blank"),
        (["day,demand", "1,1", "2,", "3,2", "4,1"], "line 3: the shock is blank"),
        (["date,demand", "2025-01-01,1", "2025-01-02,"], "line 3: the shock is blank"),
        (["demand", "1", "12"], "line 3: the shock '12' is not among the values"),
        (["1", "2", "3"], "no column 'shock'.*has no header"),
        (["north,south", "1,2"], "--column shock=NAME"),
        (
            ["date,demand", *rows("{},{}"), *rows("{},{}")[150:]],
            "line 202: this row repeats the date of line 152",
        ),
        (["date,demand", *(row for row in rows("{},{}") if row[-2:] != ",0")], "never shows a 0"),
        (["day,units", *(row for row in rows("{},{}") if row[-2:] != ",0")], "never shows a 0"),
        (["Order Date,demand", *rows("{},{}"), "2025-01-09,8"], "add up single orders"),
        (["demand,days", "0,8", "1,30", "2,21"], "how often each value came"),
        ([f"{demand:.18e}" for demand in DEMANDS], "no header"),
        (["demand", *sorted(rows("{1}"))], "If it was sorted"),
    ],
)
def test_a_wrong_file_is_refused_at_its_line(lines, message, tmp_path):
    (path := tmp_path / "demand.csv").write_text("\n".join(lines))
    with pytest.raises(cm.CertimdpError, match=message):
        cm.read_history(path, STORE)


def test_dates_show_a_weekly_pattern_that_keys_then_explain():
    rng = np.random.default_rng(0)
    dates = pd.date_range("2025-01-01", periods=900)[rng.random(900) < 0.8]
    busy = dates.day_of_week >= 5
    table = pd.DataFrame({"date": dates, "demand": rng.poisson(1.5 + 1.5 * busy).clip(0, 8)})
    with pytest.raises(cm.CertimdpError, match="weekly pattern"):
        cm.read_history(table.sample(frac=1, random_state=0), STORE)
    keyed = shop(depends_on=lambda stock, order: "weekend" if order else "weekday")
    samples = cm.read_history(table.assign(kind=np.where(busy, "weekend", "weekday")), keyed)
    assert draws_in(samples.problem, samples.tally).sum(axis=1).tolist() == [sum(~busy), sum(busy)]


def test_several_shocks_have_a_column_each_or_share_one():
    values = [(0, "dry"), (1, "dry"), (1, "wet")]
    field = cm.Shocks(lambda s, a, w: (s, w[0]), values=values, states=[0], actions=[0])
    table = pd.DataFrame({"pests": [1, 0, 1], "sky": ["wet", "dry", "wet"]})
    assert counts(cm.read_history(table, field)) == counts(field.observe(table)) == [1, 0, 2]
    assert counts(cm.read_history(pd.DataFrame({"shock": ["(1, wet)"]}), field)) == [0, 0, 1]
    named = {"shock1": "pests", "shock2": "sky"}
    assert counts(cm.read_history(table[["sky", "pests"]], field, columns=named)) == [1, 0, 2]
    with pytest.raises(cm.CertimdpError, match=r"row 0: the shocks are \(0, 'wet'\)"):
        cm.read_history(table.assign(pests=0), field)


@pytest.mark.parametrize(
    "index", [DATES, DATES.tz_localize("Europe/Paris"), DATES.to_period(), DATES.date]
)
def test_an_index_of_dates_is_read_like_a_column(index):
    series = pd.Series(DEMANDS, index, name="demand")
    lumpy = series.clip(2).where(np.random.default_rng(0).random(200) < 0.4).dropna()
    for read in STORE.observe, lambda given: cm.read_history(given.to_frame(), STORE):
        assert counts(read(series.sort_values())) == counts(STORE.observe(DEMANDS))
        for wrong in series[series > 0], lumpy:
            with pytest.raises(cm.CertimdpError, match="never shows a 0"):
                read(wrong)
        with pytest.raises(cm.CertimdpError, match="repeats the date of"):
            read(pd.concat([series, series.iloc[-3:]]))


def test_holidays_and_several_draws_a_day_can_be_honest():
    busy = pd.Series(DEMANDS.clip(2), DATES)
    assert STORE.observe(busy.drop(DATES[10::25]).drop(DATES[100:109])).calls == 183
    table = pd.DataFrame({"date": DATES[:100].repeat(2), "demand": DEMANDS})
    assert cm.read_history(table, STORE, columns={"time": None}).calls == 200


@pytest.mark.parametrize("mean", [0.1, 0.7, 2])
def test_a_sum_takes_separate_periods_and_refuses_an_overlap(mean):
    demands = history(1500, mean=mean)
    old = STORE.observe(demands[:700])
    assert (old + STORE.observe(demands[700:])).calls == 1500
    for new in demands, demands[450:], demands[::-1]:
        with pytest.raises(cm.CertimdpError, match="repeat each other"):
            old + STORE.observe(new)


def test_a_value_that_differs_by_rounding_is_named():
    tenths = cm.Shocks(lambda s, a, w: (s, w), values=np.arange(0, 1, 0.1), start=0, actions=[0])
    with pytest.raises(cm.CertimdpError, match=r"It is close to 0.30000000000000004"):
        tenths.observe([0.3])


def test_a_simulator_may_not_resample_a_history():
    table, ordered = pd.DataFrame({"demand": DEMANDS}), np.sort(DEMANDS)
    chances, matrix = np.full(40, 1 / 40), sparse.eye_array(40)
    for draw in (
        lambda rng: rng.choice(DEMANDS),
        lambda rng: table["demand"].sample(random_state=rng).item(),
        lambda rng, past=tuple(DEMANDS): past[rng.integers(200)],
    ):
        with pytest.raises(cm.CertimdpError, match="Resampling it adds no evidence"):
            STORE.simulator(draw)
    for draw in (
        lambda rng: min(rng.poisson(DEMANDS.mean()), 8),
        lambda rng, kind=pd.Series, matrix=matrix: rng.integers(9),
        lambda rng: ordered[rng.integers(200)],
        lambda rng: min(rng.choice(40, p=chances), 8),
    ):
        assert cm.learn(STORE.simulator(draw), cm.Average(), budget=50, seed=0).calls == 50
