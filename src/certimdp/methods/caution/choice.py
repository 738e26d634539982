"""The best policy for the returns of an `Outlook`, under each kind of proof."""

from collections.abc import Callable, Sequence
from functools import singledispatch

import numpy as np

from certimdp.certificate.form import Form
from certimdp.certificate.horizon.proof import HorizonProof
from certimdp.certificate.horizon.schedules import expected, horizon_of
from certimdp.certificate.policies import plug_in
from certimdp.certificate.proof import Proof
from certimdp.certificate.stationary import StationaryProof
from certimdp.certificate.total.proof import TotalProof
from certimdp.methods.caution.likeness import Likeness
from certimdp.methods.caution.outlook import Outlook, unevenness
from certimdp.methods.task import Task
from certimdp.model.arrays import Bools, Floats, row_argmax, row_sums
from certimdp.model.space import Space
from certimdp.samples.samples import Samples

MOST_PAIRS = 200_000
MANY_PAIRS = 1_000  # Past this, the layout that fits best the first time is kept.
UNEVEN = 0.5  # The unevenness of the calls from which caution pays.
SWEEPS = 10, 40, 60  # Of value iteration. The outlook is fitted anew before all but the first run.

Correction = Callable[[Outlook, Floats], Floats]
"""From the returns of the frequencies to those to go by."""


def recommended(task: Task, likely: Proof, space: Space) -> Proof:
    """The proof for a policy that does not chase luck, unless the `likely` one meets the task."""
    aimed = task.epsilon is not None or task.precision is not None
    if aimed and task.certifies((usual := likely.or_safer(task.epsilon)).certificate):
        return usual
    chosen = cautious(likely, space) if _uneven(likely.form) else likely
    if chosen.loss_bound == np.inf > likely.loss_bound:
        chosen = likely
    return usual if aimed and chosen is likely else chosen.or_safer(task.epsilon)


def at_the_end(task: Task, samples: Samples, usual: Proof) -> Proof:
    """`usual`, or once the budget is spent, a cautious policy that proves about as much.

    Only an environment needs it. A simulator's calls have gone to whichever pairs looked lucky.
    """
    spent = task.budget is not None and samples.calls + 1 >= task.budget  # A clock leaves one call.
    wanted = spent and samples.problem.travels and not task.policy and _uneven(usual.form)
    if not wanted or task.certifies(usual.certificate):
        return usual
    chosen = cautious(usual, samples.space)
    return chosen if chosen.loss_bound <= 1.05 * usual.loss_bound else usual


def _uneven(form: Form) -> bool:
    """Where all pairs are known about equally well, luck favours none, and caution is a bias."""
    return len(form.calls) <= MOST_PAIRS and unevenness(form) > UNEVEN


@singledispatch
def cautious(likely: Proof, space: Space) -> Proof:
    """By default nothing changes. Under shocks, for one, all pairs share their samples."""
    return likely


@cautious.register
def _stationary(likely: StationaryProof, space: Space) -> Proof:
    """A look ahead gives each pair a bonus, and the exact solver does the rest."""
    form, total = likely.form, isinstance(likely, TotalProof)
    correct = _within_states if total else Outlook.returns
    values, outlook = _look_ahead(form, space, np.zeros(form.n_states), SWEEPS, correct)
    if outlook is None:
        return likely
    plain = expected(form)(values)
    # The solvers send an unseen pair to the end, along the leak to the first state, or nowhere.
    rest = values[-1] if total else values[0] if form.objective.LEAK else values[form.state_of]
    bonus = correct(outlook, plain) - np.where(form.unseen, form.gamma * rest, plain)
    bonus -= _untried(form) * 10 * (1 + np.ptp(values) + np.ptp(likely.policy.values))
    pairs = plug_in(form, bonus=bonus, guess=values).pairs
    same = np.array_equal(pairs, likely.policy.pairs)
    return likely if same else likely.evidence.about(pairs[: form.n_listed])


@cautious.register
def _horizon(likely: HorizonProof, space: Space) -> Proof:
    """One outlook, fitted part of the way back, serves every step."""
    form, plays = likely.form, likely.plays.copy()
    values, sweeps = horizon_of(form).terminal, [min(n, len(plays) // 4) for n in SWEEPS[:2]]
    if (outlook := _look_ahead(form, space, values, [*sweeps, 0], Outlook.returns)[1]) is None:
        return likely
    returns_on, untried = expected(form), _untried(form)
    for pairs in plays[::-1]:
        returns = np.where(untried, -np.inf, outlook.returns(returns_on(values)))
        pairs[:] = row_argmax(form.offsets, returns)
        values = returns[pairs]
    return HorizonProof(likely.evidence, plays)


def _look_ahead(
    form: Form, space: Space, values: Floats, sweeps: Sequence[int], correct: Correction
) -> tuple[Floats, Outlook | None]:
    layouts = Likeness.layouts(space)
    returns_on, untried, outlook = expected(form), _untried(form), None
    for run, count in enumerate(sweeps):
        fits = {fit: each for each in layouts if run and (fit := Outlook.of(form, each, values))}
        outlook = min(fits, key=lambda fit: fit.misfit, default=None)
        if outlook and space.n_pairs > MANY_PAIRS:
            layouts = [fits[outlook]]
        for _ in range(count):
            returns = correct(outlook, returns_on(values)) if outlook else returns_on(values)
            values = np.maximum.reduceat(np.where(untried, -np.inf, returns), form.offsets[:-1])
    return values, outlook


def _within_states(outlook: Outlook, plain: Floats) -> Floats:
    """With no discount, small cuts would add up along a long and safe path.

    So one return in each state is not lowered at all.
    """
    form, returns = outlook.form, outlook.returns(plain)
    cuts = (plain - returns).clip(0)
    least = np.minimum.reduceat(np.where(form.unseen, cuts.max(), cuts), form.offsets[:-1])
    return np.where(form.unseen, returns, plain - cuts + least[form.state_of])


def _untried(form: Form) -> Bools:
    """The pairs with no sample, in states that have a pair with one, or one that needs none."""
    return form.unseen & (row_sums(form.offsets, 1 - form.unseen) > 0)[form.state_of]
