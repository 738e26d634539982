"""The checker's reading of a rule and its draws, and Lemma S5 of docs/proofs/shocks.md."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from certimdp.certificate.certificate import MovingPair, MovingWitness
from certimdp.checker.bounds import require
from certimdp.checker.shock_region import Coordinates, Region
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples


def regions_of(samples: Samples, delta: float) -> list[Region]:
    """One for each key, once the rule and the counts are seen to fit the problem."""
    rule, space, tally = samples.problem.rule, samples.space, samples.tally
    if rule is None:
        raise CertimdpError("The proof is for draws of a shock, and these samples are not.")
    shape, ends = (space.n_pairs, len(rule.values)), rule.terminated
    counts, values = np.zeros((rule.n_keys, shape[1])), tally.successors - 2 * space.end - 1
    low, high = samples.problem.reward_range
    if not (
        rule.successors.shape == rule.rewards.shape == shape
        and (ends.shape == shape if ends is not None else not samples.problem.episodic)
        and (ends is None or samples.problem.episodic)
        and rule.key_of.shape == shape[:1]
        and np.array_equal(np.unique(rule.key_of), np.arange(rule.n_keys))
        and rule.successors.min() >= 0
        and (rule.successors < space.end + (False if ends is None else ends)).all()
        and low <= rule.rewards.min() <= rule.rewards.max() <= high
        and ((values >= 0) & (values < shape[1]) & (tally.counts > 0)).all()
    ):
        raise CertimdpError("The rule, or the counts of its shock, do not fit the problem.")
    np.add.at(counts, (rule.key_of[tally.pairs], values), tally.counts)
    return [Region(row, delta / rule.n_keys) for row in counts]


class Allowed(NamedTuple):
    """Some pairs. With `shares`, each state tosses a coin between its own, and does not choose."""

    pairs: Ints
    shares: Floats | None = None


class Steps:
    """The pairs in standard form. With `ends` or episodes, the end is the last state and pair."""

    def __init__(
        self,
        samples: Samples,
        delta: float,
        witness: Any,
        sign: float,
        origin: float,
        width: float,
        ends: bool = False,
    ) -> None:
        self.sign, self.origin, self.width = sign, origin, width
        ends |= samples.problem.episodic
        regions, rule, space = regions_of(samples, delta), samples.problem.rule, samples.space
        assert rule is not None
        if not isinstance(witness, MovingWitness | MovingPair):
            raise CertimdpError("The witness is not of the kind that its proof needs.")
        self.x = Coordinates(regions, witness.keys, witness.directions)
        self.n_listed = space.n_states
        self.n_states, self.n_pairs = space.n_states + ends, space.n_pairs + ends
        self.state_of = np.append(space.state_of, space.end)[: self.n_pairs]
        self.keys = np.append(rule.key_of, 0)[: self.n_pairs]
        below, over = (
            ((0, int(ends)), (0, 0)),
            False if rule.terminated is None else rule.terminated,
        )
        self.successors = np.pad(
            np.where(over, space.end, rule.successors), below, constant_values=space.end
        )
        self.rewards = (sign * np.pad(rule.rewards, below) - origin) / (width or 1)

    def require(self, witness: Any, *steps: int, names: str = "upper lower policy_upper") -> None:
        """Refuse a witness of the wrong shape. `steps` are its axes before the states."""
        shape = *steps, self.n_states + 1, 1 + self.x.size + self.x.size**2
        require(witness, dict.fromkeys(names.split(), ("float", shape)))

    def tossed(self, allowed: Allowed, by_pair: Floats) -> Floats:
        """In place of each pair's entry, the mean over the sides of its coin."""
        if allowed.shares is None:
            return by_pair
        states = self.state_of[allowed.pairs]
        return (sparse.csr_array((allowed.shares, (states, range(len(states))))) @ by_pair)[states]

    def excess(self, allowed: Allowed, sign: int, ahead: Floats, here: Floats) -> Floats:
        """`residuals`, where the sides of a coin have targets that average to `here`."""
        pairs, here = allowed.pairs, here[self.state_of[allowed.pairs]]
        if allowed.shares is not None:
            own, size = np.empty(here.shape), self.x.size
            for key, part in self._parts(pairs):
                own[part] = self._terms(key, pairs[part], ahead)[0]
                returns = sign * self.rewards[pairs[part]] + ahead[self.successors[pairs[part]], 0]
                own[part, 1 : 1 + size] += self._along(key, returns[..., None])[1][..., 0]
            here = here + own - self.tossed(allowed, own)
        return self.tossed(allowed, self.residuals(pairs, sign, ahead, here))

    def residuals(self, pairs: Ints, sign: int, ahead: Floats, here: Floats) -> Floats:
        """How far each pair's mean of `sign * reward + ahead[successor]` can pass its `here`."""
        x, width = self.x, self.rewards.shape[1]
        curved = np.where(np.arange(ahead.shape[1]) > x.size, ahead, 0)
        up, down = x.most(curved), x.most(-curved)
        found = np.empty(len(pairs))
        for key, part in self._parts(pairs):
            found[part] = self._residuals(key, pairs[part], sign, ahead, here[part], up, down)
        largest = max(abs(ahead).sum(axis=1).max(), abs(here).sum(axis=1).max())
        return found + max(2e-14, 3e-16 * width) * (1 + largest)

    def _parts(self, pairs: Ints) -> Iterator[tuple[int, Ints]]:
        """The places of the pairs of each key, a few at a time."""
        size = 2**20 // ((1 + self.x.size) * (self.rewards.shape[1] + self.x.size)) + 1
        for key in np.unique(self.keys[pairs]).tolist():
            rows = np.flatnonzero(self.keys[pairs] == key)
            yield from ((key, part) for part in np.array_split(rows, len(rows) // size + 1))

    def _along(self, key: int, columns: Floats) -> tuple[Floats, Floats]:
        """B and D B, for `columns[pair, value, :]`."""
        x, scale = self.x, self.x.regions[key].scale
        means = np.einsum("w,iwa->ia", scale**2 / (scale @ scale), columns)
        crossed = (columns - means[:, None]) * scale[:, None]
        return crossed, (x.directions * (x.keys == key)[:, None]) @ crossed

    def _terms(self, key: int, pairs: Ints, ahead: Floats) -> tuple[Floats, Floats]:
        """The moving number that `ahead` adds to each pair, and the norm of what it leaves out."""
        x, centre, onward = self.x, self.x.regions[key].centre, self.successors[pairs]
        starts = np.arange(len(pairs) + 1) * len(centre)
        entries = np.tile(centre, len(pairs)), onward.ravel(), starts
        terms = sparse.csr_array(entries, (len(pairs), len(ahead))) @ ahead
        crossed, inside = self._along(key, ahead[:, 1 : 1 + x.size][onward])
        terms[:, 0] = 0
        terms[:, 1 + x.size :] += inside.reshape(len(pairs), -1)
        return terms, np.sqrt(((crossed - x.directions.T @ inside) ** 2).sum(axis=(1, 2)))

    def _residuals(
        self,
        key: int,
        pairs: Ints,
        sign: int,
        ahead: Floats,
        here: Floats,
        up: Floats,
        down: Floats,
    ) -> Floats:
        x, region, onward = self.x, self.x.regions[key], self.successors[pairs]
        terms, outside = self._terms(key, pairs, ahead)
        outside *= np.sqrt(len(x.owners)) if len(x.regions) > 1 else 0.5
        middle, half = (up - down)[onward] / 2, (up + down)[onward] / 2
        third = np.sqrt(half**2 @ region.scale**2) - middle @ region.centre
        level, slope = x.flattened(terms - here)
        returns = sign * self.rewards[pairs] + ahead[onward, 0] + middle + x.by_value(key, slope)
        return region.most(returns) + x.linear(slope, key) + level + outside + third
