"""BESPOKE's allocation program: certimdp's Newton method beside cvxpy with Clarabel.

Needs cvxpy, from the test extra.
"""

from timeit import timeit

import cvxpy as cp
import numpy as np

import certimdp as cm
from certimdp.methods.papers.bespoke_program import Program, Widths

GAMMA, N_MAX = 0.9, 2.0**20


def by_cvxpy(program, widths):
    """The dual form, over each pair's calls as a multiple of an equal share."""
    space, equal = program.model.space, N_MAX / program.model.space.n_pairs
    calls, z = cp.Variable(space.n_pairs), cp.Variable(space.n_states)
    u, price = cp.Variable(), cp.Variable(nonneg=True)
    width = cp.multiply(widths.first / np.sqrt(equal), cp.power(calls, -0.5))
    width += widths.second / equal * cp.inv_pos(calls - 1 / equal)
    backup = width - price * program.gaps + GAMMA * program.model.transitions @ z
    constraints = [z[space.state_of] >= backup, z <= u, cp.sum(calls) <= space.n_pairs]
    return cp.Problem(cp.Minimize(u + program.leeway * price), constraints).solve(cp.CLARABEL)


def row(states):
    mdp = cm.examples.garnet(states=states).model()
    gaps = cm.inspect(mdp, cm.Discounted(GAMMA), effort=1e-6).gaps.array
    program = Program(mdp, GAMMA, gaps, leeway=1.0)
    widths = Widths(np.random.default_rng(0).uniform(1, 5, len(gaps)), 100.0)
    values = [program.solve(widths, N_MAX).value]  # Also compiles.
    ours = timeit(lambda: values.append(program.solve(widths, N_MAX).value), number=3) / 3
    peer = timeit(lambda: values.append(by_cvxpy(program, widths)), number=3) / 3
    difference = values[0] / values[-1] - 1
    return f"| {len(gaps):,} | {ours:.3f} | {peer:.3f} | {peer / ours:.1f} | {difference:.0e} |"


if __name__ == "__main__":
    print(f"| Pairs | certimdp, s | cvxpy {cp.__version__}, s | Ratio | Relative difference |")
    print("|---|---|---|---|---|")
    for states in 10, 50, 200, 1000:
        print(row(states), flush=True)
