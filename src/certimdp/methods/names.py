"""The methods by the names that the command uses."""

from collections.abc import Sequence
from typing import Any

from certimdp.methods.adaptive.adaptive import Adaptive
from certimdp.methods.interval import Interval
from certimdp.methods.method import Method
from certimdp.methods.papers.bespoke import Bespoke
from certimdp.methods.papers.perturbed import PerturbedPlanning
from certimdp.methods.papers.reduction import Reduction
from certimdp.methods.uniform import Uniform
from certimdp.model.errors import CertimdpError

NAMES = ("adaptive", "uniform", "bespoke", "perturbed", "reduction", "interval")


def methods_named(names: Sequence[str], **settings: Any) -> dict[str, Method]:
    """The methods called `names`, each with those of `settings` that it takes.

    The settings are span, oracle (a name), scale and support. One that is None is not given, and
    one that no method takes is refused.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    unused = set(given)

    def setting(name: str, default: Any = None) -> Any:
        unused.discard(name)
        return given.get(name, default)

    def required(name: str, method: str, meaning: str) -> Any:
        if name not in given:
            raise CertimdpError(f"The {method} method needs --{name}, {meaning}.")
        return setting(name)

    def build(name: str) -> Method:
        match name:
            case "adaptive":
                return Adaptive()
            case "uniform":
                return Uniform()
            case "bespoke":
                return Bespoke(setting("scale", 1.0))
            case "perturbed":
                return PerturbedPlanning(setting("scale", 1.0))
            case "reduction":
                span = required("span", name, "at least the span of the optimal bias")
                if (oracle := setting("oracle", "perturbed")) == name:
                    raise CertimdpError("The oracle must be a method for discounted reward.")
                return Reduction(span, build(oracle))
            case "interval":
                return Interval(required("support", name, "the most outcomes that a pair has"))
        raise CertimdpError(f"There is no method {name!r}. The methods are {', '.join(NAMES)}.")

    methods = {name: build(name) for name in names}
    if unused:
        raise CertimdpError(
            f"--{min(unused)} has no effect on {', '.join(names)}. Leave it out, or choose a "
            "--method that takes it."
        )
    return methods


def method_named(name: str, **settings: Any) -> Method:
    """The one method called `name`."""
    return methods_named([name], **settings)[name]
