"""The lines of a DRN file's body, sorted by kind without a Python loop over them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from certimdp.model.arrays import Bools, Ints
from certimdp.model.errors import CertimdpError


@dataclass(frozen=True)
class Lines:
    """Some lines of a file, end to end, and the number of each."""

    path: Path
    data: bytes
    numbers: Ints

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, index: int) -> str:
        return f"line {self.numbers[index]}"

    def refuse(self, wrong: Bools, complaint: str) -> None:
        """Raise for the first `wrong` line, quoting it."""
        if wrong.any():
            index = int(wrong.argmax())
            text = self.data.split(b"\n", index + 1)[index].decode().strip()[:60]
            raise CertimdpError(f"{self.path}, {self.place(index)}: {complaint}: {text!r}.")


def sort_lines(path: Path, text: str, first: int) -> tuple[Lines, ...]:
    """The lines of states, actions, outcomes and comments in `text`, which starts at `first`."""
    data = np.frombuffer(f"{text}\n".encode(), np.uint8)
    ends = np.flatnonzero(data == ord("\n")) + 1
    lengths = np.diff(ends, prepend=0)
    heads = ends - lengths
    indented = np.arange(len(heads))
    while len(indented := indented[np.isin(data[heads[indented]], list(b" \t"), kind="table")]):
        heads[indented] += 1
    initials = data[heads]

    def starting_with(characters: bytes, invert: bool = False) -> Lines:
        chosen = np.isin(initials, list(characters), invert=invert, kind="table")
        own = data[np.repeat(chosen, lengths)] if chosen.any() else data[:0]
        return Lines(path, own.tobytes(), np.flatnonzero(chosen) + first)

    for strays, complaint in (
        (starting_with(b"@"), "the file holds several models; give each a file of its own"),
        (starting_with(b"sa0123456789/\n", True), "this is no state, action or outcome"),
    ):
        strays.refuse(np.ones(len(strays), bool), complaint)
    return tuple(map(starting_with, (b"s", b"a", b"0123456789", b"/")))
