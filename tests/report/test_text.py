import json
from dataclasses import replace

import numpy as np
import pytest
from small_results import random_result

import certimdp as cm
from certimdp.report import wording
from certimdp.report.records import record_of
from certimdp.results.result import Round
from certimdp.storage.plain_json import jsonable


def words(result):
    return " ".join(str(result).split())


def bounded_by(loss_bound, **options):
    result = random_result(**options)
    return replace(result, certificate=replace(result.certificate, loss_bound=loss_bound))


def test_the_guarantee_in_a_sentence():
    assert wording.guarantee(bounded_by(0.12301)) == (
        "With probability at least 95%, no other policy raises the expected discounted reward "
        "(discount 0.8) by more than 0.124, from any state."
    )
    assert wording.guarantee(bounded_by(0.0, criterion=cm.Average(minimize=True), start=2)) == (
        "With probability at least 95%, this policy is optimal for the expected average cost per "
        "step, from state 2."
    )


def test_a_certified_bound_never_prints_above_its_epsilon():
    shown = repr(bounded_by(0.123411, epsilon=0.12345))
    assert "earns at most 0.12342 less than the best policy, within epsilon 0.12345" in shown


def test_costs_are_never_called_rewards():
    result = random_result(criterion=cm.Discounted(0.5, minimize=True), episodic=True)
    assert "reward" not in str(result) + result._repr_html_()
    assert "An episode may end" in words(result)
    assert "lowers" in words(bounded_by(0.1, criterion=cm.Average(minimize=True)))


def test_a_thin_log_says_what_is_missing_and_marks_the_estimate():
    result = random_result(skip=1, listed=False, epsilon=0.01)
    assert result.unseen == [(4, "b")]
    for phrase in (
        "Not certified",
        "taken from the log",
        "1 pair never seen, and counted as unknown: - action b in state 4",
        "Sample these next",
        "Estimate, not a proof",
    ):
        assert phrase in words(result)


def test_a_bound_that_any_policy_meets_is_called_empty():
    assert "every policy meets" in wording.guarantee(random_result(skip=10))


def test_a_long_policy_is_cut_short():
    text = str(random_result(range(300), epsilon=9))
    assert "... and 275 more" in text
    assert len(text.splitlines()) < 45


def test_labels_cannot_drive_the_terminal_or_the_notebook():
    states = ["\x1b[2J", "a\nCertified", "[red]x", "\u202eb", "<script>"]
    result = random_result(states, ["<b>", "\r"], start=states[0], skip=1)
    assert all(line.isprintable() for line in str(result).split("\n"))
    assert r"a\nCertified" in str(result)
    assert "[red]x" in str(result)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script" not in result._repr_html_()


def test_json_has_the_attribute_names_and_takes_tuples_and_infinities():
    result = replace(random_result([(0, 1), (1, 0)], [("up", 1)]), history=(Round(0, np.inf),))
    record = json.loads(json.dumps(jsonable(record_of(result)), allow_nan=False))
    assert all(hasattr(result, key) for key in record)
    assert record["policy"] == {"(0, 1)": ["up", 1], "(1, 0)": ["up", 1]}
    assert record["value_bounds"]["(1, 0)"] == list(result.value_bounds[1, 0])
    assert record["history"] == [
        {"calls": 0, "loss_bound": "Infinity"}
        | dict.fromkeys(("forecast", "width", "forecast_range"))
    ]
    assert record["criterion"] == {"name": "Discounted", "gamma": 0.8, "minimize": False}


def test_json_keys_never_join_two_labels():
    assert jsonable({1: np.nan, "1": np.array([-np.inf])}) == {"1": None, "'1'": ["-Infinity"]}


@pytest.mark.parametrize("states", [[(0, 1), (1, 0)], [1, 2.5], [None, 3], ["x", "y"]])
def test_the_frame_has_a_row_per_state_with_its_own_label(states):
    result = random_result(states)
    frame = result.to_frame()
    assert list(map(repr, frame.state)) == list(map(repr, states))
    assert list(frame.action) == list(result.policy.values())
    assert list(zip(frame.value_low, frame.value_high, strict=True)) == [
        *result.value_bounds.values()
    ]
    assert list(frame.calls) == [6000, 6000]
