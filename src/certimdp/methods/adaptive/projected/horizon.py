"""What the bounds over a finite horizon would be after more calls."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certimdp.certificate.certificate import at_start
from certimdp.certificate.form import Form
from certimdp.certificate.horizon.proof import HorizonProof
from certimdp.certificate.horizon.schedules import horizon_of
from certimdp.certificate.sets.balls import Balls
from certimdp.methods.adaptive.descent import where_widest
from certimdp.methods.adaptive.projected.balls import true_at, upper_at
from certimdp.methods.adaptive.projected.horizon_kernels import Flat, rough_ceilings, rough_flow
from certimdp.model.arrays import Floats, Ints


class Induction:
    """The ceiling of every policy, or of those within `plays`, with a `bonus` at each use.

    A row of `plays` has as many pairs for one state as for another.
    """

    def __init__(
        self,
        form: Form,
        balls: Balls,
        terminal: Floats,
        plays: Ints | None = None,
        bonus: Floats | None = None,
    ) -> None:
        offsets = (
            form.offsets
            if plays is None
            else np.arange(form.n_states + 1) * (plays.shape[1] // form.n_states)
        )
        shape = horizon_of(form).steps, int(offsets[-1])
        pairs = _rows(np.arange(shape[1]) if plays is None else plays, shape)
        self.shape, self.gamma = shape, form.gamma
        self.stages = Flat.of(balls), offsets, pairs, _rows(bonus, shape)
        self.values = rough_ceilings(*self.stages, self.gamma, terminal)

    def flow(self, inflow: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        """The pressure through the balls; and given the bonus's slopes, the uses at each step."""
        uses = np.zeros((1, self.shape[1]) if noise is None else self.shape)
        slopes, inflow = _rows(noise, self.shape), np.atleast_2d(inflow)
        return rough_flow(*self.stages, slopes, self.gamma, self.values, inflow, uses), uses


def _rows(array: NDArray[Any] | None, shape: tuple[int, int]) -> NDArray[Any]:
    """A row for each step, with no copy. All have one type to a kernel, so it compiles once."""
    rows = np.broadcast_to(0.0 if array is None else array, shape)
    return rows if not rows.flags.c_contiguous else np.repeat(rows, 2, axis=1)[:, ::2]


@dataclass(frozen=True, eq=False)
class ProjectedHorizonBracket:
    """Nothing is carried from one projection to the next, so `rise` is only the widths."""

    proof: HorizonProof

    def at(self, calls: Floats, rise: Floats | None) -> tuple[float, Floats, Floats]:
        form, evidence = self.proof.form, self.proof.evidence
        sets, start = evidence.confidence, evidence.start
        upper, true = upper_at(calls, sets), true_at(calls, sets)
        terminal = horizon_of(form).terminal
        up = Induction(form, upper, terminal)
        down = Induction(form, true.negated(), -terminal, self.proof.plays)
        widths = up.values[0] + down.values[0]
        weights = where_widest(widths, start)
        return float(at_start(widths, start)), up.flow(weights)[0] + down.flow(weights)[0], widths
