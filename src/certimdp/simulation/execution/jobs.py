"""The work that one worker does at a time: some batches in, their counts out."""

import threading
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import ceil, inf
from time import perf_counter, time
from traceback import format_exception
from typing import Any

from certimdp.model.arrays import exact_sum
from certimdp.model.errors import CertimdpError
from certimdp.samples.batches import Batches
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.generators import (
    UnsoundSimulator,
    fixed_seed,
    require_unused,
    states_of,
)
from certimdp.simulation.checks.seeding import generators_made
from certimdp.simulation.execution.streams import (
    borrowed_globals,
    draw_globals,
    reseed_globals,
    stream,
)
from certimdp.simulation.failures import SimulatorError
from certimdp.simulation.sources.source import Source

SHORTEST_JOB, LONGEST_JOB = 0.01, 1.0  # Seconds.
_ONE_THREAD = threading.Lock()


@dataclass(frozen=True, eq=False)
class Job:
    """Batches whose streams begin with `key`.

    Attributes:
        own: The simulator's generators that it may draw from.
        alone: It uses the global generators, so threads must take turns.
        deadline: The time of day, in seconds, after which no call begins.
    """

    batches: Batches
    key: tuple[int, ...]
    own: Collection[str] = ()
    alone: bool = False
    deadline: float = inf


@dataclass(frozen=True, eq=False)
class Delivery:
    """The loose cells of a job's first `batches` batches: all, unless `error` stopped it.

    If the deadline `cut` the job, the last batch may be partial. It has every call that was begun.
    """

    cells: Tally
    batches: int
    seconds: float
    error: BaseException | None = None
    cut: bool = False


def uncut(work: Any) -> Any:
    """Work for a second try. A deadline could then hide the outcome that ended the first."""
    return replace(work, deadline=inf) if hasattr(work, "deadline") else work


def wave(left: int, width: int, seconds: float | None) -> list[int]:
    """How many of the batches `left`, each of about `seconds`, to hand each of `width` workers.

    Jobs are short enough for a checkpoint and long enough to be worth sending. Waves halve towards
    the end, so that the workers finish together.
    """
    if not seconds:
        return [1] * min(left, width)
    share = ceil(left / width)
    if width > 1 and share * seconds > LONGEST_JOB / 2:
        share = ceil(share / 2)
    share = max(1, min(share, int(LONGEST_JOB / seconds)), int(SHORTEST_JOB / seconds))
    return [min(share, left - first) for first in range(0, min(left, share * width), share)]


def run_job(source: Source, job: Job) -> Delivery:
    """Draw the batches. Each is counted by itself, so how they are grouped changes no bit."""
    drawn: list[Tally] = []
    failure: BaseException | None = None
    before = states_of(source.generators)
    turn = _ONE_THREAD if job.alone else nullcontext()
    # The streams come first, since the watch would look into the making of each.
    keys = [(*job.key, *name) for name in job.batches.names.tolist()]
    streams = [stream(*key) for key in keys]
    with turn, borrowed_globals(), generators_made(4) as made:
        start = perf_counter()
        try:
            for (pairs, sizes, _), key, rng in zip(job.batches, keys, streams, strict=True):
                if time() >= job.deadline:
                    break
                reseed_globals(*key)
                made.clear()
                drawn.append(source.draw(pairs, sizes, rng, job.deadline))
                if source.ledger.repeats(int(pairs[0]), made[:], draw_globals()):
                    raise fixed_seed(f"or after {source.problem.space.describe(pairs[0])}")
        except UnsoundSimulator:
            raise
        except (CertimdpError, KeyboardInterrupt, SystemError) as error:
            failure = error
        seconds = perf_counter() - start
    require_unused(before, states_of(source.generators), job.own)
    cells = Tally.join(drawn or [Tally.empty()])
    cut = exact_sum(cells.counts) < exact_sum(job.batches.part(0, len(drawn)).sizes)
    cut |= failure is None and len(drawn) < len(job.batches)
    return Delivery(cells, len(drawn), seconds, failure, cut)


def is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C caused this. Compiled code turns it into an error of another kind."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None


def keep_traceback(error: BaseException | None) -> None:
    """Write the simulator's own traceback into a note, since a cause does not leave a worker."""
    if isinstance(error, SimulatorError) and error.__cause__ is not None:
        error.add_note("In the worker:\n" + "".join(format_exception(error.__cause__)))
