"""Reads numeric literals: digit grouping, decimal commas, mixed numbers and scientific notation."""

import re
import unicodedata

from pytest_optfidelity.frontends.math.lexer.notation import FRACTION_CHARACTERS
from pytest_optfidelity.frontends.math.lexer.state import LexerState
from pytest_optfidelity.frontends.math.lexer.tokens import INEQUALITY_RELATIONS, TokenKind, get_token

_GROUP_SEPARATOR = r"(?:,|\{,\}|(?:,|\{,\}) ?\\! ?|\\[,; ] ?|[ ~'’])"
NUMBER_PATTERN = (
    rf"[1-9][0-9]{{0,2}}(?:{_GROUP_SEPARATOR}[0-9]{{3}})+(?![0-9])(?:\.[0-9]+)?"
    r"|(?:[0-9]+(?:\.[0-9]+)?|(?<![\w.)])\.[0-9]+)(?:[eE][-+]?[0-9]+\b)?"
)
_MIXED_FRACTION = re.compile(r" ?\\[dt]?frac(?:\{(\d+)\}\{(\d+)\}|(\d)(\d))| (\d{1,2})/(\d{1,2})(?![\d.])")
_DECIMAL_COMMA = re.compile(r"(\{,\}|,)(\d+)(?!\d|,\d|,\s*(?:\\.?dots|\.\.|…))")
_SUFFIX_START = re.compile(rf" ?(?:[{FRACTION_CHARACTERS}\d]|\\[dt]?frac)|,|\{{,")
_SPACED_GROUP = re.compile(r", 000(?!\d)")


def handle_number(state: LexerState, text: str) -> None:
    if state.config.has_variable_e and (exponent := re.search(r"[eE]\d+$", text)):
        text = text[: exponent.start()]
    elif not text.isdigit() and (separator := re.search("[, ]", text)) and _is_list_of_numbers(state, text):
        text = text[: separator.start()]
    state.offset = state.lexeme_start + len(text)
    literal = text if text.isdigit() else re.sub(r"[^-+.\deE]", "", text)
    if literal.isdigit() and _SUFFIX_START.match(state.text, state.offset):
        literal = _read_integer_suffix(state, literal)
    state.emit_token(TokenKind.NUMBER, literal)


def handle_fraction_character(state: LexerState, text: str) -> None:
    state.emit_token(TokenKind.NUMBER, repr(unicodedata.numeric(text)))


def _read_integer_suffix(state: LexerState, digits: str) -> str:
    """Return the literal that `digits` forms with a following fraction or decimal comma, or `digits` itself."""
    while state.consume_pattern(_SPACED_GROUP):
        digits += "000"
    if character := state.consume_pattern(f" ?[{FRACTION_CHARACTERS}]"):
        return repr(float(digits) + unicodedata.numeric(character[-1]))
    if match := state.peek_pattern(_MIXED_FRACTION):
        numerator, denominator = (float(group) for group in match.groups() if group)
        if numerator < denominator:
            return _accept_literal(state, match, repr(float(digits) + numerator / denominator))
    if (match := state.peek_pattern(_DECIMAL_COMMA)) and _is_decimal_comma(state, match):
        return _accept_literal(state, match, f"{digits}.{match[2]}")
    return digits


def _accept_literal(state: LexerState, suffix: re.Match[str], literal: str) -> str:
    state.offset = suffix.end()
    state.record_assumption(f"`{state.text[state.lexeme_start : state.offset]}` is the number {float(literal):g}")
    return literal


def _is_decimal_comma(state: LexerState, match: re.Match[str]) -> bool:
    """Return whether the comma in `match` is a decimal separator: braced, or in a coefficient or an operand."""
    if match[1] != ",":
        return True
    previous = get_token(state.tokens, len(state.tokens) - 1)
    following = state.text[match.end() : match.end() + 12]
    if state.is_fragment or (previous.text == "," and not state.gap):
        return False
    if re.match(r"[A-Za-z]| ?(?:\*|·|\\cdot|\\times)| [A-Za-z](?![A-Za-z])", following):
        return previous.text not in INEQUALITY_RELATIONS or not re.search(r"[<>≤≥]|\\[lg]e", following[:8])
    is_operand = (
        previous.kind in (TokenKind.PLUS, TokenKind.MINUS, TokenKind.TIMES) or previous.text in INEQUALITY_RELATIONS
    )
    return is_operand and not re.match(r"\s*(?:\\?[]})]|[<>≤≥]|\\[lg]e)", following)


def _is_list_of_numbers(state: LexerState, text: str) -> bool:
    """Return whether the separators in `text` delimit items, as in `[60,100,120]`, and not groups of thousands."""
    before = state.text[max(state.lexeme_start - 2, 0) : state.lexeme_start]
    after = state.text[state.offset : state.offset + 2]
    if "{" in text or "\\" in text:
        return False
    if before == ",-":
        return True
    is_enclosed = before[-1:] in ("[", "{", "(") and after.lstrip("\\")[:1] in ("]", "}", ")")
    if "," not in text:
        return bool(before[-1:] == "[" or after[:1] == "]" or re.match(r" \d", after) or re.match(r"\d ", before))
    is_single_number = (before[-1:] == "(" and text.count(",") == 1) or text.endswith(",000")
    return bool(re.match(r",\d", after) or re.match(r"\d,", before) or (is_enclosed and not is_single_number))
