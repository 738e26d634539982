"""Results on standard output, everything else on standard error, and the exit codes."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from certimdp.report.terminal import printable

if TYPE_CHECKING:
    from certimdp.results.result import Result

BAD_INPUT = 2
NOT_REACHED = 3


def say(*paragraphs: str) -> None:
    """Print text for people. It is never read as markup, and control characters are spelt out."""
    print(printable("\n\n".join(filter(None, paragraphs))))


def note(text: str) -> None:
    """Print a remark or an error on standard error."""
    print(printable(text), file=sys.stderr)


def show_json(record: Mapping[str, Any]) -> None:
    """Print strict JSON, whatever labels, arrays, dataclasses and infinities `record` holds."""
    from certimdp.storage.plain_json import jsonable

    print(json.dumps(jsonable(record), allow_nan=False))


def finish(result: "Result", as_json: bool, saved: Path | None = None, **extra: Any) -> None:
    """Print a result and exit with its code.

    `saved` is the folder in which the caller has saved it. `extra` are more keys for the JSON.
    """
    from certimdp.report.records import record_of
    from certimdp.report.summary import summary

    if as_json:
        show_json(record_of(result) | extra)
    else:
        say(summary(result), f"Saved in {saved}" if saved else "")
    if (result.epsilon or result.precision) and not result.certified:
        raise typer.Exit(NOT_REACHED)
