"""Copies of a simulator for workers. These bytes go to the user's own workers, and to no file."""

import pickle
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from io import BytesIO
from typing import Any

import cloudpickle

from certimdp.model.errors import CertimdpError
from certimdp.simulation.checks.contents import Contents
from certimdp.simulation.execution import streams
from certimdp.simulation.sources.source import Shipped


def _global(name: str) -> Any:
    return getattr(streams, name)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """After `from random import random`, a copy still means the worker's global generator."""

    def reducer_override(self, value: Any) -> Any:
        for name in "GLOBAL_RANDOM", "GLOBAL_NUMPY":
            if value is _global(name):
                return _global, (name,)
        return super().reducer_override(value)


def _dumps(source: object) -> bytes:
    buffer = BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(source)
    return buffer.getvalue()


def pack(source: Shipped) -> bytes:
    """The simulator with the user's own code inside, so that a worker need not have their files."""
    space = source.problem.space
    return _with_code(source, (source.code, space.labels(0) if space.n_pairs else ()))


class Parcel:
    """A value with labels that travels as the simulator does, so that both have the same types."""

    def __init__(self, value: Any, labels: Iterable[Any] = ()) -> None:
        self.value, self._kinds = value, list({type(label): label for label in labels}.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (_with_code(self.value, self._kinds),)


def _opened(payload: bytes) -> Parcel:
    return Parcel(unpack(payload))


def _with_code(source: object, users: object) -> bytes:
    modules = Contents(users).modules
    with suppress(Exception), ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return _dumps(source)
    try:  # The module holds something like an open file, so each worker must import it.
        return _dumps(source)
    except Exception as error:
        raise CertimdpError(
            f"The simulator cannot be sent to workers: {error}. Open files, locks and connections "
            "inside the step function, or run without workers."
        ) from error


def unpack(payload: bytes) -> Shipped:
    """The inverse of `pack`."""
    try:
        return pickle.loads(payload)
    except Exception as error:
        raise CertimdpError(
            f"A worker cannot load the simulator: {error!r}. Install on every worker what the "
            "simulator imports."
        ) from error
