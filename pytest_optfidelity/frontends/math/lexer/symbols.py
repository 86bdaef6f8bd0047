"""Handlers for operators, brackets and other symbols, whose meaning can depend on the adjacent token."""

import re
import unicodedata

from pytest_optfidelity.frontends.math.lexer.commands import (
    CASES_SCOPE,
    MATRIX_SCOPE,
    brace_fraction_arguments,
    handle_command,
)
from pytest_optfidelity.frontends.math.lexer.notation import (
    ACCENT_NAMES,
    AGGREGATE_WORDS,
    LAYOUT_COMMANDS,
    NON_INDEXABLE_NAMES,
    OPERATOR_WORDS,
    SPACE_COMMANDS,
    TOKENS_BY_SPELLING,
    WIDE_SPACE_COMMANDS,
)
from pytest_optfidelity.frontends.math.lexer.state import TRANSPARENT_GROUP, LexerState
from pytest_optfidelity.frontends.math.lexer.tokens import WIDE_GAP, Token, TokenKind, get_token

_INDEX_EXPRESSION = r"\s*(?:[a-z](?:\s?[-+−–]\s?\d)?|\d{1,2})\s*"
_PARENTHESIZED_INDICES = re.compile(rf"{_INDEX_EXPRESSION}(?:,{_INDEX_EXPRESSION})*\)")
_AMPL_SET_LIST = re.compile(r"[A-Za-z][\w ,.]*\}")
_LAYOUT_SYMBOLS = frozenset([*SPACE_COMMANDS, *WIDE_SPACE_COMMANDS, *LAYOUT_COMMANDS, "&", "{", "}", "%"])
_NAME_SUFFIXES = frozenset(
    ["[", "(", "{", "'", "′", "\\prime", "\\{", *(key for key in ACCENT_NAMES if key[0] != "\\")]
)
# The unmatched brace before a system of rows: `\left\{ \begin{aligned} ... \end{aligned} \right.`
_SYSTEM_BRACE = r"\\\{(?=\s*\\begin\{(?:array|aligned))"


def handle_symbol(state: LexerState, text: str) -> None:
    if text in ("'", "’") and not state.is_math and state.consume_pattern(r"s\b"):
        state.gap = 1
    elif text in _NAME_SUFFIXES and _attach_name_suffix(state, text):
        return
    elif text in ("\\", "\\ ") and _is_set_difference(state):
        state.emit_token(TokenKind.SET_OPERATOR, "minus")
    elif text == "~" and not state.is_math and state.consume_pattern(r"~(?=[^~\s][^~\n]{0,200}~~)"):
        state.emit_token(TokenKind.UNKNOWN, "~~")  # strikethrough
    elif text in _LAYOUT_SYMBOLS and _handle_layout(state, text):
        return
    elif token := TOKENS_BY_SPELLING.get(text):
        is_unknown = token[0] is TokenKind.PERIOD and _is_period_inside_formula(state, text)
        state.emit_token(*((TokenKind.UNKNOWN, text) if is_unknown else token))
        if token[0] is TokenKind.FRACTION:
            brace_fraction_arguments(state)
    elif text != "\\" and not handle_command(state, text):
        is_operator = text[0] in "\\§@" or state.is_math or unicodedata.category(text[0]) == "Sm"
        state.emit_token(TokenKind.UNKNOWN if is_operator else TokenKind.PUNCTUATION, text)


def _is_period_inside_formula(state: LexerState, text: str) -> bool:
    """Return whether the punctuation mark `text` is inside a formula and ends no sentence, as in `x! + y`."""
    previous = get_token(state.tokens, len(state.tokens) - 1)
    if text in "!?":
        return state.is_math or (previous.kind is TokenKind.WORD and len(previous.text) == 1)
    return state.is_math and bool(state.peek_pattern(r"[A-Za-z0-9(]"))


def _attach_name_suffix(state: LexerState, text: str) -> bool:
    """Attach indices, a prime or an accent to the adjacent name. Return False if `text` is none of these."""
    name = get_token(state.tokens, len(state.tokens) - 1)
    if state.gap or name.kind not in (TokenKind.NAME, TokenKind.WORD):
        return False
    if text == "[" and (content := _consume_from_bracket(state, "[]")) is not None:
        state.attach_script("[", content)
    elif text == "(" and _has_parenthesized_indices(state, name):
        state.attach_script("[", state.consume_pattern(r"[^)]*\)")[:-1])
    elif text == "{" and name.kind is TokenKind.WORD and _has_ampl_sets(state, name):
        _handle_ampl_sets(state, name)
    elif text in ("'", "′", "\\prime"):
        name.text += "'"
    elif text in ACCENT_NAMES:
        state.attach_script("^", ACCENT_NAMES[text])
    elif text == "\\{" and not state.is_math:  # `N\{1}` in plain text
        state.emit_token(TokenKind.SET_OPERATOR, "minus")
        state.emit_token(TokenKind.OPEN, "{")
    else:
        return False
    return True


def _handle_layout(state: LexerState, text: str) -> bool:
    """Process spacing, alignment, grouping and LaTeX comments. Return False if `text` is a token here."""
    if text in SPACE_COMMANDS or text in WIDE_SPACE_COMMANDS:
        is_wide = text in WIDE_SPACE_COMMANDS or state.consume_pattern(r" *\\[ ;](?: *\\[ ;])*")
        state.gap = max(state.gap, WIDE_GAP if is_wide else 1)
    elif text == "&":
        _handle_ampersand(state)
    elif text == "{" and state.is_math:
        if not state.consume_pattern(r" *\}"):
            state.emit_token(TokenKind.OPEN, "{")
            state.open_scope("}", True)
    elif text == "}" and state.innermost_terminator in ("}", TRANSPARENT_GROUP):
        if state.innermost_terminator == "}":
            state.emit_token(TokenKind.CLOSE, "}")
        state.scopes.pop()
    elif text == "%" and (not state.tokens or (state.is_math and state.gap)):
        return bool(state.consume_pattern(r" ?[A-Za-z][^\n$<>=≤≥\\]*(?=[\n$]|\Z)| *(?=\n)") or not state.tokens)
    elif text in LAYOUT_COMMANDS:
        state.consume_pattern(r"\." if text in ("\\left", "\\right") else "")
        is_after_relation = bool(state.tokens) and state.tokens[-1].text in ("=", "<=", ">=", "in")
        if text == "\\left" and not is_after_relation:
            state.consume_pattern(_SYSTEM_BRACE)
        state.gap = max(state.gap, text[1:2].isalpha())
    else:
        return False
    return True


def _has_parenthesized_indices(state: LexerState, name: Token) -> bool:
    """Return whether the parentheses after `name` are indices, as in `x(i, j)`, and not a factor, as in `M(y - 1)`."""
    indices = state.peek_pattern(_PARENTHESIZED_INDICES)
    if indices is None or name.text.lower() in NON_INDEXABLE_NAMES:
        return False
    is_product = bool(name.scripts) or name.text == state.text[state.offset]
    return not is_product or "," in indices[0] or indices[0][:-1].isalpha()


def _has_ampl_sets(state: LexerState, word: Token) -> bool:
    is_keyword = word.text.lower() in AGGREGATE_WORDS or word.text.lower() in OPERATOR_WORDS
    return not is_keyword and bool(state.peek_pattern(_AMPL_SET_LIST))


def _handle_ampl_sets(state: LexerState, name: Token) -> None:
    """Tokenize the braces after `name` as its index sets (`Flow{W, C}`) or as a quantifier (`Demand{c in C}:`)."""
    content = _consume_from_bracket(state, "{}") or ""
    if state.peek_pattern(r" *:"):
        state.insert_text(f" for {content}", is_math=False)
    else:
        name.kind = TokenKind.NAME


def _consume_from_bracket(state: LexerState, brackets: str) -> str | None:
    state.offset -= 1
    content = state.consume_argument(brackets)
    state.offset += content is None
    return content


def _is_set_difference(state: LexerState) -> bool:
    """Return whether the current backslash is a set difference operator (`N \\ {1}`) and not a LaTeX space."""
    follows_set = bool(state.tokens) and state.tokens[-1].text[:1].isupper()
    return follows_set and bool(state.peek_pattern(r" *\\\{" if state.is_math else r" *(?:\\?\{|[A-Z]\b)"))


def _handle_ampersand(state: LexerState) -> None:
    if state.innermost_terminator == MATRIX_SCOPE:
        state.emit_token(TokenKind.SEPARATOR, ",")
    elif state.innermost_terminator == CASES_SCOPE and state.peek_pattern(r"\s*[A-Za-z]+[_\[]"):
        state.emit_token(TokenKind.SEPARATOR, "if")  # the condition is on a variable or a parameter, not an index
    elif state.is_math:
        state.gap = WIDE_GAP
    else:
        state.emit_token(TokenKind.WORD, "and")
