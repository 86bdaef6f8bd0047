"""Decides from spelling and from the adjacent operators which words an answer uses as symbols."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from pytest_optfidelity.frontends.math.lexer.notation import (
    AGGREGATE_WORDS,
    FUNCTION_WORDS,
    GREEK_NAMES,
    RESERVED_WORDS,
    SENSE_WORD,
)
from pytest_optfidelity.frontends.math.lexer.tokens import NULL_TOKEN, OPERATOR_KINDS, Token, TokenKind, get_token

_SYMBOL_SPELLING = re.compile(r".'*|\D{1,5}\d\w*|[A-Z]m(?:in|ax)")
# Each of these contexts also occurs in descriptions, such as `F = foods` and `p – price`.
_WEAK_CONTEXTS = frozenset(["defined", "after=", "after–", "before–", "after/", "before/", "factor", "coefficient"])
_DOMAIN_DESCRIPTION = re.compile(r"^\W+1 if\b|\b(?:binary|integer|continuous)\b|\{ 0 , 1 \}")
# Maps the lowercase name of each of the spec's parameters to its index count.
type ParameterArities = Mapping[str, int]


def is_word(token: Token) -> bool:
    """Return whether `token` is spelled as a word, and not as a symbol such as `x` or `x1`."""
    return token.kind is TokenKind.WORD and not token.scripts and _classify_spelling(token.text)[0]


def is_content_word(token: Token) -> bool:
    """Return whether `token` is a word that is neither reserved nor a function name."""
    return token.kind is TokenKind.WORD and not token.scripts and _classify_spelling(token.text)[1]


@lru_cache(maxsize=8192)
def _classify_spelling(text: str) -> tuple[bool, bool]:
    has_word_spelling = not _SYMBOL_SPELLING.fullmatch(text)
    return has_word_spelling, has_word_spelling and text.lower() not in RESERVED_WORDS and not is_function_name(text)


def is_function_name(text: str) -> bool:
    return text.lower() in AGGREGATE_WORDS or text in FUNCTION_WORDS or bool(SENSE_WORD.match(text))


def is_hyphen(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the minus sign or slash at `index` joins two words."""
    token = get_token(tokens, index)
    if token.kind not in (TokenKind.MINUS, TokenKind.DIVIDE):
        return False
    previous, following = get_token(tokens, index - 1), get_token(tokens, index + 1)
    if (
        token.kind is TokenKind.DIVIDE
        and is_word(previous)
        and is_word(following)
        and is_content_word(get_token(tokens, index + 2))
    ):
        return True  # "earliest / latest time"
    is_unspaced = not token.gap and not following.gap and not token.is_math
    joins_words = {previous.kind, following.kind} <= {TokenKind.WORD, TokenKind.NUMBER, TokenKind.NAME}
    return is_unspaced and joins_words and (is_word(previous) or is_word(following))


def find_symbol_words(lines: Iterable[Sequence[Token]], parameter_arities: ParameterArities) -> set[str]:
    """Return the words that occur as operands, such as `tables` in `3 tables + 2 chairs <= 40`."""
    contexts: defaultdict[str, set[str]] = defaultdict(set)
    for tokens in lines:
        if len(tokens) > 1 and tokens[1].text in (":", "=", "-", "–", ",") and is_content_word(tokens[0]):
            has_domain = _DOMAIN_DESCRIPTION.search(" ".join(token.text for token in tokens[1:12]).lower())
            contexts[tokens[0].text].update(["defined", "domain"] if has_domain else ["defined"])
        if any(token.kind is TokenKind.RELATION or (token.text[:3].lower() in ("max", "min")) for token in tokens):
            for index, token in enumerate(tokens):
                if token.kind is TokenKind.WORD and is_content_word(token):
                    contexts[token.text].update(_iter_operand_contexts(tokens, index))
    symbol_words = set()
    for word, word_contexts in contexts.items():
        # A word after a number is a unit, unless it is declared with a domain.
        word_contexts -= {"domain"} if "domain" in word_contexts else {"coefficient"}
        is_declared = "defined" in word_contexts or parameter_arities.get(word) == 0 or word in GREEK_NAMES
        if word_contexts - _WEAK_CONTEXTS or (is_declared and word_contexts - {"defined"}):
            symbol_words.add(word)
    return symbol_words


def _iter_operand_contexts(tokens: Sequence[Token], index: int) -> Iterator[str]:
    previous, following = get_token(tokens, index - 1), get_token(tokens, index + 1)
    if is_content_word(previous) or is_content_word(following):
        return
    if following.text == "of" or previous.text.lower() in (
        "of",
        "the",
        "per",
        "all",
        "decision",
        "continuous",
        "integer",
        "binary",
    ):
        return
    if is_hyphen(tokens, index - 1) or is_hyphen(tokens, index + 1):
        return
    if _is_leading_factor(tokens, index):
        yield "factor"
    if previous.kind is TokenKind.NUMBER:
        yield "coefficient"
        if following.kind is TokenKind.TIMES and get_token(tokens, index + 2).kind is TokenKind.NUMBER:
            return  # the unit in `2 lbs * 0.20`
        previous = get_token(tokens, index - 2)
        previous = NULL_TOKEN if previous.kind in (TokenKind.RELATION, TokenKind.TIMES, TokenKind.DIVIDE) else previous
    for neighbor, side in (previous, "after"), (following, "before"):
        if neighbor.kind in OPERATOR_KINDS:
            yield side + neighbor.text


def _is_leading_factor(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the word at `index` starts a formula, as `rate` does in `rate s_t + x_t = d_t`."""
    previous, following, second = (get_token(tokens, index + step) for step in (-1, 1, 2))
    precedes_term = following.kind is TokenKind.AGGREGATE or (
        following.kind in (TokenKind.WORD, TokenKind.NAME) and not is_word(following)
    )
    continues_formula = following.scripts or (second.kind in OPERATOR_KINDS and second.text != "=")
    if not (precedes_term and continues_formula and following.gap == 1) or following.is_math != tokens[index].is_math:
        return False
    is_first = (
        previous.kind is not TokenKind.WORD or previous.text in ("to", "s.t.") or bool(SENSE_WORD.match(previous.text))
    )
    is_repeated = any(token.text == tokens[index].text for token in tokens[index + 1 : index + 41])
    return is_first and not (following.kind is TokenKind.AGGREGATE and is_repeated)
