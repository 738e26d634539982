"""Which further data would narrow a bound."""

import re

from certimdp.samples.samples import Samples

MANY_ROWS, MANY_SHARE = 10, 0.1
# Folders record the rows that a log lost only in a note.
_LEFT_OUT = re.compile(
    r"Rows with no next state were left out: ([\d,]+) .*?\.(?: So were ([\d,]+))?"
)


def more_data(samples: Samples) -> str:
    """The first advice of a result that was not certified."""
    if samples.problem.rule:
        return "For a smaller bound, add more history."
    notes = filter(None, map(_LEFT_OUT.match, samples.problem.notes))
    lost = sum(int(count.replace(",", "")) for note in notes for count in note.groups("0"))
    if lost < max(MANY_ROWS, MANY_SHARE * (rows := lost + samples.calls)):
        return "For a smaller bound, add samples at the pairs suggested next."
    return (
        "For a smaller bound, log each episode's last state, as a next_state or in a last row with "
        f"no action. For want of it, {lost / rows:.0%} of the log's rows were left out."
    )
