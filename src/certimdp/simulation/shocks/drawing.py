"""A simulator whose every call is one draw of the shock."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.rule import first_value
from certimdp.samples.draws import rule_of
from certimdp.samples.tally import Tally
from certimdp.simulation.simulator import Simulator
from certimdp.simulation.sources.plain import PlainSource
from certimdp.simulation.sources.source import Source


class DrawSource(PlainSource):
    """`step(state, action, rng)` returns a value of the shock."""

    def draw(self, pairs: Ints, sizes: Ints, rng: np.random.Generator) -> Tally:
        last = first_value(self.problem.space) + len(rule_of(self.problem).values)
        return Tally.of_runs(pairs, sizes, *self.outcomes(pairs, sizes, rng)[:2], last)


class ShockSimulator(Simulator):
    """What `shocks.simulator(draw)` returns."""

    def __init__(self, shocks: Any, draw: Callable[..., Any]) -> None:
        self.shocks, self.problem = shocks, shocks.problem
        self.step = partial(_drawn, draw, shocks.depends_on)
        self.batch, self.batch_size = False, None

    @property
    def source(self) -> Source:
        """Workers get the rule's labels, and not its table."""
        rule, nothing = rule_of(self.problem), np.empty((0, 0), np.int32)
        labels = replace(rule, successors=nothing, rewards=np.empty((0, 0)), terminated=None)
        return DrawSource(replace(self.problem, rule=labels), self.step)


def _drawn(
    draw: Callable[..., Any],
    depends_on: Callable[..., Any] | None,
    state: Any,
    action: Any,
    rng: np.random.Generator,
) -> Any:
    return draw(rng) if depends_on is None else draw(depends_on(state, action), rng)
