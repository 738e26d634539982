"""A test, from counts alone, that two logs are of one process. docs/logs.md has the proof."""

from math import log

import numpy as np

from certimdp.model.errors import CertimdpError
from certimdp.model.naming.labels import MAX_LABELS
from certimdp.model.problem import Problem
from certimdp.model.rule import first_value
from certimdp.samples.tally import Tally

FALSE_ALARMS = 1e-5
NEEDED = log(MAX_LABELS * (MAX_LABELS + 2) / FALSE_ALARMS)
MAX_ROWS = 1e12  # Past this at a pair, rounding would swamp the evidence.
CANDIDATES = 100


def refuse_drift(problem: Problem, first: Tally, second: Tally) -> None:
    """Compare each pair's mean reward, and its chance of each successor."""
    space, (low, high) = problem.space, problem.reward_range
    rule = problem.rule
    width = first_value(space) + len(rule.values) + 1 if rule else space.end + 2  # And the reward.
    needed = log(rule.n_keys * (len(rule.values) + 1) / FALSE_ALARMS) if rule else NEEDED
    keys = [
        np.append(cells.pairs * width + cells.successors, cells.pairs * width + width - 1)
        for cells in (first, second)
    ]
    tests = np.union1d(*keys)
    hits, sizes = np.zeros((2, 2, len(tests)))
    for i, cells in enumerate((first, second)):
        scaled = (cells.rewards - low) / (high - low or 1)
        if rule:
            scaled = (cells.successors - first_value(space)) / len(rule.values)
        weights = np.append(cells.counts, cells.counts * scaled)
        sizes[i] = np.bincount(cells.pairs, cells.counts, space.n_pairs)[tests // width]
        hits[i] = np.bincount(tests.searchsorted(keys[i]), weights, len(tests)).clip(0, sizes[i])
    (a, c), (b, d) = hits, sizes - hits
    margins = sizes.prod(axis=0) * (a + c) * (b + d)
    pearson = sizes.sum(axis=0) * (a * d - b * c) ** 2 / np.where(margins > 0, margins, np.inf)
    pearson[sizes.sum(axis=0) > MAX_ROWS] = 0
    for i in np.argsort(-pearson)[: min(CANDIDATES, (pearson > needed).sum())]:
        from certimdp.samples.markov_kernels import log_e_value

        if log_e_value(a[i], b[i], c[i], d[i]) > needed:
            pair, successor = divmod(int(tests[i]), width)
            what, means = "chance to terminate", hits[:, i] / sizes[:, i]
            where = f"At {space.describe(pair)}"
            if rule:
                where = f"For {rule.describe(rule.key_of[pair])}"
                what, value = "mean place among the values", successor - first_value(space)
                if value < len(rule.values):
                    what = f"chance of {rule.values[value]!r}"
            elif successor < space.end:
                what = f"chance of the next state {space.states[successor]!r}"
            elif successor > space.end:
                what, means = "mean reward", low + (high - low) * means
            raise CertimdpError(
                f"These samples are not of one process. {where}, the {what} is "
                f"{means[0]:.3g} in {sizes[0, i]:,.0f} samples of the first, but {means[1]:.3g} in "
                f"{sizes[1, i]:,.0f} of the second, which luck cannot explain. If the outcomes "
                "drift over time, keep the later log alone, or add what changed to the state."
            )
