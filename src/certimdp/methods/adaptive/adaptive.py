"""The default method: plan the cheapest proof on the counts so far, and go part of the way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.certificate.prove import Evidence, Proof
from certimdp.methods.adaptive.allocation import Plan, cheapest_plan
from certimdp.methods.adaptive.small_budget import hunch
from certimdp.methods.method import Advice, Memory, Method, Task
from certimdp.methods.stalls import cut_off_calls, stall
from certimdp.model.arrays import Floats, Ints
from certimdp.samples.samples import Samples

FIRST_CALLS = 4  # At each pair, before any plan.
LEAST_GROWTH = 0.02  # A round that would add less goes the whole way to the plan.
HURRY = 1e6  # Pairs times states past which rounds take long, and so are made fewer.


@dataclass(frozen=True)
class Adaptive(Method):
    """Spend calls where they lower the bound most.

    The bound holds however the samples were chosen, so nothing here can make it wrong.
    """

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        likely = Evidence.of(samples, task.criterion, task.delta, task.start).likely()
        # A safer policy is worth a search near the end, or if a newcomer has raised the bound.
        search = not 2 * (task.epsilon or 0) < likely.loss_bound < 2 * memory.get("bound", np.inf)
        proof = likely.or_safer(task.epsilon) if search else likely
        if task.reached(proof.loss_bound):
            return Advice(proof.certificate(), None)
        if reason := stall(task, samples, likely):
            return Advice(proof.certificate(), None, stall=reason)
        extra, forecast, memory = _next_calls(task, likely, memory)
        memory = {**memory, "bound": np.array(proof.loss_bound)}
        return Advice(proof.certificate(), _whole(extra, samples), forecast, memory)


def suggest(task: Task, samples: Samples, certificate: Certificate) -> dict[tuple[Any, Any], int]:
    """The calls that `Adaptive` would make next, most first."""
    evidence = Evidence.of(samples, task.criterion, task.delta, task.start)
    proof = evidence.about(evidence.frame.with_end(certificate.pairs))
    if task.reached(certificate.loss_bound) or stall(task, samples, proof):
        return {}
    # No sample takes the bound below the policy's loss, so aim between the two if need be.
    epsilon, seeming = task.epsilon or 0, proof.seeming_loss
    halfway = (seeming + certificate.loss_bound) / 2
    aim = replace(task, epsilon=epsilon if epsilon > 1.1 * seeming else halfway, budget=None)
    request = _whole(_next_calls(aim, proof, {})[0], samples)
    order = np.argsort(-request, kind="stable")[: np.count_nonzero(request)]
    return {samples.space.labels(pair): int(request[pair]) for pair in order}


def _next_calls(task: Task, proof: Proof, memory: Memory) -> tuple[Floats, float | None, Memory]:
    """More calls for each pair, the forecast of all the calls needed, and the new memory."""
    frame = proof.evidence.frame
    calls, sampled = frame.calls.astype(float), ~frame.known
    budget, spent = task.budget or np.inf, calls.sum()
    first = np.clip(budget / (4 * sampled.sum()), 1, FIRST_CALLS) // 1
    if (calls[sampled] < first).any():
        return np.maximum(first - calls, 0) * sampled, None, memory
    if (cut_off := cut_off_calls(task, proof)).any():
        return (cut_off - calls).clip(0, calls) + LEAST_GROWTH * calls, None, memory

    # `misses` counts the rounds in which the plan was met and the bound was not.
    misses = int(memory.get("misses", 0))
    aim = task.epsilon or float(memory.get("aim", proof.loss_bound / 2))
    plan, plans = _plan(proof, aim, misses, memory)
    if task.epsilon is None:  # Aim for the bound that the budget can buy.
        aim *= np.clip(plan.cost / budget, 0.1, 10) ** 0.5

    if task.epsilon is None or plan.cost > 1.5 * budget:
        total = min(spent * (1.4 if spent > budget / 30 else 2.5), budget)
        extra = np.maximum(hunch(proof, total, plan.calls) - calls, 0) * sampled
        extra *= max(total - spent, 1) / (extra.sum() + 1e-300)
    else:
        extra = _toward(plan.calls, calls, hurry=len(calls) * frame.n_states > HURRY)
        if extra.sum() < LEAST_GROWTH * spent:  # However wrong the plan, the run goes on.
            extra += (calls + calls.mean() / 4) * sampled * min(1.4**misses / 400, 1)
            misses += 1
    memory = {**plans, "misses": np.array(misses), "aim": np.array(aim)}
    return extra, plan.cost if task.epsilon else None, memory


def _plan(proof: Proof, aim: float, misses: int, memory: Memory) -> tuple[Plan, Memory]:
    """A plan for a bound of `aim`, and a little less for each miss, with all plans as memory."""
    frame = proof.evidence.frame
    calls, loss = frame.calls.astype(float), aim * 0.98**misses / frame.units.width
    spent = calls.sum()
    plan, plans = cheapest_plan(proof, loss, memory)
    # Samples from elsewhere have had no earlier rounds in which the plan could settle.
    if "aim" not in memory and calls.mean() > 4 * FIRST_CALLS:
        for _ in range(8):
            cost, (plan, plans) = plan.cost, cheapest_plan(proof, loss, plans)
            if abs(plan.cost - cost) < 0.05 * cost and plan.cost > spent * (1 + LEAST_GROWTH):
                break
    # Scaling all calls up would reach the aim too. A plan that costs far more has gone astray.
    scaled = max(proof.loss_bound / aim, 1) ** 2
    telling = proof.loss_bound < 0.1 * frame.units.horizon * frame.units.width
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
