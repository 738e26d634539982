"""For reachability, a termination in a target is a move to the last target."""

from dataclasses import replace

import numpy as np

from certimdp.model.arrays import Bools, indptr_of, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.samples.samples import Samples


def with_arrivals(samples: Samples, target: Bools, over: Bools) -> Samples:
    """The counts, known rows and declared successors, read in that way. Rewards are unused."""
    problem, space, tally, landings = (
        samples.problem,
        samples.space,
        samples.tally,
        samples.landings,
    )
    targets, size = np.flatnonzero(target)[::-1], space.n_pairs
    ends = tally.successors == space.end
    unknown = np.zeros(size, np.int64)
    np.add.at(unknown, tally.pairs[ends], tally.counts[ends])
    np.subtract.at(unknown, landings.pairs, landings.counts)
    goals = np.where(np.isin(landings.successors, targets), targets[0], space.end)
    tally = tally.join([tally.select(~ends), replace(landings, successors=goals)])
    if knowledge := problem.knowledge:
        exact, rows = knowledge.exact, knowledge.support
        owners, pairs = rows_of(exact.indptr), rows_of(rows.indptr)
        unknown[owners] = 0
        if exact.landings is None:
            unknown[owners[exact.successors == space.end]] = 1
        lands = np.isin(-1 if exact.landings is None else exact.landings, targets)
        exact = replace(exact, successors=np.where(lands, targets[0], exact.successors))
        never = np.setdiff1d(owners, owners[exact.successors == targets[0]])
        settled = np.r_[never, pairs[rows.successors == targets[0]]]
        more = np.flatnonzero((rows.successors == space.end) & ~np.isin(pairs, settled))
        pairs = np.r_[pairs, pairs[more]]
        columns = (
            np.r_[rows.successors, np.full(len(more), targets[0])],
            np.r_[rows.low, rows.low[more]],
            np.r_[rows.high, rows.high[more]],
        )
        order = np.argsort(pairs, kind="stable")
        rows = type(rows)(indptr_of(pairs, size), *(column[order] for column in columns))
        problem = replace(problem, knowledge=replace(knowledge, exact=exact, support=rows))
    if unknown[~over[space.state_of]].any():
        raise CertimdpError("The counts do not say in which state every episode ended.")
    return Samples(problem, tally)
