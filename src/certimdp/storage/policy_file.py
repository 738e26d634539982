"""policy.csv: the part of a saved result that people open, and act on."""

import csv
from pathlib import Path

import numpy as np

from certimdp._files import replacing
from certimdp.certificate.certificate import Certificate
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.naming.cells import Matcher, to_cells
from certimdp.model.space import Space
from certimdp.storage.archives import reading

HEADER = ["state", "action", "value_low", "value_high"]


def write_policy(path: Path, space: Space, certificate: Certificate) -> None:
    """A row per state. The intervals keep every digit."""
    actions = to_cells(space.actions)
    chosen = [actions[i] for i in space.action_ids[certificate.pairs].tolist()]
    low, high = (certificate.value_bounds + 0.0).T.tolist()
    rows = zip(to_cells(space.states), chosen, low, high, strict=True)
    with (
        replacing(path) as draft,
        draft.open("x", newline="", encoding="utf-8", errors="surrogatepass") as file,
    ):
        csv.writer(file).writerows([HEADER, *rows])


def read_intervals(path: Path, space: Space, pairs: Ints) -> Floats:
    """The value intervals in the file, provided that its policy is the one that plays `pairs`."""
    states, actions = Matcher(space.states), Matcher(space.actions)
    bounds, listed = np.empty((space.n_states, 2)), np.zeros(space.n_states, bool)
    with reading(path), path.open(newline="", encoding="utf-8-sig", errors="surrogatepass") as file:
        expected = space.action_ids[pairs].tolist()
        rows = csv.reader(file)
        if next(rows, None) != HEADER:
            raise CertimdpError(f"The first line must be {','.join(HEADER)}, as it was saved.")
        for state, action, low, high in filter(None, rows):
            line, number = f"Line {rows.line_num}", states.find(state)
            if number is None or listed[number]:
                raise CertimdpError(f"{line} is for {state!r}, which is no state or comes twice.")
            if actions.find(action) != expected[number]:
                raise CertimdpError(
                    f"{line} plays {action!r}, but the certificate is for the policy that plays "
                    f"{space.describe(pairs[number])}. To certify another policy, use `certify`."
                )
            bounds[number], listed[number] = (float(low), float(high)), True
        if not listed.all():
            raise CertimdpError(f"There is no line for state {space.states[listed.argmin()]!r}.")
    return bounds
