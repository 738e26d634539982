"""Reading and writing models. The file's extension picks the format."""

import os
from pathlib import Path

from certimdp.formats.explicit.drn import read_drn
from certimdp.formats.explicit.drn_writer import write_drn
from certimdp.formats.explicit.prism import read_prism
from certimdp.formats.files import PathLike, kind_of
from certimdp.formats.model_tables import read_model_table, write_model_table
from certimdp.formats.tables.columns import Names
from certimdp.formats.tables.table import Tabular
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP


def read_mdp(
    path: Tabular,
    *,
    columns: Names | None = None,
    reward_model: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> MDP:
    """Read a model from a table, from PRISM's explicit `.tra` files, or from Storm's `.drn`.

    A table is delimited text (gzipped or not), an `.xlsx` or `.parquet` file, or a DataFrame, with
    the columns state, action, next_state, probability, reward and, if episodes end, terminated.
    With a column duration, `Average` is per unit of time.
    Labels that are all whole numbers become ints. Whatever was changed is in the model's `notes`.

    Args:
        columns: A table's own names for those columns, as in `{"reward": "profit"}`.
        reward_model: Which rewards of a PRISM or DRN model to use, if it has several.
        sheet: Which sheet of a workbook to use, if several hold a model.
        encoding: The encoding of delimited text, if it is not UTF-8.
    """
    kind = kind_of(Path(path)) if isinstance(path, str | os.PathLike) else None
    match kind:
        case ".drn":
            return read_drn(Path(path), reward_model)
        case ".tra":
            return read_prism(Path(path), reward_model)
        case ".lab" | ".sta" | ".srew" | ".trew" | ".rews" | ".rewt":
            raise CertimdpError(f"{path} is one part of a PRISM model. Give its .tra file.")
        case ".prism" | ".nm" | ".pm" | ".jani":
            raise CertimdpError(
                f"{path} is a program, not an explicit model. Export it first, with PRISM's "
                "-exportmodel model.all or Storm's --exportbuild model.drn."
            )
    if reward_model is not None:
        raise CertimdpError(
            "A table has no reward models. Choose its rewards with --column reward=NAME (columns=)."
        )
    return read_model_table(path, columns or {}, sheet, encoding)


def write_mdp(mdp: MDP, path: PathLike) -> None:
    """Write a model as `.csv`, `.tsv`, `.xlsx`, `.parquet` or `.drn`. Text may end in `.gz`."""
    if not isinstance(mdp, MDP):
        raise CertimdpError(f"write_mdp takes the model first, not a {type(mdp).__name__}.")
    if kind_of(Path(path)) == ".drn":
        if mdp.durations is not None:
            raise CertimdpError("DRN cannot hold this model's durations. Write it as a table.")
        write_drn(mdp, Path(path))
    else:
        write_model_table(mdp, Path(path))
