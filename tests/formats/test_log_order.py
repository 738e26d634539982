from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp.cli.app import app

SIZE = 120
TIMES = pd.date_range("2026-03-09 22:00", periods=SIZE, freq="7h")
RNG = np.random.default_rng(0)
RUN = pd.DataFrame({"state": RNG.integers(3, size=SIZE), "action": RNG.integers(2, size=SIZE)})
RUN = RUN.assign(reward=RNG.integers(2, size=SIZE) * 1.0, episode=0)
STEPS = RUN.assign(step=range(SIZE))
WHOLE = STEPS.assign(next_state=np.roll(RUN.state, -1))
TRUTH = Counter(zip(RUN.state, RUN.action, RUN.reward, RUN.state[1:], strict=False))


def read(log, **options):
    return cm.read_samples(log, reward_range=(0, 1), **options)


def outcomes(samples):
    space, tally = samples.space, samples.tally
    cells = zip(tally.pairs, tally.successors, tally.rewards, tally.counts, strict=True)
    return Counter({(*space.labels(p), r, [*space.states, None][s]): n for p, s, r, n in cells})


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": TIMES},
        {"Date": TIMES.strftime("%d/%m/%Y %H:%M")},
        {"time": TIMES.strftime("%m/%d/%y %I:%M %p")},
        {"time": TIMES.strftime("%d %b %Y %H:%M")},
        {"created_at": TIMES.tz_localize("UTC").tz_convert("Europe/Berlin")},
        {"date": TIMES.strftime("%d.%m.%Y"), "time": TIMES.strftime("%H:%M:%S")},
        {"date": TIMES.strftime("%Y%m%d"), "time": TIMES.strftime("%I:%M %p")},
        {"ts": TIMES.as_unit("ms").asi8},
        {"t": TIMES},
        {"time": TIMES.strftime("%d.%m.%y %H:%M")},
        {"date": pd.bdate_range("2026-01-01", periods=SIZE)},
        {"date": pd.date_range("2010-01-01", periods=SIZE, freq="MS").strftime("%d/%m/%Y")},
        {"time": TIMES[0] + pd.to_timedelta(RNG.exponential(size=SIZE).cumsum(), "h")},
    ],
)
def test_times_order_a_log(tmp_path, columns):
    log = RUN.assign(**columns)
    for rows in log[::-1], log.sample(frac=1, random_state=0), pd.concat([log, log[50:]]):
        rows.to_csv(tmp_path / "log.csv", index=False)
        assert outcomes(read(tmp_path / "log.csv")) == TRUTH
    assert outcomes(read(log[::-1].drop(columns="episode"))) == TRUTH


@pytest.mark.parametrize("suffix", ["excel", "parquet"])
def test_a_workbook_or_parquet_file_has_its_own_datetimes(tmp_path, suffix):
    path = tmp_path / f"log.{suffix.replace('excel', 'xlsx')}"
    log = RUN.assign(date=TIMES.date, time=TIMES.time)[::-1]
    getattr(log, f"to_{suffix}")(path, index=False)
    assert outcomes(read(path)) == TRUTH


def test_an_index_with_no_name_orders_a_log_only_if_it_holds_dates(tmp_path):
    for log in RUN.set_index(TIMES)[::-1], RUN.set_index(RUN.index[::-1]):
        log.to_csv(tmp_path / "log.csv")
        assert outcomes(read(log)) == outcomes(read(tmp_path / "log.csv")) == TRUTH


def test_newest_first_equals_oldest_first_also_where_episodes_are_cut():
    ended = (RNG.random(SIZE) < 0.4) & (np.arange(SIZE) % 4 == 3)
    log = RUN.assign(episode=[f"run {i // 4}" for i in range(SIZE)], terminated=ended)
    steps = log.assign(step=np.arange(SIZE) % 4)
    for rows in log.assign(time=TIMES), steps, steps.drop(columns="episode"):
        assert outcomes(read(rows[::-1])) == outcomes(read(rows))


def test_rows_are_not_joined_across_a_missing_time():
    assert read(RUN.assign(time=TIMES).drop(index=60)).calls == SIZE - 3


def downtime():
    failed = np.isin(np.arange(SIZE), [30, 80])
    return RUN.assign(state=failed, time=TIMES + pd.to_timedelta(failed.cumsum(), "D"))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (RUN.assign(date=TIMES.date), "row 2: date 2026-03-10 comes twice .* order is unknown"),
        (RUN[:3].assign(date=["01/02/2026", "02/01/2026", "03/01/2026"]), "day or the month"),
        (RUN[:2].assign(date=["13/01/2026", "01/14/2026"]), "cannot be read like the other"),
        (RUN[:2].assign(time=["2026-01-01 10:00Z", "2026-01-01 09:30"]), "row 1: .* time zone"),
        (RUN[:2].assign(time=["morning", "noon"]), "not a date or a time"),
        (RUN.assign(time=RNG.random(SIZE)), "rises and falls"),
        (RUN.assign(time=TIMES)[np.arange(SIZE) % 5 > 0], "jumps here, and often"),
        (downtime(), "after like outcomes"),
        (RUN.assign(Zeitpunkt=TIMES)[::-1], "--column time=Zeitpunkt"),
        (RUN.assign(time=TIMES.strftime("%y-%m-%d %H:%M")), "or the year"),
        (RUN.assign(month=TIMES.month)[::-1], "--column time=month"),
        (RUN.assign(week=range(SIZE))[::-1], "--column time=week"),
        (RUN.assign(episode=np.arange(SIZE) // 10)[::-1], "may be newest first"),
        (pd.concat([WHOLE, WHOLE.assign(reward=0.5)]), "row 120: step 0 comes twice .* row 0"),
        (pd.concat([WHOLE.assign(episode=np.arange(SIZE) // 9).drop(columns="step")] * 2), "id"),
        ([STEPS, STEPS.assign(action=0)], r"Table 2, row \d+: .* Table 1, .* --separate"),
        ([RUN[:70], RUN[50:]], "Table 2, row 0: episode 0 is also in Table 1"),
        ([RUN[:99].drop(columns="episode"), RUN[20:].drop(columns="episode")], "Table 1, row 20"),
        ([STEPS, RUN], "Table 1 has a column for the step, but Table 2 has none"),
        ([STEPS[:9], STEPS[9:].assign(reward=2)], "Table 2, row 0: .* outside the reward range"),
        ([STEPS, STEPS], "given twice"),
        ([], "empty"),
    ],
)
def test_what_cannot_be_known_is_refused(log, message):
    with pytest.raises(cm.CertimdpError, match=message):
        read(log)


def test_the_remedies_work():
    assert outcomes(read(RUN.assign(when=TIMES)[::-1], columns={"time": "when"})) == TRUTH
    assert outcomes(read(RUN.assign(date=TIMES.date), columns={"time": None})) == TRUTH
    assert read([STEPS, STEPS.assign(action=0)], separate=True).calls == 2 * (SIZE - 1)


def test_whole_transitions_need_no_order():
    table = WHOLE.drop(columns=["episode", "step"])
    for times in TIMES.date, RNG.random(SIZE), "noon":
        assert read(table.assign(time=times)).calls == SIZE


@pytest.mark.parametrize("log", [WHOLE, WHOLE.drop(columns="episode")])
def test_rows_exported_many_times_count_once(log):
    samples = read(pd.concat([log] * 50))
    assert outcomes(samples) == outcomes(read(log))
    assert "counted once: 5,880" in " ".join(samples.problem.notes)


@pytest.mark.parametrize("log", [STEPS, RUN.assign(time=TIMES)])
def test_several_files_are_one_log(tmp_path, monkeypatch, log):
    monkeypatch.chdir(tmp_path)
    log[:50].to_csv("a.csv", index=False)
    log[40:90][::-1].to_csv("b.csv", index=False, sep=";")
    assert outcomes(read([log[90:], "b.csv", Path("a.csv")])) == TRUTH
    result = CliRunner().invoke(app, "certify a.csv b.csv --average --reward-range 0 1 --json")
    assert '"calls": 89' in result.stdout


@pytest.mark.parametrize("log", [WHOLE, WHOLE.drop(columns="step").assign(time=TIMES)])
def test_overlapping_logs_cannot_be_added_even_after_saving(tmp_path, log):
    cm.certify(read(log[:30]) + read(log[30:60]), cm.Average()).save(tmp_path)
    saved = cm.load(tmp_path).samples
    assert outcomes(saved + read(log[60:])) == outcomes(read(log))
    with pytest.raises(cm.CertimdpError, match="same steps or times"):
        saved + read(log[59:])
    assert (saved + read(log[59:], separate=True)).calls == SIZE + 1


def days(count):
    """Two episodes a day with a limit of one step. At discount 0.5, the state is worth 0.6."""
    rng = np.random.default_rng(0)
    for ended in rng.random((count, 2)) < 0.5:
        day = {"episode": [0, 1], "step": 0, "state": "open", "action": "wait"}
        rewards = ended * rng.uniform(0.8, 1, 2)
        yield pd.DataFrame(day | {"reward": rewards, "terminated": ended, "truncated": ~ended})


def test_a_cut_log_is_never_extended(tmp_path):
    logs = [day for day in days(40) if day.terminated[0]]
    whole, cut = (next(day for day in logs if day.terminated[1] == end) for end in (True, False))
    cm.certify(read(cut, separate=True), cm.Discounted(0.5)).save(tmp_path)
    declared = {"states": ["open"], "actions": ["wait"], "reward_range": (0, 1), "episodic": True}
    simulator = cm.Simulator(lambda *_: ("open", 1, True), **declared)
    endless = read(cut[1:].assign(truncated=False).iloc[[0, 0]].assign(step=[5, 6]))
    for samples in read(cut, separate=True), cm.load(tmp_path).samples, endless:
        with pytest.raises(cm.CertimdpError, match="overstate the chance to terminate"):
            read(whole) + samples
        with pytest.raises(cm.CertimdpError, match="overstate the chance to terminate"):
            cm.learn(simulator, cm.Discounted(0.5), budget=100, samples=samples)


def test_daily_cut_logs_read_as_their_rows_in_one_table():
    logs = list(days(100))[1:]
    together = read(logs, separate=True)
    assert outcomes(together) == outcomes(read(pd.concat(logs).assign(episode=range(198))))
    low, high = cm.certify(together, cm.Discounted(0.5)).value_bounds["open"]
    assert low <= 0.6 <= high


def test_nan_among_numbered_next_states_is_a_blank():
    path = Path(__file__).parent / "saved/log_nan_next.csv"
    samples = cm.read_samples(path, reward_range=(-2e3, 2e3))
    assert (samples.calls, list(samples.space.states)) == (20, [0, 1])
