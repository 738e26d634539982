"""policy.csv: the part of a saved result that people open, and act on."""

import csv
from functools import cache
from itertools import repeat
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
_BLANKS = repeat(""), repeat("")


def write_policy(path: Path, space: Space, certificate: Certificate) -> None:
    """A row per state, and with a schedule per step. The intervals keep every digit."""
    states, actions = to_cells(space.states), np.array(to_cells(space.actions), object)
    timed, bounds = certificate.schedule is not None, (certificate.value_bounds + 0.0).T.tolist()
    with (
        replacing(path) as draft,
        draft.open("x", newline="", encoding="utf-8", errors="surrogatepass") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["step"] * timed + HEADER)
        for step, pairs in enumerate(np.atleast_2d(certificate.plays(space.offsets))):
            columns = states, actions[space.action_ids[pairs]], *(bounds if step == 0 else _BLANKS)
            writer.writerows(zip(*[repeat(step)] * timed, *columns, strict=False))


def read_intervals(path: Path, space: Space, plays: Ints) -> Floats:
    """The value intervals in the file, provided that its policy is the one that has `plays`."""
    states, actions = cache(Matcher(space.states).find), cache(Matcher(space.actions).find)
    timed, plays = plays.ndim > 1, np.atleast_2d(plays)
    header, steps = ["step"] * timed + HEADER, {str(step): step for step in range(len(plays))}
    bounds, listed = np.empty((space.n_states, 2)), np.zeros(plays.shape, bool)
    with reading(path), path.open(newline="", encoding="utf-8-sig", errors="surrogatepass") as file:
        expected, rows = space.action_ids[plays], csv.reader(file)
        if next(rows, None) != header:
            raise CertimdpError(f"The first line must be {','.join(header)}, as it was saved.")
        for row in filter(None, rows):
            step, (state, action, low, high) = steps.get(row[0]) if timed else 0, row[timed:]
            line, number = f"Line {rows.line_num}", states(state)
            if step is None or (step and (low or high)):
                raise CertimdpError(f"{line} has no step of the horizon, or values after step 0.")
            if number is None or listed[step, number]:
                raise CertimdpError(f"{line} is for {state!r}, which is no state or comes twice.")
            if actions(action) != expected[step, number]:
                raise CertimdpError(
                    f"{line} plays {action!r}, but the certificate is for the policy that plays "
                    f"{space.describe(plays[step, number])}. To certify another policy, use "
                    "`certify`."
                )
            listed[step, number] = True
            if step == 0:
                bounds[number] = float(low), float(high)
        if not listed.all():
            step, number = divmod(int(listed.argmin()), space.n_states)
            when = f" at step {step}" * timed
            raise CertimdpError(f"There is no line for state {space.states[number]!r}{when}.")
    return bounds
