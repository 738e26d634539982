"""Steps that take time, from every source to the saved and verified result."""

from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import certimdp as cm
from certimdp import examples
from certimdp.cli.app import app
from certimdp.samples.tally import Tally

# A job pays 3 and takes 1 on average, or pays 5 and takes 3. The second is best only per step.
SPACE = {"states": range(2), "actions": range(2), "reward_range": (0, 6)}
PROBLEM = SPACE | {"duration_range": (0, 8)}
OPTIONS = ["--states", "0..1", "--actions", "0..1", "--reward-range", "0", "6", "--average"]
MODEL = cm.MDP.from_rows(
    [(s, a, t, 0.5, 3 + 2 * a) for s in range(2) for a in range(2) for t in range(2)],
    durations=[0, 2, 1, 5] * 2,
)


def step(state, action, rng):
    return int(rng.random() < 0.5), 3.0 + 2 * action, rng.random() * (2 + 4 * action)


def batch(state, action, size, rng):
    return rng.integers(2, size=size), 3 + 2 * action, rng.random(size) * (2 + 4 * action)


def log(size=4000, seed=0, slower=1):
    rng = np.random.default_rng(seed)
    rows = [(s, a, *step(s, a, rng)) for s, a in rng.integers(2, size=(size, 2)).tolist()]
    table = pd.DataFrame(rows, columns=["state", "action", "next_state", "reward", "duration"])
    return table.assign(duration=table.duration * slower)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def assert_right(result):
    low, high = cm.verify(result).value_bounds[0]
    assert result.certified
    assert low <= 3 <= high < np.inf
    assert list(result.policy.values()) == [0, 0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: cm.Simulator(step, **PROBLEM),
        lambda: cm.Simulator(numba.njit(step), **PROBLEM),
        lambda: cm.Simulator(batch, batch=True, **PROBLEM),
        lambda: cm.Simulator(step, **PROBLEM, known={(0, 0): [(0, 0.5, 3, 0), (1, 0.5, 3, 2)]}),
        lambda: cm.Simulator(step, **PROBLEM, rewards=lambda s, a: 3 + 2 * a),
        lambda: cm.Simulator(step, **PROBLEM, max_successors=2),
        lambda: cm.Simulator(MODEL.simulator().step, **PROBLEM),
        MODEL.simulator,
    ],
)
def test_every_simulator(make, tmp_path):
    result = cm.learn(make(), cm.Average(), epsilon=0.1, precision=1, seed=0)
    result.save(tmp_path)
    assert_right(cm.verify(tmp_path))
    assert cm.solve(result.samples.model(), cm.Average()).values[0] == pytest.approx(3, abs=0.4)
    assert result.values[0] == pytest.approx(3, abs=0.4)
    assert 0 <= result.estimated_loss <= result.loss_bound
    assert "per unit of time" in str(result)
    assert any("Every step takes between 0 and" in text for text in result.assumptions)


def test_a_deterministic_step_has_one_duration():
    sure = cm.Simulator(
        lambda s, a, rng: (1 - s, 3 + 2 * a, 1 + 2 * a), **PROBLEM, deterministic=True
    )
    result = cm.learn(sure, cm.Average(), epsilon=1e-6, precision=1e-6, seed=0)
    assert_right(result)
    assert result.samples.counts.tolist() == [1] * 4
    with pytest.raises(cm.CertimdpError, match="not deterministic"):
        cm.read_samples(log().assign(next_state=0), **PROBLEM, deterministic=True)


def test_a_run_resumes_only_with_its_range(tmp_path):
    options = {"seed": 0, "run_dir": tmp_path, "epsilon": 0.1}
    first = cm.learn(cm.Simulator(step, **PROBLEM), cm.Average(), budget=200, **options)
    with pytest.raises(cm.CertimdpError, match="duration_range was"):
        cm.learn(cm.Simulator(step, **SPACE, duration_range=(0, 9)), cm.Average(), **options)
    assert_right(later := cm.learn(cm.Simulator(step, **PROBLEM), cm.Average(), **options))
    assert later.history[0].calls == first.history[0].calls


def test_ask_and_tell(tmp_path):
    rng, folder, file = np.random.default_rng(0), tmp_path / "run", tmp_path / "answers.csv"
    run("ask", folder, *OPTIONS, "--duration-range", 0, 8, "--epsilon", 0.1, "--seed", 0)
    with cm.Learner.open(folder) as learner:
        for request in learner.ask():
            learner.tell(request, [step(0, request.action, rng) for _ in range(request.calls)])
    while True:
        with cm.Learner.open(folder) as learner:
            if not (requests := learner.ask()):
                return assert_right(learner.result())
        rows = [(r.id, *step(0, r.action, rng)) for r in requests for _ in range(r.calls)]
        pd.DataFrame(rows, columns=["id", "next_state", "reward", "duration"]).to_csv(file)
        assert run("tell", folder, file).exit_code == 0


def test_a_log(tmp_path):
    log().rename(columns={"duration": "Duration (h)"}).to_csv(
        file := tmp_path / "log.csv", index=False
    )
    with pytest.raises(cm.CertimdpError, match="--duration-range LOW HIGH"):
        cm.read_samples(file, **SPACE)
    with pytest.raises(cm.CertimdpError, match="how long each step took"):
        cm.read_samples(log().drop(columns="duration"), **PROBLEM)
    with pytest.raises(cm.CertimdpError, match=r"line \d+.*outside the duration range"):
        cm.read_samples(file, **SPACE, duration_range=(0, 5))
    by_step = cm.certify(cm.read_samples(file, **SPACE, columns={"duration": None}), cm.Average())
    assert by_step.policy[0] == 1
    run(
        "certify",
        file,
        *OPTIONS,
        "--duration-range",
        0,
        8,
        "--epsilon",
        0.1,
        "--out",
        tmp_path / "out",
    )
    assert_right(cm.verify(tmp_path / "out"))


def test_known_rows_from_a_table(tmp_path):
    rows = {"state": [0, 1], "action": 0, "next_state": [1, 0], "probability": 1, "reward": 3}
    pd.DataFrame(rows | {"duration": [0.5, 1.5]}).to_csv(
        known := tmp_path / "known.csv", index=False
    )
    result = cm.certify(
        cm.read_samples(log().query("action == 1"), **PROBLEM, known=known), cm.Average()
    )
    assert cm.verify(result).value_bounds[0] == pytest.approx((3, 3))
    run(
        "ask",
        tmp_path / "run",
        *OPTIONS,
        "--duration-range",
        0,
        8,
        "--known",
        known,
        "--budget",
        99,
    )
    with cm.Learner.open(tmp_path / "run") as learner:
        assert learner.result().value_bounds[0] == pytest.approx((3, 3))


def test_sums_of_samples_must_agree_on_time():
    first = cm.read_samples(log(), **PROBLEM)
    assert_right(
        cm.certify(first + cm.read_samples(log(seed=1), **PROBLEM), cm.Average(), epsilon=0.1)
    )
    with pytest.raises(cm.CertimdpError, match="mean duration"):
        first + cm.read_samples(log(seed=1, slower=0.5), **PROBLEM)
    untimed = cm.read_samples(log(seed=1).drop(columns="duration"), **SPACE)
    for one, other in (first, untimed), (untimed, first):
        with pytest.raises(cm.CertimdpError, match="duration_range"):
            one + other


@pytest.mark.parametrize("values", [3, 10**6])
def test_a_tally_keeps_the_joint_moments(values):
    rng = np.random.default_rng(0)
    durations = 1e6 + rng.integers(values, size=3000) / values
    rewards, zeros = durations + rng.integers(2, size=3000), np.zeros(3000, int)
    parts = [
        Tally.of(zeros[p], zeros[p], rewards[p], None, durations[p])
        for p in (slice(50), slice(50, None))
    ]
    for cells in Tally.merge(parts), Tally.of(zeros, zeros, rewards, zeros + 1, durations):
        assert len(cells.counts) == (6 if values == 3 else 1)
        between = np.cov(cells.rewards, cells.durations, fweights=cells.counts, ddof=0)
        within = np.array(
            [[cells.scatter, cells.times[:, 2]], [cells.times[:, 2], cells.times[:, 1]]]
        )
        assert between + within.sum(axis=2) / 3000 == pytest.approx(
            np.cov(rewards, durations, ddof=0)
        )


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ((0, 1, 9), "duration 9.0 is outside"),
        ((0, 1, np.nan), "duration nan is outside"),
        ((0, 1), r"must return \(next_state, reward, duration\)"),
        ((0, 1, False), "duration"),
    ],
)
def test_a_wrong_duration_is_refused(outcome, message, in_batches):
    with pytest.raises(cm.CertimdpError, match=message):
        cm.learn(
            cm.Simulator(lambda *_: outcome, **PROBLEM, batch=in_batches), cm.Average(), budget=99
        )


def test_other_questions_do_as_solve_does():
    simulator = MODEL.simulator()
    for criterion in cm.Discounted(0.9), cm.FiniteHorizon(3, discount=0.9):
        with pytest.raises(cm.CertimdpError, match="discount for each step"):
            cm.learn(simulator, criterion, epsilon=1)
    with pytest.raises(cm.CertimdpError, match="counts steps"):
        cm.learn(simulator, cm.Average(), epsilon=1, method=cm.Interval(2))
    for criterion in cm.FiniteHorizon(3), cm.Total(until=1), cm.Reachability(1):
        low, high = cm.verify(cm.learn(simulator, criterion, budget=9999, seed=0)).best_bounds[0]
        assert low <= cm.solve(MODEL, criterion).values[0] <= high + 1e-5 < np.inf
    with pytest.raises(cm.CertimdpError, match="pass duration_range"):
        cm.learn(cm.Simulator(step, **SPACE), cm.Average(), epsilon=1)


@pytest.mark.parametrize("kind", ["plain", "numba", "batch"])
def test_terminated_follows_the_duration(kind):
    def ending(state, action, rng):
        return 1, 2.0, 3.0, True

    own = {"plain": ending, "numba": numba.njit(ending), "batch": lambda *_: ending(0, 0, 0)}[kind]
    simulator = cm.Simulator(own, **PROBLEM, episodic=True, batch=kind == "batch")
    result = cm.verify(cm.learn(simulator, cm.Reachability(1), precision=0.1, seed=0))
    assert result.best_bounds[0][0] >= 0.9
    assert result.samples.model().durations[0] == 3


def test_a_proof_per_step_is_no_proof_per_unit_of_time():
    result = cm.certify(cm.read_samples(log(), **PROBLEM), cm.Average())
    with pytest.raises(cm.CertimdpError, match="counts steps"):
        cm.verify(replace(result, certificate=replace(result.certificate, proof="ongoing-1")))


@pytest.mark.parametrize("gain", [-1, 0, 1])
def test_a_loop_that_takes_no_time_stalls_unless_it_loses(gain):
    def switching(state, action, size, rng):
        return (1 - state, gain, 0) if action else (state, 0.5 * (state + 1), 2 * rng.random(size))

    simulator = cm.Simulator(switching, **PROBLEM | {"reward_range": (-1, 1)}, batch=True)
    assert cm.learn(simulator, cm.Average(), budget=2, seed=0).sample_next
    result = cm.verify(cm.learn(simulator, cm.Average(), epsilon=0.1, seed=0))
    if gain < 0:
        assert result.certified
        assert list(result.policy.values()) == [1, 0]
    else:
        assert (result.status, result.loss_bound) == ("stalled", np.inf)
        assert "no time passing" in result.message


def test_states_with_different_best_rates_stall():
    apart = cm.MDP.from_rows([(0, 0, 0, 1, 1), (1, 0, 1, 1, 1)], durations=[1, 2])
    result = cm.verify(cm.learn(apart.simulator(), cm.Average(), precision=0.1, seed=0))
    assert "cut off from the best rate" in result.message
    assert result.value_bounds[1][0] <= 0.5 < 1 <= result.value_bounds[0][1]


@pytest.mark.parametrize(("short", "longest"), [(0.1, 8), (1, 1e5)])
def test_a_class_of_short_steps_stalls_on_its_rate(short, longest):
    rows = [(0, 0, 0, 1, 16), (0, 1, 0, 1, 0), (1, 0, 1, 1, 1.7 * short), (1, 1, 1, 1, 0)]
    apart = cm.MDP.from_rows(rows, durations=[8, 8, short, short])
    simulator = apart.simulator(duration_range=(0, longest))
    result = cm.learn(simulator, cm.Average(), epsilon=0.1, budget=10**9, seed=0)
    assert result.status == "stalled"
    assert "cut off from the best rate: [1]" in result.message


def history(minutes):
    """A log with no next states, in which each row is stamped as its step starts."""
    rng, size = np.random.default_rng(0), len(minutes)
    starts = pd.Timestamp("2026-01-01") + pd.to_timedelta(minutes.cumsum() - minutes, "m")
    drawn = dict(zip(("state", "action", "reward"), rng.integers(2, size=(3, size)), strict=True))
    return pd.DataFrame(drawn | {"timestamp": starts, "duration": minutes})


def read_history(table):
    return cm.read_samples(table, **SPACE, duration_range=(0, 50))


RARELY_LONG = np.where(np.random.default_rng(1).random(2000) < 0.015, 50, 1)


@pytest.mark.parametrize(
    "saved",
    [
        lambda t: t,
        lambda t: t.assign(duration=(t.duration / 60).round(3)),
        lambda t: t.assign(timestamp=t.timestamp + pd.to_timedelta(t.duration, "m")),
        lambda t: t.drop(columns="timestamp").assign(step=t.duration.cumsum() - t.duration),
    ],
)
def test_a_long_step_is_no_gap_in_a_log(saved):
    assert read_history(saved(history(RARELY_LONG))).calls == len(RARELY_LONG) - 1


def test_a_log_is_not_joined_across_time_that_no_duration_covers():
    table = history(np.random.default_rng(1).uniform(1, 10, 2000))
    lost = table.duration.idxmax()
    assert read_history(table.drop(lost).reset_index(drop=True)).calls == len(table) - 3
    with pytest.raises(cm.CertimdpError, match="keep to their durations"):
        read_history(table[table.duration < 8].reset_index(drop=True))
    with pytest.raises(cm.CertimdpError, match="jumps here"):
        read_history(history(RARELY_LONG).assign(duration=RARELY_LONG.clip(0, 8)))


def test_constant_durations_cost_little_more_than_none():
    model = examples.riverswim().model()
    timed = replace(
        model, outcomes=replace(model.outcomes, durations=2 + 0 * model.outcomes.probabilities)
    )
    plain = cm.learn(model.simulator(), cm.Average(), epsilon=0.01, seed=0)
    wide = cm.learn(timed.simulator(duration_range=(0, 8)), cm.Average(), epsilon=0.005, seed=0)
    assert wide.certified
    assert wide.calls <= 1.5 * plain.calls
