"""Sampling where the states are not listed. Whoever makes the calls numbers what they return.

A worker is sent the few states that it is to sample. It gives every other label a number of its own
as it comes, and sends the labels back with the counts. The run then numbers them in the order of
the batches, which does not depend on the workers.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from certimdp.model.naming.labels import Labels
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.simulation.execution.shipping import Parcel
from certimdp.simulation.sources.source import Source

END = 2**40  # No job returns so many states.


class _Numbers(dict[Any, int]):
    """It gives a new label the next number."""

    labels: list[Any]

    def __missing__(self, label: Any) -> int:
        self[label] = len(self.labels)
        self.labels.append(label)
        return self[label]

    def get(self, label: Any, default: Any = None) -> Any:
        return default if label is None else self[label]


class Sketch(Space):
    """Some states with their pairs, and after them every label that has been looked up."""

    @property
    def end(self) -> int:
        return END


def sketched(part: Problem) -> Problem:
    """`part`, in which any label is a state."""
    space, states, numbers = part.space, Labels(()), _Numbers(part.space.states.positions)
    states.items = numbers.labels = list(space.states)
    states.positions = numbers
    sketch = Sketch(states, space.actions, space.offsets, space.action_ids, space.unlisted)
    return replace(part, space=sketch)


def parcel_of(part: Problem) -> Parcel:
    return Parcel(part, [*part.space.states, *part.space.actions])


def on_part(
    source: Source, part: Parcel, function: Callable[..., Any], *arguments: Any
) -> tuple[Any, Parcel]:
    """What `function` gives for the source on the states of `part`, and the labels by number."""
    own = replace(source, problem=sketched(part.value))
    vars(own).update(generators=source.generators, ledger=source.ledger)
    return function(own, *arguments), Parcel(own.problem.space.states.items)
