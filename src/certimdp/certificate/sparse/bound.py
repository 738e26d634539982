"""The bound on each pair's advantage: a forecast that costs little, and the proof."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import ClassVar, Self

import numpy as np

from certimdp.certificate.advantage.caps import Caps
from certimdp.certificate.advantage.sensitivity import Estimates
from certimdp.certificate.certificate import Witness
from certimdp.certificate.policies import plug_in
from certimdp.certificate.sets.confidence import Confidence
from certimdp.certificate.sparse.loop import Loop
from certimdp.certificate.sparse.response import Effects, Response
from certimdp.certificate.sparse.witness import SparseWitness
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.relative import Relative

MOST = 0.97  # The share of the noise that may come back each time round the loop.
STEPS = 10  # Toward a fixed point.
FLOOR = 1e-3  # Of the mean weight, added to each.
SLACK = 1.01  # On the noise that errors cause, which is known only roughly,
RESIDUAL_SLACK = 1.3  # and on the residuals.


@dataclass(frozen=True, eq=False)
class SparseBound(ABC):
    """`loops` has the best knowledge so far of what noise can do, for each row of the weights."""

    PROOF: ClassVar[str]

    caps: Caps
    loops: tuple[Loop, ...]

    @abstractmethod
    def settle(self, most: float) -> tuple[Floats, float]:
        """Weights that hold all the noise, and the share of it that comes back each time round.

        A share above `most` is cut down to that, so the weights are then too small.
        """

    @property
    @abstractmethod
    def scales(self) -> Floats:
        """The noise is within so many times each row of the weights, once they are `measured`."""

    @abstractmethod
    def second_order(self, effects: Effects) -> Floats:
        """What the error in the values can add to each pair's return, beyond its coupling."""

    @property
    def response(self) -> Response:
        return self.loops[0].response

    @property
    def weights(self) -> Floats:
        return np.array([loop.weights for loop in self.loops])

    @property
    def forecast(self) -> Floats | None:
        """What `excess` would be after `measured`. None if the bound would be silent."""
        weights, share = self._settled
        return self.excess_of(self.effects_at(weights)) if share < MOST else None

    def measured(self) -> Self:
        """This bound with proved effects, at the weights that seem to fit."""
        weights = self._settled[0]
        found = zip(self.loops, weights, self.response.effects(weights), strict=True)
        return replace(self, loops=tuple(replace(x, weights=w, effects=e) for x, w, e in found))

    @cached_property
    def excess(self) -> Floats | None:
        """A bound on each pair's true advantage, once `measured`. None while it is silent."""
        if not np.isfinite(self.scales).all():
            return None
        return self.excess_of(self.scaled(self.scales))

    def scaled(self, scales: Floats) -> Effects:
        parts = zip(self.loops, scales, strict=True)
        return reduce(Effects.plus, (loop.effects.times(scale) for loop, scale in parts))

    def effects_at(self, weights: Floats) -> Effects:
        parts = zip(self.loops, weights, strict=True)
        return reduce(Effects.plus, (loop.at(row) for loop, row in parts))

    def excess_of(self, effects: Effects) -> Floats:
        """The most that each advantage can be, if the noise has these `effects`."""
        caps, policy = self.caps, self.caps.sensitivity
        found = caps.rises[0] + self.second_order(effects) + effects.couplings
        found += caps.balls.rounding(policy.values)
        found[policy.pairs] = 0
        return found

    def witness(self, plain: Witness) -> SparseWitness:
        policy, sweeps = self.caps.sensitivity, self.response.chain.sweeps
        weights = self.weights * self.scales[:, None]
        return SparseWitness(
            **vars(plain), values=policy.values, gain=policy.gain, weights=weights, sweeps=sweeps
        )

    def if_finite(self) -> Self | None:
        finite = all(np.isfinite(each).all() for loop in self.loops for each in loop.effects)
        return self if finite else None

    @cached_property
    def _settled(self) -> tuple[Floats, float]:
        return self.settle(MOST)


@dataclass(frozen=True, eq=False)
class AnytimeBound(SparseBound):
    """All the noise is within its caps, and may point any way."""

    PROOF = "sparse-1"

    @classmethod
    def of(cls, confidence: Confidence, policy: Relative) -> Self | None:
        form, pairs = confidence.form, policy.pairs
        if (response := Response.of(form, pairs)) is None:
            return None
        estimates = Estimates.at(form, pairs, policy.values, policy.gain)
        caps = centred(Caps(estimates, confidence.around(pairs), form.calls.astype(float)))
        return cls(caps, (Loop.forecast(response, caps.either, 1),)).if_finite()

    def settle(self, most: float) -> tuple[Floats, float]:
        weights = first = floored(self.caps.either)
        for _ in range(STEPS):
            own = self.loops[0].own(weights)
            caused = SLACK * self.caps.own_moved(own.spreads, own.sizes)
            weights, share = nearer(first, weights, caused + RESIDUAL_SLACK * own.residuals, most)
        return weights[None], share

    @cached_property
    def scales(self) -> Floats:
        """Tau of Lemma L1."""
        effects, pairs = self.loops[0].effects, self.response.pairs
        caused = self.caps.own_moved(effects.spreads[pairs], effects.sizes) + effects.residuals
        room = self.loops[0].weights - caused
        return np.array([(self.caps.either / room).max() if (room > 0).all() else np.inf])

    def second_order(self, effects: Effects) -> Floats:
        return self.caps.moved(effects.spreads, effects.sizes)


def centred(caps: Caps) -> Caps:
    """Around the values at which each state's noise can rise as far as it can fall."""
    policy, form = caps.sensitivity, caps.sensitivity.form
    bonus = np.zeros(len(caps.calls))
    middle = (caps.rises[0][policy.pairs] - caps.falls[0]) / 2
    bonus[policy.pairs] = middle - policy.advantages[policy.pairs]
    found = plug_in(form, policy.pairs, bonus, policy.values)
    return replace(caps, sensitivity=Estimates.at(form, policy.pairs, found.values, found.gain))


def floored(weights: Floats) -> Floats:
    return weights + FLOOR * weights.mean()


def nearer(first: Floats, weights: Floats, caused: Floats, most: float) -> tuple[Floats, float]:
    """A step toward weights that are `first` plus what they cause: it solves for their size."""
    caused = caused + 1e-100
    kept = min(share := float(caused.sum() / weights.sum()), most)
    return first + caused * (first.sum() * kept / (1 - kept) / caused.sum()), share
