"""What has been seen of a problem."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from certimdp.model.arrays import Ints, exact_sum, indptr_of, row_sums
from certimdp.model.building.growth import meeting
from certimdp.model.contradictions import checked_rewards
from certimdp.model.durations import checked_durations
from certimdp.model.errors import CertimdpError
from certimdp.model.mdp import MDP
from certimdp.model.problem import Problem
from certimdp.model.space import Space
from certimdp.samples.batches import Owed
from certimdp.samples.draws import content_name, draws_in, frequencies, rematched
from certimdp.samples.drift import find_drift, refuse_drift, reset_drift
from certimdp.samples.empirical import empirical_model
from certimdp.samples.excess import refuse_excess
from certimdp.samples.matching import check_pooled, content_hash, moved_up, renumbered, resets_in
from certimdp.samples.spans import Spans, joined
from certimdp.samples.stage import Stage, merged_stage
from certimdp.samples.tally import Tally


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """A problem and the counts of its outcomes. Immutable: adding to it gives a new one.

    Attributes:
        streams: Names of the sources of randomness behind the counts, such as "seed 7".
        checks: Calls that only tested the simulator. They are paid for, but are not in the tally.
        owed: If the samples stop at a failure of the simulator, the calls that failed.
        cut: Whether they are from a log that lost rows for want of a next state.
        spans: The steps or times of the episodes that their logs held.
        landings: The terminations again, by the state in which they landed (`end` if in none).
        strays: Whether some termination named a state that is not listed.
            Those that did not say are missing.
        resets: How often an environment's reset gave each state. Zeros at the end may be missing.
        refuted: If their trajectories showed that no certificate may rest on them, the reason.
        stage: The latest commitment of a run to a policy, and the outcomes drawn since.
    """

    problem: Problem
    tally: Tally = field(default_factory=Tally.empty)
    streams: frozenset[str] = frozenset()
    checks: int = 0
    owed: Owed | None = None
    cut: bool = False
    spans: Spans | None = None
    landings: Tally = field(default_factory=Tally.empty)
    strays: bool = False
    resets: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    refuted: str | None = None
    stage: Stage | None = None

    @property
    def space(self) -> Space:
        return self.problem.space

    @cached_property
    def indptr(self) -> Ints:
        """Pair `i` owns the cells `indptr[i]:indptr[i + 1]` of the tally."""
        return indptr_of(self.tally.pairs, self.space.n_pairs)

    @cached_property
    def counts(self) -> Ints:
        """The calls at each pair."""
        return row_sums(self.indptr, self.tally.counts)

    @cached_property
    def calls(self) -> int:
        """The calls at all pairs together, the resets and the checks."""
        return exact_sum(self.counts) + exact_sum(self.resets) + self.checks

    @property
    def starts(self) -> Ints:
        """`resets`, with an entry for every state."""
        return np.pad(self.resets, (0, self.space.n_states - len(self.resets)))

    @property
    def unplaced(self) -> Ints:
        """The terminations at each pair that did not say where they landed."""
        ended = self.tally.counts * (self.tally.successors == self.space.end)
        placed = row_sums(indptr_of(self.landings.pairs, self.space.n_pairs), self.landings.counts)
        return row_sums(self.indptr, ended) - placed

    @cached_property
    def sources(self) -> frozenset[str]:
        """The streams. Counts from none, such as a log's, are named by their content."""
        if self.streams or not len(self.tally.counts):
            return self.streams
        if self.problem.rule:
            return frozenset({content_name(self.problem, draws_in(self.problem, self.tally))})
        return frozenset({f"log {content_hash(self.space, self.tally):016x}"})

    def add(self, *tallies: Tally) -> Self:
        """These samples and more, whose terminations may be numbered by `Space.landed`."""
        cells, landings, end = Tally.join([self.tally, *tallies]), self.landings, self.space.end
        strays = self.strays
        if (
            self.problem.episodic
            and not self.problem.rule
            and (named := cells.successors > end).any()
        ):
            landed = replace(cells, successors=np.minimum(cells.successors - end - 1, end))
            landings = Tally.merge([landings, landed.select(named)])
            strays |= bool(cells.successors.max() > self.space.nowhere)
            cells = replace(cells, successors=np.minimum(cells.successors, end))
        return replace(self, tally=Tally.merge([cells]), landings=landings, strays=strays)

    def meeting(self, labels: Iterable[Hashable]) -> Self:
        """With the new states among `labels` after the others, if the states are not listed."""
        return self.within(meeting(self.problem, labels))

    def within(self, problem: Problem) -> Self:
        """The same samples, of a problem whose states begin with theirs."""
        if problem is self.problem:
            return self
        tally, landings = (
            moved_up(self.space, problem.space, x) for x in (self.tally, self.landings)
        )
        return replace(self, problem=problem, tally=tally, landings=landings)

    def drawing(self, *tallies: Tally) -> Self:
        """Like `add`, for outcomes that were drawn just now, and so count toward the stage."""
        stage = self.stage and self.stage.after(Tally.join(tallies), self.space.end)
        return replace(self.add(*tallies), stage=stage)

    def proves_as(self, other: "Samples") -> bool:
        """Whether both hold the very same counts and stage."""
        return self.tally is other.tally and self.stage is other.stage

    def merge(self, other: "Samples") -> Self:
        """These samples and an independent set from the same problem. Also written `a + b`."""
        if shared := self.sources & other.sources:
            if self.problem.rule and min(shared).startswith(("history", "stretch")):
                raise CertimdpError(
                    "The histories have equal counts or share a stretch of draws, so they seem to "
                    "repeat each other, which would make a false certificate. Put each draw once "
                    "into one history, and observe that."
                )
            raise CertimdpError(
                f"Both sets of samples come from {min(shared)}, so they repeat each other and "
                "would make a false certificate. Merge only runs with different seeds, or "
                "continue one run with learn(samples=...)."
            )
        if self.owed and other.owed:
            raise CertimdpError(
                "Both sets of samples stop at a failure of the simulator, so together they would "
                "understate the outcomes that made it fail. Continue one with learn first."
            )
        for samples in self, other:
            samples.require_extendable(self.problem.episodic or other.problem.episodic)
        if (grown := self.meeting(other.space.states)) is not self:
            return grown.merge(other)
        spans = joined(self.spans, other.spans)
        notes = tuple(dict.fromkeys(self.problem.notes + other.problem.notes))
        other = other.under(self.problem)
        first, second = (other, self) if other.owed else (self, other)
        both = replace(
            self.add(other.tally),
            problem=replace(other.problem, notes=notes),
            cut=self.cut or other.cut,
            spans=spans,
            landings=Tally.merge([self.landings, other.landings]),
            strays=self.strays or other.strays,
            owed=self.owed or other.owed,
            streams=self.sources | other.sources,
            checks=self.checks + other.checks,
            resets=self.starts + other.starts if len(other.resets) else self.resets,
            refuted=self.refuted or other.refuted,
            stage=merged_stage(first.stage, second.stage, owing=bool(first.owed)),
        ).within_limits()
        refuse_drift(find_drift(self.problem, self.tally, other.tally))
        refuse_drift(reset_drift(self.space, self.starts, other.starts))
        return both

    __add__ = merge

    def within_limits(self) -> Self:
        """These samples, provided that together they do not contradict the declared limits."""
        refuse_excess(self.problem, self.tally, self.landings)
        return self

    def require_unrefuted(self) -> None:
        if self.refuted:
            raise CertimdpError(f"No certificate may rest on these samples. {self.refuted}")

    def require_extendable(self, episodic: bool) -> None:
        """A cut log stops just before a row that did not terminate, which more samples would skip.

        Folders of format 1 record the cut only in a note.
        """
        noted = any(note.startswith("Rows with no next state") for note in self.problem.notes)
        if episodic and (self.cut or noted):
            raise CertimdpError(
                "These samples are from a log whose episodes were cut short with no next state. "
                "Only rows that did not terminate were lost, so adding more samples would "
                "overstate the chance to terminate. Read several logs as one, with "
                "read_samples([first, second]); or log each episode's last state, as a next_state "
                "or in a row with no action."
            )

    def under(self, problem: Problem) -> Self:
        """The same samples, matched by label to `problem` and checked against it."""
        if problem is self.problem:
            return self
        if self.problem.rewarded != problem.rewarded and len(self.tally.counts):
            raise CertimdpError(
                "Samples with rewards and samples without cannot be joined. Give both a "
                "reward_range and rewards, or give neither."
            )
        if self.problem.costs and not problem.costs:
            problem = replace(problem, costs=True)
        old, new, cells = self.space, problem.space, self.tally
        owed, landings, resets = self.owed, self.landings, self.resets
        if owed and self.problem.travels != problem.travels:
            raise CertimdpError(
                "These samples stop at a call that failed, which must be made again in the same "
                "way. Continue them from the Simulator or the Environment that they came from."
            )
        if self.problem.rule or problem.rule:
            cells, owed = rematched(self.problem, problem, cells, owed)
            return replace(self, problem=problem, tally=cells, streams=self.sources, owed=owed)
        if old != new:
            cells, landings, owed = renumbered(old, new, cells, landings, owed)
            resets = resets_in(old, new, resets)
        rewards = checked_rewards(problem, cells.pairs, cells.successors, cells.rewards)
        checked_durations(problem, cells.pairs, cells.durations)
        check_pooled(self.problem, problem, cells.select(cells.pooled))
        tally = Tally.merge([replace(cells, rewards=rewards)])
        rewards = checked_rewards(
            problem, landings.pairs, new.landed(landings.successors), landings.rewards
        )
        landings = Tally.merge([replace(landings, rewards=rewards)])
        moved = replace(self, problem=problem, tally=tally, landings=landings, resets=resets)
        stage = self.stage if old == new else self.stage and self.stage.void()
        return replace(moved, streams=self.sources, owed=owed, stage=stage).within_limits()

    def model(self) -> MDP:
        """The empirical model, with the pairs known exactly as they were declared.

        A pair never seen stays where it is, with the middle of its ranges.
        """
        if rule := self.problem.rule:
            return rule.model(self.space, frequencies(draws_in(self.problem, self.tally)))
        return empirical_model(self.problem, self.tally, self.landings, self.counts, self.unplaced)

    def __repr__(self) -> str:
        if self.problem.rule:
            return f"<Samples: {self.calls:,} draws of a shock>"
        return f"<Samples: {self.calls:,} calls at {self.space.n_pairs:,} pairs>"
