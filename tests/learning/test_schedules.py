"""A finite horizon as a user meets it: learnt, given, saved, read again and shown."""

import numpy as np
import pytest

import certimdp as cm

CHANCES = {5: 0.9, 9: 0.3}
SEASON = cm.FiniteHorizon(4, terminal=lambda stock: 2 * stock)


def shop(episodic=False):
    """Three coats to sell, at a low price or a high one. A sold-out shop may close."""
    return cm.MDP.from_rows(
        (
            stock,
            price,
            max(stock - sold, 0),
            chance,
            price * min(sold, stock),
            episodic and not stock,
        )
        for stock in range(4)
        for price, sells in CHANCES.items()
        for sold, chance in [(1, sells), (0, 1 - sells)]
    )


@pytest.fixture(scope="module")
def result():
    return cm.learn(shop().simulator(), SEASON, epsilon=0.1, seed=0)


def assert_true_of(mdp, result):
    best = cm.solve(mdp, result.criterion).values.array
    own = cm.evaluate(mdp, result.policy, result.criterion).values.array
    assert np.abs(best - own).max() <= result.loss_bound + 1e-9
    for values, bounds in (best, result.best_bounds), (own, result.value_bounds):
        assert values == pytest.approx(values.clip(*bounds.array.T), abs=1e-9)
    assert result.values.array == pytest.approx(
        own, abs=np.ptp(result.value_bounds.array, axis=1).max()
    )


@pytest.mark.parametrize("episodic", [False, True])
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("aim", [{"epsilon": 0.1}, {"precision": 0.3}, {"budget": 3000}])
def test_the_claims_hold_in_the_users_units(episodic, minimize, aim):
    mdp, criterion = shop(episodic), cm.FiniteHorizon(6, 0.9, [-20, 1, 3, 4], minimize=minimize)
    found = cm.verify(cm.learn(mdp.simulator(), criterion, seed=1, **aim))
    assert found.status == ("budget" if "budget" in aim else "certified")
    assert_true_of(mdp, found)


def test_adaptive_sampling_beats_equal_sampling():
    simulator, goal = cm.examples.machine().model().simulator(), cm.FiniteHorizon(15)
    adaptive, uniform = (
        cm.learn(simulator, goal, epsilon=0.2, seed=0, method=method).calls
        for method in (cm.Adaptive(), cm.Uniform())
    )
    assert adaptive < uniform / 2


def test_a_given_policy_is_judged_at_every_step(result):
    dear = cm.certify(result.samples, SEASON, policy=dict.fromkeys(range(4), 9))
    assert_true_of(shop(), cm.verify(dear))
    assert dear.policy.at(3)[1] == 9
    assert 1 < dear.estimated_loss <= dear.loss_bound
    assert dear.sample_next
    with pytest.raises(cm.CertimdpError, match="covers 4 steps, not 5"):
        cm.certify(result.samples, cm.FiniteHorizon(5), policy=result.policy)
    with pytest.raises(cm.CertimdpError, match="changes with time"):
        cm.certify(result.samples, cm.Discounted(0.9), policy=result.policy)
    with pytest.raises(cm.CertimdpError, match="changes with time"):
        cm.evaluate(shop(), result.policy, cm.Average())


def test_the_saved_policy_has_every_step_and_works_again(result, tmp_path):
    result.save(tmp_path)
    read = cm.read_policy(tmp_path / "policy.csv", result.samples)
    for policy in read, cm.verify(tmp_path).policy:
        assert [policy.at(step)[1] for step in range(4)] == [9, 9, 9, 5]
    assert cm.certify(result.samples, SEASON, policy=read).loss_bound == result.loss_bound


@pytest.mark.parametrize(
    ("edited", "complaint"),
    [
        ("3,1,9,,\n", "plays '9'"),
        ("", "no line for state 1 at step 3"),
        ("4,1,5,,\n", "no step of the horizon"),
        ("3,1,5,0,1\n", "values after step 0"),
    ],
)
def test_an_edit_to_a_later_step_does_not_verify(result, tmp_path, edited, complaint):
    result.save(tmp_path)
    path = tmp_path / "policy.csv"
    path.write_text(path.read_text().replace("3,1,5,,\n", edited))
    with pytest.raises(cm.CertimdpError, match=complaint):
        cm.verify(tmp_path)


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ([1, 2], "at step 0, counting from 0"),
        ([0, 2], "at step 1"),
        ([0, 0.5], "must run 0, 1, 2"),
        ([0, 10**12], "must run 0, 1, 2"),
    ],
)
def test_a_table_with_wrong_steps_is_refused(result, tmp_path, steps, complaint):
    rows = [f"{step},{stock},5" for step in steps for stock in range(4)]
    (path := tmp_path / "plan.csv").write_text("\n".join(["step,state,action", *rows]))
    with pytest.raises(cm.CertimdpError, match=complaint):
        cm.read_policy(path, result.samples)


def test_every_view_shows_when_the_action_changes(result):
    for text in str(result), result._repr_html_(), result.report():
        assert "9, then 5 from step 3" in text
    frame = result.to_frame().set_index(["step", "state"])
    assert frame.action.to_dict() == {(t, s): result.policy.at(t)[s] for t, s in np.ndindex(4, 4)}
    assert frame.calls.sum() == result.samples.counts.sum()
    assert frame.value_low.count() == 4


def test_too_long_a_horizon_is_refused_before_any_call():
    simulator = cm.Simulator(pytest.fail, states=range(5000), actions=[0], reward_range=(0, 1))
    with pytest.raises(cm.CertimdpError, match="at most 2,000 steps, not 3,000"):
        cm.learn(simulator, cm.FiniteHorizon(3000), epsilon=1)
