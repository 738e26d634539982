"""Learning from draws of a shock."""

from enum import Enum

import numpy as np
import pytest
from shock_cases import draw, history, poisson, shop

import certimdp as cm
from certimdp.samples.draws import draws_in

STORE = shop()


def draws(result):
    return draws_in(result.samples.problem, result.samples.tally)


@pytest.mark.parametrize("method", [cm.Adaptive(), cm.Uniform()])
def test_a_few_hundred_draws_certify_the_shop(method):
    result = cm.learn(STORE.simulator(draw), cm.Average(), epsilon=0.3, seed=0, method=method)
    model = STORE.model(poisson())
    best, own = (
        cm.solve(model, cm.Average()).values,
        cm.evaluate(model, result.policy, cm.Average()).values,
    )
    assert cm.verify(result).certified
    assert best[0] - own[0] <= result.loss_bound
    assert result.calls == draws(result).sum() + result.samples.checks < 1000


def test_a_run_resumes_and_runs_on_workers_with_the_same_result(tmp_path):
    options = {"criterion": cm.Discounted(0.9), "epsilon": 4, "seed": 3}
    whole, left = cm.learn(STORE.simulator(draw), **options), [150]

    def interrupted(rng):
        left[0] -= 1
        if not left[0]:
            raise KeyboardInterrupt
        return draw(rng)

    first = cm.learn(STORE.simulator(interrupted), **options, run_dir=tmp_path)
    assert first.status == "interrupted"
    resumed = cm.learn(STORE.simulator(interrupted), **options, run_dir=tmp_path)
    shared = cm.learn(STORE.simulator(lambda rng: min(rng.poisson(2), 8)), **options, workers=2)
    for result in resumed, shared, cm.verify(tmp_path):
        assert np.array_equal(draws(result), draws(whole))
        assert result.loss_bound == whole.loss_bound


def test_a_folder_of_other_values_is_refused(tmp_path):
    options = {"criterion": cm.Average(), "budget": 60, "run_dir": tmp_path}
    first = cm.learn(STORE.simulator(draw), **options)
    mirrored = cm.Shocks(
        STORE.transition, values=range(8, -1, -1), states=range(9), actions=lambda s: range(9 - s)
    )
    with pytest.raises(cm.CertimdpError, match="values or the keys of the shock changed"):
        cm.learn(mirrored.simulator(draw), **options)
    kept = cm.learn(mirrored.simulator(draw), **options, same_simulator=True)
    assert np.array_equal(draws(kept), draws(first)[:, ::-1])


def test_values_that_are_saved_as_text_resume(tmp_path):
    sky = Enum("Sky", "DRY WET")
    walk = cm.Shocks(
        lambda s, a, w: (s, a * (w is sky.DRY) + 0.4 * (1 - a)),
        values=sky,
        states=[0],
        actions=[0, 1],
    )
    simulator = walk.simulator(lambda rng: sky(1 + rng.integers(2)))
    for budget in 50, 100:
        assert cm.learn(simulator, cm.Average(), budget=budget, run_dir=tmp_path).calls == budget


def test_draws_go_to_the_keys_that_matter():
    chances = {1: 0.9, 2: 0.6, 3: 0.38, 4: 0.02}
    market = cm.Shocks(
        lambda state, price, sold: (state, price * sold),
        values=[0, 1],
        states=[0],
        actions=list(chances),
        depends_on=lambda state, price: price,
    )
    simulator = market.simulator(lambda price, rng: int(rng.random() < chances[price]))
    adaptive, even = (
        cm.learn(simulator, cm.Average(), epsilon=0.05, seed=0, method=method)
        for method in (cm.Adaptive(), cm.Uniform())
    )
    spent = draws(adaptive).sum(axis=1)
    assert adaptive.certified
    assert spent[[1, 2]].min() > 4 * spent[[0, 3]].max()
    assert adaptive.calls < even.calls


def test_a_history_is_continued_by_draws_or_by_ask_and_tell():
    past, rng = STORE.observe(history(200)), np.random.default_rng(1)
    result = cm.learn(STORE.simulator(draw), cm.Average(), epsilon=0.2, samples=past, seed=0)
    assert result.certified
    assert (draws(result) >= np.bincount(history(200), minlength=9)).all()
    learner = cm.Learner(STORE, cm.Average(), epsilon=0.2, samples=past)
    while requests := learner.ask():
        [request] = requests
        with pytest.raises(cm.CertimdpError, match="cannot stand for each other"):
            learner.tell_arrays(np.array([request.id]), np.array([0]), np.array([0.0]))
        learner.tell(request, [draw(rng) for _ in range(request.calls)])
    assert cm.verify(learner.result()).certified


def test_wrong_draws_and_methods_are_named():
    with pytest.raises(cm.SimulatorError, match="draw of the shock gave 9, which is not among"):
        cm.learn(STORE.simulator(lambda rng: 9), cm.Average(), epsilon=1)
    with pytest.raises(cm.CertimdpError, match="fixed seed"):
        cm.learn(
            STORE.simulator(lambda rng: draw(np.random.default_rng(1))), cm.Average(), epsilon=1
        )
    with pytest.raises(cm.CertimdpError, match=r"draw\(rng\)"):
        STORE.simulator(lambda: 1)
    with pytest.raises(cm.CertimdpError, match=r"Interval .* cannot use draws of Shocks"):
        cm.learn(STORE.simulator(draw), cm.Average(), epsilon=1, method=cm.Interval(9))
    with pytest.raises(cm.CertimdpError, match=r"shocks.simulator\(draw\)"):
        cm.learn(STORE, cm.Average(), epsilon=1)


def test_a_schedule_is_learnt_saved_and_certified_again(tmp_path):
    season = cm.FiniteHorizon(4)
    result = cm.learn(STORE.simulator(draw), season, epsilon=1, start=0, seed=0, run_dir=tmp_path)
    saved = cm.verify(tmp_path)
    assert saved.policy.at(0)[0] > saved.policy.at(3)[0]
    again = cm.certify(saved.samples, season, policy=saved.policy, start=0)
    assert again.loss_bound == pytest.approx(result.loss_bound)


def test_a_draw_that_replays_a_history_is_sent_to_observe():
    past = iter(history(1000).tolist())
    with pytest.raises(cm.CertimdpError, match=r"shocks.observe\(history\)"):
        cm.learn(STORE.simulator(lambda rng: next(past)), cm.Average(), epsilon=1)
