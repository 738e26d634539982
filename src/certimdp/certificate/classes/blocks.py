"""The sets of states in which some model within the balls could stay for ever."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csgraph, csr_array

from certimdp.certificate.bracket.loops import centre_graph
from certimdp.certificate.sets.balls import Balls, Reach
from certimdp.model.arrays import Bools, Ints, entries_of, indptr_of, rows_of


@dataclass(frozen=True, eq=False)
class Blocks:
    """Every recurrent class of every chain in the balls lies in one block, and uses its `pairs`.

    Attributes:
        states: The states in blocks. Block `k` has `states[starts[k]:starts[k + 1]]`.
        pairs: The pairs that may stay in their block, which `offsets` shares out among `states`.
    """

    n_states: int
    states: Ints
    starts: Ints
    pairs: Ints
    offsets: Ints

    @classmethod
    def of(cls, balls: Balls, offsets: Ints) -> Self:
        """Follow every move in the reach, but drop a pair if all of its ball can leave."""
        size, state_of, owners = len(offsets) - 1, rows_of(offsets), rows_of(balls.reach.indptr)
        blind = np.flatnonzero(np.isinf(balls.radius))
        staying = Balls.sure(state_of[blind], np.zeros(len(blind)))
        sure, goals = centre_graph(balls.replacing(blind, staying), offsets), balls.reach.successors
        inner, goals = sure.every_pair, goals % (size + 1)  # A move to anywhere passes by a hub.
        while True:
            used = inner[owners]
            tails = np.r_[state_of[owners[used]], np.full(size, size)].astype(np.int32)
            heads = np.r_[goals[used], np.arange(size)].astype(np.int32)
            edges = csr_array((np.ones(len(tails)), (tails, heads)), (size + 1, size + 1))
            part = csgraph.connected_components(edges, connection="strong")[1]
            may_stay = np.bincount(owners, part[goals] == part[state_of[owners]]) > 0
            if np.array_equal(kept := inner & may_stay & sure.within(part[:-1]), inner):
                break
            inner = sure.without_dead_ends(kept, np.zeros(size, bool))
        states = np.flatnonzero(sure.any_of(inner))
        states = states[np.argsort(part[states], kind="stable")]
        starts = np.flatnonzero(np.diff(part[states], prepend=-1, append=-1))
        own, chosen = entries_of(indptr_of(state_of[inner], size), states)
        return cls(size, states, starts, np.flatnonzero(inner)[chosen], own)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def block_of(self) -> Ints:
        """The block of each state, or -1."""
        blocks = np.full(self.n_states, -1)
        blocks[self.states] = rows_of(self.starts)
        return blocks

    def inside(self, balls: Balls) -> Balls:
        """The balls of `pairs` without the ways out, with the states numbered as in `states`."""
        balls, home = balls.select(self.pairs), rows_of(self.starts)[rows_of(self.offsets)]
        number, reach = np.full(self.n_states + 1, -1), balls.reach
        number[self.states] = np.arange(len(self.states))

        def within(indptr: Ints, successors: Ints) -> tuple[Bools, Ints]:
            owners = rows_of(indptr)
            kept = (successors < 0) | (self.block_of[successors] == home[owners])
            return kept, indptr_of(owners[kept], len(home))

        cells, indptr = within(balls.indptr, balls.successors)
        kept, starts = within(reach.indptr, reach.successors)
        return replace(
            balls,
            indptr=indptr,
            successors=number[balls.successors[cells]],
            rewards=balls.rewards[cells],
            centre=balls.centre[cells],
            reach=Reach(starts, number[reach.successors[kept]], reach.low[kept], reach.high[kept]),
        )
