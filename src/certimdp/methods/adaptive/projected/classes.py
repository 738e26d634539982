"""What the bracket by state would be after more calls.

Each block is one node, which may stop and be paid its gain. So a pair in a block matters as much as
runs stop there and then use it, and any other pair as much as they pass through it.
"""

from dataclasses import dataclass, replace

import numpy as np

from certimdp.certificate.certificate import at_start
from certimdp.certificate.classes.blocks import Blocks
from certimdp.certificate.classes.ceiling import GainCeiling, Staying
from certimdp.certificate.classes.proof import ClassesProof
from certimdp.certificate.form import Form
from certimdp.certificate.sets.balls import Balls
from certimdp.methods.adaptive.descent import where_widest
from certimdp.methods.adaptive.projected.balls import slopes_of, true_at
from certimdp.methods.adaptive.projected.totals import LONG, Step
from certimdp.model.arrays import Floats, Ints, indptr_of, rows_of


@dataclass(frozen=True, eq=False)
class Side:
    """One ceiling. Pair `i` of `step` is `origin[i]`, or past the real pairs, a block's stop."""

    blocks: Blocks
    staying: Staying
    node_of: Ints
    origin: Ints
    step: Step
    bounds: Floats

    @classmethod
    def of(
        cls, form: Form, ceiling: GainCeiling, balls: Balls, offsets: Ints, guess: Floats
    ) -> "Side":
        blocks, n_pairs = ceiling.blocks, len(balls.radius)
        staying, outside = Staying.of(form, blocks, balls, accuracy=0.03), blocks.block_of < 0
        node_of = np.where(outside, len(blocks) + np.cumsum(outside) - 1, blocks.block_of)
        end, estimates = node_of.max() + 1, np.zeros(node_of.max() + 2)
        shift, rise = -guess.min(), estimates.copy()  # So that no state is below the end.
        estimates[node_of] = guess + shift
        rise[node_of] = ceiling.bounds + shift - estimates[node_of]
        moves = balls.paying(np.zeros(n_pairs))
        reach = replace(moves.reach, successors=np.append(node_of, -1)[moves.reach.successors])
        moves = replace(moves, successors=node_of[moves.successors], reach=reach)
        stops = Balls.sure(np.full(len(blocks) + 1, end), np.append(staying.gains + shift, 0))
        owners = np.r_[node_of[rows_of(offsets)], np.arange(len(blocks)), end]
        origin = np.delete(np.arange(len(owners)), blocks.pairs)
        origin = origin[np.argsort(owners[origin], kind="stable")]
        moves, offsets = moves.joined(stops).select(origin), indptr_of(owners[origin], end + 1)
        for _ in range(2):
            rise = (step := Step.of(moves, offsets, estimates, rise)).rise
        return cls(blocks, staying, node_of, origin, step, (estimates + rise)[node_of] - shift)

    def pressure(self, start: Floats, n_pairs: int) -> Floats:
        """The fall of the ceiling at `start` per unit of each pair's log calls."""
        blocks, maxima, step = self.blocks, self.staying.maxima, self.step
        slopes, sizes = slopes_of(maxima), np.diff(blocks.starts)
        firsts = blocks.offsets[blocks.starts]
        noise, uses = np.zeros((2, n_pairs + len(blocks) + 1))
        noise[n_pairs:-1] = np.add.reduceat(slopes, firsts[:-1]) / np.diff(firsts)
        starts = np.bincount(self.node_of, start, len(step.rise)).astype(float)
        uses[self.origin] = step.uses(starts, noise[self.origin] + step.slopes)
        pressure = np.zeros(len(uses))
        pressure[self.origin] = uses[self.origin] * step.slopes
        rows = self.staying.balls.matrix(maxima.weights, maxima.top_state, len(blocks.states))
        within = Step(blocks.offsets, self.staying.biases, rows, maxima.returns, slopes)
        settling = np.repeat(uses[n_pairs:-1] / sizes, sizes) + 1e-300
        pressure[blocks.pairs] = within.uses(settling, slopes) * (1 - LONG) * slopes
        return pressure[:n_pairs]


@dataclass(frozen=True, eq=False)
class ProjectedClasses:
    """Both ceilings are solved anew at each step of the plan, so it needs no `rise`."""

    proof: ClassesProof

    def at(self, calls: Floats, rise: Floats | None) -> tuple[float, Floats, Floats]:
        form, evidence, pairs = self.proof.form, self.proof.evidence, self.proof.policy.pairs
        balls, singles = true_at(calls, evidence.confidence), np.arange(len(pairs) + 1)
        up = Side.of(form, evidence.ceiling, balls, form.offsets, evidence.by_state.values)
        own, gains = balls.select(pairs).negated(), self.proof.policy.values
        down = Side.of(form, self.proof.floor, own, singles, -gains)
        start = where_widest(widths := up.bounds + down.bounds, evidence.start)
        pressure = up.pressure(start, len(calls))
        pressure[pairs] += down.pressure(start, len(pairs))
        return float(at_start(widths, evidence.start)), pressure, widths
