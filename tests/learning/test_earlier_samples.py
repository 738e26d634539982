"""A theorem for fixed sample sizes is claimed only for those sizes."""

import numpy as np
import pytest

import certimdp as cm

RIVER = cm.examples.riverswim(length=3).model().simulator()
HALF = cm.Discounted(0.5)
CASES = [
    (HALF, cm.PerturbedPlanning()),
    (HALF, cm.Bespoke()),
    (cm.Average(), cm.Reduction(1, cm.PerturbedPlanning())),
]


@pytest.mark.parametrize(("criterion", "method"), CASES, ids=str)
def test_earlier_samples_are_topped_up_and_the_theorem_holds(criterion, method):
    few = cm.learn(RIVER, HALF, budget=200, seed=0).samples
    result = cm.learn(RIVER, criterion, epsilon=0.5, method=method, samples=few, seed=1)
    assert result.details.guaranteed


@pytest.mark.parametrize("through", ["samples", "run_dir"])
@pytest.mark.parametrize(("criterion", "method"), CASES, ids=str)
def test_more_samples_than_it_asks_for_void_the_theorem(criterion, method, through, tmp_path):
    with cm.Learner(RIVER, HALF, epsilon=1e-9, seed=0, method=cm.Bespoke(1e6)) as learner:
        ids, pairs, calls, _ = learner.ask_arrays()
        learner.tell_arrays(ids[:1], pairs[:1], np.array([0.05]), calls[:1])
        many = learner.result().samples
    if through == "run_dir":
        cm.learn(RIVER, HALF, budget=1, samples=many, run_dir=tmp_path)
    earlier = {through: many if through == "samples" else tmp_path}
    result = cm.learn(RIVER, criterion, epsilon=0.5, method=method, seed=1, **earlier)
    assert not result.details.guaranteed
    assert "may depend on the outcomes" in result.details.reason


def test_bespoke_remembers_a_surplus_that_its_episodes_overtake():
    warm_up = cm.learn(RIVER, HALF, epsilon=1e-5, method=cm.Bespoke(), seed=0).details.warm_up // 6
    with cm.Learner(RIVER, HALF, epsilon=1e-9, seed=0, method=cm.Bespoke(1.01)) as learner:
        ids, _, calls, _ = learner.ask_arrays()
        learner.tell_arrays(ids[:1], np.array([0]), np.array([0.05]), calls[:1])
        earlier = learner.result().samples
    result = cm.learn(RIVER, HALF, epsilon=1e-5, method=cm.Bespoke(), samples=earlier, seed=1)
    assert warm_up < earlier.counts[0] < result.samples.counts[0]
    assert not result.details.guaranteed
