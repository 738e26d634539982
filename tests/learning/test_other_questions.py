"""A question that a method cannot serve is refused, and a folder may be asked another."""

from enum import Enum

import numpy as np
import pytest

import certimdp as cm
from certimdp.learning.comparison import true_loss
from certimdp.methods.method import Details

Place = Enum("Place", "START LEFT RIGHT")
BASELINES = [cm.Bespoke(), cm.PerturbedPlanning(), cm.Reduction(span=1), cm.Interval(2)]


def fork(start=0, left=1, right=2):
    """`l` leads left with chance 0.9, and `r` with chance 0.3."""
    rows = [(end, "stay", end, 1, 0) for end in (left, right)]
    for action, chance in ("l", 0.9), ("r", 0.3):
        rows += [(start, action, left, chance, 1), (start, action, right, 1 - chance, 0)]
    return cm.MDP.from_rows(rows)


@pytest.mark.parametrize("method", BASELINES, ids=repr)
@pytest.mark.parametrize("criterion", [cm.Total([1, 2]), cm.Reachability(1), cm.FiniteHorizon(2)])
def test_a_baseline_refuses_other_criteria_by_name(method, criterion):
    names = f"{type(method).__name__} is for .* not for {type(criterion).__name__}. Use Adaptive"
    with pytest.raises(cm.CertimdpError, match=names) as refusal:
        cm.Learner(fork().simulator(), criterion, epsilon=0.1, method=method)
    assert "oracle" not in str(refusal.value)


@pytest.mark.parametrize("method", BASELINES, ids=repr)
@pytest.mark.parametrize("criterion", [cm.Average(), cm.Discounted(0.5)])
def test_a_baseline_refuses_a_precision(method, criterion):
    with pytest.raises(cm.CertimdpError, match=f"{type(method).__name__} .* a precision"):
        cm.Learner(fork().simulator(), criterion, precision=0.1, method=method)


@pytest.mark.parametrize("episodic", [False, True])
@pytest.mark.parametrize("durations", [None, (1, 2)])
def test_a_refusal_suggests_only_criteria_that_are_taken(episodic, durations):
    given = {"episodic": episodic, "duration_range": durations, "reward_range": (0, 1)}
    problem = cm.problem_of(states=[0], actions="ab", **given)
    criteria = {
        "or a discount": cm.Discounted(0.5),
        "Average()": cm.Average(),
        "Total()": cm.Total(),
        "horizon": cm.FiniteHorizon(2),
    }
    refusals = {}
    for advice, criterion in criteria.items():
        try:
            cm.Learner(problem, criterion, budget=1)
        except cm.CertimdpError as error:
            refusals[advice] = str(error)
    assert refusals
    for refusal in refusals.values():
        suggested = {advice for advice in criteria if advice in refusal}
        assert suggested
        assert not suggested & refusals.keys()


def test_a_comparison_for_a_precision_runs_those_that_can():
    methods = [cm.Adaptive(), cm.Bespoke()]
    done = cm.compare(fork(), cm.Reachability(1, 2), methods, precision=0.1, seeds=1)
    assert [(run.certified, run.true_loss) for run in done.runs] == [(True, 0)]
    assert list(done.refused) == ["Bespoke(scale=1.0)"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("action", "start", "loss"), [("end", None, 0), ("on", None, np.inf), ("on", 2, 0)]
)
def test_the_true_loss_with_infinite_totals(action, start, loss):
    rows = [(0, "on", 0, 1, -1), (0, "end", 2, 1, 0), (1, "on", 1, 1, -1), (2, "on", 2, 1, 0)]
    mdp, total = cm.MDP.from_rows(rows), cm.Total(until=2)
    samples = cm.learn(mdp.simulator(), total, budget=50, seed=0).samples
    result = cm.certify(samples, total, policy={0: action, 1: "on", 2: "on"}, start=start)
    assert true_loss(result, cm.solve(mdp, total)) == loss


@pytest.mark.parametrize(
    "states", [tuple(Place), ((0, 0), (0, 1), (1, 0)), tuple((x, 1) for x in Place), ((1, 2), 1, 2)]
)
def test_a_folder_follows_its_target_and_precision(states, tmp_path):
    start, left, right = states
    simulator = fork(*states).simulator()

    def learn(criterion, precision):
        options = {"precision": precision, "start": start, "seed": 0, "run_dir": tmp_path}
        result = cm.learn(simulator, criterion, **options)
        checked = cm.verify(tmp_path)
        assert (checked.certified, checked.precision) == (True, precision)
        assert np.array_equal(checked.best_bounds.array, result.best_bounds.array)
        assert "With the same 95%" in " ".join(str(checked).split())
        return result

    first = learn(cm.Reachability([left], [right]), 0.2)
    again = learn(cm.Reachability(lambda state: state == left, right), 0.2)
    assert (again.calls, again.history) == (first.calls, first.history)
    finer = learn(cm.Reachability([left], [right]), 0.1)
    assert finer.history[0] == first.history[0]
    assert not (tmp_path / "earlier-1").exists()

    other = learn(cm.Reachability([right], [left]), 0.1)
    assert (finer.policy[start], other.policy[start]) == ("l", "r")
    assert other.best_bounds[start][0] < 0.7 < other.best_bounds[start][1] < 0.9
    assert other.history[0].calls >= finer.calls
    assert cm.verify(tmp_path / "earlier-1").loss_bound == finer.loss_bound
    total = learn(cm.Total(until=[left, right]), 0.1)
    assert total.best_bounds[start][0] < 0.9 < total.best_bounds[start][1]


def test_details_have_one_type_and_their_names_when_loaded(tmp_path):
    method = cm.Interval(2)
    result = cm.learn(fork().simulator(), cm.Discounted(0.5), epsilon=0.5, method=method, seed=0)
    result.save(tmp_path)
    for details in result.details, cm.load(tmp_path).details:
        assert isinstance(details, Details)
        assert 0 < details.bound == result.details.bound
