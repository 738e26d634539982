"""`learn` with a policy or a baseline: what it samples, when it ends, and what it then proves."""

from dataclasses import replace

import fork
import numpy as np
import pytest

import certimdp as cm

GARNET = cm.examples.garnet(states=30, actions=3, seed=1).model()
CRITERIA = [cm.Discounted(0.8), cm.Average()]


def always(action):
    return lambda state: action


def true_improvement(model, result):
    own, other = (cm.evaluate(model, x, result.criterion) for x in (result.policy, result.baseline))
    return result.criterion.sign * (own.values[0] - other.values[0])


def asked(result):
    space = result.samples.space
    return {space.labels(pair) for pair in np.flatnonzero(result.samples.counts)}


@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()])
@pytest.mark.parametrize("criterion", [*CRITERIA, cm.FiniteHorizon(3)])
def test_a_policy_is_valued_from_its_own_pairs_alone(criterion, method):
    options = {"policy": always(2), "precision": 0.2, "start": 0, "seed": 0, "method": method}
    result = cm.learn(GARNET.simulator(), criterion, **options)
    low, high = result.start_bounds
    assert result.certified
    assert low <= cm.evaluate(GARNET, always(2), criterion).values[0] <= high <= low + 0.2
    assert asked(result) == {(state, 2) for state in range(30)}


def test_states_that_the_declarations_put_out_of_reach_get_no_call():
    rows = [(s, "on", s // 2 * 2 + t, 0.5, t) for s in range(10) for t in (0, 1)]
    simulator = cm.MDP.from_rows(rows).simulator(successors=lambda s, a: [s // 2 * 2, s | 1])
    result = cm.learn(simulator, CRITERIA[0], policy=always("on"), precision=0.5, start=4, seed=0)
    assert result.certified
    assert asked(result) == {(4, "on"), (5, "on")}


def test_a_policy_compared_with_itself_needs_no_call():
    mixed = always({"a": 0.3, "b": 0.7})
    result = cm.learn(fork.simulator, cm.Average(), policy=mixed, baseline=mixed, precision=1e-9)
    assert (result.improvement, result.certified, result.calls) == ((0, 0), True, 0)


@pytest.fixture(scope="module", params=CRITERIA)
def staged(request):
    options = {"policy": always(0), "baseline": always(1), "precision": 0.02, "start": 0, "seed": 0}
    return cm.learn(GARNET.simulator(), request.param, **options)


def test_two_policies_are_compared_in_stages_for_far_fewer_calls(staged, tmp_path):
    low, high = staged.improvement
    assert low <= true_improvement(GARNET, staged) <= high <= low + 0.02
    assert {action for _, action in asked(staged)} == {0, 1}
    staged.save(tmp_path)
    assert cm.verify(tmp_path).improvement == staged.improvement

    both = {"policy": staged.policy, "baseline": staged.baseline, "start": 0}
    unstaged = cm.certify(replace(staged.samples, stage=None), staged.criterion, **both)
    assert np.ptp(unstaged.improvement) > 3 * (high - low)


def test_stages_that_did_not_begin_together_are_refused(staged):
    stage = staged.samples.stage
    partner = stage.partner
    for forged in (
        replace(stage, partner=None),
        replace(stage, number=stage.number - 1, partner=replace(partner, number=1)),
        replace(stage, partner=replace(partner, number=1)),
        replace(stage, partner=replace(partner, planned=partner.planned + 1)),
    ):
        with pytest.raises(cm.CertimdpError, match=r"stage|support"):
            cm.verify(replace(staged, samples=replace(staged.samples, stage=forged)))


def test_the_interval_from_stages_is_wide_enough_for_its_own_scatter():
    """Its half-width must cover the normal quantile of its share of delta, at the least."""
    both = {"policy": always("a"), "baseline": always("b")}
    rows = [
        (s, a, t, 0.1, (a == "a") * (t % 2)) for s in range(10) for a in "ab" for t in range(10)
    ]
    result = cm.learn(
        cm.MDP.from_rows(rows).simulator(), cm.Average(), budget=10**9, seed=0, **both
    )
    fresh, (low, high) = result.samples.stage.whole.counts.sum(), result.improvement
    assert low < 0.5 < high
    assert 3.29 < (high - low) / 2 / (0.5 / fresh**0.5) < 6


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("aim", [{"precision": 0.1}, {"budget": 200_000}])
def test_with_a_baseline_alone_a_large_improvement_is_found_and_proved(criterion, aim):
    result = cm.learn(GARNET.simulator(), criterion, baseline=always(1), start=0, seed=0, **aim)
    best = (
        cm.solve(GARNET, criterion).values[0] - cm.evaluate(GARNET, always(1), criterion).values[0]
    )
    low, high = cm.verify(result).improvement
    assert best / 2 < low <= true_improvement(GARNET, result) <= high


def test_the_best_baseline_is_kept_once_little_is_left_to_gain():
    simulator = fork.model().simulator()
    result = cm.learn(simulator, cm.Average(), baseline=always("a"), precision=0.05, seed=0)
    assert (result.certified, result.improvement, result.changes) == (True, (0, 0), [])
    assert result.loss_bound <= 0.05


@pytest.mark.parametrize("budget", [0, 30, 300, None])
def test_only_a_certified_policy_may_trail_the_baseline(budget):
    options = {"baseline": always({"a": 0.9, "b": 0.1}), "budget": budget, "seed": 0}
    result = cm.learn(fork.model().simulator(), CRITERIA[0], epsilon=0.1, **options)
    assert result.certified == (budget is None)
    assert result.improvement[0] >= (-0.1 if result.certified else 0)


@pytest.mark.parametrize("policy", ["b", {"a": 0.5, "b": 0.5}])
def test_a_policy_that_misses_epsilon_ends_the_run_and_one_that_meets_it_is_certified(policy):
    options = {"policy": always(policy), "seed": 0, "budget": 10**7}
    poor, good = (
        cm.learn(fork.model().simulator(), cm.Average(), epsilon=e, **options) for e in (0.05, 0.3)
    )
    assert (poor.status, good.status) == ("stalled", "certified")
    assert "proved to lose" in poor.message


def test_a_policy_with_two_averages_stalls_and_says_why():
    rows = [(s, "stay", s, 1, s) for s in (0, 1)] + [(s, "move", 1 - s, 1, 0) for s in (0, 1)]
    simulator = cm.MDP.from_rows(rows).simulator()
    result = cm.learn(simulator, cm.Average(), policy=always("stay"), precision=0.1, seed=0)
    assert result.status == "stalled"
    assert "cut off" in result.message


def test_a_resumed_run_equals_an_unbroken_one_and_a_new_baseline_keeps_the_samples(tmp_path):
    options = {"policy": always("a"), "precision": 0.4, "seed": 0}
    today = always({"a": 0.2, "b": 0.8})

    def answer(learner, rounds):
        while not learner.done and (rounds := rounds - 1):
            for x in learner.ask():
                rng = np.random.default_rng(x.seed)
                learner.tell(x, [fork.step(x.state, x.action, rng) for _ in range(x.calls)])
        return learner.result()

    whole = answer(cm.Learner(fork.simulator, cm.Average(), baseline=today, **options), 0)
    with cm.Learner(fork.simulator, cm.Average(), baseline=today, run_dir=tmp_path, **options) as x:
        assert not answer(x, 4).certified
    with cm.Learner.open(tmp_path) as learner:
        assert answer(learner, 0).improvement == whole.improvement
    options |= {"baseline": always("b"), "run_dir": tmp_path}
    with cm.Learner(fork.simulator, cm.Average(), **options) as learner:
        other = learner.result()
    assert other.calls == whole.calls
    assert other.improvement[0] < 0.25 < other.improvement[1]


def test_the_papers_methods_refuse_a_baseline():
    with pytest.raises(cm.CertimdpError, match="takes no policy or baseline"):
        cm.learn(fork.simulator, CRITERIA[0], epsilon=1, baseline=always("a"), method=cm.Bespoke())


def test_a_stage_for_a_given_policy_has_streams_that_no_earlier_run_could_choose_it_on():
    model, criterion = cm.examples.machine().model(), cm.Discounted(0.95)
    policy = cm.solve(model, criterion).policy
    learner = cm.Learner(model.simulator(), criterion, policy=policy, precision=1, seed=0)
    run = learner.run
    unasked = replace(run, task=replace(run.task, policy=None))
    assert run.stream_key == unasked.stream_key

    samples = cm.learn(model.simulator(), criterion, policy=policy, precision=1, seed=0).samples
    assert samples.stage is not None
    assert replace(run, samples=samples).stream_key != replace(unasked, samples=samples).stream_key
