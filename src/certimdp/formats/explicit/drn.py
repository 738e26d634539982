"""Reading Storm's direct encoding, DRN."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

import numpy as np
import pandas as pd

from certimdp.formats.explicit import choices as explicit
from certimdp.formats.explicit.drn_lines import Lines, sort_lines
from certimdp.formats.explicit.drn_writer import COSTS
from certimdp.formats.files import open_text
from certimdp.formats.rounding import Entries
from certimdp.formats.tables.numbers import parse_number
from certimdp.model.arrays import Floats, Ints, indptr_of
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP

# The keyword, the state's number or the action's name, the rewards, and the rest of the line.
_LINE = re.compile(r"[ \t]*(\w+)[ \t]*([^\s\[]*)[ \t]*(?:\[([^\]\n]*)\])?(.*)\n")
_NO_OUTCOME = "an outcome must be `state : probability`"
_VALUATION = re.compile(r"\s*//\s*\[(.*)\]\s*")
_LABEL = re.compile(r'"([^"]+)"|(\S+)')


def read_drn(path: Path, reward_model: str | None) -> MDP:
    """State and action rewards add up. Labels become `mdp.labels`, and `init` the start."""
    with open_text(path) as file:
        header, last = _read_header(file, path)
        claims = [
            explicit.claimed(header[key].strip(), what, str(path)) if key in header else None
            for key, what in (("nr_states", "states"), ("nr_choices", "choices"))
        ]
        states, choices, outcomes, comments = sort_lines(path, file.read(), last + 1)
    explicit.check_claim(claims[0], len(states), "states", str(path))
    explicit.check_claim(claims[1], len(choices), "choices", str(path))
    if not len(outcomes):
        raise CertimdpError(f"{path}: below @model must come a state, an action and its outcomes.")
    owners, pairs = _owners(states, choices, outcomes)
    numbers, state_brackets, marks = _fields(states, "state")
    names, choice_brackets, _ = _fields(choices, "action")
    states.refuse(_values(numbers, {}) != np.arange(len(states)), "states must count up from 0")

    models = _reward_models(header, max(state_brackets) or max(choice_brackets))
    chosen = explicit.choose_rewards(models, reward_model, str(path))
    rewards = np.zeros(len(choices))
    if chosen is not None:
        rewards += _rewards(states, state_brackets, models, chosen, header)[owners]
        rewards += _rewards(choices, choice_brackets, models, chosen, header)
    name_ids, distinct = pd.factorize(np.array(names, object))
    spelt = [unquote(name.replace("__NOLABEL__", "")) for name in distinct]
    space = explicit.space_of_choices(indptr_of(owners, len(states)), name_ids, spelt)
    successors, chances = _outcomes(outcomes, len(states), header)
    entries = Entries(str(path), outcomes.place, space, pairs, successors, chances, rewards[pairs])
    mdp = explicit.with_labels(entries.model(), _labels(marks), chosen is not None)
    return replace(mdp, costs=COSTS in header, valuations=_valuations(states, comments))


def _read_header(file: TextIO, path: Path) -> tuple[dict[str, str], int]:
    """Each `@key` with its value, and each `$placeholder` with its own; and the last line."""
    header: dict[str, str] = {}
    key = ""
    for number, line in enumerate(file, 1):
        text = line.strip()
        if text == "@model":
            break
        if text.startswith(("@", "$")):
            key, _, value = text.removeprefix("@").partition(":")
            header[key.strip()] = value.strip()
        elif text == COSTS:
            header[COSTS] = ""
        elif text and not text.startswith("//"):
            if not key:
                raise CertimdpError(f"{path}, line {number}: a DRN file starts with `@type: MDP`.")
            header[key] = line.rstrip("\n")
    else:
        raise CertimdpError(f"{path} has no line `@model`, so it is not a whole DRN file.")
    explicit.require_mdp(header.get("type", "no @type"), str(path))
    if "interval" in header.get("value_type", ""):
        raise explicit.unsupported(str(path), "an interval model")
    if header.get("parameters"):
        raise explicit.unsupported(str(path), "a parametric model")
    return header, number


def _owners(states: Lines, choices: Lines, outcomes: Lines) -> tuple[Ints, Ints]:
    """The state of each choice, and the choice of each outcome."""
    owners = np.searchsorted(states.numbers, choices.numbers) - 1
    choices.refuse(owners < 0, "a state must come before this action")
    pairs = np.searchsorted(choices.numbers, outcomes.numbers) - 1
    last_states = np.searchsorted(states.numbers, outcomes.numbers) - 1
    outcomes.refuse(np.append(owners, -2)[pairs] != last_states, "an action must come before this")
    return owners, pairs


def _fields(lines: Lines, keyword: str) -> tuple[list[str], list[str], list[str]]:
    """The name, the text in brackets and the rest of each line."""
    parts = _LINE.split(lines.data.decode())
    if set(keywords := parts[1::5]) != {keyword}:
        lines.refuse(np.array(keywords) != keyword, "this is no state, action or outcome")
    if "[" in "".join(parts[4::5]):
        misplaced = np.array(["[" in re.sub('"[^"]*"', "", rest) for rest in parts[4::5]])
        lines.refuse(misplaced, "the rewards must follow a name of one word")
    return parts[2::5], [bracket or "" for bracket in parts[3::5]], parts[4::5]


def _values(texts: Any, header: dict[str, str]) -> Floats:
    """Decimals, fractions or `$placeholders`. Anything else becomes NaN."""
    try:
        return np.array(texts, float)
    except ValueError:
        codes, distinct = pd.factorize(np.array(texts, object), use_na_sentinel=False)
        words = (str(text).strip() for text in distinct)
        return np.array([parse_number(header.get(w, w) if "$" in w else w) for w in words])[codes]


def _outcomes(lines: Lines, n_states: int, header: dict[str, str]) -> tuple[Ints, Floats]:
    if lines.data.count(b":") != len(lines) or b"[" in lines.data:
        texts = lines.data.splitlines()
        lines.refuse(np.array([b"[" in text for text in texts]), "this is an interval model")
        lines.refuse(np.array([text.count(b":") != 1 for text in texts]), _NO_OUTCOME)
    try:
        table = pd.read_csv(
            BytesIO(lines.data), sep=":", header=None, quoting=csv.QUOTE_NONE, low_memory=False
        )
    except pd.errors.ParserError:
        raise CertimdpError(f"{lines.path}: {_NO_OUTCOME}.") from None
    successors, chances = (_values(table[column].to_numpy(), header) for column in (0, 1))
    lines.refuse(np.isnan(chances) | (successors != np.floor(successors)), _NO_OUTCOME)
    lines.refuse(successors >= n_states, "there is no such state")
    return successors.astype(np.int64), chances


def _reward_models(header: dict[str, str], bracket: str) -> list[str]:
    """The names. Storm writes a bare space for a model with no name, which goes by position."""
    line = header.get("reward_models", "")
    names, count = line.split(), bracket.count(",") + bool(bracket)
    if len(names) < count:
        names = (line.split(" ") + [""] * count)[:count]
    return [name or str(position) for position, name in enumerate(names, 1)]


def _rewards(
    lines: Lines, brackets: list[str], models: Sequence[str], chosen: int, header: dict[str, str]
) -> Floats:
    zeros, complaint = ",".join("0" * len(models)), f"give one number for each of {models}"
    brackets = [bracket or zeros for bracket in brackets]
    lines.refuse(np.array([text.count(",") for text in brackets]) != len(models) - 1, complaint)
    rewards = _values(",".join(brackets).split(",")[chosen :: len(models)], header)
    lines.refuse(~np.isfinite(rewards), complaint)
    return rewards


def _valuations(states: Lines, comments: Lines) -> dict[int, str]:
    """The variables of each state that has them in a comment on its next line."""
    owners = pd.Index(states.numbers + 1).get_indexer(comments.numbers).tolist()
    texts = map(_VALUATION.fullmatch, comments.data.decode().split("\n"))
    return {
        state: re.sub(r"\s*\t\s*", " ", text[1])
        for state, text in zip(owners, texts, strict=False)
        if state >= 0 and text
    }


def _labels(marks: list[str]) -> dict[str, list[int]]:
    """The states with each label, from the text at the end of each state's line."""
    names = {text: [quoted or bare for quoted, bare in _LABEL.findall(text)] for text in set(marks)}
    labels = defaultdict(list)
    for state, text in enumerate(marks):
        for name in names[text]:
            labels[name].append(state)
    return dict(labels)
