"""A model with its end components collapsed, so that no policy can linger in one."""

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, indptr_of
from certimdp.planning.structure.graph import Graph


class Quotient:
    """Each end component becomes one node, with the pairs that leave it and one more that stops.

    Stopping stands for staying in the component for ever. It pays that component's entry of
    `stops` and leads to a last node, which idles.

    Attributes:
        node_of: The node of each state. The components come first.
        origin: The pair that each of the quotient's pairs stands for, or -1 if it stops or idles.
    """

    def __init__(
        self, graph: Graph, component: Ints, inner: Bools, rewards: Floats, stops: Floats
    ) -> None:
        self.graph, self.inner, rows = graph, inner, graph.rows
        self.node_of = np.where(component < 0, len(stops) + np.cumsum(component < 0) - 1, component)
        end = int(self.node_of.max()) + 1
        leaving, added = np.flatnonzero(~inner), len(stops) + 1
        owners = np.r_[self.node_of[graph.state_of[leaving]], np.arange(len(stops)), end]
        order = np.argsort(owners, kind="stable")
        chosen = np.r_[leaving, rows.n_pairs + np.arange(added)][order]
        self.rows = rows.with_end(added).take(
            chosen, indptr_of(owners, end + 1), np.append(self.node_of, end)
        )
        self.rewards = np.r_[rewards, stops, 0.0][chosen]
        self.origin = np.where(chosen < rows.n_pairs, chosen, -1)

    def expand(self, chosen: Ints, staying: Ints) -> Ints:
        """The policy that earns what the quotient's pairs `chosen` do.

        A component that stops plays `staying`. In any other, all states head for its exit.
        """
        pairs = self.origin[chosen[self.node_of]]
        exits = (pairs >= 0) & (self.graph.state_of[pairs] == np.arange(len(pairs)))
        heading = self.graph.towards(exits, self.inner)
        return np.where(exits, pairs, np.where(pairs < 0, staying, heading))
