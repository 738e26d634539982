"""The bound of a stage: its inequalities against simulation, and its checker against forgeries."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import certimdp as cm
from certimdp import examples
from certimdp.certificate.prove import evidence_of
from certimdp.certificate.sets.confidence import POLICIES
from certimdp.certificate.sets.radii import shared_budget
from certimdp.certificate.staged.deviations import StagedDeviations
from certimdp.certificate.staged.fresh import SHARE, risk_of
from certimdp.learning.comparison import true_loss
from certimdp.methods.adaptive import stages
from certimdp.model.outcomes import Outcomes
from certimdp.samples.stage import Stage
from certimdp.samples.tally import Tally

MODEL, GAMMA = examples.garnet(states=6, actions=2, branching=3).model(), 0.9
CRITERION = cm.Discounted(GAMMA)


@pytest.mark.parametrize("states", [1, 2, 10, 1000, 10**6])
@pytest.mark.parametrize("nats", [np.log(1 / POLICIES), 10, 100])
def test_the_shared_budget_leaves_room_for_all_stages(states, nats):
    tail = stats.gamma.logsf(shared_budget(states, nats) - states * np.log(2), states)
    assert sum(risk_of(number, 1.0) for number in range(1, 10**4)) < SHARE
    assert POLICIES * np.exp(tail + nats) + SHARE < POLICIES


def drawn(calls, rng):
    rows, cells = MODEL.outcomes, []
    for pair, size in enumerate(calls):
        own = slice(*rows.indptr[pair : pair + 2])
        counts = rng.multinomial(size, rows.probabilities[own])
        cells.append((0 * counts + pair, rows.successors[own], MODEL.outcome_rewards[own], counts))
    return Tally.of(*map(np.concatenate, zip(*cells, strict=True)))


def test_a_fixed_row_fails_no_more_often_than_its_risk_and_is_not_far_too_wide():
    """One pilot and many stages, each looked at after 1, 4 and 16 of its 4 planned blocks."""
    rng, pairs, risk, worst = np.random.default_rng(0), np.arange(6) * 2, 0.3, []
    pilot = cm.Samples(MODEL.simulator().problem).add(drawn([2000] * 12, rng))
    seen = evidence_of(pilot, CRITERION, 0.05, None).form.seen
    rows = Outcomes(seen.indptr, seen.successors, seen.centre)
    stage = Stage(1, pairs, rows, np.arange(1, 7) * 5000, 4)
    values = cm.evaluate(MODEL, dict.fromkeys(range(6), 0), CRITERION).values
    values = np.array([values[state] for state in range(6)])
    for _ in range(80):
        samples, ratios = replace(pilot, stage=stage), []
        for blocks in 1, 3, 12:
            samples = samples.drawing(drawn(np.c_[blocks * stage.block, [0] * 6].ravel(), rng))
            proof = evidence_of(samples, CRITERION, 0.05, None).about(pairs)
            plain, fresh, cells = proof.deviations, proof.fresh, samples.stage.whole
            own = plain.sensitivity, plain.balls, plain.calls, plain.budget
            deviations = StagedDeviations(*own, proof.pilot, replace(fresh, risk=risk))
            returns = cells.counts * (cells.rewards + GAMMA * values[cells.successors])
            noise = values - np.bincount(cells.pairs // 2, returns) / fresh.calls
            row = proof.pilot.coupling[1:2]
            bound = deviations.terms(deviations.noise(plain.settle()), row, 2 / 6)[0]
            ratios.append(row @ noise / proof.form.objective.width / bound)
        worst.append(np.max(ratios))
    assert np.mean(np.array(worst) > 1) < risk / 2
    assert np.mean(np.array(worst) > 0.5) > risk / 2


def near_ties():
    """In each of five states the actions differ by about epsilon, in where they lead."""
    moves = [(s, a, 0.5 + a * 0.004 * (s - 1.7)) for s in range(5) for a in range(2)]
    rows = [(s, a, (s + 1) % 5, p, s / 4) for s, a, p in moves]
    return cm.MDP.from_rows(rows + [(s, a, 0, 1 - p, 0.1) for s, a, p in moves])


def rare_disaster():
    """The better-looking action may lead into a long, poor stay, which a pilot tends to miss."""
    rows = [(s, a, t, 0.25, (s + t) / 8 + 0.1) for s in range(4) for a in (0, 1) for t in range(4)]
    rows = [(s, a, t, p * (1 - a * 2e-4), r + a * 0.003) for s, a, t, p, r in rows]
    rows += [(s, 1, 4, 2e-4, 0) for s in range(4)]
    return cm.MDP.from_rows([*rows, (4, 0, 4, 0.99, 0), (4, 0, 0, 0.01, 0)])


@pytest.mark.parametrize(
    ("model", "criterion", "epsilon"),
    [
        (near_ties(), cm.Average(), 0.001),
        (near_ties(), cm.Discounted(0.9), 0.01),
        (rare_disaster(), cm.Discounted(0.99), 0.1),
    ],
)
def test_bounds_hold_on_hard_models_at_a_large_delta(model, criterion, epsilon, monkeypatch):
    """The runs are made eager for stages, also where those do not pay."""
    monkeypatch.setattr(stages, "FIRST", 0.5)
    monkeypatch.setattr(stages, "LOYALTY", 3)
    best, proofs = cm.solve(model, criterion), []
    for seed in range(10):
        options = {"epsilon": epsilon, "delta": 0.9, "seed": seed, "progress": False}
        result = cm.verify(cm.learn(model.simulator(), criterion, **options))
        assert true_loss(result, best) <= result.loss_bound <= epsilon
        assert all(low <= best.values[s] <= high for s, (low, high) in result.best_bounds.items())
        proofs.append(result.certificate.proof)
    assert proofs.count("staged-1") >= 4


@pytest.fixture(scope="module")
def result():
    found = cm.learn(MODEL.simulator(), CRITERION, epsilon=0.005, seed=0, progress=False)
    assert found.certificate.proof == "staged-1"
    return found


def cells_with(stage, **changes):
    return replace(stage, whole=replace(stage.whole, **changes))


def pilot_with(stage, **changes):
    return replace(stage, pilot=replace(stage.pilot, **changes))


FORGERIES = {
    "none": lambda s: None,
    "another policy": lambda s: replace(s, pairs=s.pairs ^ 1),
    "number 0": lambda s: replace(s, number=0),
    "a fraction": lambda s: replace(s, number=0.01),
    "a late number": lambda s: replace(s, number=10**4),
    "no plan": lambda s: replace(s, planned=-1),
    "another plan": lambda s: replace(s, planned=50 * s.planned),
    "other blocks": lambda s: replace(s, block=s.block + np.arange(6)),
    "short blocks": lambda s: replace(s, block=s.block[1:]),
    "no fresh counts": lambda s: replace(s, whole=Tally.empty()),
    "more than all": lambda s: cells_with(s, counts=2 * s.whole.counts),
    "nan rewards": lambda s: cells_with(s, rewards=s.whole.rewards * np.nan),
    "negative scatter": lambda s: cells_with(s, scatter=s.whole.scatter - 1e3),
    "a state left out": lambda s: replace(
        s, block=s.block * (np.arange(6) > 0), whole=s.whole.select(s.whole.pairs > 1)
    ),
    "nan pilot": lambda s: pilot_with(s, probabilities=s.pilot.probabilities * np.nan),
    "pilot elsewhere": lambda s: pilot_with(s, successors=s.pilot.successors - 6),
    "short pilot": lambda s: pilot_with(s, indptr=s.pilot.indptr[:-1]),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_the_checker_refuses_a_changed_stage(result, forge):
    samples = replace(result.samples, stage=forge(result.samples.stage))
    with pytest.raises(cm.CertimdpError):
        cm.verify(replace(result, samples=samples))


def test_the_checker_refuses_fresh_rewards_that_the_counts_lack(result):
    stage = result.samples.stage
    samples = replace(result.samples, stage=cells_with(stage, rewards=stage.whole.rewards + 1e-7))
    with pytest.raises(cm.CertimdpError, match="rewards that the counts lack"):
        cm.verify(replace(result, samples=samples))


@pytest.mark.parametrize("change", [{"proof": "ongoing-1"}, {"loss_bound": 0.0}])
def test_the_checker_refuses_a_stronger_claim(result, change):
    cm.verify(result)
    with pytest.raises(cm.CertimdpError, match="support"):
        cm.verify(replace(result, certificate=replace(result.certificate, **change)))
