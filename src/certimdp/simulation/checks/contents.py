"""What a step function holds: its code, its variables, and generators of its own."""

import gc
import marshal
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import blake2b
from numbers import Number
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from certimdp.simulation.checks.generators import is_generator
from certimdp.simulation.execution.streams import GLOBAL_NUMPY, GLOBAL_RANDOM

MAX_OBJECTS = 300_000
_CONTAINERS = dict, list, tuple, set, frozenset, deque
_CURSORS: tuple[type, ...] = type(iter([])), type(iter(())), type(iter(np.empty(0)))
# Objects of other libraries hold process ids, clocks and the like, which are no part of a model.
_MODEL_PACKAGES = {"certimdp", "gymnasium", "scipy", "types", "argparse"}


class Contents:
    """A breadth-first walk from a step function.

    Attributes:
        generators: The random generators found, by the name of the variable that leads to each.
        cursors: The iterators over lists and arrays, likewise.
        modules: The user's own modules whose code was met.
    """

    def __init__(self, step: object, root: str = "step") -> None:
        self.generators: dict[str, Any] = {}
        self.cursors: dict[str, Any] = {}
        self.modules: set[ModuleType] = set()
        self._hashes: dict[str, Any] = defaultdict(partial(blake2b, digest_size=8))
        self._queue: deque[tuple[str, Any, bool]] = deque([(root, step, True)])
        seen = {id(GLOBAL_RANDOM): GLOBAL_RANDOM, id(GLOBAL_NUMPY): GLOBAL_NUMPY}
        while self._queue and len(seen) < MAX_OBJECTS:
            name, value, hashed = self._queue.popleft()
            if (data := _as_data(value)) is not None:
                self._hashes[name if hashed else ""].update(data)
            elif id(value) not in seen or isinstance(value, tuple):
                seen[id(value)] = value
                self._queue.extend(self._parts(name, value, hashed))

    @property
    def fingerprint(self) -> dict[str, str]:
        """A digest of each function and variable, by name, that is the same in every process."""
        return {name: digest.hexdigest() for name, digest in self._hashes.items() if name}

    def _parts(self, name: str, value: Any, hashed: bool) -> Iterator[tuple[str, Any, bool]]:
        if isinstance(value, _CURSORS):
            self.cursors[name] = value
        if is_generator(value):
            twin = name in self.generators
            self.generators[f"{name} #{len(self.generators)}" if twin else name] = value
        elif is_jitted(value):
            yield name, value.py_func, hashed
        elif isinstance(value, FunctionType):
            yield from self._function_parts(name, value, hashed)
        elif isinstance(value, MethodType):
            yield name, value.__func__, hashed
            yield name, value.__self__, hashed
        elif isinstance(value, BuiltinMethodType):
            yield name, value.__name__, hashed
            yield name, value.__self__, hashed
        elif isinstance(value, partial):
            yield name, (value.func, value.args, value.keywords), hashed
        elif isinstance(value, ModuleType):
            found = (item for item in list(vars(value).items()) if is_generator(item[1]))
            yield from ((f"{name}.{key}", part, False) for key, part in found)
        elif isinstance(value, type):
            for cls in filter(lambda cls: self._is_users(cls.__module__), value.__mro__):
                for key, part in vars(cls).items():
                    part = getattr(part, "fget", None) or getattr(part, "__func__", part)
                    if isinstance(part, FunctionType) or not key.startswith(("__", "_abc")):
                        yield f"{cls.__name__}.{key}", part, hashed
        elif isinstance(value, _CONTAINERS):
            unordered = isinstance(value, set | frozenset)
            items = value.items() if isinstance(value, dict) else value
            yield from ((name, item, hashed and not unordered) for item in list(items))
        else:
            yield from self._object_parts(name, value, hashed)

    def _function_parts(
        self, name: str, function: FunctionType, hashed: bool
    ) -> Iterator[tuple[str, Any, bool]]:
        code = function.__code__
        for key, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                yield key, cell.cell_contents, hashed
        if not self._is_users(function.__globals__.get("__name__", "")):
            yield name, function.__qualname__, hashed
            return
        yield name, (function.__defaults__, function.__kwdefaults__), hashed
        yield f"{name} attributes", vars(function), hashed
        codes = list(_codes(code))
        for each in codes:
            constants = tuple(c for c in each.co_consts if not isinstance(c, CodeType))
            constants = tuple(None if c is function.__doc__ else c for c in constants)
            yield f"the code of {name}", (each.co_code, each.co_names, constants), hashed
        names = list(dict.fromkeys(key for each in codes for key in each.co_names))
        scopes = [("", function.__globals__)]
        for prefix, scope in scopes:
            for key in filter(scope.__contains__, names):
                part = scope[key]
                yield prefix + key, part, hashed
                if isinstance(part, ModuleType) and self._is_users(part.__name__):
                    scopes += [(f"{key}.", vars(part))] * (len(scopes) < 100)

    def _object_parts(self, name: str, value: Any, hashed: bool) -> Iterator[tuple[str, Any, bool]]:
        cls = type(value)
        package = str(cls.__module__).partition(".")[0]
        if hashed and package == "pandas" and hasattr(value, "to_numpy"):
            yield name, value.to_numpy(), True
        elif isinstance(value, np.ndarray):
            yield name, value.tolist(), hashed
        elif package != "pandas":
            yield name, cls, hashed
            if package in _MODEL_PACKAGES or self._is_users(cls.__module__):
                slots = [s for base in cls.__mro__ for s in vars(base).get("__slots__", ())]
                attributes = {key: getattr(value, key, None) for key in slots if key[:2] != "__"}
                attributes |= getattr(value, "__dict__", {})
                yield from ((f"{name}.{key}", part, hashed) for key, part in attributes.items())
            else:
                with suppress(Exception):
                    yield name, vars(value)["__wrapped__"], hashed
                yield from ((name, part, False) for part in gc.get_referents(value))

    def _is_users(self, module_name: str) -> bool:
        """Whether a module is the user's own, as opposed to installed. If so, it is noted."""
        module = sys.modules.get(module_name)
        if module is None or module_name == "__main__":
            return True
        if module_name.partition(".")[0] == "certimdp":
            return False
        file = getattr(module, "__file__", None)
        if not file or not file.endswith(".py") or file.startswith(_installed()):
            return False
        self.modules.add(module)
        return True


@cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return *folders, *(path for path in sys.path if path.endswith("-packages"))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _as_data(value: Any) -> Any:
    """The bytes of plain data, however deeply nested. None for anything else."""
    if isinstance(value, np.ndarray):
        return None if value.dtype.hasobject else value.tobytes()
    if isinstance(value, Number | range):
        return repr(value).encode()
    if value is None or isinstance(value, (str, bytes, *_CONTAINERS)):
        with suppress(ValueError):
            return marshal.dumps(value, 2)  # type: ignore[arg-type]
    return None
