"""Writing Storm's direct encoding, so that Storm can check an answer."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np

from certimdp._files import replacing
from certimdp.formats.files import is_gzip
from certimdp.model.arrays import indptr_of, rows_of
from certimdp.model.mdp import MDP
from certimdp.model.naming.cells import to_cells

COSTS = "// The rewards are costs."
END_LABEL = "terminated"


def write_drn(mdp: MDP, path: Path) -> None:
    """States are numbered in order, and each action carries its expected reward.

    Termination becomes one more state, which absorbs with reward 0.
    """
    opener = gzip.open if is_gzip(path) else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8") as file:
        file.writelines(_lines(mdp))


def _lines(mdp: MDP) -> Iterator[str]:
    space, outcomes = mdp.space, mdp.outcomes
    if mdp.costs:
        yield f"{COSTS}\n"
    yield (
        "@type: MDP\n@parameters\n\n@reward_models\nreward\n"
        f"@nr_states\n{space.n_states + mdp.episodic}\n"
        f"@nr_choices\n{space.n_pairs + mdp.episodic}\n@model\n"
    )
    # Storm wants each successor once, and in order.
    width = space.end + 1
    keys, group = np.unique(rows_of(outcomes.indptr) * width + outcomes.successors, False, True)
    successors, chances = keys % width, np.minimum(np.bincount(group, outcomes.probabilities), 1)
    indptr = indptr_of(keys // width, space.n_pairs).tolist()
    offsets, action_ids = space.offsets.tolist(), space.action_ids.tolist()
    rewards = mdp.rewards.tolist()
    actions, labels = list(map(_word, to_cells(space.actions))), _labels(mdp)
    for state, name in enumerate(space.states):
        yield f"state {state} [0]{labels.get(state, '')}\n"
        if name != state:
            yield f"//[{name!a}]\n"
        elif name in mdp.valuations:
            yield f"//[{mdp.valuations[name]}]\n"
        for pair in range(offsets[state], offsets[state + 1]):
            row = slice(indptr[pair], indptr[pair + 1])
            yield f"\taction {actions[action_ids[pair]]} [{rewards[pair]!r}]\n"
            yield "".join(
                map("\t\t{} : {!r}\n".format, successors[row].tolist(), chances[row].tolist())
            )
    if mdp.episodic:
        yield f"state {space.end} [0] {END_LABEL}\n\taction {actions[0]} [0]\n\t\t{space.end} : 1\n"


def _labels(mdp: MDP) -> dict[int, str]:
    """The text after each labelled state. `init` marks the starts, or failing that state 0."""
    starts = [state for state, chance in (mdp.start or {}).items() if chance > 0]
    sets = {**mdp.labels, "init": starts or mdp.labels.get("init") or [mdp.states[0]]}
    texts: dict[int, str] = defaultdict(str)
    for name, states in sets.items():
        quotable = name.isprintable() and '"' not in name and _word(name) != name
        for state in states:
            texts[mdp.space.state(state)] += f' "{name}"' if quotable else f" {_word(name)}"
    return texts


def _word(text: str) -> str:
    """`text` with all that DRN could read as syntax escaped as in a URL: a space is `%20`."""
    return re.sub(r"[^\w.#+-]+", lambda part: quote(part[0], ""), text)
