"""Where to sample once the states that matter are all known: for the bound with sinks."""

from dataclasses import replace

import numpy as np

from certimdp.certificate.unlisted.leaving import Leaving
from certimdp.certificate.unlisted.sinks import Sinks
from certimdp.methods.adaptive.adaptive import next_calls
from certimdp.methods.adaptive.notes import Notes
from certimdp.methods.method import Memory
from certimdp.methods.task import Aim
from certimdp.model.arrays import Floats

SHARES = np.linspace(0.04, 0.96, 24)  # Of the aim, that leaving may take.
SWOLLEN = 1.5  # Visits that noise has raised by more say little about the calls needed.


def settled_calls(
    sinks: Sinks, aim: Aim, budget: int | None, memory: Memory
) -> tuple[Floats, float | None, Memory]:
    """More calls for each pair met, the forecast, and what to remember.

    The aim is split between the loss in the listed problem and the chance to leave it.
    """
    enclosure, proof, leaving = sinks.enclosure, sinks.proof, sinks.leaving
    assert aim.target is not None
    same = np.array_equal(memory.get("inside", ()), enclosure.inside)
    notes, cost = (Notes.of(memory), float(memory["cost"])) if same else (Notes(), 0.0)
    own, calls = proof.policy.pairs[sinks.order], proof.form.calls.astype(float)
    swollen = not leaving.proved or leaving.visits.sum() > SWOLLEN * leaving.usual.sum()
    hoped = replace(leaving, visits=leaving.usual) if swollen else leaving
    plans = [_to_stay(hoped, share * aim.target / sinks.span) for share in SHARES]
    totals = np.array([plan.sum() for plan in plans])
    # The listed plan falls as the square of its aim, and about half of it serves for staying too.
    listed = (cost or calls.sum()) / (1 - SHARES) ** 2
    best = int((np.maximum(totals, listed / 2) + listed / 2).argmin())
    share, extra, forecast = SHARES[best], np.zeros(len(calls)), totals[best]
    left = aim.target - min(share * aim.target, sinks.span * leaving.chance)
    if proof.loss_bound > left:
        rest = replace(aim, target=left, bound=proof.loss_bound)
        extra, planned, notes, _ = next_calls(proof, rest, None, budget, notes)
        cost, forecast = (planned or 0) * (left / aim.target) ** 2, max(forecast, planned or 0)
    if sinks.span * leaving.chance > aim.target - min(left, proof.loss_bound):
        extra[own] = np.maximum(extra[own], _toward(plans[best], leaving, swollen))
    kept = {"inside": enclosure.inside, "cost": np.array(cost)}
    return extra[enclosure.image] * enclosure.kept, forecast, {**notes.memory(), **kept}


def _to_stay(leaving: Leaving, chance: float) -> Floats:
    """The cheaper of the calls at which the shared budget, or the caps, prove so small a chance."""
    plans = []
    for shape in leaving.visits, np.sqrt(leaving.visits * leaving.caps * leaving.calls):
        shape = shape * (leaving.calls > 0) + 1e-300
        plan = shape * (leaving.calls.sum() + 1) / shape.sum()
        for _ in range(3):
            plan = plan * leaving.chance_at(np.maximum(plan, 1)) / chance
        plans.append(plan * 1.02)
    return min(plans, key=np.sum)


def _toward(planned: Floats, leaving: Leaving, swollen: bool) -> Floats:
    """Part of the way. Visits that noise has swollen are first brought down."""
    calls, noise = leaving.calls, leaving.noise
    extra = (planned - calls).clip(0, calls)
    if swollen:
        return np.maximum(extra / 2, calls * 0.5 * (noise >= min(0.6, 0.8 * noise.max())))
    if extra.sum() > 0.1 * calls.sum():
        return extra * 0.6  # The visits, and with them the plan, shrink on the way.
    return extra if extra.sum() > 0.005 * calls.sum() else extra + 0.005 * calls
