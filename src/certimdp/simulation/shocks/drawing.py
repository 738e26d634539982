"""A simulator whose every call is one draw of the shock."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from inspect import getclosurevars
from itertools import islice
from typing import Any

import numpy as np

from certimdp.model.arrays import Ints
from certimdp.model.errors import CertimdpError
from certimdp.model.rule import Rule, first_value
from certimdp.samples.draws import rule_of
from certimdp.samples.tally import Tally
from certimdp.simulation.simulator import Simulator
from certimdp.simulation.sources.plain import PlainSource
from certimdp.simulation.sources.source import Source, first_calls

PICKERS = frozenset({"choice", "choices", "sample", "integers", "randint", "randrange"})
SHORTEST_HISTORY = 30


class DrawSource(PlainSource):
    """`step(state, action, rng)` returns a value of the shock."""

    def draw(
        self, pairs: Ints, sizes: Ints, rng: np.random.Generator, deadline: float = np.inf
    ) -> Tally:
        last = first_value(self.problem.space) + len(rule_of(self.problem).values)
        values, rewards, _ = self.outcomes(pairs, sizes, rng, deadline)
        return Tally.of_runs(*first_calls(pairs, sizes, len(values)), values, rewards, last)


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


def refuse_resampling(draw: Callable[..., Any], rule: Rule) -> None:
    """Refuse a function that picks at random, and carries what looks like a history.

    That is a long series of listed values with many repeats. A lookup table would be sorted.
    """
    function = getattr(draw, "py_func", draw)
    if PICKERS.isdisjoint(getattr(getattr(function, "__code__", None), "co_names", ())):
        return
    carried = {"a default argument": dict(enumerate(function.__defaults__ or ()))}
    with suppress(ValueError):  # A variable has no value yet.
        found = getclosurevars(function)
        carried |= {f"`{name}`": own for name, own in {**found.globals, **found.nonlocals}.items()}
    for name, own in carried.items():
        for numbers in map(rule.numbers, _series_in(own)):
            steps, repeats = np.diff(numbers), len(numbers) > 2 * len(set(numbers.tolist()))
            if numbers.min() >= 0 and repeats and np.count_nonzero(steps) > len(numbers) / 10:
                raise CertimdpError(
                    f"draw picks from {name}, which looks like a history. Resampling it adds no "
                    "evidence, and makes a false certificate. Give it to certify, as "
                    "shocks.observe(history). If its frequencies are the exact chances, use "
                    "solve with shocks.model(probabilities)."
                )


def _series_in(carried: Any) -> Iterator[list[Any]]:
    """The start of each long series: `carried` itself, a column, or the entry of a key."""
    inner = isinstance(carried, Mapping) or hasattr(type(carried), "iterrows")
    for own in (part for _, part in carried.items()) if inner else [carried]:
        series = type(own).__name__ in ("list", "tuple", "Series", "ndarray")
        if series and getattr(own, "shape", None) != () and len(own) >= SHORTEST_HISTORY:
            yield list(islice(own, 1000))


def _drawn(
    draw: Callable[..., Any],
    depends_on: Callable[..., Any] | None,
    state: Any,
    action: Any,
    rng: np.random.Generator,
) -> Any:
    return draw(rng) if depends_on is None else draw(depends_on(state, action), rng)
