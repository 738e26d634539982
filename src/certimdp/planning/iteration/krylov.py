"""Evaluate a slowly mixing chain: a Krylov iteration, preconditioned by incomplete elimination."""

from math import inf, sqrt

import numpy as np

from certimdp._jit import kernel
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.bellman import sweep
from certimdp.planning.iteration.factors import EXACT_STATES, Factors
from certimdp.planning.iteration.rows import Rows
from certimdp.planning.iteration.threads import extremes

FIRST_HORIZON = 100.0
MAX_HORIZON = 1e15
# A policy that still changes may be stuck in loops, whose values grow with the horizon. Past this,
# their rounding errors would hide the rewards.
UNSETTLED_HORIZON = 1e7


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _descend(steps: Floats, images: Floats, n: int, x: Floats, residual: Floats) -> float:
    """Move `x` to the least residual along `steps[:n + 1]`; the generalised conjugate residual.

    `images[n]` comes in as `beta P steps[n]`, and leaves as the change that the step makes to the
    residual, constants aside, orthonormal to the earlier ones. Returns the residual's norm.
    """
    size, step, image = len(x), steps[n], images[n]
    mean = 0.0
    for s in range(size):
        image[s] = step[s] - image[s]
        mean += image[s]
    mean /= size
    for s in range(size):
        image[s] -= mean
    for i in range(n):
        overlap = 0.0
        for s in range(size):
            overlap += image[s] * images[i, s]
        for s in range(size):
            image[s] -= overlap * images[i, s]
            step[s] -= overlap * steps[i, s]
    square, along, left = 1e-300, 0.0, 0.0
    for s in range(size):
        square += image[s] * image[s]
        along += image[s] * residual[s]
    scale = square**-0.5
    along *= scale
    for s in range(size):
        step[s] *= scale
        image[s] *= scale
        x[s] += along * step[s]
        residual[s] -= along * image[s]
        left += residual[s] * residual[s]
    return left**0.5


class Krylov:
    """Solves `(I - beta P) x = residual` up to a constant, for one policy's chain after another.

    `beta` is the discount, but at most `1 - 1 / horizon`. That makes each step a damped policy
    iteration, which is defined for periodic and multichain policies too. The horizon grows while
    the systems prove easy; when one proves hard, it shrinks and the factors grow more exact.
    """

    def __init__(self, chain: Rows, gamma: float) -> None:
        self.chain, self.gamma = chain, gamma
        self.horizon, self.most_growth = FIRST_HORIZON, inf
        self.accuracy, self.directions = 0.1, 10
        self.drop = 0.0 if chain.n_states <= EXACT_STATES else 0.2
        # Lumping is far better on one long slope, and far worse where there are many basins.
        self.lump, self.wait, self.next_wait = False, 0, 4
        self.to_beat = self.norm = inf
        size = chain.n_states
        self.factors, self.zeros = Factors(chain), np.zeros(size)
        self.basis = np.empty((2, self.directions, size))

    def tighten(self) -> None:
        """Come closer to exact policy iteration, which cannot cycle."""
        self.accuracy = max(self.accuracy / 10, 1e-6)
        self.drop = self.drop / 10 if self.drop > 1e-3 else 0.0
        self.directions = min(2 * self.directions, 40)
        self.basis = np.empty((2, self.directions, self.chain.n_states))

    def damp(self) -> None:
        """Start again from a short horizon. A long one magnifies rounding, which can keep tied
        actions trading places for ever."""
        self.horizon, self.most_growth = FIRST_HORIZON, 1.5

    def correction(self, residual: Floats, settled: bool) -> Floats:
        """What to add to the values. `settled` says that the policy has almost stopped changing."""
        residual = residual - residual.mean()
        norm = sqrt(np.einsum("i,i", residual, residual))
        if norm == 0:
            return residual
        # After a step that overshot, aim as low as before it, or the next policy would be noise.
        self.norm = min(1.5 * self.norm, norm)
        aim = self.accuracy * self.norm / norm
        residual /= norm
        x, left, used = self._solve(residual, aim / 10 if settled else aim)
        self.wait -= 1
        if self.lump and not left <= min(5 * aim, self.to_beat):
            self.lump, self.wait, self.next_wait = False, self.next_wait, 4 * self.next_wait
            x, left, used = self._solve(residual, aim)
        elif not self.lump and self.wait <= 0 and left > aim and self.drop:
            self.lump, self.to_beat = True, left
            return norm * x
        self.to_beat = inf
        if left <= aim:
            growth = 30 if left < aim / 1000 else 4 if settled else 1.5 if used <= 5 else 1.3
            longest = MAX_HORIZON if settled else max(self.horizon, UNSETTLED_HORIZON)
            self.horizon = min(self.horizon * min(growth, self.most_growth), longest)
        elif not left <= 3 * aim:
            self.horizon = max(0.5 / self._leak(), 2.0)
            self.drop /= 2
        return norm * x if left <= 1 else norm * residual / 2

    def _leak(self) -> float:
        return max(1 - self.gamma, 1 / self.horizon)

    def _solve(self, residual: Floats, aim: float) -> tuple[Floats, float, int]:
        """The solution, the norm of what is left of `residual`, and the iterations used."""
        chain, (steps, images) = self.chain, self.basis
        size, beta = chain.n_states, 1 - self._leak()
        self.factors.update(self._leak(), self.drop, self.lump)
        x, rest = np.zeros(size), residual.copy()
        for n in range(min(self.directions, size)):
            step = self.factors.solve(rest, steps[n])
            step -= step[0]
            arguments = *chain.entries, chain.runs, self.zeros, beta, step, images[n]
            extremes(sweep, size, chain.n_entries, *arguments)
            left = _descend(steps, images, n, x, rest)
            if not left > aim:
                break
        return x, left, n + 1
