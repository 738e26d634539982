"""From each kind of evidence to its bounds on a difference, and to its safe changes."""

from functools import partial, singledispatch

from certimdp.certificate.classes.proof import AverageEvidence
from certimdp.certificate.horizon.proof import HorizonEvidence
from certimdp.certificate.improvement import classes, staged, stationary, totals
from certimdp.certificate.improvement.contrast import Contrast
from certimdp.certificate.improvement.horizon import HorizonContrast, horizon_changes
from certimdp.certificate.improvement.rates import RateFooting
from certimdp.certificate.improvement.shocks import ShockContrast, shock_changes
from certimdp.certificate.proof import Evidence
from certimdp.certificate.rate.proof import RateEvidence
from certimdp.certificate.shocks.proof import ShockEvidence
from certimdp.certificate.staged.proof import StagedEvidence
from certimdp.certificate.staged.rates import StagedRateEvidence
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


def _unstaged(evidence: StagedEvidence) -> type:
    return AverageEvidence if isinstance(evidence, AverageEvidence) else StationaryEvidence


def _with_stages(evidence: StagedEvidence, *both: Strategy) -> list[Contrast]:
    plain = contrasts_of.dispatch(_unstaged(evidence))
    return plain(evidence, *both) + staged.contrasts(evidence, *both)


def _with_commitment(evidence: StagedEvidence, baseline: Strategy) -> list[Strategy]:
    return safe_changes.dispatch(_unstaged(evidence))(evidence, baseline) + staged.changes(evidence)


contrasts_of.register(StationaryEvidence, stationary.contrasts)
safe_changes.register(StationaryEvidence, stationary.changes)
contrasts_of.register(TotalEvidence, totals.contrasts)
safe_changes.register(TotalEvidence, partial(stationary.changes, kind=totals.TotalFooting))
for timed in RateEvidence, StagedRateEvidence:  # No stage bounds a difference of rates.
    contrasts_of.register(timed, partial(stationary.contrasts, kind=RateFooting))
    safe_changes.register(timed, partial(stationary.changes, kind=RateFooting))
contrasts_of.register(AverageEvidence, classes.contrasts)
safe_changes.register(AverageEvidence, classes.changes)
contrasts_of.register(StagedEvidence, _with_stages)
safe_changes.register(StagedEvidence, _with_commitment)
contrasts_of.register(HorizonEvidence, lambda *question: [HorizonContrast(*question)])
safe_changes.register(HorizonEvidence, horizon_changes)
contrasts_of.register(ShockEvidence, lambda *question: [ShockContrast(*question)])
safe_changes.register(ShockEvidence, shock_changes)
