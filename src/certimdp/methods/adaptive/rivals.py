"""In which rounds the sparse bounds are worth forecasting and planning, if there are many pairs.

That takes several times the work of the bracket, so they are left out while they promise little.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from certimdp.certificate.proof import Evidence, Proof
from certimdp.certificate.sparse.proof import OngoingEvidence, SparseProof
from certimdp.methods.adaptive.allocation import Allocation, Planner
from certimdp.methods.adaptive.notes import Notes
from certimdp.methods.task import Task
from certimdp.samples.samples import Samples

MANY_PAIRS = 50_000  # Up to this, every bound is planned in full.
PROMISING = 0.75  # Their cost over the bracket's, below which they are planned in every round.
GROWTH = 12  # Of the calls, after which they are planned again however far behind they were,
LATE = 1 / 3  # unless this part of the bracket's calls is made.
GLANCE = 3  # The steps of a first plan, after which it goes on only if it beats the bracket.


def with_rivals(
    task: Task, samples: Samples, evidence: Evidence, notes: Notes
) -> tuple[Evidence, Notes]:
    """The evidence for this round, with or without the sparse bounds, and the notes to go on."""
    aim, spent = task.worthwhile(samples), float(samples.calls)
    many = isinstance(evidence, OngoingEvidence) and len(evidence.form.calls) > MANY_PAIRS
    if not many or aim == np.inf or samples.stage or samples.problem.travels:
        return evidence.aiming(aim), notes
    rivals = dict(notes.plans)
    bracket = rivals.pop("bracket", None)
    if bracket and rivals and min(x.cost for x in rivals.values()) > PROMISING * bracket.cost:
        if not GROWTH * notes.looked < spent < LATE * bracket.cost:
            return evidence.aiming(-np.inf), notes
        woken = {way: replace(plan, cost=2 * bracket.cost) for way, plan in rivals.items()}
        notes = replace(notes, plans={**notes.plans, **woken})
    return evidence.aiming(aim), replace(notes, looked=spent)


def hurried(planners: dict[str, Planner], proof: Proof, notes: Notes) -> dict[str, Planner]:
    """`planners`, of which those of the sparse bounds may give up their first plan early."""
    if notes.plans or not isinstance(proof, SparseProof) or len(proof.form.calls) <= MANY_PAIRS:
        return planners
    bracket = cache(planners["bracket"])

    def glance(planner: Planner, last: Allocation | None, loss: float, steps: int) -> Allocation:
        plan = None if last else planner(None, loss, GLANCE)
        behind = plan and plan.cost > bracket(None, loss, steps).cost
        return plan if plan and behind else planner(last, loss, steps)

    return {way: bracket if way == "bracket" else partial(glance, x) for way, x in planners.items()}
