"""The most that noise within given weights can do to a policy's values and advantages."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from certimdp.certificate.form import Form
from certimdp.certificate.sparse.chain import WIDTH, Chain, cauchy, log_sizes
from certimdp.certificate.sparse.kernels import Block, add_sizes
from certimdp.model.arrays import Floats, Ints, indptr_of, row_argmax, rows_of

MAX_WORK = 1e12  # Of one pass over the columns, in entries of a sweep: about two minutes.
PROBES = 256  # Of a forecast, which is then within about 10% in each row.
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
        entries = seen.centre, (seen.rows.astype(np.int32), seen.successors.astype(np.int32))
        moves = sparse.csr_array(entries, (len(seen.radius), size))
        chain = Chain.of(form.gamma * moves[pairs], form.gamma, limit)
        return None if chain is None else cls(form, pairs, moves, chain)

    @property
    def work(self) -> float:
        """Of `effects`, in entries of a sweep."""
        return float(self.form.n_states * (self.chain.work + self._rows.nnz))

    def effects(self, weights: Floats) -> Effects:
        """Proved, by one pass over all columns."""
        sums, chain, top = np.zeros(self._rows.shape[0]), self.chain, weights.max()
        for first in range(0, len(weights), WIDTH):
            own = weights[first : first + WIDTH] / top
            noise = np.eye(len(own), WIDTH, dtype=chain.moves.dtype) * own[:, None]
            add_sizes(self._rows, chain.respond(first, noise), sums)
        return self._from_sums(MARGIN * top * sums, top)

    def forecast(self, weights: Floats) -> Effects:
        """An estimate of `effects`, from a few random columns. No proof rests on it."""
        rng, top = np.random.default_rng(0), weights.max()
        logs, scales = np.zeros(self._rows.shape[0]), (weights / top).astype(np.float32)[:, None]
        for _ in range(PROBES // WIDTH):
            stack = self.chain.respond(0, cauchy(rng, len(weights), WIDTH) * scales)
            for first in range(0, len(logs), 4096):
                logs[first : first + 4096] += log_sizes(self._rows[first : first + 4096] @ stack)
        return self._from_sums(top * np.exp(logs * WIDTH / PROBES), top)

    def blame(self, prices: Floats) -> Floats:
        """An estimate of the slope of `prices @ couplings` in each state's weight."""
        form, top = self.form, prices.max() + 1e-300
        by_pair = self._probes * (prices / top).astype(np.float32)[:, None]
        by_state = np.add.reduceat(by_pair, form.offsets[:-1])
        by_pair[self.pairs] -= by_state
        changes = self.chain.backward(form.gamma * (self.moves.T @ by_pair)) - by_state
        return np.asarray(top * np.exp(log_sizes(changes)))

    @cached_property
    def _probes(self) -> Block:
        return cauchy(np.random.default_rng(0), self.moves.shape[0], WIDTH // 2)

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
