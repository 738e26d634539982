"""Several methods, over several seeds, on one problem."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.certificate.certificate import at_start
from certimdp.learning.driver import TooSlow
from certimdp.learning.endings import require_affordable
from certimdp.learning.learn import learn
from certimdp.methods.method import Method
from certimdp.methods.papers.claims import Claim
from certimdp.methods.task import Task
from certimdp.model.criteria import Criterion
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.planning.solve import Solution, evaluate, solve
from certimdp.results.result import Result
from certimdp.simulation.environments.environment import Environment
from certimdp.simulation.simulator import Simulator

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Attempt:
    """One method on one seed.

    Attributes:
        true_loss: The policy's loss in the exact model, or None if there is none.
        guaranteed: Whether the method's own theorem applies, or None if it has none.
    """

    method: str
    seed: int
    calls: int
    loss_bound: float
    true_loss: float | None
    certified: bool
    guaranteed: bool | None
    status: str
    seconds: float


@dataclass(frozen=True)
class Summary:
    """One method over all seeds: the median calls and seconds, the worst bound and true loss."""

    method: str
    runs: int
    calls: float
    loss_bound: float
    true_loss: float | None
    certified: int
    seconds: float

    @classmethod
    def of(cls, runs: list[Attempt]) -> "Summary":
        return cls(
            runs[0].method,
            len(runs),
            median(run.calls for run in runs),
            max(run.loss_bound for run in runs),
            max((run.true_loss for run in runs if run.true_loss is not None), default=None),
            sum(run.certified for run in runs),
            median(run.seconds for run in runs),
        )


@dataclass(frozen=True)
class Comparison:
    """Every run, a summary for each method that ran, and the reason of each that refused to."""

    criterion: Criterion
    epsilon: float | None
    delta: float
    runs: tuple[Attempt, ...]
    summaries: tuple[Summary, ...]
    refused: Mapping[str, str]
    precision: float | None = None

    def to_frame(self) -> "pd.DataFrame":
        """A row per run."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.runs))


def compare(
    target: MDP | Simulator | Environment,
    criterion: Criterion,
    methods: Mapping[str, Method] | Iterable[Method],
    *,
    epsilon: float | None = None,
    precision: float | None = None,
    delta: float = 0.05,
    budget: int | None = None,
    start: Any = None,
    seeds: int | Iterable[int] = 5,
    on_run: Callable[[Attempt], None] | None = None,
) -> Comparison:
    """Run `learn` with each method and seed. A model gives each policy's true loss as well.

    The methods see only the model's simulator. `on_run` is told of each run as it ends.
    """
    named = methods if isinstance(methods, Mapping) else {repr(one): one for one in methods}
    seeds = list(seeds if isinstance(seeds, Iterable) else range(seeds))
    if not named or not seeds:
        raise CertimdpError("A comparison needs at least one method and one seed.")
    simulator = target.simulator() if isinstance(target, MDP) else target
    if isinstance(simulator, Environment):
        simulator = simulator.suited_to(criterion)
    problem = simulator.problem
    asked: dict[str, Any] = {"epsilon": epsilon, "precision": precision}
    task = Task.of(problem, criterion, start=start, delta=delta, budget=budget, **asked)
    best = solve(target, task.criterion) if isinstance(target, MDP) else None
    question = partial(learn, simulator, task.criterion, delta=delta, budget=budget, **asked)
    runs: dict[str, list[Attempt]] = {}
    refused = {}
    for name, method in named.items():
        try:
            require_affordable(method, task, problem)
        except CertimdpError as refusal:
            refused[name] = str(refusal)
            continue
        for seed in seeds:
            began = perf_counter()
            try:
                result = question(start=start, seed=seed, method=method, progress=False)
            except TooSlow as refusal:
                refused[name] = str(refusal)
                break
            run = _run(name, seed, result, perf_counter() - began, best)
            runs.setdefault(name, []).append(run)
            if on_run:
                on_run(run)
    everything = tuple(run for own in runs.values() for run in own)
    summaries = tuple(map(Summary.of, runs.values()))
    return Comparison(task.criterion, epsilon, delta, everything, summaries, refused, precision)


def true_loss(result: Result, best: Solution) -> float:
    """What the result's policy loses against `best`: in its worst state, or from the start."""
    own = evaluate(best.mdp, result.policy, best.criterion)
    differ = best.values.array != own.values.array  # Equal infinities lose nothing.
    losses = np.subtract(best.values.array, own.values.array, np.zeros(len(differ)), where=differ)
    losses *= best.criterion.sign
    losses[losses <= best.error_bound + own.error_bound] = 0
    return float(at_start(losses, result.task.start))


def _run(name: str, seed: int, result: Result, seconds: float, best: Solution | None) -> Attempt:
    return Attempt(
        name,
        seed,
        result.calls,
        result.loss_bound,
        None if best is None else true_loss(result, best),
        result.certified,
        result.details.guaranteed if isinstance(result.details, Claim) else None,
        str(result.status),
        seconds,
    )
