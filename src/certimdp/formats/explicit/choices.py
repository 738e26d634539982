"""What the model checkers' explicit formats share: numbered states and choices, named rewards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from certimdp.formats.tables.numbers import parse_number
from certimdp.model.arrays import Ints, rows_of
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.naming.cells import infer_labels
from certimdp.model.naming.labels import MAX_LABELS, Labels
from certimdp.model.space import Space

NO_REWARDS = "The model has no rewards, so every reward is 0."
IGNORED = "(none)"  # As the name of a reward model, it reads none.

_OTHER_KINDS = {
    "ctmc": "a continuous-time model",
    "ctmdp": "a continuous-time model",
    "ma": "a continuous-time model",
    "markov automaton": "a continuous-time model",
    "idtmc": "an interval model",
    "imdp": "an interval model",
    "ipomdp": "an interval model",
    "pomdp": "a partially observable model",
}


def require_mdp(kind: str, where: str) -> None:
    """Refuse, by name, every kind of model but MDPs and discrete-time Markov chains."""
    if kind.lower() not in ("mdp", "dtmc"):
        what = _OTHER_KINDS.get(kind.lower(), "another kind of model")
        raise unsupported(where, f"{what} ({kind})")


def unsupported(where: str, what: str) -> CertimdpError:
    return CertimdpError(
        f"{where}: this is {what}. Give a discrete-time MDP or Markov chain, with one number for "
        "each probability."
    )


def claimed(text: str, what: str, where: str) -> int:
    """A size from a header. Nothing may be allocated for it until the body bears it out."""
    size = parse_number(text)
    if not size >= 0 or size != np.floor(size):
        raise CertimdpError(f"{where}: the number of {what} must be whole, not {text[:40]!r}.")
    limit = MAX_LABELS if what == "states" else np.iinfo(np.int32).max
    if size > limit:
        raise CertimdpError(
            f"{where}: the header claims {text[:40]} {what}, and the limit is {limit:,}."
        )
    return int(size)


def check_claim(claim: int | None, found: int, what: str, name: str) -> None:
    if claim not in (None, found):
        raise CertimdpError(
            f"{name}: the header claims {claim:,} {what}, but the file has {found:,}. "
            "If it was cut short or edited, export it again."
        )


def choose_rewards(names: Sequence[str], wanted: str | None, where: str) -> int | None:
    """The position of the wanted reward model, or of the only one. None if there are none."""
    if wanted == IGNORED:
        return None
    if wanted is None and len(names) < 2:
        return 0 if names else None
    if wanted not in names:
        trouble = "several reward models" if wanted is None else f"no reward model {wanted!r}"
        raise CertimdpError(
            f"{where} has {trouble}. Choose from {list(names)} with --reward-model (reward_model=)."
        )
    return names.index(wanted)


def space_of_choices(offsets: Ints, name_ids: Ints, names: Sequence[str]) -> Space:
    """States numbered from 0, in which choice `i` is called `names[name_ids[i]]`.

    A choice with no name is called by its number within the state. Choices that share a name in
    one state get their numbers added, as in `send#0` and `send#2`.
    """
    states = rows_of(offsets)
    numbers = np.arange(len(name_ids)) - offsets[states]
    _, group, sizes = np.unique(
        states * len(names) + name_ids, return_inverse=True, return_counts=True
    )
    numbered = (sizes[group] > 1) | np.array([not name for name in names])[name_ids]
    keys, ids = np.unique(np.where(numbered, numbers + 1, 0) * len(names) + name_ids, False, True)
    spelt = [
        f"{name}{'#' * bool(name)}{number - 1}" if number else name
        for number, name in ((key // len(names), names[key % len(names)]) for key in keys.tolist())
    ]
    labels = infer_labels(spelt)
    if len(set(labels)) < len(labels):  # A name clashes with a number, so all go by number.
        labels, ids = list(range(numbers.max() + 1)), numbers
    return Space(Labels(range(len(offsets) - 1)), Labels(labels, "action"), offsets, ids)


def with_labels(mdp: MDP, labels: Mapping[str, Sequence[int]], rewarded: bool) -> MDP:
    """`mdp` with its labelled sets, starting from the states labelled `init` with equal chance."""
    starts = set(labels.get("init", ()))
    return replace(
        mdp,
        labels={name: tuple(states) for name, states in labels.items()},
        start={state: 1 / len(starts) for state in sorted(starts)} or None,
        notes=mdp.notes if rewarded else (*mdp.notes, NO_REWARDS),
    )
