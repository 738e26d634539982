"""The whole state of a run, and the folder that keeps it."""

import sqlite3
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Self

import numpy as np

from certimdp.methods.method import Memory, Method, Task
from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.results.result import Round
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.guards import Signature
from certimdp.storage.archives import read_archive, reading, write_archive
from certimdp.storage.schema import RECORDS, Schema, storable_task
from certimdp.storage.schema_methods import METHODS, method_in

INTERVAL = 1.0


@dataclass(frozen=True, eq=False)
class Run:
    """Immutable, and replaced in one assignment, so that Ctrl-C never finds it half changed.

    Attributes:
        method: Its `identity`: a built-in method itself, or the `repr` of another.
        request: The calls of this round that are not yet in `samples`. None between rounds.
        rounds: The rounds opened, under any task. It numbers the requests of `ask`.
        loose, batches: The cells of the first batches of `request`, and how many those are. They
            are merged at fixed points, so that rounding does not depend on timing.
        signature: The simulator's, or None if it has not run yet or runs elsewhere.
        audited: The calls when the simulator was last checked.
        origin: The calls that the run started from. It keeps the seeds of `ask` from repeating.
        id_offset: Drawn at random and added to the ids of `ask`, so that no other run takes them.
    """

    task: Task
    method: Method | str
    samples: Samples
    memory: Memory = field(default_factory=dict)
    history: tuple[Round, ...] = ()
    request: Ints | None = None
    rounds: int = 0
    loose: tuple[Tally, ...] = ()
    batches: int = 0
    signature: Signature | None = None
    audited: int = 0
    origin: int = 0
    id_offset: int = 0

    def after(self, cells: Tally, batches: int) -> Self:
        """With the next batches of the request drawn."""
        samples = self.samples
        if samples.owed is not None:
            samples = replace(samples, owed=samples.owed.after(batches))
        loose = *self.loose, cells
        return replace(self, samples=samples, loose=loose, batches=self.batches + batches)

    def merged(self) -> Self:
        """With the loose cells in the samples. The round ends when nothing is left to ask for."""
        if not self.loose or self.request is None:
            return self
        samples = self.samples.add(*self.loose)
        left = self.request - (samples.counts - self.samples.counts)
        request = left if np.any(left) else None
        return replace(self, samples=samples, request=request, loose=(), batches=0)


CHECKPOINT: Schema = {
    **RECORDS,
    **METHODS,
    "Run": (
        Run,
        "task method samples memory history request rounds loose batches signature audited origin "
        "id_offset",
    ),
    "Signature": (
        Signature,
        "parts pairs outcomes repeatable uses_globals reseeded unseeded seconds",
    ),
}


class RunFolder:
    """A folder that one live run owns. It holds the last two checkpoints."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.latest = self.path / "checkpoint.npz"
        self.previous = self.path / "checkpoint.previous.npz"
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

    def write_if_due(self, run: Run) -> None:
        """Write about once a second, or less often where that would take a tenth of the time."""
        if monotonic() >= self._due:
            self.write(run)

    def close(self) -> None:
        self._lock.close()
