"""Joins the lines of a formula that continues over several lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pytest_optfidelity.frontends.math.lexer.notation import SENSE_WORD, TOKENS_BY_SPELLING
from pytest_optfidelity.frontends.math.lexer.tokens import (
    DEPTH_CHANGES,
    INEQUALITY_RELATIONS,
    OPERAND_END_KINDS,
    OPERATOR_KINDS,
    LineMarker,
    Token,
    TokenKind,
    TokenLine,
)
from pytest_optfidelity.frontends.math.parser.words import is_word

# Only this many tokens at the start and the end of a line affect whether the next line continues it.
HEAD_TOKEN_COUNT, TAIL_TOKEN_COUNT = 20, 40
_SINGLE_LINE_MARKERS = (LineMarker.TABLE_ROW, LineMarker.HEADING)


def join_continuation_lines(lines: Iterable[TokenLine]) -> Iterator[TokenLine]:
    current: TokenLine | None = None
    depth = 0
    for line in lines:
        if not line.tokens and line.marker is not LineMarker.RULE:
            continue
        depth_change = sum([DEPTH_CHANGES[token.kind] for token in line.tokens if token.kind in DEPTH_CHANGES])
        if current is not None and current.tokens and line.tokens and _is_continuation(current, line, depth):
            depth += depth_change
            first = line.tokens[0]
            first.gap = 1
            if line.marker is LineMarker.BULLET:
                current.tokens.append(Token(*TOKENS_BY_SPELLING[line.marker_text], first.start, first.start, 1))
            current.tokens += line.tokens
            current.last_line_number = line.last_line_number
            continue
        if current is not None:
            yield current
        current, depth = line, depth_change
    if current is not None:
        yield current


def _is_continuation(current: TokenLine, line: TokenLine, depth: int) -> bool:
    if current.marker in _SINGLE_LINE_MARKERS or line.marker in _SINGLE_LINE_MARKERS:
        return False
    tokens = current.tokens
    if len(tokens) > HEAD_TOKEN_COUNT + TAIL_TOKEN_COUNT:
        tokens = tokens[:HEAD_TOKEN_COUNT] + tokens[-TAIL_TOKEN_COUNT:]
    last, first = tokens[-1], line.tokens[0]
    if line.marker is not LineMarker.NONE:
        return line.marker_text in ("-", "+") and _is_bullet_an_operator(replace(current, tokens=tokens), line)
    continues_math = (
        last.is_math and first.is_math and first.kind in (TokenKind.PLUS, TokenKind.MINUS, TokenKind.RELATION)
    )
    if line.first_line_number > current.last_line_number + 1 and not continues_math:
        return last.text == "=" and first.is_math
    starts_constraints = first.text.lower() in ("s.t.", "subject")
    needs_operand = (
        last.kind in (*OPERATOR_KINDS, TokenKind.AGGREGATE, TokenKind.OR, TokenKind.OPEN) and last.text != "*"
    )
    if needs_operand and not SENSE_WORD.match(last.text) and not starts_constraints:
        return True
    if depth > 0 and not _has_prose(line.tokens) and not starts_constraints:
        return True
    if last.kind not in OPERAND_END_KINDS and last.kind is not TokenKind.WORD:
        return False
    if first.kind in (TokenKind.PLUS, TokenKind.MINUS):
        starts_new_row = _has_inequality(line.tokens) and (_has_inequality(tokens) or _is_objective(tokens))
        is_second_equation = _has_relation(line.tokens) and _has_relation(tokens) and not _is_objective(tokens)
        return (
            not starts_new_row
            and not is_second_equation
            and (last.kind is not TokenKind.WORD or not _has_prose(tokens))
        )
    if first.kind in (TokenKind.RELATION, TokenKind.TIMES, TokenKind.OR):
        return first.text != "*"
    return first.text == "or" and not _has_prose(line.tokens) and len(line.tokens) > 1


def _is_bullet_an_operator(current: TokenLine, line: TokenLine) -> bool:
    """Return whether the bullet of `line` is a plus or minus operator that continues the formula of `current`."""
    if _has_prose(line.tokens) or any(token.is_math or token.text == ":" for token in line.tokens):
        return False
    is_nested = line.indent > current.indent or current.marker is LineMarker.NONE
    last = current.tokens[-1]
    ends_with_term = last.kind in OPERAND_END_KINDS or (last.kind is TokenKind.WORD and not is_word(last))
    is_incomplete = not (
        _has_relation(current.tokens)
        or _is_objective(current.tokens)
        or _has_prose(current.tokens)
        or current.starts_bold
    )
    return is_nested and ends_with_term and (is_incomplete or not _has_relation(line.tokens))


def _has_prose(tokens: Sequence[Token]) -> bool:
    is_long_word = [
        token.kind is TokenKind.WORD and len(token.text) > 3 and not token.scripts and token.text.isalpha()
        for token in tokens
    ]
    return tokens[-1].text == ":" or any(first and second for first, second in pairwise(is_long_word))


def _has_relation(tokens: Sequence[Token]) -> bool:
    return any(token.kind is TokenKind.RELATION for token in tokens)


def _has_inequality(tokens: Sequence[Token]) -> bool:
    return any(token.text in INEQUALITY_RELATIONS for token in tokens)


def _is_objective(tokens: Sequence[Token]) -> bool:
    return any(SENSE_WORD.match(token.text) for token in tokens[:3])
