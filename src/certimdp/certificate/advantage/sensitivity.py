"""How a policy's values and advantages move with the noise at the policy's own pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dgetrf, dgetri

from certimdp.certificate.form import Form
from certimdp.certificate.kernels import pair_responses
from certimdp.model.arrays import Floats, Ints

MAX_STATES = 4_000
MAX_ENTRIES = 40_000_000  # Pairs times states: two matrices of this size are held.
MAX_INEXACTNESS = 1e-4
IN_PLACE = 700  # The states past which an inverse takes the place of its matrix.
BLOCK = 200_000  # Entries of a dense matrix handled at once.


@dataclass(frozen=True, eq=False)
class Estimates:
    """A policy in the model of the frequencies.

    Attributes:
        values, gain: The policy's relative values and its gain.
        advantages: Each pair's advantage over the policy.
    """

    form: Form
    pairs: Ints
    values: Floats
    gain: float
    advantages: Floats

    @staticmethod
    def at(form: Form, pairs: Ints, values: Floats, gain: float) -> "Estimates":
        returns, charges = form.seen.moments(values, form.gamma)[0], gain * form.seen.durations
        return Estimates(form, pairs, values, gain, returns - values[form.state_of] - charges)

    @cached_property
    def charges(self) -> Floats:
        """What the gain takes from each pair's return."""
        return self.gain * self.form.seen.durations


@dataclass(frozen=True, eq=False)
class Responses(Estimates):
    """How the estimates move. Column j is per unit of noise at state j's pair.

    Attributes:
        response: The change in each state's relative value, centred on its column's median.
        drift: The change in the gain.
        inexactness: A bound on the norm of the identity less the computed inverse times its matrix.
    """

    response: Floats
    drift: Floats
    inexactness: float

    @staticmethod
    def solved(form: Form, pairs: Ints) -> "Responses | None":
        """None if the model is too large, or the policy's chain is unseen or falls into parts."""
        size, gamma, seen = form.n_states, form.gamma, form.seen
        if size > MAX_STATES or size * len(seen.radius) > MAX_ENTRIES or form.unseen[pairs].any():
            return None
        # Solve gain + values = rewards + gamma P values, with the gain in place of values[0] = 0.
        own = seen.select(pairs)
        cells = own.rows * size + own.successors
        system = np.asarray(np.bincount(cells, own.centre, size * size), float)
        system *= -gamma
        system[:: size + 1] += 1
        system = system.reshape(size, size)
        system[:, 0] = own.durations
        try:
            response, residual = _inverse(system)
        except np.linalg.LinAlgError:
            return None
        norm = float(np.abs(response).sum(axis=1).max())
        error = float(residual + 3 * np.finfo(float).eps * (size + own.longest) * norm)
        if not error < MAX_INEXACTNESS:
            return None
        drift, response[0] = response[0].copy(), 0
        middle = np.partition(response, size // 2, axis=0)[size // 2].copy()
        response -= middle
        drift += (1 - gamma) * middle

        rewards = own.mean(own.rewards)
        values, gain = response @ rewards, float(drift @ rewards)
        advantages = Estimates.at(form, pairs, values, gain).advantages
        return Responses(form, pairs, values, gain, advantages, response, drift, error)

    def blur(self, sizes: Floats, noise: Floats) -> float:
        """A margin for the inverse's error, from bounds on the values' errors and on the noise."""
        return 16 * self.inexactness * float(sizes.max() + np.abs(self.drift) @ noise)


@dataclass(frozen=True, eq=False)
class Sensitivity(Responses):
    """The same, with a row for every pair.

    Attributes:
        coupling: The change in each pair's advantage.
        spread: The standard deviation of `response` over each pair's successors.
    """

    coupling: Floats
    spread: Floats

    @classmethod
    def of(cls, form: Form, pairs: Ints) -> Self | None:
        """None where `solved` is."""
        if (found := cls.solved(form, pairs)) is None:
            return None
        seen = form.seen
        coupling, spread = np.zeros((2, len(found.advantages), form.n_states))
        rows = seen.indptr, seen.successors, seen.centre, form.state_of
        pair_responses(*rows, form.gamma, found.response, found.drift, coupling, spread)
        if seen.times is not None:
            coupling += np.outer(1 - seen.durations, found.drift)
        return cls(**vars(found), coupling=coupling, spread=spread)

    @cached_property
    def own_spread(self) -> Floats:
        return self.spread[self.pairs]

    @cached_property
    def worth(self) -> tuple[Floats, Floats]:
        """The policy's value, or gain, in each state, and its change per unit of noise."""
        worth = self.form.objective.worth
        return worth(self.values, self.gain), worth(self.response, self.drift)


def blocks(rows: int, columns: int) -> list[slice]:
    """Runs of the rows of a dense matrix, each small enough for the cache."""
    step = max(BLOCK // columns, 1)
    return [slice(first, first + step) for first in range(0, max(rows, 1), step)]


def _inverse(system: Floats) -> tuple[Floats, float]:
    """With the norm of the identity less their product. A large `system` may be overwritten."""
    size = len(system)
    if size <= IN_PLACE or np.count_nonzero(system) > size**2 / 30:
        inverse = np.asarray(np.linalg.inv(system), float)
        return inverse, np.abs(inverse @ system - np.eye(size)).sum(axis=1).max()
    kept = sparse.csr_array(system)
    factors, pivots, _ = dgetrf(system.T, overwrite_a=True)
    transposed, singular = dgetri(factors, pivots, lwork=64 * size, overwrite_lu=True)
    if singular:
        raise np.linalg.LinAlgError
    inverse, residuals = transposed.T, np.empty(size)
    for rows in blocks(size, size):
        product = inverse[rows] @ kept
        residuals[rows] = np.abs(product - np.eye(len(product), size, rows.start)).sum(axis=1)
    return inverse, residuals.max()
