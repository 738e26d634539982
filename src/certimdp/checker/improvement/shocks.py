"""The proof `shocks-gain-1`: docs/proofs/improvement-shocks.md."""

from typing import Any

import numpy as np

from certimdp.checker.improvement.question import Gap, Question, chances_of
from certimdp.checker.shock_step import Allowed
from certimdp.checker.shock_totals import Totals
from certimdp.checker.shocks import Horizon, Ongoing
from certimdp.model.arrays import Floats
from certimdp.model.criteria import FiniteHorizon, Reachability, Total


def recompute(question: Question, witness: Any) -> Gap:
    """The first row of each witness is the policy's, and the second the baseline's."""
    samples, criterion, delta, start, *policies = question
    steps: Horizon | Totals | Ongoing
    if isinstance(criterion, FiniteHorizon):
        steps, length = Horizon(samples, criterion, delta, witness), criterion.steps
        steps.require(witness, 2, length, names="upper lower")
    else:
        kind = Totals if isinstance(criterion, Total | Reachability) else Ongoing
        steps, length = kind(samples, criterion, delta, witness), 1  # type: ignore[arg-type]
        steps.require(witness, 2, names="upper lower")
    chances = np.array([[chances_of(steps, each, t) for t in range(length)] for each in policies])
    changed = np.array([np.bincount(steps.state_of, row) > 0 for row in chances[0] != chances[1]])

    def ceilings(terms: Floats, rows: Floats, sign: int) -> Floats:
        played = [Allowed(np.flatnonzero(row), row[row > 0]) for row in rows]
        if isinstance(steps, Horizon):
            return steps.ceilings(terms, played, sign)
        return steps.ceiling(terms, played[0], sign)[None]

    ends, means = [], []
    for behind, ahead in (0, 1), (1, 0):
        terms = ceilings(-witness.lower[behind], chances[behind], -1)
        terms += ceilings(witness.upper[ahead], chances[ahead], 1)
        first = terms[0, : steps.n_listed]
        later = steps.x.most(terms[changed]).max(initial=0) if length > 1 else np.inf
        ends.append(np.minimum(steps.x.most(first), later))
        if isinstance(start, np.ndarray):
            means.append(steps.x.most(start[None, start > 0] @ first[start > 0])[0])
    units = np.array([-1, 1]) * steps.width
    return Gap(np.transpose(ends) * units, units * means if means else None)
