"""The bound on each pair's advantage: a forecast that costs little, and the proof."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.advantage.caps import Caps
from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.certificate.policies import plug_in
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.sparse.loop import Loop, first_weights
from certimdp.certificate.sparse.response import Effects, Response
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.relative import Relative

MOST = 0.97  # The share of the noise that may come back each time round the loop.


@dataclass(frozen=True, eq=False)
class SparseBound:
    """`loop` has the best knowledge so far of what the noise can do."""

    caps: Caps
    loop: Loop

    @classmethod
    def of(cls, confidence: Confidence, policy: Relative) -> Self | None:
        """With a forecast for its `loop`."""
        form, pairs = confidence.form, policy.pairs
        if (response := Response.of(form, pairs)) is None:
            return None
        estimates = Estimates.at(form, pairs, policy.values, policy.gain)
        caps = centred(Caps(estimates, confidence.around(pairs), form.calls.astype(float)))
        weights = first_weights(caps)
        weights = weights + weights.mean()  # Errors spread the noise out.
        loop = Loop(response, weights, response.forecast(weights))
        return cls(caps, loop) if all(np.isfinite(x).all() for x in loop.effects) else None

    @property
    def forecast(self) -> Floats | None:
        """What `excess` would be after `measured`. None if the bound would be silent."""
        weights, share = self._settled
        return excess(self.caps, self.loop.at(weights)) if share < MOST else None

    def measured(self) -> Self:
        """This bound with proved effects, at the weights that seem to fit."""
        response, weights = self.loop.response, self._settled[0]
        return replace(self, loop=Loop(response, weights, response.effects(weights)))

    @cached_property
    def _settled(self) -> tuple[Floats, float]:
        return self.loop.settle(self.caps, MOST)

    @cached_property
    def scale(self) -> float:
        """The noise is within so many times the weights (Lemma S1), once they are `measured`."""
        effects, pairs = self.loop.effects, self.loop.response.pairs
        caused = self.caps.own_moved(effects.spreads[pairs], effects.sizes) + effects.residuals
        room = self.loop.weights - caused
        return float((self.caps.either / room).max()) if (room > 0).all() else np.inf

    @property
    def excess(self) -> Floats | None:
        """A bound on each pair's true advantage, once `measured`. None while it is silent."""
        if self.scale == np.inf:
            return None
        return excess(self.caps, Effects(*(self.scale * each for each in self.loop.effects)))


def centred(caps: Caps) -> Caps:
    """Around the values at which each state's noise can rise as far as it can fall."""
    policy, form = caps.sensitivity, caps.sensitivity.form
    bonus = np.zeros(len(caps.calls))
    middle = (caps.rises[0][policy.pairs] - caps.falls[0]) / 2
    bonus[policy.pairs] = middle - policy.advantages[policy.pairs]
    found = plug_in(form, policy.pairs, bonus, policy.values)
    return replace(caps, sensitivity=Estimates.at(form, policy.pairs, found.values, found.gain))


def excess(caps: Caps, effects: Effects) -> Floats:
    """The most that each advantage can be, if the noise has these `effects`."""
    policy = caps.sensitivity
    found = caps.rises[0] + caps.moved(effects.spreads, effects.sizes) + effects.couplings
    found += caps.balls.rounding(policy.values)
    found[policy.pairs] = 0
    return found
