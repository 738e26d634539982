"""A ceiling with no discount: a vector that every Bellman step strictly lowers."""

import numpy as np

from certimdp.certificate.bracket.ceiling import Ceiling
from certimdp.certificate.bracket.loops import Collapsed, reach_graph
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Bools, Floats, Ints, rows_of
from certimdp.planning.iteration.relative import solve_relative

ROOF = 1e7  # An entry of a witness from here up stands for infinity.
NEARLY_ONE = 1 - 1e-8  # The discount of each correction. The fixed point has none.
TURNS, PATIENCE = 48, 8


def strict_ceiling(
    balls: Balls, offsets: Ints, guess: Floats, highest: float, stay: Floats | None = None
) -> Ceiling:
    """A low ceiling on the total, where no total is above `highest`. The end is the last state.

    `stay` is what it is worth to loop through each state for ever at no reward: by default, 0.
    """
    model = Collapsed.of(balls, offsets, np.zeros(len(guess)) if stay is None else stay)
    size = len(model.boundless)
    first, caps = np.zeros(size), np.full(size, min(highest, ROOF))
    first[model.node_of], caps[-1] = np.where(abs(guess) < ROOF, guess, 0), 0
    held, infinite = model.boundless | (np.arange(size) == size - 1), np.zeros(size, bool)
    while True:
        values = _climb(model, first, np.where(infinite, 0, caps), held | infinite)
        if values.max() < ROOF:
            break
        infinite = _leading_to(model, infinite | (values >= ROOF))
    values = np.where(infinite, ROOF, values)[model.node_of]
    return Ceiling(values, 0.0, balls.maxima(values, 1), np.where(values < ROOF, values, np.inf))


def _climb(model: Collapsed, values: Floats, caps: Floats, held: Bools) -> Floats:
    """Policy iteration with a small bonus on every step. The `held` nodes are at their caps."""
    balls, offsets, state_of = model.balls, model.offsets, rows_of(model.offsets)
    end, lowest = len(values) - 1, caps
    for turn in range(TURNS):
        values = np.where(held, caps, values.clip(-ROOF, caps))
        rounding = balls.rounding(values[values < ROOF])
        bonus = 50 * rounding * 30 ** (turn // PATIENCE % 3)
        maxima = balls.maxima(values, 1)
        best = np.maximum.reduceat(maxima.returns, offsets[:-1])
        capped = held | (best + bonus >= caps)
        residuals = np.where(capped, caps, best + bonus) - values
        if (lowered := (values >= caps) | (best + rounding < values)).all():
            lowest = values
            if residuals.min() > -10 * bonus:
                break
        if turn % (3 * PATIENCE) == 3 * PATIENCE - 1:  # What still climbs is on a paying loop.
            held = held | ~lowered
        stops = capped[state_of]
        weights, rest_to = maxima.weights * ~stops[balls.rows], maxima.top_state
        matrix = balls.matrix(weights, np.where(stops, end, rest_to), len(values))
        gains = np.where(stops, caps[state_of], maxima.returns + bonus) - values[state_of]
        tolerance = max(bonus / 10, 1e-6 * abs(residuals).max())
        change = solve_relative(matrix, gains, offsets, NEARLY_ONE, tolerance).values
        values = np.where(capped, caps, values + (change - change[end]))
    return lowest


def _leading_to(model: Collapsed, nodes: Bools) -> Bools:
    """The nodes from which the declarations allow a way to `nodes`."""
    graph, reach = reach_graph(model.balls, model.offsets), model.balls.reach
    anywhere = graph.any_of(reach.successors[reach.indptr[:-1]] < 0)
    return graph.distances(nodes | anywhere, graph.every_pair) >= 0
