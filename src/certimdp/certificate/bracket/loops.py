"""Balls without the loops in which a policy, and a model within them, could stay at no reward."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Bools, Floats, Ints, indptr_of, row_sums, rows_of
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.graph import Graph

GIVE_UP = -1e6  # Every state may end with this reward, so that none is worth minus infinity.


def centre_graph(balls: Balls, offsets: Ints) -> Graph:
    """The moves that every member of a ball makes. No ball may be empty."""
    made = balls.centre > 0
    indptr = indptr_of(balls.rows[made], len(balls.radius))
    return Graph(Rows(offsets, indptr, balls.successors[made], balls.centre[made]))


def reach_graph(balls: Balls, offsets: Ints) -> Graph:
    """The moves that the declarations allow. A move to anywhere stands as one to the end."""
    reach = balls.reach
    successors = reach.successors % (len(offsets) - 1)
    return Graph(Rows(offsets, reach.indptr, successors, np.ones(len(successors))))


@dataclass(frozen=True, eq=False)
class Collapsed:
    """Each free loop as one node, which may stop or take any way out. The end is the last node.

    A pair in a free loop can be tried for ever, so it can bring about any outcome in its reach,
    however rare. So can a pair with no radius yet. Each such outcome becomes a pair of its own.

    Attributes:
        node_of: The node of each state.
        boundless: The nodes that can go anywhere at no cost.
    """

    balls: Balls
    offsets: Ints
    node_of: Ints
    boundless: Bools

    @classmethod
    def of(cls, balls: Balls, offsets: Ints, stay: Floats) -> Self:
        """`stay` is what it is worth to remain in a loop through each state."""
        size, state_of, loose = len(offsets) - 1, rows_of(offsets), np.isinf(balls.radius)
        while True:
            model, origin = _by_outcome(balls, loose)
            pays = row_sums(model.indptr, model.centre * np.abs(model.rewards)) + model.above > 0
            graph = centre_graph(model, indptr_of(state_of[origin], size))
            loop, inner = graph.end_components(np.isfinite(model.radius) & ~pays)
            if not (found := inner & (model.radius > 0)).any():
                break
            loose[origin[found]] = True
        last = np.zeros(loop.max() + 1, np.intp)
        last[loop[loop >= 0]] = np.flatnonzero(loop >= 0)
        node_of = np.unique(np.where(loop < 0, np.arange(size), last[loop]), False, True)[1]
        nodes, owners = np.arange(node_of.max() + 1), node_of[state_of[origin]]
        stops, boundless = np.full(len(nodes), GIVE_UP), np.zeros(len(nodes), bool)
        np.maximum.at(stops, node_of[loop >= 0], stay[loop >= 0])
        firsts = model.reach.indptr[:-1]
        boundless[owners[np.isinf(model.radius) & (model.reach.high[firsts] >= 0)]] = True
        reach = replace(model.reach, successors=np.append(node_of, -1)[model.reach.successors])
        model = replace(model, successors=node_of[model.successors], reach=reach)
        model = model.joined(Balls.sure(np.full(len(nodes), nodes[-1]), stops))
        kept, owners = np.flatnonzero(np.r_[~inner, nodes >= 0]), np.r_[owners, nodes]
        kept = kept[np.argsort(owners[kept], kind="stable")]
        return cls(model.select(kept), indptr_of(owners[kept], len(nodes)), node_of, boundless)


def _by_outcome(balls: Balls, loose: Bools) -> tuple[Balls, Ints]:
    """A pair for each outcome in the reach of the `loose` ones, and the pair behind each."""
    reach, owners = balls.reach, rows_of(balls.reach.indptr)
    entries, kept = np.flatnonzero(loose[owners]), np.flatnonzero(~loose)
    parts = Balls.sure(reach.successors[entries], (reach.high + balls.above[owners])[entries])
    origin = np.r_[kept, owners[entries]]
    order = np.argsort(origin, kind="stable")
    chosen = np.r_[kept, len(loose) + np.arange(len(entries))][order]
    return balls.joined(parts).select(chosen), origin[order]
