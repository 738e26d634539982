from collections import Counter

import numpy as np
import pandas as pd
import pytest

import certimdp as cm
from certimdp.formats.tables.hashing import factorize_words

ROWS = "state,action,reward,next_state"
END = "the end"


def outcomes(samples):
    space, tally = samples.space, samples.tally
    cells = zip(tally.pairs, tally.successors, tally.rewards, tally.counts, strict=True)
    return Counter({(*space.labels(p), r, [*space.states, END][s]): n for p, s, r, n in cells})


@pytest.fixture
def read(save):
    """Read a log whose lines are separated by spaces."""
    return lambda text, **options: cm.read_samples(
        save(text.replace(" ", "\n")), **{"reward_range": (0, 9)} | options
    )


def test_rows_are_counted_and_what_was_never_seen_is_unknown(read):
    samples = read(f"{ROWS} 0,a,1,1 0,a,1,1 0,a,2,1 1,b,0,5")
    assert outcomes(samples) == {(0, "a", 1, 1): 2, (0, "a", 2, 1): 1, (1, "b", 0, 5): 1}
    assert list(samples.space.states) == [0, 1, 5]
    assert samples.counts.tolist() == [3, 0, 0, 1, 0, 0]
    assert not samples.problem.listed
    assert not samples.problem.episodic
    assert "possible in every state" in " ".join(samples.problem.notes)


def test_declared_labels_are_matched_not_evaluated(read):
    states = [(0, 1), "007", 7, "NA"]
    log = f'{ROWS} "(0,1)",TRUE,1,007 7.0,false,2,NA'
    samples = read(log, states=states, actions=lambda s: [True] if s == (0, 1) else [False])
    assert outcomes(samples) == {((0, 1), True, 1, "007"): 1, (7, False, 2, "NA"): 1}
    assert samples.problem.listed
    assert not read(log, states=states).problem.listed


def test_termination_is_kept_apart_from_truncation(read):
    samples = read(f"{ROWS},terminated,truncated 0,a,1,0,0,1 0,a,2,goal,1,0 0,a,3,,True,True")
    assert outcomes(samples) == {(0, "a", 1, 0): 1, (0, "a", 2, END): 1, (0, "a", 3, END): 1}
    assert list(samples.space.states) == [0]
    assert samples.problem.episodic
    assert read(f"{ROWS},terminated 0,a,1,goal,0 goal,,,,1").problem.episodic
    assert not read(f"{ROWS},done,truncated 0,a,1,0,1,1").problem.episodic
    assert read(f"{ROWS},done 0,a,1,0,1", columns={"terminated": "done"}).problem.episodic
    assert read(f"{ROWS},terminated 0,a,1,0,0", episodic=True).problem.episodic


@pytest.mark.parametrize(
    "log",
    [
        "episode,state,action,reward x,0,a,1 x,1,a,2 x,0,a,0 y,2,a,3 y,2,a,0",
        "episode,state,action,reward x,0,a,1 x,1,a,2 x,0,, y,2,a,3 y,2,,",
        "episode,state,action,reward x,0,a,1 y,2,a,3 x,1,a,2 y,2,a,0 x,0,a,0",
        "episode,step,state,action,reward 7,1,2,a,0 3,2,0,a,0 3,1,1,a,2 7,0,2,a,3 3,0,0,a,1",
        "bus,period,state,action,reward x,0,0,a,1 x,1,1,a,2 x,2,0,a,0 y,0,2,a,3 y,1,2,a,0",
        "step,state,action,reward 0,0,a,1 1,1,a,2 2,0,a,0 9,2,a,3 10,2,a,0",
        "state,action,reward,truncated 0,a,1,0 1,a,2,0 0,a,0,1 2,a,3,0 2,a,0,1",
        "state,action,reward,truncated 0,a,1,0 1,a,2,1 0,,, 2,a,3,1 2,,,",
        f"episode,{ROWS} x,0,a,1,1 x,1,a,2,0 x,0,a,0, y,2,a,3,2.0 y,2,a,0,",
    ],
)
def test_episodes_are_never_joined(read, log):
    assert outcomes(read(log)) == {(0, "a", 1, 1): 1, (1, "a", 2, 0): 1, (2, "a", 3, 2): 1}


@pytest.mark.parametrize("ending", ["1,a,2,1", "1,a,2,1 goal,,,1", "1,a,2,0 goal,,,1"])
def test_a_last_state_may_have_a_row_of_its_own(read, ending):
    samples = read(f"state,action,reward,terminated 0,a,1,0 {ending} 0,a,1,0 {ending}")
    assert outcomes(samples) == {(0, "a", 1, 1): 2, (1, "a", 2, END): 2}
    assert list(samples.space.states) == [0, 1]


@pytest.mark.parametrize("limits", [[2], [2, 3, 4]])
def test_cut_episodes_do_not_overstate_the_chance_to_terminate(limits):
    rng, rows = np.random.default_rng(0), []
    for episode in range(8000):
        length = rng.geometric(0.3)
        rows += [
            (episode, 0, 0, 0, t + 1 == length) for t in range(min(length, rng.choice(limits)))
        ]
    log = pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "terminated"])
    samples = cm.read_samples(log, reward_range=(0, 1))
    assert samples.calls >= 8000
    assert outcomes(samples)[0, 0, 0, END] / samples.calls == pytest.approx(0.3, abs=0.015)
    assert "overstate" in " ".join(samples.problem.notes)
    assert "episodes are independent" in samples.problem.notes[-1]


def test_a_log_that_ends_in_mid_episode_loses_one_row(read):
    samples = read("state,action,reward,terminated 0,a,0,0 0,a,0,0 0,a,0,1 0,a,0,0")
    assert samples.calls == 3
    assert "independent" not in " ".join(samples.problem.notes)


def test_grouped_rows(read):
    samples = read(f"{ROWS},count 0,a,1,0,1e12 0,a,2,0,0", columns={"count": "count"})
    assert outcomes(samples) == {(0, "a", 1, 0): 10**12}


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (f"{ROWS} 0,a,1,0", {"reward_range": None}, "--reward-range"),
        (f"{ROWS} 0,a,1,0", {"reward_range": (2, 1)}, "reward_range"),
        (f"{ROWS} 0,a,1,0 0,a,10,0", {}, "line 3: At state 0, action 'a', the reward 10.0 is out"),
        (f"{ROWS} 0,a,,0", {}, "line 2: the reward is blank"),
        (f"{ROWS} 0,,0,0", {}, "line 2: the action is blank"),
        (f"{ROWS} 0,a,1,0 ,a,1,0", {}, "line 3: the state is blank"),
        (f"{ROWS} 0,a,1, 0,a,1,0", {}, "line 2: the next_state is blank"),
        (f"{ROWS} 0,a,1,NA", {}, "line 2: .* a state or a missing value"),
        (f"{ROWS} low,a,1,Low", {}, "'low' and 'Low'"),
        (f"{ROWS} 0,a,1,3", {"states": range(3)}, "line 2: the next_state '3' is not among"),
        (f"{ROWS} 0,1,1,1", {"actions": lambda s: [s]}, "line 2: state 0 has no action '1'"),
        (f"{ROWS} 0,a,1,0", {"states": range(10**12)}, "limit"),
        (f"{ROWS},done 0,a,1,0,1", {}, "line 2: `done` may mean"),
        (f"{ROWS},terminated 0,a,1,0,maybe", {}, "line 2: terminated is 'maybe'"),
        (f"{ROWS},terminated 0,a,1,0,1", {"episodic": False}, "line 2: the process terminates"),
        (f"{ROWS} 0,a,1,0", {"episodic": True}, "must say where"),
        (f"{ROWS},probability 0,a,1,0,0.5 0,a,2,0,0.5", {}, "a model, not a log"),
        (f"{ROWS},count 0,a,1,0,5", {}, "--column count=count"),
        (f"{ROWS} 0,a,1,0", {"columns": {"gain": "x"}}, "No column has the role 'gain'"),
        (f"{ROWS} 0,a,1,0", {"columns": {"episode": "bus"}}, "no column 'bus'"),
        ("bus,state,action,reward x,0,a,1 y,1,a,1", {}, r"\['bus'\].*--column episode="),
        ("state,action,reward 0,a,1  1,a,1", {}, "line 2: an empty row follows"),
        ("state,action,reward 0,a,0 1,,1", {}, "line 3: the action is blank, but there is a rew"),
        ("t,state,action,reward 0,0,a,1 1,0,a,1 4,0,a,1 9,0,a,1", {}, "line 4: the steps jump"),
        ("episode,state,action,reward x,0,a,1 x,0,,0 x,0,a,1", {}, "line 3: .* episode goes on"),
        (f"{ROWS} 0,a,1,0 0,a,1,", {}, "line 3: the next_state is blank"),
        ("state,action,reward 0,1,1 0,1,1 Total,2,2", {}, "line 4: .* row of totals"),
        (f"id,{ROWS} 1,0,1,1,0 Total,0,1,1,0", {}, "line 3: .* row of totals"),
        ("state,action,reward 0,a,1", {}, "no row whose next state is known"),
        ("t,state,action,reward 0,0,a,1 0,5,a,1 1,0,a,1 1,5,a,1", {}, "line 5: step 1.* twice"),
        ("episode,state,action,reward" + " x,0,a,1 x,0,a,1 y,0,a,1 y,0,a,1" * 2, {}, "same id"),
    ],
)
def test_the_message_names_the_cause(read, log, options, message):
    with pytest.raises(cm.CertimdpError, match=message):
        read(log, **options)


def test_labels_keep_their_spelling_throughout_a_long_log(read):
    late = ["007", "1.5", "a-label-longer-than-the-first-rows", "a-label-longer-than-the-first-row"]
    samples = read(ROWS + " 7,a,1,7" * 1_400_000 + "".join(f" 7,a,1,{state}" for state in late))
    assert outcomes(samples) == {("7", "a", 1, s): 1 for s in late} | {
        ("7", "a", 1, "7"): 1_400_000
    }
    assert list(read(f"{ROWS} 7,a,1,007").space.states) == ["7", "007"]


def test_learning_continues_from_a_log(read):
    def step(state, action, rng):
        return int(rng.integers(2)), float(action == state)

    simulator = cm.Simulator(step, states=range(2), actions=range(2), reward_range=(0, 1))
    samples = read(ROWS + " 0,0,1,0 0,0,1,1" * 5000, like=simulator, reward_range=None)
    result = cm.learn(simulator, cm.Discounted(0.5), epsilon=0.2, samples=samples, seed=0)
    assert result.certified
    assert result.samples.counts[0] >= 10_000
    assert result.samples.counts[1:].sum() < 10_000


def test_a_log_is_held_to_the_declarations(read):
    declared = {"states": range(2), "actions": "a", "successors": lambda state, action: [0]}
    assert read(f"{ROWS} 0,a,1,0", **declared).problem.knowledge is not None
    with pytest.raises(cm.CertimdpError, match="state 0, action 'a'"):
        read(f"{ROWS} 0,a,1,1", **declared)


def test_a_workbook_may_store_a_label_as_a_number_or_as_text(tmp_path):
    log = pd.DataFrame({"states": [1, "1"], "actions": 0, "rewards": 0, "next_states": ["x", 1]})
    log.to_excel(tmp_path / "log.xlsx", index=False)
    assert list(cm.read_samples(tmp_path / "log.xlsx", reward_range=(0, 1)).space.states) == [
        "1",
        "x",
    ]


@pytest.mark.parametrize("dtype", ["S8", "S24", "i8"])
def test_the_compiled_factorize_equals_that_of_pandas(dtype):
    cells = (np.random.default_rng(0).integers(10_000, size=30_000) ** 4).astype(dtype)
    codes, distinct = factorize_words(cells)
    expected_codes, expected = pd.factorize(cells.astype(object))
    assert codes.tolist() == expected_codes.tolist()
    assert distinct.tolist() == expected.tolist()


def test_declared_actions_may_be_a_dict_by_state(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("state,action,next_state,reward\n0,0,1,1\n1,1,0,0\n2,0,0,0\n")
    actions = {0: [0], 1: [0, 1], 2: [0]}
    space = cm.read_samples(path, reward_range=(0, 1), states=range(3), actions=actions).space
    assert {state: space.actions_in(state) for state in range(3)} == actions
