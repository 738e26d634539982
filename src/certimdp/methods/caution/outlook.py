"""What each pair can be expected to return, once luck is taken out of its samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.certificate.form import Form
from certimdp.methods.caution.likeness import Likeness
from certimdp.methods.caution.smoother import Smoother
from certimdp.model.arrays import Floats

LOPSIDED = 2.5  # The unevenness at which a rarely taken action is fully under suspicion.
LINKED = 0.3  # The correlation from which a reward and what follows it are smoothed as one.


@dataclass(frozen=True, eq=False)
class Outlook:
    """The reward and the next state's value have a smoother each, as one may be far noisier.

    Attributes:
        size: The pairs that have labels. Those after them keep their returns.
        linked: Whether the two vary together, so that the second smoother takes their sum.
    """

    form: Form
    size: int
    linked: bool
    smoothers: tuple[Smoother | None, ...]

    @classmethod
    def of(cls, form: Form, likeness: Likeness, values: Floats) -> Self | None:
        """Fitted to the returns on `values`. None if those show no noise."""
        seen, size = form.seen, likeness.size
        calls = form.calls[:size].astype(float)

        def centred(cells: Floats) -> Floats:
            return cells - seen.mean(cells)[seen.rows]

        def smoother(cells: Floats, hidden: Floats | float = 0) -> Smoother | None:
            variances = seen.mean(centred(cells) ** 2) + hidden
            return Smoother.of(likeness, seen.mean(cells)[:size], calls * variances[:size], calls)

        paid, onward, hidden = (
            seen.rewards,
            form.gamma * values[seen.successors],
            form.hidden_variance,
        )
        both = np.array([centred(paid), centred(onward)])
        (first, joint), (_, second) = both * form.counts @ both.T
        smoothers: tuple[Smoother | None, ...]
        if linked := bool(joint**2 > LINKED**2 * (first + form.scatter.sum()) * second + 1e-18):
            smoothers = None, smoother(paid + onward, hidden)
        else:
            smoothers = smoother(paid, hidden), smoother(onward)
        return cls(form, size, linked, smoothers) if any(smoothers) else None

    @property
    def misfit(self) -> float:
        return sum(smoother.misfit for smoother in self.smoothers if smoother)

    @cached_property
    def rewards(self) -> Floats:
        """The part of each return that is for the first smoother."""
        return self.form.seen.mean(self.form.seen.rewards)[: self.size] * (not self.linked)

    @cached_property
    def margin(self) -> Floats:
        """It is 0 wherever a pair is as well known as that of a typical call.

        Lopsided counts suggest that whoever acted had reasons to shun some actions.
        """
        calls = self.form.calls[: self.size].astype(float)
        alone = np.linalg.norm([each.alone * each.deviation for each in self.smoothers if each])
        margin = min(unevenness(self.form) / LOPSIDED, 1) * alone / calls.clip(1)
        return (margin - np.average(margin, weights=calls)).clip(0)

    def returns(self, plain: Floats) -> Floats:
        """From the `plain` returns of the frequencies. Known pairs keep theirs.

        One is raised only as far as other states speak for it: a loop that is wrongly thought to
        pay would be played for ever.
        """
        size, own = self.size, -self.margin
        sampled, parts = self.form.calls[:size] > 0, (self.rewards, plain[:size] - self.rewards)
        for part, smoother in zip(parts, self.smoothers, strict=True):
            seen = part[sampled]
            smooth = smoother(part) if smoother else np.where(sampled, part, seen.mean())
            smooth = smooth.clip(seen.min(), seen.max())
            own += smooth - (smoother.alone if smoother else 0) * sampled * (smooth - part).clip(0)
        return np.where(self.form.known, plain, np.r_[own, plain[size:]])


def unevenness(form: Form) -> float:
    """The standard deviation of the calls at the sampled pairs, over their mean."""
    calls = form.calls[form.calls > 0].astype(float)
    return float(calls.std() / calls.mean()) if len(calls) else 0.0
