"""Checks that a statement parses to its end, as `[label] formula [quantifier] [unit] [comment]`."""

import re

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.lexer.tokens import WIDE_GAP, Token, TokenKind
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseRun
from pytest_optfidelity.frontends.math.parser.nodes import Add, Aggregate, Multiply, Number, Symbol
from pytest_optfidelity.frontends.math.parser.sentences import Clause

MAX_UNIT_TOKEN_COUNT = 5
_COMMENT_MARKERS = frozenset(["(", ")", "]", "#", "—", "|", ",", ";", ":", "=", "=>", "->", "<=>"])
# Words that restrict a formula, directly after it or at the start of its comment.
_RESTRICTION = re.compile(
    r"[ ,;)(]*(?:except|excluding|unless|other than|for (?:some|at least|exactly|at most))\b|[ ,)]*respectively"
)
# Words that are arithmetic or a condition, and so cannot be part of a unit.
_NON_UNIT = re.compile(
    r"(?:times|multiplied|divided|less|fewer|more|squared|cubed|only|if|when|whenever"
    r"|cannot|(?:must|may) not|is (?:not allowed|forbidden)|provided|or (?!equivalent|simply|§|,|\()|of$)\b"
    r"|(?:[a-z]+ ){0,2}(?:plus|minus|unless|except|only (?:if|when)|for some|respectively"
    r"|(?:times|of) (?:the|that|as)\b(?! \w+$))\b"
)
# Restricts the indices of a quantifier.
_RELATIVE_CLAUSE = re.compile(r"(?:that(?! exists?$)|which|whose|with|where|without|not)\b")
# Continues the range of an index, as in "for i up to 3" and "for all i greater than 2".
_RANGE_CONTINUATION = re.compile(
    r"(?:until|up to|between|above|below|before|after|(?:greater|larger|less|smaller) than)"
    r" \d+(?: [,)].*)?(?: and \d+)?$|onwards?\b|and (?:later|above|beyond)\b"
)
_INCOMPLETE_END_KINDS = (
    TokenKind.PLUS,
    TokenKind.MINUS,
    TokenKind.TIMES,
    TokenKind.DIVIDE,
    TokenKind.OPEN,
    TokenKind.AGGREGATE,
    TokenKind.UNKNOWN,
)


def check_run_end(run: ClauseRun, has_prose_filter: bool, is_domain: bool) -> frozenset[str]:
    """Raise `UnreadableAnswer` if the formula continues after `run`. Return the names that follow its unit."""
    following_parts = run.sentence.parts[run.end : run.end + MAX_UNIT_TOKEN_COUNT + 1]
    if not following_parts:
        return frozenset()
    first = following_parts[0]
    starts_comment = isinstance(first, Token) and (first.gap == WIDE_GAP or is_domain)
    if not has_prose_filter and _RESTRICTION.match(run.following_text):
        raise _make_prose_suffix_error(run)
    if (
        _NON_UNIT.match(run.following_text)
        and not has_prose_filter
        and not is_domain
        and (not starts_comment or re.match("if|when|only", run.following_text))
    ):
        raise _make_prose_suffix_error(run)
    if (
        run.connectors[-1] == "for"
        and not has_prose_filter
        and not is_domain
        and _RELATIVE_CLAUSE.match(run.following_text)
    ):
        raise _make_prose_suffix_error(run)
    has_comment_marker = False
    for index, part in enumerate(following_parts):
        if isinstance(part, Token):
            has_comment_marker |= part.text in _COMMENT_MARKERS
            continue
        is_ratio = (
            run.following_text == ":"
            and run.clauses[-1].tokens[-1].kind is part.tokens[0].kind is TokenKind.NUMBER
            and len(part.tokens) == 1
        )
        if (is_ratio and not is_domain and run.end + index + 1 == len(run.sentence.parts)) or (
            _continues_formula(part) and not part.is_parenthetical and "|" not in run.following_text
        ):
            raise _make_prose_suffix_error(run)
        if (
            has_comment_marker
            or starts_comment
            or part.is_comparison
            or run.following_text.startswith(("for", "to ", "as ", "since", "because", "be ", "is ", "are "))
        ):
            break
        if not any(isinstance(word, Token) and word.kind is TokenKind.WORD for word in following_parts[:index]):
            raise UnreadableAnswer(f"expected an operator, found `{run.following_text}`")
        return frozenset(token.text for token in part.tokens if token.kind is TokenKind.NAME)
    return frozenset()


def check_quantifier_end(run: ClauseRun, last_clause: Clause) -> None:
    """Raise `UnreadableAnswer` if the rest of `run` continues the index range that ends with `last_clause`."""
    if run.clauses[-1] is last_clause and _RANGE_CONTINUATION.match(run.suffix_text):
        raise UnreadableAnswer(f"expected the index range in symbols, found `{run.suffix_text}` after the quantifier")
    limit = run.clauses[-1].node  # the `3` of `i in 1:3`
    if last_clause in run.clauses[-2:-1] and isinstance(limit, Number) and limit.value > 1 and not run.suffix_text:
        raise UnreadableAnswer(f"expected `,` or `...` before `{limit.value:g}` in the index range")


def _make_prose_suffix_error(run: ClauseRun) -> UnreadableAnswer:
    words = run.following_text or run.suffix_text
    return UnreadableAnswer(
        f"expected the complete statement in symbols, found the modifier `{words}` after the formula"
    )


def _continues_formula(clause: Clause) -> bool:
    return (
        clause.tokens[0].kind in (TokenKind.PLUS, TokenKind.MINUS, TokenKind.TIMES, TokenKind.DIVIDE)
        and len(clause.tokens) > 1
    )


def reject_formula_continuation(run: ClauseRun, previous_run: ClauseRun | None) -> None:
    """Raise `UnreadableAnswer` if `run` is the rest of a formula that starts in `previous_run` of the same block."""
    if previous_run is None or run.clauses[0].is_parenthetical or previous_run.clauses[-1].is_parenthetical:
        return
    previous, first = previous_run.clauses[-1], run.clauses[0]
    between = (
        run.preceding_text
        if previous_run.sentence is run.sentence
        else f"{previous_run.following_text} {run.preceding_text}".strip()
    )
    if previous.is_comparison or len(between.split()) > MAX_UNIT_TOKEN_COUNT or "|" in between:
        return
    is_cut = previous.tokens[-1].kind in _INCOMPLETE_END_KINDS and len(previous.tokens) > 1
    is_terms = isinstance(previous.node, Add | Multiply | Aggregate) and bool(previous.node.find_all(Symbol))
    has_label_end = bool(re.search(r"[:)—=>]|s\.t\.|subject to|such that|^for\b", between)) or (
        previous_run.sentence is not run.sentence and bool(between)
    )
    if is_terms and re.match(r"[—-] [a-z ]+$", between) and previous_run.sentence is run.sentence:
        has_label_end = False  # `4x - word 7y <= 8`
    is_adjacent = not re.search("[a-z]", between) and previous_run.sentence is run.sentence and previous_run.start == 0
    if (
        is_cut
        or first.tokens[0].kind in (TokenKind.PLUS, TokenKind.TIMES, TokenKind.DIVIDE)
        or (not has_label_end and (is_terms or is_adjacent))
    ):
        raise UnreadableAnswer(f"expected an operator, found `{between or '.'}`")
