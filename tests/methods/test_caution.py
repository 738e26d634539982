from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import certimdp as cm
from certimdp.methods.caution import choice
from certimdp.methods.caution.likeness import Likeness
from certimdp.methods.caution.smoother import Smoother
from certimdp.model.space import Space

CRITERIA = [cm.Discounted(0.95), cm.Average(), cm.FiniteHorizon(20)]


@pytest.fixture(scope="module")
def river():
    return cm.examples.wet_chicken()


def counted(rows):
    log = pd.DataFrame(rows, columns=["state", "action", "next_state", "reward", "count"])
    return cm.read_samples(log, reward_range=(0, 1), columns={"count": "count"})


def worth(model, policy, criterion):
    return cm.evaluate(model, policy, criterion).values[0, 0]


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
def test_a_short_log_gives_a_policy_well_above_the_one_that_wrote_it(river, criterion):
    model = river.model()
    results = [cm.certify(river.log(3000, seed=seed), criterion) for seed in range(5)]
    own = np.mean([worth(model, result.policy, criterion) for result in results])
    assert own > 1.15 * worth(model, river.baseline, criterion)


@pytest.mark.parametrize(("name", "least"), [(lambda x, y: 5 * x + y, 36), ("{}/{}".format, 34)])
def test_numbered_or_named_states_do_nearly_as_well(river, name, least):
    model, found = river.model(), []
    space = Space.of([name(*state) for state in river.states], river.actions)
    for seed in range(6):
        log = river.log(2000, seed=seed)
        result = cm.certify(replace(log, problem=replace(log.problem, space=space)), CRITERIA[0])
        found.append(worth(model, cm.Policy(model.space, result.policy.array), CRITERIA[0]))
    assert np.mean(found) > least


def test_an_environment_ends_cautiously_on_the_same_samples(river, monkeypatch):
    class Canoe:
        def reset(self, seed=None):
            self.place, self.rng = (0, 0), np.random.default_rng(seed)
            return self.place, {}

        def step(self, action):
            self.place, reward = river.step(self.place, action, self.rng)
            return self.place, reward, False, False, {}

    def runs():
        given = {"states": river.states, "actions": river.actions, "reward_range": (0, 4)}
        source = cm.Environment(Canoe, episodic=False, **given)
        results = [cm.learn(source, CRITERIA[0], budget=2000, seed=seed) for seed in range(6)]
        worths = [worth(river.model(), result.policy, CRITERIA[0]) for result in results]
        return [result.samples.counts.tolist() for result in results], sum(worths)

    counts, own = runs()
    monkeypatch.setattr(choice, "MOST_PAIRS", 0)
    same, plain = runs()
    assert counts == same
    assert own > plain


def test_no_action_is_chosen_untried_where_another_was_tried(river):
    for criterion in CRITERIA:
        log = river.log(300, seed=1)
        plays = cm.certify(log, criterion).certificate.plays(log.space.offsets)
        visited = np.add.reduceat(log.counts, log.space.offsets[:-1]) > 0
        assert not visited.all()
        assert (log.counts[plays][..., visited] > 0).all()


@pytest.mark.parametrize("criterion", [*CRITERIA, cm.Total(until=[0])], ids=repr)
def test_ample_samples_give_the_optimum_of_the_frequencies(criterion):
    simulator = cm.examples.garnet(states=8, actions=3, branching=8).model().simulator()
    samples = cm.learn(simulator, cm.Average(), budget=10**9, seed=0).samples
    assert samples.counts.std() > samples.counts.mean()
    found = cm.evaluate(samples.model(), cm.certify(samples, criterion).policy, criterion)
    assert found.values.array == pytest.approx(cm.solve(samples.model(), criterion).values.array)


@pytest.mark.parametrize("criterion", [*CRITERIA, cm.Total(until=["over"])], ids=repr)
@pytest.mark.parametrize(("calls", "action"), [(1, "usual"), (1000, "novel")])
def test_one_lucky_call_is_not_believed_and_many_are(criterion, calls, action):
    after = "over" if isinstance(criterion, cm.Total) else "here"
    rows = [("here", "usual", after, 1, 6000), ("here", "usual", after, 0, 4000)]
    for other in "abc":
        rows += [("here", other, after, 1, 450), ("here", other, after, 0, 550)]
    rows += [("here", "novel", after, 1, calls)]
    assert cm.certify(counted(rows), criterion).policy["here"] == action


def test_outcomes_that_never_vary_are_believed_at_once():
    rows = [(0, "usual", 0, 0.3, 1000), (0, "novel", 0, 0.31, 1)]
    assert cm.certify(counted(rows), cm.Average()).policy[0] == "novel"


@pytest.mark.parametrize("states", [40, 300])
def test_smoothing_finds_a_trend_in_the_states_and_invents_none(states):
    space, rng = Space.of(range(states), "ab"), np.random.default_rng(0)
    calls, noise = np.full(space.n_pairs, 4.0), rng.normal(size=space.n_pairs) / 2

    def error(true):
        smoother = Smoother.of(Likeness.layouts(space)[0], true + noise, calls - 1, calls)
        return (smoother(true + noise) - true).std() / noise.std()

    assert error(np.sin(3 * space.state_of / states) * (1 + space.action_ids)) < 0.5
    assert 0.8 < error(rng.normal(size=space.n_pairs)) < 1


def test_labels_of_mixed_shapes_are_near_only_to_their_own_kind():
    space = Space.of([("up", 0), ("up", 1), ("down", 1), "end", (), 10**400], ["wait"])
    near = Likeness.layouts(space)[0].kernels(np.arange(1))[0, 3]
    assert np.argwhere(np.triu(near, 1)).tolist() == [[0, 1]]
