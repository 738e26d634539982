"""The proof in stages, through every way in which a run can be used."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

import certimdp as cm
from certimdp import examples
from certimdp.learning.comparison import true_loss

MODEL = examples.garnet(states=24, actions=3, branching=4).model()
CRITERION, EPSILON = cm.Discounted(0.95), 0.1


def learn(criterion=CRITERION, simulator=None, **options):
    options = {"epsilon": EPSILON, "seed": 0, "progress": False} | options
    return cm.learn(simulator or MODEL.simulator(), criterion, **options)


def holds(result, model=MODEL):
    """Whether every claim is true in the model."""
    best = cm.solve(model, result.criterion)
    own = cm.evaluate(model, dict(result.policy), result.criterion)
    claims = (result.value_bounds, own.values), (result.best_bounds, best.values)
    covered = (
        bounds[s][0] - 1e-9 <= values[s] <= bounds[s][1] + 1e-9
        for bounds, values in claims
        for s in model.space.states
    )
    return all(covered) and true_loss(result, best) <= result.loss_bound + 1e-9


@pytest.fixture(scope="module")
def staged():
    return learn()


def test_a_stage_proves_what_the_counts_alone_cannot(staged):
    assert staged.certified
    assert staged.certificate.proof == "staged-1"
    assert holds(staged)
    alone = cm.certify(replace(staged.samples, stage=None), CRITERION, epsilon=EPSILON)
    assert alone.certificate.proof == "ongoing-1"
    assert alone.loss_bound > 1.3 * EPSILON


def test_the_samples_of_a_saved_run_certify_it_again(staged, tmp_path):
    staged.save(tmp_path)
    samples = cm.verify(tmp_path).samples
    assert cm.certify(samples, CRITERION, epsilon=EPSILON).loss_bound == staged.loss_bound
    assert cm.certify(samples, CRITERION, policy=staged.policy).loss_bound == staged.loss_bound


@pytest.mark.parametrize("criterion", [cm.Discounted(0.9), cm.Average(), cm.Average(minimize=True)])
def test_the_samples_answer_other_questions(staged, criterion):
    assert holds(cm.verify(cm.certify(staged.samples, criterion, delta=0.01)))
    assert holds(cm.verify(cm.certify(staged.samples, criterion, policy=staged.policy)))


def test_a_baseline_is_compared_on_the_same_event():
    first = dict.fromkeys(MODEL.space.states, 0)
    result = cm.verify(learn(baseline=first))
    new, old = (cm.evaluate(MODEL, dict(x), CRITERION).values for x in (result.policy, first))
    low, high = result.improvement
    assert result.certificate.proof == "staged-1"
    assert all(low <= new[s] - old[s] <= high for s in first)


def test_a_run_that_is_resumed_again_and_again_never_reuses_a_stage(staged, tmp_path):
    stages = []
    for share, changes in [
        (0.5, {}),
        (0.8, {}),
        (0.9, {"delta": 0.01}),
        (3, {"criterion": cm.Discounted(0.95, minimize=True)}),
        (1000, {"epsilon": EPSILON / 30}),
    ]:
        result = cm.verify(learn(budget=int(share * staged.calls), run_dir=tmp_path, **changes))
        assert holds(result)
        stages += [stage] if (stage := result.samples.stage) else []
    assert result.certified
    assert stages[-1].number > stages[0].number
    for one, later in pairwise(stages):
        same = np.array_equal(one.pilot.probabilities, later.pilot.probabilities)
        assert later.number == one.number if same else later.number > one.number


def test_workers_draw_the_same_stage(staged):
    result = cm.verify(learn(workers=2))
    assert (result.calls, result.loss_bound) == (staged.calls, staged.loss_bound)
    assert np.array_equal(result.samples.stage.whole.counts, staged.samples.stage.whole.counts)


def test_a_budget_ends_on_whole_blocks(staged):
    short = cm.verify(learn(budget=int(0.85 * staged.calls)))
    assert short.samples.stage.whole.counts.sum() > 0.8 * short.samples.stage.drawn.counts.sum()
    assert learn(samples=short.samples, seed=1).calls < 1.3 * staged.calls


def test_merged_samples_are_never_fresh(staged):
    other = learn(seed=1, method=cm.Uniform(), budget=5000).samples
    for both in staged.samples + other, other + staged.samples:
        assert np.array_equal(both.stage.drawn.counts, staged.samples.stage.drawn.counts)
        assert holds(cm.verify(cm.certify(both, CRITERION)))


def test_a_set_that_grows_by_merging_never_reuses_a_number(staged):
    other = learn(seed=1).samples
    number = staged.samples.stage.number + other.stage.number
    for both in staged.samples + other, other + staged.samples:
        assert both.stage.number == number
        assert cm.verify(cm.certify(both, CRITERION)).certificate.proof == "staged-1"
    paired = replace(other.stage, number=3, partner=replace(other.stage, number=2))
    stage = (replace(other, stage=paired) + staged.samples).stage
    assert stage.number - 3 == stage.partner.number - 2 == staged.samples.stage.number


def test_calls_that_failed_in_another_run_are_never_fresh(staged):
    rows, fuse = MODEL.outcomes, SimpleNamespace(left=5000)

    def step(state, action, size, rng):
        fuse.left -= size
        if fuse.left < 0:
            fuse.left = np.inf
            raise OverflowError
        own = slice(*rows.indptr[3 * state + action :][:2])
        cells = rng.choice(np.arange(own.start, own.stop), size, p=rows.probabilities[own])
        return rows.successors[cells], MODEL.outcome_rewards[cells]

    listed = {"states": range(24), "actions": range(3), "reward_range": (0, 1)}
    simulator = cm.Simulator(step, batch=True, **listed)
    with pytest.raises(cm.SimulatorError) as failure:
        learn(simulator=simulator, seed=1)
    failed, own = failure.value.samples, staged.samples.under(simulator.problem)
    for both in own + failed, failed + own:
        budget = both.calls + int(failed.owed.batches.sizes.sum())
        later = learn(simulator=simulator, samples=both, budget=budget, epsilon=1e-3).samples
        assert later.owed is None
        assert later.stage.number == own.stage.number
        assert not later.stage.drawn.counts.any()
    assert (own + replace(failed, stage=own.stage.void())).stage.pairs.size == 0


def test_states_in_another_order_void_the_stage_but_keep_its_number(staged):
    states = list(MODEL.space.states)[::-1]
    problem = cm.problem_of(
        states=states, actions=range(3), reward_range=staged.samples.problem.reward_range
    )
    samples = staged.samples.under(problem)
    assert samples.stage.number == staged.samples.stage.number
    assert cm.verify(cm.certify(samples, CRITERION)).certificate.proof == "ongoing-1"


def test_a_result_holds_and_verifies_between_any_two_answers():
    model, rng = examples.machine(levels=5).model(), np.random.default_rng(0)
    learner = cm.Learner(model.simulator(), cm.Average(), epsilon=0.002, seed=0)
    rows, proofs = model.outcomes, []
    while not learner.done:
        ids, pairs, calls, _ = learner.ask_arrays()
        for turn, k in enumerate(rng.permutation(len(ids))):
            if turn in (0, 3) and learner.run.samples.stage:
                result = cm.verify(learner.result())
                assert holds(result, model)
                proofs.append(result.certificate.proof)
            own = slice(*rows.indptr[pairs[k] : pairs[k] + 2])
            counts = rng.multinomial(calls[k], rows.probabilities[own])
            cells = rows.successors[own], model.outcome_rewards[own], counts
            learner.tell_arrays(np.full(len(counts), ids[k]), *cells)
    assert proofs[0] == "ongoing-1"
    assert proofs[-1] == "staged-1"


def test_costs_that_vary_continuously_in_episodes():
    ends, means = np.array([0.025, 0.05]), np.array([[20, 25], [50, 42], [70, 78], [30, 33]]) / 100

    def step(state, action, size, rng):
        costs = means[state, action] + rng.uniform(-0.2, 0.2, size)
        return rng.integers(4, size=size), costs, rng.random(size) < ends[action]

    simulator = cm.Simulator(
        step, states=range(4), actions=range(2), reward_range=(0, 1), episodic=True, batch=True
    )
    result = cm.verify(learn(cm.Discounted(0.9, minimize=True), simulator))
    values = np.zeros(4)
    for _ in range(400):
        values = (means + 0.9 * (1 - ends) * values.mean()).min(axis=1)
    assert result.certificate.proof == "staged-1"
    assert result.samples.stage.whole.pooled.any()
    assert all(low <= values[s] <= high for s, (low, high) in result.best_bounds.items())


def test_known_pairs_get_no_fresh_calls():
    def known(state, action):
        own = slice(*MODEL.outcomes.indptr[3 * state + action :][:2])
        rows = MODEL.outcomes.successors, MODEL.outcomes.probabilities, MODEL.outcome_rewards
        return list(zip(*(x[own].tolist() for x in rows), strict=True)) if state < 3 else None

    result = cm.verify(learn(simulator=MODEL.simulator(known=known)))
    assert result.certificate.proof == "staged-1"
    assert holds(result)
    assert not result.samples.stage.block[:3].any()
    undeclared = result.samples.under(MODEL.simulator().problem)
    assert cm.verify(cm.certify(undeclared, CRITERION)).certificate.proof == "ongoing-1"


def test_a_run_that_is_interrupted_within_a_stage_resumes_as_if_unbroken(tmp_path):
    rows, space, fuse = MODEL.outcomes, MODEL.space, SimpleNamespace(left=np.inf)

    def step(state, action, size, rng):
        fuse.left -= size
        if fuse.left < 0:
            fuse.left = np.inf
            raise KeyboardInterrupt
        own = slice(*rows.indptr[space.pair(state, action) :][:2])
        cells = rng.choice(np.arange(own.start, own.stop), size, p=rows.probabilities[own])
        return rows.successors[cells], MODEL.outcome_rewards[cells]

    listed = {"states": range(24), "actions": range(3), "batch_size": 500}
    simulator = cm.Simulator(step, reward_range=(0, 1), batch=True, **listed)
    unbroken = learn(simulator=simulator)
    fuse.left = 0.7 * unbroken.calls
    cut = cm.verify(learn(simulator=simulator, run_dir=tmp_path))
    assert cut.samples.stage.drawn.counts.sum() > cut.samples.stage.whole.counts.sum()
    assert holds(cut)
    resumed = cm.verify(learn(simulator=simulator, run_dir=tmp_path))
    assert (resumed.calls, resumed.loss_bound) == (unbroken.calls, unbroken.loss_bound)
    assert resumed.certificate.proof == "staged-1"
