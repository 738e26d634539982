"""Samples and other records in files: versioned, free of pickle, and replaced whole or not at all.

An archive is a numpy .npz file. Its member `header` is the JSON of the records, in which each array
is replaced by the name of the member that holds it. docs/reference/format.md describes the format.
"""

import csv
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from certimdp._files import replacing
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import Labels
from certimdp.storage.labels import (
    LABEL_KINDS,
    decode_label,
    decode_labels,
    encode_label,
    encode_labels,
)
from certimdp.storage.schema import RECORDS, VERSION, Schema, put_together, take_apart, too_new


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except CertimdpError as error:
        raise CertimdpError(f"{path}: {error}") from None
    except OSError as error:
        raise CertimdpError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        ArithmeticError, AttributeError, BadZipFile, EOFError, LookupError, RuntimeError,
        TypeError, ValueError, csv.Error, zlib.error,
    ) as error:  # fmt: skip
        raise CertimdpError(
            f"{path} is damaged, or is not a certimdp file ({type(error).__name__}: {error})."
        ) from error


def check_version(header: Mapping[str, Any]) -> None:
    """Refuse a format that this release does not know."""
    if header["version"] > VERSION:
        raise too_new(f"format version {header['version']}, as it reads up to {VERSION}")


def write_archive(
    path: Path, schema: Schema = RECORDS, backup: Path | None = None, **records: Any
) -> None:
    """Save records of `schema`, arrays, dicts with text keys, tuples and scalars."""
    arrays: dict[str, Any] = {}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays[name] = value
            return {"array": name}
        if isinstance(value, Labels):
            return {"labels": encode_labels(value)}
        if isinstance(value, tuple | list):
            return [encode(item, f"{name}.{i}") for i, item in enumerate(value)]
        if record := ("dict", value) if isinstance(value, Mapping) else take_apart(value, schema):
            return {record[0]: {key: encode(x, f"{name}.{key}") for key, x in record[1].items()}}
        return encode_label(value.item() if isinstance(value, np.generic) else value)

    encoded = {name: encode(record, name) for name, record in records.items()}
    header = json.dumps({"version": VERSION, "records": encoded}, allow_nan=False)
    with replacing(path, backup) as draft, draft.open("xb") as file:
        np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **arrays)


def read_archive(path: Path, schema: Schema = RECORDS) -> dict[str, Any]:
    """The records of `write_archive`, with lists as tuples and labels as `storable` gives them."""

    def decode(encoded: Any) -> Any:
        if isinstance(encoded, list):
            return tuple(map(decode, encoded))
        if not isinstance(encoded, dict) or encoded.keys() <= LABEL_KINDS:
            return decode_label(encoded)
        [(kind, content)] = encoded.items()
        if kind == "array":
            return arrays[content]
        if kind == "labels":
            return decode_labels(content)
        members = {key: decode(item) for key, item in content.items()}
        return members if kind == "dict" else put_together(kind, members, schema)

    with reading(path), path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes())
        check_version(header)
        return {name: decode(item) for name, item in header["records"].items()}
