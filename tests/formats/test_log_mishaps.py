"""Logs as people paste, sort and stamp them."""

import numpy as np
import pandas as pd
import pytest
from log_cases import bare, clean_log

import certimdp as cm
from certimdp.formats.logs.copies import _surprise

COLUMNS = ["state", "action", "reward", "next_state"]


def read(log):
    return cm.read_samples(log, reward_range=(0, 1))


def run(size, seed=0, length=None):
    rng, rows = np.random.default_rng(seed), np.arange(size)
    states, paid = rng.integers(3, size=size + 1), rng.random(size) < 0.4
    columns = states[:-1], rng.integers(2, size=size), 1.0 * paid, states[1:]
    log = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return log if length is None else log.assign(episode=rows // length)


@pytest.mark.parametrize(
    "tables",
    [
        [run(200)] * 2,
        [run(200).drop(columns="next_state")] * 2,
        [run(400)[:300], run(400)[150:]],
        [run(100).assign(episode=i, step=range(100)) for i in range(3)],
        [bare(clean_log(np.random.default_rng(1), 1000))] * 2,
    ],
    ids=["pasted", "no next state", "overlapping", "one seed for all episodes", "episodic"],
)
def test_copied_rows_are_refused_whatever_their_keys(tables):
    assert read(tables[0]).calls >= len(tables[0]) - 1
    with pytest.raises(cm.CertimdpError, match=r"row \d+: \d+ or more rows .* repeat those from"):
        read(pd.concat(tables))


def test_the_surprise_of_a_stretch_is_its_best_likelihood():
    rows = np.array([[0, 0, 1, -1, 0, 1], [0, 1, 1, -1, 0, 1], [0, 0, 5, -1, 0, 6]])
    best = [1, 1 / 4, 1 / 4, 1 / 4, 4 / 27, 4 / 27 / 4]
    assert np.exp(-_surprise(rows)) == pytest.approx(best)


@pytest.mark.parametrize(
    "rows",
    [
        [(i, 0, i / 50, (i + 1) % 50) for i in range(50)] * 40,
        [(0, 0, paid, 0) for paid in (1, 1, 0, 0)] * 500,
        [(0, 0, 1, 0)] * 800 + [(0, 0, 0, 1)] * 200 + [(1, 0, 0.5, 0)] * 1000,
    ],
    ids=["a cycle", "a short pattern", "counts written out"],
)
def test_rows_that_are_repeated_by_hand_or_by_nature_all_count(rows):
    assert read(pd.DataFrame(rows, columns=COLUMNS)).calls == 2000


@pytest.mark.parametrize("by", [[], ["next_state"], ["reward", "next_state"]])
@pytest.mark.parametrize("length", [None, 20])
def test_whole_transitions_may_be_sorted_by_pair(by, length):
    log = run(3000, length=length)
    assert read(log.sort_values(["state", "action", *by])).sources == read(log).sources


def test_a_frame_whose_next_row_is_no_longer_the_next_step_is_refused():
    log = run(600).drop(columns="next_state")
    for moved in log.sort_values("state", kind="stable"), log.sample(frac=1, random_state=0):
        with pytest.raises(cm.CertimdpError, match="index both rises and falls"):
            read(moved)
        assert read(moved.sort_index()).sources == read(log).sources
    side_by_side = log.assign(episode=log.index % 3).sort_values("episode", kind="stable")
    assert read(side_by_side).calls == 597


def test_a_drift_is_not_taken_for_sorting():
    rng, states = np.random.default_rng(0), np.repeat([0, 1], 1000)
    paid = rng.random(1999) < np.linspace(1, -1, 1999)
    log = pd.DataFrame({"state": states[:-1], "action": 0, "next_state": states[1:]})
    repriced = run(2000).assign(reward=np.repeat([1, 0.5], 1000))
    for rows in log.assign(reward=1.0 * paid), repriced, repriced.sort_values(COLUMNS[:2]):
        with pytest.raises(cm.CertimdpError, match="not Markov"):
            read(rows)


def test_a_row_that_only_records_a_reset_is_refused():
    log = run(3000).assign(terminated=np.random.default_rng(1).random(3000) < 0.2)
    assert read(log).calls == 3000
    resets = log.terminated.shift(fill_value=False)
    log = log.assign(reward=log.reward * ~resets)
    with pytest.raises(cm.CertimdpError, match="only records a reset"):
        read(log)


def test_whole_transitions_may_share_a_tick_of_the_clock():
    log = run(1000, length=50).assign(timestamp=1_770_000_000 + np.arange(1000) // 7)
    assert read(log).calls == read(log[::-1]).calls == 1000
    ticking = log.assign(timestamp=1_770_000_000 + np.arange(1000))
    with pytest.raises(cm.CertimdpError, match="comes twice"):
        read(pd.concat([ticking, ticking.assign(reward=0.5)]))


def test_machines_that_mostly_agree_on_a_day_are_no_copies():
    days = np.tile(pd.date_range("2026-01-01", periods=200), 10)
    paid = np.random.default_rng(0).random(2000) < 0.97
    log = pd.DataFrame({"date": days, "state": 0, "action": 0, "next_state": 0})
    assert read(log.assign(reward=1.0 * paid)).calls == 2000


@pytest.mark.parametrize("mark", [";", "; ", ";;"])
def test_a_row_behind_a_semicolon_is_a_comment(tmp_path, mark):
    path = tmp_path / "model.csv"
    path.write_text(f"state,action,next_state,p,reward\n0,a,0,1,1\n{mark}0,b,0,1,9\n")
    assert cm.read_mdp(path).space.n_pairs == 1


def test_a_repeated_step_with_another_duration_is_refused():
    log = pd.DataFrame({"episode": 0, "step": [0, 1, 1], "duration": [1, 1, 5]})
    log = log.assign(state=0, action=0, reward=1, next_state=0)
    with pytest.raises(cm.CertimdpError, match="step 1"):
        cm.read_samples(log, reward_range=(0, 1), duration_range=(0, 8))
