"""A forecast of the loop by which noise causes errors in the values, and those cause more noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from certimdp.certificate.advantage.caps import Caps
from certimdp.certificate.sparse.chain import QUICK
from certimdp.certificate.sparse.response import Effects, Response
from certimdp.model.arrays import Floats

STEPS = 10  # Toward a fixed point.
DEPTH = 96  # Steps ahead, in a chain that mixes slowly.
FLOOR = 1e-3  # Of the mean weight, added to each.
SLACKS = 1.01, 1.3  # On the noise from errors and on the residuals, which are known only roughly.


@dataclass(frozen=True, eq=False)
class Loop:
    """`effects` are those of `weights`. Each is taken to move as the weights ahead of it do."""

    response: Response
    weights: Floats
    effects: Effects

    def at(self, weights: Floats) -> Effects:
        response, known = self.response, self.effects
        ahead, pairs = self.ahead(weights), response.pairs
        by_state, onward = ahead / self._ahead, response.moves @ ahead + 1e-300
        before = response.moves @ self._ahead + 1e-300
        own = pairs[response.form.state_of]
        return Effects(
            known.sizes * by_state,
            known.residuals * by_state,
            known.spreads * onward / before,
            known.couplings * (onward + onward[own]) / (before + before[own]),
        )

    def caused(self, caps: Caps, weights: Floats) -> Floats:
        """The noise at the policy's pairs that noise within `weights` causes in turn."""
        known, ahead, pairs = self.effects, self.ahead(weights), self.response.pairs
        by_state, onward = ahead / self._ahead, (self.chain @ ahead) / self._onward
        noise = caps.own_moved(known.spreads[pairs] * onward, known.sizes * by_state)
        return SLACKS[0] * noise + SLACKS[1] * known.residuals * by_state

    def settle(self, caps: Caps, most: float) -> tuple[Floats, float]:
        """Weights that hold all the noise, and the share of it that comes back each time round.

        A share above `most` is cut down to that, so the weights are then too small.
        """
        first = weights = first_weights(caps)
        for _ in range(STEPS):
            # Each step keeps the shape of what is caused, and solves for its size.
            caused = self.caused(caps, weights) + 1e-100
            share = float(caused.sum() / weights.sum())
            kept = min(share, most)
            weights = first + caused * (first.sum() * kept / (1 - kept) / caused.sum())
        return weights, share

    def ahead(self, weights: Floats, backward: bool = False) -> Floats:
        """The sum over the steps for which noise matters, or the transpose of that map."""
        total, chain = 0 * weights, self._backward if backward else self.chain
        for part in self._profile[::-1]:
            total = part * weights + chain @ total
        return total

    @cached_property
    def chain(self) -> sparse.csr_array:
        return self.response.moves[self.response.pairs]

    @cached_property
    def _backward(self) -> sparse.csr_array:
        return self.chain.T.tocsr()

    @cached_property
    def _profile(self) -> Floats:
        """How much each step ahead matters. Two paths that diffuse differ as 1 / sqrt(steps)."""
        chain = self.response.chain
        if 0 < chain.sweeps <= QUICK:
            return np.ones(int(np.clip(self.effects.sizes.mean() / self.weights.mean(), 2, 16)))
        return chain.gamma ** np.arange(DEPTH) / np.sqrt(1 + np.arange(DEPTH))

    @cached_property
    def _ahead(self) -> Floats:
        return self.ahead(self.weights)

    @cached_property
    def _onward(self) -> Floats:
        return np.asarray(self.chain @ self._ahead)


def first_weights(caps: Caps) -> Floats:
    """The noise if the values were exact."""
    return caps.either + FLOOR * caps.either.mean()
