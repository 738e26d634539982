"""The proof `staged-rate-1`: `rate-1`, with tighter advantages for the policy of a stage."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.certificate.form import Form
from certimdp.certificate.rate.forms import PLAIN, RateForm, weighed
from certimdp.certificate.rate.proof import SLACK, RateEvidence, RateProof
from certimdp.certificate.staged.fresh import Fresh
from certimdp.certificate.staged.proof import StagedEvidence, StagedProof
from certimdp.model.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class StagedRateProof(StagedProof, RateProof):
    PROOF = "staged-rate-1"

    def _fresh_of(self, policy: Estimates) -> Fresh:
        """The durations are compared as the returns are, in the form that pays them."""
        form, stage = self.form, self.stage
        assert isinstance(form, RateForm)
        net = replace(stage, whole=weighed(stage.whole, *form.weights))
        fresh = Fresh.of(net, replace(policy, form=replace(form, objective=PLAIN)), self.delta)
        timed = replace(stage, whole=weighed(stage.whole, 0, 1 / form.longest))
        clock = replace(policy, form=form.clock, values=0 * policy.values)
        timing = Fresh.of(timed, clock, self.delta)
        return replace(fresh, delay=np.abs(timing.shift) + SLACK, jitter=timing.deviation)


@dataclass(frozen=True, eq=False)
class StagedRateEvidence(StagedEvidence, RateEvidence):
    """A pilot keeps its durations too, in standard units."""

    STAGED = StagedRateProof

    @property
    def frequencies(self) -> Outcomes:
        return replace(super().frequencies, durations=self.clock.seen.rewards)

    @cached_property
    def pilot_form(self) -> Form | None:
        if (form := super().pilot_form) is None or self.stage is None:
            return None
        if (durations := self.stage.pilot.durations) is None:
            return None
        means = form.seen.mean(durations)
        return replace(form, seen=replace(form.seen, times=np.c_[means, means, means]))
