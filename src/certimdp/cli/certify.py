"""`certimdp certify`: a policy and a bound on its loss, from a log."""

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certimdp.cli import options
from certimdp.cli.declaring import Declared, Described, declaration
from certimdp.cli.goal import Goal, Start
from certimdp.cli.model_options import TableOptions
from certimdp.cli.named.policies import Policies
from certimdp.cli.named.states import blaming_the_start, start_from
from certimdp.cli.named.targets import open_target
from certimdp.cli.output import finish
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.samples.samples import Samples

Logs = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        help="Tables of state, action, reward, and next_state or episode; a saved result; or "
        "file.py:name of Shocks, with --history.",
    ),
]
Separate = Annotated[
    bool, declaration("--separate", None, "Each file has its own runs, even if their ids recur.")
]
History = Annotated[
    list[Path] | None,
    typer.Option("--history", metavar="FILE", help="A table of past shocks, such as demands."),
]


def certify(
    logs: Logs,
    *,
    goal: Goal,
    declared: Declared,
    history: History = None,
    start: Start = None,
    described: Described,
    separate: Separate = False,
    policies: Policies,
    accuracy: options.Accuracy,
    out: options.Out = None,
    reading: TableOptions,
    as_json: options.Json = False,
) -> None:
    """Bound the loss of the best policy found in a log or a history, or of your own."""
    from certimdp.formats.logs.reading import NO_RANGE, read_samples
    from certimdp.learning.certify import certify as certify_samples
    from certimdp.storage.loading import load

    as_log = bool(logs[1:]) or separate or described != Described()
    log = next((path for path in logs if path.is_dir()), None)
    if history or re.search(r"\.py(:|$)", str(logs[0])):
        if as_log or declared.given:
            raise CertimdpError(
                "Shocks hold their own declarations. Give file.py:name and --history FILE, without "
                "other files or the options that describe a log."
            )
        samples = _from_shocks(str(logs[0]), history, reading)
    elif log is None:
        if described.reward_range is None and not goal.reach:
            raise CertimdpError(NO_RANGE)
        samples = read_samples(
            logs,
            separate=separate,
            reward_range=described.reward_range,
            duration_range=described.duration_range,
            **described.space(reading.encoding),
            episodic=described.episodic or None,
            columns=reading.names | ({} if described.reward_range else {"reward": None}),
            sheet=reading.sheet,
            encoding=reading.encoding,
            **declared.given,
        )
    elif as_log or reading.column or reading.sheet:
        raise CertimdpError(
            f"{log} is a folder, and a saved result holds its own declarations. "
            "Give it alone, without the options that describe a log."
        )
    else:
        samples = load(log).samples
        samples = samples.under(declared.added_to(samples.problem, reading.encoding))
    labels = samples.problem.named_sets
    with blaming_the_start(start, samples.space):
        result = certify_samples(
            samples,
            goal.criterion(samples.space, labels),
            **vars(accuracy),
            **policies.read(samples.space, reading),
            start=start_from(start, samples.space, labels),
        )
    if out is not None:
        result.save(out)
    finish(result, as_json, saved=out)


def _from_shocks(target: str, history: list[Path] | None, reading: TableOptions) -> "Samples":
    from certimdp.formats.history import read_history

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
    return read_history(history[0], shocks, **reading.keywords)
