"""More declarations for a problem that may have some already. All of them are taken to be true."""

from dataclasses import fields, replace
from typing import Any, Unpack

import numpy as np

from certimdp.model.arrays import Bools, Ints, entries_of, indptr_of, rows_of
from certimdp.model.building.growth import redeclared
from certimdp.model.contradictions import checked_rewards
from certimdp.model.declarations import Declarations, declare
from certimdp.model.errors import CertimdpError
from certimdp.model.limits import Limits
from certimdp.model.outcomes import Outcomes
from certimdp.model.problem import Knowledge, Problem, Support


def with_declarations(problem: Problem, **given: Unpack[Declarations]) -> Problem:
    """`problem`, with only the outcomes that its own declarations and the `given` both allow."""
    if problem.space.unlisted and problem.listed:
        return redeclared(problem, given)
    reward_range = problem.reward_range if problem.rewarded else None
    given["duration_range"] = problem.duration_range
    new = declare(problem.space, reward_range, problem.episodic, **given).knowledge
    if new is None:
        return problem
    if problem.rule is not None:
        raise CertimdpError("The rule of Shocks says what can happen. Declare nothing beside it.")
    if (old := problem.knowledge) is None:
        return replace(problem, knowledge=new)
    for one, other in (old, new), (new, old):
        rows, under = one.exact, replace(problem, knowledge=other)
        assert rows.rewards is not None
        checked_rewards(under, rows_of(rows.indptr), rows.successors, rows.rewards)
    low, high = np.maximum(old.low, new.low), np.minimum(old.high, new.high)
    _refuse(problem, np.flatnonzero(low > high), "rewards")
    support, exact = _common_support(problem, old, new), _all_rows(problem, old.exact, new.exact)
    statements = tuple(dict.fromkeys(old.statements + new.statements))
    limits = _tightest(old.limits, new.limits, np.diff(exact.indptr) == 0)
    return replace(problem, knowledge=Knowledge(low, high, support, exact, statements, limits))


def _refuse(problem: Problem, pairs: Ints, what: str) -> None:
    if len(pairs):
        raise CertimdpError(
            f"At {problem.space.describe(pairs[0])}, the declared {what} contradict those that the "
            "problem had already. Correct one of them."
        )


def _common_support(problem: Problem, *both: Knowledge) -> Support:
    width, size = problem.space.end + 1, problem.space.n_pairs
    keys = [rows_of(each.support.indptr) * width + each.support.successors for each in both]
    every = np.union1d(*keys)
    pairs, allowed = every // width, np.ones(len(every), bool)
    low, high = np.full(len(every), -np.inf), np.full(len(every), np.inf)
    for each, own in zip(both, keys, strict=True):
        least, most, at = each.low[pairs], each.high[pairs], np.searchsorted(every, own)
        least[at], most[at] = each.support.low, each.support.high
        low, high = np.maximum(low, least), np.minimum(high, most)
        allowed &= np.isin(every, own) | (np.diff(each.support.indptr) == 0)[pairs]
    _refuse(problem, np.setdiff1d(pairs, pairs[allowed]), "successors")
    _refuse(problem, pairs[allowed & (low > high)], "rewards")
    columns = every % width, low, high
    return Support(indptr_of(pairs[allowed], size), *(column[allowed] for column in columns))


def _all_rows(problem: Problem, old: Outcomes, new: Outcomes) -> Outcomes:
    """The rows of both, provided that they agree where both have some."""
    size, lengths = problem.space.n_pairs, np.diff(old.indptr)
    twice = np.flatnonzero(lengths * np.diff(new.indptr))
    _refuse(problem, twice[lengths[twice] != np.diff(new.indptr)[twice]], "known rows")
    mine, theirs = (entries_of(rows.indptr, twice)[1] for rows in (old, new))
    differ = ~np.isclose(old.probabilities[mine], new.probabilities[theirs], 1e-6, 0)
    _refuse(problem, rows_of(old.indptr)[mine[differ]], "known rows")
    owners = np.r_[rows_of(old.indptr), rows_of(new.indptr)]
    kept = np.delete(np.arange(len(owners)), len(old.successors) + theirs)
    columns: list[Any] = [
        None if any(part is None for part in parts) else np.concatenate(parts)
        for parts in ([getattr(rows, f.name) for rows in (old, new)] for f in fields(old)[1:])
    ]
    indptr = indptr_of(owners[kept], size)
    return Outcomes(indptr, *columns).select(indptr, kept[np.argsort(owners[kept], kind="stable")])


def _tightest(old: Limits | None, new: Limits | None, sampled: Bools) -> Limits | None:
    if (old := old or new) is None:
        return None
    new = new or old
    most = np.sort([old.max_successors, new.max_successors], axis=0)
    return Limits(
        np.maximum(old.min_probability, new.min_probability) * sampled,
        np.where(most[0] > 0, most[0], most[1]) * sampled,
        (old.deterministic | new.deterministic) & sampled,
    )
