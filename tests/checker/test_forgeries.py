"""Witnesses that are built to prove a falsehood."""

from dataclasses import replace

import numpy as np
import pytest

import certimdp as cm

ROWS = [
    *[
        (0, "good", 0, 0.9, 1),
        (0, "good", 1, 0.1, 0),
        (0, "bad", 0, 0.5, 0.5),
        (0, "bad", 1, 0.5, 0),
    ],
    *[(1, "on", 0, 0.1, 0), (1, "on", 1, 0.8, 0.3), (1, "on", 2, 0.1, 0)],
    *[(2, "on", 2, 0.5, 0), (2, "on", 0, 0.5, 1)],
]


def poor_policy(criterion, budget=2000, rows=ROWS, **declared):
    simulator = cm.MDP.from_rows(rows).simulator(**declared)
    samples = cm.learn(simulator, criterion, budget=budget, seed=0).samples
    return cm.certify(samples, criterion, policy={0: "bad", 1: "on", 2: "on"})


def forged(result, witness, **claims):
    witness = replace(result.certificate.witness, **witness)
    certificate = replace(result.certificate, witness=witness, best_bounds=None, **claims)
    return replace(result, certificate=certificate)


@pytest.mark.parametrize("criterion", [cm.Discounted(0.99), cm.Average()])
def test_negative_errors_cannot_prove_a_poor_policy_optimal(criterion):
    result = poor_policy(criterion, budget=40)
    errors = np.full((2, 3), -1e3)
    with pytest.raises(cm.CertimdpError, match="`errors`"):
        cm.verify(forged(result, {"errors": errors, "regret": None}, loss_bound=0.0))


def test_pairs_counted_from_the_back_do_not_escape_the_check():
    result = poor_policy(cm.Total(until=2))
    witness = {"lower": np.full(4, 1e6), "errors": None, "gates": np.arange(4)}
    witness["upper"] = np.full(4, 1e7)
    bounds, pairs = np.tile([1e5, np.inf], (3, 1)), result.certificate.pairs - 5
    with pytest.raises(cm.CertimdpError, match="its own actions"):
        cm.verify(forged(result, witness, pairs=pairs, loss_bound=np.inf, value_bounds=bounds))


def test_huge_gains_do_not_cancel_into_a_bound():
    rows = [(0, "good", 1, 1, 0), (0, "bad", 2, 1, 0), (1, "on", 1, 1, 1), (2, "on", 2, 1, 0.5)]
    result = poor_policy(cm.Average(), rows=rows, max_successors=1)
    assert result.certificate.proof == "classes-1"
    assert result.loss_bound >= 0.5
    gains = result.certificate.witness.gains.copy()
    gains[0] = -1e90
    with pytest.raises(cm.CertimdpError, match="loss bound"):
        cm.verify(forged(result, {"gains": gains}, loss_bound=0.0))


def test_a_far_floor_buys_no_slack_at_the_ceiling():
    rows = [(0, "good", 2, 1, 1), (0, "bad", 2, 1, 0.5), (1, "on", 2, 1, -1), (2, "on", 2, 1, 0)]
    result = poor_policy(cm.Total(until=2), rows=rows, deterministic=True)
    witness = {"lower": np.array([-9e6, -9e6, -1, 0]), "errors": None}
    bounds = np.array([[-np.inf, 0.6], [-np.inf, np.inf], [-np.inf, np.inf]])
    cm.verify(forged(result, witness, loss_bound=np.inf, value_bounds=bounds))
    bounds[0, 1] = 0.4
    with pytest.raises(cm.CertimdpError, match="value interval"):
        cm.verify(forged(result, witness, loss_bound=np.inf, value_bounds=bounds))
