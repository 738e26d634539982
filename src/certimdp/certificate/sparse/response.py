"""The most that noise within given weights can do to a policy's values and advantages."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.form import Form
from certimdp.certificate.sparse.chain import WIDTH, Chain, moments, probes
from certimdp.certificate.sparse.kernels import Block, add_sums
from certimdp.model.arrays import Floats, Ints, indptr_of, row_argmax, rows_of

MAX_WORK = 1e12  # Of one pass over the columns, in entries of a sweep: about two minutes.
PROBES = {1: 256, 2: 128}  # Of a forecast, by norm. It is then within about 10% in each row.
FEW = 4  # Successors up to which every two of them are linked.
MARGIN = 1.001  # So that a checker with other rounding errors still agrees.


class Effects(NamedTuple):
    """Bounds, for all noise within some weights.

    Attributes:
        sizes, residuals: By state, on the error of the relative value, and on the residual.
        spreads: By pair, on that error's standard deviation over the successors.
        couplings: By pair, on the change in the advantage.
    """

    sizes: Floats
    residuals: Floats
    spreads: Floats
    couplings: Floats

    def times(self, scale: float) -> "Effects":
        return Effects(*(scale * each for each in self))

    def plus(self, other: "Effects") -> "Effects":
        return Effects(*(a + b for a, b in zip(self, other, strict=True)))


class Links(NamedTuple):
    """Differences between successors, whose squares add up by `shares` to bound each variance.

    A pair is `complete` if every two of its successors are linked.
    """

    differences: sparse.csr_array
    shares: sparse.csr_array
    linked: Ints
    complete: Ints

    @classmethod
    def of(cls, moves: sparse.csr_array, linked: Ints) -> Self:
        rows, size = moves[linked], moves.shape[1]
        owner, lengths = rows_of(rows.indptr), np.diff(rows.indptr)
        cells, few = np.arange(rows.nnz), (lengths <= FEW)[owner]
        likeliest = np.maximum.reduceat(rows.data, rows.indptr[:-1])[owner]
        hubs = row_argmax(rows.indptr, 1.0 * (rows.data > likeliest - 1e-13))[owner]
        ends = [np.c_[cells, hubs][~few & (cells != hubs)]]
        for gap in range(1, FEW):
            ends.append(np.c_[cells, cells + gap][few & (cells + gap < rows.indptr[1:][owner])])
        one, other = np.concatenate(ends).T
        shares = rows.data[one] * np.where(few[one], rows.data[other], 1)
        keys, link = np.unique(np.sort(rows.indices[[one, other]], 0).T @ [size, 1], False, True)
        states, each = np.c_[np.divmod(keys, size)].ravel(), np.arange(len(keys) + 1)
        differences = np.tile([1.0, -1.0], len(keys)), states, 2 * each
        order = np.argsort(owner[one], kind="stable")
        by_pair = shares[order], link[order], indptr_of(owner[one], len(linked))
        return cls(
            sparse.csr_array(differences, (len(keys), 2 * size + 1)),
            sparse.csr_array(by_pair, (len(linked), len(keys))),
            linked,
            linked[lengths <= FEW],
        )

    def narrow(self, spreads: Floats, lengths: Floats) -> Floats:
        """`spreads`, or less where the `lengths` of the links prove less."""
        found, ranges = spreads.copy(), np.zeros(len(spreads))
        shares, linked, complete = self.shares, self.linked, self.complete
        found[linked] = np.minimum(found[linked], np.sqrt(shares @ lengths**2))
        np.maximum.at(ranges, linked[rows_of(shares.indptr)], lengths[shares.indices])
        found[complete] = np.minimum(found[complete], ranges[complete] / 2)
        return found


def moves_of(form: Form) -> sparse.csr_array:
    """The frequencies of the successors, with a row for each pair."""
    seen = form.seen
    entries = seen.centre, (seen.rows.astype(np.int32), seen.successors.astype(np.int32))
    return sparse.csr_array(entries, (len(seen.radius), form.n_states))


@dataclass(frozen=True, eq=False)
class Response:
    """The frequencies, with a row for each pair, and the chain of the policy that plays `pairs`."""

    form: Form
    pairs: Ints
    moves: sparse.csr_array
    chain: Chain

    @classmethod
    def of(cls, form: Form, pairs: Ints) -> Self | None:
        """None if the policy's chain is unseen or falls into parts, or the work is too much."""
        seen, size = form.seen, form.n_states
        limit = MAX_WORK / size - 2 * len(seen.centre)
        if form.unseen[pairs].any() or limit < 30 * size:
            return None
        moves = moves_of(form)
        chain = Chain.of(form.gamma * moves[pairs], form.gamma, limit)
        return None if chain is None else cls(form, pairs, moves, chain)

    @property
    def work(self) -> float:
        """Of `effects`, in entries of a sweep."""
        return float(self.form.n_states * (self.chain.work + self._rows.nnz))

    def effects(self, weights: Floats) -> list[Effects]:
        """Proved, by one pass. The rows of `weights` are for the 1-norm and for any 2-norm."""
        chain, size, tops = self.chain, self.form.n_states, weights.max(axis=1)
        sums, padded = np.zeros((self._rows.shape[0], 2)), np.zeros((2, size + WIDTH))
        padded[: len(weights), :size] = weights / tops[:, None]
        padded[1] **= 2
        for first in range(0, size, WIDTH):
            noise = np.eye(min(size - first, WIDTH), WIDTH, dtype=chain.moves.dtype)
            own = padded[:, first : first + WIDTH].astype(chain.moves.dtype)
            add_sums(self._rows, chain.respond(first, noise), own, sums)
        norms = sums[:, 0], np.sqrt(sums[:, 1])
        return [self._from_sums(MARGIN * top * x, top) for top, x in zip(tops, norms, strict=False)]

    def forecast(self, weights: Floats, power: int) -> Effects:
        """An estimate of `effects`, from a few random columns. No proof rests on it."""
        rng, top, blocks = np.random.default_rng(0), weights.max(), PROBES[power] // WIDTH
        means, scales = np.zeros(self._rows.shape[0]), (weights / top).astype(np.float32)[:, None]
        for _ in range(blocks):
            stack = self.chain.respond(0, probes(rng, (len(weights), WIDTH), power) * scales)
            for first, rows in self._slices:
                means[first : first + rows.shape[0]] += moments(rows @ stack, power) / blocks
        return self._from_sums(top * (np.sqrt(means) if power == 2 else np.exp(means)), top)

    def blame(self, prices: Floats, power: int) -> Floats:
        """An estimate of `prices` times the couplings' entries, in size and to the `power`."""
        form, top = self.form, prices.max() + 1e-300
        by_pair = self._probes[power] * ((prices / top) ** (1 / power)).astype(np.float32)[:, None]
        by_state = self._owners @ by_pair
        by_pair[self.pairs] -= by_state
        changes = self.chain.backward(form.gamma * (self.moves.T @ by_pair)) - by_state
        return top * (moments(changes, 2) if power == 2 else np.exp(moments(changes, 1)))

    @cached_property
    def _probes(self) -> dict[int, Block]:
        rng, shape = np.random.default_rng(0), (self.moves.shape[0], WIDTH // 2)
        return {power: probes(rng, shape, power) for power in PROBES}

    @cached_property
    def _owners(self) -> sparse.csr_array:
        pairs = np.arange(self.moves.shape[0])
        return sparse.csr_array((np.ones(len(pairs), np.float32), pairs, self.form.offsets))

    @cached_property
    def _slices(self) -> list[tuple[int, sparse.csr_array]]:
        """`_rows`, in parts whose products stay in the cache."""
        return [(i, self._rows[i : i + 4096]) for i in range(0, self._rows.shape[0], 4096)]

    def _from_sums(self, sums: Floats, top: float) -> Effects:
        size, unit = self.form.n_states, float(np.finfo(self.chain.moves.dtype).eps)
        longest = int(np.diff(self.moves.indptr).max())
        sums += 2 * unit * (longest + 8) * (2 * sums[:size].max() + sums[2 * size] + top)
        cuts = np.cumsum([size, size, 1, len(self._others)])
        sizes, residuals, _, others, lengths = np.split(sums, cuts)
        couplings = np.zeros(self.moves.shape[0])
        couplings[self._others] = others
        spreads = self._links.narrow(np.sqrt(self.moves @ sizes**2), lengths)
        return Effects(sizes, residuals, spreads, couplings)

    @cached_property
    def _others(self) -> Ints:
        return np.delete(np.arange(self.moves.shape[0]), self.pairs)

    @cached_property
    def _links(self) -> Links:
        """In a chain that mixes fast, an error is hardly larger than its spread."""
        return Links.of(
            self.moves, self.pairs if self.chain.sweeps else np.flatnonzero(~self.form.unseen)
        )

    @cached_property
    def _rows(self) -> sparse.csr_array:
        """On the stack of `Chain.respond`: its own rows, the other pairs' couplings, the links."""
        form, others = self.form, self._others
        here = sparse.eye_array(form.n_states, format="csr")[form.state_of[others]]
        onward = form.gamma * self.moves[others] - here
        couplings = sparse.hstack(
            (onward, sparse.csr_array(here.shape), -np.ones((len(others), 1)))
        )
        parts = sparse.eye_array(2 * form.n_states + 1), couplings, self._links.differences
        return sparse.vstack(parts, "csr", self.chain.moves.dtype)
