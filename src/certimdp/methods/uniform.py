"""Equal sampling, with the same certificate as the default method."""

from dataclasses import dataclass

import numpy as np

from certimdp.certificate.prove import evidence_of
from certimdp.methods.answer import answer
from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.subject import subject_of
from certimdp.methods.task import Task
from certimdp.methods.trend import Trend
from certimdp.samples.samples import Samples


@dataclass(frozen=True)
class Uniform(Method):
    """Sample every pair equally often until the bound reaches epsilon."""

    TRAVELS = TAKES_SHOCKS = FOLLOWS_CLOCK = True

    def forecast_range(self, trend: Trend) -> tuple[float, float]:
        return trend.around_scaling()

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        evidence = evidence_of(samples, task.criterion, task.delta, task.start)
        evidence = evidence.aiming(task.worthwhile(samples))
        proof = answer(task, evidence)
        likely = evidence.likely() if task.policy or task.baseline else proof
        if (subject := subject_of(task, samples, proof, likely)).over:
            return Advice(proof.certificate, None, stall=subject.reason)

        # The bracket falls as one over the root of the calls; the advantage bound can be faster.
        aim = subject.aim
        shortfall = np.inf if aim.target is None else aim.bound / aim.target
        sampled = ~subject.proof.form.known[: samples.space.n_pairs]
        level = int(samples.counts[sampled].min() * np.clip(shortfall**0.25, 1.1, 2)) + 2
        forecast = samples.calls * min(shortfall, 1e15) ** 2 if aim.target else None
        request = np.maximum(level - samples.counts, 0) * sampled
        if limits := samples.problem.limits:
            request[limits.deterministic] = sampled[limits.deterministic]
        return Advice(proof.certificate, request, forecast or None, stall=subject.reason)
