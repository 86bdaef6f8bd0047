"""Converts operator phrases to tokens: "sum over i of", "for each", "such that", "40% of"."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile

from pytest_optfidelity.frontends.math.lexer.notation import OPERATOR_WORDS, RESERVED_WORDS, SCALE_WORDS
from pytest_optfidelity.frontends.math.lexer.tokens import (
    OPERAND_END_KINDS,
    OPERAND_START_KINDS,
    PROSE_KINDS,
    WIDE_GAP,
    Token,
    TokenKind,
    TokenScript,
    get_token,
)

MAX_QUANTIFIER_TOKEN_COUNT = 40
MAX_LIMIT_PHRASE_WORD_COUNT = 6
_LIMIT_PHRASE = re.compile(
    r"(?P<upper>(?:(?:must|should|may|can|does) not|cannot) exceed|(?:is|(?:must|should) be) (?:at most|no more than))"
    r"|(?:is|(?:must|should) be) (?:at least|no less than)"
)
_CLAUSE_END_KINDS = OPERAND_END_KINDS | {TokenKind.BAR, TokenKind.SEPARATOR}
_DEFINITION_PHRASE = re.compile(r"(?:defined|taken|understood|interpreted) (?:as|to be)|(?:set|fixed) to|given by")
# Before one of these nouns, a relation is an adjective: "the two <= constraints".
_RELATION_NOUNS = frozenset(["constraint", "constraints", "inequality", "inequalities", "sign", "rows", "form"])
_QUANTIFIER_RELATIONS = ("in", "=", "from", "to", "...", "!=", "<")


def attach_prose_quantifiers(tokens: list[Token]) -> list[Token]:
    """Move each prose quantifier of a sum in `tokens`, such as "over all items i in I", into the sum's subscript."""
    for index, token in enumerate(tokens):
        if token.kind is not TokenKind.AGGREGATE or token.scripts or token.text != "sum":
            continue
        start = index + 1
        if get_token(tokens, start).text == "of":
            del tokens[start]
        is_prefix = get_token(tokens, start).text in ("over", "for", "from")
        if not is_prefix and get_token(tokens, start + 1).text not in ("in", "="):
            body_ends = (
                end
                for end in range(start, len(tokens))
                if tokens[end].kind in (TokenKind.WORD, TokenKind.RELATION, TokenKind.SEPARATOR)
            )
            start = next(body_ends, len(tokens))
            if get_token(tokens, start).text != "over":
                continue
        quantifier, end = _read_filtered_quantifier(tokens, start) or _read_simple_quantifier(tokens, start)
        if quantifier:
            token.scripts = (TokenScript("_", tuple(quantifier)),)
            del tokens[start : end + (get_token(tokens, end).text in ("of", ":"))]
    return tokens


def _read_filtered_quantifier(tokens: Sequence[Token], start: int) -> tuple[list[Token], int] | None:
    """Parse a prose quantifier with a tuple or a condition at `start`. Return its tokens and end index, or None.

    An example is "over j with (i, j) in A of", which ends at `of`.
    """
    phrase = list(takewhile(lambda token: token.text != "of", tokens[start : start + MAX_QUANTIFIER_TOKEN_COUNT]))
    end = start + len(phrase)
    if get_token(tokens, start).text != "over" or get_token(tokens, end).text != "of":
        return None
    quantifier = [
        token.convert_to(TokenKind.SEPARATOR, ":") if token.text in ("with", "where", "such", "s.t.") else token
        for token in dropwhile(lambda token: token.kind is TokenKind.WORD, phrase)
        if token.text != "that"
    ]
    is_formula = all(
        token.kind not in (TokenKind.WORD, TokenKind.AGGREGATE) or token.text in ("in", "and") for token in quantifier
    )
    return (quantifier, end) if is_formula and any(token.text in ("(", ":") for token in quantifier[:-1]) else None


def _read_simple_quantifier(tokens: Sequence[Token], index: int) -> tuple[list[Token], int]:
    """Parse a prose list of indices and their ranges at `index`. Return its tokens and the index after them."""
    quantifier: list[Token] = []
    end = index
    while True:
        while get_token(tokens, index).kind is TokenKind.WORD and tokens[index].text != "of":
            index += 1
        if get_token(tokens, index).kind is not TokenKind.NAME or tokens[index].scripts:
            return quantifier[:-1], end
        end = index + 1
        while get_token(tokens, end).text in _QUANTIFIER_RELATIONS and end + 1 < len(tokens):
            end += 2
        quantifier += [
            token.convert_to(TokenKind.RELATION, "=") if token.text == "from" else token for token in tokens[index:end]
        ]
        quantifier.append(tokens[index].convert_to(TokenKind.SEPARATOR, ","))
        if get_token(tokens, end).text not in (",", "and"):
            return quantifier[:-1], end
        index = end + 1


def convert_operator_phrases(tokens: list[Token]) -> list[Token]:
    """Convert the words that connect two parts of a formula to operator tokens."""
    output: list[Token] = []
    has_relation = TokenKind.RELATION in [token.kind for token in tokens]
    next_index = 0
    while next_index < len(tokens):
        token = tokens[next_index]
        next_index += 1
        is_for = token.kind in (TokenKind.WORD, TokenKind.SEPARATOR) and token.text.lower() in ("for", "forall", "over")
        if is_for and (end := _find_quantified_index(tokens, next_index)):
            nouns = [noun for noun in tokens[next_index:end] if noun.text not in RESERVED_WORDS]
            output += [token.convert_to(TokenKind.SEPARATOR, "for"), *nouns]
            next_index = end
            continue
        if (
            token.text == ">="
            and output
            and output[-1].text == "variables"
            and [later.text for later in tokens[next_index : next_index + 2]]
            in (["0"], ["0", "."], ["0", ","], ["0", "and"])
        ):
            token, next_index = token.convert_to(TokenKind.WORD, ">=0"), next_index + 1
        elif token.text == "x" and _is_possible_times_sign(tokens, next_index - 1):
            token = token.convert_to(TokenKind.UNKNOWN)  # a times sign or a variable
        elif token.text == "=>" and not has_relation and output and token.end - token.start == 2:
            token = token.convert_to(TokenKind.RELATION, ">=")
        elif (
            token.kind is TokenKind.RELATION
            and get_token(tokens, next_index).text.lower() in _RELATION_NOUNS
            and output
            and output[-1].kind is TokenKind.WORD
        ):
            token = token.convert_to(TokenKind.PUNCTUATION)
        elif token.kind is TokenKind.WORD and output and output[-1].kind is not TokenKind.WORD:
            converted = _convert_bound_phrase(tokens, next_index, output) or _convert_relation_phrase(
                tokens, next_index, output[-1]
            )
            token, next_index = converted or (_convert_operator_word(tokens, next_index, output), next_index)
        output.append(token)
    return output


def _is_possible_times_sign(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the plain-text `x` at `index` is spaced between a number and a name, as in `50 x y`."""
    token, following = tokens[index], get_token(tokens, index + 1)
    return (
        not (token.is_math or token.scripts)
        and get_token(tokens, index - 1).kind is TokenKind.NUMBER
        and following.kind is TokenKind.NAME
        and token.gap == following.gap == 1
    )


def _find_quantified_index(tokens: Sequence[Token], start: int) -> int:
    """Return the position of the quantified index that follows the nouns at `tokens[start]`, or 0 if there is none."""
    is_universal = get_token(tokens, start).text.lower() in ("all", "each", "every", "any")
    max_noun_count = 5 if is_universal or tokens[start - 1].kind is TokenKind.SEPARATOR else 1
    end = start
    while get_token(tokens, end).kind is TokenKind.WORD and end < start + max_noun_count:
        end += 1
    if any(token.text in ("some", "one", "no") for token in tokens[start:end]):
        return 0
    target = get_token(tokens, end)
    is_index = (target.kind is TokenKind.NAME and not target.scripts) or target.kind is TokenKind.OPEN
    return (
        end
        if is_index or (target.kind is TokenKind.NUMBER and get_token(tokens, end + 1).kind is TokenKind.RELATION)
        else 0
    )


def _convert_bound_phrase(
    tokens: Sequence[Token], next_index: int, output: Sequence[Token]
) -> tuple[Token, int] | None:
    """Return the relation token for a prose inequality that ends `tokens`, and the index of its bound, or None.

    An example is `4x + 3y must not exceed 240`.
    """
    end = len(tokens) - 1 - (tokens[-1].kind is TokenKind.PERIOD)
    if not 0 < end - next_index < MAX_LIMIT_PHRASE_WORD_COUNT or tokens[end].kind is not TokenKind.NUMBER:
        return None
    match = _LIMIT_PHRASE.fullmatch(" ".join(token.text for token in tokens[next_index - 1 : end]))
    subject = list(takewhile(lambda token: token.text != ":", reversed(output)))
    signs = [token for token in subject if token.kind in (TokenKind.PLUS, TokenKind.MINUS)]
    is_formula = all(token.kind not in (*PROSE_KINDS, TokenKind.RELATION, TokenKind.SEPARATOR) for token in subject)
    if match is None or not (is_formula and signs) or any(sign.end - sign.start > 1 for sign in signs):
        return None
    return tokens[next_index - 1].convert_to(TokenKind.RELATION, "<=" if match["upper"] else ">="), end


def _convert_relation_phrase(tokens: Sequence[Token], next_index: int, previous: Token) -> tuple[Token, int] | None:
    """Return the token for the phrase that starts just before `next_index`, and the index after the phrase."""
    token, following = tokens[next_index - 1], get_token(tokens, next_index)
    word = token.text.lower()
    if word == "such" and following.text == "that" and previous.kind in _CLAUSE_END_KINDS:
        return token.convert_to(TokenKind.SEPARATOR, "where"), next_index + 1
    if word == "not" and following.text == "in" and previous.kind in _CLAUSE_END_KINDS:
        return token.convert_to(TokenKind.RELATION, "notin"), next_index + 1
    if word == "of" and previous.kind is following.kind is TokenKind.NAME:
        nouns = [noun.text.lower() for noun in tokens[max(next_index - 8, 0) : next_index - 2]]
        if nouns and nouns[-1] in ("subset", "subsets"):
            return token.convert_to(TokenKind.RELATION, "subset" if "proper" in nouns else "subseteq"), next_index
    if word == "is" and previous.scripts:
        phrase = _DEFINITION_PHRASE.match(" ".join(part.text for part in tokens[next_index : next_index + 3]))
        if phrase and get_token(tokens, end := next_index + len(phrase[0].split())).kind in OPERAND_START_KINDS:
            return token.convert_to(TokenKind.RELATION, "="), end
    if (
        word == "from"
        and previous.kind is TokenKind.NAME
        and not previous.scripts
        and following.kind is TokenKind.NUMBER
    ):
        return token.convert_to(TokenKind.RELATION, "="), next_index
    return None


def _convert_operator_word(tokens: Sequence[Token], next_index: int, output: list[Token]) -> Token:
    """Return the token for the word just before `next_index`. It may replace the last token of `output`."""
    token, previous, following = tokens[next_index - 1], output[-1], get_token(tokens, next_index)
    word = token.text.lower()
    if word in SCALE_WORDS and previous.kind is TokenKind.NUMBER:
        return output.pop().convert_to(TokenKind.NUMBER, repr(float(previous.text) * SCALE_WORDS[word]))
    if word == "percent" and previous.kind is TokenKind.NUMBER:
        return token.convert_to(TokenKind.PERCENT, "%")
    if (
        word == "of"
        and previous.kind in (TokenKind.PERCENT, TokenKind.NUMBER, TokenKind.CLOSE)
        and following.kind in OPERAND_START_KINDS
    ):
        return token.convert_to(TokenKind.TIMES, "*") if _ends_with_fraction(output) else token
    if (
        word in OPERATOR_WORDS
        and previous.kind in _CLAUSE_END_KINDS
        and following.kind in (*OPERAND_START_KINDS, TokenKind.BAR)
    ):
        if word in ("then", "or") and previous.text == ",":
            output.pop()
        is_range = get_token(output, len(output) - 2).text in ("=", "in") and previous.kind is TokenKind.NUMBER
        if OPERATOR_WORDS[word][0] is not TokenKind.RANGE or is_range:
            return replace(token.convert_to(*OPERATOR_WORDS[word]), gap=WIDE_GAP if word == "or" else token.gap)
    return token


def _ends_with_fraction(tokens: Sequence[Token]) -> bool:
    """Return whether `tokens` end with a percentage, a fraction or a decimal below 1."""
    last, kinds = tokens[-1], [token.kind for token in tokens[-7:]]
    return (
        last.kind is TokenKind.PERCENT
        or last.text.startswith("0.")
        or kinds[-2:-1] == [TokenKind.DIVIDE]
        or kinds[0] is TokenKind.FRACTION
    )
