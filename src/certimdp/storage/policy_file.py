"""policy.csv: the part of a saved result that people open, and act on."""

import csv
from dataclasses import replace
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
RANDOMISED = ["state", "action", "probability", "value_low", "value_high"]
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
        if certificate.weights is not None:
            writer.writerow(RANDOMISED)
            for pair in np.flatnonzero(certificate.weights).tolist():
                state, chance = space.state_of[pair], float(certificate.weights[pair])
                cells = states[state], actions[space.action_ids[pair]], chance
                writer.writerow((*cells, bounds[0][state], bounds[1][state]))
            return
        writer.writerow(["step"] * timed + HEADER)
        for step, pairs in enumerate(np.atleast_2d(certificate.plays(space.offsets))):
            columns = states, actions[space.action_ids[pairs]], *(bounds if step == 0 else _BLANKS)
            writer.writerows(zip(*[repeat(step)] * timed, *columns, strict=False))


def as_in_file(path: Path, space: Space, certificate: Certificate) -> Certificate:
    """The certificate, with its intervals cut down to those that the file claims."""
    if certificate.weights is None:
        bounds = _intervals(path, space, certificate.plays(space.offsets))
    else:
        bounds = _randomised_intervals(path, space, certificate.weights)
    low, high = certificate.value_bounds.T
    bounds = np.c_[np.maximum(bounds[:, 0], low), np.minimum(bounds[:, 1], high)]
    return replace(certificate, value_bounds=bounds)


def _randomised_intervals(path: Path, space: Space, weights: Floats) -> Floats:
    """The narrowest interval of each state, provided that the file has these `weights`."""
    states, actions = cache(Matcher(space.states).find), cache(Matcher(space.actions).find)
    left = {(space.state_of[i], space.action_ids[i]): weights[i] for i in np.flatnonzero(weights)}
    bounds = np.tile([-np.inf, np.inf], (space.n_states, 1))
    with reading(path), path.open(newline="", encoding="utf-8-sig", errors="surrogatepass") as file:
        if next(rows := csv.reader(file), None) != RANDOMISED:
            raise CertimdpError(f"The first line must be {','.join(RANDOMISED)}, as it was saved.")
        for state, action, chance, low, high in filter(None, rows):
            if left.pop((number := states(state), actions(action)), None) != float(chance):
                raise CertimdpError(
                    f"Line {rows.line_num} plays {action!r} in {state!r} with chance {chance}, "
                    "but the certificate's policy does not. To certify another, use `certify`."
                )
            least, most = bounds[number]
            bounds[number] = np.maximum(least, float(low)), np.minimum(most, float(high))
        for state, action in left:
            raise CertimdpError(
                f"There is no line for {space.actions[action]!r} in {space.states[state]!r}."
            )
    return bounds


def _intervals(path: Path, space: Space, plays: Ints) -> Floats:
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
