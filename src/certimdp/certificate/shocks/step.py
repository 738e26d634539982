"""One Bellman step on moving values: its Taylor terms, and a bound that holds in the region."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certimdp.certificate.shocks.choices import Choices
from certimdp.certificate.shocks.features import Features
from certimdp.certificate.shocks.table import RuleTable
from certimdp.model.arrays import Floats, Ints, row_argmax

ROUNDING = 1e-13
HEDGE = 0.8  # The part of a rival's chord that the ceiling's witness follows.


@dataclass(frozen=True, eq=False)
class Step:
    """Each pair's mean of `reward + ahead[successor]`, where `ahead` is moving and discounted."""

    features: Features
    ahead: Floats

    def terms(self, table: RuleTable | Choices) -> Floats:
        """The means as moving numbers, but for what the features and two orders leave out."""
        if isinstance(table, Choices):
            return table.mixed(self.terms(table.rows))
        features, parts = self.features, []
        for chunk in table.chunks(self._numbers):
            returns, terms, _ = self._expand(chunk)
            scaled = features.scaled(chunk.keys, returns[..., None])
            terms[:, 0] = (features.region.centres[chunk.keys] * returns).sum(axis=1)
            terms[:, 1 : 1 + len(features)] += features.project(chunk.keys, scaled)[..., 0]
            parts.append(terms)
        return np.concatenate(parts)

    def excess(self, table: RuleTable | Choices, here: Floats) -> Floats:
        """The most by which each pair's mean can pass `here`, moving, at its state (Lemma S5).

        Each side of a coin is measured against a target of its own, and those average to `here`.
        """
        if isinstance(table, Choices):
            rows = table.rows
            if table.random:
                terms = self.terms(rows)
                terms[:, 0] = 0
                here = here[rows.state_of] + terms - table.mixed(terms)[table.owners]
                rows = replace(rows, state_of=np.arange(len(rows)))
            return table.mixed(self.excess(rows, here))
        size = max(np.abs(terms).sum(axis=1).max() for terms in (self.ahead, here))
        margin = ROUNDING * max(1, table.rewards.shape[1] / 100) * (1 + size)
        parts = [self._excess(chunk, here) for chunk in table.chunks(self._numbers)]
        return np.concatenate(parts) + margin

    def hedge(self, table: RuleTable, pairs: Ints, excess: Floats) -> tuple[Ints, Floats]:
        """Each state's most doubtful rival to `pairs`, and the weight that its terms should get.

        The gain of a rival is a kink in x. A witness that follows the chord across it passes half
        of the doubt to the total, where the doubts of different states can cancel.
        """
        rivals = row_argmax(table.offsets, excess)
        lead = self.terms(table.select(rivals)) - self.terms(table.select(pairs))
        gaps, slopes, _ = self.features.split(lead)
        rise, fall = self.features.linear(slopes), self.features.linear(-slopes)
        return rivals, HEDGE * ((gaps + rise) / (rise + fall + 1e-300)).clip(0, 1)

    @property
    def _numbers(self) -> int:
        size, n_values = self.features.directions.shape
        return (1 + size) * (n_values + size)

    @cached_property
    def _bends(self) -> tuple[Floats, Floats]:
        """The middle and the half-width of the range of `x . curve . x` in each state."""
        bends = self.ahead.copy()
        bends[:, : 1 + len(self.features)] = 0
        high, low = self.features.largest(bends), -self.features.largest(-bends)
        return (high + low) / 2, (high - low) / 2

    def _expand(self, table: RuleTable) -> tuple[Floats, Floats, Floats]:
        """The returns on the levels, the terms that the rest adds, and what the features miss."""
        features = self.features
        levels, slopes, _ = features.split(self.ahead)
        terms = table.matrix(features.region.centres) @ self.ahead
        crossed = features.scaled(table.keys, slopes[table.successors])
        along = features.project(table.keys, crossed)
        terms[:, 0] = 0
        terms[:, 1 + len(features) :] += along.reshape(len(table), -1)
        missed = crossed - features.directions.T @ along
        return table.rewards + levels[table.successors], terms, missed

    def _excess(self, table: RuleTable, here: Floats) -> Floats:
        features, region, keys = self.features, self.features.region, table.keys
        returns, terms, missed = self._expand(table)
        levels, slopes = features.straightened(terms - here[table.state_of])
        middle, half = (bend[table.successors] for bend in self._bends)
        returns += middle + (slopes * (features.keys == keys[:, None])) @ features.scores
        lengths = 0.5 if len(region.radii) == 1 else np.sqrt(len(features.owners))
        levels += lengths * np.linalg.norm(missed, axis=(1, 2))
        levels += np.linalg.norm(region.scales[keys] * half, axis=1)
        levels -= (region.centres[keys] * middle).sum(axis=1)
        return levels + region.largest(keys, returns) + features.linear(slopes, without=keys)
