"""An improvement from shocks, against members of the region that are solved exactly."""

from dataclasses import replace

import numpy as np
import pytest
from contrast_cases import assert_holds, two_policies
from shock_cases import CRITERIA, history, observed, on_the_edge, poisson, random_shocks, shop

import certimdp as cm
from certimdp.certificate.shocks.region import Region
from certimdp.checker.check import check
from certimdp.samples.draws import draws_in

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def up_to(level, below):
    return lambda stock: level - stock if stock < below else 0


def wavering(stock):
    return {6 - stock: 0.7, 0: 0.3} if stock < 3 else 0


@pytest.mark.parametrize("seed", range(len(CRITERIA)))
def test_no_member_of_the_region_passes_the_interval(seed):
    rng, criterion = np.random.default_rng(seed), CRITERIA[seed]
    shocks = random_shocks(rng, seed % 2 == 1, keys=1 + seed % 3, actions=3)
    samples = observed(shocks, rng, int(10 ** rng.uniform(2, 5)))
    policy, baseline = two_policies(samples.space, rng, getattr(criterion, "steps", None))
    options = {"baseline": baseline, "start": 0 if rng.random() < 0.5 else None}
    results = [
        cm.certify(samples, criterion, policy=x, **options)
        for x in [policy, None][: 1 + (seed % 3 == 2)]
    ]
    region = Region.of(draws_in(samples.problem, samples.tally), results[0].delta)
    models = [shocks.rule.model(samples.space, on_the_edge(region, rng)) for _ in range(6)]
    for result in results:
        cm.verify(result)
        for model in models:
            both = result.policy, baseline
            assert_holds(result, *(cm.evaluate(model, x, criterion).values.array for x in both))
    assert all(chosen.improvement[0] >= 0 for chosen in results[1:])


@pytest.mark.parametrize("baseline", [up_to(6, 3), wavering])
@pytest.mark.parametrize("criterion", [cm.Average(), cm.Discounted(0.9), cm.FiniteHorizon(6)])
def test_the_error_that_both_policies_share_cancels(criterion, baseline):
    shocks, policy = shop(), up_to(7, 2)
    samples = shocks.observe(history(5000))
    result = cm.certify(samples, criterion, policy=policy, baseline=baseline, start=0)
    model, (low, high) = shocks.model(poisson()), result.improvement
    own, other = (cm.evaluate(model, x, criterion).values[0] for x in (policy, baseline))
    assert low <= own - other <= high
    assert high - low < (np.ptp(result.value_bounds[0]) + np.ptp(result.baseline_bounds[0])) / 4


def test_a_policy_that_never_ends_has_no_finite_loss():
    def rule(place, action, wind):
        return (place + (wind > 0) if action == "sail" else place), 1.0

    shocks = cm.Shocks(
        rule, values=range(3), states=range(4), actions=lambda s: ["wait", "sail"][: 1 + (s < 3)]
    )
    samples, criterion = shocks.observe(history(900) % 3), cm.Total(until=[3], minimize=True)
    sails = {0: "sail", 1: "sail", 2: "sail", 3: "wait"}
    result = cm.certify(samples, criterion, policy=sails | {1: "wait"}, baseline=sails)
    assert result.improvement[0] == result.improvement_bounds[0][0] == -np.inf
    assert np.isfinite(result.improvement_bounds[2]).all()
    cm.verify(result)


@pytest.mark.parametrize("criterion", [cm.Average(), cm.FiniteHorizon(3), cm.Total(until=[0])])
def test_the_checker_refuses_a_forged_witness(criterion):
    samples = shop().observe(history(2000))
    result = cm.certify(samples, criterion, policy=up_to(7, 2), baseline=up_to(6, 3), start=5)
    stated = result.certificate.improvement
    witness = stated.gains[0].witness
    for forged in (
        {"lower": witness.lower[::-1]},
        {"lower": witness.lower * np.nan},
        {"upper": witness.upper[:1]},
        {"upper": witness.upper * 0},
        {"directions": witness.directions * 2},
    ):
        gain = replace(stated.gains[0], witness=replace(witness, **forged))
        certificate = replace(result.certificate, improvement=replace(stated, gains=(gain,)))
        with pytest.raises(cm.CertimdpError):
            check(samples, result.task.criterion, result.delta, result.task.start, certificate)
