"""Trial calls that look for a second outcome where the step is declared deterministic.

Drawing from `rng` proves nothing: Taxi draws to choose among one outcome. So a pair that draws is
tried on streams whose first numbers are all very low, or all very high, which brings out a rare
branch at either end, and then on ordinary ones.
"""

from collections.abc import Sequence
from dis import get_instructions
from inspect import CO_VARARGS, ismethod
from typing import Any

import numpy as np

from certimdp.samples.excess import not_deterministic
from certimdp.simulation.checks.generators import digest_of
from certimdp.simulation.checks.seeding import generators_made
from certimdp.simulation.checks.trial_calls import Outcome, TrialCalls
from certimdp.simulation.execution.streams import draw_globals, reseed_globals, stream
from certimdp.simulation.sources.vectorised import BatchSource

MAX_CALLS = 300
STREAMS = 12  # The most at one pair.
EXTREME_WORDS = 32
LOW, HIGH = 0x00000020, 0xFFFFFFC0  # Two such words make a uniform number about 1e-8 from an end.


def require_deterministic(trials: TrialCalls, pairs: Sequence[int], allowance: float) -> None:
    """Try `pairs` in turn within `allowance` calls.

    A pair that draws nothing is tried once. If the step may draw elsewhere, that call is not
    held against `MAX_CALLS`, so that a few random pairs among many are found.
    """
    searching = _may_draw(trials.source.step, 2 + isinstance(trials.source, BatchSource))
    stop, last = trials.calls + MAX_CALLS, trials.calls + allowance
    drawing: dict[int, Outcome] = {}

    def spent() -> bool:
        return trials.calls >= min(stop, last) or not trials.affords(1)

    def again(pair: int, key: int) -> None:
        if not spent() and (outcome := _call(trials, pair, key)[0]) != drawing[pair]:
            raise not_deterministic(trials.source.problem, pair, [drawing[pair], outcome])

    for pair in pairs:
        if spent():
            return
        outcome, drew = _call(trials, pair, 0)
        stop += searching and not drew
        if drew:
            drawing[pair] = outcome
            again(pair, 1)
            again(pair, 2)
    for key in range(3, STREAMS):
        for pair in drawing:
            again(pair, key)


def _may_draw(step: Any, place: int) -> bool:
    """False only for a function that never reads `rng`, its argument at `place`, nor `random`."""
    code = getattr(getattr(step, "py_func", step), "__code__", None)
    if code is None or code.co_flags & CO_VARARGS or code.co_argcount <= place + ismethod(step):
        return True
    rng, read = code.co_varnames[place + ismethod(step)], (x.argval for x in get_instructions(code))
    named = any(rng in (each if isinstance(each, tuple) else [each]) for each in read)
    return named or any("rand" in name or "rng" in name for name in code.co_names)


def _call(trials: TrialCalls, pair: int, key: int) -> tuple[Outcome, bool]:
    """The outcome on the stream `key`, and whether the call used any generator."""
    name = "determinism", pair, key
    rng = _starting_with((LOW, HIGH)[key], name) if key < 2 else stream(*name)
    reseed_globals(*name)
    before = digest_of(rng), draw_globals()
    reseed_globals(*name)
    with generators_made(1) as made:
        outcome = trials.call_on(pair, rng, trials.source)
    after = digest_of(rng), draw_globals()
    return outcome, bool(made or trials.source.generators) or before != after


def _starting_with(word: int, name: Any) -> np.random.Generator:
    """A Mersenne Twister whose first outputs are `word`. The rest are random, so retries end."""
    bits = np.random.MT19937(stream(*name).integers(2**63))
    state: Any = bits.state
    state["state"]["key"][:EXTREME_WORDS], state["state"]["pos"] = _untempered(word), 0
    bits.state = state
    return np.random.Generator(bits)


def _untempered(word: int) -> int:
    """The entry of the twister's state that it gives out as `word`."""
    for shift, mask in (-18, 0xFFFFFFFF), (15, 0xEFC60000), (7, 0x9D2C5680), (-11, 0xFFFFFFFF):
        entry = word
        for _ in range(5):
            entry = word ^ (entry << shift if shift > 0 else entry >> -shift) & mask
        word = entry
    return word
