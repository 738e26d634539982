"""What to say when a step function fails, or returns something that is not an outcome."""

from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from certimdp.model.arrays import Bools
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples

NO_REWARDS = " With no reward_range, a step returns no reward. To have rewards, declare it."


class SimulatorError(CertimdpError):
    """A run could not go on. `samples` holds what it had gathered, for `learn(samples=...)`."""

    samples: Samples | None = None


def complaint(problem: Problem, pair: int, text: str) -> SimulatorError:
    if rule := problem.rule:
        return SimulatorError(f"The draw of {rule.describe(rule.key_of[pair])} {text}")
    return SimulatorError(f"At {problem.space.describe(pair)}, the simulator {text}")


def raised(problem: Problem, pair: int, error: Exception) -> SimulatorError:
    return complaint(problem, pair, in_words(error))


def in_words(error: Exception) -> str:
    """What a user's function raised, and at which line of their code."""
    frames = [f for f in extract_tb(error.__traceback__) if f.filename.endswith(".py")]
    own = [f for f in frames if not _in_library(Path(f.filename))]
    place = f" ({Path(own[0].filename).name}, line {own[0].lineno})" if own else ""
    return f"raised {type(error).__name__}: {error}{place}"


def _in_library(path: Path) -> bool:
    ours = path.is_relative_to(Path(__file__).parents[1])
    return ours or bool({"numba", "gymnasium"} & set(path.parts[-4:-1]))


def misshapen(problem: Problem, pair: int, outcome: Any) -> SimulatorError:
    timed = problem.duration_range is not None
    shape = "next_state, reward" + ", duration" * timed + ", terminated" * problem.episodic
    hint = ""
    if not problem.rewarded:
        shape, hint = shape.replace(", reward", ""), NO_REWARDS
    elif isinstance(outcome, tuple) and len(outcome) == 3 and not (problem.episodic or timed):
        third = np.asarray(outcome[2], object).ravel().tolist()
        if any(isinstance(value, float) for value in third) or not_flags(third).any():
            hint = (
                " Leave out the third value, which is not a flag for the end of an episode. If it "
                "is the time that the step took, pass duration_range=(shortest, longest)."
            )
        else:
            hint = " If the third value says whether the episode has ended, pass episodic=True."
    return complaint(problem, pair, f"returned {outcome!r:.200}. It must return ({shape}).{hint}")


def not_flags(values: Any) -> Bools:
    """Which values are other than a boolean, 0 or 1."""
    values = np.asarray(values)
    return (values != 0) & (values != 1)


def not_a_flag(problem: Problem, pair: int, value: Any) -> SimulatorError:
    return complaint(
        problem,
        pair,
        f"returned {value!r:.200} for terminated, which must be True, False, 0 or 1. The last "
        "value only says whether the episode has ended.",
    )


def unlisted(problem: Problem, pair: int, state: Any) -> SimulatorError:
    states, hint = problem.space.states, ""
    if problem.space.unlisted:
        text = "which cannot name a state. Use numbers, text or tuples, not lists or arrays."
        return complaint(problem, pair, f"returned the next state {state!r:.200}, {text}")
    if isinstance(state, list):
        hint = " A state is a tuple, not a list."
    elif isinstance(state, tuple) and not problem.rewarded:
        hint = NO_REWARDS
    elif isinstance(state, float) and not isinstance(states[0], float):
        hint = " The next state comes before the reward."
    return complaint(
        problem,
        pair,
        f"returned the next state {state!r:.200}, which is not listed. Add it to states, or keep "
        f"the simulator within {states}.{hint}",
    )
