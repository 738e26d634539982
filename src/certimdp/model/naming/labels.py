"""The user's names for states or actions, and the integers that stand for them inside."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from certimdp.model.errors import CertimdpError
from certimdp.model.naming.observations import label_of

MAX_LABELS = 50_000_000


def plain(label: Any) -> Any:
    """`label` with numpy scalars turned into Python's own."""
    if isinstance(label, np.generic):
        return label.item()
    return tuple(map(plain, label)) if type(label) is tuple else label


def ordered(labels: Any) -> Any:
    """A set's order changes from one process to the next, and the random streams would follow."""
    if not isinstance(labels, set | frozenset):
        return labels
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)


def is_number(label: Any) -> bool:
    """Whether a label has a place on an axis."""
    real = isinstance(label, Real) and not isinstance(label, bool)
    return real and abs(label) < 1e300


class Labels(Sequence[Any]):
    """Distinct hashable labels, numbered from 0 in the order given. A `range` stays a range."""

    def __init__(self, labels: Iterable[Hashable], kind: str = "state") -> None:
        self.kind = kind
        too_many = f"There are more than {MAX_LABELS:,} {kind}s, which is the limit."
        self.items: Sequence[Any]
        if isinstance(labels, range):
            if labels[MAX_LABELS:]:
                raise CertimdpError(too_many)
            self.items = labels
            return
        self.items = [plain(label) for label in islice(labels, MAX_LABELS + 1)]
        if len(self.items) > MAX_LABELS:
            raise CertimdpError(too_many)
        if len(self.positions) < len(self.items):
            twice = next(x for i, x in enumerate(self.items) if self.positions[x] != i)
            raise CertimdpError(f"The {kind} {twice!r} is listed twice. List each {kind} once.")

    @cached_property
    def positions(self) -> dict[Any, int]:
        """The number of each label."""
        try:
            return {label: i for i, label in enumerate(self.items)}
        except TypeError as error:
            raise CertimdpError(
                f"Each {self.kind} must be hashable ({error}). Use tuples, not lists or arrays."
            ) from None

    def followed_by(self, new: Sequence[Any]) -> "Labels":
        """These labels and then the `new` ones, which are plain and distinct."""
        both = Labels((), self.kind)
        both.items = [*self.items, *new]
        both.positions = self.positions | {label: i for i, label in enumerate(new, len(self))}
        return both

    def find(self, label: object) -> int | None:
        """The number of `label`, or None if it is not listed."""
        if isinstance(self.items, range) and type(label := plain(label)) is int:
            return self.items.index(label) if label in self.items else None
        try:
            return self.positions.get(label)
        except TypeError:  # An observation may be an array or a dict.
            label = label_of(label)
        try:
            return self.positions.get(label)
        except TypeError:
            return None

    def __contains__(self, label: object) -> bool:
        return self.find(label) is not None

    def __getitem__(self, position: Any) -> Any:
        return self.items[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return self is other or (len(self) == len(other) and list(self) == list(other))

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self.items[:8]))}{', ...' if len(self) > 8 else ''}]"
