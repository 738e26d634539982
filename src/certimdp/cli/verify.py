"""`certimdp verify`."""

from certimdp.cli.options import Folder, Json
from certimdp.cli.output import say, show_json
from certimdp.model.errors import CertimdpError

_GIVEN = (
    "certified", "loss_bound", "epsilon", "precision", "delta", "criterion", "start", "calls",
    "assumptions", "value_bounds", "start_bounds", "values", "improvement",
)  # fmt: skip


def verify(folder: Folder, as_json: Json = False) -> None:
    """Recompute a saved result's bound from its counts, with no solver.

    Exits with 0 if the counts support the policy, the bound and the value intervals, and with 2
    if they do not.
    """
    from certimdp.report.summary import claim
    from certimdp.storage import loading

    try:
        result = loading.verify(folder)
    except CertimdpError as error:
        if as_json:
            show_json({"verified": False, "message": str(error)})
        raise CertimdpError(f"Not verified. {error}") from None
    if as_json:
        best = None if result.certificate.best_bounds is None else result.best_bounds
        given = {name: getattr(result, name) for name in _GIVEN}
        show_json({"verified": True, **given, "best_bounds": best})
    else:
        also = ", and its improvement on the baseline" * (result.improvement is not None)
        verdict = f"Verified: the counts support the policy's bound and value intervals{also}."
        say(verdict, claim(result, verified=True))
