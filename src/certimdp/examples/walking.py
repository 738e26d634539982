"""One trajectory through a known model, as samples."""

from bisect import bisect
from collections.abc import Mapping
from typing import Any

import numpy as np

from certimdp.model.arrays import Floats, rows_of
from certimdp.model.mdp import MDP
from certimdp.model.policy import Policy, as_policy
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally

BLOCK = 65_536


def walk(
    mdp: MDP,
    reward_range: tuple[float, float],
    policy: Mapping[Any, Any] | None,
    steps: int,
    seed: int | None,
) -> Samples:
    """Follow `policy`, or uniform actions, from the first state of a model that never ends."""
    space, rows, rng = mdp.space, mdp.outcomes, np.random.default_rng(seed)
    pairs = rows_of(rows.indptr)
    chances = _weights(space, policy)[pairs] * rows.probabilities
    cells = np.flatnonzero(chances)
    # State s owns the stretch from s to s + 1, which its outcomes share by their chances.
    firsts = np.searchsorted(space.state_of[pairs[cells]], np.arange(space.n_states + 1)).tolist()
    ends, successors = np.cumsum(chances[cells]).tolist(), rows.successors[cells].tolist()
    counts, state = [0] * len(cells), 0
    for done in range(0, steps, BLOCK):
        for luck in rng.random(min(BLOCK, steps - done)).tolist():
            cell = bisect(ends, state + luck, firsts[state], firsts[state + 1] - 1)
            counts[cell] += 1
            state = successors[cell]
    tally = Tally.of(
        pairs[cells], rows.successors[cells], mdp.outcome_rewards[cells], np.array(counts)
    )
    return Samples(Problem(space, reward_range)).add(tally.select(tally.counts > 0))


def _weights(space: Space, policy: Mapping[Any, Any] | None) -> Floats:
    if policy is None:
        return 1 / np.diff(space.offsets)[space.state_of]
    own = as_policy(space, policy)
    if isinstance(own, Policy):
        return np.bincount(own.array, minlength=space.n_pairs).astype(float)
    return own.array
