"""The best gain within each end component."""

from collections.abc import Iterator

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, entries_of, indptr_of, row_argmax
from certimdp.planning.criteria.discounted import solve_discounted
from certimdp.planning.iteration.refinement import settle
from certimdp.planning.iteration.relative import Relative
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.graph import Graph


def component_gains(
    graph: Graph, component: Ints, inner: Bools, rewards: Floats, tolerance: float
) -> tuple[Ints, Floats, Floats]:
    """A best policy for staying in each end component, and bounds on each component's gain."""
    own = np.where(inner, rewards, -np.inf)
    pairs = row_argmax(graph.rows.offsets, own)
    members, count = np.flatnonzero(component >= 0), component.max() + 1
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(low, component[members], own[pairs[members]])
    np.maximum.at(high, component[members], own[pairs[members]])
    unsettled = np.flatnonzero(high - low > tolerance)
    for number, states, part, origin in _parts(graph, component, inner, unsettled):
        found = settle(part, rewards[origin], 1.0, tolerance)
        best, low[number], high[number] = by_best_loop(part, rewards[origin], tolerance, found)
        pairs[states] = origin[best]
    return pairs, low, high


def by_best_loop(
    rows: Rows, rewards: Floats, tolerance: float, found: Relative
) -> tuple[Ints, float, float]:
    """Narrow the bounds `found` on the gain of a model in which every state can reach every other.

    The way to the best loop may take too long for any bias to be held in float64. But the graph
    shows that it is sure, and no gain exceeds the best discounted value per step.
    """
    low, high = max(found.low, rewards[found.pairs].min()), min(found.high, rewards.max())
    if found.reaches(tolerance) or rows.n_pairs == rows.n_states:
        return found.pairs, float(low), float(high)
    leak = 2.0**-30
    far = solve_discounted(rows, rewards, 1 - leak, tolerance / leak / 8)
    high = min(high, np.nextafter((far.values.max() + far.error) * leak, np.inf))
    chain, graph = Graph(rows.chain(far.pairs)), Graph(rows)
    loops, inner = chain.end_components()
    _, lows, _ = component_gains(chain, loops, inner, rewards[far.pairs], tolerance / 2)
    if not lows.max() > low:
        return found.pairs, float(low), float(high)
    best = loops == lows.argmax()
    pairs = np.where(best, far.pairs, graph.towards(best, graph.every_pair))
    return pairs, float(lows.max()), float(high)


def _parts(
    graph: Graph, component: Ints, inner: Bools, numbers: Ints
) -> Iterator[tuple[int, Ints, Rows, Ints]]:
    """Each listed component as a model of its own, with the old numbers of its states and pairs."""
    order = np.argsort(component, kind="stable")[np.count_nonzero(component < 0) :]
    firsts = indptr_of(component[order], component.max() + 1)
    place = np.zeros(len(component), np.intp)
    place[order] = np.arange(len(order)) - firsts[component[order]]
    pairs = np.flatnonzero(inner)
    offsets, positions = entries_of(indptr_of(graph.state_of[pairs], len(component)), order)
    pairs = pairs[positions]
    whole = graph.rows.take(pairs, offsets, place)
    for number in numbers:
        first, last = firsts[number : number + 2]
        origin = pairs[offsets[first] : offsets[last]]
        yield number, order[first:last], whole.between(first, last), origin
