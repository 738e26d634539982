"""The bound again under each guess, so that only those that help are named."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np

from certimdp.certificate.certificate import Certificate, at_start
from certimdp.certificate.improvement.comparison import proof_about
from certimdp.certificate.prove import evidence_of
from certimdp.learning.hints.guesses import (
    NO_OTHER_STATE,
    Guess,
    unseen_outcomes,
    unseen_pairs,
    unseen_rewards,
)
from certimdp.methods.answer import answer
from certimdp.methods.task import Task
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space
from certimdp.model.strategy import Strategy
from certimdp.samples.samples import Samples

WORTH_SAYING = 0.8  # The most that the bound may still be, as a part of what it is.
COSTLY = 200_000  # Pairs times states past which a proof is slow, so that only pairs are tried.
WARNING = "Declare only what you know from the problem itself: the samples cannot show it."


def hints(task: Task, samples: Samples, certificate: Certificate, unlisted: bool = False) -> str:
    """Sentences that name the declarations which would narrow the bound. Empty if none would.

    `unlisted` says that the certificate allows for more states than `samples` list.
    """
    problem, space, aim = samples.problem, samples.space, task.aim(certificate)
    if problem.rule or space.unlisted or not aim.bound > 0:
        return ""
    policy = certificate.strategy(space.offsets)
    played = policy.used(space.n_pairs) | (task.baseline or policy).used(space.n_pairs)
    guesses, limit = list(unseen_pairs(samples, played)), WORTH_SAYING * aim.bound
    if unlisted:
        guesses.append(NO_OTHER_STATE)
    elif space.n_pairs * space.n_states <= COSTLY:
        guesses += [*unseen_rewards(samples), *unseen_outcomes(samples)]
    elif not aim.on_values and (~played & (samples.counts > 0)).any():
        # Rivals would remain, and the policy's own value may be too uncertain to rule them out.
        width = at_start(np.diff(certificate.value_bounds)[:, 0], task.start)
        if limit < width < np.inf:
            return ""

    @cache
    def bound(*chosen: Guess) -> float:
        return _bound(task, samples, policy, aim.on_values, chosen) if chosen else aim.bound

    if not bound(*guesses) < limit:
        return ""
    groups = [[guess] for guess in sorted(guesses, key=bound)[:2] if bound(guess) < limit]
    if not groups:  # They help only together. Leave out those that the rest can do without.
        for guess in guesses.copy():
            if bound(*(rest := [each for each in guesses if each is not guess])) < limit:
                guesses = rest
        groups = [guesses]
    what = "interval's width" if aim.on_values else "bound"
    sentences = (
        f"If {', and '.join(guess.claim for guess in group)}, declare "
        f"{' and '.join(guess.how for guess in group)}: the {what} would fall to about "
        f"{_roughly(bound(*group), aim.bound)}."
        for group in groups
    )
    return " ".join([*sentences, WARNING])


def _roughly(bound: float, now: float) -> str:
    return "0" if bound < 1e-6 * min(now, 1) else f"{float(f'{bound:.3g}'):g}"


def _moved(strategy: Strategy, old: Space, new: Space) -> Strategy:
    """The same policy, where `new` has the pairs that it plays."""
    if new is old:
        return strategy
    if strategy.weights is None:
        return Strategy(old.pairs_in(new, strategy.pairs.ravel()).reshape(strategy.pairs.shape))
    played, weights = np.flatnonzero(strategy.weights), np.zeros(new.n_pairs)
    weights[old.pairs_in(new, played)] = strategy.weights[played]
    return Strategy.mixing(weights, new.offsets)


def _bound(
    task: Task, samples: Samples, policy: Strategy, on_values: bool, guesses: Sequence[Guess]
) -> float:
    """For the same policy. A guess that contradicts what was declared gives no bound."""
    try:
        problem = reduce(lambda problem, guess: guess.applied(problem), guesses, samples.problem)
        moved = partial(_moved, old=samples.space, new=problem.space)
        evidence = evidence_of(samples.under(problem), task.criterion, task.delta, task.start)
        if not on_values:
            return proof_about(evidence, moved(policy), task.start).loss_bound
        given, baseline = (each and moved(each) for each in (task.policy, task.baseline))
        task = replace(task, policy=given, baseline=baseline)
        chosen = None if given else proof_about(evidence, moved(policy), task.start)
        return task.width(answer(task, evidence, chosen).certificate)
    except CertimdpError:
        return np.inf
