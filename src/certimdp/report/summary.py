"""A result as short plain text."""

from collections import defaultdict
from itertools import islice
from textwrap import fill
from typing import TYPE_CHECKING

from certimdp.report import improvement, shocks, wording
from certimdp.report.numbers import counted
from certimdp.report.terminal import one_line, table

if TYPE_CHECKING:
    from certimdp.results.result import Result

WIDTH = 88
PAIRS_SHOWN = 10
UNSEEN_SHOWN = 100


def summary(result: "Result") -> str:
    """The policy, the bound, what it assumes and, if it falls short, what to do next."""
    header = "state", "action", *wording.columns(result)
    parts = [
        _filled(wording.caveat(result)),
        table(header, wording.rows(result), len(result.policy)),
    ]
    parts += [_filled(wording.remark(result)), _changes(result), claim(result)]
    parts += [_filled(wording.method_claim(result))]
    if not result.certified:
        parts += [_filled(result.message), wording.time_needed(result)]
        parts += [_filled(wording.estimate(result))]
        parts += [_unseen(result), _sample_next(result)]
    return "\n\n".join(filter(None, parts))


def claim(result: "Result", verified: bool = False) -> str:
    """The bound and what it assumes. If `verified`, it leaves out what no checker can confirm."""
    return "\n".join(
        [
            *_against_baseline(result),
            f"{wording.verdict(result)}.",
            _filled(f"{wording.guarantee(result)} {wording.worth(result)}"),
            f"From {wording.size(result) if verified else wording.effort(result)}.",
            "",
            "This assumes:",
            *(_filled(line, "  - ") for line in result.assumptions),
        ]
    )


def _against_baseline(result: "Result") -> list[str]:
    if result.improvement is None:
        return []
    lines = f"{improvement.headline(result)}.", improvement.sentence(result)
    return [*map(_filled, filter(None, lines)), ""]


def _changes(result: "Result") -> str:
    if not (count := len(result.changes)):
        return ""
    rows = table(("state", "the baseline", "instead"), improvement.changes(result), count)
    return f"Act differently in {counted(count, 'state')}:\n{rows}"


def _filled(text: str, bullet: str = "") -> str:
    return fill(
        one_line(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _unseen(result: "Result") -> str:
    if result.samples.problem.rule:
        never = shocks.requests(result, dict.fromkeys(result.unseen[:UNSEEN_SHOWN], 0))
        return _filled(f"Never seen, and counted as unknown: {', '.join(never)}.") if never else ""
    if result.samples.space.unlisted:
        return ""
    states_of = defaultdict(list)
    for state, action in result.unseen[:UNSEEN_SHOWN]:
        states_of[action].append(str(state))
    lines = [
        _filled(f"action {action} in state{'s' * (len(states) > 1)} {', '.join(states)}", "  - ")
        for action, states in states_of.items()
    ]
    if (hidden := len(result.unseen) - UNSEEN_SHOWN) > 0:
        lines.append(f"  ... and {hidden:,} more (--json gives all)")
    title = f"{counted(len(result.unseen), 'pair')} never seen, and counted as unknown:"
    return "\n".join([title, *lines]) if lines else ""


def _sample_next(result: "Result") -> str:
    if not (requests := wording.requests(result)):
        return ""
    if result.samples.problem.rule:
        draws = islice(shocks.requests(result, requests).items(), PAIRS_SHOWN)
        return _filled(f"Draw next: {'; '.join(f'{n:,} more of {what}' for what, n in draws)}.")
    rows = ((*pair, f"{calls:,}") for pair, calls in requests.items())
    header = "state", "action", "more samples"
    return f"Sample these next:\n{table(header, rows, len(requests), PAIRS_SHOWN)}"
