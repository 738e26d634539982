"""The one check of outcomes against what the user declared, however they arrive."""

import numpy as np

from certimdp.model.arrays import Bools, Floats, Ints, entries_of, row_sums, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Knowledge, Problem
from certimdp.model.rule import NOT_OUTCOMES, first_value

ROUNDING = 8 * np.finfo(float).eps


class Contradiction(CertimdpError):
    """An outcome that the declarations rule out. `index` is its position among those checked."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


def checked_rewards(problem: Problem, pairs: Ints, successors: Ints, rewards: Floats) -> Floats:
    """Return the rewards, or raise a `Contradiction` for an outcome that is declared impossible.

    A reward that misses its range by float64 rounding alone is moved onto the range.
    """
    space, knowledge, (low, high) = problem.space, problem.knowledge, problem.reward_range
    if not len(rewards):
        return rewards
    if problem.rule is not None:
        if successors.min() < first_value(space):
            raise Contradiction(NOT_OUTCOMES)
        return rewards

    landings = successors
    if problem.episodic and knowledge is not None:
        successors = np.minimum(successors, space.end)

    def refuse(wrong: Bools, complaint: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            successor = successors[at]
            goal = "termination" if successor >= space.end else f"state {space.states[successor]!r}"
            detail = complaint.format(reward=float(rewards[at]), goal=goal)
            raise Contradiction(f"At {space.describe(pairs[at])}, {detail}", at)

    if not problem.episodic and successors.max() >= space.end:
        refuse(successors >= space.end, "the episode ended. Declare the problem episodic.")
    slack = ROUNDING * max(abs(low), abs(high))
    if not (low <= rewards.min() and rewards.max() <= high):
        refuse(np.isnan(rewards), "the reward is NaN. Every reward must be a number.")
        refuse(
            (rewards < low - slack) | (rewards > high + slack),
            f"the reward {{reward!r}} is outside the reward range ({low!r}, {high!r}). "
            "Widen reward_range to hold every reward that can occur.",
        )
        rewards = rewards.clip(low, high)
    if knowledge is None:
        return rewards
    lows, highs, allowed = _ranges(knowledge, pairs, successors)
    if not allowed.all():
        remedy, first = "Correct the declaration.", landings[allowed.argmin()]
        if first >= space.end:
            remedy = "List a termination as None" + (
                ", not as the state in which it lands."
                if space.end < first < space.nowhere
                else "."
            )
        refuse(~allowed, f"{{goal}} followed, which is not a declared successor. {remedy}")
    if (wrong := (rewards < lows - slack) | (rewards > highs + slack)).any():
        least, most = float(lows[wrong][0]), float(highs[wrong][0])
        declared = repr(least) if least == most else f"from {least!r} to {most!r}"
        refuse(
            wrong,
            f"the reward on the way to {{goal}} is {{reward!r}}, but was declared to be {declared}."
            " Correct the declaration.",
        )
    refuse(
        _off_known_rows(knowledge, pairs, successors, rewards, slack),
        "{goal} with reward {reward!r} is not among its known outcomes. Correct the declaration.",
    )
    return rewards.clip(lows, highs)


def _ranges(knowledge: Knowledge, pairs: Ints, successors: Ints) -> tuple[Floats, Floats, Bools]:
    """Each outcome's declared reward range, and whether its successor is allowed."""
    support = knowledge.support
    lows, highs = knowledge.low[pairs], knowledge.high[pairs]
    at, stop = support.indptr[pairs], support.indptr[pairs + 1]
    free, last = at == stop, len(support.successors) - 1
    if free.all():
        return lows, highs, free
    step = 1 << int((stop - at).max()).bit_length()
    while step := step >> 1:  # A binary search in every sorted row at once.
        ahead = at + step
        at = np.where(
            (ahead < stop) & (support.successors[np.minimum(ahead, last)] <= successors), ahead, at
        )
    at = np.minimum(at, last)
    allowed = free | (support.successors[at] == successors)
    return np.where(free, lows, support.low[at]), np.where(free, highs, support.high[at]), allowed


def _off_known_rows(
    knowledge: Knowledge, pairs: Ints, successors: Ints, rewards: Floats, slack: float
) -> Bools:
    rows = knowledge.exact
    wrong = rows.indptr[pairs] < rows.indptr[pairs + 1]
    if rows.rewards is None or not wrong.any():
        return np.zeros(len(pairs), bool)
    known = np.flatnonzero(wrong)
    longest = int((rows.indptr[pairs[known] + 1] - rows.indptr[pairs[known]]).max())
    for chunk in np.array_split(known, 1 + len(known) * longest // 2**22):
        starts, entries = entries_of(rows.indptr, pairs[chunk])
        seen = chunk[rows_of(starts)]
        same = rows.successors[entries] == successors[seen]
        same &= abs(rows.rewards[entries] - rewards[seen]) <= slack
        wrong[chunk] = row_sums(starts, same.astype(np.int64)) == 0
    return wrong
