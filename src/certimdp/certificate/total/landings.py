"""An episode that ends in a target has reached it."""

from dataclasses import replace

import numpy as np

from certimdp.model.arrays import Bools, indptr_of, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Knowledge, Support
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally


def arrivals(samples: Samples, target: Bools, avoid: Bools) -> Samples:
    """The samples with no rewards, and with each termination in a target as a move to the last."""
    problem, cells, landings, end = samples.problem, samples.tally, samples.landings, len(target)
    onward = np.where(np.append(target, False), np.flatnonzero(target)[-1], end)
    _require_landings(samples, ~(target | avoid)[samples.space.state_of])
    landed = replace(landings, successors=onward[landings.successors])
    cells = Tally.join([cells.select(cells.successors < end), landed])
    moves = Tally.of(cells.pairs, cells.successors, np.zeros(len(cells.pairs)), cells.counts)
    if problem.knowledge is not None:
        problem = replace(problem, knowledge=_declared(problem.knowledge, target))
    return Samples(problem, moves)


def _declared(knowledge: Knowledge, target: Bools) -> Knowledge:
    """Whatever may terminate may do so in a target, unless its known rows say that it does not."""
    exact, support, end = knowledge.exact, knowledge.support, len(target)
    may_land, goal = np.diff(exact.indptr) == 0, np.flatnonzero(target)[-1]
    if exact.landings is not None:
        lands = np.append(target, False)[exact.landings]
        exact = replace(exact, successors=np.where(lands, goal, exact.successors), landings=None)
        may_land[rows_of(exact.indptr)[lands]] = True
    pairs = rows_of(support.indptr)
    endings = np.flatnonzero((support.successors == end) & may_land[pairs])
    entries = np.append(np.arange(len(pairs)), endings)
    successors = np.append(support.successors, np.full(len(endings), goal))
    kept = np.unique(pairs[entries] * (end + 1) + successors, return_index=True)[1]
    indptr, entries = indptr_of(pairs[entries[kept]], len(may_land)), entries[kept]
    support = Support(indptr, successors[kept], support.low[entries], support.high[entries])
    return replace(knowledge, exact=exact, support=support)


def _require_landings(samples: Samples, live: Bools) -> None:
    blind, space = samples.unplaced > 0, samples.space
    if knowledge := samples.problem.knowledge:
        exact = knowledge.exact
        blind &= np.diff(exact.indptr) == 0
        if exact.landings is None:
            blind[rows_of(exact.indptr)[exact.successors == space.end]] = True
    if (blind := blind & live).any():
        raise CertimdpError(
            f"At {space.describe(int(blind.argmax()))}, the samples do not say in which state an "
            "episode ended, and it may have been a target. In a log, give each terminated row its "
            "next_state, or a last row with the state and no action; a label that is no state "
            "reaches nothing. Samples saved by certimdp 0.1 lack this too: read their log again, "
            "or learn in a new folder."
        )
