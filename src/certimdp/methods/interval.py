"""The usual sound baseline: equal sampling until optimistic and pessimistic values meet."""

from dataclasses import dataclass, replace
from math import ceil, log
from numbers import Integral

import numpy as np

from certimdp.certificate.certificate import at_start
from certimdp.certificate.policies import plug_in
from certimdp.certificate.prove import form_of
from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.papers import claims
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples

LEAST_GROWTH, MOST_GROWTH = 1.05, 4.0


@dataclass(frozen=True, eq=False)
class IntervalDetails(claims.Claim):
    """The method's own bound on the loss, by which it stops."""

    bound: float


@dataclass(frozen=True)
class Interval(Method):
    """Put a KL ball around each pair's frequencies, with the threshold of Jonsson et al. (2020).

    That threshold needs `support`: the most outcomes, (next state, reward), that any pair has.
    """

    support: int

    def __post_init__(self) -> None:
        support: object = self.support
        if isinstance(support, bool) or not isinstance(support, Integral) or int(support) < 1:
            raise CertimdpError(f"support must be a whole number from 1 up, not {support!r}.")

    def need(self, task: Task, problem: Problem) -> int:
        claims.require_steps(problem, self)
        claims.require_served(task, "Interval", Discounted, Average)
        return 0

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        self._check(samples)
        pairs, bound = self._bracket(task, samples)
        level = float(samples.counts.min())
        finished = bound <= (task.epsilon or 0)
        if not finished:  # The bound falls as 1 / sqrt(calls): go most of the way.
            ratio = min(bound / task.epsilon, MOST_GROWTH) if task.epsilon else MOST_GROWTH
            level = max(ceil(level * np.clip(ratio**1.5, LEAST_GROWTH, MOST_GROWTH)), 1)
        claim = claims.claim("The interval method's own bound", 1, finished)
        return claims.advice(task, samples, level, pairs, IntervalDetails(*claim, bound))

    def radius(self, calls: Ints, nats: float) -> Floats:
        """KL(frequencies || truth) stays below this at every n, but for a chance of exp(-nats)."""
        free = self.support - 1
        with np.errstate(divide="ignore"):
            return (nats + free * (1 + np.log1p(calls / max(free, 1)))) / calls

    def _bracket(self, task: Task, samples: Samples) -> tuple[Ints, float]:
        """The empirical best policy, and the most that it can lose within the balls."""
        form, size = form_of(samples, task.criterion), samples.space.n_states
        radius = self.radius(form.calls, log(samples.space.n_pairs / task.delta))
        balls, best = replace(form.seen, radius=np.where(form.known, 0, radius)), plug_in(form)
        objective = form.objective
        top = objective.ceiling(balls, form.offsets, best).bounds
        loss = at_start((top + objective.policy_floor(balls, best).bounds)[:size], task.start)
        return best.pairs[:size], float(np.clip(loss, 0, objective.span)) * objective.width

    def _check(self, samples: Samples) -> None:
        crowded = np.diff(samples.indptr) > self.support
        crowded[samples.tally.pairs[samples.tally.pooled]] = True
        if crowded.any():
            raise CertimdpError(
                f"At {samples.space.describe(int(crowded.argmax()))}, there are too many different "
                f"outcomes for support={self.support}. Raise it, or use Adaptive(), which needs no "
                "support and takes rewards with many values."
            )
