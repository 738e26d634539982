"""A policy on the command line: a table, a saved result, or a name in a Python file."""

import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli.model_options import TableOptions
from certimdp.cli.named.targets import names_in
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.model.policy import AnyPolicy
    from certimdp.model.space import Space

FORMS = "A table of state, action and perhaps probability, or file.py:name."
PolicyName = Annotated[
    str | None, typer.Option("--policy", metavar="POLICY", help=f"Certify this policy. {FORMS}")
]
BaselineName = Annotated[
    str | None,
    typer.Option("--baseline", metavar="POLICY", help=f"Prove a gain over this policy. {FORMS}"),
]


@dataclass(frozen=True)
class Policies:
    """The policies that a user names, under the names of the library's keywords."""

    policy: PolicyName = None
    baseline: BaselineName = None

    def read(self, space: "Space", reading: TableOptions) -> dict[str, Any]:
        given = {name: text for name, text in vars(self).items() if text is not None}
        found = {text: policy_from(text, space, reading) for text in dict.fromkeys(given.values())}
        return {name: found[text] for name, text in given.items()}


def policy_from(text: str, space: "Space", reading: TableOptions) -> "AnyPolicy":
    """The policy in a table, in a result's folder, or under a name in a Python file."""
    from certimdp.formats.policies import read_policy, read_policy_beside
    from certimdp.model.policy import as_policy

    if not (script := re.fullmatch(r"(.+?\.py)(?::(.*))?", text, re.DOTALL)):
        if (path := Path(text)).is_dir():
            return read_policy(path / "policy.csv", space)
        return read_policy_beside(path, space, reading.names, reading.encoding)
    path, name = Path(script[1]), script[2]
    with redirect_stdout(sys.stderr):  # The file may print.
        found = names_in(path).get(name)
        if not callable(found) and not isinstance(found, Mapping):
            raise CertimdpError(
                f"Write {path}:NAME, where NAME is a function of the state, or a mapping from "
                "states to actions." + f" {name!r} is neither in that file." * bool(name)
            )
        try:
            return found if space.unlisted else as_policy(space, found)
        except CertimdpError as error:
            raise CertimdpError(f"{text}: {error}") from error
