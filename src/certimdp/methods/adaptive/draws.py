"""How many draws of each key's shock a bound needs."""

import numpy as np

from certimdp.certificate.certificate import at_start
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.methods.adaptive.allocation import MAX_CALLS, Allocation

EVEN = 0.01  # The share of the blame that is spread over all keys, in case it is misjudged.


def plan_draws(
    proof: ShockProof, on_values: bool, last: Allocation | None, aim: float, steps: int
) -> Allocation:
    """The cheapest draws, if each key's part of the bound falls as a power of its own.

    A loss falls about as 1 / draws, and the width of a value interval as its root.
    """
    evidence, squeeze, form = proof.evidence, proof.squeeze, proof.form
    bound, power = proof.loss_bound / (form.objective.width or 1), 1.0
    if on_values:
        bound, power = float(at_start(squeeze.apart(form), evidence.start)), 0.5
    draws = np.maximum(evidence.draws.sum(axis=1), 1.0)
    ratio = bound / aim if aim > 0 and bound < np.inf else 4.0
    parts = ratio * ((1 - EVEN) * proof.blame() + EVEN / len(draws))
    ideal, low, high = (parts * draws**power) ** (1 / (1 + power)), -100.0, np.log(MAX_CALLS)
    for _ in range(50):
        planned = np.maximum(draws, ideal * np.exp(middle := (low + high) / 2))
        low, high = (middle, high) if parts @ (draws / planned) ** power > 1 else (low, middle)
    calls, nothing = np.zeros(len(form.calls)), np.zeros(0)
    calls[evidence.first_pairs] = planned
    return Allocation(calls, nothing, nothing, nothing, float(planned.sum()))
