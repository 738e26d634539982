"""From the TARGET on a command line to a simulator, and to its exact model if it has one."""

import re
import sys
from ast import literal_eval
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import module_from_spec, spec_from_file_location
from inspect import signature
from pathlib import Path
from traceback import extract_tb
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certimdp.cli.model_options import ModelOptions
from certimdp.model.errors import CertimdpError

if TYPE_CHECKING:
    from certimdp.model.mdp import MDP
    from certimdp.simulation.environments.environment import Environment
    from certimdp.simulation.shocks.shocks import Shocks
    from certimdp.simulation.simulator import Simulator

_RUN: dict[tuple[Path, bytes], dict[str, Any]] = {}  # What each file defined when it last ran.

TargetName = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="`example:NAME`, `gym:ID`, `file.py:name` or a model file. The first three take "
        "parameters, as in `example:queue,capacity=50` or `gym:Blackjack-v1,sab=False`.",
    ),
]


@dataclass(frozen=True)
class Target:
    """Each is built when it is first asked for. `model` is None where there is only a simulator."""

    simulator: Callable[[], "Simulator | Environment"]
    model: Callable[[], "MDP"] | None = None
    shocks: "Shocks | None" = None

    def exact(self) -> "MDP":
        """The exact model, for a command that cannot do without it."""
        if self.model is None:
            raise CertimdpError(
                "This target is a simulator with no exact model. Name an MDP, a model file, an "
                "example or a Gymnasium task."
            )
        return self.model()


def open_target(
    text: str, reading: ModelOptions | None = None, reward_range: tuple[float, float] | None = None
) -> Target:
    if reward_range is not None and not text.startswith("gym:"):
        raise CertimdpError("--reward-range goes with gym:ID. Any other TARGET declares its own.")
    if text.startswith("example:"):
        return _example(*_parameters(text.removeprefix("example:")))
    if text.startswith("gym:"):
        return _gym(*_parameters(text.removeprefix("gym:")), reward_range)
    if script := re.fullmatch(r"(.+?\.py)(?::(.*))?", text, re.DOTALL):
        return _script(Path(script[1]), *_parameters(script[2] or ""))
    if not Path(text).exists():
        raise CertimdpError(
            f"There is no file {text}. TARGET is example:NAME, gym:ID, file.py:name or a model."
        )
    return _of_model((reading or ModelOptions()).load(Path(text)))


def _parameters(text: str) -> tuple[str, dict[str, Any]]:
    """`queue,capacity=50,rates=(1,2)` as a name and keywords. Values are literals, or else text."""
    name, *items = re.split(r",\s*(?=\w+=)", text)
    if "," in name:
        raise CertimdpError(f"Write the parameters in {text!r} as NAME,key=value,key=value.")
    parameters = {}
    for key, _, value in (item.partition("=") for item in items):
        try:
            parameters[key] = literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (SyntaxError, ValueError, TypeError):
            parameters[key] = value
    return name, parameters


def _of_model(mdp: "MDP") -> Target:
    return Target(mdp.simulator, lambda: mdp)


def _example(name: str, parameters: dict[str, Any]) -> Target:
    from certimdp.examples import EXAMPLES

    if name not in EXAMPLES:
        raise CertimdpError(f"There is no example {name!r}. They are {', '.join(EXAMPLES)}.")
    _require_fit(EXAMPLES[name], name, parameters)
    example = EXAMPLES[name](**parameters)
    return Target(example.simulator, cache(example.model))


def _require_fit(function: Callable[..., Any], name: str, parameters: dict[str, Any]) -> None:
    try:
        signature(function).bind(**parameters)
    except TypeError as error:
        own = list(signature(function).parameters)
        hint = " If it is a step function, name a Simulator made from it." * (len(own) == 3)
        raise CertimdpError(
            f"Cannot call {name}: {error}. Its parameters are: {', '.join(own) or 'none'}.{hint}"
        ) from None


def _gym(name: str, parameters: dict[str, Any], reward_range: Any) -> Target:
    from certimdp.simulation.checks.settable import Unsettable
    from certimdp.simulation.environments.environment import Environment
    from certimdp.simulation.sources.gymnasium import gymnasium_simulator, make, table_of

    reward_range = parameters.pop("reward_range", reward_range)
    env = make(name, **parameters)
    model = cache(lambda: table_of(env)) if hasattr(env.unwrapped, "P") else None

    def simulator() -> "Simulator | Environment":
        try:
            return gymnasium_simulator(env, reward_range)
        except Unsettable:
            return Environment(partial(make, name, **parameters), reward_range=reward_range)

    return Target(simulator, model)


def _script(path: Path, name: str, parameters: dict[str, Any]) -> Target:
    from certimdp.examples import Example
    from certimdp.model.mdp import MDP
    from certimdp.simulation.environments.environment import Environment
    from certimdp.simulation.shocks.shocks import Shocks
    from certimdp.simulation.simulator import Simulator

    kinds = Simulator, Environment, MDP, Example, Shocks
    names = as_user(path, lambda: run_script(path))
    if name not in names:
        found = [key for key, value in names.items() if isinstance(value, kinds)]
        raise CertimdpError(
            f"Write {path}:NAME, where NAME is a Simulator, an Environment, an MDP or a function "
            "that returns one, or Shocks with a history."
            + (f" There is no {name!r} in that file." if name else "")
            + (f" It has {', '.join(found)}." if found else "")
        )
    value = names[name]
    if callable(value):
        _require_fit(value, name, parameters)
        value = as_user(path, lambda: names[name](**parameters))
    elif parameters:
        raise CertimdpError(f"{name} is not a function, so it takes no parameters.")
    if isinstance(value, MDP):
        return _of_model(value)
    if isinstance(value, Example):
        return Target(value.simulator, cache(value.model))
    if isinstance(value, Shocks):

        def refuse() -> Any:
            raise CertimdpError(
                f"{path}:{name} is Shocks, which does not know its shock's chances. Use `certimdp "
                f"certify {path}:{name} --history FILE`, or name {name}.simulator(draw) or "
                f"{name}.model(probabilities) in that file."
            )

        return Target(refuse, refuse, value)
    if not isinstance(value, Simulator | Environment):
        raise CertimdpError(
            f"{path}:{name} gives a {type(value).__name__}, not a Simulator or an MDP. Wrap "
            "what only resets and steps in an Environment."
        )
    return Target(lambda: value, shocks=getattr(value, "shocks", None))


def run_script(path: Path) -> dict[str, Any]:
    """Import the file as a module, with its own folder on the path as a script would have."""
    if not path.is_file():
        raise CertimdpError(f"There is no file {path}.")
    name = path.stem.replace(".", "_")
    spec = spec_from_file_location(name + "_" * (name in sys.modules), path.resolve())
    assert spec is not None
    assert spec.loader is not None
    sys.path.insert(0, str(path.resolve().parent))
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    _RUN[path.resolve(), path.read_bytes()] = vars(module)
    return vars(module)


def names_in(path: Path) -> dict[str, Any]:
    """What a file defines. If the target came from it, a second run would make other classes."""
    earlier = _RUN.get((path.resolve(), path.read_bytes())) if path.is_file() else None
    return earlier or as_user(path, lambda: run_script(path))


def state_in(path: Path, text: str) -> Any:
    """The state under a name in a file, or the one that a class there makes from parameters."""
    name, parameters = _parameters(text)
    if name not in (names := names_in(path)):
        raise CertimdpError(
            f"--start: there is no {name!r} in {path}. Write {path}:NAME for a state in that file, "
            f"or {path}:CLASS,field=value,field=value."
        )
    if callable(value := names[name]):
        _require_fit(value, name, parameters)
        value = as_user(path, lambda: names[name](**parameters))
    elif parameters:
        raise CertimdpError(f"{name} is not a class or a function, so it takes no parameters.")
    try:
        hash(value)
    except TypeError:
        raise CertimdpError(
            f"--start: {path}:{name} is no state, as it cannot be hashed."
        ) from None
    return value


def as_user(path: Path, code: Callable[[], Any]) -> Any:
    """Run the user's code, and give its failure with the line in their file."""
    try:
        return code()
    except Exception as error:
        frames = extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path.resolve())]
        if not lines and isinstance(error, CertimdpError):
            raise
        place = f"{path}, line {lines[-1]}" if lines else path
        kind = "" if isinstance(error, CertimdpError) else f"{type(error).__name__}: "
        raise CertimdpError(f"{place}: {kind}{error}") from error
