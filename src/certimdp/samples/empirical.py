"""The model of the frequencies."""

from dataclasses import replace

import numpy as np

from certimdp.model.arrays import Ints, rows_of
from certimdp.model.mdp import MDP
from certimdp.model.problem import Problem
from certimdp.samples.tally import Tally


def empirical_model(
    problem: Problem, cells: Tally, landings: Tally, calls: Ints, unplaced: Ints
) -> MDP:
    """From the fields of `Samples`. A pair keeps its landings if none of them is `unplaced`."""
    space, knowledge = problem.space, problem.knowledge
    placed, landed = unplaced == 0, landings
    landed = replace(landed, successors=space.landed(landed.successors))
    rest = cells.select((cells.successors < space.end) | ~placed[cells.pairs])
    cells = Tally.join([rest, landed.select(placed[landed.pairs])])
    parts, exact = [], np.zeros(space.n_pairs, bool)
    middle = np.full(space.n_pairs, sum(problem.reward_range) / 2)
    if knowledge is not None:
        rows, middle = knowledge.exact, (knowledge.low + knowledge.high) / 2
        exact, owners = np.diff(rows.indptr) > 0, rows_of(rows.indptr)
        rewards = middle[owners] if rows.rewards is None else rows.rewards
        goals = rows.successors
        if rows.landings is not None:
            goals = np.where(rows.landings < 0, goals, space.landed(rows.landings))
        parts.append((owners, goals, rows.probabilities, rewards, rows.durations))
        cells = cells.select(~exact[cells.pairs])
    shares = cells.counts / calls[cells.pairs]
    parts.append((cells.pairs, cells.successors, shares, cells.rewards, cells.durations))
    unseen = np.flatnonzero((calls == 0) & ~exact)
    ones, timed = np.ones(len(unseen)), problem.duration_range
    parts.append((unseen, space.state_of[unseen], ones, middle[unseen], ones * np.mean(timed or 0)))
    *columns, times = zip(*parts, strict=True)
    durations = np.concatenate([own for own in times if own is not None]) if timed else None
    pairs, goals, chances, rewards = map(np.concatenate, columns)
    last = np.where((goals > space.end) & (goals < space.nowhere), goals - space.end - 1, -1)
    mdp = MDP.from_entries(
        space, pairs, goals.clip(0, space.end), chances, rewards, last, durations
    )
    return replace(mdp, costs=problem.costs)
