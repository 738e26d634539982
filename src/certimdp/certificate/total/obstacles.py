"""Loops that would keep the bound on a total wide, however many samples came."""

from dataclasses import replace

import numpy as np

from certimdp.certificate.bracket.loops import centre_graph
from certimdp.certificate.form import Form
from certimdp.certificate.objectives.total import ChanceToReach
from certimdp.certificate.proof import Obstacle
from certimdp.certificate.sets.balls import Balls
from certimdp.model.arrays import Bools, Floats

# Calls to spend on a loop before it is taken to be real: in all, and the fewest at each pair.
IF_INFINITE, IF_UNDECLARED, IF_DECLARED = (1_000, 30), (20_000, 100), (1_000_000, 1_000)
SHARE_OF_BUDGET = 0.01
NO_DRIFT = 10_000_000  # With no budget, a drift that so many calls at a pair do not show is 0.

_LOOP = "From {count} of the states, it looks as if a policy can go on for ever: {states}."
_REACH = "successors (--successors), min_probability, max_successors or deterministic"
_LONGER = "If a way out is only rare, a large budget makes the search for it longer."
_UNBOUNDED = (
    f"{_LOOP} If so, the total has no bound there: use FiniteHorizon, Discounted or Average, or a "
    "start (--start) from which those states play no part."
)
_IF_IT_ENDS = (
    " If every policy does end, declare the least and the greatest total with Total(return_range=) "
    f"(--return-range). {_LONGER}"
)
_INFINITE = (
    f"{_LOOP} So the bound on the total is infinite. Declare the least and the greatest total "
    "with Total(return_range=) (--return-range). If a loop is real and pays nothing, declare its "
    f"rewards too, and {_REACH}. {_LONGER}"
)
_WIDE = (
    f"{_LOOP} No finite sample can rule out a rare outcome there, so the bound cannot fall. Say "
    f"exactly what can happen: declare {{what}}{_REACH}. {_LONGER}"
)
_CANCELS = (
    f"{_LOOP} The rewards on the way seem to cancel out, or are too small to tell from 0, so no "
    "sample shows that going round gains nothing. Take out rewards that only shape the search, "
    "give each step a small cost, or use FiniteHorizon or Discounted."
)


def at_the_limit(form: Form, drift: Floats | float = 0.0) -> Balls:
    """The balls after very many more calls that show nothing new, and leave `drift` in doubt."""
    seen = form.seen
    return replace(seen, radius=np.where(form.known, 0, 1e-10), above=seen.above + drift)


def looping(form: Form, free: bool) -> Bools:
    """The pairs on the loops that the samples show: all, or those that pay nothing."""
    seen = form.seen
    inner = centre_graph(seen, form.offsets).end_components(~_pays(form) | (not free))[1]
    return inner & (form.state_of < form.n_listed)


def cancelling(form: Form, values: Floats, budget: int | None) -> tuple[Bools, Floats]:
    """The pairs on loops that pay, yet lose nothing against the best `values`; and the drift
    that may hide at each of them."""
    returns, variances = form.seen.moments(values, 1)
    errors = np.sqrt((variances + form.hidden_variance) / np.maximum(form.calls, 1))
    drift = 3 * errors * (form.calls >= NO_DRIFT) * (budget is None)
    slack = drift + 10 * form.tolerance + 1e-7 * (1 + np.abs(values).max())
    level = returns + slack >= values[form.state_of]
    level &= form.seen.mean(form.seen.successors == form.n_listed) == 0
    if not (paying := level & _pays(form)).any():
        return paying, 0 * drift
    loop, inner = centre_graph(form.seen, form.offsets).end_components(level)
    inner = inner & np.isin(loop, loop[form.state_of[inner & paying]])[form.state_of]
    return inner, drift * inner


def _pays(form: Form) -> Bools:
    return form.seen.mean(np.abs(form.seen.rewards)) + form.hidden_variance > 0


def obstacle_of(
    form: Form, loops: Bools, infinite: bool, pays: bool, cancels: bool, budget: int | None
) -> Obstacle:
    """The pairs in `loops` as an obstacle. They may leave an `infinite` bound, and their rewards
    may seem to add up without end, or to cancel."""
    blamed, reach, what = loops & ~form.known, form.seen.reach, "rewards, and "
    declared = (reach.successors[reach.indptr[:-1]] >= 0)[blamed].all()
    most, least = IF_INFINITE if infinite else IF_DECLARED if declared else IF_UNDECLARED
    each = max(least, int(max(most, SHARE_OF_BUDGET * (budget or 0))) // max(blamed.sum(), 1))
    reason = _WIDE.replace("{what}", "" if isinstance(form.objective, ChanceToReach) else what)
    if infinite:
        reason = _UNBOUNDED + _IF_IT_ENDS * bool(blamed.any()) if pays else _INFINITE
    states = np.unique(form.state_of[blamed if blamed.any() else loops])
    # Until its reach closes, any pair may lead to a state whose total is infinite.
    calls = np.maximum(blamed * each, infinite & np.isfinite(form.closes_at))
    return Obstacle(states, calls, _CANCELS if cancels else reason)
