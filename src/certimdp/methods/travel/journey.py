"""A run in an environment: rounds between proofs, stages between plans, and legs for workers."""

from dataclasses import dataclass, field, replace
from math import ceil, isqrt
from typing import Self

import numpy as np

from certimdp.methods.method import Advice
from certimdp.methods.task import Task
from certimdp.methods.travel.behaviour import behaviour, entered
from certimdp.methods.travel.needs import wanted_resets
from certimdp.methods.travel.wants import GROWTH, with_curiosity
from certimdp.model.arrays import Floats, Ints
from certimdp.model.criteria import Average, Discounted, FiniteHorizon
from certimdp.samples.samples import Samples

SHORTEST_LEG, LONGEST_LEG, LONGEST_HORIZON = 32, 2**16, 4096

MEMORY = 0.4  # The weight of the earlier rounds' plans.


@dataclass(frozen=True, eq=False)
class Journey:
    """Everything here follows from the samples, so a resumed run equals an unbroken one.

    Attributes:
        wanted, resets: The calls in all that the round wants at each pair, and of the reset.

        left: The calls of the round that are in no stage yet.
        chances: The stage's behaviour policy, by pair. It covers the states known at its start.
        legs, walked: The calls of each of the stage's legs, and how many legs are done.
        starts: The state after each reset of those legs. Like their cells, these are still loose.
        begun: The calls when the stage began, which name its streams.
        seen, news: The pairs that have a sample, and the calls when that number last grew.
        cuts, cut_steps: The episodes that were truncated, and their steps.
    """

    wanted: Floats = field(default_factory=lambda: np.zeros(0))

    resets: float = 0.0
    left: int = 0
    chances: Floats = field(default_factory=lambda: np.zeros(0))
    legs: tuple[int, ...] = ()
    walked: int = 0
    starts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    begun: int = 0
    seen: int = 0
    news: int = 0
    cuts: int = 0
    cut_steps: int = 0

    @property
    def walking(self) -> bool:
        """Whether a stage is open."""
        return self.walked < len(self.legs)

    def halted(self) -> Self:
        """With no round open."""
        return replace(self, left=0, legs=(), walked=0)

    def toward(self, task: Task, samples: Samples, advice: Advice) -> Self:
        """With a new round. The nearer the bound is to its aim, the shorter that is."""
        assert advice.request is not None
        aim = task.aim(advice.certificate)
        growth = np.clip((aim.bound / aim.target) ** 0.6, 1.04, GROWTH) if aim.target else 1.5
        asked = (samples.counts + advice.request) * (advice.request > 0)
        wanted = (asked if advice.wanted is None else advice.wanted).astype(float)
        if self.wanted.any():  # Rival policies take turns to lead.
            earlier = np.pad(self.wanted, (0, len(wanted) - len(self.wanted)))
            earlier *= wanted.sum() / earlier.sum()
            wanted = ((1 - MEMORY) * wanted**1.5 + MEMORY * earlier**1.5) ** (2 / 3)
        resets = 0.0 if goes_on(task) else wanted_resets(task, advice.certificate)
        left = ceil((growth - 1) * samples.calls)
        return replace(self, wanted=wanted, resets=resets, left=max(left, 1))

    def staged(self, task: Task, samples: Samples, size: int | None, most: float) -> Self:
        """With the next stage, of at most `most` calls in legs of `size`.

        While new pairs keep coming, stages are short, so that the policy can press on to them.
        """
        calls, seen = samples.calls, int(np.count_nonzero(samples.counts))
        size = size or _leg(task, calls)
        untried = (entered(samples)[samples.space.state_of] & (samples.counts == 0)).any()
        stage = min(self.left, calls // (32 if untried and seen > self.seen else 3))
        stage = int(min(size * max(round(stage / size), 1), most))
        chances = np.zeros(0)
        if samples.resets.any():
            wanted = with_curiosity(self.wanted, task, samples)
            cut = self.cuts / (self.cut_steps + 1)
            chances = behaviour(samples, wanted, self.resets, stage, size, cut, goes_on(task))
        return replace(
            self,
            left=self.left - stage if self.left - stage > size / 2 else 0,
            chances=chances,
            legs=tuple(min(size, stage - first) for first in range(0, stage, size)),
            walked=0,
            begun=calls,
            seen=seen,
            news=calls if seen > self.seen else self.news,
        )

    def after(self, starts: Ints, cut_ages: Ints) -> Self:
        """With one more leg done."""
        return replace(
            self,
            walked=self.walked + 1,
            starts=np.append(self.starts, starts),
            cuts=self.cuts + len(cut_ages),
            cut_steps=self.cut_steps + int(cut_ages.sum()),
        )


def goes_on(task: Task) -> bool:
    """Whether each leg goes on from the one before, so that the trajectory need never end."""
    return isinstance(task.criterion, Average)


def _leg(task: Task, calls: int) -> int:
    """Long enough to get somewhere and to be worth sending, and a small part of the run."""
    grown = max(2 * isqrt(calls), min(calls // 200, LONGEST_LEG))
    return max(SHORTEST_LEG, grown, min(_horizon(task), LONGEST_HORIZON))


def _horizon(task: Task) -> int:
    """The steps from a reset within which a state can matter, as far as the criterion tells."""
    if isinstance(task.criterion, Discounted):
        return ceil(3 / (1 - task.criterion.gamma))
    return task.criterion.steps + 1 if isinstance(task.criterion, FiniteHorizon) else 0
