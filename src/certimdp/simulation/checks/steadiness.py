"""Tests that a round's outcomes are alike, and like the earlier ones. See docs/proofs/markov.md.

They fail if the run began from samples of another process, or if the calls of one batch or answer
share their random numbers, and so differ as a block from the others.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from certimdp.model.space import Space
from certimdp.samples.batches import Batches
from certimdp.samples.drift import FALSE_ALARMS, find_drift
from certimdp.samples.samples import Samples
from certimdp.samples.tally import Tally
from certimdp.simulation.checks.generators import UnsoundSimulator

MAX_PAIRS = 256
MIN_CALLS = 8  # Fewer, before or in the round, seldom give enough evidence.


def drift_from(earlier: Samples, loose: Sequence[Tally]) -> str | None:
    """Compare the `loose` cells with the `earlier` samples, at the pairs that have most of both."""
    cells = Tally.join(loose)
    sizes = np.minimum(earlier.counts, np.bincount(cells.pairs, cells.counts, len(earlier.counts)))
    chosen = np.flatnonzero(sizes >= MIN_CALLS)
    if not len(chosen):
        return None
    tested = np.zeros(len(sizes), bool)
    tested[chosen[np.argsort(-sizes[chosen], kind="stable")[:MAX_PAIRS]]] = True
    old = earlier.tally.select(tested[earlier.tally.pairs])
    new = Samples(earlier.problem).add(cells.select(tested[cells.pairs])).tally
    return find_drift(earlier.problem, old, new)


def require_steady(earlier: Samples, loose: Sequence[Tally]) -> None:
    if evidence := drift_from(earlier, loose):
        raise UnsoundSimulator(
            f"The new outcomes are not like the earlier ones, so they were not taken. {evidence} "
            "If the run began from a log or other samples, those are of another process: leave "
            "them out. If not, calls share random numbers or depend on earlier calls. Draw anew "
            "for each: pass `size` to every draw of a batch step, and seed once for a request, "
            "not for each of its calls. Then start a new run."
        )


def require_own_draws(space: Space, batches: Batches, loose: Sequence[Tally]) -> None:
    """Refuse a pair whose outcome varies between `batches`, but never within one."""
    cells, size = Tally.join(loose), space.n_pairs
    runs = np.bincount(batches.pairs, minlength=size)
    stuck = (runs > 1) & (np.bincount(cells.pairs, 1 + cells.pooled, size) == runs)
    if not stuck.any():
        return
    seen = Tally.merge([cells.select(stuck[cells.pairs])])
    kinds, calls = (np.bincount(seen.pairs, weights, size) for weights in (None, seen.counts))
    orders = gammaln(calls + 1) - np.bincount(seen.pairs, gammaln(seen.counts + 1.0), size)
    evidence = orders - runs * np.log(np.maximum(kinds, 1))
    for pair in np.flatnonzero(evidence > np.log(size / FALSE_ALARMS))[:1]:
        raise UnsoundSimulator(
            f"At {space.describe(pair)}, all the calls of a batch have one outcome, and all those "
            "of another have a different one, so they share a draw or depend on earlier calls. "
            "Draw anew for each call: pass `size` to every draw of a batch step."
        )
