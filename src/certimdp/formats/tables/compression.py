"""Compressed text. The file's extension says which kind."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from certimdp.model.errors import CertimdpError

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def _open_zipped(path: Path, mode: str, encoding: str) -> TextIO:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise CertimdpError(f"{path} holds {len(names)} files. Unpack it, and give one.")
        try:
            return io.TextIOWrapper(archive.open(names[0]), encoding)
        except RuntimeError as error:  # A password, or a compression that Python lacks.
            raise CertimdpError(f"Cannot read {path}: {error}. Unpack it first.") from None


OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zipped,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in OPENERS
