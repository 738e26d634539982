import signal
import time

import numpy as np
import pytest
from simulators import CRITERION, Rounds, assert_identical, ring, run, true_loss, walk

import certimdp as cm
from certimdp.model.arrays import exact_sum
from certimdp.results.run import trim


class Counted:
    """The walk, counting its calls, with Ctrl-C at one of them."""

    def __init__(self, interrupt=None):
        self.calls, self.interrupt = 0, interrupt

    def __call__(self, state, action, rng):
        self.calls += 1
        if self.calls == self.interrupt:
            signal.raise_signal(signal.SIGINT)
        return walk(state, action, rng)


@pytest.mark.parametrize("criterion", [cm.Discounted(0.9), cm.Average(), cm.Average(minimize=True)])
def test_a_step_function_is_certified_and_its_model_agrees(criterion):
    example = cm.examples.machine()
    span = np.ptp(example.reward_range)
    result = cm.learn(example.simulator(), criterion, epsilon=0.1 * span, seed=1)
    assert result.status == "certified"
    assert true_loss(example.model(), result) <= result.loss_bound + 1e-9
    assert result.history[-1].calls == result.calls


def test_the_seed_decides_the_result_and_a_fresh_one_is_recorded():
    one, other = (cm.learn(ring(), CRITERION, budget=2000) for _ in range(2))
    assert one.loss_bound != other.loss_bound
    assert_identical(one, cm.learn(ring(), CRITERION, budget=2000, seed=one.task.seed))


@pytest.mark.parametrize("budget", [0, 1, 5, 39, 100, 1e3, 4999])
def test_the_budget_is_spent_and_never_passed(budget):
    step = Counted()
    result = cm.learn(ring(step), CRITERION, epsilon=1e-9, budget=budget, seed=0)
    assert step.calls == result.calls == budget
    assert result.status == "budget"
    assert "Raise the budget" in result.message


@pytest.mark.parametrize("seed", range(20))
def test_trimming_is_proportional(seed):
    rng = np.random.default_rng(seed)
    request = rng.integers(3, size=50) * rng.integers(10 ** (seed % 18 + 1), size=50)
    calls = exact_sum(request) // int(rng.integers(2, 99))
    trimmed = trim(request, calls)
    assert calls * (1 - 1e-14) <= exact_sum(trimmed) <= calls
    assert trimmed == pytest.approx(request * (calls / exact_sum(request)), abs=1, rel=1e-14)


@pytest.mark.parametrize("call", [3, 700, 4000])
def test_ctrl_c_returns_what_was_gathered(call):
    result = run(ring(Counted(interrupt=call)), rounds=5)
    assert result.status == "interrupted"
    assert call - 50 < result.calls < call
    assert result.loss_bound == cm.certify(result.samples, CRITERION).loss_bound


def test_a_stall_says_what_to_change():
    islands = ring(lambda state, action, rng: (state, state / 2))
    result = cm.learn(islands, cm.Average(), epsilon=0.01, seed=0)
    assert result.status == "stalled"
    assert "discount" in result.message


def test_a_method_that_ends_short_of_epsilon_is_finished():
    assert run(ring()).status == "finished"


@pytest.mark.parametrize(
    ("states", "actions", "discount"), [([0], [0], 0.9), ([0], "ab", 0), ("xy", [None], 0.5)]
)
def test_degenerate_problems(states, actions, discount):
    simulator = ring(lambda s, a, rng: (s, 2), states=states, actions=actions, reward_range=(2, 2))
    result = cm.learn(simulator, cm.Discounted(discount), epsilon=1e-6)
    assert result.certified
    assert result.value_bounds[states[0]] == pytest.approx((2 / (1 - discount),) * 2)


def test_a_run_continues_from_a_log(tmp_path):
    rng = np.random.default_rng(0)
    rows = [(state, 1, *walk(state, 1, rng)) for state in (2, 1) for _ in range(300)]
    lines = ["state,action,next_state,reward", *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "log.csv").write_text("\n".join(lines))
    log = cm.read_samples(tmp_path / "log.csv", reward_range=(0, 1))
    assert run(ring(), 10, samples=log).samples.counts.tolist() == [10, 10, 10, 310, 10, 310]
    step = Counted()
    assert cm.learn(ring(step), CRITERION, budget=2000, samples=log).calls == 2000
    assert step.calls == 1400


def test_continuing_with_the_same_seed_draws_new_samples():
    first = run(ring(), 20).samples
    assert run(ring(), 20, samples=first).samples.tally.counts[-40:].max() == 1


def test_samples_that_suffice_cost_no_call():
    enough = cm.learn(ring(), CRITERION, epsilon=0.2, seed=0).samples
    assert cm.learn(ring(None.__bool__), CRITERION, epsilon=0.3, samples=enough).certified


def test_a_need_over_the_budget_is_refused_before_any_call():
    step = Counted()
    with pytest.raises(
        cm.CertimdpError, match=r"Bespoke needs .* over the budget.*Adaptive.*scale"
    ):
        cm.learn(ring(step), CRITERION, epsilon=0.1, budget=10**6, method=cm.Bespoke())
    assert step.calls == 0


def test_a_need_equal_to_the_budget_is_met():
    assert run(ring(), method=Rounds(500, sure=True), budget=3000).samples.counts.min() == 500


@pytest.mark.parametrize(("calls", "pause"), [(10**15, 0), (10**12, 0), (10**8, 0.002)])
def test_a_need_of_days_is_refused(calls, pause):
    def step(state, action, rng):
        time.sleep(pause)
        return walk(state, action, rng)

    with pytest.raises(cm.CertimdpError, match=r"(days|years) on this simulator.*mdp.simulator"):
        run(ring(step), method=Rounds(calls, sure=True))


def test_counts_past_int64_are_refused():
    model = cm.examples.riverswim().model().simulator()
    assert run(model, 4 * 10**18, rounds=2).calls == 8 * 10**18 * model.problem.space.n_pairs
    for sure in True, False:
        with pytest.raises(cm.CertimdpError, match="than can be counted"):
            run(model, method=Rounds(4 * 10**18, 3, sure))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": None}, "Say when to stop"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"delta": 1}, "delta must be"),
        ({"budget": -1}, "budget must be"),
        ({"budget": 1.5}, "budget must be"),
        ({"seed": "a"}, "seed must be"),
        ({"start": 9}, "9 is not a state"),
        ({"method": "uniform"}, "method must be"),
        ({"samples": "log.csv"}, "read_samples"),
        ({"criterion": cm.Total()}, "Nothing ends this process"),
        ({"criterion": 0.9}, "must be Discounted"),
        ({"criterion": cm.Average(), "simulator": ring(episodic=True)}, "Episodes end"),
        ({"simulator": cm.MDP.from_rows([(0, 0, 0, 1, 0)])}, r"mdp.simulator\(\)"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(cm.CertimdpError, match=message):
        cm.learn(**{"simulator": ring(), "criterion": CRITERION, "epsilon": 0.1} | options)


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_progress_goes_to_standard_error(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    cm.learn(ring(), CRITERION, epsilon=0.2, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "calls, bound" in err
