"""The proof `horizon-gain-1`: docs/proofs/improvement-horizon.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from certimdp.checker.balls import slack
from certimdp.checker.bounds import require
from certimdp.checker.horizon import most, standard
from certimdp.checker.improvement.question import Gap, Question, chances_of
from certimdp.model.arrays import Floats
from certimdp.model.criteria import FiniteHorizon
from certimdp.model.errors import CertimdpError

MAX_ENTRIES = 10**7


def recompute(question: Question, witness: Any) -> Gap:
    """Every bound is a pair of ceilings: on minus a number, and on the number."""
    samples, criterion, delta, _, *policies = question
    assert isinstance(criterion, FiniteHorizon)
    form, terminal, (true, _) = standard(samples, criterion, delta, witness)
    gamma, steps, size = criterion.discount, range(criterion.steps)[::-1], form.n_states
    chances = np.array([[chances_of(form, each, step) for step in steps] for each in policies])
    used = chances.sum(axis=(0, 1)) > 0
    require(witness, {"window": ("int64", ())})
    if not 0 <= (kept := int(witness.window) * size) <= MAX_ENTRIES / used.sum():
        raise CertimdpError("The witness `window` is negative, or too long to check.")
    cells, chances = true.centre, chances[..., used]
    centres = csr_array((cells["weight"], (cells["pair"], cells["successor"])), (len(used), size))
    centres, places = centres[used], (form.state_of[used], np.arange(used.sum()))

    def returns(values: Floats) -> Floats:
        sides = zip((-1, 1), gamma * values.T, strict=True)
        return np.transpose([most(form, true, side, sign, used)[used] for sign, side in sides])

    def brackets(rows: Floats) -> Iterator[Floats]:
        values = np.outer(terminal, [-1, 1])
        for row in rows:
            yield (by_pair := returns(values))
            values = csr_array((row, places)) @ by_pair

    def advantages(rows: Floats, bases: Floats) -> Iterator[Floats]:
        """Lemma G1."""
        values, errors = terminal, np.zeros((size, 0))
        for row, base in zip(rows, bases, strict=True):
            if not kept:
                yield np.full((size, 2), np.inf)
                continue
            below, above = returns(np.outer(values, [-1, 1])).T
            means, squares = centres @ errors, centres @ errors**2
            spreads = np.sqrt(np.maximum(squares * (1 + 1e-13) - means**2, 0)).sum(axis=1)
            moved = slack(true.radius[used], spreads**2, true.room(abs(errors).sum(axis=1))[used])
            middle, half = (above - below) / 2, (above + below) / 2 + gamma * moved
            change, own = csr_array((row - base, places)), csr_array((base, places))
            doubt = abs(change) @ half + gamma * abs(change @ means).sum(axis=1)
            yield doubt[:, None] + np.outer(change @ middle, [-1, 1])
            values, errors = own @ middle, gamma * (own @ means)
            newest = own @ half + abs(errors[:, kept - size :]).sum(axis=1)
            errors = np.hstack((np.diag(newest), errors[:, : kept - size]))
            errors -= errors.mean(axis=0)

    ends = np.zeros((size, 2))
    found = *map(brackets, chances), advantages(*chances), advantages(*chances[::-1])
    for mine, theirs, own, other, ahead, behind in zip(*chances, *found, strict=True):
        later = np.transpose(
            [np.minimum(most(form, true, x, 0, used), true.top(x, 0))[used] for x in gamma * ends.T]
        )
        policy, baseline, shared = (
            csr_array((row, places)) for row in (mine, theirs, np.minimum(mine, theirs))
        )
        ends = np.fmin.reduce(
            [
                policy @ own + baseline @ other[:, ::-1],
                (policy - shared) @ own + (baseline - shared) @ other[:, ::-1] + shared @ later,
                policy @ later + ahead,
                baseline @ later + behind[:, ::-1],
            ]
        )
    return Gap(ends[: form.n_listed] * [-1, 1] * form.width)
