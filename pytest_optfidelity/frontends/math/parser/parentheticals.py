"""Distinguishes the brackets of a parenthetical comment from the brackets of a formula."""

import math
import re
from collections.abc import Sequence

from pytest_optfidelity.frontends.math.lexer.notation import SENSE_WORD
from pytest_optfidelity.frontends.math.lexer.tokens import (
    NULL_TOKEN,
    OPERAND_END_KINDS,
    OPERAND_START_KINDS,
    OPERATOR_KINDS,
    PROSE_KINDS,
    WIDE_GAP,
    Token,
    TokenKind,
    get_token,
)

MAX_COMMENT_TOKEN_COUNT = 300
MAX_DEFINITION_DISTANCE = 20


def mark_parentheticals(tokens: list[Token]) -> list[Token]:
    """Convert the brackets of comments, equation numbers and quantifiers to punctuation.

    A comment between an operand and the next operator, as in `3x (chairs) + 2y`, is removed.
    """
    open_indices: list[int] = []
    for end, token in enumerate(tokens):
        if token.kind is TokenKind.OPEN:
            open_indices.append(end)
        elif token.kind is TokenKind.CLOSE and open_indices:
            start = open_indices.pop()
            if (
                tokens[start].text in "(["
                and end - start < MAX_COMMENT_TOKEN_COUNT
                and _is_parenthetical(tokens, start, end)
            ):
                _mark_parenthetical(tokens, start, end)
        elif token.text == ")" and not token.is_math and get_token(tokens, end - 1).kind is TokenKind.WORD:
            tokens[end] = token.convert_to(TokenKind.PUNCTUATION, "]")
    for start in open_indices:
        if not tokens[start].is_math and get_token(tokens, start + 1).kind is TokenKind.WORD and tokens[start].gap:
            tokens[start] = tokens[start].convert_to(TokenKind.PUNCTUATION, "(")
    return [token for token in tokens if token is not NULL_TOKEN]


def _mark_parenthetical(tokens: list[Token], start: int, end: int) -> None:
    following = get_token(tokens, end + 1)
    is_infix = get_token(tokens, start - 1).kind in OPERAND_END_KINDS and following.kind in OPERATOR_KINDS
    if is_infix and following.text != "–" and not any(token.kind is TokenKind.RELATION for token in tokens[start:end]):
        tokens[start : end + 1] = [NULL_TOKEN] * (end + 1 - start)
        return
    tokens[start], tokens[end] = (
        tokens[start].convert_to(TokenKind.PUNCTUATION, "("),
        tokens[end].convert_to(TokenKind.PUNCTUATION, ")"),
    )
    if end == start + 2 and (not start or (tokens[start + 1].is_math and not tokens[start + 1].scripts)):
        tokens[start + 1] = tokens[start + 1].convert_to(TokenKind.WORD)


def _is_parenthetical(tokens: Sequence[Token], start: int, end: int) -> bool:
    content, opening = tokens[start + 1 : end], tokens[start]
    previous, following = get_token(tokens, start - 1), get_token(tokens, end + 1)
    if (
        previous.kind
        in (*OPERATOR_KINDS, TokenKind.AGGREGATE, TokenKind.FUNCTION, TokenKind.OR, TokenKind.IMPLIES, TokenKind.OPEN)
        and previous.text != "="
    ):
        return False
    if previous.is_math and not opening.is_math and (opening.gap or previous.kind is not TokenKind.NUMBER):
        return True
    if any(token.kind in PROSE_KINDS for token in content):
        return not (_is_possible_factor(previous, opening, content) or _is_defined_factor(tokens, start, end))
    if previous.kind is TokenKind.NUMBER and opening.gap and _is_product_equal_to(content, previous):
        return True  # `240 (6 * 40)`
    if not content and opening.gap == WIDE_GAP:  # a currency sign as the unit
        return True
    if following.kind in (TokenKind.OR, TokenKind.IMPLIES) or previous.text == "=" or not content:
        return False
    if any(token.kind is TokenKind.RELATION or token.text == "for" for token in content):
        return following.kind not in OPERATOR_KINDS
    if opening.text == "[" and len(content) > 1:
        return False
    if opening.gap == WIDE_GAP and re.fullmatch(r"\d{1,2}[a-h]", "".join(token.text for token in content)):
        return following.kind in (*PROSE_KINDS, TokenKind.SEPARATOR, TokenKind.NONE)
    if len(content) > 1 or content[0].scripts:
        return (
            previous.kind is TokenKind.WORD
            and not following.is_math
            and following.kind in (TokenKind.NONE, TokenKind.SEPARATOR, TokenKind.PERIOD)
            and not SENSE_WORD.match(previous.text)
        )
    text = content[0].text
    is_equation_number = bool(re.fullmatch(r"[A-Z]?\d{1,2}[a-z]?", text))
    if not start or (previous.text in ("s.t.", "to", ":") and following.gap):
        # `(capacity)` can be a factor. It is a label if a wide gap follows, or if the formula repeats the name.
        is_name = (
            len(text) > 2
            and text.replace("_", "").isalpha()
            and following.kind in (*OPERAND_START_KINDS, TokenKind.WORD)
        )
        is_repeated = following.gap > 0 and any(token.text == text for token in tokens[end + 1 : end + 200])
        is_label = is_equation_number or (is_name and (following.gap == WIDE_GAP or is_repeated))
        return is_label and following.kind not in OPERATOR_KINDS
    ends_formula = following.kind in (*PROSE_KINDS, TokenKind.SEPARATOR, TokenKind.NONE)
    return ends_formula and (opening.gap == WIDE_GAP or (is_equation_number and opening.gap > 0))


def _is_possible_factor(previous: Token, opening: Token, content: Sequence[Token]) -> bool:
    """Return whether the bracketed prose `content` may multiply the operand `previous`, as in `0.3(x + y boxes)`."""
    if previous.kind not in OPERAND_END_KINDS or opening.gap == WIDE_GAP:
        return False
    name_count = sum(token.kind is TokenKind.NAME for token in content)
    has_arithmetic = any(token.kind in (TokenKind.PLUS, TokenKind.MINUS) for token in content)
    is_formula = has_arithmetic and not any(token.kind is TokenKind.RELATION for token in content)
    is_adjacent = not opening.gap and previous.kind is TokenKind.NUMBER and name_count > 0
    return is_adjacent or (
        is_formula and name_count >= sum(token.kind is TokenKind.WORD for token in content) - 1 and name_count > 1
    )


def _is_defined_factor(tokens: Sequence[Token], start: int, end: int) -> bool:
    """Return whether the words between `start` and `end` follow a number and are the left side of a later equation."""
    if get_token(tokens, start - 1).kind is not TokenKind.NUMBER:
        return False
    name = " ".join(token.text for token in tokens[start + 1 : end])
    return f" {name} = " in " ".join(token.text for token in tokens[end : end + MAX_DEFINITION_DISTANCE])


def _is_product_equal_to(content: Sequence[Token], number: Token) -> bool:
    """Return whether `content` is a product of two or more numbers that equals `number`."""
    factors, operators = content[::2], content[1::2]
    return (
        len(factors) == len(operators) + 1 > 1
        and all(token.kind is TokenKind.NUMBER for token in factors)
        and all(token.kind is TokenKind.TIMES for token in operators)
        and math.isclose(math.prod(float(token.text) for token in factors), float(number.text))
    )
