"""The perturbed empirical planner of Li, Wei, Chi, Gu and Chen (2020)."""

from dataclasses import dataclass
from math import log

import numpy as np

from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.papers import claims
from certimdp.methods.task import Task
from certimdp.model.errors import require_between
from certimdp.model.problem import Problem
from certimdp.planning.inspection.gaps import solve_closely
from certimdp.samples.samples import Samples

SAMPLE_CONSTANT = 5184  # c_0, which the paper leaves open. See docs/reference/papers.md.
LEAST_PERTURBATION = 1e-6  # As a share of the largest allowed, so that float64 does not lose it.


@dataclass(frozen=True, eq=False)
class PerturbedDetails(claims.Claim):
    """N, the calls at every pair, and xi, the most that was added to a reward."""

    calls_per_pair: int
    perturbation: float


@dataclass(frozen=True)
class PerturbedPlanning(Method):
    """Sample every pair equally, add a little noise to the rewards, and solve that model.

    `scale` multiplies the sample size. Below 1, the paper's guarantee is not claimed.
    """

    scale: float = 1.0

    def __post_init__(self) -> None:
        require_between("scale", self.scale, 0)

    def need(self, task: Task, problem: Problem) -> int:
        claims.require_steps(problem, self)
        return self._sizes(task, problem)[0] * problem.space.n_pairs

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        calls, perturbation = self._sizes(task, samples.problem)
        pairs = None
        if finished := int(samples.counts.min()) >= calls:
            model = samples.model()
            noise = np.random.default_rng(task.seed).uniform(0, perturbation, len(model.rewards))
            perturbed = model.with_rewards(model.rewards + task.criterion.sign * noise)
            pairs = solve_closely(perturbed, task.criterion).policy.array
        doubt = "it assumes known rewards, and these are random" if _random(samples) else None
        doubt = claims.SURPLUS if int(samples.counts.max()) > calls else doubt
        claim = claims.claim("The theorem of Li et al.", self.scale, finished, doubt)
        details = PerturbedDetails(*claim, calls, perturbation)
        return claims.advice(task, samples, float(calls), pairs, details)

    def _sizes(self, task: Task, problem: Problem) -> tuple[int, float]:
        """N, and xi in the user's units."""
        horizon = 1 / (1 - claims.discount_of(task, "PerturbedPlanning"))
        unit = claims.reward_unit(problem)
        epsilon = min(claims.epsilon_of(task, "PerturbedPlanning") / unit, horizon)
        size = problem.space.n_pairs + problem.episodic
        level = log(3 * size * horizon**2 / task.delta) - log(epsilon)
        calls = self.scale * SAMPLE_CONSTANT * level * horizon**3 / epsilon / epsilon
        share = max(size**-5, LEAST_PERTURBATION)
        return claims.whole_calls(calls), unit * share * epsilon / (2 * horizon)


def _random(samples: Samples) -> bool:
    """Whether some pair gave two different rewards."""
    tally = samples.tally
    return bool(tally.pooled.any() or np.diff(tally.rewards)[np.diff(tally.pairs) == 0].any())
