"""What to optimise. Each criterion takes `minimize=True` when the rewards are costs."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from math import isfinite
from numbers import Integral, Real
from typing import Self

import numpy as np

from certimdp.model.arrays import Bools, Floats
from certimdp.model.by_state import (
    Named,
    Numbers,
    States,
    mask_of,
    resolved_set,
    states_of,
    vector_of,
)
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space

MAX_DISCOUNT = 1 - 1e-9


@dataclass(frozen=True)
class Criterion:
    """The base of every criterion."""

    minimize: bool = field(default=False, kw_only=True)

    @property
    def sign(self) -> float:
        """The factor that turns the user's numbers into rewards to maximise, and back."""
        return -1.0 if self.minimize else 1.0

    def resolved(self, space: Space, labels: Named = None) -> Self:
        """The same criterion as plain data, which can be hashed, compared and saved.

        Sets become tuples of states, and values by state a tuple of floats, in the order of
        `space`. An `until` with no state, or a `terminal` of zeros, becomes None.
        """
        return self


@dataclass(frozen=True)
class Discounted(Criterion):
    r"""The expected discounted sum of rewards, :math:`E \sum_{t \ge 0} \gamma^t r_t`.

    Attributes:
        gamma: The discount for each step, from 0 to 1 - 1e-9.
    """

    gamma: float

    def __post_init__(self) -> None:
        gamma: object = self.gamma
        if not isinstance(gamma, Real) or not 0 <= float(gamma) <= MAX_DISCOUNT:
            raise CertimdpError(
                f"The discount must be from 0 to 1 - 1e-9, not {gamma!r}. "
                "For no discount, use Average() (--average) if the process never ends, Total() "
                "(--total) if it does, or FiniteHorizon(steps) (--horizon) for a number of steps."
            )
        object.__setattr__(self, "gamma", float(gamma))


@dataclass(frozen=True)
class Average(Criterion):
    r"""The long-run reward per step, or gain, :math:`\lim_T \frac1T E \sum_{t < T} r_t`.

    Where steps have durations, it is the long-run reward per unit of time.
    """

    @property
    def gamma(self) -> float:
        return 1.0


@dataclass(frozen=True)
class Total(Criterion):
    """The expected sum of rewards until termination, or until a state of `until` is reached.

    Attributes:
        until: A set of states, in any form that `Reachability` takes.
        return_range: The least and the greatest total that can remain from any state. It is a
            declaration for learning from samples; `solve` has no use for it.
    """

    until: States | None = None
    return_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        _keep(self, "until")
        if (given := self.return_range) is None:
            return
        ends = tuple(given) if isinstance(given, Iterable) else ()
        finite = len(ends) == 2 and all(isinstance(x, Real) and isfinite(x) for x in ends)
        if not finite or ends[0] > ends[1]:
            raise CertimdpError(
                f"The return range must be two finite numbers, low and then high, not {given!r}."
            )
        object.__setattr__(self, "return_range", (float(ends[0]), float(ends[1])))

    def until_mask(self, space: Space, labels: Named = None) -> Bools:
        """Whether the sum stops at each state."""
        return mask_of(() if self.until is None else self.until, space, labels)

    def resolved(self, space: Space, labels: Named = None) -> Self:
        until = () if self.until is None else self.until
        return replace(self, until=resolved_set(until, space, labels) or None)


@dataclass(frozen=True)
class FiniteHorizon(Criterion):
    r"""The worth of the next T steps, :math:`E [\sum_{t < T} \gamma^t r_t + \gamma^T v(s_T)]`.

    Attributes:
        steps: The horizon T.
        discount: The discount for each step.
        terminal: The last state's value v. A mapping, in which states left out are worth 0; a
            function of the state; or a value for each state in order. With `minimize` they are
            costs. An episode that has terminated gets none.
    """

    steps: int
    discount: float = 1.0
    terminal: Numbers | None = None

    def __post_init__(self) -> None:
        steps: object = self.steps
        discount: object = self.discount
        if isinstance(steps, bool) or not isinstance(steps, Integral) or int(steps) < 1:
            raise CertimdpError(f"The horizon must be a whole number from 1 up, not {steps!r}.")
        if isinstance(discount, bool) or not (
            isinstance(discount, Real) and 0 <= float(discount) <= 1
        ):
            raise CertimdpError(f"The discount must be from 0 to 1, not {discount!r}.")
        given: object = self.terminal
        if isinstance(given, str | Set) or not (
            given is None or callable(given) or isinstance(given, Iterable)
        ):
            raise CertimdpError(
                f"terminal must be a mapping from states to values, or a function, not {given!r}."
            )
        object.__setattr__(self, "steps", int(steps))
        object.__setattr__(self, "discount", float(discount))
        _keep(self, "terminal")

    def terminal_values(self, space: Space) -> Floats:
        """The terminal value of each state, in the user's sign."""
        if self.terminal is None:
            return np.zeros(space.n_states)
        return vector_of("terminal", self.terminal, space)

    def resolved(self, space: Space, labels: Named = None) -> Self:
        values = self.terminal_values(space)
        return replace(self, terminal=tuple(values.tolist()) if values.any() else None)


@dataclass(frozen=True, init=False)
class Reachability(Criterion):
    """The chance to be in a state of `target` before any of `avoid`. Rewards play no part.

    Each set is a collection of states, one state, a function of the state, one of the model's
    labels, or an expression of labels such as `"finished & !agree"`. A state in both sets counts
    as a target. A step that ends an episode reaches the next state that it names.
    """

    target: States
    avoid: States = ()

    def __init__(self, target: States, avoid: States = (), minimize: bool = False) -> None:
        vars(self).update(target=target, avoid=() if avoid is None else avoid, minimize=minimize)
        _keep(self, "target")
        _keep(self, "avoid")

    def masks(self, space: Space, labels: Named = None) -> tuple[Bools, Bools]:
        """Whether each state is a target, and whether it is to be avoided. None is both."""
        target = mask_of(self.target, space, labels)
        if not target.any() and not (space.unlisted and self.target != ()):
            raise CertimdpError(f"The target {self.target!r} holds no state. Name at least one.")
        return target, mask_of(self.avoid, space, labels) & ~target

    def resolved(self, space: Space, labels: Named = None) -> Self:
        if space.unlisted:
            target, avoid = (resolved_set(own, space) for own in (self.target, self.avoid))
        else:
            target, avoid = (states_of(mask, space) for mask in self.masks(space, labels))
        return replace(self, target=target, avoid=avoid)


def _keep(criterion: Criterion, name: str) -> None:
    """Store what a generator yields, which it would do only once."""
    if isinstance(given := getattr(criterion, name), Iterator):
        object.__setattr__(criterion, name, list(given))
