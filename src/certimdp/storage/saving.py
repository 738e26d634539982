"""A result as a folder that later releases open and anyone can check: docs/reference/format.md."""

import json
import logging
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from certimdp._files import replacing
from certimdp.model.errors import CertimdpError
from certimdp.model.space import Space
from certimdp.results.caption import Caption
from certimdp.results.result import Result
from certimdp.samples.samples import Samples
from certimdp.storage.archives import write_archive
from certimdp.storage.caption_file import CAPTION, write_caption
from certimdp.storage.labels import encode_label, storable, storable_rule
from certimdp.storage.loading import (
    BASELINE,
    CLAIMS,
    COUNTS,
    POLICY,
    REPORT,
    WITNESS,
    as_stated,
    record,
)
from certimdp.storage.plain_json import jsonable, members_of
from certimdp.storage.policy_file import write_policy
from certimdp.storage.schema import (
    VERSION,
    storable_task,
)

_log = logging.getLogger("certimdp")  # Its warnings go to standard error, unless logging is set up.


def save(result: Result, folder: str | PathLike[str]) -> None:
    """Write the files. Whatever they would destroy is first moved to a subfolder."""
    folder, space = Path(folder), storable(result.samples.space)
    claims = _claims(result)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _make_room(folder, result, space)
    except OSError as error:
        raise CertimdpError(f"Cannot save in {folder}: {error.strerror}.") from error
    write_archive(folder / COUNTS, samples=result.samples)
    write_archive(folder / WITNESS, certificate=result.certificate)
    write_policy(folder / POLICY, space, result.certificate)
    if improvement := result.certificate.improvement:
        write_policy(folder / BASELINE, space, improvement.baseline)
    if (caption := result.caption.naming(result.samples.space.states)) != Caption():
        write_caption(folder, caption)
    with replacing(folder / CLAIMS) as draft:
        draft.write_bytes(claims)


def withdraw(folder: Path, reason: str) -> None:
    """Set aside any result that an earlier stage of the run saved, and make `verify` refuse it."""
    if (folder / COUNTS).exists():
        samples = replace(record(folder / COUNTS, "samples", Samples), refuted=reason)
        write_archive(folder / COUNTS, samples=samples)
        names = COUNTS, WITNESS, POLICY, CLAIMS, REPORT
        _set_aside(
            folder, [folder / name for name in names if (folder / name).exists()], "withdrawn"
        )


def _claims(result: Result) -> bytes:
    space, task = storable(result.samples.space), storable_task(result.task, result.samples.space)
    start = None
    if isinstance(task.start, np.ndarray):
        start = [
            {"state": encode_label(space.states[i]), "probability": task.start[i]}
            for i in np.flatnonzero(task.start).tolist()
        ]
    criterion = {key: encode_label(x) for key, x in members_of(task.criterion).items()}
    stated = "certified", "loss_bound", "epsilon", "delta", "calls", "status", "message", "method"
    claims = (
        {"version": VERSION, "proof": result.certificate.proof, "criterion": criterion}
        | {name: getattr(result, name) for name in stated}
        | {"precision": task.precision, "budget": task.budget, "seed": task.seed, "start": start}
        | ({"policy_given": True} if task.policy else {})
        | ({"improvement": result.improvement} if task.baseline else {})
        | {"history": result.history, "forecast": result.forecast, "details": result.details}
    )
    return f"{json.dumps(jsonable(claims), indent=1, allow_nan=False)}\n".encode()


def _make_room(folder: Path, result: Result, space: Space) -> None:
    """An earlier stage of the same run is overwritten. Anything else is kept."""
    names = COUNTS, WITNESS, POLICY, CLAIMS, REPORT, *[BASELINE] * _has_baseline(folder, result)
    present = [folder / name for name in names if (folder / name).exists()]
    if not present:
        return
    try:
        earlier = as_stated(folder)
        criterion = storable_task(result.task, result.samples.space).criterion
        same = earlier.criterion == criterion and earlier.samples.space == space
        same &= earlier.task.baseline == result.task.baseline

        if (old := earlier.samples.problem.rule) and (new := result.samples.problem.rule):
            same &= old.acts_alike(storable_rule(new))
    except CertimdpError:
        same = False
    if same and _covers(result.samples, earlier.samples):
        if not (report := folder / REPORT).exists() or _shown(earlier) == _shown(result):
            return
        if not np.array_equal(earlier.samples.counts, result.samples.counts):
            report.unlink()
            _log.warning("Removed %s, which showed fewer samples.", report)
            return
    _set_aside(folder, present, "earlier")


def _set_aside(folder: Path, present: list[Path], name: str) -> None:
    aside = next(path for i in count(1) if not (path := folder / f"{name}-{i}").exists())
    aside.mkdir()
    present += [folder / CAPTION] * (folder / CAPTION).exists()
    for path in present:
        path.rename(aside / path.name)
    _log.warning("Moved the earlier %s to %s.", ", ".join(path.name for path in present), aside)


def _has_baseline(folder: Path, result: Result) -> bool:
    """Whether this result or the folder's has one. If not, a baseline.csv there is the user's."""
    if result.task.baseline is not None:
        return True
    try:
        return bool(json.loads((folder / CLAIMS).read_bytes())["improvement"])
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _shown(result: Result) -> tuple[Any, ...]:
    """What a report shows, beside the counts."""
    policy = result.certificate.strategy(result.samples.space.offsets)
    return _claims(result), policy, result.assumptions


def _covers(later: Samples, earlier: Samples) -> bool:
    """Whether every outcome was seen at least as often in `later`."""
    debts = replace(earlier.tally, counts=-earlier.tally.counts)
    with np.errstate(all="ignore"):  # Only the counts of the difference mean anything.
        return bool((later.add(debts).tally.counts >= 0).all())
