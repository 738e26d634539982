"""Declarations that the samples suggest. Only the user can know whether they are true."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from certimdp.model.adding import with_declarations
from certimdp.model.arrays import Bools, Ints, entries_of, row_sums
from certimdp.model.limits import Limits
from certimdp.model.problem import Knowledge, Problem, Support
from certimdp.samples.samples import Samples

OFTEN = 3  # An outcome seen less often than this suggests that there are others still to see.


@dataclass(frozen=True)
class Guess:
    """`applied` makes the declaration. `claim` follows "If", and `how` follows "declare"."""

    applied: Callable[[Problem], Problem]
    claim: str
    how: str


NO_OTHER_STATE = Guess(
    lambda problem: problem, "the log shows every state", "the states (--states, or states=)"
)


def unseen_pairs(samples: Samples, played: Bools) -> Iterator[Guess]:
    """Unless the actions were already given state by state. `played` pairs are possible."""
    problem, space = samples.problem, samples.space
    kept = (samples.counts > 0) | played
    if problem.knowledge:
        kept |= np.diff(problem.knowledge.exact.indptr) > 0
    kept |= (row_sums(space.offsets, samples.counts) == 0)[space.state_of]
    if space.n_pairs == space.n_states * len(space.actions) and not kept.all():
        pairs = "pair that was" if (count := int((~kept).sum())) == 1 else "pairs that were"
        yield Guess(
            partial(_only, np.flatnonzero(kept)),
            f"the {count:,} {pairs} never seen cannot be played",
            "the possible pairs (--pairs FILE, or actions= as a function of the state)",
        )


def unseen_outcomes(samples: Samples) -> Iterator[Guess]:
    """Each is made only for the pairs whose outcomes seem all to have been seen."""
    problem, cells, counts = samples.problem, samples.tally, samples.counts
    if not (counts >= OFTEN).any():
        return
    labels, states = samples.space.labels, [*samples.space.states, None]
    if np.diff(samples.indptr).max() == 1 and not cells.pooled.any():
        yield Guess(
            partial(with_declarations, deterministic=True),
            "each pair always has the same outcome",
            "that (--deterministic, or deterministic=True)",
        )
        return
    successors, rewards = {}, {}
    for pair in np.flatnonzero(counts >= OFTEN).tolist():
        own = slice(*samples.indptr[pair : pair + 2])
        seen = _all_seen(cells.successors[own], cells.counts[own])
        paid = _all_seen(cells.rewards[own], cells.counts[own])
        if seen:
            successors[labels(pair)] = [states[state] for state in seen]
        if paid and not cells.pooled[own].any():
            rewards[labels(pair)] = paid[0], paid[-1]
    if successors:
        yield Guess(
            partial(with_declarations, successors=lambda *pair: successors.get(pair)),
            "the pairs that were seen often can lead only where they did",
            "the possible successors (--successors FILE, or successors=)",
        )
    if rewards and problem.rewarded:
        yield Guess(
            partial(with_declarations, rewards=lambda state, action: rewards.get((state, action))),
            "the pairs that were seen often can give no amount beyond those that they gave",
            "those amounts (--rewards FILE, or rewards=)",
        )


def unseen_rewards(samples: Samples) -> Iterator[Guess]:
    """A range that is far wider than what was seen."""
    problem, cells = samples.problem, samples.tally
    if problem.knowledge or cells.pooled.any() or not len(cells.counts):
        return
    low, high = float(cells.rewards.min()), float(cells.rewards.max())
    if 0 < high - low < 0.8 * np.ptp(problem.reward_range):
        yield Guess(
            partial(replace, reward_range=(low, high)),
            f"no step can give an amount outside the {low:g} to {high:g} that was seen",
            "that range (--reward-range, or reward_range=)",
        )


def _all_seen(outcomes: np.ndarray, counts: Ints) -> list[int]:
    """The distinct outcomes in order, or none if one of them is rare."""
    distinct, places = np.unique(outcomes, return_inverse=True)
    return distinct.tolist() if np.bincount(places, counts).min() >= OFTEN else []


def _only(pairs: Ints, problem: Problem) -> Problem:
    space, old = problem.space, problem.knowledge
    offsets = np.searchsorted(pairs, space.offsets)
    space = replace(space, offsets=offsets, action_ids=space.action_ids[pairs])
    if old is None:
        return replace(problem, space=space)
    rows, (indptr, entries) = old.support, entries_of(old.support.indptr, pairs)
    support = Support(indptr, rows.successors[entries], rows.low[entries], rows.high[entries])
    exact = old.exact.select(*entries_of(old.exact.indptr, pairs))
    limits = old.limits and Limits(*(each[pairs] for each in vars(old.limits).values()))
    known = Knowledge(old.low[pairs], old.high[pairs], support, exact, old.statements, limits)
    return replace(problem, space=space, knowledge=known)
