"""The one way to write a file: whole or not at all, and on the disk before we go on."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from certimdp.model.errors import CertimdpError


@contextmanager
def replacing(path: Path, backup: Path | None = None) -> Iterator[Path]:
    """A draft, with the same extension, that takes the place of `path` once it is written.

    The file that it replaces becomes `backup`, if that is given.
    """
    draft = path.with_name(f".{uuid4().hex[:8]}.{path.name.lower()}")
    try:
        yield draft
        _sync(draft, os.O_RDWR)
        if backup is not None and path.exists():
            path.replace(backup)
        draft.replace(path)
        try:
            _sync(path.parent, os.O_RDONLY)
        except OSError as error:  # Windows and some network drives cannot sync a folder.
            if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
                raise
    except OSError as error:
        raise CertimdpError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
