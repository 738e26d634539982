"""A result in a notebook cell. It needs no extra, and takes its colours from the notebook."""

from html import escape
from itertools import islice
from typing import TYPE_CHECKING

from certimdp.report import improvement, wording
from certimdp.report.numbers import counted
from certimdp.report.terminal import shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result

STATES_SHOWN = 12


def fragment(result: "Result") -> str:
    """The guarantee, its assumptions and the first rows of the policy, as HTML."""
    heading = ". ".join(filter(None, [improvement.headline(result), wording.verdict(result)]))
    sentences = [improvement.sentence(result), wording.guarantee(result), wording.worth(result)]
    sentences += [f"From {wording.effort(result)}.", wording.method_claim(result)]
    sentences += ["" if result.certified else result.message, wording.remark(result)]
    header = "state", "action", *wording.columns(result)
    rows = [_each("th", *header)]
    for state, action, *bounds in islice(wording.rows(result), STATES_SHOWN):
        rows.append(_each("td", shortened(state, 80), shortened(action, 80), *bounds))
    if (hidden := len(result.policy) - STATES_SHOWN) > 0:
        more = f"and {counted(hidden, 'more state')}: see to_frame()"
        rows.append(f'<td colspan="{len(header)}">{more}</td>')
    # The classes keep MathJax from typesetting a label with dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"{_each('h4', heading)}{_each('p', ' '.join(filter(None, sentences)))}"
        f"<p>This assumes:</p><ul>{_each('li', *result.assumptions)}</ul>"
        f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table></div>"
    )


def _each(tag: str, *texts: str) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
