"""A result in a notebook cell. It needs no extra, and takes its colours from the notebook."""

from html import escape
from itertools import islice
from typing import TYPE_CHECKING

from certimdp.report import wording
from certimdp.report.numbers import counted, interval
from certimdp.report.terminal import shortened

if TYPE_CHECKING:
    from certimdp.results.result import Result

STATES_SHOWN = 12


def fragment(result: "Result") -> str:
    """The guarantee, its assumptions and the first rows of the policy, as HTML."""
    sentences = [wording.guarantee(result), f"From {wording.effort(result)}."]
    sentences.append(wording.method_claim(result))
    if not result.certified:
        sentences.append(result.message)
    rows = [_each("th", "state", "action", wording.objective(result.criterion))]
    for state, action in islice(result.policy.items(), STATES_SHOWN):
        bounds = interval(*result.value_bounds[state])
        rows.append(_each("td", shortened(state, 80), shortened(action, 80), bounds))
    if (hidden := len(result.policy) - STATES_SHOWN) > 0:
        rows.append(f'<td colspan="3">and {counted(hidden, "more state")}: see to_frame()</td>')
    # The classes keep MathJax from typesetting a label with dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"{_each('h4', wording.verdict(result))}{_each('p', ' '.join(sentences))}"
        f"<p>This assumes:</p><ul>{_each('li', *result.assumptions)}</ul>"
        f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table></div>"
    )


def _each(tag: str, *texts: str) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
