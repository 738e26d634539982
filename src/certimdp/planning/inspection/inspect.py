"""The numbers that make a model easy or hard to learn: span, diameter, mixing time and gaps."""

from dataclasses import dataclass
from enum import StrEnum
from math import inf, lcm

import numpy as np
from scipy import sparse

from certimdp.model.by_pair import ByPair
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError, require_between
from certimdp.model.mdp import MDP
from certimdp.planning.criteria.question import UNTIMED
from certimdp.planning.inspection.diameter import diameter
from certimdp.planning.inspection.gaps import gaps_of, solve_closely, span_of
from certimdp.planning.inspection.mixing import mixing_time, periods
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.structure.graph import Graph


class Kind(StrEnum):
    """How well the states connect. A weakly communicating model has one best gain."""

    COMMUNICATING = "communicating"
    WEAKLY_COMMUNICATING = "weakly communicating"
    NEITHER = "neither"


@dataclass(frozen=True, eq=False)
class Inspection:
    """The structure of a model, as Wang, Wang and Yang (2022) define it.

    Attributes:
        span: H, the span of the bias of a best policy under average reward, in reward units.
        diameter: D, the expected steps of the quickest way between the two furthest states.
        mixing_time: The steps that the slowest deterministic policy takes to forget its start.
        period: The period of that best policy's chain; over several classes, their common multiple.
        gaps: What one use of each (state, action) loses against the best action.
    """

    kind: Kind
    span: float
    diameter: float
    diameter_is_lower_bound: bool
    mixing_time: float
    mixing_time_is_lower_bound: bool
    period: int
    gaps: ByPair

    @property
    def communicating(self) -> bool:
        """Whether every state can reach every other."""
        return self.kind is Kind.COMMUNICATING

    @property
    def weakly_communicating(self) -> bool:
        """Whether that holds but for states which every policy leaves for good."""
        return self.kind is not Kind.NEITHER

    @property
    def periodic(self) -> bool:
        return self.period > 1

    @property
    def smallest_gap(self) -> float | None:
        """The least gap above 0, or None if every action is a best one."""
        worse = self.gaps.array[self.gaps.array > 0]
        return float(worse.min()) if len(worse) else None


def inspect(
    mdp: MDP, criterion: Discounted | Average | None = None, *, effort: float = 1.0
) -> Inspection:
    """Measure a known model. The end of an episode counts as one more state.

    Args:
        criterion: What the gaps are for, and whether rewards are costs. By default, `Average()`.
        effort: The exact diameter takes a solve per state, and the exact mixing time a look at
            every policy. Past a few seconds of work, times `effort`, each becomes a lower bound.
    """
    if not isinstance(mdp, MDP):
        raise CertimdpError(
            f"inspect needs an MDP, not a {type(mdp).__name__}. For an estimate from samples, "
            "inspect result.samples.model()."
        )
    if mdp.durations is not None:
        raise CertimdpError(f"These measures count steps, and this model has durations. {UNTIMED}")
    criterion = criterion or Average(minimize=mdp.costs)
    if not isinstance(criterion, Discounted | Average):
        raise CertimdpError(f"Gaps are for Discounted(gamma) or Average(), not {criterion!r}.")
    require_between("effort", effort, 0)
    rows, best = Rows.of(mdp), solve_closely(mdp, Average(minimize=criterion.minimize))
    pairs = np.append(best.policy.array, np.arange(len(mdp.rewards), rows.n_pairs))
    shape = rows.n_pairs, rows.n_states
    matrix = sparse.csr_array((rows.probabilities, rows.successors, rows.indptr), shape, copy=True)
    matrix.sum_duplicates()
    kind = _kind(rows)
    return Inspection(
        kind,
        span_of(best),
        *(diameter(rows, effort) if kind is Kind.COMMUNICATING else (inf, False)),
        *(
            (inf, False)
            if kind is Kind.NEITHER
            else mixing_time(matrix, rows.offsets, pairs, effort)
        ),
        lcm(*np.unique(periods(matrix[pairs])).tolist()),
        ByPair(mdp.space, gaps_of(best if criterion.gamma == 1 else solve_closely(mdp, criterion))),
    )


def _kind(rows: Rows) -> Kind:
    """A state outside every end component is transient under every policy."""
    component, _ = Graph(rows).end_components()
    if component.max() > 0:
        return Kind.NEITHER
    return Kind.WEAKLY_COMMUNICATING if component.min() < 0 else Kind.COMMUNICATING
