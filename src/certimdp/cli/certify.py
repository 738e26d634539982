"""`certimdp certify`: a policy and a bound on its loss, from a log."""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli import options
from certimdp.cli.declaring import Declared, declaration, with_declared
from certimdp.cli.model_options import Column, Encoding, Sheet, column_names
from certimdp.cli.output import finish
from certimdp.cli.targets import open_target
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.samples.samples import Samples
    from certimdp.simulation.shocks.shocks import Shocks

LIST_HELP = "as 0..9, as low,high or in a table with a column `{}`. Default: those in the log."

Logs = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        help="Tables of state, action, reward, and next_state or episode; a saved result; or "
        "file.py:name of Shocks, with --history.",
    ),
]
RewardRange = Annotated[
    tuple[float, float] | None,
    declaration("--reward-range", "LOW HIGH", "The least and the greatest reward possible."),
]
DurationRange = Annotated[
    tuple[float, float] | None,
    declaration("--duration-range", "LOW HIGH", "The shortest and the longest that a step takes."),
]
States = Annotated[
    str | None, declaration("--states", "LIST", "All the states, " + LIST_HELP.format("state"))
]
Actions = Annotated[
    str | None, declaration("--actions", "LIST", "All the actions, " + LIST_HELP.format("action"))
]
Pairs = Annotated[
    Path | None,
    declaration("--pairs", "FILE", "A table of state and action, if actions differ by state."),
]
Episodic = Annotated[
    bool, declaration("--episodic", None, "The process can terminate, even if the log never does.")
]
Separate = Annotated[
    bool, declaration("--separate", None, "Each file has its own runs, even if their ids recur.")
]
History = Annotated[
    list[Path] | None,
    typer.Option("--history", metavar="FILE", help="A table of past shocks, such as demands."),
]
PolicyFile = Annotated[
    Path | None,
    typer.Option("--policy", metavar="FILE", help="Certify this table of state and action."),
]


@options.with_goal
@with_declared
def certify(
    logs: Logs,
    goal: options.Goal,
    declared: Declared,
    history: History = None,
    start: options.Start = None,
    reward_range: RewardRange = None,
    duration_range: DurationRange = None,
    states: States = None,
    actions: Actions = None,
    pairs: Pairs = None,
    episodic: Episodic = False,
    separate: Separate = False,
    policy: PolicyFile = None,
    epsilon: options.Epsilon = None,
    precision: options.Precision = None,
    delta: options.Delta = 0.05,
    out: options.Out = None,
    column: Column = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Bound the loss of the best policy found in a log or a history, or of your own."""
    from certimdp.formats.logs.reading import NO_RANGE, read_samples
    from certimdp.formats.policies import read_policy
    from certimdp.learning.certify import certify as certify_samples
    from certimdp.storage.saving import load

    described = logs[1:], separate, reward_range, duration_range, states, actions, pairs, episodic
    log = next((path for path in logs if path.is_dir()), None)
    if history or re.search(r"\.py(:|$)", str(logs[0])):
        if any((*described, declared.given)):
            raise CertimdpError(
                "Shocks hold their own declarations. Give file.py:name alone, without the options "
                "that describe a log."
            )
        samples = _from_shocks(str(logs[0]), history, column, sheet, encoding)
    elif log is None:
        if reward_range is None and not goal.reach:
            raise CertimdpError(NO_RANGE)
        samples = read_samples(
            logs,
            separate=separate,
            reward_range=reward_range,
            duration_range=duration_range,
            **declared_space(states, actions, pairs, encoding),
            episodic=episodic or None,
            columns=column_names(column) | ({} if reward_range else {"reward": None}),
            sheet=sheet,
            encoding=encoding,
            **declared.given,
        )
    elif any((*described, column, sheet)):
        raise CertimdpError(
            f"{log} is a folder, and a saved result holds its own declarations. "
            "Give it alone, without the options that describe a log."
        )
    else:
        samples = load(log).samples
        samples = samples.under(declared.added_to(samples.problem, encoding))
    labels = samples.problem.named_sets
    result = certify_samples(
        samples,
        goal.criterion(samples.space, labels),
        delta=delta,
        epsilon=epsilon,
        precision=precision,
        policy=None if policy is None else read_policy(policy, samples, encoding=encoding),
        start=options.start_from(start, samples.space, labels),
    )
    if out is not None:
        result.save(out)
    finish(result, as_json, saved=out)


def _from_shocks(target: str, history: list[Path] | None, *reading: Any) -> "Samples":
    shocks = None
    if history and len(history) > 1:
        raise CertimdpError(
            "Give one --history. Join the tables first, so it is tested as a whole."
        )
    if history and re.search(r"\.py(:|$)", target):
        with redirect_stdout(sys.stderr):  # A transition may print.
            shocks = open_target(target).shocks
    if not history or shocks is None:
        raise CertimdpError(
            "Write `certimdp certify file.py:name --history FILE`, where name is Shocks and FILE "
            "has its past shocks. For a simulator, use `certimdp learn`."
        )
    return history_samples(history[0], shocks, *reading)


def history_samples(
    path: Path, shocks: "Shocks", column: list[str] | None, sheet: str | None, encoding: str | None
) -> "Samples":
    """The draws in a table."""
    from certimdp.formats.history import read_history

    return read_history(path, shocks, columns=column_names(column), sheet=sheet, encoding=encoding)


def declared_space(
    states: str | None, actions: str | None, pairs: Path | None, encoding: str | None
) -> dict[str, Any]:
    """The `states=` and `actions=` that --states, --actions and --pairs stand for."""
    from certimdp.formats.tables.labelling import read_pairs

    if pairs is None:
        return {
            "states": None if states is None else _listed(states, "state", encoding),
            "actions": None if actions is None else _listed(actions, "action", encoding),
        }
    if states is not None or actions is not None:
        raise CertimdpError("--pairs lists the states and the actions. Give it alone.")
    actions_of = read_pairs(pairs, encoding)
    return {"states": actions_of, "actions": actions_of.__getitem__}


def _listed(text: str, kind: str, encoding: str | None) -> Sequence[Any]:
    """The labels in `0..9` (both ends included), in `low,high`, or in a file."""
    from certimdp.formats.tables.labelling import read_labels
    from certimdp.model.naming.cells import infer_labels

    if ends := re.fullmatch(r"(-?\d{1,30})\.\.(-?\d{1,30})", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    if "," not in text and Path(text).suffix:
        return read_labels(text, kind, encoding)
    return infer_labels([word.strip() for word in text.split(",")])
