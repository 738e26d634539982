"""`certimdp ask`: the calls that an outside simulator should make next."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certimdp.cli import options
from certimdp.cli.declaring import Beyond, Declared, Described
from certimdp.cli.goal import Goal, Start
from certimdp.cli.learn import Earlier, SameSimulator, Seed, earlier_samples
from certimdp.cli.method_options import MethodName, MethodSettings
from certimdp.cli.model_options import TableOptions
from certimdp.cli.named.policies import Policies
from certimdp.cli.named.states import start_from
from certimdp.cli.output import note, show_json
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.learning.learner import Learner

RunDir = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that keeps the run.")]


def ask(
    folder: RunDir,
    *,
    declared: Declared,
    beyond: Beyond,
    goal: Goal | None = None,
    start: Start = None,
    policies: Policies,
    described: Described,
    accuracy: options.Accuracy,
    budget: options.Budget = None,
    seed: Seed = None,
    samples: Earlier = None,
    same_simulator: SameSimulator = False,
    method: MethodName = "adaptive",
    settings: MethodSettings,
    reading: TableOptions,
    as_json: options.Json = False,
) -> None:
    """Print as CSV the calls that your own simulator should make next.

    The first time, describe the problem and the goal. After that, DIR is enough. When the run is
    over, there are no rows below the header.
    """
    from certimdp.learning.learner import Learner
    from certimdp.methods.names import method_named
    from certimdp.model.declarations import problem_of

    groups = beyond, policies, declared, described, accuracy, settings
    unset = all(option is None for option in (goal, start, budget, seed, samples))
    unset &= all(group == type(group)() for group in groups)
    if unset and not same_simulator and method == "adaptive":
        learner = Learner.open(folder)
    else:
        space = described.space(reading.encoding)
        whole = space["actions"] is not None and (space["states"] is not None or start)
        if not (whole and (described.reward_range or (goal and goal.reach))):
            raise CertimdpError(
                "To start a run or change its goal, describe the problem with --states and "
                "--actions or --pairs, and with --reward-range unless the goal is --reach. With "
                "--start, the states may be left out. To go on as before, give DIR alone."
            )
        goal = goal or Goal()  # Which says what is missing.
        problem = problem_of(
            **space,
            reward_range=described.reward_range,
            duration_range=described.duration_range,
            episodic=described.episodic,
        )
        problem = beyond.applied_to(declared.added_to(problem, reading.encoding))
        learner = Learner(
            problem,
            goal.criterion(problem.space),
            **vars(accuracy),
            budget=budget,
            start=start_from(start, problem.space),
            **policies.read(problem.space, reading),
            seed=seed,
            method=method_named(method, **vars(settings)),
            samples=earlier_samples(samples, problem, reading),
            run_dir=folder,
            same_simulator=same_simulator,
        )
    with learner:
        _show_requests(learner, as_json)
        if learner.done:
            (result := learner.result()).save(folder)
            note(f"Nothing is left to ask. {result.message} The result is in {folder}.")
        elif learner.forecast and not as_json:
            note(f"Forecast: {learner.forecast}.")


def _show_requests(learner: "Learner", as_json: bool) -> None:
    from certimdp.formats.tables.writing import pair_columns, write_table

    if as_json:
        show_json({"requests": learner.ask(), "done": learner.done, "forecast": learner.forecast})
        return
    ids, pairs, calls, seeds = learner.ask_arrays()
    where = pair_columns(learner.problem.space, pairs)
    write_table(sys.stdout, {"id": ids, **where, "calls": calls, "seed": seeds})
