"""The proof `staged-gain-1`: the fresh noise of two policies' stages, added up in squares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certimdp.certificate.certificate import Gain
from certimdp.certificate.improvement.contrast import Contrast, stated_gain
from certimdp.certificate.proof import Evidence
from certimdp.certificate.staged.deviations import StagedDeviations, fresh_bound
from certimdp.certificate.staged.fresh import risk_of
from certimdp.certificate.staged.proof import StagedEvidence, StagedProof
from certimdp.model.arrays import Floats
from certimdp.model.strategy import Strategy

SIDES = np.array([1, -1])


@dataclass(frozen=True, eq=False)
class StagedContrast(Contrast):
    """`policy` is the proof of a stage's policy, and `baseline` that of its partner's."""

    policy: StagedProof
    baseline: StagedProof

    @cached_property
    def gain(self) -> Gain | None:
        form, proofs = self.policy.form, (self.policy, self.baseline)
        rows = form.n_listed if form.gamma < 1 else 1
        pairs = np.union1d(self.policy.stage.pairs, self.baseline.stage.pairs)
        scatter, extent = np.zeros((2, rows, len(pairs)))
        sides, penalties = np.zeros((2, rows)), {}
        for sign, proof in zip(SIDES, proofs, strict=True):
            plain, fresh, regret = proof.deviations, proof.fresh, proof.regret
            if plain is None or fresh is None or regret is None:
                return None
            own, columns = plain.sensitivity, np.searchsorted(pairs, proof.stage.pairs)
            staged = StagedDeviations(
                own, plain.balls, plain.calls, plain.budget, proof.pilot, fresh
            )
            noise, fixed = staged.noise(regret.errors), proof.pilot.worth[1][:rows]
            scatter[:, columns] += np.abs(fixed) * noise.scatter * np.sqrt(fresh.weights)
            extent[:, columns] += np.abs(fixed) * noise.extent * fresh.weights
            worth, response = (each[:rows] for each in own.worth)
            blur = own.blur(regret.errors[0], noise.cap.max(axis=0)) * form.objective.horizon
            # The slip is linear in the noise, bar its margin, so it joins the anytime term.
            rest = response - fixed + form.gamma * (fixed @ _drift(proof)) @ own.response
            slip = noise.slip - form.gamma * fresh.distance * regret.errors[1]
            margin = blur + np.abs(fixed) @ (slip + 2 * blur / form.objective.horizon)
            for side, turn in zip(sides, sign * SIDES, strict=True):
                side += turn * (worth + fixed @ fresh.shift) + noise.largest(turn * rest) + margin
            penalties[round(fresh.progress * proof.stage.planned)] = fresh.penalty
        if len(penalties) > 1:  # One stage has more whole blocks than the other.
            return None
        nats = np.log(3 * rows / risk_of(self.baseline.stage.number - 1, self.policy.delta))
        sides += fresh_bound(
            (scatter**2).sum(axis=1), extent.max(axis=1), nats, *penalties.values()
        )
        high, low = np.broadcast_to(sides, (2, form.n_listed))
        return stated_gain(form, -low, high, "staged-gain-1", tuple(x.witness for x in proofs))


def _drift(proof: StagedProof) -> Floats:
    """The policy's chain under the fresh frequencies, less that under all of them."""
    stage, size = proof.stage, proof.form.n_states
    cells, calls, own = (
        stage.whole,
        stage.calls_in(stage.whole),
        proof.form.seen.select(stage.pairs),
    )
    states, chain = np.searchsorted(stage.pairs, cells.pairs), np.zeros((size, size))
    np.add.at(chain, (states, cells.successors), cells.counts / calls[states])
    np.add.at(chain, (own.rows, own.successors), -own.centre * (calls > 0)[own.rows])
    return chain


def contrasts(evidence: Evidence, policy: Strategy, baseline: Strategy) -> list[Contrast]:
    """One, if the samples have a stage for the policy with a partner for the baseline."""
    stage = evidence.stage if isinstance(evidence, StagedEvidence) else None
    if stage is None or stage.partner is None:
        return []
    size = len(policy.pairs)
    if [policy, baseline] != [Strategy(each.pairs[:size]) for each in (stage, stage.partner)]:
        return []
    own, other = evidence.about(policy.pairs), evidence.about(baseline.pairs)
    if isinstance(own, StagedProof) and isinstance(other, StagedProof):
        return [StagedContrast(own, other)]
    return []


def changes(evidence: Evidence) -> list[Strategy]:
    """The policy of the latest stage, whose value is known best."""
    own = evidence.committed if isinstance(evidence, StagedEvidence) else None
    return [Strategy(own.certificate.pairs)] if own else []
