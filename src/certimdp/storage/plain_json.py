"""Anything that a result holds, as strict JSON for other programs to read."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from enum import Enum
from math import isfinite, isnan
from types import SimpleNamespace
from typing import Any

import numpy as np

from certimdp.model.by_pair import ByPair
from certimdp.model.policy import ByState, Policy
from certimdp.storage.schema import CRITERIA, RECORDS, take_apart


def jsonable(value: Any) -> Any:
    """`value` in JSON's own types. Infinities become "Infinity" and "-Infinity", and NaN null."""
    if isinstance(value, Enum):
        return jsonable(value.value) if isinstance(value, int | str) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        if isfinite(value):
            return value
        return None if isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "biuf" and np.isfinite(value).all()
        return value.tolist() if finite else jsonable(value.tolist())
    if isinstance(value, Mapping):
        return dict(zip(_keys(value), _values(value), strict=True))
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes):
        return [jsonable(item) for item in value]
    if isinstance(value, SimpleNamespace):
        return jsonable(vars(value))
    return jsonable(members_of(value)) if is_dataclass(value) else str(value)


def members_of(value: Any) -> dict[str, Any]:
    """A record by the schema's names. Others, such as a user's own details, keep their fields'."""
    if record := take_apart(value, RECORDS):
        return {"name": record[0], **record[1]} if record[0] in CRITERIA else record[1]
    from certimdp.storage.schema_methods import DETAILS

    if record := take_apart(value, DETAILS):
        return record[1]
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _keys(mapping: Mapping[Any, Any]) -> list[str]:
    """Labels as text. Where that would join two, such as 1 and "1", all are spelt as in Python."""
    for spell in str, repr:
        if len(set(keys := list(map(spell, mapping)))) == len(keys):
            return keys
    return [f"{key} #{number}" for number, key in enumerate(keys)]


def _values(mapping: Any) -> list[Any]:
    if isinstance(mapping, Policy):
        actions = jsonable(mapping.space.actions)
        return [actions[i] for i in mapping.space.action_ids[mapping.array].tolist()]
    return jsonable(mapping.array if type(mapping) in (ByState, ByPair) else list(mapping.values()))
