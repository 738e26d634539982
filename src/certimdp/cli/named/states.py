"""States as they are typed on a command line."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from certimdp.cli.named.targets import state_in
from certimdp.model.arrays import Bools
from certimdp.model.by_state import Named, mask_of, states_of
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.cells import Matcher, unmet_label
from certimdp.model.naming.expressions import expression_mask, is_expression
from certimdp.model.naming.labels import Labels
from certimdp.model.space import Space


def states_from(flag: str, texts: list[str] | None, space: Space, labels: Named) -> list[Any]:
    """All the states that `texts` name, each a label, a state or an expression of them."""

    if space.unlisted:
        return [_any_state(text, space) for text in texts or ()]

    def named(text: str) -> Bools:
        if labels and text in labels:
            return mask_of(text, space, labels)
        return mask_of([label_from(text, space.states)], space)

    mask = mask_of((), space)
    for text in texts or ():
        try:
            try:
                mask |= named(text)
            except CertimdpError:
                if "," in text or not is_expression(text):  # Brackets with a comma are a tuple.
                    raise
                mask |= expression_mask(text, named)
        except CertimdpError as error:
            known = f" The labels are {', '.join(sorted(labels))}." if labels else ""
            raise CertimdpError(f"{flag}: {error}{known}") from None
    return list(states_of(mask, space))


def _any_state(text: str, space: Space) -> Any:
    """Where the states are not listed, one that was met or else any other."""
    try:
        return label_from(text, space.states)
    except CertimdpError:
        return unmet_label(f"({text})" if "," in text and not text.startswith("(") else text)


def named_in(path: Path, space: Space) -> Space:
    """The states that a table may name. If they are not listed, those are the ones that it does."""
    if space.unlisted is None:
        return space
    from certimdp.formats.tables.columns import Columns
    from certimdp.formats.tables.labelling import unmet_states
    from certimdp.formats.tables.table import read_table

    more = unmet_states(
        read_table(path, Columns(("state",), nameable=False)), space.states, "state"
    )
    return Space.of(dict.fromkeys([*space.states, *more]), [None])


def label_from(text: str, labels: Labels) -> Any:
    """The label that was typed: `low`, `3`, or a tuple as `(2, 5)` or `2,5`."""

    if (found := Matcher(labels).find(text)) is not None:
        return labels[found]
    raise CertimdpError(f"There is no {labels.kind} {text!r}. The {labels.kind}s are {labels}.")


def start_from(
    texts: list[str] | None, space: Space, named: Mapping[str, Sequence[Any]] | None = None
) -> dict[Any, float] | None:
    """The `start=` argument: one file of probabilities, or states and `named` sets of them."""
    if not texts:
        return None
    chosen: dict[Any, None] = {}
    for text in texts:
        try:
            chosen[label_from(text, space.states)] = None
        except CertimdpError:
            if named and named.get(text):
                chosen |= dict.fromkeys(named[text])
            elif len(texts) == 1 and Path(text).is_file():
                from certimdp.formats.policies import read_start

                return read_start(text, named_in(Path(text), space))
            elif script := re.fullmatch(r"(.+?\.py):(.*)", text, re.DOTALL):
                with redirect_stdout(sys.stderr):  # The file may print.
                    chosen[state_in(Path(script[1]), script[2])] = None
            elif space.unlisted:
                chosen[_any_state(text, space)] = None
            else:
                raise
    return dict.fromkeys(chosen, 1 / len(chosen))


@contextmanager
def blaming_the_start(texts: list[str] | None, space: Space) -> Iterator[None]:
    """A typed start has a plain type, so a sound function that reads a state's fields fails."""
    try:
        yield
    except CertimdpError as error:
        typed = [text for text in texts or () if ".py:" not in text]
        plain = re.search(r"'(tuple|str|int|float)' object has no attribute", str(error))
        if typed and plain and space.unlisted:
            error.args = (
                f"--start {typed[0]} is read as a plain {plain[1]}. If the states are named "
                "tuples, enums or dataclasses, give one from your file: --start file.py:NAME, or "
                f"--start file.py:CLASS,field=value,field=value.\n{error}",
            )
        raise
