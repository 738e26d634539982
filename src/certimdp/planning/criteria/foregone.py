"""The states of a stopping problem whose values follow from the graph, however weak its links."""

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.planning.structure.graph import Graph


def foregone(graph: Graph, rewards: Floats) -> tuple[Bools, Ints, Floats]:
    """Which states are sure of the best prize in their reach, by which pairs, and that prize.

    A prize is the reward of a pair after which no other reward is possible. Where nothing can be
    won on the way, no run earns more than the best prize in reach. Free pairs that never lose
    sight of it do earn it, since no policy can loop on free pairs for ever.
    """
    rows, state_of = graph.rows, graph.state_of
    end = np.arange(rows.n_states) == rows.n_states - 1
    stops = rows.stays_in(graph.distances(graph.any_of(rewards != 0), graph.every_pair) < 0)
    prizes = np.where(stops, rewards, np.where(rewards > 0, np.inf, -np.inf))
    best = graph.best_in_reach(np.maximum.reduceat(prizes, rows.offsets[:-1]), ~stops)
    keeping = np.where(stops, rewards == best[state_of], (rewards == 0) & graph.within(best))
    keeping = graph.without_dead_ends(keeping & np.isfinite(best)[state_of], end)
    return graph.any_of(keeping), graph.towards(end, keeping), best
