"""Reading PRISM's explicit files: `.tra`, with the `.lab`, `.srew` and `.trew` files beside it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from certimdp.formats.explicit import choices as explicit
from certimdp.formats.files import kind_of, open_text
from certimdp.formats.rounding import Entries
from certimdp.formats.tables.delimited import parse_rows
from certimdp.formats.tables.sources import Sheet
from certimdp.formats.tables.table import Table
from certimdp.model.arrays import Floats, Ints, indptr_of
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP

STATE_REWARDS = (".srew", ".rews")


@dataclass(frozen=True)
class Top:
    """The start of a file: its `#` comments, its first other line, number `line`, and the next."""

    path: Path
    comments: str
    text: str
    line: int
    following: str

    @classmethod
    def of(cls, path: Path) -> "Top":
        comments: list[str] = []
        with open_text(path) as file:
            for line in file:
                if line.strip() and not line.lstrip().startswith("#"):
                    number, following = len(comments) + 1, next(file, "").strip()
                    return cls(path, "".join(comments), line.strip(), number, following)
                comments.append(line)
        raise CertimdpError(f"{path} is empty.")

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    def sizes(self, *whats: str) -> list[int]:
        if len(texts := self.text.split()) != len(whats):
            raise CertimdpError(
                f"{self.where}: expected the numbers of {', '.join(whats)}, as PRISM writes them."
            )
        return [explicit.claimed(t, w, self.where) for t, w in zip(texts, whats, strict=True)]

    def table(self, *roles: str) -> Table:
        """The rows below the first line."""
        options = {"sep": r"\s+", "comment": "#", "dtype": {"action": object}}
        body = parse_rows(self.path, None, self.line, roles, **options)
        positions = {role: i for i, role in enumerate(roles)}
        return Table(Sheet(str(self.path), roles, body, positions, "line", self.line + 1))


def read_prism(path: Path, reward_model: str | None) -> MDP:
    """A Markov chain is read as an MDP with one action. State and transition rewards add up."""
    top = Top.of(path)
    if kind := re.search(r"Transitions \((.+)\)", top.comments):
        explicit.require_mdp(kind[1], str(path))
    if len(top.text.split()) == 2:
        index: tuple[str, ...] = ("source", "target")
        n_choices, (n_states, n_entries) = None, top.sizes("states", "transitions")
    else:
        index = ("source", "choice", "target")
        n_states, n_choices, n_entries = top.sizes("states", "choices", "transitions")
    if re.match(r"\d+\s+[\d.eE/-]+:\d", top.following):
        raise CertimdpError(
            f"{path} is in PRISM's row form, with a whole distribution on each line. Export it "
            "again without -exportrows or the option `rows`."
        )
    table = top.table(*index, "probability", "action")
    if str(table.cell("probability", 0)).startswith("["):
        raise explicit.unsupported(str(path), "an interval model")
    table.refuse(
        table.blank("probability") & ~table.blank(index[-1]),
        "there is no probability. If the file holds several models, give each its own.",
    )
    explicit.check_claim(n_entries, len(table), "transitions", str(path))
    if n_states > n_entries:
        raise CertimdpError(f"{top.where}: {n_states:,} states need as many transitions at least.")

    sources, choices, successors = _indices(table, n_states, n_entries)
    keys, first, pairs = np.unique(sources * n_entries + choices, True, True)
    explicit.check_claim(n_choices, len(keys), "choices", str(path))
    chances, names = table.numbers("probability"), table.cells("action", needed=False)
    name_ids = names.codes[first].astype(int) % len(names.values)
    if n_choices is None:
        name_ids[:] = len(names.values) - 1
        if np.abs(np.bincount(pairs, chances) - 1).max() > 0.5:
            raise explicit.unsupported(str(path), "a continuous-time model, to judge by its rates")
    space = explicit.space_of_choices(
        indptr_of(keys // n_entries, n_states), name_ids, names.values
    )

    structures = _reward_structures(path)
    chosen = explicit.choose_rewards(list(structures), reward_model, str(path))
    rewards = np.zeros(n_entries)
    for file in [] if chosen is None else list(structures.values())[chosen]:
        if kind_of(file.path) in STATE_REWARDS:
            rewards += _state_rewards(file, n_states)[sources]
        else:
            entries = pairs * n_states + successors
            rewards += _transition_rewards(file, index, n_states, keys, entries)
    mdp = Entries(str(path), table.place, space, pairs, successors, chances, rewards).model()
    mdp = explicit.with_labels(mdp, _labels(path, n_states), chosen is not None)
    return replace(mdp, valuations=_valuations(path))


def _index(table: Table, role: str, size: int) -> Ints:
    numbers = table.numbers(role)
    if (wrong := (numbers < 0) | (numbers >= size) | (numbers != np.floor(numbers))).any():
        row = int(wrong.argmax())
        raise table.error(row, f"the {role} {numbers[row]:.15g} is not from 0 to {size - 1}.")
    return numbers.astype(np.int64)


def _indices(table: Table, n_states: int, n_entries: int) -> tuple[Ints, Ints, Ints]:
    choices = _index(table, "choice", n_entries) if "choice" in table else np.zeros(len(table), int)
    return _index(table, "source", n_states), choices, _index(table, "target", n_states)


def _beside(path: Path, pattern: str) -> list[tuple[re.Match[str], Path]]:
    """The files in `path`'s folder whose names are its stem followed by `pattern`."""
    stem = re.escape(re.sub(r"\.tra(\.gz)?$", "", path.name, flags=re.IGNORECASE))
    name = re.compile(rf"{stem}(?i:{pattern}(?:\.gz)?)")
    return [(m, file) for file in sorted(path.parent.iterdir()) if (m := name.fullmatch(file.name))]


def _reward_structures(path: Path) -> dict[str, list[Top]]:
    """By name, or else by number. `robot2.srew` is `robot.tra`'s unless there is a `robot2.tra`."""
    taken = tuple(match[1] for match, _ in _beside(path, r"(\d+)\.tra"))
    files: dict[str, dict[str, Top]] = {}
    for match, file in _beside(path, r"(\d*)\.(srew|trew|rews|rewt)"):
        if not match[1].startswith(taken):
            files.setdefault(match[1], {}).setdefault(match[2].lower(), Top.of(file))
    structures: dict[str, list[Top]] = {}
    for number, tops in files.items():
        named = re.search(r'Reward structure "(.+)"', "".join(t.comments for t in tops.values()))
        name = named[1] if named else number or "0"
        structures[f"{name}#{number}" if name in structures else name] = list(tops.values())
    return structures


def _reward_rows(file: Top, n_states: int, whats: tuple[str, ...], *roles: str) -> Table | None:
    size, *_, count = file.sizes(*whats, "rewards")
    if size != n_states:
        raise CertimdpError(f"{file.where}: these rewards are for {size} states, not {n_states}.")
    if not count:
        return None
    table = file.table(*roles, "reward", "action")
    explicit.check_claim(count, len(table), "rewards", str(file.path))
    return table


def _state_rewards(file: Top, n_states: int) -> Floats:
    table = _reward_rows(file, n_states, ("states",), "source")
    if table is None:
        return np.zeros(n_states)
    return _spread(table, _index(table, "source", n_states), np.arange(n_states))


def _transition_rewards(
    file: Top, index: tuple[str, ...], n_states: int, pair_keys: Ints, entries: Ints
) -> Floats:
    table = _reward_rows(file, n_states, ("states", "choices")[: len(index) - 1], *index)
    if table is None:
        return np.zeros(len(entries))
    sources, choices, successors = _indices(table, n_states, len(entries))
    pairs = pd.Index(pair_keys).get_indexer(sources * len(entries) + choices)
    return _spread(table, pairs * n_states + successors, entries)


def _spread(table: Table, keys: Ints, targets: Ints) -> Floats:
    """The reward of each of `targets`, where row `i` of the table rewards `keys[i]`."""
    rows = pd.Index(keys)
    if not rows.is_unique:
        raise table.error(int(rows.duplicated().argmax()), "this reward is a duplicate. Remove it.")
    if not (known := rows.isin(targets)).all():
        raise table.error(int(known.argmin()), "the model has no such transition.")
    return np.append(table.numbers("reward"), 0.0)[rows.get_indexer(targets)]


def _valuations(path: Path) -> dict[int, str]:
    """The variables of each state, if there is a `.sta` file."""
    if not (found := _beside(path, r"\.sta")):
        return {}
    with open_text(found[0][1]) as file:
        rows = re.findall(r"^(?:(\d+):)?\((.*)\)", file.read(), re.MULTILINE)
    names = rows[0][1].split(",") if rows else []
    return {
        int(state): " & ".join(map("{}={}".format, names, values.split(",")))
        for state, values in rows
        if state
    }


def _labels(path: Path, n_states: int) -> dict[str, list[int]]:
    if not (found := _beside(path, r"\.lab")):
        return {}
    top = Top.of(found[0][1])
    names = dict(re.findall(r'(\d+)="([^"]*)"', top.text))
    labels: dict[str, list[int]] = {name: [] for name in names.values()}
    with open_text(top.path) as file:
        for number, line in enumerate(file, 1):
            state, _, marks = line.partition("#")[0].strip().partition(":")
            if number <= top.line or not state:
                continue
            if not state.isdecimal() or float(state) >= n_states or set(marks.split()) - {*names}:
                raise CertimdpError(
                    f"{top.path}, line {number}: expected a state below {n_states}, a colon, and "
                    f"the numbers of labels that line {top.line} declares."
                )
            for mark in marks.split():
                labels[names[mark]].append(int(state))
    return labels
