"""Where to sample when the budget cannot pay for a proof, so that the policy is good anyway.

A wrong choice costs its gap times how often the state is visited. Each estimated advantage is taken
as roughly normal, and calls go where they lower the expected cost most.
"""

from functools import singledispatch

import numpy as np

from certimdp.certificate.proof import Proof
from certimdp.certificate.start import weights_of
from certimdp.certificate.stationary import StationaryProof
from certimdp.certificate.total.proof import TotalProof
from certimdp.methods.adaptive.projected.interval import ProjectedInterval
from certimdp.methods.focus import Focus
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.visits import visits

TAIL = 4  # Degrees of freedom: heavy tails stand in for what the normal law leaves out.
EVEN = 0.1  # The share of the calls, and of the visits, that is spread evenly.
CURIOSITY = 2.5  # Calls at a pair for each standard deviation that a surprise there could add.


@singledispatch
def for_a_good_policy(proof: Proof, total: float, planned: Floats) -> Floats:
    """How to spread `total` calls. By default they follow the `planned` calls of a proof."""
    sampled = ~proof.form.known
    return total * sampled * (EVEN / sampled.sum() + (1 - EVEN) * planned / planned[sampled].sum())


for_a_good_policy.register(TotalProof, for_a_good_policy.dispatch(Proof))


@for_a_good_policy.register
def _focus(proof: Focus, total: float, planned: Floats) -> Floats:
    if proof.optimum:
        return for_a_good_policy.dispatch(Proof)(proof, total, planned)
    return projected_interval(proof).spread(total)


def projected_interval(focus: Focus) -> ProjectedInterval:
    """The model of an interval, with the search for a better policy if there is one."""
    interval, made = ProjectedInterval.of(focus), focus.form.calls + 1.0
    if focus.search is None:
        return interval
    return interval.with_search(for_a_good_policy(focus.search, made.sum(), np.ones(len(made))))


@for_a_good_policy.register
def _stationary(proof: StationaryProof, total: float, planned: Floats) -> Floats:
    """A quarter follows the plan."""
    form, policy = proof.form, proof.policy
    seen, pairs, calls = form.seen, policy.pairs, np.maximum(form.calls, 1)
    means, variances = seen.moments(policy.values, form.gamma)
    variances += form.hidden_variance
    typical = variances.mean() + 1e-12
    variances = (variances + typical / calls) * ~form.known  # A few calls understate a variance.

    errors = variances / calls
    squares = None if proof.deviations is None else proof.deviations.sensitivity.coupling**2
    shared = errors[pairs][form.state_of] if squares is None else squares @ errors[pairs]
    doubt, gaps = errors + shared + 1e-30, means[pairs][form.state_of] - means
    weights = (1 + gaps**2 / doubt / TAIL) ** (-(TAIL + 1) / 2) / np.sqrt(doubt)
    weights *= _visits(proof)[form.state_of]
    weights[pairs] = 0
    by_state = np.add.reduceat(weights, form.offsets[:-1])
    weights[pairs] = by_state if squares is None else weights @ squares

    sampled = ~form.known
    parts = (np.sqrt(weights * variances) + 1e-300, 0.75 - EVEN), (planned, 0.25), (sampled, EVEN)
    shares = sum(share * sampled * part / (part @ sampled.astype(float)) for part, share in parts)
    # Where an outcome not yet seen could be worth many standard deviations, look for it first.
    headroom = seen.reach.top(policy.values, form.gamma)[0] - means
    least = sampled * np.minimum(CURIOSITY * headroom / np.sqrt(typical), total / sampled.sum())
    return least + (total - least.sum()) * shares


def _visits(proof: StationaryProof) -> Floats:
    form, start = proof.form, weights_of(proof.evidence.start)
    even, own = np.full(form.n_states, 1 / form.n_states), form.seen.select(proof.policy.pairs)
    chain = own.matrix(own.centre, np.arange(form.n_states), form.n_states)
    return visits(chain, even if start is None else form.by_state(start), form.gamma) + EVEN * even
