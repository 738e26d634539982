"""`certimdp ask`: the calls that an outside simulator should make next."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certimdp.cli import certify as described
from certimdp.cli import method_options, options
from certimdp.cli.declaring import Declared, with_declared
from certimdp.cli.learn import Earlier, SameSimulator, Seed, earlier_samples
from certimdp.cli.model_options import Column, Encoding, Sheet
from certimdp.cli.output import note, show_json
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.learning.learner import Learner

RunDir = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that keeps the run.")]


@options.with_goal
@with_declared
def ask(
    folder: RunDir,
    declared: Declared,
    goal: options.Goal | None = None,
    start: options.Start = None,
    reward_range: described.RewardRange = None,
    duration_range: described.DurationRange = None,
    states: described.States = None,
    actions: described.Actions = None,
    pairs: described.Pairs = None,
    episodic: described.Episodic = False,
    epsilon: options.Epsilon = None,
    precision: options.Precision = None,
    delta: options.Delta = 0.05,
    budget: options.Budget = None,
    seed: Seed = None,
    samples: Earlier = None,
    same_simulator: SameSimulator = False,
    method: method_options.MethodName = "adaptive",
    span: method_options.Span = None,
    oracle: method_options.Oracle = None,
    scale: method_options.Scale = None,
    support: method_options.Support = None,
    column: Column = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Print as CSV the calls that your own simulator should make next.

    The first time, describe the problem and the goal. After that, DIR is enough. When the run is
    over, there are no rows below the header.
    """
    from certimdp.learning.learner import Learner
    from certimdp.methods.names import method_named
    from certimdp.model.declarations import problem_of

    settings = {"span": span, "oracle": oracle, "scale": scale, "support": support}
    given = goal, start, reward_range, states, actions, pairs, epsilon, precision, budget, seed
    flags = samples, episodic, declared.given, same_simulator, delta != 0.05, method != "adaptive"
    unset = all(option is None for option in (*given, duration_range, *settings.values()))
    if unset and not any(flags):
        learner = Learner.open(folder)
    else:
        space = described.declared_space(states, actions, pairs, encoding)
        if None in space.values() or not (reward_range or (goal and goal.reach)):
            raise CertimdpError(
                "To start a run or change its goal, describe the problem with --states and "
                "--actions or --pairs, and with --reward-range unless the goal is --reach. To go "
                "on as before, give DIR alone."
            )
        goal = goal or options.Goal()  # Which says what is missing.
        problem = problem_of(
            **space, reward_range=reward_range, duration_range=duration_range, episodic=episodic
        )
        problem = declared.added_to(problem, encoding)
        learner = Learner(
            problem,
            goal.criterion(problem.space),
            epsilon=epsilon,
            precision=precision,
            delta=delta,
            budget=budget,
            start=options.start_from(start, problem.space),
            seed=seed,
            method=method_named(method, **settings),
            samples=earlier_samples(samples, problem, column, sheet, encoding),
            run_dir=folder,
            same_simulator=same_simulator,
        )
    with learner:
        _show_requests(learner, as_json)
        if learner.done:
            (result := learner.result()).save(folder)
            note(f"Nothing is left to ask. {result.message} The result is in {folder}.")


def _show_requests(learner: "Learner", as_json: bool) -> None:
    from certimdp.formats.tables.writing import pair_columns, write_table

    if as_json:
        show_json({"requests": learner.ask(), "done": learner.done})
        return
    ids, pairs, calls, seeds = learner.ask_arrays()
    where = pair_columns(learner.problem.space, pairs)
    write_table(sys.stdout, {"id": ids, **where, "calls": calls, "seed": seeds})
