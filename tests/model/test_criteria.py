"""Criteria as data: every way to name a set of states or their values means the same."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import certimdp as cm
from certimdp.model.space import Space

SPACE = Space.of(range(8), [0])
LABELS = {"odd": [1, 3, 5, 7], "big": [4, 5, 6, 7], "two words": [0], "none": []}


@pytest.mark.parametrize(
    ("given", "states"),
    [
        ([7, 5, 5], (5, 7)),
        ({5, 7}, (5, 7)),
        (np.array([5, 7]), (5, 7)),
        (iter([5, 7]), (5, 7)),
        (0, (0,)),
        (lambda state: state > 5, (6, 7)),
        ("big", (4, 5, 6, 7)),
        ("two words", (0,)),
        ("odd & !big", (1, 3)),
        ("odd and not big", (1, 3)),
        ('"two words" | odd & big', (0, 5, 7)),
        ("!(odd|big)&!!!none", (0, 2)),
    ],
)
def test_sets(given, states):
    criterion = cm.Reachability(given)
    for _ in range(2):
        assert {criterion.resolved(SPACE, LABELS)} == {cm.Reachability(states)}


def test_a_state_in_both_sets_is_a_target():
    criterion = cm.Reachability("odd", "big", True).resolved(SPACE, LABELS)
    assert criterion == cm.Reachability((1, 3, 5, 7), (4, 6), minimize=True)


def test_resolving_twice_changes_nothing_whatever_the_states():
    states = [0, 1, (0, 1), (0, 1, 1), (0,), (), "a", "a & b", ("a",), ((0, 1),)]
    space = Space.of(states, [0])
    for chosen in [*combinations(states, 1), *combinations(states, 2)]:
        once = cm.Reachability(list(chosen)).resolved(space, {"a": [1]})
        assert once.resolved(space, {"a": [1]}) == once
        assert once.masks(space)[0].tolist() == [state in chosen for state in states]
        assert not once.masks(space)[1].any()
    assert cm.Total((0, 1)).resolved(space).until_mask(space).nonzero()[0].tolist() == [2]


@pytest.mark.parametrize(
    "terminal",
    [
        {"b": 2},
        lambda state: 2 * (state == "b"),
        [0, 2],
        np.array([0.0, 2.0]),
        pd.Series({"b": 2, "a": 0}),
        defaultdict(lambda: 2, a=0),
    ],
)
def test_terminal_values(terminal):
    space = Space.of("ab", [0])
    once = cm.FiniteHorizon(3, 0.5, terminal, minimize=True).resolved(space)
    assert {once, once.resolved(space)} == {cm.FiniteHorizon(3, 0.5, (0.0, 2.0), minimize=True)}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cm.Reachability([]), "holds no state"),
        (lambda: cm.Reachability("odd & !odd"), "holds no state"),
        (lambda: cm.Reachability(8), "8 is not a state"),
        (lambda: cm.Reachability([-1]), "-1 is not a state"),
        (lambda: cm.Reachability(np.arange(8) > 5), "not a mask"),
        (lambda: cm.Reachability("odd & even"), "'even' is neither a state nor a label"),
        (lambda: cm.Reachability("odd &"), "a label should come at the end"),
        (lambda: cm.Reachability("(odd"), r"'\)' should come"),
        (lambda: cm.Reachability("!odd big"), "should come before 'big'"),
        (lambda: cm.Reachability("(" * 5000), "at most 200"),
        (lambda: cm.Total(return_range=(1, 0)), "low and then high"),
        (lambda: cm.Total(return_range=(0, np.inf)), "two finite numbers"),
        (lambda: cm.Total(return_range=1), "two finite numbers"),
        (lambda: cm.FiniteHorizon(2, 1.1), "from 0 to 1"),
        (lambda: cm.FiniteHorizon(2, terminal=3), "terminal must be"),
        (lambda: cm.FiniteHorizon(2, terminal=[1]), "1 numbers for 8 states"),
        (lambda: cm.FiniteHorizon(2, terminal={9: 1}), "9 is not a state"),
        (lambda: cm.FiniteHorizon(2, terminal={3: np.nan}), "nan at state 3"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(cm.CertimdpError, match=message):
        build().resolved(SPACE, LABELS)
