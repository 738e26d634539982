"""`certimdp report`."""

from pathlib import Path
from typing import Annotated

import typer

from certimdp.cli.options import Folder, Json
from certimdp.cli.output import say, show_json
from certimdp.model.errors import CertimdpError

Page = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Where to write it, if not DIR/report.html."),
]


def report(folder: Folder, out: Page = None, as_json: Json = False) -> None:
    """Verify a saved result, and write it up as one self-contained HTML page."""
    from certimdp.report.extras import needs_plots
    from certimdp.storage import saving

    with needs_plots():
        from certimdp.report.page import page

    try:
        result = saving.verify(folder)
    except CertimdpError as error:
        raise CertimdpError(f"No report, as the result is not verified. {error}") from None
    path = out or folder
    path = path / saving.REPORT if path.is_dir() else path
    path.write_text(page(result, verified=True), encoding="utf-8")
    if as_json:
        show_json({"report": path, "verified": True})
    else:
        say(f"Verified, and written to {path}")
