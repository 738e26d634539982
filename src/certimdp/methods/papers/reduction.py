"""Average reward through a discount: Algorithm 1 of Wang, Wang and Yang (2022)."""

from dataclasses import dataclass, field, replace
from math import isfinite
from numbers import Real

from certimdp.certificate.prove import prove
from certimdp.methods.method import Advice, Details, Memory, Method
from certimdp.methods.papers import claims
from certimdp.methods.papers.perturbed import PerturbedPlanning
from certimdp.methods.task import Task
from certimdp.model.criteria import MAX_DISCOUNT, Average, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples


@dataclass(frozen=True, eq=False)
class ReductionDetails(claims.Claim):
    """The discounted task, the bound that the counts prove on it, and the oracle's own details."""

    discount: float
    discounted_epsilon: float
    discounted_loss_bound: float
    oracle: Details | None


@dataclass(frozen=True)
class Reduction(Method):
    """Ask `oracle` for a policy within H of the best at the discount 1 - epsilon / (12 H).

    By Theorem 1 its gain is then within epsilon of the best, if the problem is weakly communicating
    and `span` is at least H, the span of the optimal bias in the units of the rewards. Any method
    for discounted reward can be the oracle.
    """

    span: float
    oracle: Method = field(default_factory=PerturbedPlanning)

    def __post_init__(self) -> None:
        span: object = self.span
        if not (isinstance(span, Real) and isfinite(span) and float(span) >= 0):
            raise CertimdpError(f"span must be a finite number from 0 up, not {span!r}.")
        if not isinstance(self.oracle, Method) or isinstance(self.oracle, Reduction):
            raise CertimdpError(
                "oracle must be a method for discounted reward, such as PerturbedPlanning(), "
                f"Bespoke() or Adaptive(), not {self.oracle!r}."
            )

    def need(self, task: Task, problem: Problem) -> int:
        claims.require_steps(problem, self)
        return self.oracle.need(self.discounted(task, problem), problem)

    def outlasts_budget(self) -> bool:
        return self.oracle.outlasts_budget()

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        reduced = self.discounted(task, samples.problem)
        answer = self.oracle.advise(reduced, samples, memory)
        accuracy, bound = claims.epsilon_of(reduced, "Reduction"), answer.certificate.loss_bound
        if isinstance(answer.details, claims.Claim):
            guaranteed, reason = answer.details.guaranteed, answer.details.reason
        else:
            guaranteed, reason = bound <= accuracy, "The oracle has not proved its accuracy."
        if guaranteed:
            reason = (
                "Theorem 1 of Wang et al. makes the policy epsilon-good, if the problem is weakly "
                f"communicating and its bias span is at most {self.span:g}."
            )
        details = ReductionDetails(
            guaranteed,
            reason,
            claims.discount_of(reduced, "Reduction"),
            accuracy,
            bound,
            answer.details,
        )
        pairs = answer.certificate.pairs
        certificate = prove(samples, task.criterion, task.delta, start=task.start, pairs=pairs)
        return replace(answer, certificate=certificate, details=details)

    def discounted(self, task: Task, problem: Problem) -> Task:
        """The oracle's task. It covers every start, since the theorem needs them all."""
        claims.require_served(task, "Reduction", Average)
        unit = claims.reward_unit(problem)
        span, epsilon = max(self.span, unit), min(claims.epsilon_of(task, "Reduction"), unit)
        gamma = 1 - epsilon / (12 * span)
        if gamma > MAX_DISCOUNT:
            raise CertimdpError(
                f"With span {span:g} and epsilon {epsilon:g}, the reduction needs a discount above "
                "1 - 1e-9. Use a larger epsilon, or Adaptive(), which needs no span."
            )
        criterion = Discounted(gamma, minimize=task.criterion.minimize)
        return replace(task, criterion=criterion, epsilon=span, start=None)
