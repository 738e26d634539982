"""The user's own words for a report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from certimdp.model.errors import CertimdpError


@dataclass(frozen=True)
class Caption:
    """What a report calls things. No claim rests on it, and what is empty gets a default.

    Attributes:
        source: Where the samples came from.
        units: Those of a reward or a cost, such as "euros".
        parts: The names of the two parts of a state, for the axes of a map.
    """

    title: str = ""
    source: str = ""
    units: str = ""
    parts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in "title", "source", "units":
            if not isinstance(text := getattr(self, name), str):
                raise CertimdpError(f"The {name} must be text, not {text!r}.")
        parts: Any = self.parts
        listed = isinstance(parts, tuple | list) and all(isinstance(name, str) for name in parts)
        if not listed or len(parts) not in (0, 2):
            raise CertimdpError(f"parts must be two names, such as ('x', 'y'), not {parts!r}.")
        object.__setattr__(self, "parts", tuple(parts))

    def naming(self, states: Iterable[Any]) -> Self:
        """By default the parts are the fields of the states, if those are named tuples."""
        if self.parts or isinstance(getattr(states, "items", None), range):
            return self
        fields = (getattr(x, "_fields", ()) for x in states if isinstance(x, tuple))
        return replace(self, parts=next((x for x in fields if len(x) == 2), ()))

    def updated(self, **given: Any) -> Self:
        """With whatever is not None."""
        return replace(self, **{name: x for name, x in given.items() if x is not None})
