"""A ceiling on the gain in each state: first within each block, then over the blocks in reach."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from certimdp.certificate.bracket.strict import strict_ceiling
from certimdp.certificate.classes.blocks import Blocks
from certimdp.certificate.form import Form
from certimdp.certificate.sets.balls import Balls, Maxima
from certimdp.model.arrays import Floats, Ints, rows_of


@dataclass(frozen=True, eq=False)
class Staying:
    """The most that a policy can earn by staying in each block: its entry of `gains`.

    `biases` is the witness, by the blocks' states, and `maxima` its sweep over `balls`.
    """

    balls: Balls
    biases: Floats
    maxima: Maxima
    gains: Floats

    @classmethod
    def of(cls, form: Form, blocks: Blocks, balls: Balls, accuracy: float = 1e-3) -> Self:
        balls, objective = blocks.inside(balls), form.objective
        biases = np.zeros(len(blocks.states))
        for first, last in pairwise(blocks.starts.tolist()):
            if last - first > 1:
                offsets = blocks.offsets[first : last + 1]
                own, offsets = _renumbered(balls, offsets, first), offsets - offsets[0]
                guess = objective.solve(own, offsets, own.mean(own.rewards), form.tolerance)
                values = objective.ceiling(own, offsets, guess, accuracy).values
                biases[first:last] = values - values.max()  # So no other block is higher.
        maxima = balls.maxima(biases, 1)
        residuals = maxima.returns - biases[rows_of(blocks.offsets)] + balls.rounding(biases)
        gains = np.maximum.reduceat(residuals, blocks.offsets[blocks.starts[:-1]])
        return cls(balls, biases, maxima, gains)


@dataclass(frozen=True, eq=False)
class GainCeiling:
    """No policy gains more than `bounds` in any model within the balls. Both are by state."""

    blocks: Blocks
    biases: Floats
    bounds: Floats

    @classmethod
    def of(cls, form: Form, balls: Balls, offsets: Ints, guess: Floats, lowest: float) -> Self:
        """Rewards lie between `lowest` and `lowest + 1`. `guess` has the gains at the centres."""
        blocks = Blocks.of(balls, offsets)
        staying, biases = Staying.of(form, blocks, balls), np.zeros(len(guess))
        biases[blocks.states] = staying.biases
        stay = np.append(staying.gains, lowest)[blocks.block_of].clip(lowest, lowest + 1)
        return cls(blocks, biases, best_in_reach(balls, offsets, stay, guess))


def best_in_reach(balls: Balls, offsets: Ints, stay: Floats, guess: Floats) -> Floats:
    """A ceiling on the mean of `stay` at the states where a run settles."""
    size, pairs, least = len(stay), len(balls.radius), stay.min()
    ending = balls.paying(np.zeros(pairs)).joined(Balls.sure(np.array([size]), np.zeros(1)))
    stay, guess = np.append(stay - least, 0), np.append(guess - least, 0)
    ceiling = strict_ceiling(ending, np.append(offsets, pairs + 1), guess, stay.max(), stay)
    return ceiling.values[:-1] + least


def _renumbered(balls: Balls, offsets: Ints, first: int) -> Balls:
    """The balls of one block, whose states are numbered from `first`."""
    own = balls.select(np.arange(offsets[0], offsets[-1]))
    reach = replace(own.reach, successors=(own.reach.successors - first).clip(-1))
    return replace(own, successors=own.successors - first, reach=reach)
