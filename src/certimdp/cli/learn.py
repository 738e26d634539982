"""`certimdp learn`: a policy and a bound on its loss, from a simulator."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli import options
from certimdp.cli.declaring import Beyond, Declared, RewardRange
from certimdp.cli.goal import Goal, Start
from certimdp.cli.method_options import MethodName, MethodSettings
from certimdp.cli.model_options import ModelOptions, TableOptions
from certimdp.cli.named.policies import Policies
from certimdp.cli.named.states import blaming_the_start, start_from
from certimdp.cli.named.targets import TargetName, open_target
from certimdp.cli.output import finish, note
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.model.problem import Problem
    from certimdp.samples.samples import Samples
    from certimdp.simulation.shocks.shocks import Shocks


def _running(flag: str, metavar: str | None, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Running")


Seed = Annotated[int | None, _running("--seed", "N", "The same seed gives the same result.")]
RunDir = Annotated[
    Path | None,
    _running("--out", "DIR", "Keep checkpoints and the result here. Running again resumes."),
]
Earlier = Annotated[
    Path | None, _running("--samples", "PATH", "Continue from a log, a history or a saved result.")
]
Workers = Annotated[int | None, _running("--workers", "N", "Local processes to sample on.")]
Scheduler = Annotated[
    str | None, _running("--scheduler", "ADDRESS", "Sample on the Dask cluster at this address.")
]
SameSimulator = Annotated[
    bool,
    _running("--same-simulator", None, "Keep DIR's samples although the simulator looks changed."),
]
FromModel = Annotated[
    bool,
    _running("--from-model", None, "Draw counts from TARGET's exact model, at no cost per call."),
]
Quiet = Annotated[bool, _running("--quiet", None, "Show no progress.")]


def learn(
    target: TargetName,
    *,
    goal: Goal,
    declared: Declared,
    beyond: Beyond,
    reward_range: RewardRange = None,
    start: Start = None,
    policies: Policies,
    accuracy: options.Accuracy,
    budget: options.Budget = None,
    time_limit: options.TimeLimit = None,
    seed: Seed = None,
    out: RunDir = None,
    samples: Earlier = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    same_simulator: SameSimulator = False,
    from_model: FromModel = False,
    quiet: Quiet = False,
    method: MethodName = "adaptive",
    settings: MethodSettings,
    reading: ModelOptions,
    as_json: options.Json = False,
) -> None:
    """Sample a simulator until a policy is proved within epsilon of the best, or to a precision."""
    from certimdp.learning.learn import learn as learn_policy
    from certimdp.methods.names import method_named
    from certimdp.model.criteria import Average
    from certimdp.simulation.environments.environment import Environment

    chosen = method_named(method, **vars(settings))
    with redirect_stdout(sys.stderr), _cluster(scheduler) as client:  # A simulator may print.
        source = open_target(target, reading, reward_range)
        simulator = source.exact().simulator() if from_model else source.simulator()
        if isinstance(simulator, Environment) and goal.average:
            simulator = simulator.suited_to(Average())
        simulator = copy(simulator)
        problem = declared.added_to(simulator.problem, reading.encoding)
        problem = simulator.problem = beyond.applied_to(problem)
        labels = problem.named_sets
        earlier = earlier_samples(samples, problem, reading, source.shocks)
        with blaming_the_start(start, problem.space):
            result = learn_policy(
                simulator,
                goal.criterion(problem.space, labels),
                **vars(accuracy),
                budget=budget,
                time_limit=time_limit,
                start=start_from(start, problem.space, labels),
                **policies.read(problem.space, reading),
                seed=seed,
                method=chosen,
                samples=earlier,
                workers=workers,
                executor=client,
                run_dir=out,
                same_simulator=same_simulator,
                progress=not quiet,
            )
    finish(result, as_json, saved=out)


def earlier_samples(
    path: Path | None, problem: "Problem", reading: TableOptions, shocks: "Shocks | None" = None
) -> "Samples | None":
    """The samples of a saved result, of a history of `shocks`, or else of a log of `problem`."""
    if path is None:
        return None
    if path.is_dir():
        from certimdp.storage.loading import load

        return load(path).samples
    from certimdp.formats.history import read_history
    from certimdp.formats.logs.reading import read_samples

    if shocks:
        return read_history(path, shocks, **reading.keywords)
    return read_samples(path, like=problem, **reading.keywords)


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise CertimdpError("--scheduler needs Dask: pip install 'certimdp[dask]'.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CertimdpError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from None
    with client:
        if not client.nthreads():
            note(f"Waiting for a worker. Start one with: dask worker {address}")
        yield client
