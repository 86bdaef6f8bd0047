"""Classifies the words of a line as symbols, operators or prose."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby

from pytest_optfidelity.frontends.math.lexer.notation import (
    AGGREGATE_WORDS,
    FUNCTION_WORDS,
    NUMBER_SET_WORDS,
    RESERVED_WORDS,
    SENSE_WORD,
)
from pytest_optfidelity.frontends.math.lexer.tokens import (
    NULL_TOKEN,
    OPERAND_END_KINDS,
    OPERAND_START_KINDS,
    OPERATOR_KINDS,
    Token,
    TokenKind,
    TokenScript,
    get_token,
)
from pytest_optfidelity.frontends.math.parser.nodes import NumberSet
from pytest_optfidelity.frontends.math.parser.phrases import attach_prose_quantifiers, convert_operator_phrases
from pytest_optfidelity.frontends.math.parser.words import (
    ParameterArities,
    is_content_word,
    is_function_name,
    is_hyphen,
    is_word,
)

_CONTEXT_DEPENDENT_KINDS = frozenset([TokenKind.MINUS, TokenKind.DIVIDE, TokenKind.TIMES, TokenKind.DECLARED_NAME])
# After a number in math mode, one of these letters outside math mode is a unit.
_UNIT_LETTERS = frozenset("tghmsLl")
_LONG_NAME_PART = re.compile(r"(?:[A-Za-z][a-z]{2,}_?)+")
_NUMBER_SET_PHRASE = re.compile(r"(?:the )?(?:(non ?-? ?negative|positive) )?([a-z]+?)s?(?: numbers)?")


def classify_tokens(line: Sequence[Token], symbol_words: Collection[str], arities: ParameterArities) -> list[Token]:
    """Return the tokens of `line`, with kind WORD left on prose only."""
    tokens = [
        _convert_keyword(token) if token.kind is TokenKind.NAME and len(token.text) > 1 else token for token in line
    ]
    tokens = _merge_long_names(convert_list_members(_merge_number_sets(tokens)), arities)
    classified = [
        _classify_token(tokens, index, symbol_words, arities) if _needs_context(token, symbol_words, arities) else token
        for index, token in enumerate(tokens)
    ]
    return convert_operator_phrases(
        attach_prose_quantifiers([token for token in classified if token is not NULL_TOKEN])
    )


def _needs_context(token: Token, symbol_words: Collection[str], arities: ParameterArities) -> bool:
    if token.kind is not TokenKind.WORD:
        return token.kind in _CONTEXT_DEPENDENT_KINDS
    is_prose = is_content_word(token) or (token.text in RESERVED_WORDS and not token.scripts)
    return not is_prose or token.text in symbol_words or token.text.lower() in arities


def _convert_keyword(token: Token) -> Token:
    is_reserved = token.text.lower() in RESERVED_WORDS
    is_keyword = not token.scripts if is_reserved else is_function_name(token.text)
    return token.convert_to(TokenKind.WORD) if is_keyword else token


def _merge_number_sets(tokens: list[Token]) -> list[Token]:
    """Merge each number set that follows `in` in `tokens`, such as `Z+` or `non-negative integers`, into one token."""
    for index, token in enumerate(tokens):
        if token.text != "in" or index + 1 == len(tokens):
            continue
        first = tokens[index + 1]
        for length in 5, 4, 3, 2, 1:
            phrase = tokens[index + 1 : index + 1 + length]
            modifier = _get_number_set(phrase, get_token(tokens, index + 1 + length), token.kind is TokenKind.RELATION)
            if len(phrase) == length and modifier:
                scripts = (*phrase[-1].scripts, TokenScript("_", (Token(TokenKind.WORD, modifier.modifier),)))
                merged = Token(
                    TokenKind.NUMBER_SET, modifier.letter, first.start, phrase[-1].end, 1, first.is_math, scripts
                )
                tokens[index + 1 : index + 1 + length] = [merged]
                break
    return tokens


def _get_number_set(phrase: Sequence[Token], following: Token, allows_words: bool) -> NumberSet | None:
    if phrase[0].kind is TokenKind.NUMBER_SET or phrase[0].text in ("Z", "R", "N"):
        modifier = "".join(token.text for token in phrase[1:])
        is_complete = modifier in ("+", ">=0", ">0", "++") and following.kind not in (TokenKind.NUMBER, TokenKind.NAME)
        return NumberSet(phrase[0].text, modifier) if is_complete else None
    match = _NUMBER_SET_PHRASE.fullmatch(" ".join(token.text for token in phrase).lower()) if allows_words else None
    if match is None or match[2] not in NUMBER_SET_WORDS:
        return None
    return NumberSet(NUMBER_SET_WORDS[match[2]], "++" if match[1] == "positive" else "+" if match[1] else "")


def convert_list_members(tokens: list[Token]) -> list[Token]:
    """Merge each multi-word member of a set literal in `tokens` into one name, and insert commas into `[1 1 0]`."""
    for start, opening in enumerate(tokens):
        if opening.kind is not TokenKind.OPEN or get_token(tokens, start - 1).text not in ("=", "in", "minus"):
            continue
        end = next((index for index in range(start + 1, len(tokens)) if tokens[index].depth_change), start)
        content = tokens[start + 1 : end]
        items = [list(item) for is_comma, item in groupby(content, lambda token: token.text == ",") if not is_comma]
        is_text = all(
            token.kind in (TokenKind.WORD, TokenKind.NAME, TokenKind.NUMBER)
            and token.text not in ("for", "in")
            and not token.scripts
            for item in items
            for token in item
        )
        if opening.text == "[" and len(items) == 1 and all(token.kind is TokenKind.NUMBER for token in content):
            members = content
        elif opening.text == "{" and is_text and (len(items) > 1 or tokens[start - 1].text == "minus"):
            members = [
                item[0]
                if item[0].kind is TokenKind.NUMBER
                else item[0].convert_to(TokenKind.NAME, "".join(part.text for part in item))
                for item in items
            ]
        else:
            continue
        comma = opening.convert_to(TokenKind.SEPARATOR, ",")
        tokens[start + 1 : end] = [token for member in members for token in (member, comma)][:-1]
    return tokens


def _merge_long_names(tokens: list[Token], arities: ParameterArities) -> list[Token]:
    """Merge adjacent words of `tokens` into one name if they are in math mode or spell a parameter in `arities`."""
    output: list[Token] = []
    for index, token in enumerate(tokens):
        last = output[-1] if output else NULL_TOKEN
        is_pair = last.kind is token.kind and (
            token.kind is TokenKind.NAME or (token.kind is TokenKind.WORD and bool(arities))
        )
        if is_pair and not last.scripts and token.gap == 1:
            name = f"{last.text}_{token.text}"
            previous, following = get_token(output, len(output) - 2), get_token(tokens, index + 1)
            follows_operator = previous.kind in OPERATOR_KINDS and previous.text not in ("=", "-", "–")
            is_parameter = name.lower() in arities and (
                follows_operator or following.kind in OPERATOR_KINDS or token.scripts
            )
            is_math_name = token.is_math and last.text not in arities and token.text not in arities
            if (is_parameter or is_math_name) and all(_LONG_NAME_PART.fullmatch(part.text) for part in (last, token)):
                output[-1] = Token(TokenKind.NAME, name, last.start, token.end, last.gap, last.is_math, token.scripts)
                continue
        output.append(token)
    return output


def _classify_token(
    tokens: Sequence[Token], index: int, symbol_words: Collection[str], arities: ParameterArities
) -> Token:
    previous, token, following = get_token(tokens, index - 1), tokens[index], get_token(tokens, index + 1)
    if token.kind is TokenKind.WORD:
        return _classify_word(tokens, index, symbol_words, arities)
    if token.kind is TokenKind.DECLARED_NAME:
        return token.convert_to(TokenKind.NAME)
    if token.is_math and token.kind is not TokenKind.DIVIDE:
        return token

    def is_symbol(word: Token) -> bool:
        return not is_word(word) or word.text in symbol_words or word.text.lower() in arities

    if is_hyphen(tokens, index) and not (is_symbol(previous) and is_symbol(following) and not token.gap):
        return token.convert_to(TokenKind.PUNCTUATION)
    if token.kind is TokenKind.MINUS and _is_dash(tokens, index, is_symbol(following)):
        return token.convert_to(TokenKind.DASH, "—")
    if token.text == "*" and _is_emphasis(previous, token, following):
        return NULL_TOKEN
    return token


def _is_dash(tokens: Sequence[Token], index: int, precedes_symbol: bool) -> bool:
    """Return whether the spaced minus sign at `index`, outside math mode, introduces a description or ends a label."""
    previous, token, following, second, third = (get_token(tokens, index + step) for step in range(-1, 4))
    if not (token.gap and following.gap):
        return False
    is_en_dash = token.text == "–"
    if (previous.is_math and (not following.is_math or is_en_dash)) or (following.is_math and is_word(previous)):
        return True
    preceding_tokens = tokens[max(index - 200, 0) : index]
    if following.kind is TokenKind.NUMBER and second.text == "if":
        return not any(earlier.text == "=" for earlier in preceding_tokens)
    if (
        not is_word(following)
        or (precedes_symbol and not is_word(second))
        or (second.kind is TokenKind.OPEN and not second.gap)
    ):
        return False
    starts_sentence = (is_word(second) and is_word(third)) or following.text.istitle()
    return is_en_dash or starts_sentence or not any(earlier.kind is TokenKind.RELATION for earlier in preceding_tokens)


def _is_emphasis(previous: Token, asterisk: Token, following: Token) -> bool:
    precedes_factor = following.kind in (
        *OPERAND_START_KINDS,
        TokenKind.WORD,
        TokenKind.DECLARED_NAME,
        TokenKind.BAR,
        TokenKind.MINUS,
    )
    follows_operand = previous.kind in OPERAND_END_KINDS or previous.kind is TokenKind.DECLARED_NAME
    is_opening = (asterisk.gap or not previous.kind) and not following.gap and not follows_operand
    is_closing = (
        not asterisk.gap
        and (following.gap or not precedes_factor)
        and not (previous.kind is TokenKind.WORD and len(previous.text) == 1 and following.kind is TokenKind.RELATION)
    )
    return bool(
        is_opening or (is_closing and (previous.kind in (TokenKind.PERIOD, TokenKind.SEPARATOR) or not precedes_factor))
    )


def _classify_word(
    tokens: Sequence[Token], index: int, symbol_words: Collection[str], arities: ParameterArities
) -> Token:
    token, following = tokens[index], get_token(tokens, index + 1)
    lowercase = token.text.lower()
    if lowercase in AGGREGATE_WORDS:
        subscript = token.scripts[0].tokens if token.scripts else ()
        is_name = len(subscript) == 1 and (len(subscript[0].text) > 2 or len(token.scripts) > 1) and lowercase != "sum"
        if is_name or (token.scripts and following.kind not in (*OPERAND_START_KINDS, TokenKind.WORD, TokenKind.BAR)):
            return token.convert_to(TokenKind.NAME)
        if (
            token.scripts
            or following.kind is TokenKind.OPEN
            or (lowercase == "sum" and _is_sum_operator(tokens, index))
        ):
            return token.convert_to(TokenKind.AGGREGATE, AGGREGATE_WORDS[lowercase])
    if SENSE_WORD.match(token.text):
        return token
    if token.text in FUNCTION_WORDS and following.text == "(" and not following.gap:
        return token.convert_to(TokenKind.FUNCTION)
    return token.convert_to(TokenKind.NAME) if _is_symbol_occurrence(tokens, index, symbol_words, arities) else token


def _is_symbol_occurrence(
    tokens: Sequence[Token], index: int, symbol_words: Collection[str], arities: ParameterArities
) -> bool:
    previous, token, following = get_token(tokens, index - 1), tokens[index], get_token(tokens, index + 1)
    follows_hyphen = is_hyphen(tokens, index - 1)
    if (
        previous.kind is TokenKind.NUMBER
        and previous.is_math
        and token.gap
        and _ends_quantity(following)
        and token.text in _UNIT_LETTERS
        and not token.scripts
    ):
        return False
    if not is_word(token):
        return not follows_hyphen and not _is_article(previous, token, following, symbol_words)
    if token.text.lower() in RESERVED_WORDS or (token.text not in symbol_words and token.text.lower() not in arities):
        return False
    is_operand = previous.kind in OPERATOR_KINDS or following.kind in OPERATOR_KINDS
    if is_operand and not follows_hyphen and not is_hyphen(tokens, index + 1):
        return not _starts_description(tokens, index, arities)
    if (
        is_content_word(previous)
        or is_content_word(following)
        or previous.text.lower() in ("of", "the", "each", "all", "every")
    ):
        return False
    is_parenthesized = (previous.text, following.text) == ("(", ")") and previous.gap
    if is_parenthesized and get_token(tokens, index - 2).kind not in OPERATOR_KINDS:
        return False
    is_factor = previous.kind in (TokenKind.AGGREGATE, TokenKind.OPEN) or following.kind is TokenKind.OPEN
    return token.text in symbol_words or (is_factor and previous.kind is not TokenKind.NUMBER)


def _ends_quantity(following: Token) -> bool:
    return following.kind in (TokenKind.NONE, TokenKind.PERIOD, TokenKind.SEPARATOR, TokenKind.CLOSE) or (
        following.gap > 0 and following.kind in (TokenKind.OPEN, TokenKind.WORD)
    )


def _is_article(previous: Token, token: Token, following: Token, symbol_words: Collection[str]) -> bool:
    if token.text not in ("a", "A", "I") or token.scripts or token.is_math or not is_word(following):
        return False
    starts_text = previous.kind not in OPERATOR_KINDS or (
        previous.text in ("=", "-", "–") and following.text not in symbol_words
    )
    return starts_text and (is_content_word(following) or following.text in ("binary", "continuous"))


def _starts_description(tokens: Sequence[Token], index: int, arities: ParameterArities) -> bool:
    previous, token, following, second = (get_token(tokens, index + step) for step in range(-1, 3))
    is_connective = following.text in ("for", "and", "where", "if", "forall")
    if previous.text in ("=", "-", "–") and is_word(following) and not is_connective:
        return True
    # In `d_t = demand`, the name of an indexed parameter describes `d`.
    names_parameter = arities.get(token.text.lower(), 0) > 0 and following.kind not in (*OPERATOR_KINDS, TokenKind.OPEN)
    return previous.text == "=" and (names_parameter or (following.text == "(" and is_content_word(second)))


def _is_sum_operator(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the word "sum" at `index` is an operator, as in "sum over i of x_i", and not a noun."""
    operands = [token for token in tokens[index + 1 : index + 6] if token.text not in RESERVED_WORDS][:2]
    return any(
        token.scripts or token.kind in (TokenKind.RELATION, TokenKind.OPEN) or len(token.text) == 1
        for token in operands
    )
