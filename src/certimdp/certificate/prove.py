"""From samples and a criterion to the proof that serves them."""

from collections.abc import Callable
from typing import Any

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.form import Form
from certimdp.certificate.objectives.objective import Objective
from certimdp.certificate.objectives.ongoing import AverageReward, DiscountedReward
from certimdp.certificate.proof import Evidence
from certimdp.certificate.stationary import StationaryEvidence
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average, Criterion, Discounted
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples

OBJECTIVES: dict[type[Criterion], Callable[[Problem, Any], Objective]] = {
    Discounted: DiscountedReward.of,
    Average: AverageReward.of,
}


def form_of(samples: Samples, criterion: Criterion) -> Form:
    """The samples in the standard form of `criterion`."""
    return Form.of(samples, OBJECTIVES[type(criterion)](samples.problem, criterion))


def evidence_of(
    samples: Samples, criterion: Criterion, delta: float, start: Floats | None
) -> Evidence:
    """What the samples say under `criterion`, except with probability `delta`."""
    return StationaryEvidence.of(form_of(samples, criterion), delta, start)


def prove(
    samples: Samples,
    criterion: Criterion,
    delta: float,
    *,
    start: Floats | None = None,
    pairs: Ints | None = None,
) -> Certificate:
    """The certificate of the policy `pairs`, or of the best policy found."""
    evidence = evidence_of(samples, criterion, delta, start)
    proof = evidence.likely().or_safer(None) if pairs is None else evidence.about(pairs)
    return proof.certificate
