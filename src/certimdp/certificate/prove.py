"""From samples and a criterion to the proof that serves them."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.classes.proof import AverageEvidence
from certimdp.certificate.closing import Closed
from certimdp.certificate.form import Form
from certimdp.certificate.horizon.proof import HorizonEvidence, horizon_form
from certimdp.certificate.objectives.ongoing import AverageReward, DiscountedReward, Ongoing
from certimdp.certificate.proof import Evidence
from certimdp.certificate.rate.forms import rate_form
from certimdp.certificate.rate.proof import RateEvidence
from certimdp.certificate.shocks.routes import shock_evidence
from certimdp.certificate.sparse.proof import OngoingEvidence, is_large
from certimdp.certificate.staged.proof import StagedAverageEvidence, StagedEvidence
from certimdp.certificate.staged.rates import StagedRateEvidence
from certimdp.certificate.start import Start, delta_left, weights_of
from certimdp.certificate.stationary import StationaryEvidence
from certimdp.certificate.total.forms import reachability_form, total_form
from certimdp.certificate.total.proof import TotalEvidence
from certimdp.model.arrays import Ints
from certimdp.model.criteria import (
    Average,
    Criterion,
    Discounted,
    FiniteHorizon,
    Reachability,
    Total,
)
from certimdp.samples.samples import Samples


def _ongoing_form(objective: type[Ongoing], samples: Samples, criterion: Any) -> Form:
    return Form.of(samples, objective.of(samples.problem, criterion))


class Route(NamedTuple):
    """From samples and a criterion to their standard form, and from that to the evidence."""

    form: Callable[[Samples, Any], Form]
    evidence: Callable[[Form, float, Start], Evidence]


ROUTES: dict[type[Criterion], Route] = {
    Discounted: Route(partial(_ongoing_form, DiscountedReward), OngoingEvidence.of),
    Average: Route(partial(_ongoing_form, AverageReward), AverageEvidence.of),
    FiniteHorizon: Route(horizon_form, HorizonEvidence.of),
    Total: Route(total_form, TotalEvidence.of),
    Reachability: Route(reachability_form, TotalEvidence.of),
}


def _route(samples: Samples, criterion: Criterion) -> Route:
    if isinstance(criterion, Average) and samples.problem.duration_range:
        return Route(rate_form, RateEvidence.of)
    return ROUTES[type(criterion)]


def form_of(samples: Samples, criterion: Criterion) -> Form:
    """The samples in the standard form of `criterion`, which must be resolved."""
    return _route(samples, criterion).form(samples, criterion)


def evidence_of(samples: Samples, criterion: Criterion, delta: float, start: Start) -> Evidence:
    """What the samples say under `criterion`, except with probability `delta`."""
    if samples.problem.rule is not None:
        return shock_evidence(samples, criterion, delta, weights_of(start))
    samples.require_unrefuted()
    samples, delta, closes_at = Closed.of(samples, delta_left(delta, start))
    form = form_of(samples, criterion).closing_at(closes_at)
    return _with_stages(_route(samples, criterion).evidence(form, delta, start), samples, delta)


def _with_stages(evidence: Evidence, samples: Samples, delta: float) -> Evidence:
    """`evidence`, with the stage of the samples where its proof can use one."""
    kinds: dict[type, type[StagedEvidence]] = {
        OngoingEvidence: StagedEvidence,
        AverageEvidence: StagedAverageEvidence,
    }
    if isinstance(evidence, RateEvidence) and not is_large(evidence.form):
        kinds[RateEvidence] = StagedRateEvidence
    if not isinstance(evidence, StationaryEvidence) or type(evidence) not in kinds:
        return evidence
    own = {field.name: getattr(evidence, field.name) for field in fields(evidence)}
    return kinds[type(evidence)](**own, stage=samples.stage, delta=delta)


def prove(
    samples: Samples,
    criterion: Criterion,
    delta: float,
    *,
    start: Start = None,
    pairs: Ints | None = None,
) -> Certificate:
    """The certificate of the policy `pairs`, or of the best policy found."""
    evidence = evidence_of(samples, criterion, delta, start)
    proof = evidence.likely().or_safer(None) if pairs is None else evidence.about(pairs)
    return proof.certificate
