"""The planners of each kind of proof: one for every bound by which it could reach the aim."""

from functools import partial, singledispatch

from certimdp.certificate.proof import Proof
from certimdp.certificate.stationary import StationaryProof
from certimdp.methods.adaptive import primal_dual
from certimdp.methods.adaptive.allocation import Planner
from certimdp.methods.adaptive.projections import Projected, ProjectedAdvantage, ProjectedBracket


@singledispatch
def planners_of(proof: Proof) -> dict[str, Planner]:
    raise TypeError(f"No planner is registered for {type(proof).__name__}.")


@planners_of.register
def _ongoing(proof: StationaryProof) -> dict[str, Planner]:
    ways: dict[str, Projected] = {"bracket": ProjectedBracket(proof)}
    if proof.deviations is not None:
        ways = {"advantage": ProjectedAdvantage(proof, proof.deviations), **ways}
    return {name: partial(primal_dual.improve, way) for name, way in ways.items()}
