"""The first run of a `Learner`, from its arguments."""

import secrets
from os import PathLike
from typing import Any

from certimdp.learning.endings import require_affordable
from certimdp.learning.meeting import Asked
from certimdp.learning.resuming import adopt
from certimdp.learning.unlisted import begun, falling_back
from certimdp.methods.method import Method
from certimdp.methods.task import Task
from certimdp.model.criteria import Criterion
from certimdp.model.errors import CertimdpError, as_whole
from certimdp.model.problem import Problem
from certimdp.results.run import Run
from certimdp.samples.samples import Samples
from certimdp.simulation.shocks.shocks import Shocks
from certimdp.simulation.simulator import Simulator
from certimdp.storage.schema_methods import identity


def first_run(
    source: Problem | Simulator | Shocks,
    criterion: Criterion,
    method: Method,
    asked: Asked,
    *,
    timed: bool,
    budget: int | None,
    start: object,
    fallback: Any,
    seed: int | None,
    samples: Samples | None,
    run_dir: str | PathLike[str] | None,
    **accuracy: Any,
) -> Run:
    """The run before any call, and before a folder's is joined to it. Bad arguments are refused."""
    problem = source.problem if isinstance(source, Simulator | Shocks) else source
    if not isinstance(problem, Problem):
        raise CertimdpError(
            "A Learner needs problem_of(states=..., actions=..., reward_range=...) or a "
            f"Simulator, not a {type(problem).__name__}."
        )
    if not timed and all(x is None for x in (accuracy["epsilon"], accuracy["precision"], budget)):
        raise CertimdpError(
            "Say when to stop: give epsilon (the loss that you can accept), a precision (the "
            "width of the interval on the best value), a budget of simulator calls, or a "
            "time limit."
        )
    problem = falling_back(problem, fallback, asked["policy"], asked["baseline"])
    problem = begun(problem, criterion, start, samples, run_dir)
    task = Task.of(
        problem,
        criterion,
        budget=None if budget is None else as_whole("budget", budget, 0),
        start=start,
        seed=secrets.randbits(53) if seed is None else as_whole("seed", seed, 0),
        **asked,
        **accuracy,
    )
    if not isinstance(method, Method):
        raise CertimdpError(f"method must be a method such as Uniform(), not {method!r}.")
    require_affordable(method, task, problem)
    samples = adopt(samples, problem)
    samples.require_extendable(problem.episodic)
    samples.require_unrefuted()
    task.check(samples.problem)
    return Run(task, identity(method), samples, origin=samples.calls)
