"""What every model must satisfy, however it was given."""

from dataclasses import replace

import numpy as np

from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.model.errors import CertimdpError
from certimdp.model.outcomes import Outcomes
from certimdp.model.space import Space

SUM_TOLERANCE = 1e-9
SINGLE_SUM_TOLERANCE = 1e-5
MAX_OUTCOMES = 2_000_000_000
MAX_REWARD = 1e100


def checked(space: Space, given: Outcomes, rewards: Floats | None) -> tuple[Outcomes, Floats]:
    """A copy of `given` whose probabilities are positive and sum to 1, and each pair's reward.

    `rewards` counts only if the outcomes have none of their own.
    """
    indptr, successors, paid = given.indptr, given.successors, given.rewards
    if len(successors) > MAX_OUTCOMES:
        raise CertimdpError(f"There are more than {MAX_OUTCOMES:,} outcomes, which is the limit.")
    single = given.probabilities.dtype == np.float32
    chances = np.asarray(given.probabilities, np.float64)
    least = chances.min(initial=1)
    if not least >= 0:
        at = int(np.argmin(chances >= 0))
        raise CertimdpError(
            f"At {space.describe(_pair(indptr, at))}, a probability is {chances[at]}. "
            "Make it a number from 0 to 1."
        )
    if paid is not None:
        require_rewards(space, paid, indptr)
    if least == 0:
        possible = chances > 0
        given = given.select(np.append(0, np.cumsum(possible))[indptr], possible)
        indptr, successors, paid = given.indptr, given.successors, given.rewards
        chances = chances[possible]
    totals = row_sums(indptr, chances)
    worst = int(np.abs(totals - 1).argmax())
    if abs(totals[worst] - 1) > (SINGLE_SUM_TOLERANCE if single else SUM_TOLERANCE):
        raise CertimdpError(
            f"At {space.describe(worst)}, the probabilities sum to {totals[worst]:.12g}. "
            "Make them sum to 1."
        )
    if successors.min() < 0 or successors.max() > space.end:
        at = int(np.argmax((successors < 0) | (successors > space.end)))
        raise CertimdpError(
            f"At {space.describe(_pair(indptr, at))}, there is no next state number "
            f"{successors[at]}."
        )
    normalised = np.repeat(totals, np.diff(indptr))
    np.divide(chances, normalised, out=normalised)
    if paid is not None:
        rewards = _expected(indptr, normalised, paid)
    assert rewards is not None
    require_rewards(space, rewards)
    indptr, successors = indptr.astype(np.int32), successors.astype(np.int32)
    outcomes = replace(given, indptr=indptr, successors=successors, probabilities=normalised)
    _require_durations(space, outcomes)
    return outcomes, rewards


def _require_durations(space: Space, outcomes: Outcomes) -> None:
    if (durations := outcomes.durations) is None:
        return
    if not (allowed := (durations >= 0) & (durations <= MAX_REWARD)).all():
        at = int(allowed.argmin())
        raise CertimdpError(
            f"At {space.describe(_pair(outcomes.indptr, at))}, a duration is {durations[at]}. "
            f"Make it a number from 0 to {MAX_REWARD:g}."
        )
    if not (means := row_sums(outcomes.indptr, outcomes.probabilities * durations)).all():
        raise CertimdpError(
            f"At {space.describe(int(means.argmin()))}, the mean duration is 0. Make it positive, "
            "or merge this step into the one that follows."
        )


def require_rewards(space: Space, rewards: Floats, indptr: Ints | None = None) -> None:
    """Check a reward for each pair or, given their `indptr`, for each outcome."""
    if len(rewards) and not max(-rewards.min(), rewards.max()) <= MAX_REWARD:
        at = int(np.argmin(np.abs(rewards) <= MAX_REWARD))
        raise CertimdpError(
            f"At {space.describe(at if indptr is None else _pair(indptr, at))}, a reward is "
            f"{rewards[at]}. Make it a finite number within {MAX_REWARD:g} of 0, or leave the "
            "action out if it is not allowed."
        )


def _pair(indptr: Ints, entry: int) -> int:
    return int(np.searchsorted(indptr, entry, "right")) - 1


def _expected(indptr: Ints, probabilities: Floats, rewards: Floats) -> Floats:
    """The mean reward of each pair. A fair bet gives 0 rather than a rounding error, whose sign
    would decide between totals of inf and -inf."""
    terms = probabilities * rewards
    means, sizes = row_sums(indptr, terms), row_sums(indptr, np.abs(terms))
    return np.where(np.abs(means) <= 2.0**-51 * sizes, 0.0, means)
