"""`certimdp convert`: write a model in another format."""

from pathlib import Path
from typing import Annotated

import typer

from certimdp.cli.model_options import ModelFile, ModelOptions
from certimdp.cli.options import Json
from certimdp.cli.output import note, say, show_json
from certimdp.model.errors import CertimdpError

Destination = Annotated[
    Path,
    typer.Argument(metavar="OUTPUT", help="A name ending in .csv, .tsv, .xlsx, .parquet or .drn."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace OUTPUT if it exists.")]


def convert(
    model: ModelFile,
    output: Destination,
    *,
    force: Force = False,
    reading: ModelOptions,
    as_json: Json = False,
) -> None:
    """Write a model as a table, or as DRN for Storm."""
    from certimdp.formats.models import write_mdp

    if output.exists() and not force:
        raise CertimdpError(f"{output} exists. Choose another name, or pass --force.")
    mdp = reading.load(model)
    write_mdp(mdp, output)
    for text in mdp.notes:
        note(text)
    states, pairs = mdp.space.n_states, mdp.space.n_pairs
    if as_json:
        show_json({"path": str(output), "states": states, "pairs": pairs, "notes": mdp.notes})
    else:
        say(f"Wrote {states:,} states and {pairs:,} pairs to {output}")
