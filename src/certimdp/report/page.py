"""The report: one HTML page that needs no other file, no network and no script."""

import re
import warnings
from base64 import b64encode
from io import BytesIO
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from certimdp.model.arrays import Ints
from certimdp.report import decision, improvement, numbers, shocks, views, wording
from certimdp.report.figures import PANELS
from certimdp.report.met import shown_order
from certimdp.report.terminal import one_line, shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result

STATES_SHOWN = 1000
PAIRS_SHOWN = 10
_STYLE = {
    "axes.edgecolor": "#8a94a0",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "certimdp",
}


def page(result: "Result", verified: bool = False) -> str:
    """The whole page. `verified` says that the checker has just confirmed the result."""
    templates = Environment(
        loader=PackageLoader("certimdp.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"label": lambda label: shortened(label, 80), "commas": "{:,}".format}
    rivals = views.rivals(result)
    return templates.get_template("page.html").render(
        result=result,
        verified=verified,
        wording=wording,
        numbers=numbers,
        improvement=improvement,
        title=one_line(result.caption.title) or _title(result),
        source=one_line(result.caption.source),
        next_steps=_next_steps(result),
        time_needed=wording.time_needed(result),
        advice=decision.advice(result),
        figures=list(decision.figures(result)),
        changes=list(islice(improvement.changes(result), STATES_SHOWN)),
        mapped=views.grid_of(result) is not None,
        unvisited=int(views.unvisited(result).sum()),
        shocks=shocks,
        rule=result.samples.problem.rule,
        space=result.samples.space,
        pictures={name: _picture(result, name) for name in views.worth_drawing(result)},
        words=wording.words(result),
        states=_states(result, rivals),
        busiest=_busiest(result),
        n_doubts=len(rivals),
        doubts=[_doubt(result, pair) for pair in rivals[:PAIRS_SHOWN].tolist()],
        unseen=[] if result.samples.space.unlisted else result.unseen[:STATES_SHOWN],
        requests=list(islice(wording.requests(result).items(), PAIRS_SHOWN)),
    )


def _title(result: "Result") -> str:
    if result.task.baseline is not None:
        return "A policy against the baseline"
    return "A recommended policy" if result.task.policy is None else "A given policy, assessed"


def _next_steps(result: "Result") -> list[str]:
    """The message, with a paragraph for each declaration that it names. None if all is proved."""
    if result.certified or not (result.loss_bound or result.precision):
        return []
    return re.split(r"(?<=\.) (?=If |Declare )", result.message)


def _picture(result: "Result", panel: str) -> str:
    """A panel as the address of an SVG image, with its content in the address."""
    svg = BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser's fonts draw the text.
        figure = Figure(figsize=(5.2, 3.5), layout="constrained")
        PANELS[panel](figure.subplots(), result)
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def _states(result: "Result", rivals: Ints) -> list[dict[str, Any]]:
    calls = views.samples_by_state(result)
    shown = islice(wording.rows(result), STATES_SHOWN)
    order = shown_order(result.samples.space).tolist()
    doubted = set(result.samples.space.state_of[rivals].tolist())
    return [
        {
            "state": state,
            "action": action,
            "intervals": bounds,
            "calls": calls[number],
            "in_doubt": number in doubted,
        }
        for number, (state, action, *bounds) in zip(order, shown, strict=False)
    ]


def _busiest(result: "Result") -> list[dict[str, Any]]:
    counts, space = result.samples.counts, result.samples.space
    return [
        {
            "pair": space.labels(pair),
            "calls": int(counts[pair]),
            "percent": 100 * int(counts[pair]) / result.calls,
        }
        for pair in np.argsort(-counts, kind="stable")[:PAIRS_SHOWN].tolist()
        if counts[pair]
    ]


def _doubt(result: "Result", pair: int) -> dict[str, Any]:
    state, rival = result.samples.space.labels(pair)
    doubt = result.certificate.doubt[pair]
    return {
        "state": state,
        "action": wording.action(result.policy, int(result.samples.space.state_of[pair])),
        "rival": rival,
        "amount": numbers.at_most(doubt, 2) if np.isfinite(doubt) else "no limit",
        "calls": int(shocks.informing(result.samples)[pair]),
    }
