"""BESPOKE: Algorithm 1 of Zanette, Kochenderfer and Brunskill (2019).

The paper's appendix gives the constants. They are taken here second-hand, from the BESPOKE that Al
Marjani and Proutiere (2021) ran as a baseline; docs/reference/papers.md says what each rests on.
"""

from dataclasses import dataclass
from itertools import count
from math import log

import numpy as np

from certimdp.methods.method import Advice, Memory, Method
from certimdp.methods.papers import claims
from certimdp.methods.papers.bespoke_program import Optimum, Program, Widths
from certimdp.methods.papers.bespoke_terms import variances
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats, row_sums
from certimdp.model.by_pair import ByPair
from certimdp.model.errors import CertimdpError, require_between
from certimdp.model.policy import ByState, Policy
from certimdp.model.problem import Problem
from certimdp.planning.inspection.gaps import gaps_of, solve_closely
from certimdp.planning.solve import Solution
from certimdp.samples.samples import Samples

LEEWAY = 20  # C: a candidate policy loses at most C eps_k in the empirical model.
SHIFT = 1 / 625  # Cp(n_min): how far, after the warm-up, occupancies can move between episodes.
MAX_STATES = 5000  # Each Newton step of the program factors a dense matrix of this size.


@dataclass(frozen=True, eq=False)
class Episode:
    """One finished episode, in the user's units.

    Attributes:
        accuracy: By Theorem 1, `values` is within this of V*, and `policy` loses at most twice it.
        n_max: The first power of two at which `objective` was at most `accuracy`.
        objective: The optimum of Definition 2, to within `duality_gap`.
        allocation: The calls that each pair was brought up to. The warm-up counts toward them.
        policy, values: The optimum of the empirical model at the episode's end.
    """

    accuracy: float
    n_max: int
    objective: float
    duality_gap: float
    allocation: ByPair
    policy: Policy
    values: ByState


@dataclass(frozen=True, eq=False)
class BespokeDetails(claims.Claim):
    """The calls of the warm-up at all pairs together, and the episodes that followed."""

    warm_up: int
    episodes: tuple[Episode, ...]


@dataclass(frozen=True)
class Bespoke(Method):
    """Halve the error on V* in each episode, sampling only where near-best policies go.

    `scale` multiplies every sample size. Below 1, the paper's guarantee is not claimed.
    """

    scale: float = 1.0

    def __post_init__(self) -> None:
        require_between("scale", self.scale, 0)

    def need(self, task: Task, problem: Problem) -> int:
        """The warm-up. Each episode states its own need when it is planned."""
        claims.require_steps(problem, self)
        claims.discount_of(task, "Bespoke")
        claims.epsilon_of(task, "Bespoke")
        if problem.space.n_states > MAX_STATES:
            raise CertimdpError(
                f"Bespoke takes up to {MAX_STATES:,} states, and this problem has "
                f"{problem.space.n_states:,}. Use Adaptive() or PerturbedPlanning()."
            )
        return self._n_min(task, problem) * problem.space.n_pairs

    def outlasts_budget(self) -> bool:
        return True

    def advise(self, task: Task, samples: Samples, memory: Memory) -> Advice:
        """Memory has a row for each episode planned, and one for each episode finished."""
        rows = {key: list(memory.get(key, ())) for key in ("plan", "calls", "policy", "values")}
        n_min, total = self._n_min(task, samples.problem), _episodes(task, samples.problem)
        solution, surplus = None, bool(memory.get("surplus", False))
        while True:
            targets = rows["calls"][-1] if rows["calls"] else float(n_min)
            asked = np.max([np.full(len(samples.counts), float(n_min)), *rows["calls"]], axis=0)
            surplus |= bool((samples.counts > asked).any())
            if len(rows["policy"]) >= total or (samples.counts < targets).any():
                break
            solution = solution or solve_closely(samples.model(), task.criterion)
            if len(rows["policy"]) < len(rows["plan"]):
                rows["policy"].append(solution.policy.array)
                rows["values"].append(solution.values.array)
            else:
                accuracy = 0.5 ** len(rows["plan"]) / (1 - claims.discount_of(task, "Bespoke"))
                n_max, optimum = plan(task, samples, solution, accuracy)
                rows["plan"].append([n_max, optimum.value + 2 * SHIFT * accuracy, optimum.gap])
                rows["calls"].append(np.ceil(self.scale * optimum.calls))
        memory = {key: np.array(own) for key, own in (*rows.items(), ("surplus", surplus))}
        episodes = _recall(task, samples, memory)
        doubt = claims.SURPLUS if surplus else None
        claim = claims.claim("BESPOKE's Theorem 1", self.scale, len(episodes) >= total, doubt)
        details = BespokeDetails(*claim, n_min * samples.space.n_pairs, episodes)
        pairs = episodes[-1].policy.array if episodes else None
        return claims.advice(task, samples, targets, pairs, details, memory)

    def _n_min(self, task: Task, problem: Problem) -> int:
        """Enough calls for gamma |p^ - p|_1 / (1 - gamma) <= SHIFT, and for a variance."""
        gamma, space = claims.discount_of(task, "Bespoke"), problem.space
        successors = space.n_states + problem.episodic
        level = log(16 * space.n_pairs / task.delta)
        calls = 2 * successors * level * (gamma / (1 - gamma) / SHIFT) ** 2
        return max(claims.whole_calls(self.scale * calls), 2)


def plan(
    task: Task, samples: Samples, solution: Solution, accuracy: float
) -> tuple[float, Optimum]:
    """Double n_max until Definition 2 can halve `accuracy`, which is in units of the reward range.

    A candidate from an earlier solve often proves that an n_max fails, which saves solving there.
    """
    gamma, unit = claims.discount_of(task, "Bespoke"), claims.reward_unit(samples.problem)
    calls, size = samples.counts, samples.space.n_pairs
    of_reward, of_value = variances(solution)
    of_reward += row_sums(samples.indptr, samples.tally.scatter) / calls
    deviation = np.sqrt(calls / (calls - 1)) * (np.sqrt(of_reward) + gamma * np.sqrt(of_value))
    spread = deviation / unit + gamma * accuracy
    program = Program(solution.mdp, gamma, gaps_of(solution) / unit, LEEWAY * accuracy)
    goal = accuracy / 2 - 2 * SHIFT * accuracy
    candidate: Floats | None = None
    for doublings in count(size.bit_length()):  # Each pair takes more than one call.
        n_max = 2.0**doublings
        level = log(16 * size / task.delta) + 2 * log(n_max)
        widths = Widths(np.sqrt(2 * level) * spread, 7 * level / (3 * (1 - gamma)))
        if candidate is None:
            candidate = program.solve(widths, n_max, tolerance=0.2).occupancy
        if widths.floor(candidate, n_max) <= goal:
            optimum = program.solve(widths, n_max)
            if optimum.value <= goal:
                break
            candidate = optimum.occupancy
    return n_max, optimum


def _episodes(task: Task, problem: Problem) -> int:
    """The halvings from 1 / (1 - gamma) to epsilon / 2, since the policy may lose 2 eps_k."""
    first = claims.reward_unit(problem) / (1 - claims.discount_of(task, "Bespoke"))
    return next(k for k in count(1) if first * 0.5**k <= claims.epsilon_of(task, "Bespoke") / 2)


def _recall(task: Task, samples: Samples, memory: Memory) -> tuple[Episode, ...]:
    space, unit = samples.space, claims.reward_unit(samples.problem)
    return tuple(
        Episode(
            unit * 0.5 ** (k + 1) / (1 - claims.discount_of(task, "Bespoke")),
            int(n_max),
            unit * objective,
            unit * gap,
            ByPair(space, memory["calls"][k].astype(np.int64)),
            Policy(space, memory["policy"][k]),
            ByState(space, memory["values"][k]),
        )
        for k, (n_max, objective, gap) in enumerate(
            memory["plan"][: len(memory["policy"])].tolist()
        )
    )
