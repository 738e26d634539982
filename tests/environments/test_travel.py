from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from worlds import World, declared, mean, model_of, random_rows, require_true

import certimdp as cm
from certimdp.certificate.start import Resets
from certimdp.checker.start import ResetBall
from certimdp.methods.travel import needs

START = {0: 0.7, 2: 0.3}
ROWS, ENDING = random_rows(0), random_rows(1, ending=0.3)
GAMMA = cm.Discounted(0.8)
either = pytest.mark.parametrize("listed", [True, False], ids=["listed", "found"])


def environment(rows=ROWS, limit=None, listed=True, **more):
    return cm.Environment(lambda: World(rows, START, limit), **declared(rows, listed), **more)


@either
@pytest.mark.parametrize(
    ("criterion", "rows"),
    [
        (GAMMA, ROWS),
        (cm.Discounted(0.9, minimize=True), ENDING),
        (cm.FiniteHorizon(4), ROWS),
        (cm.Total(return_range=(0, 10)), ENDING),
        (cm.Reachability([3]), ENDING),
    ],
)
def test_each_objective_holds_at_the_reset(criterion, rows, listed):
    source = environment(rows, limit=7, listed=listed)
    result = cm.learn(source, criterion, epsilon=0.3, seed=0, budget=10**6)
    assert result.certified
    assert result.calls == source.env.steps + source.env.resets
    require_true(result, rows, START)


def test_an_average_takes_one_reset():
    source = environment()
    result = cm.learn(source, cm.Average(), epsilon=0.05, seed=0)
    assert (result.certified, source.env.resets) == (True, 1)
    require_true(result, ROWS, START)


def test_an_average_resets_to_reach_a_state_with_no_way_back():
    rows = ROWS | {(4, action): [(action, 1.0, 0.0, False)] for action in range(2)}
    source = cm.Environment(World(rows, {4: 1.0}), **declared(rows))
    result = cm.learn(source, cm.Average(), epsilon=0.1, seed=0, budget=10**5)
    assert result.certified
    require_true(result, rows, {4: 1.0})


@either
def test_it_finds_the_end_of_a_lock_that_random_play_never_would(listed):
    rows = {
        (state, action): [(min(state + 1, 30) * (action == state % 2), 1.0, state // 30, False)]
        for state in range(31)
        for action in range(2)
    }
    source = cm.Environment(World(rows, {0: 1.0}), **declared(rows, listed), deterministic=True)
    result = cm.learn(source, cm.Discounted(0.95), epsilon=0.5, seed=0, budget=10**5)
    assert result.certified
    require_true(result, rows, {0: 1.0})


def test_a_precision_allows_for_the_error_of_the_start():
    rows = {(state, 0): [(state, 1.0, state, True)] for state in range(2)}
    start = {0: 0.5, 1: 0.5}
    source = cm.Environment(World(rows, start), **declared(rows), deterministic=True)
    result = cm.learn(source, cm.Total(), precision=0.1, seed=0)
    low, high = result.best_start_bounds
    assert 0.05 < high - low <= 0.1
    require_true(result, rows, start)


@either
def test_a_rare_start_that_was_never_seen_is_covered(listed):
    rows = {(0, 0): [(0, 1.0, 0.0, True)], (1, 0): [(1, 1.0, 1.0, True)]}
    start = {0: 0.999, 1: 0.001}
    source = cm.Environment(World(rows, start), **declared(rows, listed), deterministic=True)
    result = cm.learn(source, cm.Total(return_range=(0, 1)), precision=1e-3, budget=100, seed=0)
    assert result.start == {0: 1.0}
    require_true(result, rows, start)


@either
def test_a_given_start_replaces_the_reset(listed):
    result = cm.learn(environment(listed=listed), GAMMA, epsilon=0.3, start=1, seed=0)
    assert result.start == {1: 1.0}
    require_true(result, ROWS, {1: 1.0})


@pytest.mark.parametrize("seed", range(5))
def test_the_ball_of_the_start_against_a_convex_program(seed):
    rng = np.random.default_rng(seed)
    counts, values = np.append(rng.integers(2, 200, 3), 0), rng.random(4)
    resets = Resets(counts, 0.05)
    _, centre, [radius] = resets.ball
    limits = [
        {"type": "eq", "fun": lambda q: q.sum() - 1},
        {"type": "ineq", "fun": lambda q: radius - centre @ np.log(centre / q[:3])},
    ]
    first, box = np.append(centre, 0), [(1e-12, 1)] * 4
    best = minimize(lambda q: -q @ values, first, bounds=box, constraints=limits, tol=1e-12)
    samples = cm.Samples(environment().problem, resets=counts)
    for ball in resets, ResetBall.of(samples, 0.05):
        assert ball.most(values) == pytest.approx(-best.fun, abs=1e-5)


@pytest.mark.parametrize("resets", [[1], [-5, 9], [0.5, 9.0], [np.nan], [9] * 5, [[9]]])
def test_verify_refuses_other_resets(resets):
    result = cm.learn(environment(), GAMMA, budget=2000, seed=0)
    with pytest.raises(cm.CertimdpError, match=r"support only|whole counts"):
        cm.verify(replace(result, samples=replace(result.samples, resets=np.array(resets))))


@either
def test_the_improvement_on_a_baseline_is_at_the_reset(listed):
    model = model_of(ROWS)
    baseline = dict(cm.solve(model, cm.Discounted(0.8, minimize=True)).policy)
    source = environment(listed=listed)
    result = cm.learn(source, GAMMA, baseline=baseline.get, precision=0.3, seed=0)
    policy = {state: result.policy[state] for state in model.states}
    new, old = (mean(cm.evaluate(model, x, GAMMA).values, START) for x in (policy, baseline))
    low, high = cm.verify(result).improvement
    assert 0 < low <= new - old <= high <= low + 0.3


def test_durations_come_from_the_info():
    class Timed(World):
        def step(self, action):
            return *super().step(action)[:4], {"duration": 1 + action}

    source = cm.Environment(Timed(ROWS, START), **declared(ROWS), duration_range=(1, 2))
    result = cm.verify(cm.learn(source, cm.Average(), epsilon=0.05, seed=0))
    rows = [(*pair, *row) for pair, own in ROWS.items() for row in own]
    model = cm.MDP.from_rows(rows, durations={pair: 1 + pair[1] for pair in ROWS})
    low, high = result.best_start_bounds
    assert low <= cm.solve(model, cm.Average()).values[0] <= high < low + 0.2


def test_a_state_out_of_reach_stalls_the_run(monkeypatch):
    monkeypatch.setattr(needs, "PATIENCE", 5000)
    source = cm.Environment(World(ROWS, START), **declared(ROWS) | {"states": range(5)})
    result = cm.learn(source, cm.Average(), epsilon=0.05, seed=0, budget=10**5)
    assert result.status is cm.Status.STALLED
    assert "from 1 of the states: [4]" in result.message


def outcome(result):
    return result.calls, result.loss_bound, result.start_bounds, dict(result.policy)


@either
def test_workers_and_restarts_change_nothing(tmp_path, listed):
    asked = {"epsilon": 0.5, "seed": 3}
    whole = cm.learn(environment(listed=listed, batch_size=50), GAMMA, **asked)
    with ThreadPoolExecutor(3) as pool:
        source = environment(listed=listed, batch_size=50)
        assert outcome(cm.learn(source, GAMMA, **asked, executor=pool)) == outcome(whole)

    steps = (n for n in range(10**9))

    class Impatient(World):
        def step(self, action):
            if next(steps) == whole.calls // 2:
                raise KeyboardInterrupt
            return super().step(action)

    for status in cm.Status.INTERRUPTED, cm.Status.CERTIFIED:
        source = cm.Environment(Impatient(ROWS, START), **declared(ROWS, listed), batch_size=50)
        result = cm.learn(source, GAMMA, **asked, run_dir=tmp_path)
        assert result.status is status
    assert outcome(result) == outcome(whole) == outcome(cm.verify(tmp_path))
    assert "from a reset" in cm.load(tmp_path).report()
    with cm.Learner.open(tmp_path) as learner:
        assert outcome(learner.result()) == outcome(whole)


def test_a_folder_refuses_another_environment(tmp_path):
    cm.learn(environment(), GAMMA, budget=500, run_dir=tmp_path)
    with pytest.raises(cm.CertimdpError, match=r"env\.rows changed"):
        cm.learn(environment(random_rows(5)), GAMMA, budget=900, run_dir=tmp_path)
    assert cm.learn(environment(), GAMMA, budget=900, run_dir=tmp_path).calls == 900


@either
def test_the_samples_of_two_runs_add_up(listed):
    one, other = (cm.learn(environment(listed=listed), GAMMA, budget=1500, seed=s) for s in (0, 1))
    both = cm.certify(one.samples + other.samples, GAMMA)
    assert both.calls == 3000
    assert both.loss_bound < min(one.loss_bound, other.loss_bound)
    require_true(both, ROWS, START)


def test_a_time_limit_counts_every_call():
    source = environment()
    result = cm.learn(source, GAMMA, precision=1e-9, time_limit=0.3, seed=0)
    assert result.status is cm.Status.TIME_LIMIT
    assert result.calls == source.env.steps + source.env.resets


def test_what_cannot_travel_is_refused_by_name():
    with pytest.raises(cm.CertimdpError, match="Bespoke needs calls at pairs"):
        cm.learn(environment(), GAMMA, epsilon=1, method=cm.Bespoke())
    with pytest.raises(cm.CertimdpError, match="environment of its own"):
        cm.learn(cm.Environment(World(ROWS, START), **declared(ROWS)), GAMMA, epsilon=1, workers=2)
    with pytest.raises(cm.CertimdpError, match="cannot be put into the states"):
        cm.Learner(environment().problem, GAMMA, epsilon=1).ask()
    assert cm.learn(environment(), GAMMA, epsilon=1, method=cm.Uniform(), seed=0).certified
