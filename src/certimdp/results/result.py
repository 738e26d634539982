"""What `learn` and `certify` return."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp import _seam
from certimdp._files import replacing
from certimdp.certificate.certificate import Certificate, between
from certimdp.certificate.start import weights_of
from certimdp.methods.method import Details
from certimdp.methods.task import Task
from certimdp.methods.unlisted.tasks import over_mask
from certimdp.model.criteria import Criterion
from certimdp.model.policy import ByState, Policy, RandomisedPolicy, Schedule
from certimdp.results.caption import Caption
from certimdp.results.forecast import Forecast
from certimdp.samples.samples import Samples

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from certimdp.certificate.proof import Proof


class Status(StrEnum):
    """Why a run ended. `Result.message` says what to change."""

    CERTIFIED = "certified"
    BUDGET = "budget"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"
    STALLED = "stalled"
    FINISHED = "finished"  # A method, or a log, had no more samples to give.
    RUNNING = "running"


@dataclass(frozen=True)
class Round:
    """The state of a run after one round. With a precision, `width` is that of `best_bounds`.

    `forecast` is the method's guess of the calls in all, and `forecast_range` (low, high) on them.
    """

    calls: int
    loss_bound: float
    forecast: float | None = None
    width: float | None = None
    forecast_range: tuple[float, float] | None = None

    @classmethod
    def of(
        cls, task: Task, calls: int, certificate: Certificate, forecast: float | None = None
    ) -> "Round":
        width = None if task.precision is None else task.width(certificate)
        return cls(calls, certificate.loss_bound, forecast, width)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A policy and what is proved about it."""

    task: Task
    samples: Samples
    certificate: Certificate
    status: Status
    message: str
    history: tuple[Round, ...] = ()
    method: str | None = None
    details: Details | None = None
    forecast: Forecast | None = None
    caption: Caption = field(default_factory=Caption)

    @property
    def criterion(self) -> Criterion:
        return self.task.criterion

    @property
    def epsilon(self) -> float | None:
        return self.task.epsilon

    @property
    def precision(self) -> float | None:
        return self.task.precision

    @property
    def delta(self) -> float:
        return self.task.delta

    @property
    def policy(self) -> Policy | RandomisedPolicy:
        """The action for each state. Over a finite horizon, `at(t)` gives those of step t.

        If it is randomised anywhere, every state has a mapping from actions to probabilities.
        """
        if (schedule := self.certificate.schedule) is not None:
            return Schedule(self.samples.space, schedule)
        return self.certificate.strategy(self.samples.space.offsets).policy(self.samples.space)

    @property
    def baseline(self) -> Policy | RandomisedPolicy | None:
        """The policy that `improvement` compares with."""
        baseline = self.task.baseline
        return baseline.policy(self.samples.space) if baseline else None

    @property
    def improvement(self) -> tuple[float, float] | None:
        """(low, high) on this policy's value less the baseline's: positive is always better.

        It is the mean under `start`, or else it covers every state. None without a baseline.
        """
        proved = self.certificate.improvement
        return (proved.low, proved.high) if proved else None

    @property
    def improvement_bounds(self) -> ByState | None:
        """For each state, (low, high) on the improvement from there."""
        proved = self.certificate.improvement
        return ByState(self.samples.space, proved.bounds) if proved else None

    @property
    def baseline_bounds(self) -> ByState | None:
        """For each state, (low, high) on the baseline's value there."""
        proved = self.certificate.improvement
        return ByState(self.samples.space, proved.baseline.value_bounds) if proved else None

    @property
    def changes(self) -> list[Any]:
        """The states in which this policy does not always act as the baseline does."""
        if (baseline := self.task.baseline) is None:
            return []
        space = self.samples.space
        changed = self.certificate.strategy(space.offsets).differs(baseline, space.offsets)
        return [space.states[state] for state in np.flatnonzero(changed).tolist()]

    @property
    def loss_bound(self) -> float:
        """With probability at least 1 - delta, no policy beats this one by more."""
        return self.certificate.loss_bound

    @property
    def certified(self) -> bool:
        """Whether an epsilon or a precision was given, and all that was given is met."""
        return self.task.certifies(self.certificate)

    @property
    def value_bounds(self) -> ByState:
        """For each state, (low, high) on this policy's value there, or on its gain."""
        return ByState(self.samples.space, self.certificate.value_bounds)

    @property
    def start_bounds(self) -> tuple[float, float] | None:
        """(low, high) on this policy's value under `start`, or after an environment's reset.

        None if there is neither.
        """
        start = self.task.start
        return None if start is None else between(self.certificate.value_bounds, start)

    @property
    def best_start_bounds(self) -> tuple[float, float] | None:
        """Like `start_bounds`, on the best value that any policy has."""
        start = self.task.start
        return None if start is None else between(self.best_bounds.array, start)

    @property
    def best_bounds(self) -> ByState:
        """For each state, (low, high) on the best value that any policy has there."""
        stated = self.certificate.best_bounds
        bounds = self._proof.certificate.best_bounds if stated is None else stated
        return ByState(self.samples.space, np.asarray(bounds))

    @cached_property
    def values(self) -> ByState:
        """Estimates, not proofs: this policy's value in each state, by the frequencies."""
        from certimdp.results.estimate import estimate_values

        estimates = estimate_values(self.task, self.samples, self.policy, self._proof)
        return ByState(self.samples.space, estimates.clip(*self.certificate.value_bounds.T))

    @property
    def calls(self) -> int:
        return self.samples.calls

    @cached_property
    def estimated_loss(self) -> float:
        """An estimate, not a proof: the loss is probably below this, barring rare outcomes."""
        from certimdp.results.estimate import behind_anchor, estimate_loss

        loss = estimate_loss(self.task, self._proof)
        if self.certificate.weights is not None:
            loss += behind_anchor(self.task, self.values.array, self._proof)
        return min(max(loss, 0.0), self.loss_bound)

    @cached_property
    def sample_next(self) -> dict[tuple[Any, Any], int]:
        """More calls by (state, action) that would lower the bound most, largest first."""
        from certimdp.methods.adaptive.adaptive import suggest

        if self.samples.space.unlisted:
            from certimdp.methods.unlisted.exploring import suggested

            return suggested(self.task, self.samples)
        return suggest(self.task, self.samples, self._proof)

    @cached_property
    def _proof(self) -> "Proof":
        """The prover's view of this policy, or of its likeliest actions if it is randomised.

        Opening and verifying a result do without it.
        """
        from certimdp.certificate.prove import evidence_of

        if self.samples.space.unlisted:
            from certimdp.methods.unlisted.answer import Listing

            policy = self.certificate.strategy(self.samples.space.offsets)
            return Listing.of(self.task, self.samples).about(policy)
        evidence = evidence_of(self.samples, self.criterion, self.delta, self.task.start)
        return evidence.about(self.certificate.plays(self.samples.space.offsets))

    @property
    def start(self) -> dict[Any, float] | None:
        """The start distribution that the loss is averaged over. None means the worst state.

        For an environment's resets these are the frequencies, and the bounds allow for their error.
        """
        if (weights := weights_of(self.task.start)) is None:
            return None
        states = self.samples.space.states
        return {states[i]: float(weights[i]) for i in np.flatnonzero(weights).tolist()}

    @cached_property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs with no sample, bar those that need none."""
        unknown = self.samples.counts == 0
        if self.samples.space.unlisted:
            unknown &= ~over_mask(self.criterion, self.samples.space)[self.samples.space.state_of]
        elif unknown.any():
            unknown &= ~self._proof.form.known[: len(unknown)]
        return [self.samples.space.labels(pair) for pair in np.flatnonzero(unknown).tolist()]

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Everything that the bound takes on the user's word, in sentences."""
        return _seam.assumptions(self)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the policy, the counts and the certificate, for `load` and `verify`."""
        _seam.save(self, folder)

    def captioned(
        self,
        *,
        title: str | None = None,
        source: str | None = None,
        units: str | None = None,
        parts: tuple[str, str] | None = None,
    ) -> "Result":
        """This result with your own words for its report. `save` keeps them.

        Args:
            title: The heading of the page.
            source: Where the samples came from.
            units: Those of a reward or a cost, such as "euros".
            parts: The names of the two parts of a state, for the axes of a map.
        """
        caption = self.caption.updated(title=title, source=source, units=units, parts=parts)
        return replace(self, caption=caption)

    def report(self, path: str | PathLike[str] | None = None, **caption: Any) -> str:
        """One self-contained HTML page, which leads with the decision.

        Args:
            path: A file to write it to as well.
            caption: Any of `title`, `source`, `units` and `parts`, as in `captioned`.
        """
        with _seam.needs_plots():
            html = _seam.page(self.captioned(**caption) if caption else self)
        if path is not None:
            with replacing(Path(path)) as draft:
                draft.write_text(html, encoding="utf-8")
        return html

    def plot(self, panel: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw "policy", "values", "bound" or "samples" with matplotlib; by default all four."""
        with _seam.needs_plots():
            return _seam.plot(self, panel, ax)

    def to_frame(self) -> "pd.DataFrame":
        """A row per state: `state`, `action`, `value_low`, `value_high`, `calls`, and more."""
        return _seam.frame_of(self)

    def _repr_html_(self) -> str:
        return _seam.fragment(self)

    def __str__(self) -> str:
        return _seam.summary(self)

    def __repr__(self) -> str:
        return f"<Result. {_seam.verdict(self)}. {_seam.effort(self)}>"
