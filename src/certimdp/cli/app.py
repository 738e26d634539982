"""The subcommands, and the one place where an error becomes a message and an exit code."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

from certimdp.cli.ask import ask
from certimdp.cli.certify import certify
from certimdp.cli.compare import compare
from certimdp.cli.convert import convert
from certimdp.cli.help import Command, Program, epilog
from certimdp.cli.inspect import inspect
from certimdp.cli.learn import learn
from certimdp.cli.output import BAD_INPUT, note
from certimdp.cli.report import report
from certimdp.cli.solve import solve
from certimdp.cli.tell import tell
from certimdp.cli.verify import verify
from certimdp.model.errors import CertimdpError

app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done; 2 bad input; 3 epsilon or precision missed, result still written.",
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("certimdp", version("certimdp"))
        raise typer.Exit


@app.callback()
def _certimdp(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Policies with proofs for finite decision problems, from a simulator or a log."""


def _spliced(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with the fields of each dataclass that it takes as options of its own.

    A dataclass whose parameter has the default None stays None when none of its options is given.
    """
    own, groups, every = signature(command).parameters, {}, list[Parameter]()
    for name, parameter in own.items():
        kind = (get_args(parameter.annotation) or [parameter.annotation])[0]
        if isinstance(kind, type) and is_dataclass(kind):
            groups[name] = kind
            every += signature(kind).parameters.values()
        else:
            every.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            chosen = {field.name: given.pop(field.name) for field in fields(group)}
            unset = all(value is None or value is False or value == [] for value in chosen.values())
            given[name] = None if unset and own[name].default is None else group(**chosen)
        command(**given)

    vars(run)["__signature__"] = Signature([p.replace(kind=p.KEYWORD_ONLY) for p in every])
    run.__annotations__ = {p.name: p.annotation for p in every}
    return run


def _without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        try:
            return command(**options)
        except BrokenPipeError:
            raise  # The reader has left, as `head` does. Typer ends quietly.
        except CertimdpError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        except MemoryError:
            message = "There is not enough memory for this problem."
        note(f"Error: {message}")
        raise typer.Exit(BAD_INPUT)

    return run


for _command in learn, certify, solve, verify, report, inspect, compare, convert, ask, tell:
    _register = app.command(cls=Command, epilog=epilog(_command.__name__))
    _register(_without_tracebacks(_spliced(_command)))
