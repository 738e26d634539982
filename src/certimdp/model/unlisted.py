"""What is known of states that are not listed, and of what to do in them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from certimdp.model.errors import CertimdpError, as_whole
from certimdp.model.naming.labels import MAX_LABELS, Labels, ordered

MAX_STATES = 100_000


@dataclass(frozen=True, eq=False)
class Unlisted:
    """The `actions`, the `fallback` and the declarations, by name. A folder keeps no function.

    Attributes:
        max_states: A run stops once it has met this many.
        constants: Those that are the same in every state. Actions are `Labels`.
        by_state: The names of the others.
        plain: Whether every state met is made of Python's own types, and so can be read back.
        functions: Those named in `by_state`, or None if this was read from a folder.
    """

    max_states: int = MAX_STATES
    constants: Mapping[str, Any] = field(default_factory=dict)
    by_state: tuple[str, ...] = ()
    plain: bool = True
    functions: Mapping[str, Any] | None = field(default=None, metadata={"saved": False})

    @classmethod
    def of(cls, actions: Any, declared: Mapping[str, Any]) -> Self:
        if isinstance(table := actions, Mapping):
            actions = lambda state: table.get(state, ())  # noqa: E731
        given = {name: x for name, x in {"actions": actions, **declared}.items() if x is not None}
        functions = {name: x for name, x in given.items() if callable(x)}
        constants = {name: x for name, x in given.items() if name not in functions}
        if "actions" not in functions:
            try:
                constants["actions"] = Labels(ordered(actions), "action")
            except TypeError:
                raise CertimdpError(
                    f"actions must be a collection such as range(5), or a function of the state, "
                    f"not {actions!r}."
                ) from None
        return cls(MAX_STATES, constants, tuple(functions), True, functions)

    def choosing(self, fallback: Any = None, max_states: int | None = None) -> Self:
        """With whichever of these is given."""
        constants, functions, names = dict(self.constants), self.functions, self.by_state
        if fallback is not None:
            constants.pop("fallback", None)
            names = tuple(name for name in names if name != "fallback")
        if callable(fallback):
            functions, names = {**(functions or {}), "fallback": fallback}, (*names, "fallback")
        elif fallback is not None:
            if not isinstance(fallback, Hashable):
                raise CertimdpError("fallback must be an action, or a function of the state.")
            if fallback not in (shared := constants.get("actions", [fallback])):
                raise CertimdpError(f"The fallback {fallback!r} is not among the actions {shared}.")
            constants["fallback"] = Labels([fallback], "action")
        most = self.max_states if max_states is None else as_whole("max_states", max_states, 1)
        if most > MAX_LABELS // 5:
            raise CertimdpError(f"max_states is limited to {MAX_LABELS // 5:,}.")
        return type(self)(most, constants, names, self.plain, functions)

    def has(self, name: str) -> bool:
        """Whether a constant or a function of that name is at hand."""
        return name in self.constants or name in (self.functions or {})

    def get(self, name: str) -> Any:
        """The constant or the function of that name, or None."""
        if name not in self.by_state:
            return self.constants.get(name)
        if name not in (self.functions or {}):
            raise CertimdpError(
                f"A state that was never met needs the function `{name}`, and a folder keeps no "
                "function. Run learn or Learner on the folder, with the problem as it was given."
            )
        return (self.functions or {})[name]

    def actions_in(self, state: Any) -> Labels:
        """The actions of any state. It must have one."""
        if not callable(actions := self.get("actions")):
            own = actions
        else:
            try:
                own = Labels(ordered(actions(state)), "action")
            except Exception as error:
                said = error if isinstance(error, CertimdpError) else repr(error)
                raise CertimdpError(f"In state {state!r}, actions failed: {said}") from error
        if not own:
            raise CertimdpError(
                f"State {state!r} has no action. Give it at least one; a final state can have an "
                "action that stays there with reward 0."
            )
        return own

    def action(self, state: Any) -> Any:
        """What to do in a state that was never met. A KeyError says that this was not kept."""
        if "fallback" in self.by_state and self.has("fallback"):
            return self.get("fallback")(state)
        if "fallback" in self.by_state or not (self.has("actions") or self.has("fallback")):
            error = KeyError(state)
            error.add_note("This state was never met, and the function for its action is not kept.")
            raise error
        actions = self.actions_in(state) if self.has("actions") else self.get("fallback")
        return actions[self.default(state, actions)]

    def default(self, state: Any, actions: Labels | list[Any]) -> int:
        """The place among a state's `actions` of the one to take while nothing is known there."""
        if not callable(fallback := self.get("fallback")):
            return actions.index(fallback[0]) if fallback and fallback[0] in actions else 0
        if (chosen := fallback(state)) not in actions:
            raise CertimdpError(
                f"In state {state!r}, fallback gives {chosen!r}, which is not among its actions "
                f"{Labels(actions)}."
            )
        return actions.index(chosen)
