"""Newton's equations for a sampling plan."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from certimdp.certificate.form import Form
from certimdp.model.arrays import Floats

MAX_DENSE = 1e8  # Pairs times states squared. Past this, the equations are solved iteratively.


def discounted_moves(form: Form) -> Floats | sparse.csr_array:
    """The discount times the frequencies, with a row per pair."""
    seen = form.seen
    moves = seen.matrix(form.gamma * seen.centre, form.state_of, form.n_states)
    moves.data[moves.indptr[1:] - 1] = 0
    if len(seen.radius) * form.n_states**2 <= MAX_DENSE:
        return moves.toarray()
    moves.sum_duplicates()
    return moves


@dataclass(frozen=True, eq=False)
class Slacks:
    """The matrix A by which a change of d changes each pair's slack."""

    form: Form
    moves: Floats | sparse.csr_array
    kept: Floats
    start: Floats

    def apply(self, d: Floats) -> Floats:
        return d[self.form.state_of] - self.kept * (self.moves @ d) - self.start @ d

    def transposed(self, flow: Floats) -> Floats:
        leaving = np.add.reduceat(flow, self.form.offsets[:-1])
        return leaving - (flow * self.kept) @ self.moves - flow.sum() * self.start

    def solve(self, weights: Floats, diagonal: Floats, right: Floats) -> Floats:
        """Solve (A' diag(weights) A + diag(diagonal)) x = right."""
        form = self.form
        if isinstance(self.moves, np.ndarray):
            rows = self.moves * -self.kept[:, None] - self.start
            rows[np.arange(len(rows)), form.state_of] += 1
            rows *= np.sqrt(weights)[:, None]
            system = rows.T @ rows
            system[np.diag_indices_from(system)] = system.diagonal() * (1 + 1e-13) + diagonal
            return np.asarray(np.linalg.solve(system, right), float)
        shape = len(right), len(right)
        system = LinearOperator(
            shape, lambda x: self.transposed(weights * self.apply(x)) + diagonal * x, dtype=float
        )
        stays = self.kept * self.moves[np.arange(len(weights)), form.state_of]
        scale = diagonal + np.add.reduceat(weights * (1 - 2 * stays), form.offsets[:-1])
        scale += (weights * self.kept**2) @ self.moves**2
        jacobi = LinearOperator(shape, lambda x: x / np.maximum(scale, diagonal), dtype=float)
        return cg(system, right, rtol=1e-4, maxiter=150, M=jacobi)[0]
