"""The proof `rate-gain-1`: docs/proofs/improvement-rates.md."""

import numpy as np

from certimdp.certificate.certificate import GainWitness
from certimdp.checker.balls import sums
from certimdp.checker.improvement.ongoing import stated, two_policies
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.improvement.reference import Reference
from certimdp.checker.rate import clock_of, standard_forms, times_of
from certimdp.model.arrays import Floats


def recompute(question: Question, witness: GainWitness) -> Gap:
    """What the witness proves."""
    form, clock, limits = standard_forms(question.samples, question.criterion.sign, witness)
    own, other = two_policies(form, question, witness)
    true, timing = (x.balls(witness.split, question.delta, timed=True)[0] for x in (form, clock))
    times = times_of(clock, timing)

    def ceiling(chances: Floats, values: Floats, sign: int, bonus: Floats | float = 0.0) -> Floats:
        """Lemma R3, with each state's mean over its pairs."""
        returns = true.mean(values, sign) + true.rise(values, sign, chances > 0)
        returns, least, most = (
            sums(form.state_of, chances * x, form.n_states)
            for x in (returns + 2 * form.rounding(values), *times * [[1 - 1e-14], [1 + 1e-14]])
        )
        residuals = returns + bonus + 1e-15 * np.abs(bonus) - values
        rates = np.where(residuals < 0, residuals / most, (residuals + 1e-300) / least)
        return np.full(len(values), rates.max())

    bracket = np.array(
        [-ceiling(own, -witness.bracket[0], -1), ceiling(own, witness.bracket[1], 1)]
    )
    sides = [np.full(form.n_states, np.inf)] * 2
    if witness.caps is not None and np.isfinite(bracket).all():
        reference = Reference(form, true, 1.0, own, witness, None, *clock_of(clock, times)[:2])
        found = zip(witness.ceilings, reference.advantages(witness.caps, other), strict=True)
        sides = [ceiling(other, values, 0, rewards) for values, rewards in found]
    return stated(form, witness, sides, bracket.clip(*limits))
