"""What every proof's checker returns, and the checks of a witness that they share."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.checker.form import Form
from certimdp.checker.start import Start, most
from certimdp.model.arrays import Floats, Ints
from certimdp.model.errors import CertimdpError


class Standard(Protocol):
    """A problem in standard form: a user's reward is `sign * (origin + width * standard)`."""

    sign: float
    origin: float
    width: float
    n_listed: int
    n_states: int
    n_pairs: int
    state_of: Ints


class Bounds(NamedTuple):
    """In the user's units: the loss, and rows of (low, high) on the policy's value and the best."""

    loss: float
    values: Floats
    best: Floats

    @classmethod
    def of(
        cls,
        form: Standard,
        start: Start,
        limits: tuple[Floats, Floats, Floats],
        regrets: list[Floats],
        span: float,
        horizon: float = 1.0,
    ) -> Self:
        """`limits` are the policy's floor and ceiling and the optimum's ceiling, in standard units.

        Each of `regrets` bounds the loss in every state. A reward of 1 for ever is worth `horizon`.
        """
        low, high, best = (limit[: form.n_listed] for limit in limits)
        regrets = [regret[: form.n_listed].clip(0, span) for regret in regrets]
        loss = np.min([most(x * form.width, start) for x in ((best - low).clip(0, span), *regrets)])
        high = np.minimum(high, best)
        best = np.min([best, *(high + regret for regret in regrets)], axis=0)
        ends = form.sign * (np.c_[low, high, best] * form.width + form.origin * horizon)
        order = slice(None, None, int(form.sign))
        return cls(float(loss), ends[:, :2][:, order], ends[:, ::2][:, order])


def own_pairs(form: Standard, pairs: Ints) -> Ints:
    """A policy with the end's pair added, provided that it plays each state's own pairs."""
    pairs = np.append(pairs, form.n_pairs - 1)[: form.n_states]
    listed = pairs.min() >= 0 and pairs.max() < form.n_pairs
    if not (listed and np.array_equal(form.state_of[pairs], np.arange(form.n_states))):
        raise CertimdpError("The policy does not choose one of its own actions in each state.")
    return pairs


def own_plays(form: Standard, certificate: Certificate, steps: int) -> Ints:
    """The pair of each step and state."""
    choices, firsts = np.asarray(certificate.schedule), np.unique(form.state_of, True)[1]
    if choices.shape != (steps, form.n_listed) or choices.dtype.kind not in "iu":
        raise CertimdpError(f"The policy must have an action for each state in {steps:,} steps.")
    plays = choices.astype(np.int64) + firsts[: form.n_listed]
    if plays.min() < 0 or plays.max() >= form.n_pairs or (plays[0] != certificate.pairs).any():
        raise CertimdpError("The schedule does not begin with the policy, or names no action.")
    return np.array([own_pairs(form, pairs) for pairs in plays])


def require(
    witness: Any, shapes: Mapping[str, tuple[str, tuple[int, ...]]], *optional: str
) -> None:
    """Refuse a witness unless each array has its type and shape, or is `optional` and None."""
    for name, (kind, shape) in shapes.items():
        if (given := getattr(witness, name, None)) is None and name in optional:
            continue
        array = np.asarray(given)
        if array.shape != shape or array.dtype != kind or not (abs(array) < 1e100).all():
            raise CertimdpError(f"The witness `{name}` must hold finite {kind}s, in shape {shape}.")


def require_vectors(form: Form, witness: Any, errors: int = 2) -> None:
    """The arrays of the bracket and of the advantage bound, which has `errors` kinds of error."""
    vectors = dict.fromkeys(
        ("upper", "lower", "policy_upper", "regret"), ("float", (form.n_states,))
    )
    others = {"split": ("bool", (form.n_pairs,)), "errors": ("float", (errors, form.n_states))}
    require(witness, vectors | others, "errors", "regret")
