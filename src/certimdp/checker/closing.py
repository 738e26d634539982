"""The checker's reading of the declared limits: docs/proofs/confidence.md, "Closing a reach"."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from certimdp.model.errors import CertimdpError
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Support
from certimdp.samples.samples import Samples

UNSEEN = 0.05  # The share of delta that `min_probability` spends.
UNKNOWN = -2  # A termination that does not say where it landed.
RULED_OUT = "The counts hold outcomes that the declarations rule out."
Rows = list[list[tuple[Any, ...]]]


def close(samples: Samples, delta: float) -> tuple[Samples, float]:
    """The samples, with each closed reach declared, and the delta that is left for the proof."""
    knowledge, tally, size = samples.problem.knowledge, samples.tally, samples.space.n_pairs
    if knowledge is None or (limits := knowledge.limits) is None:
        return samples, delta
    old, exact, seen = knowledge.support, knowledge.exact, defaultdict(list)
    reach = _rows(old.indptr, old.successors, old.low, old.high)
    end, landed = samples.space.end, defaultdict(list)
    blind = np.where(exact.successors == end, UNKNOWN, -1)
    landings = blind if exact.landings is None else exact.landings
    durations = np.ones(len(blind)) if exact.durations is None else exact.durations
    times = np.tile([1.0, 0, 0], (len(tally.pairs), 1)) if tally.times is None else tally.times
    known = _rows(
        exact.indptr, exact.successors, exact.probabilities, exact.rewards, durations, landings
    )
    for pair, state in zip(samples.landings.pairs, samples.landings.successors, strict=True):
        landed[pair].append(state if state < end else -1)
    for cell, pair in enumerate(tally.pairs.tolist()):
        seen[pair].append(cell)
    for pair, cells in seen.items():
        least, most = float(limits.min_probability[pair]), int(limits.max_successors[pair])
        goals, sure = set(tally.successors[cells].tolist()), limits.deterministic[pair]
        fits = len(goals) * least <= 1 + 1e-6 and not 0 < most < len(goals)
        varies = len(cells) > 1 or len(landed[pair]) > 1 or tally.scatter[cells[0]] > 0
        if not fits or (sure and (varies or times[cells[0], 1] > 0)):
            raise CertimdpError(RULED_OUT)
        closed = sure or len(goals) == most or (len(goals) + 1) * least > 1 + 1e-6
        if least > 0 and not closed:
            missed = float(tally.counts[cells].sum()) * math.log1p(-least) - math.log(least)
            closed = missed <= math.log(UNSEEN * delta / size)
        if closed:
            anywhere = [(goal, knowledge.low[pair], knowledge.high[pair]) for goal in sorted(goals)]
            reach[pair] = [entry for entry in reach[pair] or anywhere if entry[0] in goals]
            if len(reach[pair]) < len(goals):
                raise CertimdpError(RULED_OUT)
        if sure and not known[pair]:
            landing = landed[pair] or [UNKNOWN if end in goals else -1]
            (_, low, high), paid = reach[pair][0], tally.rewards[cells[0]]
            if not low <= paid <= high:
                raise CertimdpError(RULED_OUT)
            reach[pair] = [(*goals, paid, paid)]
            known[pair] = [(*goals, 1.0, paid, times[cells[0], 0], *landing)]
    support, (*columns, last) = Support(*_columns(reach, 3)), _columns(known, 5)
    exact = replace(Outcomes(*columns), landings=None if UNKNOWN in last else last.astype(np.int64))
    problem = replace(samples.problem, knowledge=replace(knowledge, support=support, exact=exact))
    spent = UNSEEN * delta * bool((limits.min_probability > 0).any())
    return replace(samples, problem=problem), delta - spent


def _rows(indptr: Any, *columns: Any) -> Rows:
    entries = list(zip(*(column.tolist() for column in columns), strict=True))
    return [entries[first:last] for first, last in pairwise(indptr)]


def _columns(rows: Rows, width: int) -> tuple[Any, ...]:
    table = np.array([entry for row in rows for entry in row], float).reshape(-1, width).T
    return np.cumsum([0, *map(len, rows)]), table[0].astype(np.int64), *table[1:]
