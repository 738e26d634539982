"""The behaviour policy that brings the counts nearest to what is wanted.

If a bound is a sum of terms c / sqrt(n), its cheapest plan has n in proportion to c^(2/3). So one
more call at a pair is worth (wanted / n)^(3/2), wherever the plan came from. The policy that earns
most of that is played for a slice of the calls, in the model of the frequencies, and then the next.
No proof rests on any of this.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.planning.iteration.relative import solve_relative
from certimdp.planning.iteration.visits import visits
from certimdp.samples.samples import Samples

SLICES = 40  # For each doubling of the calls.
DEAREST = 1e6  # The unit of worth is the average call's, or this part of the best one's.
HEAD_START = 2  # Added to each pair's calls, since the first few say little.
TRAPPED = 200  # The mean calls at the pairs of a closed set, after which a reset may leave it.


@dataclass(frozen=True, eq=False)
class Map:
    """The frequencies, with a last option in every state: to give up the episode.

    That, like the end of an episode, leads to one more state, whose only option is the reset.

    Attributes:
        options: The option of each pair.
        moves: A row for each option. A pair never seen is taken to end the episode.
    """

    offsets: Ints
    options: Ints
    moves: sparse.csr_array

    @classmethod
    def of(cls, samples: Samples, cut: float, quits: Bools) -> Self:
        """A step is truncated with the chance `cut`. Where it never `quits`, that option idles."""
        space, tally, size = samples.space, samples.tally, samples.space.n_states
        options = np.arange(space.n_pairs) + space.state_of
        offsets = np.append(space.offsets + np.arange(size + 1), space.n_pairs + size + 1)
        kept = (1 - cut) * (samples.counts > 0)
        starts, states = np.flatnonzero(samples.resets), np.arange(size)
        unseen = (samples.counts == 0) & ~quits[space.state_of]
        parts = [
            (
                options[tally.pairs],
                tally.successors,
                tally.counts * (kept / samples.counts.clip(1))[tally.pairs],
            ),
            (options, np.where(unseen, space.state_of, size), 1 - kept),
            (offsets[1:-1] - 1, np.where(quits, size, states), np.ones(size)),
            (
                np.full(len(starts), offsets[-2]),
                starts,
                samples.resets[starts] / samples.resets.sum(),
            ),
        ]
        rows, columns, chances = map(np.concatenate, zip(*parts, strict=True))
        moves = sparse.csr_array((chances, (rows, columns)), (offsets[-1], size + 1))
        moves.eliminate_zeros()
        return cls(offsets, options, moves)


def behaviour(
    samples: Samples,
    wanted: Floats,
    resets: float,
    calls: int,
    leg: float,
    cut: float,
    goes_on: bool,
) -> Floats:
    """The chance of each pair in the next `calls` calls. What a state leaves goes to a reset.

    Args:
        wanted, resets: The calls in all that each pair, and the reset, should have.
        leg: The calls after which a new leg begins, with a reset unless the trajectory `goes_on`.
        cut: The chance that a step is truncated.
    """
    space, met = samples.space, entered(samples)
    quits = _trapped(samples, met) if goes_on else np.ones(space.n_states, bool)
    chart = Map.of(samples, cut, quits)
    counts, aims = np.zeros((2, chart.offsets[-1]))
    counts[chart.options], counts[-1] = samples.counts, samples.resets.sum()
    aims[chart.options], aims[-1] = wanted, resets
    idle = chart.offsets[1:-1][~quits] - 1
    start = np.append(met / met.sum(), 0) if goes_on else np.append(0.0 * met, 1)
    gamma, used, values = 1 - 1 / max(leg, 2), np.zeros(len(counts)), None
    slices = int(np.clip(SLICES * calls / samples.calls, 2, SLICES / 4))
    for _ in range(slices):
        worth = (aims / (counts + used + HEAD_START)) ** 1.5

        worth /= max(
            worth @ (counts + used) / (samples.calls + calls), worth.max() / DEAREST, 1e-300
        )
        worth[idle] = -1
        best = solve_relative(chart.moves, worth, chart.offsets, gamma, 0.01, values)
        values = best.values
        used[best.pairs] += calls / slices * (visits(chart.moves[best.pairs], start, gamma) + 1e-12)
    used[idle] = 0
    by_state = np.add.reduceat(used, chart.offsets[:-1])[space.state_of]
    even = 1 / np.diff(space.offsets)[space.state_of]
    blind = ~np.logical_or.reduceat(samples.counts > 0, space.offsets[:-1])[space.state_of]
    return np.where(blind | (by_state == 0), even, used[chart.options] / (by_state + 1e-300))


def entered(samples: Samples) -> Bools:
    """The states in which the environment has been."""
    size = samples.space.n_states
    met = np.bincount(samples.tally.successors, minlength=size + 1)[:size] > 0
    met[samples.space.state_of[samples.counts > 0]] = True
    return met | (samples.starts > 0)


def _trapped(samples: Samples, met: Bools) -> Bools:
    """The states that seem to have no way back to some other state that was entered."""
    space, tally = samples.space, samples.tally
    inner = tally.successors < space.end
    ends = space.state_of[tally.pairs[inner]], tally.successors[inner]
    graph = sparse.csr_array((np.ones(len(ends[0])), ends), (space.end, space.end))
    _, classes = connected_components(graph, connection="strong")
    leaves = classes[ends[0]] != classes[ends[1]]
    young = np.flatnonzero(np.bincount(classes[space.state_of], samples.counts - TRAPPED) < 0)
    unsure = np.r_[classes[ends[0][leaves]], classes[space.state_of[samples.counts == 0]], young]
    return ~np.isin(classes, unsure) & (len(np.unique(classes[met])) > 1)
