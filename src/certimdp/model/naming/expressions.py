"""Sets of states named by labels, such as `finished & !agree`. The text is parsed, never run."""

import re
from collections.abc import Callable

from certimdp.model.arrays import Bools
from certimdp.model.errors import CertimdpError

MAX_TOKENS = 200
_TOKEN = re.compile(r'"[^"]*"|[&|!()"]|[^\s&|!()"]+')
_WORDS = {"and": "&", "or": "|", "not": "!"}


def is_expression(text: str) -> bool:
    """Whether `text` holds an operator, a bracket or a quotation mark."""
    return any(token[0] in '&|!()"' for token in _tokens(text))


def expression_mask(text: str, mask_of: Callable[[str], Bools]) -> Bools:
    """The states that satisfy `text`, given those of each name. `!` binds most, and `|` least."""
    left = _tokens(text)[::-1]
    if len(left) > MAX_TOKENS:
        raise CertimdpError(f"A label expression may have at most {MAX_TOKENS} names and signs.")

    def take(sign: str) -> bool:
        return left[-1:] == [sign] and bool(left.pop())

    def expected(what: str) -> CertimdpError:
        return CertimdpError(
            f"In {text!r}, {what} should come {f'before {left[-1]!r}' if left else 'at the end'}. "
            "Join labels with &, | and !, as in 'finished & !agree'."
        )

    def either() -> Bools:
        mask = both()
        while take("|"):
            mask = mask | both()
        return mask

    def both() -> Bools:
        mask = single()
        while take("&"):
            mask = mask & single()
        return mask

    def single() -> Bools:
        if take("!"):
            return ~single()
        if take("("):
            mask = either()
            if not take(")"):
                raise expected("')'")
            return mask
        if not left or left[-1] in ("&", "|", ")", '"'):
            raise expected("a label")
        return mask_of(left.pop().strip('"'))

    mask = either()
    if left:
        raise expected("& or |")
    return mask


def _tokens(text: str) -> list[str]:
    return [_WORDS.get(token, token) for token in _TOKEN.findall(text)]
