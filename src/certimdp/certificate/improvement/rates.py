"""The proof `rate-gain-1`: docs/proofs/improvement-rates.md."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.certificate import GainWitness
from certimdp.certificate.improvement.reference import Reference
from certimdp.certificate.improvement.stationary import Footing
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class RateFooting(Footing):
    """An advantage is net of the time that it takes, at the policy's own rate."""

    PROOF = "rate-gain-1"

    @cached_property
    def reference(self) -> Reference | None:
        """A finite bracket shows that each of the policy's classes takes time."""
        timed = all(np.isfinite(side.bounds).all() for side in self.bracket)
        return super().reference if timed else None

    def added(self, chances: Floats, rewards: Floats, side: int) -> Ceiling:
        return self.paid(chances, rewards)

    def witness(self, reverse: bool, bracket: Floats, ceilings: Floats) -> GainWitness:
        plain = super().witness(reverse, bracket, ceilings)
        return replace(plain, reference=self.form.objective.origin)
