"""An improvement under the other objectives, against exact values in models that the data allow."""

import pytest
from contrast_cases import Case, assert_gains_hold, assert_holds

import certimdp as cm
from certimdp.certificate.improvement import horizon

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = ["horizon", "total", "reach", "rate", "classes"]


def assert_sound(case, policy):
    baseline = case.policies[1]
    result = case.certify(policy, baseline)
    cm.verify(result)
    both = result.policy, baseline
    for rows in case.members(both):
        holds = assert_holds if rows is case.truth else assert_gains_hold
        holds(result, *(case.values(rows, each) for each in both))
    return result


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
def test_no_model_in_the_balls_passes_the_interval(kind, seed):
    case = Case(kind, seed)
    assert_sound(case, case.policies[0])


@pytest.mark.parametrize("seed", range(8, 12))
@pytest.mark.parametrize("kind", KINDS)
def test_the_chosen_policy_is_proved_no_worse(kind, seed):
    assert assert_sound(Case(kind, seed), None).improvement[0] >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_policy_is_exactly_as_good_as_itself(kind):
    for case in (Case(kind, seed) for seed in range(3)):
        assert case.certify(case.policies[0], case.policies[0]).improvement == (0, 0)


@pytest.mark.parametrize("window", [0, 1, 2])
def test_a_short_window_is_sound_too(window, monkeypatch):
    monkeypatch.setattr(horizon.HorizonContrast, "window", window)
    for case in (Case("horizon", seed) for seed in range(3)):
        assert_sound(case, case.policies[0])
