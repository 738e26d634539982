"""The one writer of tables. Labels stay text in a spreadsheet, and read back unchanged."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certimdp._files import replacing
from certimdp.formats.files import PathLike, kind_of, needing_tables
from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.cells import to_cells
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space

MAX_SHEET_ROWS = 1_048_575
MAX_CELL_LENGTH = 32_767


def label_column(labels: Labels, numbers: Ints, cells: list[str] | None = None) -> NDArray[Any]:
    """The `cells` of the labels with the given numbers. The number `len(labels)` is a blank."""
    if numbers.max(initial=0) < len(labels) and all(
        type(label) is int and abs(label) < 10**15 for label in labels
    ):
        return np.array(labels.items)[numbers]
    return np.array([*(cells or to_cells(labels)), ""], object)[numbers]


def pair_columns(space: Space, pairs: Ints) -> dict[str, NDArray[Any]]:
    """The `state` and `action` columns of some pairs."""
    return {
        "state": label_column(space.states, space.state_of[pairs]),
        "action": label_column(space.actions, space.action_ids[pairs]),
    }


def write_table(target: PathLike | TextIO, columns: Mapping[str, Any]) -> None:
    """Write columns, those of labels made by `label_column`, to a file or as CSV to a stream."""
    frame = pd.DataFrame(columns)
    if not isinstance(target, str) and not hasattr(target, "__fspath__"):
        frame.to_csv(target, index=False, lineterminator="\n")
        return
    path = Path(target)
    with needing_tables(path), replacing(path) as scratch:
        match kind_of(path):
            case ".csv" | ".tsv" as kind:
                frame.to_csv(scratch, sep="," if kind == ".csv" else "\t", index=False)
            case ".parquet":
                frame.to_parquet(scratch, index=False)
            case ".xlsx" if any(len(str(x)) > MAX_CELL_LENGTH for x in frame.to_numpy().flat):
                raise CertimdpError(
                    f"A sheet cannot hold a label of over {MAX_CELL_LENGTH:,} characters. "
                    "Write a .csv."
                )
            case ".xlsx" if len(frame) <= MAX_SHEET_ROWS:
                frame.to_excel(scratch, index=False, engine="openpyxl")
            case ".xlsx":
                raise CertimdpError(f"A sheet cannot hold {len(frame):,} rows. Write a .csv.")
            case _:
                raise CertimdpError(
                    f"Cannot write a table to {path}. End its name in .csv, .tsv, .csv.gz, .xlsx "
                    "or .parquet."
                )
