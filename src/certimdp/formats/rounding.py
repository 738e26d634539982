"""Telling probabilities that were rounded from probabilities that are wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP, SUM_TOLERANCE
from certimdp.model.space import Space

SINGLE_PRECISION = 3e-7
MAX_ROUNDING = 0.02


@dataclass(frozen=True)
class Entries:
    """The outcomes that a file lists, in its order. `place(i)` says where entry `i` stands."""

    name: str
    place: Callable[[int], str]
    space: Space
    pairs: Ints
    successors: Ints
    probabilities: Floats
    rewards: Floats
    landings: Ints | None = None
    durations: Floats | None = None

    def model(self) -> MDP:
        """The model, with rounded probabilities normalised and a note that says so."""
        chances, pairs = self.probabilities, self.pairs
        if (wrong := ~((chances >= 0) & (chances <= 1 + SINGLE_PRECISION))).any():
            at = int(wrong.argmax())
            raise self._error(at, f"a probability is {chances[at]:g}. Make it from 0 to 1.")
        if self.durations is not None and self.durations.min() < 0:
            raise self._error(int(self.durations.argmin()), "a duration is negative. Correct it.")
        totals = np.bincount(pairs, chances, self.space.n_pairs).astype(float)
        if (empty := np.bincount(pairs, minlength=len(totals)) == 0).any():
            pair = self.space.describe(int(empty.argmax()))
            raise CertimdpError(f"{self.name}: {pair} has no outcomes. List them.")
        errors = np.abs(totals - 1)
        notes: tuple[str, ...] = ()
        if len(doubtful := np.flatnonzero(errors[pairs] > SUM_TOLERANCE)):
            self._refuse_duplicates(doubtful, totals)
            slack = _slack(pairs[doubtful], chances[doubtful], len(totals))
            if (wrong := (errors > slack)[pairs[doubtful]]).any():
                at = int(doubtful[wrong.argmax()])
                raise self._error(
                    at,
                    f"the probabilities sum to {totals[pairs[at]]:.10g}, which rounding does not "
                    "explain. Make them sum to 1: look for a row that is missing or mistyped.",
                )
            worst = int(errors.argmax())
            notes = (
                f"Rounded probabilities were normalised at {(errors > SUM_TOLERANCE).sum():,} of "
                f"{len(totals):,} pairs. The furthest from 1 was {self.space.describe(worst)}, "
                f"with a sum of {totals[worst]:.10g}.",
            )
            chances = chances / totals[pairs]
        mdp = MDP.from_entries(
            self.space, pairs, self.successors, chances, self.rewards, self.landings, self.durations
        )
        return replace(mdp, notes=notes)

    def _refuse_duplicates(self, doubtful: Ints, totals: Floats) -> None:
        """Refuse a repeated outcome if its pair's sum would be closer to 1 without it."""
        excess = totals[self.pairs[doubtful]] - 1
        rows = doubtful[(2 * excess > self.probabilities[doubtful]) & (excess > SINGLE_PRECISION)]
        rows = rows[self.probabilities[rows] > 0]
        keys = self.probabilities[rows], self.successors[rows], self.pairs[rows]
        order = np.lexsort(keys)
        same = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
        if same.any():
            first, again = rows[order][same.argmax() :][:2].tolist()
            raise self._error(
                again,
                f"this is a duplicate of {self.place(first)}, and brings the probabilities to "
                f"{totals[self.pairs[again]]:.10g}. Remove the duplicate rows; if the file holds "
                "several models, give each a file of its own.",
            )

    def _error(self, entry: int, complaint: str) -> CertimdpError:
        pair = self.space.describe(self.pairs[entry])
        return CertimdpError(f"{self.name}, {self.place(entry)}: at {pair}, {complaint}")


def _slack(pairs: Ints, chances: Floats, n_pairs: int) -> Floats:
    """How far from 1 each pair's sum can be from rounding alone.

    If all of a pair's probabilities fit in some number of decimals, or of significant digits, each
    can be off by half a unit in the last place. With two decimals the error must be strictly less,
    so that 0.33 three times passes and 0.5 with 0.49 does not.
    """
    pairs, chances = pairs[chances > 0], chances[chances > 0]
    leading = 10 ** np.floor(np.log10(np.maximum(chances, 1e-200)) + 1)
    finer = [(np.ones(len(pairs)), digits) for digits in (6, 5, 4, 3)]
    slack = np.zeros(n_pairs)
    for scale, digits in [*finer, (leading, 6), (leading, 5)]:
        slack = np.maximum(slack, _half_units(pairs, chances, scale / 10**digits, n_pairs))
    smallest = np.full(n_pairs, np.inf)
    np.minimum.at(smallest, pairs, chances)
    coarse = _half_units(pairs, chances, np.full(len(pairs), 0.01), n_pairs)
    slack = np.maximum(slack + SUM_TOLERANCE, coarse - SUM_TOLERANCE)
    # An error this large must be smaller than every probability, lest a missing row pass for it.
    slack = np.minimum(slack, np.maximum(smallest, 0.01) - SUM_TOLERANCE)
    return np.clip(slack, SINGLE_PRECISION, MAX_ROUNDING + SUM_TOLERANCE)


def _half_units(pairs: Ints, chances: Floats, units: Floats, n_pairs: int) -> Floats:
    """Per pair, half the sum of `units` if every probability is a multiple of its unit, else 0."""
    multiples = chances / units
    misfits = np.bincount(pairs, np.abs(multiples - multiples.round()) > 1e-6, n_pairs)
    return np.where(misfits == 0, np.bincount(pairs, units, n_pairs) / 2, 0.0)
