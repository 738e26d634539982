"""A request cut into batches, in a way that depends on the request alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from certimdp.model.arrays import Ints

MAX_BATCHES = 4096


@dataclass(frozen=True, eq=False)
class Batches:
    """Batch `b` is the runs `indptr[b]:indptr[b + 1]`; run `k` is `sizes[k]` calls at `pairs[k]`.

    `names[b]` names the stream of batch `b`: its first pair, and the calls that this has had.
    """

    indptr: Ints
    pairs: Ints
    sizes: Ints
    names: Ints

    @classmethod
    def of_calls(cls, request: Ints, counts: Ints, size: int) -> Self:
        """The first `MAX_BATCHES` batches of `size` calls.

        A busy pair spans many batches, and one batch holds many quiet pairs.
        """
        ends = np.minimum(np.cumsum(np.minimum(request, size * MAX_BATCHES)), size * MAX_BATCHES)
        cuts = np.arange(0, ends[-1], size)
        edges = np.union1d(cuts, ends)
        pairs = np.searchsorted(ends, edges[:-1], side="right")
        firsts = np.searchsorted(edges, cuts)
        before = (counts - np.append(0, ends[:-1]))[pairs[firsts]] + cuts
        names = np.column_stack([pairs[firsts], before])
        return cls(np.append(firsts, len(pairs)), pairs, np.diff(edges), names)

    @classmethod
    def of_pairs(cls, request: Ints, counts: Ints, size: int) -> Self:
        """Batches of `size` whole pairs."""
        pairs = np.flatnonzero(request)
        firsts = np.arange(0, len(pairs), size)
        names = np.column_stack([pairs[firsts], counts[pairs[firsts]]])
        return cls(np.append(firsts, len(pairs)), pairs, request[pairs], names)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[Ints, Ints, list[int]]]:
        """The pairs, the sizes and the name of each batch."""
        spans = pairwise(self.indptr.tolist())
        for (start, stop), name in zip(spans, self.names.tolist(), strict=True):
            yield self.pairs[start:stop], self.sizes[start:stop], name

    def part(self, first: int, stop: int) -> Self:
        """The batches from `first` up to `stop`."""
        indptr = self.indptr[first : stop + 1]
        runs = slice(indptr[0], indptr[-1])
        return type(self)(
            indptr - indptr[0], self.pairs[runs], self.sizes[runs], self.names[first:stop]
        )


@dataclass(frozen=True, eq=False)
class Owed:
    """Batches that failed, with the start of their streams' names.

    A failure may be caused by the outcome. Drawing other calls in their place would then hide that
    outcome, so whoever continues must first draw these again, on the same streams.
    """

    key: tuple[int, ...]
    batches: Batches

    def after(self, drawn: int) -> "Owed | None":
        """What is still owed once the first `drawn` batches are in."""
        size = len(self.batches)
        return Owed(self.key, self.batches.part(drawn, size)) if drawn < size else None
