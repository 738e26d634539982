"""Stretches of a history that are too varied to come twice by luck. See docs/proofs/shocks.md."""

from collections.abc import Iterator
from math import log
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from certimdp.model.arrays import Ints
from certimdp.model.naming.labels import Labels

LENGTHS = 16, 32, 128, 512  # The less a shock varies, the longer a stretch must be to tell.
FALSE_COPIES = 1e-6
SEARCHED = 100_000  # Stretches of each length among which a copy is looked for.
NAMED, NAMED_NATS = 64, 40.0  # Stretches of each length that name a history, and their surprise.
ODD = 0x9E3779B97F4A7C15


class Stretches:
    """The `draws` are numbers of `values`. A stretch is the same read backwards."""

    def __init__(self, values: Labels, draws: Ints) -> None:
        self.draws = draws
        codes = np.array([crc32(ascii(str(value)).encode()) for value in values], np.uint64)
        self._lowest = list(_lowest_hashes(codes[draws]))

    def copy(self) -> tuple[int, int, int] | None:
        """The start of a stretch, the start of its copy, and their length."""
        draws = self.draws
        rarity = np.append(0, np.log(len(draws) / np.bincount(draws)[draws]).cumsum())
        for length, starts, hashes in self._lowest:
            firsts = starts[hashes.searchsorted(hashes)]
            repeated = np.flatnonzero(abs(starts - firsts) >= length)
            if not len(repeated):
                continue
            rarest = repeated[(rarity[starts + length] - rarity[starts])[repeated].argmax()]
            first, second = sorted((int(firsts[rarest]), int(starts[rarest])))
            one, other = draws[first : first + length], draws[second : second + length]
            same = (one == other).all() or (one == other[::-1]).all()
            if same and _surprise(one) > log(len(LENGTHS) * len(draws) ** 2 / FALSE_COPIES):
                return first, second, length
        return None

    def names(self) -> set[str]:
        """Two histories that overlap by much share some of these, and others share none."""
        return {
            f"stretch {code:016x}"
            for length, starts, hashes in self._lowest
            for start, code in zip(starts[:NAMED], hashes[:NAMED].tolist(), strict=True)
            if _surprise(self.draws[start : start + length]) > NAMED_NATS
        }


def _lowest_hashes(codes: NDArray[np.uint64]) -> Iterator[tuple[int, Ints, NDArray[np.uint64]]]:
    """For each length, the starts of the stretches with the lowest hashes, and those, in order."""
    up, down = (np.full(len(codes), b, np.uint64).cumprod() for b in (ODD, pow(ODD, -1, 2**64)))
    sums: Any = [np.append(np.uint64(0), (codes * powers).cumsum()) for powers in (up, down)]
    for length in (length for length in LENGTHS if length <= len(codes)):
        forward, backward = (each[length:] - each[:-length] for each in sums)
        hashes = forward * down[: len(forward)] + backward * up[length - 1 :]
        hashes = (hashes ^ (hashes >> np.uint64(29))) * np.uint64(ODD)
        starts = np.argpartition(hashes, min(SEARCHED, len(hashes) - 1))[:SEARCHED]
        starts = starts[np.lexsort((starts, hashes[starts]))]
        yield length, starts, hashes[starts]


def _surprise(draws: Ints) -> float:
    """Minus the log-likelihood of the draws, under the distribution that fits them best."""
    counts = np.unique(draws, return_counts=True)[1]
    return float(counts @ np.log(len(draws) / counts))
