"""The proof `staged-gain-1`: Lemma I5."""

from collections.abc import Sequence

import numpy as np

from certimdp.certificate.certificate import Witness
from certimdp.checker.bounds import own_pairs, require
from certimdp.checker.form import Form
from certimdp.checker.improvement.question import Gap, Question
from certimdp.checker.staged import StagedResponse, fresh_bound, risk_of
from certimdp.model.criteria import Average, Discounted
from certimdp.model.errors import CertimdpError


def recompute(question: Question, witnesses: Sequence[Witness]) -> Gap:
    """`witnesses` are those of the policy and of the baseline, as for `staged-1`."""
    samples, criterion, delta, _, *policies = question
    problem, stage = samples.problem, samples.stage
    assert isinstance(criterion, Discounted | Average)
    fixed = all(policy.weights is None for policy in policies)
    if problem.duration_range or not (fixed and stage and stage.partner and len(witnesses) == 2):
        raise CertimdpError("The samples have no stages that are committed to these two policies.")
    ends = [criterion.sign * reward for reward in problem.reward_range] + [0.0] * problem.episodic
    form, gamma = Form(samples, criterion.sign, min(ends), max(ends) - min(ends)), criterion.gamma
    horizon, size = 1 / (1 - gamma or 1), form.n_listed if gamma < 1 else 1
    both = []
    for own, policy, witness in zip((stage, stage.partner), policies, witnesses, strict=True):
        shapes = {"split": ("bool", (form.n_pairs,)), "errors": ("float", (2, form.n_states))}
        require(witness, shapes)
        pairs, (true, upper) = own_pairs(form, policy.pairs), form.balls(witness.split, delta)
        balls = true.where(np.isin(np.arange(form.n_pairs), pairs), upper)
        response = StagedResponse(own, delta, form, balls, gamma, pairs)
        both.append((response, response.noise(np.asarray(witness.errors), form.budget(delta))))

    (first, _), (second, _) = both
    shared, number = first.pairs == second.pairs, stage.partner.number - 1
    in_step = stage.planned == stage.partner.planned
    in_step &= first.blocks == second.blocks and (first.calls == second.calls)[shared].all()
    if not (in_step and 1 <= number == stage.number - 2):
        raise CertimdpError("The two stages did not begin together, or are not in step.")
    sides, (roots, extents) = np.zeros((2, size)), np.zeros((2, 2, size, form.n_states))
    for k, (sign, (response, noise)) in enumerate(zip((1, -1), both, strict=True)):
        rows, pilot = (
            (gamma < 1) * each.to_values[:size] + horizon * each.to_gain
            for each in (response, response.pilot)
        )
        squares, extent, slip = response.fresh_terms(noise)
        roots[k], extents[k] = abs(pilot) * np.sqrt(squares), abs(pilot) * extent
        estimate = (gamma < 1) * response.values[:size] + horizon * response.gain
        (sizes, spreads), drawn = response.errors, response.calls > 0
        blur = response._blur(noise, sizes)
        margin = abs(pilot) @ (slip - gamma * response.chi * spreads + 2 * blur) + horizon * blur
        moved = (pilot * drawn) @ (response.fresh - response.moves[response.pairs])
        rest = rows - pilot + gamma * moved @ response.to_values
        for side, turn in enumerate((sign, -sign)):
            sides[side] += turn * (estimate + pilot @ response.shift) + margin
            sides[side] += noise.most(turn * rest)
    variance = np.where(shared, roots.sum(axis=0) ** 2, (roots**2).sum(axis=0)).sum(axis=1)
    step = np.where(shared, extents.sum(axis=0), extents.max(axis=0)).max(axis=1)
    x = np.log(3 * size / risk_of(number, delta))
    high, low = (sides + fresh_bound(variance, step, x, first.rho)) * form.width
    return Gap(np.broadcast_to(np.c_[-low, high], (form.n_listed, 2)))
