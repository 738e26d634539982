import numpy as np
import pandas as pd
import pytest

import certimdp as cm

RANGE = {"reward_range": (0, 1)}


def customers(count=200, seed=0):
    """Each month a fifth of them leave. The rest are cut off at different ages."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(count):
        state = rng.integers(5)
        for _ in range(rng.integers(2, 12)):
            after, left = rng.integers(5), rng.random() < 0.2
            rows.append((episode, state, "keep", 1, after, left))
            if left:
                break
            state = after
    return pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "after", "Left"])


@pytest.fixture
def log():
    return customers().drop(columns="after")


@pytest.mark.parametrize("suffix", [".csv", ".parquet", None])
@pytest.mark.parametrize(
    ("on", "off", "is_flag"),
    [
        *[(True, False, True), (1.0, 0.0, True), ("WAHR", "FALSCH", True), ("yes", "", True)],
        *[("moved", "", False), ("moved", "NA", False), (0, 1, False), ("gone", "active", False)],
    ],
)
def test_a_column_that_marks_only_last_rows_is_refused(log, tmp_path, suffix, on, off, is_flag):
    source = log.assign(Left=np.where(log.Left, on, off)).iloc[:, ::-1]
    if suffix:
        getattr(source, f"to_{suffix[1:]}")(source := tmp_path / f"log{suffix}", index=False)
    with pytest.raises(cm.CertimdpError, match=r"'Left' marks .* last rows") as error:
        cm.read_samples(source, **RANGE)
    assert ("--column terminated=Left" in str(error.value)) == is_flag


def test_the_user_may_name_it_or_say_that_nothing_terminates(log):
    for role, name in ("terminated", "Left"), ("truncated", "Left"), ("terminated", None):
        own = log.assign(why=np.where(log.Left, "moved", ""))
        samples = cm.read_samples(own, columns={role: name}, **RANGE)
        assert samples.problem.episodic == (role == "terminated" and name is not None)
    assert not cm.read_samples(log, episodic=False, **RANGE).problem.episodic


def test_a_second_way_to_end_is_refused_too(log):
    odd = log.episode % 2 == 1
    log = log.assign(terminated=log.Left & odd, Left=log.Left & ~odd)
    with pytest.raises(cm.CertimdpError, match="ignoring it, say --column truncated= "):
        cm.read_samples(log, **RANGE)
    assert cm.read_samples(log, columns={"truncated": None}, **RANGE).problem.episodic


@pytest.mark.parametrize("end", [None, "gone"])
def test_with_no_episodes_the_next_state_shows_the_last_rows(end):
    log = customers().sample(frac=1, random_state=0).drop(columns="episode")
    log["next_state"] = log.pop("after").astype(object).mask(log.Left, end)
    with pytest.raises(cm.CertimdpError, match=r"'Left' marks .* blank or never acted in"):
        cm.read_samples(log, **RANGE)


def test_so_does_a_jump_to_a_new_start():
    log = customers().rename(columns={"after": "next_state"})
    log.loc[log.Left, "next_state"] = (log.state.shift(-1, fill_value=0) + 1) % 5
    with pytest.raises(cm.CertimdpError, match=r"'Left' marks .* starts afresh"):
        cm.read_samples(log.drop(columns="episode"), **RANGE)


def test_the_mark_is_found_in_overlapping_files(log, save):
    log["step"] = log.groupby("episode").cumcount()
    parts = log[:500], log[400:][::-1]
    texts = (part.to_csv(index=False).replace("\n", "\n\n", 3) for part in parts)
    with pytest.raises(cm.CertimdpError, match=f"this row and {log.Left.sum() - 1} more"):
        cm.read_samples([save(text, f"{i}.csv") for i, text in enumerate(texts)], **RANGE)


def test_other_columns_and_lucky_flags_are_let_through(log):
    last = log.episode != log.episode.shift(-1)
    others = log.assign(Left=log.Left | (log.index == last.argmin()), site="A", row=log.index)
    others["tags"] = [[1]] * len(log)
    assert cm.read_samples(others, **RANGE).calls == (~last).sum()
    for seed in range(30):
        small = customers(3, seed).drop(columns="after")
        small["Left"] = np.random.default_rng(seed).random(len(small)) < 0.2
        assert cm.read_samples(small, **RANGE).calls == len(small) - 3


@pytest.mark.parametrize("start", [None, 0])
def test_the_advice_for_a_log_that_lost_many_rows_is_to_log_last_states(log, start):
    def certified(log):
        samples = cm.read_samples(log, columns={"terminated": "Left"}, **RANGE)
        return cm.certify(samples, cm.Discounted(0.9), start=start)

    result = certified(log)
    assert result.message.startswith("For a smaller bound, log each episode's last state")
    assert f"{1 - result.calls / len(log):.0%} of the log's rows" in result.message
    whole = customers().rename(columns={"after": "next_state"})
    assert certified(whole).message.startswith("For a smaller bound, add samples")


@pytest.mark.parametrize(
    ("declared", "phrase"),
    [
        ({"states": range(5)}, "The states were declared, but the actions came from the log"),
        ({"actions": ["keep"]}, "The actions were declared, but the states came from the log"),
        ({}, "They were taken from the log, not declared"),
    ],
)
def test_the_assumptions_say_what_was_declared(log, tmp_path, declared, phrase):
    samples = cm.read_samples(log.drop(columns="Left"), **RANGE, **declared)
    cm.certify(samples, cm.Discounted(0.9)).save(tmp_path / "run")
    assert phrase in cm.load(tmp_path / "run").assumptions[0]
