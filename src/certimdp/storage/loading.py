"""Opening a saved result, and checking it: docs/reference/format.md."""

import json
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from certimdp.certificate.certificate import Certificate
from certimdp.methods.method import SavedDetails
from certimdp.methods.task import Task
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space
from certimdp.results.forecast import Forecast
from certimdp.results.result import Result, Status
from certimdp.samples.samples import Samples
from certimdp.storage.archives import check_version, read_archive, reading
from certimdp.storage.caption_file import read_caption
from certimdp.storage.labels import decode_label
from certimdp.storage.policy_file import as_in_file
from certimdp.storage.schema import (
    CRITERIA,
    RECORDS,
    put_together,
)

COUNTS, WITNESS, POLICY, CLAIMS = "counts.npz", "witness.npz", "policy.csv", "certificate.json"


REPORT, BASELINE = "report.html", "baseline.csv"


def load(folder: str | PathLike[str]) -> Result:
    """Open a saved result, taking its claims on trust. `verify` opens it and checks them."""
    return _open(Path(folder))[0]


def verify(saved: Result | str | PathLike[str]) -> Result:
    """Recompute the bounds of a folder or a result from its counts and witnesses, with no solver.

    Returns the result if the counts support all that it claims, and raises CertimdpError if not.
    """
    if isinstance(saved, Result):
        return _checked(saved)
    result = as_stated(Path(saved))
    with reading(Path(saved)):
        return _checked(result)


def _checked(result: Result) -> Result:
    from certimdp.checker.check import check

    result.task.check(result.samples.problem)
    check(result.samples, result.criterion, result.delta, result.task.start, result.certificate)
    return result


def as_stated(folder: Path) -> Result:
    """The result with the strongest claims that any of its files makes."""
    result, claims = _open(folder)
    if result.status is Status.CERTIFIED and not result.certified:
        raise CertimdpError(f"{folder / CLAIMS} says certified, but its bound misses the aim.")
    for name in "certified", "calls":
        if claims.get(name) != getattr(result, name):
            raise CertimdpError(
                f"{folder / CLAIMS} gives {name} as {claims.get(name)}, "
                f"but by the rest of the folder it is {getattr(result, name)}."
            )
    certificate = as_in_file(folder / POLICY, result.samples.space, result.certificate)
    if proved := certificate.improvement:
        baseline = as_in_file(folder / BASELINE, result.samples.space, proved.baseline)
        certificate = replace(certificate, improvement=replace(proved, baseline=baseline))
    return replace(result, certificate=certificate)


def _open(folder: Path) -> tuple[Result, dict[str, Any]]:
    if not (folder / CLAIMS).exists():
        advice = "Give the folder that --out or result.save wrote."
        if any(folder.glob("checkpoint*.npz")):
            advice = (
                "It has the samples of a run that has not ended. Run the same command again to "
                "finish, or get the result so far from Learner.open(folder).result()."
            )
        raise CertimdpError(f"{folder} holds no saved result: there is no {CLAIMS}. {advice}")
    with reading(folder / CLAIMS):
        claims = json.loads((folder / CLAIMS).read_bytes())
        check_version(claims)
    samples, caption = record(folder / COUNTS, "samples", Samples), read_caption(folder)
    with reading(folder / COUNTS):
        if len(samples.counts) != samples.space.n_pairs:
            raise CertimdpError("It has counts for pairs that its problem lacks.")
    certificate = record(folder / WITNESS, "certificate", Certificate)
    with reading(folder / WITNESS):
        _require_fit(certificate, samples.space)
    with reading(folder / CLAIMS):
        history = tuple(put_together("Round", _numbers(x), RECORDS) for x in claims["history"])
        details, proof = claims["details"], claims.get("proof", certificate.proof)
        if (proved := certificate.improvement) or claims.get("improvement"):
            low, high = map(float, claims["improvement"])
            certificate = replace(certificate, improvement=replace(proved, low=low, high=high))
        result = Result(
            _task(claims, samples.space, certificate).given(samples),
            samples,
            replace(certificate, loss_bound=float(claims["loss_bound"]), proof=proof),
            Status(claims["status"]),
            str(claims["message"]),
            history,
            claims["method"],
            SavedDetails(**details) if isinstance(details, dict) else details,
            Forecast(**_numbers(claims["forecast"])) if claims.get("forecast") else None,
            caption=caption,
        )
    return result, claims


def _require_fit(certificate: Certificate, space: Space) -> None:
    size, weights, proved = space.n_states, certificate.weights, certificate.improvement
    by_state = {certificate.value_bounds.shape, proved.bounds.shape if proved else (size, 2)}
    by_pair = {certificate.doubt.shape, (space.n_pairs,) if weights is None else weights.shape}
    owners = space.state_of[np.vstack((certificate.pairs, certificate.plays(space.offsets)))]
    if (by_state, by_pair) != ({(size, 2)}, {(space.n_pairs,)}) or np.any(owners != range(size)):
        raise CertimdpError(f"This is no certificate for the problem in {COUNTS}.")
    if proved:
        _require_fit(proved.baseline, space)


def _numbers(members: Mapping[str, Any]) -> dict[str, Any]:
    """With "Infinity" as a number again, and a range as a tuple."""
    return {key: _number(x) for key, x in members.items()}


def _number(value: Any) -> Any:
    if isinstance(value, list):
        low, high = map(float, value)
        return low, high
    return float(value) if isinstance(value, str) else value


def record(path: Path, name: str, cls: type) -> Any:
    if not isinstance(record := read_archive(path).get(name), cls):
        raise CertimdpError(f"{path} holds no {name}. Restore the file that was saved there.")
    return record


def _task(claims: Mapping[str, Any], space: Space, certificate: Certificate) -> Task:
    settings = {key: decode_label(value) for key, value in claims["criterion"].items()}
    criterion = put_together(settings.pop("name"), settings, CRITERIA)
    start = None
    if claims["start"] is not None:
        start = np.zeros(space.n_states)
        for entry in claims["start"]:
            start[space.state(decode_label(entry["state"]))] += entry["probability"]
    epsilon, delta, budget, seed = (claims[key] for key in ("epsilon", "delta", "budget", "seed"))
    proved = certificate.improvement
    return replace(
        Task(criterion, epsilon, delta, budget, start, seed, claims.get("precision")),
        policy=certificate.strategy(space.offsets) if claims.get("policy_given") else None,
        baseline=proved.baseline.strategy(space.offsets) if proved else None,
    )
