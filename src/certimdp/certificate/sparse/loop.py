"""A forecast of the loop by which noise causes errors in the values, and those cause more noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from certimdp.certificate.sparse.chain import QUICK
from certimdp.certificate.sparse.response import Effects, Response
from certimdp.model.arrays import Floats

DEPTH = 96  # Steps ahead, in a chain that mixes slowly.


@dataclass(frozen=True, eq=False)
class Loop:
    """`effects` are the `power`-norms at `weights`. Each is taken to follow the weights ahead."""

    response: Response
    weights: Floats
    effects: Effects
    power: int

    @classmethod
    def forecast(cls, response: Response, weights: Floats, power: int) -> Self:
        weights = weights + weights.mean()  # Errors will spread the noise out.
        return cls(response, weights, response.forecast(weights, power), power)

    def at(self, weights: Floats) -> Effects:
        known, ratios = self.effects, zip(self._fields(weights), self._before, strict=True)
        by_state, onward, coupled = ((now / before) ** (1 / self.power) for now, before in ratios)
        return Effects(
            *(x * y for x, y in zip(known, (by_state, by_state, onward, coupled), strict=True))
        )

    def own(self, weights: Floats) -> Effects:
        """`at`, with the spreads of the policy's pairs alone and no couplings. It is quicker."""
        known, ahead, pairs = self.effects, self._ahead(weights**self.power), self.response.pairs
        ratios = ahead / self._before[0], self._chain @ ahead / self._before[1][pairs]
        by_state, onward = (ratio ** (1 / self.power) for ratio in ratios)
        spreads = known.spreads[pairs] * onward
        return Effects(known.sizes * by_state, known.residuals * by_state, spreads, np.zeros(0))

    def blame(self, weights: Floats, by_pair: Floats, by_state: Floats | float = 0) -> Floats:
        """Amounts that follow the spreads and the sizes, shared among the weights behind them."""
        moves, terms = self.response.moves, weights**self.power
        ahead = self._ahead(terms)
        shares = (by_pair / (moves @ ahead + 1e-300)) @ moves + by_state / ahead
        return terms * self._ahead(shares, self._backward)

    def blame_couplings(self, weights: Floats, prices: Floats) -> Floats:
        """Likewise for the priced couplings, which reach too far for the steps ahead to tell."""
        couplings = self.at(weights).couplings
        slopes = prices / (couplings + 1e-100) ** (self.power - 1)
        parts = weights**self.power * self.response.blame(slopes, self.power)
        return np.asarray(parts / (parts.sum() + 1e-300) * (prices @ couplings))

    def _fields(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        response, terms = self.response, weights**self.power
        onward = response.moves @ (ahead := self._ahead(terms)) + 1e-300
        return ahead, onward, onward + (terms + onward[response.pairs])[response.form.state_of]

    def _ahead(self, terms: Floats, chain: sparse.csr_array | None = None) -> Floats:
        total, chain = 0 * terms, self._chain if chain is None else chain
        for part in self._profile[::-1]:
            total = part * terms + chain @ total
        return total

    @cached_property
    def _before(self) -> tuple[Floats, Floats, Floats]:
        return self._fields(self.weights)

    @cached_property
    def _chain(self) -> sparse.csr_array:
        return self.response.moves[self.response.pairs]

    @cached_property
    def _backward(self) -> sparse.csr_array:
        return self._chain.T.tocsr()

    @cached_property
    def _profile(self) -> Floats:
        """How much each step ahead matters. Two paths that diffuse differ as 1 / sqrt(steps)."""
        chain = self.response.chain
        if not 0 < chain.sweeps <= QUICK:
            steps = np.arange(DEPTH // self.power**2)
            return np.asarray((chain.gamma**steps / np.sqrt(1 + steps)) ** self.power)
        if self.power == 2:  # The chance that two paths stay together.
            return np.asarray(
                (np.square(self._chain.data).sum() / len(self.weights)) ** np.arange(6)
            )
        return np.ones(int(np.clip(self.effects.sizes.mean() / self.weights.mean(), 2, 16)))
