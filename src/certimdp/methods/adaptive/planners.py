"""The planners of each kind of proof: one for every bound by which it could reach the aim."""

from dataclasses import replace
from functools import partial, singledispatch

import numpy as np

from certimdp.certificate.classes.proof import ClassesProof
from certimdp.certificate.horizon.proof import HorizonProof
from certimdp.certificate.proof import Proof
from certimdp.certificate.shocks.proof import ShockProof
from certimdp.certificate.sparse.proof import SparseProof
from certimdp.certificate.stationary import StationaryProof
from certimdp.certificate.total.proof import TotalProof
from certimdp.methods.adaptive import descent, primal_dual
from certimdp.methods.adaptive.allocation import Allocation, Planner
from certimdp.methods.adaptive.draws import plan_draws
from certimdp.methods.adaptive.projected.classes import ProjectedClasses
from certimdp.methods.adaptive.projected.horizon import ProjectedHorizonBracket
from certimdp.methods.adaptive.projected.horizon_advantage import ProjectedHorizonAdvantage
from certimdp.methods.adaptive.projected.ongoing import (
    Projected,
    ProjectedAdvantage,
    ProjectedBracket,
)
from certimdp.methods.adaptive.projected.sparse import plan_sparse
from certimdp.methods.adaptive.projected.totals import (
    ProjectedTotalAdvantage,
    ProjectedTotalBracket,
)
from certimdp.methods.adaptive.small_budget import projected_interval
from certimdp.methods.focus import Focus


@singledispatch
def planners_of(proof: Proof, on_values: bool) -> dict[str, Planner]:
    """`on_values` says that the aim is a narrow interval on the best value, not a small loss."""
    raise TypeError(f"No planner is registered for {type(proof).__name__}.")


@planners_of.register
def _ongoing(proof: StationaryProof, on_values: bool) -> dict[str, Planner]:
    ways: dict[str, Projected] = {"bracket": ProjectedBracket(proof)}
    if proof.deviations is not None and not on_values:
        ways = {"advantage": ProjectedAdvantage(proof, proof.deviations), **ways}
    return {name: partial(primal_dual.improve, way) for name, way in ways.items()}


@planners_of.register
def _large(proof: SparseProof, on_values: bool) -> dict[str, Planner]:
    planners = _ongoing(proof, on_values)
    if not on_values and proof.attempts:
        return {"advantage": partial(plan_sparse, proof), **planners}
    return planners


@planners_of.register
def _total(proof: TotalProof, on_values: bool) -> dict[str, Planner]:
    ways: dict[str, descent.Sloped] = {"bracket": ProjectedTotalBracket(proof)}
    if proof.deviations is not None and not on_values:
        advantages = ProjectedAdvantage(proof, proof.deviations)
        ways["advantage"] = ProjectedTotalAdvantage(proof, advantages)
    return {name: partial(descent.improve, way) for name, way in ways.items()}


@planners_of.register
def _horizon(proof: HorizonProof, on_values: bool) -> dict[str, Planner]:
    planners: dict[str, Planner] = {
        "bracket": partial(descent.improve, ProjectedHorizonBracket(proof))
    }
    if proof.jacobian is not None and not on_values:
        advantage = ProjectedHorizonAdvantage(proof, proof.jacobian)
        # It is of second order in the noise, and drops to 0 as the last gaps are cleared.
        planners["advantage"] = partial(descent.improve, advantage, order=3)
    return planners


@planners_of.register
def _shocks(proof: ShockProof, on_values: bool) -> dict[str, Planner]:
    return {"draws": partial(plan_draws, proof, on_values)}


@planners_of.register
def _focus(proof: Focus, on_values: bool) -> dict[str, Planner]:
    own = projected_interval(proof).plan
    if proof.optimum is None:
        return {"interval": own}
    [(name, best)] = planners_of(proof.optimum, True).items()

    def both(last: Allocation | None, width: float, steps: int) -> Allocation:
        plan = best(last, width, steps)
        calls = np.maximum(plan.calls, own(None, width, steps).calls)
        return replace(plan, calls=calls, cost=float(calls.sum()))

    return {f"interval and {name}": both}


@planners_of.register
def _classes(proof: ClassesProof, on_values: bool) -> dict[str, Planner]:
    return {"classes": partial(descent.improve, ProjectedClasses(proof))}
