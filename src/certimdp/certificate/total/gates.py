"""Where a policy wanders at no reward until it reaches one state, the *gate*.

The declarations keep it there and the samples show a way to the gate, so it arrives surely, however
long that takes. Those states are worth exactly what their gate is.
"""

import numpy as np

from certimdp.certificate.bracket.loops import centre_graph, reach_graph
from certimdp.certificate.form import Form
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Bools, Ints, rows_of


def gates_of(form: Form, pairs: Ints) -> Ints:
    """The gate of each state, or the state itself. Where the policy idles for good, the end."""
    graph, free = reach_graph(form.seen, form.offsets), _pays_nothing(form)
    states, own = np.arange(form.n_states), np.zeros(len(free), bool)
    own[pairs] = True
    loop, inner = graph.end_components(free)
    exits = (loop >= 0) & ~inner[pairs]
    exit_of = np.zeros(loop.max() + 1, np.intp)
    exit_of[loop[exits]] = states[exits]
    single = np.bincount(loop[exits], minlength=len(exit_of)) == 1
    # A pair that was never seen shows no way out.
    chosen = np.where(form.unseen[pairs], len(free) + states, pairs)
    chain = form.seen.joined(Balls.sure(states, np.zeros(len(states)))).select(chosen)
    arrives = centre_graph(chain, np.arange(len(states) + 1)).distances(exits, inner[pairs]) >= 0
    single[loop[(loop >= 0) & ~arrives]] = False
    gates = np.where((loop >= 0) & single[loop], exit_of[loop], states)
    return np.where(graph.distances(~free[pairs], own) < 0, states[-1], gates)


def within_gates(form: Form, gates: Ints) -> Bools:
    """The pairs that pay nothing and surely lead to a state with the same gate as their own."""
    return _pays_nothing(form) & reach_graph(form.seen, form.offsets).within(gates)


def _pays_nothing(form: Form) -> Bools:
    """The pairs that are declared to pay 0, and whose successors are declared."""
    reach = form.seen.reach
    doubtful = (reach.low != 0) | (reach.high != 0) | (reach.successors < 0)
    return np.bincount(rows_of(reach.indptr), doubtful) == 0
