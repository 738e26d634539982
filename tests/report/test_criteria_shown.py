"""What people read under each criterion and for a precision, infinite bounds included."""

import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from small_results import random_result, random_samples

import certimdp as cm
from certimdp.model.criteria import Criterion
from certimdp.report import numbers, wording
from certimdp.report.criteria import WORDS, Setting, words_of
from certimdp.report.records import record_of
from certimdp.storage.plain_json import jsonable

pytestmark = pytest.mark.filterwarnings("error")


def text_of(result):
    return " ".join(str(result).split())


def test_every_criterion_has_words():
    assert set(WORDS) == set(Criterion.__subclasses__())


def test_a_chance_names_its_states_and_no_rewards():
    result = cm.certify(random_samples(), cm.Reachability(4, [1, 2]), start=0, precision=0.2)
    assert "the chance to reach state 4 before any of the states 1, 2" in text_of(result)
    assert "the best chance at the start is 0." in text_of(result)
    assert [row[2:] for row in wording.rows(result)][2::2] == [("0", "0"), ("1", "1")]
    assert result.best_bounds.array.max() == 1
    assert "within precision 0.2" in repr(result)
    assert "reward" not in str(result) + result._repr_html_()


def test_each_aim_is_judged_by_itself():
    result = cm.certify(random_samples(), cm.Discounted(0.5), epsilon=1, precision=1e-4)
    assert wording.verdict(result).startswith("Not certified: earns at most")
    assert "within epsilon 1; best value known to a width of" in wording.verdict(result)
    assert wording.verdict(result).endswith("above precision 0.0001")


@pytest.mark.parametrize(
    "criterion", [cm.Reachability(4), cm.Total(4, (0, 7)), cm.Discounted(0.5), cm.Average()]
)
def test_only_a_bound_as_wide_as_the_range_proves_nothing(criterion):
    empty = cm.certify(random_samples(skip=10), criterion, start=0)
    assert text_of(empty).count("proves nothing yet") == 2
    assert "proves nothing" not in text_of(cm.certify(random_samples(), cm.Reachability(4, 1)))


def test_a_chance_is_never_shown_above_one():
    text = text_of(cm.certify(random_samples(skip=10), cm.Reachability(4), start=0))
    assert "by more than 1, from state 0" in text
    assert "at the start is 0 to 1," in text


def test_a_total_assumes_its_range():
    result = random_result(criterion=cm.Total(return_range=(0, 500)), episodic=True)
    assert any("still to come is between 0 and 500" in line for line in result.assumptions)


def test_the_range_of_a_horizon_has_its_discount_and_terminal_values():
    space = random_samples().space
    criterion = cm.FiniteHorizon(2, 0.5, {3: 8}).resolved(space)
    words = words_of(criterion, Setting(space, (1, 2), False))
    assert words.limits == (1.5, 5)
    assert words.measure.endswith("of 2 steps (discount 0.5, with terminal values)")


def test_an_interval_that_meets_a_precision_is_shown_within_it():
    assert numbers.interval(0.07829, 0.17821) == "0.0782 to 0.179"
    assert numbers.interval(0.07829, 0.17821, within=0.1) == "0.07829 to 0.17821"


def test_declared_rewards_are_no_assumption_of_a_chance():
    problem = cm.problem_of(states=[0, 1], actions="a", reward_range=(0, 1), rewards=lambda *_: 1)
    for criterion, said in (cm.Reachability(1), False), (cm.Average(), True):
        assert (
            "reward" in " ".join(cm.certify(cm.Samples(problem), criterion).assumptions)
        ) == said


def test_intervals_may_lack_ends():
    ends = (1.2345, np.inf), (-np.inf, 1.2345), (-np.inf, np.inf), (np.inf, np.inf)
    shown = [numbers.interval(*pair) for pair in ends]
    assert shown == ["at least 1.23", "at most 1.24", "unknown", "inf"]


@pytest.mark.parametrize(
    ("states", "low"), [(range(5), 0.0), (range(70), -1.0), ([(0, 0), (0, 1), (1, 0)], -1.0)]
)
def test_infinite_bounds_are_shown_in_every_medium(states, low):
    samples = random_samples(states, skip=2, episodic=True)
    samples = replace(samples, problem=replace(samples.problem, reward_range=(low, 1.0)))
    result = cm.certify(samples, cm.Total(), epsilon=1, precision=1)
    assert result.loss_bound == np.inf
    for text in str(result), result._repr_html_(), result.report():
        assert "no limit yet on the gap" in text
    assert not {"inf", "nan"} & set(text_of(result).replace(",", " ").split())
    assert result.to_frame().best_high.max() == np.inf
    assert json.loads(json.dumps(jsonable(record_of(result))))["loss_bound"] == "Infinity"
    pyplot.close("all")
