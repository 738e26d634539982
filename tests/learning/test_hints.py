import re

import numpy as np
import pandas as pd
import pytest
from small_results import random_samples

import certimdp as cm

CRITERION = cm.Discounted(0.9)
COLUMNS = ["state", "action", "next_state", "reward", "count"]


def read(rows, reward_range=(0, 1), **declared):
    log = pd.DataFrame(rows, columns=COLUMNS)
    return cm.read_samples(log, reward_range=reward_range, columns={"count": "count"}, **declared)


def foretold(result, option):
    """The bound that the message promises for the declaration with that option."""
    return float(re.search(rf"{option}.*?fall to about (\S+)\. ", result.message)[1])


def shelves(calls=4000):
    """State s has the actions 0 to s. Every pair reaches every state, and pays 0 or 1."""
    return [
        (state, action, to, reward, calls // (1 + reward * (1 + action)))
        for state, action, to, reward in np.ndindex(3, 3, 3, 2)
        if action <= state
    ]


@pytest.mark.parametrize("criterion", [CRITERION, cm.Average(), cm.FiniteHorizon(5)], ids=repr)
@pytest.mark.parametrize("declared", [{}, {"rewards": lambda state, action: (0, 1)}])
def test_the_hint_at_pairs_gives_the_bound_that_declaring_them_does(criterion, declared):
    wide = cm.certify(read(shelves(), **declared), criterion)
    narrow = cm.certify(read(shelves(), actions=lambda s: range(s + 1), **declared), criterion)
    assert "the 3 pairs that were never seen" in wide.message
    assert foretold(wide, "--pairs") == pytest.approx(narrow.loss_bound, rel=0.01, abs=1e-9)
    assert "--successors" not in wide.message
    assert "eclare" not in narrow.message


def test_a_log_that_may_have_missed_states_is_told_of_pairs_too():
    wide = cm.certify(read(shelves()), CRITERION, start=2)
    assert wide.samples.space.unlisted
    declared = read(shelves(), states=range(3), actions=lambda state: range(state + 1))
    narrow = cm.certify(declared, CRITERION, start=2)
    assert foretold(wide, "--pairs") == pytest.approx(narrow.loss_bound, rel=0.01, abs=1e-9)


def test_pairs_that_a_baseline_plays_are_not_called_impossible():
    result = cm.certify(read(shelves()), CRITERION, baseline={0: 0, 1: 2, 2: 0})
    assert "3 pairs" not in result.message


def test_a_given_policy_is_told_of_nothing_that_leaves_its_interval_as_it_is():
    assert "--pairs" not in cm.certify(read(shelves()), CRITERION, policy=lambda state: 0).message


def test_the_hint_at_successors_is_for_a_pit_that_nothing_falls_into():
    rows = [(s, a, to, 1 - a * s / 10, 100) for s, a, to in np.ndindex(2, 2, 2)]
    rows += [(2, action, 2, 0, 200) for action in range(2)]
    known = {"rewards": lambda state, action: 0 if state == 2 else 1 - action * state / 10}
    known["states"] = range(3)
    wide = cm.certify(read(rows, **known), CRITERION, start=0)
    listed = read(rows, successors=lambda state, action: [2] if state == 2 else [0, 1], **known)
    narrow = cm.certify(listed, CRITERION, start=0)
    assert foretold(wide, "--successors") == pytest.approx(narrow.loss_bound, rel=0.01, abs=1e-9)
    assert "--rewards" not in wide.message


def test_the_hint_at_a_range_that_is_far_too_wide():
    rows = [(s, a, to, r, 30 + 9 * a * r) for s, a, to, r in np.ndindex(2, 2, 2, 2)]
    wide, narrow = (cm.certify(read(rows, (0, top)), CRITERION) for top in (1000, 1))
    assert foretold(wide, "--reward-range") == pytest.approx(narrow.loss_bound, rel=0.01)


def test_a_log_that_never_varies_is_asked_whether_it_can():
    rows = [(s, a, (s + a) % 3, s / 2, 5) for s, a in np.ndindex(3, 2)]
    assert foretold(cm.certify(read(rows), CRITERION), "--deterministic") < 1e-6


def test_declarations_that_help_only_together_are_named_together():
    rows = [(s, a, (s + a) % 3, 0.1, 3) for s, a in np.ndindex(3, 2) if (s, a) != (0, 0)]
    message = cm.certify(read(rows), cm.Average()).message
    assert message.count("fall to about") == 1
    assert "--pairs" in message
    assert "--deterministic" in message


def test_outcomes_seen_once_suggest_nothing():
    assert "--successors" not in cm.certify(random_samples(calls=2), CRITERION).message
