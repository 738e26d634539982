"""What `--help` adds to the options: an example of each subcommand."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

EXAMPLES = {
    "learn": "example:machine --discount 0.99 --epsilon 1 --out run",
    "certify": "log.csv --discount 0.95 --reward-range 0 1",
    "solve": "model.csv --average",
    "verify": "run",
    "report": "run",
    "inspect": "example:riverswim",
    "compare": "example:riverswim --average --epsilon 0.1",
    "convert": "model.csv model.drn",
    "ask": "job --states 0 --actions 1,2 --reward-range 0 1 --average --epsilon 0.5",
    "tell": "job answers.csv",
}


def epilog(name: str) -> str:
    return f"For example:\n\n`certimdp {name} {EXAMPLES[name]}`"


def _bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer would show a flag as `--json <bool>`, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class Program(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))
