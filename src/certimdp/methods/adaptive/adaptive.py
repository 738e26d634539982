"""The default method: plan the cheapest proof on the counts so far, and go part of the way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certimdp.certificate.proof import Evidence, Proof
from certimdp.certificate.prove import evidence_of
from certimdp.methods.adaptive.allocation import Allocation, Planner, Plans, cheapest_plan
from certimdp.methods.adaptive.interval_stages import committed_policy, next_blocks
from certimdp.methods.adaptive.notes import Notes
from certimdp.methods.adaptive.planners import planners_of
from certimdp.methods.adaptive.rivals import hurried, with_rivals
from certimdp.methods.adaptive.small_budget import for_a_good_policy
from certimdp.methods.adaptive.stages import Stages
from certimdp.methods.answer import answer
from certimdp.methods.caution.choice import at_the_end
from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.stalls import Stall
from certimdp.methods.subject import Subject, gain_first, subject_of
from certimdp.methods.task import Aim, Task
from certimdp.methods.travel.wants import by_pressure
from certimdp.methods.trend import Trend
from certimdp.methods.unlisted.pressure import of_a_task
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average
from certimdp.samples.samples import Samples
from certimdp.samples.stage import Stage

FIRST_CALLS = 4  # At each pair, before any plan.
LEAST_GROWTH = 0.02  # A round that would add less goes the whole way to the plan.
SATED = 0.5  # A plan never has fewer calls than were made. Where it has no more, take this part.
HURRY = 1e6  # Pairs times states past which rounds take long, and so are made fewer.


@dataclass(frozen=True)
class Adaptive(Method):
    """Spend calls where they lower the bound most.

    The bound holds however the samples were chosen, so nothing here can make it wrong.
    """

    TRAVELS = TAKES_SHOCKS = FOLLOWS_CLOCK = True

    def forecast_range(self, trend: Trend) -> tuple[float, float]:
        return trend.around_plan()

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        evidence = evidence_of(samples, task.criterion, task.delta, task.start)
        evidence, notes = with_rivals(task, samples, evidence, Notes.of(memory))
        likely = committed_policy(task, evidence, evidence.likely())
        # A safer policy is worth a search near the end, or if a newcomer has raised the bound.
        search = not 2 * (task.epsilon or 0) < likely.loss_bound < 2 * notes.bound
        usual = likely.or_safer(task.epsilon) if search else likely
        proof = answer(task, evidence, at_the_end(task, samples, usual))
        if (subject := subject_of(task, samples, proof, likely)).over:
            return Advice(proof.certificate, None, stall=subject.reason)
        if samples.problem.travels:
            task, subject = _for_the_gain(task, samples, proof, likely, None) or (task, subject)
            return _heading(task, samples, evidence, proof, subject, notes)
        if found := next_blocks(task, samples, evidence, subject):
            extra, forecast, stage = found
        else:
            staging = subject.proof is likely and subject.aim.target and not subject.aim.on_values
            stages = Stages.of(evidence, samples, task.budget, notes.plans) if staging else None
            extra, forecast, notes, stage = next_calls(*subject, task.budget, notes, stages)
            if staging and (turned := _for_the_gain(task, samples, proof, likely, forecast)):
                extra, stage = next_calls(*turned[1], task.budget, Notes())[0], None
        request, memory = _whole(extra, samples), replace(notes, bound=proof.loss_bound).memory()
        return Advice(proof.certificate, request, forecast, memory, subject.reason, stage=stage)


def _for_the_gain(
    task: Task, samples: Samples, proof: Proof, likely: Proof, forecast: float | None
) -> tuple[Task, Subject] | None:
    """The task without its epsilon, and its subject, if the gain over the baseline comes first."""
    if (rival := getattr(proof, "rival", None)) is None:
        return None
    if not gain_first(task, samples.calls, forecast, proof.certificate, rival.certificate):
        return None
    subject = subject_of(task := replace(task, epsilon=None), samples, proof, likely)
    return None if subject.over or subject.stall else (task, subject)


def suggest(task: Task, samples: Samples, proof: Proof) -> dict[tuple[Any, Any], int]:
    """The calls that `Adaptive` would make next, most first."""
    if task.baseline or (task.policy and (task.precision or task.policy.weights is not None)):
        evidence = evidence_of(samples, task.criterion, task.delta, task.start)
        subject = subject_of(task, samples, answer(task, evidence), evidence.likely())
    else:
        aim = replace(task, policy=None).aim(proof.certificate)
        subject = Subject.of(task, samples, proof, aim)
    if subject.over:
        return {}
    proof, aim, stall = subject
    # No sample takes the bound below the policy's loss, so aim between the two if need be.
    if not (aim.target or 0) > 1.1 * (seeming := proof.seeming_loss):
        aim = replace(aim, target=(seeming + _finite(aim.bound, proof)) / 2)
    request = _whole(next_calls(proof, aim, stall, None, Notes())[0], samples)
    order = np.argsort(-request, kind="stable")[: np.count_nonzero(request)]
    return {samples.space.labels(pair): int(request[pair]) for pair in order}


def next_calls(
    proof: Proof,
    aim: Aim,
    stall: Stall | None,
    limit: int | None,
    notes: Notes,
    stages: Stages | None = None,
) -> tuple[Floats, float | None, Notes, Stage | None]:
    """More calls for each pair, the forecast of all calls, the new notes and any new stage."""
    form = proof.form
    calls, sampled = form.calls.astype(float), ~form.known
    budget, spent = limit or np.inf, calls.sum()
    first = np.minimum(np.clip(budget / (4 * sampled.sum()), 1, FIRST_CALLS) // 1, form.closes_at)
    if (sampled & (calls < first)).any():
        return np.maximum(first - calls, 0) * sampled, None, notes, None
    if stall and stall.calls is not None:
        extra = (stall.calls - calls).clip(0, calls) + LEAST_GROWTH * calls * sampled
        return extra, None, notes, None
    misses, target = notes.misses, aim.target or notes.aim or _finite(aim.bound, proof) / 2
    planners = planners_of(proof, aim.on_values) | (stages.planners if stages else {})
    (plan, plans), stage = _plan(proof, hurried(planners, proof, notes), aim, target, notes), None
    plan = stages.preferred(plan, plans) if stages else plan
    if aim.target is None:  # Aim for the bound that the budget can buy.
        target *= np.clip(plan.cost / budget, 0.1, 10) ** 0.5

    if aim.target is None or plan.cost > 1.5 * budget:
        total = min(spent * (1.4 if spent > budget / 30 else 2.5), budget)
        extra = np.maximum(for_a_good_policy(proof, total, plan.calls) - calls, 0) * sampled
        extra *= max(total - spent, 1) / (extra.sum() + 1e-300)
    else:
        extra = _toward(plan.calls, calls, hurry=len(calls) * form.n_states > HURRY)
        if extra.sum() < LEAST_GROWTH * spent:  # However wrong the plan, the run goes on.
            extra += (calls + calls.mean() / 4) * sampled * min(1.4**misses / 400, 1)
            misses += 1
        if stages:
            extra, plans, stage = stages.following(plan, plans, extra)
    forecast = plan.cost if aim.target else None
    return extra, forecast, replace(notes, aim=target, misses=misses, plans=plans), stage


def _heading(
    task: Task, samples: Samples, evidence: Evidence, answer: Proof, subject: Subject, notes: Notes
) -> Advice:
    """For an environment: the whole plan. A journey decides how far a round goes."""
    (proof, aim, stall), space = subject, samples.space
    form, target = proof.form, aim.target or _finite(aim.bound, proof) / 2
    plans: Plans = {}
    few = (form.calls < FIRST_CALLS) & ~form.known
    if few.any() and not isinstance(task.criterion, Average):
        parts = of_a_task(task, evidence, answer, space)
        wanted = by_pressure(np.sum([part for part, _ in parts], axis=0), task, samples, aim)
    else:
        plan, plans = _plan(proof, planners_of(proof, aim.on_values), aim, target, notes)
        wanted = np.where(plan.calls > 1.001 * form.calls, plan.calls, SATED * form.calls)
        wanted = np.where(form.known, 0, np.where(few, wanted.max(), wanted))[: space.n_pairs]
    if stall and stall.calls is not None:
        wanted = np.maximum(wanted, stall.calls[: space.n_pairs])
    memory = Notes(answer.loss_bound, target, 0, plans).memory()
    request = np.ones(space.n_pairs, np.int64)
    return Advice(answer.certificate, request, None, memory, subject.reason, wanted=wanted)


def _finite(bound: float, proof: Proof) -> float:
    """A bound to improve on, even while there is none."""
    return bound if bound < np.inf else 100 * proof.form.objective.width


def _plan(
    proof: Proof, planners: dict[str, Planner], aim: Aim, target: float, notes: Notes
) -> tuple[Allocation, Plans]:
    """The best plan for `target`, and a little less for each miss; and all the plans."""
    form = proof.form
    calls, loss = form.calls.astype(float), target * 0.98**notes.misses / form.objective.width
    spent = calls.sum()
    plan, plans = cheapest_plan(planners, loss, notes.plans)
    # Samples from elsewhere have had no earlier rounds in which the plan could settle.
    if not notes.aim and calls.mean() > 4 * FIRST_CALLS:
        for _ in range(8):
            cost, (plan, plans) = plan.cost, cheapest_plan(planners, loss, plans)
            if abs(plan.cost - cost) < 0.05 * cost and plan.cost > spent * (1 + LEAST_GROWTH):
                break
    # Scaling all calls up would reach the aim too. A plan that costs far more has gone astray.
    scaled = max(aim.bound / target, 1) ** 2
    telling = aim.bound < 0.1 * form.objective.span * form.objective.width
    if telling and not plan.cost < 30 * scaled * spent:
        return replace(plan, calls=scaled * calls, cost=scaled * spent), {}
    return plan, plans


def _toward(planned: Floats, calls: Floats, hurry: bool) -> Floats:
    """Each pair goes part of the way in the logarithm, since the plan rests on noisy gaps."""
    ratio = (planned / np.maximum(calls, 1)).clip(1)
    most = np.where(ratio > (30 if hurry else 1e4), 4, 2)
    extra = calls * (np.minimum(ratio ** (0.7 if hurry else 0.5), most) - 1)
    nearly_there = extra.sum() < (0.1 if hurry else LEAST_GROWTH) * calls.sum()
    return calls * (np.minimum(ratio, 2) - 1) if nearly_there else extra


def _whole(extra: Floats, samples: Samples) -> Ints:
    """Whole calls with nearly the same sum."""
    extra = extra[: samples.space.n_pairs]
    whole = np.floor(extra)
    rounded_up = np.diff(np.ceil(np.cumsum(extra - whole)), prepend=0)
    return (whole + rounded_up).astype(np.int64)
