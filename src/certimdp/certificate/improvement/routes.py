"""From each kind of evidence to its bounds on a difference, and to its safe changes."""

from functools import singledispatch

from certimdp.certificate.improvement import stationary
from certimdp.certificate.improvement.contrast import Contrast
from certimdp.certificate.proof import Evidence
from certimdp.certificate.rate.proof import RateEvidence
from certimdp.certificate.stationary import StationaryEvidence
from certimdp.certificate.total.proof import TotalEvidence
from certimdp.model.strategy import Strategy


@singledispatch
def contrasts_of(evidence: Evidence, policy: Strategy, baseline: Strategy) -> list[Contrast]:
    """The bounds that do better than subtracting two value intervals. The two policies differ."""
    return []


@singledispatch
def safe_changes(evidence: Evidence, baseline: Strategy) -> list[Strategy]:
    """Policies that leave `baseline` only where that looks provable. No proof rests on them."""
    return []


contrasts_of.register(StationaryEvidence, stationary.contrasts)
safe_changes.register(StationaryEvidence, stationary.changes)
for _kind in TotalEvidence, RateEvidence:
    contrasts_of.register(_kind, contrasts_of.dispatch(Evidence))
    safe_changes.register(_kind, safe_changes.dispatch(Evidence))
