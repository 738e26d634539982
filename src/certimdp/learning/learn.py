"""From a simulator to a policy with a proof."""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from typing import Any

from certimdp.learning.driver import Driver, TooSlow
from certimdp.learning.learner import Learner
from certimdp.learning.progress import Progress
from certimdp.learning.traveller import Traveller
from certimdp.learning.travelling import TravellingLearner
from certimdp.methods.method import Method
from certimdp.model.criteria import Criterion
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.policy import AnyPolicy
from certimdp.results.result import Result, Status
from certimdp.samples.samples import Samples
from certimdp.simulation.checks.generators import UnsoundSimulator
from certimdp.simulation.environments.environment import Environment
from certimdp.simulation.execution.engines import engine_for
from certimdp.simulation.execution.jobs import is_interrupt
from certimdp.simulation.shocks.shocks import Shocks
from certimdp.simulation.simulator import Simulator
from certimdp.storage.saving import withdraw


def learn(
    simulator: Simulator | Environment,
    criterion: Criterion,
    *,
    epsilon: float | None = None,
    precision: float | None = None,
    delta: float = 0.05,
    budget: int | None = None,
    time_limit: float | timedelta | None = None,
    start: object = None,
    fallback: Any = None,
    policy: AnyPolicy | None = None,
    baseline: AnyPolicy | None = None,
    seed: int | None = None,
    method: Method | None = None,
    samples: Samples | None = None,
    workers: int | None = None,
    executor: Any = None,
    run_dir: str | PathLike[str] | None = None,
    same_simulator: bool = False,
    progress: bool | None = None,
) -> Result:
    """Sample until a policy is proved within `epsilon` of the best, or the calls or time run out.

    However the run ends, even by Ctrl-C, the result has the best policy so far and the bound that
    was really reached. If the simulator fails, the error's `samples` hold what was gathered.

    Args:
        criterion: `Discounted`, `Average`, `FiniteHorizon`, `Total` or `Reachability`.
        precision: Sample until an interval is at most this wide: `improvement` with a baseline,
            else a given policy's `value_bounds`, else `best_bounds`. With `epsilon`, both hold.
        delta: The chance that the bound may be wrong.
        budget: The most calls in all, counting those in `samples` and in `run_dir`.
        time_limit: Seconds, or a `timedelta`, from now. A call that has begun is waited for.
        start: A state, or a mapping from states to probabilities. By default the bound is for
            the worst state, or in an `Environment` for wherever a reset leads.
        policy: A policy to sample for, and not to replace: a mapping or a function from each state
            to its action, or to a mapping from actions to probabilities.
        baseline: A policy to compare with, in `improvement`. If no `policy` is given, the one
            returned is proved no worse, unless it is certified to `epsilon`.
        fallback: Where the states are not listed, it replaces that of the simulator.
        seed: The same seed gives the same result, on any workers and across restarts.
        method: How to choose the samples. By default, `Adaptive()`.
        samples: Earlier samples to continue from, such as a log.
        workers: Local processes to run the simulator on.
        executor: A `concurrent.futures.Executor` or a Dask client to run it on instead.
        run_dir: A folder for checkpoints and the result. Running again on it resumes.
        same_simulator: Keep the folder's samples although the simulator looks changed.
        progress: Whether to show progress. By default, on a terminal or in a notebook.
    """
    if isinstance(simulator, Environment):
        simulator = simulator.suited_to(criterion)
    elif not isinstance(simulator, Simulator):
        hints = {MDP: "mdp.simulator()", Shocks: "shocks.simulator(draw)"}
        hint = hints.get(type(simulator), "Simulator(step, ...), or Environment(env, ...)")
        raise CertimdpError(f"learn needs a Simulator, not a {type(simulator).__name__}: {hint}.")
    learner = (TravellingLearner if isinstance(simulator, Environment) else Learner)(
        simulator.problem,
        criterion,
        epsilon=epsilon,
        precision=precision,
        delta=delta,
        budget=budget,
        time_limit=time_limit,
        start=start,
        fallback=fallback,
        policy=policy,
        baseline=baseline,
        seed=seed,
        method=method,
        samples=samples,
        run_dir=run_dir,
        same_simulator=same_simulator,
    )
    with learner:
        try:
            result = _run(learner, simulator, workers, executor, progress)
            learner.save()
            if run_dir is not None:
                result.save(run_dir)
        except UnsoundSimulator:
            raise
        except BaseException as error:
            _rescue(learner, error)
            raise
    return result


def _run(
    learner: Learner,
    simulator: Simulator | Environment,
    workers: int | None,
    executor: Any,
    progress: bool | None,
) -> Result:
    try:
        with ExitStack() as stack:
            shown = stack.enter_context(closing(Progress(progress, learner.clock)))
            if isinstance(simulator, Environment):
                assert isinstance(learner, TravellingLearner)
                walker = simulator.walker(copies=executor is not None or workers not in (None, 1))
                walkers = stack.enter_context(closing(engine_for(walker, workers, executor)))
                ending = Traveller(learner, simulator, walkers, shown).drive()
            else:
                engine = engine_for(simulator.source, workers, executor)
                ending = Driver(learner, stack.enter_context(closing(engine)), shown).drive()
    except TooSlow as refusal:
        if learner.run.rounds <= 1:
            raise
        result = learner.result(None)
        status = result.status if result.certified else Status.STALLED
        return replace(result, status=status, message=str(refusal))
    except BaseException as error:
        if not is_interrupt(error) or learner.unrecognised:
            raise
        return learner.result(Status.INTERRUPTED)
    return learner.result(ending)


def _rescue(learner: Learner, error: BaseException) -> None:
    """Hand the samples over with the error, and keep them in the folder if that still works."""
    error.samples = learner.run.merged().samples  # type: ignore[attr-defined]
    if learner.run.rounds and not learner.unrecognised:
        with suppress(CertimdpError, OSError):
            learner.save()
            if learner.folder and (reason := learner.run.samples.refuted):
                withdraw(learner.folder.path, reason)
