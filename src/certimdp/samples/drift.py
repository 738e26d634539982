"""A test, from counts alone, that two sets of samples are alike. See docs/proofs/markov.md."""

from math import log

import numpy as np

from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.model.rule import first_value
from certimdp.model.space import Space
from certimdp.samples.tally import Tally

FALSE_ALARMS = 1e-9  # Of one comparison.
MAX_ROWS = 1e12  # Past this at a pair, rounding would swamp the evidence.
CANDIDATES = 100


def refuse_drift(evidence: str | None) -> None:
    """Refuse to add samples whose outcomes clearly differ."""
    if evidence:
        raise CertimdpError(
            f"These samples are not of one process. {evidence} If the outcomes drift over time, "
            "keep the later log alone, or add what changed to the state."
        )


def reset_drift(space: Space, first: Ints, second: Ints) -> str | None:
    """The evidence, if any, that two counts by state of an environment's resets differ."""
    hits = np.array([first, second], float)
    sizes = hits.sum(axis=1, keepdims=True)
    if (i := _unlike(hits, sizes + 0 * hits, log(max(space.n_states, 1) / FALSE_ALARMS))) is None:
        return None
    means = hits[:, i] / sizes[:, 0]
    return (
        f"At a reset, the chance of the state {space.states[i]!r} is {means[0]:.3g} in "
        f"{sizes[0, 0]:,.0f} samples, but {means[1]:.3g} in the next {sizes[1, 0]:,.0f}, which "
        "luck cannot explain."
    )


def _unlike(hits: Floats, sizes: Floats, needed: float) -> int | None:
    """A column in which the two rows' rates differ, with more than the `needed` nats."""
    (a, c), (b, d) = hits, sizes - hits
    margins = sizes.prod(axis=0) * (a + c) * (b + d)
    pearson = sizes.sum(axis=0) * (a * d - b * c) ** 2 / np.where(margins > 0, margins, np.inf)
    pearson[sizes.sum(axis=0) > MAX_ROWS] = 0
    for i in np.argsort(-pearson)[: min(CANDIDATES, (pearson > needed).sum())].tolist():
        from certimdp.samples.markov_kernels import log_e_value

        if log_e_value(a[i], b[i], c[i], d[i]) > needed:
            return int(i)
    return None


def find_drift(problem: Problem, first: Tally, second: Tally) -> str | None:
    """The evidence, if any, that a pair's mean reward, mean duration or next state differs."""
    space, (low, high) = problem.space, problem.reward_range
    rule = problem.rule
    width = first_value(space) + len(rule.values) + 1 if rule else space.end + 2  # And the reward.
    timed = problem.duration_range is not None
    width += timed
    possible = rule.n_keys * (len(rule.values) + 1) if rule else space.n_pairs * width
    needed = log(possible / FALSE_ALARMS)
    keys = [
        np.concatenate(
            [cells.pairs * width + k for k in (cells.successors, *range(width - 1 - timed, width))]
        )
        for cells in (first, second)
    ]
    tests = np.union1d(*keys)
    hits, sizes = np.zeros((2, 2, len(tests)))
    for i, cells in enumerate((first, second)):
        scaled = (cells.rewards - low) / (high - low or 1)
        if rule:
            scaled = (cells.successors - first_value(space)) / len(rule.values)
        weights = np.append(cells.counts, cells.counts * scaled)
        if problem.duration_range and cells.durations is not None:
            weights = np.append(weights, cells.counts * cells.durations / problem.duration_range[1])
        sizes[i] = np.bincount(cells.pairs, cells.counts, space.n_pairs)[tests // width]
        hits[i] = np.bincount(tests.searchsorted(keys[i]), weights, len(tests)).clip(0, sizes[i])
    if (found := _unlike(hits, sizes, needed)) is None:
        return None
    pair, successor = divmod(int(tests[found]), width)
    what, means = "chance to terminate", hits[:, found] / sizes[:, found]
    where = f"At {space.describe(pair)}"
    if rule:
        where = f"For {rule.describe(rule.key_of[pair])}"
        what, value = "mean place among the values", successor - first_value(space)
        if value < len(rule.values):
            what = f"chance of {rule.values[value]!r}"
    elif successor < space.end:
        what = f"chance of the next state {space.states[successor]!r}"
    elif problem.duration_range and successor == width - 1:
        what, means = "mean duration", problem.duration_range[1] * means
    elif successor > space.end:
        what, means = "mean reward", low + (high - low) * means
    return (
        f"{where}, the {what} is {means[0]:.3g} in {sizes[0, found]:,.0f} samples, but "
        f"{means[1]:.3g} in the next {sizes[1, found]:,.0f}, which luck cannot explain."
    )
