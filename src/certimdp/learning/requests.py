"""The open requests of a run: their ids and seeds, and what an answer must match."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.results.run import Run
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.simulation.execution.streams import stream


@dataclass(frozen=True)
class Request:
    """Run the simulator `calls` times from `state` with `action`.

    `seed` is below 2**31 and differs between the requests of a run. Seed once, then make the calls.
    """

    id: int
    state: Any
    action: Any
    calls: int
    seed: int


def open_requests(run: Run) -> tuple[Ints, Ints, Ints, Ints]:
    """The id, pair number, calls and seed of each."""
    request = np.zeros(0, np.int64) if run.request is None else run.request
    pairs = np.flatnonzero(request)
    ids = run.first_id + pairs
    return ids, pairs, request[pairs], _seeds(ids - run.id_offset, run.task.seed, run.origin)


def pairs_of(run: Run, ids: Ints) -> Ints:
    """The pair number of each request, all of which must be open."""
    request, n_pairs = run.request, run.samples.space.n_pairs
    if ids.dtype.kind not in "iu":
        raise CertimdpError("Name a request by what `ask` gave, or by its id.")
    pairs = ids - run.first_id
    closed = (pairs < 0) | (pairs >= n_pairs)
    closed |= True if request is None else request[pairs.clip(0, n_pairs - 1)] == 0
    foreign = (pairs >= n_pairs) | (ids <= run.id_offset)
    if foreign.any():
        raise CertimdpError(
            f"Request {ids[foreign][0]} is not open: it is not one of this run's. Answers "
            "meant for another run would make a false certificate, so nothing was taken. Tell "
            "them to the run that asked, and keep every digit of the id."
        )
    if closed.any():
        raise CertimdpError(
            f"Request {ids[closed][0]} is not open: it was answered already, or never asked. "
            "An answer given twice would make a false certificate, so nothing was taken. "
            "Ask again to see what is open."
        )
    return pairs


def require_answered(run: Run, asked: Ints, cells: Tally) -> None:
    """The `cells` must hold exactly the calls requested at each of the pairs `asked`."""
    assert run.request is not None
    given = Samples(run.samples.problem, cells).counts
    for pair in asked[given[asked] != run.request[asked]][:1]:
        raise CertimdpError(
            f"Request {run.first_id + pair} ({run.samples.space.describe(pair)}) is for "
            f"{run.request[pair]:,} calls, but has {given[pair]:,} outcomes, so nothing was "
            "taken. Answer a request whole and once: a choice among outcomes would bias them."
        )


def _seeds(ids: Ints, *key: int) -> Ints:
    """Scatter the ids over 31 bits, the most that every language takes, with no two alike."""
    mixed, mask = ids, 2**31 - 1
    for offset, factor in stream("requests", *key).integers(2**31, size=(3, 2)).tolist():
        mixed = ((mixed + offset) & mask) * (factor | 1) & mask
        mixed ^= mixed >> 15
    return mixed
