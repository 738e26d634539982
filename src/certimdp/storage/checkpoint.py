"""The folder that keeps a run."""

import sqlite3
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import monotonic

from certimdp.methods.travel.journey import Journey
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space
from certimdp.results.pace import Pace
from certimdp.results.run import Run
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.signature import Signature
from certimdp.storage.archives import read_archive, reading, write_archive
from certimdp.storage.schema import RECORDS, Schema, storable_task
from certimdp.storage.schema_methods import METHODS, method_in

INTERVAL = 1.0
LATEST, PREVIOUS = "checkpoint.npz", "checkpoint.previous.npz"


CHECKPOINT: Schema = {
    **RECORDS,
    **METHODS,
    "Run": (
        Run,
        "task method samples memory history request rounds loose batches signature audited origin "
        "skipped id_offset pace journey",
    ),
    "Pace": (Pace, "calls seconds since overhead proof"),
    "Journey": (
        Journey,
        "wanted resets left chances legs walked starts begun seen news cuts cut_steps",
    ),
    "Signature": (
        Signature,
        "parts pairs outcomes repeatable uses_globals reseeded unseeded seconds states",
    ),
}


def states_in(folder: str | PathLike[str]) -> list[Space]:
    """The space of the folder's last checkpoint. Its damage is left for `RunFolder` to report."""
    for path in (Path(folder) / name for name in (LATEST, PREVIOUS)):
        if path.exists():
            with suppress(CertimdpError, LookupError, AttributeError):
                return [read_archive(path, CHECKPOINT)["run"].samples.space]
            break
    return []


class RunFolder:
    """A folder that one live run owns. It holds the last two checkpoints."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.latest, self.previous = self.path / LATEST, self.path / PREVIOUS
        self._due = 0.0
        self._written: Run | None = None
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # SQLite's lock is portable, is not inherited by workers, and dies with the process.
            self._lock = sqlite3.connect(self.path / "lock", timeout=0, check_same_thread=False)
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise CertimdpError(
                    f"Another run is using {self.path}. Wait for it, or choose another folder."
                ) from None
            raise CertimdpError(f"Cannot use {self.path} as a run folder: {error}.") from error
        for draft in self.path.glob(".*.checkpoint.npz"):
            draft.unlink()

    def read(self) -> Run | None:
        """The last checkpoint, if there is one."""
        for path in self.latest, self.previous:
            if path.exists():
                try:
                    records = read_archive(path, CHECKPOINT)
                    with reading(path):
                        if isinstance((run := records["run"]).method, str):
                            return replace(run, method=method_in(run.method))
                        return run
                except CertimdpError as error:
                    if path is self.previous or not self.previous.exists():
                        raise
                    raise CertimdpError(
                        f"{error} Delete that file to go on from the checkpoint before it, "
                        f"{self.previous.name}."
                    ) from None
        return None

    def write(self, run: Run) -> None:
        """Replace the checkpoint. At every moment, one of the two files is whole."""
        if run is self._written:
            return
        start, task = monotonic(), storable_task(run.task, run.samples.space)
        stored = replace(run, task=task, loose=(Tally.join(run.loose),) if run.loose else ())
        write_archive(self.latest, CHECKPOINT, self.previous, run=stored)
        self._due, self._written = start + max(INTERVAL, 10 * (monotonic() - start)), run

    @property
    def due(self) -> bool:
        """About once a second, or less often where writing would take a tenth of the time."""
        return monotonic() >= self._due

    def close(self) -> None:
        self._lock.close()
