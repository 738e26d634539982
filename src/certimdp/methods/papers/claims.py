"""What the published methods share: their units, their scale, and the form of their advice."""

from dataclasses import dataclass

import numpy as np

from certimdp.certificate.prove import prove
from certimdp.methods.method import Advice, Details, Memory
from certimdp.methods.task import Task
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.model.problem import Problem
from certimdp.samples.samples import Samples
from certimdp.samples.tally import MAX_COUNT

# A theorem for sample sizes fixed beforehand fails for sizes that were chosen by looking at the
# outcomes. Earlier samples that are only topped up are the first draws of a fixed size, and do not.
SURPLUS = "some pairs had more samples than it asks for, in numbers that may depend on the outcomes"


@dataclass(frozen=True, eq=False)
class Claim(Details):
    """Whether the method's own theorem makes the policy epsilon-good, and why or why not.

    The result's `loss_bound` is proved from the counts, and holds either way.
    """

    guaranteed: bool
    reason: str


def claim(theorem: str, scale: float, finished: bool, doubt: str | None = None) -> tuple[bool, str]:
    """The fields of a `Claim`. `doubt` is an assumption of the theorem that is seen to fail."""
    if scale < 1:
        doubt = f"its sample sizes were scaled by {scale:g}"
    if not finished:
        doubt = "the run ended early"
    if doubt:
        return False, f"{theorem} is not claimed: {doubt}."
    return True, f"{theorem} makes the policy epsilon-good."


def reward_unit(problem: Problem) -> float:
    """The width of the reward range, which the papers take to be 1.

    An ended episode earns 0 for ever, so 0 is then in the range. No shift to [0, 1] is needed, as
    a shift changes no gap, variance or loss.
    """
    low, high = problem.reward_range
    if problem.episodic:
        low, high = min(low, 0.0), max(high, 0.0)
    return (high - low) or 1.0


def require_steps(problem: Problem, method: object) -> None:
    """Refuse durations, of which the method's theory knows nothing."""
    if problem.duration_range:
        raise CertimdpError(
            f"{type(method).__name__} counts steps, and these have durations. Use Adaptive() or "
            "Uniform()."
        )


def require_served(task: Task, method: str, *criteria: type) -> None:
    """Refuse a task unless it is to bound a loss under one of `criteria`."""
    if task.policy is not None or task.baseline is not None:
        raise CertimdpError(
            f"{method} looks for the best policy, so it takes no policy or baseline. Use "
            "Adaptive(), the default, or Uniform(); or give its samples to certify."
        )
    if task.precision is not None:
        unfit = "stops by the loss alone, so it cannot aim at a precision"
    elif not isinstance(task.criterion, criteria):
        names = " and ".join(kind.__name__.lower() for kind in criteria)
        unfit = f"is for {names} reward, not for {type(task.criterion).__name__}"
    else:
        return
    other = ""
    if task.precision is None and isinstance(task.criterion, Average):
        other = (
            f" {method} needs a discount, which a reduction gives it: Reduction(span=H, "
            f"oracle={method}()), or --method reduction --span H --oracle NAME."
        )
    elif task.precision is None and isinstance(task.criterion, Discounted):
        other = " With a discount, its oracle can also be used directly."
    raise CertimdpError(f"{method} {unfit}. Use Adaptive(), the default, or Uniform().{other}")


def epsilon_of(task: Task, method: str) -> float:
    """The task's epsilon, from which these methods work out their sample sizes."""
    if task.epsilon is None:
        raise CertimdpError(
            f"{method} needs an epsilon. To make the most of a budget alone, use Adaptive()."
        )
    return task.epsilon


def discount_of(task: Task, method: str) -> float:
    """The task's discount, for a method that needs one."""
    require_served(task, method, Discounted)
    assert isinstance(task.criterion, Discounted)
    return task.criterion.gamma


def whole_calls(calls: float) -> int:
    """`calls` rounded up, as an integer of any size."""
    if not np.isfinite(calls):
        raise CertimdpError("This method would need over 1e308 calls. Use a larger epsilon.")
    return int(np.ceil(calls))


def advice(
    task: Task,
    samples: Samples,
    targets: Floats | float,
    pairs: Ints | None,
    details: Claim,
    memory: Memory | None = None,
) -> Advice:
    """Ask for the calls that bring each pair up to its target, and prove what can be of `pairs`.

    Without `pairs`, the method has no policy yet, and the best one that can be proved stands in.
    """
    certificate = prove(samples, task.criterion, task.delta, start=task.start, pairs=pairs)
    total = float(np.maximum(samples.counts, targets).sum(dtype=float))
    request, stall = None, None
    if np.max(targets) > MAX_COUNT:
        stall = (
            f"The method needs {total:.3g} calls, which is more than can be counted "
            f"({MAX_COUNT:.0e} at each pair). Raise epsilon, or use Adaptive()."
        )
    elif (missing := np.asarray(targets).astype(np.int64) - samples.counts).max() > 0:
        request = np.maximum(missing, 0)
    return Advice(certificate, request, total, memory or {}, stall, details)
