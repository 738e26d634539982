"""Counts that contradict a problem's `Limits`, though each outcome alone is possible."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints
from certimdp.model.contradictions import Contradiction
from certimdp.model.limits import SLACK
from certimdp.model.problem import Problem
from certimdp.samples.tally import Tally

FALSE_ALARMS = 1e-6  # The chance that a true `min_probability` is ever refused.


def successors_seen(cells: Tally) -> tuple[Ints, Ints, Ints]:
    """The pair, the successor and the count of each distinct move, in order."""
    moves = np.diff(cells.pairs, prepend=-1) | np.diff(cells.successors, prepend=-1)
    firsts = np.flatnonzero(moves)
    return cells.pairs[firsts], cells.successors[firsts], np.add.reduceat(cells.counts, firsts)


def refuse_excess(problem: Problem, cells: Tally, landings: Tally) -> None:
    """Raise a `Contradiction` at a pair with too many outcomes, or with too rare a one."""
    if (limits := problem.limits) is None or not len(cells.pairs):
        return
    space, (pairs, successors, counts) = problem.space, successors_seen(cells)
    for each in cells, replace(landings, successors=space.end + 1 + landings.successors):
        varies = (np.diff(each.pairs, append=-1) == 0) | each.pooled
        for pair in each.pairs[varies & limits.deterministic[each.pairs]][:1]:
            own = np.flatnonzero(each.pairs == pair)[:2]
            outcomes = [(int(each.successors[k]), float(each.rewards[k])) for k in own]
            raise not_deterministic(problem, pair, outcomes)
    kinds = np.bincount(pairs, minlength=space.n_pairs)
    for pair in np.flatnonzero(kinds > limits.room)[:1]:
        least, most = limits.min_probability[pair], limits.max_successors[pair]
        names = ", ".join(_goal(problem, goal) for goal in successors[pairs == pair][:6])
        limit, change = f"min_probability={least:g}", "Lower"
        if 0 < most < kinds[pair]:
            limit, change = f"max_successors={most}", "Raise"
        raise Contradiction(
            f"At {space.describe(pair)}, {kinds[pair]:,} successors were seen ({names}"
            f"{', ...' * int(kinds[pair] > 6)}), which is more than {limit} allows. {change} it."
        )
    calls, least = np.bincount(pairs, counts).astype(float)[pairs], limits.min_probability[pairs]
    for move in np.flatnonzero(_too_rare(counts / calls, calls, least / SLACK, space.n_pairs))[:1]:
        raise Contradiction(
            f"At {space.describe(pairs[move])}, {_goal(problem, successors[move])} followed in "
            f"{counts[move]:,} of {calls[move]:,.0f} calls, so it is rarer than "
            f"min_probability={least[move]:g}. Lower that to the least chance of any successor."
        )


def not_deterministic(
    problem: Problem, pair: int, outcomes: Sequence[tuple[float, ...]]
) -> Contradiction:
    """The refusal of two outcomes, each a successor and a reward, or of one pooled cell."""
    seen = " and ".join(f"{_goal(problem, int(o[0]))} with reward {o[1]!r}" for o in outcomes)
    what = f"both {seen} can follow" if len(outcomes) > 1 else "the reward varies"
    if problem.duration_range and len({outcome[:2] for outcome in outcomes}) == 1:
        what = "the reward or the duration varies"
    return Contradiction(
        f"At {problem.space.describe(pair)}, {what}, so the step is not deterministic. Leave "
        "deterministic out there. If only the reward is random, declare max_successors=1."
    )


def _too_rare(shares: Floats, calls: Floats, least: Floats, n_pairs: int) -> Bools:
    """Lemma 1 for each successor's indicator. A true declaration allows 1 / `least` of them."""
    from scipy.special import rel_entr

    with np.errstate(divide="ignore"):
        nats = np.log(n_pairs / FALSE_ALARMS) - np.log(least) + np.log(np.pi * (calls + 1)) / 2
    divergence = rel_entr(shares, least) + rel_entr(1 - shares, 1 - least)
    return (shares < least) & (calls * divergence > nats)


def _goal(problem: Problem, successor: int) -> str:
    space = problem.space
    if space.end < successor < space.nowhere:
        return f"termination in state {space.states[successor - space.end - 1]!r}"
    return "termination" if successor >= space.end else f"state {space.states[successor]!r}"
