"""Where to sample when the budget cannot pay for a proof, so that the policy is good anyway.

A wrong choice costs its gap times how often the state is visited. Each estimated advantage is taken
as roughly normal, and calls go where they lower the expected cost most.
"""

import numpy as np

from certimdp.certificate.prove import Proof
from certimdp.model.arrays import Floats
from certimdp.planning.iteration.visits import visits

TAIL = 4  # Degrees of freedom: heavy tails stand in for what the normal law leaves out.
EVEN = 0.1  # The share of the calls, and of the visits, that is spread evenly.
CURIOSITY = 2.5  # Calls at a pair for each standard deviation that a surprise there could add.


def hunch(proof: Proof, total: float, planned: Floats) -> Floats:
    """How to spread `total` calls. A quarter follows the `planned` calls of a proof."""
    frame, policy = proof.evidence.frame, proof.policy
    seen, pairs, calls = frame.seen, policy.pairs, np.maximum(frame.calls, 1)
    means, variances = seen.moments(policy.values, frame.gamma)
    variances += frame.hidden_variance
    typical = variances.mean() + 1e-12
    variances = (variances + typical / calls) * ~frame.known  # A few calls understate a variance.

    errors = variances / calls
    squares = None if proof.deviations is None else proof.deviations.sensitivity.coupling**2
    shared = errors[pairs][frame.state_of] if squares is None else squares @ errors[pairs]
    doubt, gaps = errors + shared + 1e-30, means[pairs][frame.state_of] - means
    weights = (1 + gaps**2 / doubt / TAIL) ** (-(TAIL + 1) / 2) / np.sqrt(doubt)
    weights *= _visits(proof)[frame.state_of]
    weights[pairs] = 0
    by_state = np.add.reduceat(weights, frame.offsets[:-1])
    weights[pairs] = by_state if squares is None else weights @ squares

    sampled = ~frame.known
    parts = (np.sqrt(weights * variances) + 1e-300, 0.75 - EVEN), (planned, 0.25), (sampled, EVEN)
    shares = sum(share * sampled * part / (part @ sampled.astype(float)) for part, share in parts)
    # Where an outcome not yet seen could be worth many standard deviations, look for it first.
    headroom = seen.reach.top(policy.values, frame.gamma)[0] - means
    least = sampled * np.minimum(CURIOSITY * headroom / np.sqrt(typical), total / sampled.sum())
    return least + (total - least.sum()) * shares


def _visits(proof: Proof) -> Floats:
    frame, start = proof.evidence.frame, proof.evidence.start
    even, own = np.full(frame.n_states, 1 / frame.n_states), frame.seen.select(proof.policy.pairs)
    chain = own.matrix(own.centre, np.arange(frame.n_states), frame.n_states)
    return (
        visits(chain, even if start is None else frame.by_state(start), frame.gamma) + EVEN * even
    )
