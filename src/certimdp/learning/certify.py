"""A certificate from samples alone."""

from dataclasses import replace
from typing import Any

from certimdp.certificate.prove import evidence_of
from certimdp.learning.hints.more_data import more_data
from certimdp.learning.hints.trials import hints
from certimdp.learning.unlisted import (
    as_read,
    begun,
    distrusted,
    falling_back,
    typed_like,
    unlisted_result,
)
from certimdp.methods.answer import answer
from certimdp.methods.caution.choice import recommended
from certimdp.methods.stalls import in_words
from certimdp.methods.task import Task
from certimdp.model.criteria import Criterion
from certimdp.model.errors import CertimdpError
from certimdp.model.policy import AnyPolicy
from certimdp.results.result import Result, Round, Status
from certimdp.samples.samples import Samples


def certify(
    samples: Samples,
    criterion: Criterion,
    *,
    delta: float = 0.05,
    epsilon: float | None = None,
    precision: float | None = None,
    policy: AnyPolicy | None = None,
    baseline: AnyPolicy | None = None,
    start: Any = None,
    fallback: Any = None,
) -> Result:
    """Bound the loss of `policy`, or of the best policy found, with no simulator call.

    Args:
        samples: From `read_samples`, `Shocks.observe` or an earlier result.
        criterion: `Discounted`, `Average`, `FiniteHorizon`, `Total` or `Reachability`.
        delta: The chance that the bound is wrong.
        epsilon: The loss that would be good enough. It decides `certified`.
        precision: The width that would be good enough: of `improvement` with a baseline, else of
            a given policy's `value_bounds`, else of `best_bounds`. It decides `certified` too.
        policy: A mapping or a function from each state to its action, or to a mapping from actions
            to probabilities. Over a finite horizon it may be a `Schedule`.
        baseline: A policy to compare with, in `improvement`. If no `policy` is given, the one
            returned is proved no worse, unless it is certified to `epsilon`.
        start: A state, or a mapping from states to probabilities, at which to measure the loss.
            By default it is the worst over all states. With a start, a log whose states were not
            declared is not trusted to show them all.
        fallback: Where the states are not listed, the action in one that has no sample, or a
            function of the state. By default it is the state's first action.
    """
    if not isinstance(samples, Samples):
        raise CertimdpError(
            f"certify needs Samples, not a {type(samples).__name__}. "
            "Use read_samples for a log, shocks.observe(history), or result.samples."
        )
    samples = typed_like(as_read(samples), start)
    samples = samples.within(begun(samples.problem, criterion, start))
    targets = {"epsilon": epsilon, "precision": precision}
    task = Task.of(
        samples.problem,
        criterion,
        delta=delta,
        start=start,
        policy=policy,
        baseline=baseline,
        **targets,
    )
    if start is not None and samples.problem.states_from_log:
        samples = distrusted(samples, criterion, start)
    samples = replace(samples, problem=falling_back(samples.problem, fallback, policy, baseline))
    task = task.given(samples)
    task.require_landings(samples)
    if samples.space.unlisted:
        return unlisted_result(task, samples)
    evidence = evidence_of(samples, task.criterion, delta, task.start)
    chosen = None if task.policy else recommended(task, evidence.likely(), samples.space)
    proof = answer(task, evidence, chosen)
    certificate = proof.certificate
    history, aim = (Round.of(task, samples.calls, certificate),), task.aim(certificate)
    if task.certifies(certificate):
        message = f"{aim.name.capitalize()} is reached."
        return Result(task, samples, certificate, Status.CERTIFIED, message, history)
    message = more_data(samples)
    if obstacle := proof.obstacle(aim.target or 1e-6 * min(aim.bound, 1), None):
        message += f" {in_words(obstacle, proof, samples)}"
    if policy is not None:
        message += " No sample can take the bound below the policy's true gap to the best."
    message = f"{message} {hints(task, samples, certificate)}".rstrip()
    return Result(task, samples, certificate, Status.FINISHED, message, history)
