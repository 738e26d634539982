"""Labels as JSON, with no pickle: plain ones exactly, and any other as text."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from typing import Any

from certimdp.model.naming.labels import Labels
from certimdp.model.naming.observations import readable
from certimdp.model.rule import Rule
from certimdp.model.space import Space

_SIMPLE = int, float, str, tuple, frozenset
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "complex": complex,
    "Decimal": Decimal,
    "Fraction": Fraction,
    "date": date.fromisoformat,
    "bytes": bytes.fromhex,
}
LABEL_KINDS = {"frozenset", *_FROM_TEXT}


def storable(space: Space) -> Space:
    """`space` with its labels as they will be read back, in the same order."""
    return replace(space, states=_stand_ins(space.states), actions=_stand_ins(space.actions))


def storable_rule(rule: Rule) -> Rule:
    """Likewise for the values and the keys of a shock."""
    return replace(rule, values=_stand_ins(rule.values), keys=_stand_ins(rule.keys))


def encode_labels(labels: Labels) -> dict[str, Any]:
    """The states or the actions of a problem."""
    if isinstance(items := labels.items, range):
        return {"kind": labels.kind, "range": [items.start, items.stop, items.step]}
    return {"kind": labels.kind, "items": [encode_label(label) for label in _stand_ins(labels)]}


def decode_labels(record: dict[str, Any]) -> Labels:
    """The inverse of `encode_labels`."""
    if "range" in record:
        return Labels(range(*record["range"]), record["kind"])
    labels = map(decode_label, record["items"])
    return Labels(map(readable, labels) if record["kind"] == "state" else labels, record["kind"])


def encode_label(label: Any) -> Any:
    """A plain label. A tuple is a list, and a type that JSON lacks is `{type: text}`."""
    if label is None or isinstance(label, int | str):
        return label
    if isinstance(label, float):
        return label if isfinite(label) else {"float": str(label)}
    if isinstance(label, tuple):
        return [encode_label(part) for part in label]
    if isinstance(label, frozenset):
        return {"frozenset": sorted(map(encode_label, label), key=repr)}
    if (kind := type(label).__name__) not in _FROM_TEXT:
        raise TypeError(f"The schema has no line for a {kind}.")
    return {kind: label.hex() if isinstance(label, bytes) else str(label)}


def decode_label(encoded: Any) -> Any:
    """The inverse of `encode_label`."""
    if isinstance(encoded, list):
        return tuple(map(decode_label, encoded))
    if not isinstance(encoded, dict):
        return encoded
    [(kind, content)] = encoded.items()
    if kind == "frozenset":
        return frozenset(map(decode_label, content))
    return _FROM_TEXT[kind](content)


def _stand_ins(labels: Labels) -> Labels:
    """Plain labels in place of the user's. Where two would coincide, the later gets a number."""
    if isinstance(labels.items, range) or set(map(type, labels)) <= {int, str}:
        return labels
    taken: dict[Any, None] = {}
    for number, label in enumerate(labels):
        name = stand_in(label)
        while name in taken or (name != label and name in labels):
            name = f"{name} #{number}"
        taken[name] = None
    return Labels(taken, labels.kind)


def stand_in(label: Any) -> Any:
    """An equal label of a plain type where there is one, as for a named tuple; otherwise text."""
    if label is None or type(label) in (int, str, bool, complex, Decimal, Fraction, date, bytes):
        return label
    if isinstance(label, tuple):
        return tuple(map(stand_in, label))
    if isinstance(label, frozenset):
        return frozenset(map(stand_in, label))
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, int | float):
        return int(label) if isinstance(label, int) else float(label)
    return _text(label, str)


def _text(value: Any, spell: Callable[[Any], str] = repr) -> str:
    """Text that is the same in every process: no address, and sets in sorted order."""
    if isinstance(value, frozenset):
        return f"frozenset({{{', '.join(sorted(map(_text, value)))}}})"
    if type(value) is tuple:
        return f"({', '.join(map(_text, value))}{',' * (len(value) == 1)})"
    if is_dataclass(value):
        parts = {f.name: getattr(value, f.name) for f in fields(value) if f.compare}
    elif repr(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        parts = {key: part for key, part in vars(value).items() if isinstance(part, _SIMPLE)}
    else:
        return spell(value)
    inside = ", ".join(f"{key}={_text(part)}" for key, part in parts.items())
    return f"{type(value).__name__}({inside})"
