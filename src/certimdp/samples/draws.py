"""The draws of a shock: between a tally, and a table of counts by key and value."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.model.rule import NOT_OUTCOMES, Rule, first_value
from certimdp.samples.batches import Owed
from certimdp.samples.tally import Tally


def rule_of(problem: Problem) -> Rule:
    if problem.rule is None:
        raise CertimdpError(NOT_OUTCOMES)
    return problem.rule


def draws_in(problem: Problem, cells: Tally) -> Ints:
    """How often each value was drawn, in a row per key."""
    rule = rule_of(problem)
    draws = np.zeros((rule.n_keys, len(rule.values)), np.int64)
    places = rule.key_of[cells.pairs], cells.successors - first_value(problem.space)
    np.add.at(draws, places, cells.counts)
    return draws


def tally_of(problem: Problem, draws: Ints) -> Tally:
    """The inverse of `draws_in`."""
    keys, values = draws.nonzero()
    pairs, successors = rule_of(problem).first_pairs[keys], first_value(problem.space) + values
    return Tally.of(pairs, successors, np.zeros(len(keys)), draws[keys, values])


def frequencies(draws: Ints) -> Floats:
    """Each key's share of each value. They are equal where it has no draw."""
    weights = draws + ~draws.any(axis=1, keepdims=True)
    return weights / weights.sum(axis=1, keepdims=True)


def content_name(problem: Problem, draws: Ints) -> str:
    """A name for a history that depends on neither the order of its draws nor that of labels."""
    rule = rule_of(problem)
    cells = zip(*(numbers.tolist() for numbers in draws.nonzero()), strict=True)
    lines = sorted(f"{rule.describe(j)} {rule.values[w]} {draws[j, w]}" for j, w in cells)
    return f"history {blake2b(ascii(lines).encode(), digest_size=8).hexdigest()}"


def rematched(
    old: Problem, new: Problem, cells: Tally, owed: Owed | None
) -> tuple[Tally, Owed | None]:
    """Draws matched by key and value to another problem, whose rule may be another."""
    before, after = rule_of(old), rule_of(new)
    if before.draws_alike(after) and old.space.end == new.space.end:
        return cells, owed
    if bool(before.keys) != bool(after.keys):
        raise CertimdpError("The samples are of another problem: only one has depends_on.")

    def renumbered(keys: Ints) -> Ints:
        found = [after.key(before.keys[key]) if after.keys else 0 for key in keys.tolist()]
        return np.array(found, np.int64)

    seen, draws = draws_in(old, cells), np.zeros((after.n_keys, len(after.values)), np.int64)
    keys, values = seen.nonzero()
    numbers = after.numbers([before.values[value] for value in values.tolist()])
    for value in values[numbers < 0][:1].tolist():
        raise CertimdpError(f"The samples hold the shock {after.unlisted(before.values[value])}")
    draws[renumbered(keys), numbers] = seen[keys, values]
    if owed:
        pairs = after.first_pairs[renumbered(before.key_of[owed.batches.pairs])]
        owed = Owed(owed.key, replace(owed.batches, pairs=pairs))
    return tally_of(new, draws), owed
