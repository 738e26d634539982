"""The proof `total-gain-1`: docs/proofs/improvement-totals.md."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_array

from certimdp.certificate.certificate import GainWitness
from certimdp.checker.balls import Balls
from certimdp.checker.form import Form
from certimdp.checker.improvement.ongoing import returns_within, stated, two_policies, within_box
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.improvement.reference import Reference
from certimdp.checker.total import OUTCOMES, ROOF, ceiling, standard_form
from certimdp.model.arrays import Bools, Floats
from certimdp.model.criteria import Reachability, Total


def recompute(question: Question, witness: GainWitness) -> Gap:
    """What the witness proves."""
    assert isinstance(question.criterion, Total | Reachability)
    form, lowest, highest = standard_form(question.samples, question.criterion)
    own, other = two_policies(form, question, witness)
    unknown = max(int((~form.is_known).sum()), 1)
    true = form.balls(witness.split, question.delta, OUTCOMES, 1, unknown)[0]
    low = -ceiling("bracket", form, true, -witness.bracket[0], own, -lowest, -1)
    high = ceiling("bracket", form, true, witness.bracket[1], own, highest)
    endless = np.isinf(high - low)
    box, sides = np.where(endless, 0, [low, high]), []
    for values, rewards, stay, most in zip(
        np.where(endless, ROOF, witness.ceilings),
        advantages(form, true, own, other, box, endless, witness),
        (-box[0], box[1]),
        (highest - low, high - lowest),
        strict=True,
    ):
        bonus = rewards[form.state_of]
        found = ceiling("ceilings", form, true, values, other, highest - lowest, 0, bonus, stay)
        sides.append(np.minimum(found, most))
    return stated(form, witness, sides, np.array([low, high]))


def advantages(
    form: Form,
    true: Balls,
    own: Floats,
    other: Floats,
    box: Floats,
    endless: Bools,
    witness: GainWitness,
) -> Floats:
    """Ceilings on the advantage of `other`, and on minus it. Lemma T2 pins some pairs."""
    found = within_box(form, true, 1.0, other - own, box)
    if witness.caps is None:
        return found
    cells, size = form.frequencies.centre, form.n_states
    cells = cells[(own[cells["pair"]] > 0) & (cells["weight"] > 0)]
    ends = cells["successor"].astype(np.int32), form.state_of[cells["pair"]].astype(np.int32)
    stuck = np.isinf(
        csgraph.dijkstra(csr_array((cells["weight"], ends), (size, size)), indices=size - 1)
    )
    pinned = (form.lengths == 0) | ((stuck | endless)[form.state_of] & (own > 0))
    above, below = returns_within(form, true, 1.0, box, 1.0 * pinned) * ~endless[form.state_of]
    form, true = ending(form, true, pinned, -below, above)
    reference = Reference(form, true, 1.0, own, witness, box)
    return np.minimum(found, reference.advantages(witness.caps, other))


def ending(form: Form, true: Balls, pairs: Bools, low: Floats, high: Floats) -> tuple[Form, Balls]:
    """In these, the marked pairs lead to the end, for a reward between `low` and `high`."""
    form, half, chosen = copy(form), (high - low) / 2, np.flatnonzero(pairs)
    form.know(chosen, np.full(len(chosen), form.n_states - 1), (low + half)[chosen])
    return form, replace(form.frequencies, sway=0.0, above=half, below=half).where(pairs, true)
