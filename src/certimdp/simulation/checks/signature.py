"""Cheap checks that a simulator's samples are independent, and that it is still the same one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from operator import length_hint
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools
from certimdp.simulation.checks.contents import Contents
from certimdp.simulation.checks.determinism import require_deterministic
from certimdp.simulation.checks.generators import (
    looks_unseeded,
    require_unused,
    restoring,
    states_of,
)
from certimdp.simulation.checks.trial_calls import Outcome, TrialCalls, returns, walks_through
from certimdp.simulation.execution.streams import borrowed_globals, is_stream, stream
from certimdp.simulation.sources.plain import PlainSource
from certimdp.simulation.sources.source import Source, StepSource

TRIALS, FEWEST_TRIALS, CALLS_PER_TRIAL = 12, 2, 40
MAX_SEED_TRIALS = 5000
OVERHEAD = 1e-4  # Seconds around a trial call that a call within a batch does not pay.
KIND = "the kind of simulator"


@dataclass(frozen=True)
class Signature:
    """What is known of a simulator without its samples. It is kept with a checkpoint.

    Attributes:
        parts: A digest of each function and variable that calls leave unchanged.
        pairs, outcomes: The trial calls.
        repeatable: Whether the same stream has always given the same outcome.
        uses_globals: Whether it draws from `random` or `numpy.random`.
        reseeded: Its generators that it seeds anew from the stream.
        unseeded: Its generators seeded by the system, with their states before the trials.
        seconds: At least this much time per call.
        states: If they are not listed, those that were tried. `pairs` counts their pairs alone.
    """

    parts: dict[str, str]
    pairs: tuple[int, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    repeatable: bool = False
    uses_globals: bool = False
    reseeded: tuple[str, ...] = ()
    unseeded: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    states: tuple[int, ...] = ()


def examine(
    source: Source, pairs: Sequence[int] | None, allowance: float, copied: bool, seconds: float
) -> tuple[Signature, int]:
    """The signature, and the calls that it took. `copied` says that workers run the simulator.

    The calls that fit in `seconds` count as a budget. Given `pairs` are tried whatever they take.
    """
    if not isinstance(source, StepSource):
        source.require_limits()
        return Signature({KIND: "model", "the model": source.digest}), 0
    given, pairs = bool(pairs), pairs or _trial_pairs(source, allowance)
    trials, before = TrialCalls(source, allowance), Contents(source.step)
    at_start = states_of(before.generators)
    unread = {name: length_hint(cursor) for name, cursor in before.cursors.items()}
    with borrowed_globals():
        outcomes, trail = [], []
        for key, pair in enumerate(pairs):
            outcomes.append(trials.first_call(pair, key))
            trail.append(states_of(before.generators))
            pace = min(trials.seconds[1:]) - OVERHEAD  # The first call may import or compile.
            trials.allowance = min(allowance, max(seconds, 0) / pace) if pace > 0 else allowance
            if not given and key + 1 >= max(FEWEST_TRIALS, trials.allowance / CALLS_PER_TRIAL):
                break
        pairs = pairs[: len(outcomes)]
        generators = Contents(source.step).generators  # It may make one on first use.
        midway, unsteady = states_of(generators), []
        for key, pair in reversed(list(enumerate(pairs))):
            if not trials.repeats(pair, key, outcomes[key], generators):
                unsteady.append(pair)
            trail.append(states_of(before.generators))
        reseeded = tuple(name for name in at_start if returns([step[name] for step in trail]))
        reseeded += _set_to_rng(source, generators)
        unseeded = {
            name: at_start.get(name, midway[name])
            for name, generator in generators.items()
            if looks_unseeded(generator) and not copied
        }
        at_end = states_of(generators)
        used = states_of(before.generators)
        _try_everywhere(trials, list(generators.values()))
        for name, cursor in before.cursors.items():
            if length_hint(cursor) != unread[name]:
                raise walks_through(name, shocks=source.problem.rule is not None)
        require_unused(at_start, used, {*reseeded, *unseeded})
        require_unused(midway, at_end, {*reseeded, *unseeded})
        parts = dict(Contents(source.step).fingerprint.items() & before.fingerprint.items())
        if unsteady and all(at_end[name] == midway[name] for name in unseeded):
            trials.require_no_memory(unsteady, pairs)
    parts[KIND] = f"{type(source).__name__} {source.batch_size}"
    seconds = max(0.0, float(np.quantile(trials.seconds, 0.25)) - OVERHEAD)
    signature = Signature(
        parts,
        tuple(pairs),
        tuple(outcomes),
        repeatable=not (unsteady or trials.fresh),
        uses_globals=trials.uses_globals,
        reseeded=reseeded,
        unseeded=unseeded,
        seconds=seconds if isinstance(source, PlainSource) else 0.0,
    )
    return signature, trials.calls


def _try_everywhere(trials: TrialCalls, carried: list[Any]) -> None:
    """A random pair is tried for a fixed seed, and a deterministic one for a second outcome."""
    source, allowance = trials.source, trials.allowance
    most, limits = int(min(MAX_SEED_TRIALS, allowance / 20)), source.problem.limits
    sure = np.zeros(source.problem.space.n_pairs, bool) if limits is None else limits.deterministic
    trials.require_no_fixed_seed(_shuffled_pairs(source, most, ~sure), carried)
    spare = max(most, allowance - trials.calls - len(sure))
    with restoring(carried):
        require_deterministic(trials, _shuffled_pairs(source, MAX_SEED_TRIALS, sure), spare)


def audit(source: StepSource, signature: Signature, allowance: float) -> tuple[Signature, int]:
    """Make the trial calls again later in a run, when a drifting simulator has had time to show."""
    trials, pairs, then = TrialCalls(source, allowance), signature.pairs, signature.outcomes
    if not trials.affords(len(pairs)):
        return signature, 0
    with borrowed_globals():
        now = [trials.call(pair, key) for key, pair in enumerate(pairs)]
        if (pair := trials.changed(pairs, then, now)) is not None:
            raise trials.memory_error(pair)
        unsteady = [pair for key, pair in enumerate(pairs) if now[key] != then[key]]
        if unsteady and not signature.unseeded:
            trials.require_no_memory(unsteady, pairs)
    return replace(signature, repeatable=not unsteady), trials.calls


def differences(source: Source, old: Signature, new: Signature) -> list[str]:
    """How the simulator differs from the one behind `old`, in words, as far as can be told."""
    found = [
        f"{name} changed" for name, part in new.parts.items() if old.parts.get(name, part) != part
    ]
    if not found and old.repeatable and new.repeatable and isinstance(source, StepSource):
        with borrowed_globals():
            pair = TrialCalls(source, np.inf).changed(old.pairs, old.outcomes, new.outcomes)
        if pair is not None:
            where = source.problem.space.describe(pair)
            found.append(f"the same random numbers now give another outcome at {where}")
    return sorted(found)


def _set_to_rng(source: StepSource, earlier: dict[str, Any]) -> tuple[str, ...]:
    """The variables that every call sets to its `rng`, and that hold the last one until then."""
    names = [name for name, generator in earlier.items() if is_stream(generator)]
    now = Contents(source.step).generators if names else {}
    return tuple(name for name in names if now.get(name) is not earlier[name])


def _trial_pairs(source: StepSource, allowance: float) -> tuple[int, ...]:
    """Pairs spread over the problem, the first one twice. A small budget gets fewer."""
    chosen = _shuffled_pairs(source, TRIALS)
    return tuple(islice(cycle(chosen[:1] + chosen), int(min(TRIALS, allowance / CALLS_PER_TRIAL))))


def _shuffled_pairs(source: StepSource, most: int, among: Bools | bool = True) -> list[int]:
    """Up to `most` of the pairs that are ever sampled."""
    pairs: Any = np.arange(source.problem.space.n_pairs)
    if rule := source.problem.rule:
        pairs = rule.first_pairs
    if knowledge := source.problem.knowledge:
        pairs = pairs[np.diff(knowledge.exact.indptr) == 0]
    pairs = pairs[np.broadcast_to(among, source.problem.space.n_pairs)[pairs]]
    return stream("trial pairs").choice(pairs, min(most, len(pairs)), replace=False).tolist()
