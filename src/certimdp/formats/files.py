"""Opening files, with errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from certimdp.formats.tables.compression import DAMAGE, OPENERS, is_compressed
from certimdp.model.errors import CertimdpError

PathLike = str | os.PathLike[str]


def kind_of(path: Path) -> str:
    """The extension in lower case, looking past that of a compression."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into an error that names it."""
    try:
        with needing_tables(path):
            yield
    except UnicodeError:
        raise undecodable(path) from None
    except (OSError, *DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise CertimdpError(f"Cannot read {path}: {reason}.") from None


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file, compressed or not. The default is UTF-8, with any byte-order mark."""
    with reading(path):
        try:
            opener = OPENERS.get(path.suffix.lower(), open)
            file = opener(path, "rt", encoding=encoding or "utf-8-sig")
        except LookupError:
            raise CertimdpError(f"{encoding!r} is not an encoding. Try cp1252 or utf-16.") from None
        with file:
            yield file


def undecodable(path: PathLike) -> CertimdpError:
    return CertimdpError(
        f"{path} is not text in the expected encoding. Save it as UTF-8. For a model, a log or a "
        "history, you can name its encoding, such as --encoding cp1252 or utf-16 (encoding=)."
    )


@contextmanager
def needing_tables(path: Path) -> Iterator[None]:
    """Say what to install if the library for this kind of file is missing."""
    try:
        yield
    except ImportError as error:
        raise CertimdpError(
            f'{path} needs the tables extra: run pip install ".[tables]" in a clone. ({error})'
        ) from None
