import numpy as np
import pandas as pd
import pytest
from simulators import run

import certimdp as cm

SPACE = {"states": [0, 1], "actions": [0, 1], "reward_range": (0, 1)}
UNLIKE = "not like the earlier ones.* At state ., action ., the mean reward is"


def coin(chance):
    return cm.Simulator(lambda s, a, rng: (1 - s, float(rng.random() < chance)), **SPACE)


def learn(simulator, **options):
    return cm.learn(simulator, cm.Discounted(0.5), **{"budget": 12_000, "seed": 0} | options)


@pytest.mark.parametrize(
    "paid",
    [
        lambda size, rng: rng.random() < 0.3,
        lambda size, rng: rng.random(size) < rng.choice([0, 0.6]),
    ],
    ids=["no size", "one draw of several has no size"],
)
def test_the_calls_of_a_batch_must_not_share_a_draw(paid):
    shared = cm.Simulator(lambda s, a, size, rng: (1 - s, paid(size, rng)), **SPACE, batch=True)
    with pytest.raises(cm.CertimdpError, match="pass `size`"):
        learn(shared, budget=200_000)


def test_a_shared_draw_shows_within_one_round():
    shared = cm.Simulator(lambda s, a, size, rng: (0, rng.random()), **SPACE, batch=True)
    with pytest.raises(cm.CertimdpError, match="all the calls of a batch have one outcome"):
        run(shared, 1000, rounds=1)
    rare = cm.Simulator(lambda s, a, size, rng: (s, rng.random(size) < 0.002), **SPACE, batch=True)
    assert run(rare, 1000, rounds=1).samples.counts.tolist() == [1000] * 4


def test_an_answer_that_was_seeded_anew_for_each_call_is_rejected():
    def answer_all(learner):
        while requests := learner.ask():
            for request in requests:
                paid = np.random.default_rng(request.seed).random() < 0.3
                learner.tell(request, [(1 - request.state, float(paid))] * request.calls)

    with pytest.raises(cm.CertimdpError, match=f"{UNLIKE} .* seed once"):
        answer_all(cm.Learner(cm.problem_of(**SPACE), cm.Average(), budget=20_000, seed=0))


def test_a_log_is_compared_with_the_simulator_that_continues_it(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"state": np.arange(6000) % 2, "action": rng.integers(2, size=6000)})
    samples = cm.read_samples(log.assign(reward=1.0 * (rng.random(6000) < 0.6)), like=coin(0.6))
    low, high = learn(coin(0.6), samples=samples).value_bounds[0]
    assert low < 1.2 < high
    for _ in range(2):  # Running it again does not get past the refusal.
        with pytest.raises(cm.CertimdpError, match=f"{UNLIKE} .* another process"):
            learn(coin(0.3), samples=samples, run_dir=tmp_path)


def test_the_samples_of_two_simulators_are_not_mixed():
    old, new = (learn(coin(p), budget=3000, seed=seed).samples for seed, p in enumerate([0.9, 0.3]))
    with pytest.raises(cm.CertimdpError, match=UNLIKE):
        learn(coin(0.3), samples=old)
    with pytest.raises(cm.CertimdpError, match="not of one process"):
        old + new
