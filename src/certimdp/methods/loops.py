"""The loops of given policies that would keep an interval wide, however many samples came."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from certimdp.certificate.objectives.total import TotalReward
from certimdp.certificate.proof import Obstacle, Proof
from certimdp.certificate.prove import evidence_of
from certimdp.certificate.rate.proof import NO_TIME
from certimdp.certificate.shocks.proof import PATIENCE, ShockProof
from certimdp.certificate.shocks.total import LOOP
from certimdp.certificate.start import weights_of
from certimdp.certificate.stationary import cut_off_calls
from certimdp.certificate.total.obstacles import obstacle_of
from certimdp.methods.answer import answer
from certimdp.methods.task import Task
from certimdp.model.arrays import Bools, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally

VERY_MANY = 10**12  # Calls at a pair.
APART = (
    "Under the policy or the baseline, {count} of the states look cut off from the others: "
    "{states}. No finite sample can rule out a rare path between them, so the interval cannot "
    "narrow. "
)
DECLARE = (
    "If there is none, declare successors (--successors) or min_probability. Or use a discount."
)
ALONE = "Leave those states out, or ask about them alone."


def loops_of(proof: Proof, used: Bools) -> Ints:
    """By state, the number of a loop that the `used` pairs were never seen to leave, or -1.

    A loop that can keep no interval wide is left out, as the only class under an average is.
    """
    form = proof.form
    pairs, goals, size = form.seen.rows, form.seen.successors, form.n_states
    if isinstance(proof, ShockProof):
        table = proof.evidence.course.table
        pairs, values = (proof.evidence.draws > 0)[table.keys].nonzero()
        goals = table.successors[pairs, values]
    sources, goals = form.state_of[pairs[used[pairs]]], goals[used[pairs]]
    moves = sparse.csr_array((np.ones(len(goals)), (sources, goals)), shape=(size, size))
    labels = connected_components(moves, connection="strong")[1]
    left = np.isin(labels, labels[sources[labels[sources] != labels[goals]]])
    loops = np.where(left | (np.bincount(sources, minlength=size) == 0), -1, labels)
    if isinstance(form.objective, TotalReward):
        return loops
    several = len(np.unique(loops[loops >= 0])) > 1
    takes_time = form.seen.durations[used & (loops >= 0)[form.state_of]].any()
    return loops if form.objective.LEAK and (several or not takes_time) else 0 * loops - 1


def width_at_the_limit(task: Task, samples: Samples, policies: list[Strategy]) -> float:
    """That of the interval on one policy or between two, if very many calls showed nothing new."""
    most = min(VERY_MANY, 10**17 // samples.space.n_pairs)
    factors = np.maximum(most // np.maximum(samples.counts, 1), 1)

    def scaled(tally: Tally) -> Tally:
        more, times = factors[tally.pairs], tally.times
        times = None if times is None else times * np.c_[more**0, more, more]
        return replace(tally, counts=tally.counts * more, scatter=tally.scatter * more, times=times)

    later = replace(
        samples, tally=scaled(samples.tally), landings=scaled(samples.landings), stage=None
    )
    baseline = policies[1] if len(policies) > 1 else None
    task = replace(task, policy=policies[0], baseline=baseline, start=weights_of(task.start))
    evidence = evidence_of(later, task.criterion, task.delta, task.start)
    try:
        return task.width(answer(task, evidence).certificate)
    except CertimdpError:  # These counts are imagined, so they cannot refute a declared range.
        return 0.0


def loop_obstacle(proof: Proof, loops: Bools, infinite: bool, budget: int | None) -> Obstacle:
    """The pairs in `loops` as an obstacle, which may leave an `infinite` interval."""
    form = proof.form
    states, total = np.unique(form.state_of[loops]), isinstance(form.objective, TotalReward)
    if isinstance(proof, ShockProof):
        return Obstacle(states, ~form.known * PATIENCE, LOOP if total else APART + ALONE)
    if total:
        pays = bool(form.seen.mean(form.seen.rewards)[loops].any())
        return obstacle_of(form, loops, infinite, pays, False, budget)
    reason = APART + DECLARE if form.seen.times is None else NO_TIME if infinite else APART + ALONE
    return Obstacle(states, cut_off_calls(loops & ~form.known), reason)
