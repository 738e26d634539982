"""The checker's reading of a rule and its draws, and Lemma S5 of docs/proofs/shocks.md."""

from typing import Any

import numpy as np
from scipy import sparse

from certimdp.certificate.certificate import MovingWitness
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
        if not isinstance(witness, MovingWitness):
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

    def require(self, witness: MovingWitness, *steps: int) -> None:
        """Refuse a witness of the wrong shape. `steps` are its axes before the states."""
        shape = *steps, self.n_states + 1, 1 + self.x.size + self.x.size**2
        require(witness, dict.fromkeys(("upper", "lower", "policy_upper"), ("float", shape)))

    def residuals(self, pairs: Ints, sign: int, ahead: Floats, here: Floats) -> Floats:
        """The most by which `sign * reward + ahead[successor]` can pass `here` in the mean."""
        x, width = self.x, self.rewards.shape[1]
        curved = np.where(np.arange(ahead.shape[1]) > x.size, ahead, 0)
        up, down = x.most(curved), x.most(-curved)
        found, size = np.empty(len(pairs)), 2**20 // ((1 + x.size) * (width + x.size)) + 1
        for key in np.unique(self.keys[pairs]).tolist():
            rows = np.flatnonzero(self.keys[pairs] == key)
            for part in np.array_split(rows, len(rows) // size + 1):
                found[part] = self._residuals(key, pairs[part], sign, ahead, here, up, down)
        largest = max(abs(ahead).sum(axis=1).max(), abs(here).sum(axis=1).max())
        return found + max(2e-14, 3e-16 * width) * (1 + largest)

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
        centre, scale, own = region.centre, region.scale, x.keys == key
        starts = np.arange(len(pairs) + 1) * len(centre)
        entries = np.tile(centre, len(pairs)), onward.ravel(), starts
        terms = sparse.csr_array(entries, (len(pairs), len(ahead))) @ ahead
        terms[:, 0] = 0
        terms -= here[self.state_of[pairs]]

        slopes = ahead[:, 1 : 1 + x.size][onward]
        slopes -= np.einsum("w,iwa->ia", scale**2 / (scale @ scale), slopes)[:, None]
        crossed = slopes * scale[:, None]
        inside = (x.directions * own[:, None]) @ crossed
        terms[:, 1 + x.size :] += inside.reshape(len(pairs), -1)
        outside = np.sqrt(((crossed - x.directions.T @ inside) ** 2).sum(axis=(1, 2)))
        outside *= np.sqrt(len(x.owners)) if len(x.regions) > 1 else 0.5

        middle, half = (up - down)[onward] / 2, (up + down)[onward] / 2
        third = np.sqrt(half**2 @ scale**2) - middle @ centre
        level, slope = x.flattened(terms)
        returns = sign * self.rewards[pairs] + ahead[onward, 0] + middle + x.by_value(key, slope)
        return region.most(returns) + x.linear(slope, key) + level + outside + third
