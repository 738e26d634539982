"""From each kind of evidence to its bounds on a difference, and to its safe changes."""

from functools import singledispatch

from certimdp.certificate.improvement.contrast import Contrast
from certimdp.certificate.proof import Evidence
from certimdp.model.strategy import Strategy


@singledispatch
def contrasts_of(evidence: Evidence, policy: Strategy, baseline: Strategy) -> list[Contrast]:
    """The bounds that do better than subtracting two value intervals. The two policies differ."""
    return []


@singledispatch
def safe_changes(evidence: Evidence, baseline: Strategy) -> list[Strategy]:
    """Policies that leave `baseline` only where that looks provable. No proof rests on them."""
    return []
