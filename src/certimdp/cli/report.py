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
Title = Annotated[str | None, typer.Option("--title", metavar="TEXT", help="The page's heading.")]
Source = Annotated[
    str | None, typer.Option("--source", metavar="TEXT", help="Where the samples came from.")
]
Units = Annotated[
    str | None, typer.Option("--units", metavar="TEXT", help="Of a reward or cost, such as euros.")
]
Parts = Annotated[
    tuple[str, str] | None,
    typer.Option("--parts", metavar="X Y", help="The names of a state's two parts, for the map."),
]


def report(
    folder: Folder,
    title: Title = None,
    source: Source = None,
    units: Units = None,
    parts: Parts = None,
    out: Page = None,
    as_json: Json = False,
) -> None:
    """Verify a saved result, and write it up as one self-contained HTML page."""
    from certimdp.report.extras import needs_plots
    from certimdp.storage import loading
    from certimdp.storage.caption_file import write_caption

    with needs_plots():
        from certimdp.report.page import page

    try:
        saved = loading.verify(folder)
    except CertimdpError as error:
        raise CertimdpError(f"No report, as the result is not verified. {error}") from None
    result = saved.captioned(title=title, source=source, units=units, parts=parts)
    if out is None and result.caption != saved.caption:
        write_caption(folder, result.caption)
    path = out or folder
    path = path / loading.REPORT if path.is_dir() else path
    path.write_text(page(result, verified=True), encoding="utf-8")
    if as_json:
        show_json({"report": path, "verified": True})
    else:
        say(f"Verified, and written to {path}")
