"""What the next calls are for: the loss of the likely policy, of a given one, or an interval."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from certimdp.certificate.certificate import Certificate, at_start
from certimdp.certificate.improvement.comparison import Comparison, MixedProof
from certimdp.certificate.proof import Proof
from certimdp.methods.focus import Focus
from certimdp.methods.loops import width_at_the_limit
from certimdp.methods.stalls import Stall, stall_of
from certimdp.methods.task import Aim, Task
from certimdp.samples.samples import Samples

NEAR = 0.7  # Of epsilon. A policy that seems to lose more may fail, which is worth proving too.
EARLY = 0.3  # The part of the budget, or of the way to the precision, that looks for a policy.
SMALL = 0.2  # Of the precision. With a smaller gain, show instead that there is no large one.
PATIENT = 0.15  # The part of the budget that goes to epsilon, whatever the forecast.
TOO_POOR = (
    "The policy is proved to lose about {:.3g} or more, so no sample can certify it to epsilon. "
    "Raise epsilon, or leave out the policy to have a better one found."
)


class Subject(NamedTuple):
    """The proof to plan for, its aim, and what stands in the way."""

    proof: Proof
    aim: Aim
    stall: Stall | None = None

    @classmethod
    def of(cls, task: Task, samples: Samples, proof: Proof, aim: Aim) -> Self:
        if isinstance(proof, Focus):
            proof = replace(proof, limit=partial(width_at_the_limit, task, samples))
        return cls(proof, aim, None if aim.met else stall_of(task, samples, proof, aim))

    @property
    def over(self) -> bool:
        """Whether the run ends here."""
        return self.aim.met if self.stall is None else self.stall.calls is None

    @property
    def reason(self) -> str | None:
        return self.stall.reason if self.stall else None


def subject_of(task: Task, samples: Samples, answer: Proof, likely: Proof) -> Subject:
    """`answer` is the proof that the task has now, and `likely` that of the likely best policy."""
    aim, rival = task.aim(answer.certificate), getattr(answer, "rival", None)
    members = (answer.own, answer.other) if isinstance(answer, Comparison) else (answer,)
    if rival is not None and (task.epsilon is None or task.aim(rival.certificate).on_values):
        proof, aim = _to_improve(task, samples.calls, answer, rival, aim)
    elif aim.met or (task.policy is None and aim.on_values):
        proof = likely
    elif task.policy is None:
        proof, aim = likely, replace(aim, bound=likely.loss_bound)
    elif aim.on_values:
        proof = Focus(members, aim.bound, task.start)
    elif (least := least_loss(task, answer.certificate, likely.certificate)) > 0.99 * (
        aim.target or 0
    ):
        return Subject(likely, aim, Stall(TOO_POOR.format(least)))
    else:
        proof, aim = _to_certify(task, members[0], likely, aim)
    return Subject.of(task, samples, proof, aim)


def gain_first(
    task: Task, calls: int, forecast: float | None, kept: Certificate, rival: Certificate
) -> bool:
    """Whether to leave epsilon for now, and prove a gain over the baseline.

    A run that falls short of epsilon returns the likely best policy, that of `rival`, only as far
    as its gain is proved. The calls for epsilon pass over a poor baseline, and so never prove it.
    """
    if not (task.epsilon and task.budget and kept.improvement and rival.improvement):
        return False
    ratio = min(rival.loss_bound / task.epsilon, 1e9)
    short = calls >= PATIENT * task.budget and (forecast or calls * ratio**2) > task.budget
    return short and rival.improvement.high > max(2 * kept.improvement.low, 2 * task.epsilon)


def _to_improve(
    task: Task, calls: int, answer: Proof, rival: Comparison, aim: Aim
) -> tuple[Proof, Aim]:
    """A small change that is known well does not end the search for a large one."""
    width, target = task.width(rival.certificate), task.precision or 0
    if aim.met and (width <= target or 0 < target >= answer.loss_bound):
        return rival.own, aim
    if width > target and rival.improvement.bounds.any():
        early = width * EARLY > target and calls < EARLY * (task.budget or np.inf)
        focus = Focus((rival.own, rival.other), width, task.start, rival.own if early else None)
        return focus, Aim(task.precision, width, on_values=True)
    if task.precision is None or task.width(answer.certificate) <= target:
        return rival.own, Aim(task.epsilon, rival.loss_bound)
    if (gain := (rival.improvement.low + rival.improvement.high) / 2) > SMALL * target:
        focus = Focus((rival.own, rival.other), width, task.start)
        if width > 1.8 * gain:  # A little more would prove the change.
            return focus, Aim(1.8 * gain, width, on_values=True)
    return _to_certify(task, rival.other, rival.own, Aim(target, answer.loss_bound))


def _to_certify(task: Task, own: Proof, likely: Proof, aim: Aim) -> tuple[Proof, Aim]:
    """To bound the loss of `own`, or else to show that it is too large."""
    if not isinstance(own, MixedProof) and own.seeming_loss < NEAR * (aim.target or 0):
        return own, aim
    best = np.asarray(likely.certificate.best_bounds)
    widths = np.diff(own.certificate.value_bounds) + np.diff(best)
    if not 0 < (width := float(at_start(widths[:, 0], task.start)) / 2) < np.inf:
        return likely, aim
    return Focus((own,), width, task.start, optimum=likely), Aim(width / 1.5, width, True)


def least_loss(task: Task, certificate: Certificate, rival: Certificate) -> float:
    own, best = certificate.value_bounds, rival.value_bounds
    with np.errstate(invalid="ignore"):
        gaps = own[:, 0] - best[:, 1] if task.criterion.minimize else best[:, 0] - own[:, 1]
    gaps = np.where(gaps > 0, gaps, 0)
    return float(gaps.max() if task.start is None else -at_start(-gaps, task.start))
