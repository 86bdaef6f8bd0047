"""Handlers for LaTeX commands and environments."""

import re

from pytest_optfidelity.frontends.math.lexer.notation import (
    ACCENT_NAMES,
    ARGUMENT_DISCARDING_COMMANDS,
    COLUMN_SPEC_ENVIRONMENTS,
    MATH_STYLE_COMMANDS,
    MATRIX_ENVIRONMENTS,
    TEXT_ENVIRONMENTS,
    TEXT_STYLE_COMMANDS,
)
from pytest_optfidelity.frontends.math.lexer.state import TRANSPARENT_GROUP, LexerState
from pytest_optfidelity.frontends.math.lexer.tokens import TokenKind

# Scope terminators.
MATRIX_SCOPE, CASES_SCOPE, ENVIRONMENT_SCOPE = "matrix", "cases", "environment"
_FRACTION_ARGUMENT = r"\s*(\w|\\[A-Za-z]+|\{[^{}\n]*\})"
_UNBRACED_FRACTION = re.compile(rf"(?!\s*\{{[^{{}}]*\}}\s*\{{){_FRACTION_ARGUMENT}{_FRACTION_ARGUMENT}")
_INDICATOR_STYLES = frozenset([r"\mathbb", r"\mathbbm", r"\mathds", r"\mathbf"])
_INDICATOR_NAME = re.compile(r"(?:\{[1I]\}| ?1)(?=_\{[^}]*(?:[<>=]|\\[a-z])|(?:\\left)?(?:[(\[]|\\\{))")


def handle_command(state: LexerState, command: str) -> bool:
    """Process `command`, and return False if it is unknown."""
    if command in _INDICATOR_STYLES and state.consume_pattern(_INDICATOR_NAME):
        _handle_indicator(state)
    elif command in ARGUMENT_DISCARDING_COMMANDS:
        state.consume_pattern(r"\*?(?:\[[^]\n]*\])?")
        state.consume_argument()
    elif command in TEXT_STYLE_COMMANDS or command in MATH_STYLE_COMMANDS:
        _handle_style(state, command)
    elif command in ACCENT_NAMES:
        state.insert_text(state.consume_argument() or state.consume_pattern(r"\s*(?:\\[A-Za-z]+|\w)"), state.is_math)
        state.attach_script("^", ACCENT_NAMES[command])
    elif command in _COMMAND_HANDLERS:
        _COMMAND_HANDLERS[command](state)
    else:
        return False
    return True


def brace_fraction_arguments(state: LexerState) -> None:
    """Insert braces around the unbraced arguments of a fraction command, as in `\\frac45`."""
    if match := state.peek_pattern(_UNBRACED_FRACTION):
        state.consume_pattern(_UNBRACED_FRACTION)
        state.insert_text("".join(f"{{{argument.strip('{}')}}}" for argument in match.groups()), is_math=True)


def _handle_style(state: LexerState, command: str) -> None:
    if words := state.consume_pattern(r"\{[A-Za-z]+(?: [A-Za-z0-9]+)+\}(?=[_^])"):
        state.emit_token(TokenKind.NAME, words[1:-1].title().replace(" ", ""))
    elif state.consume_pattern(r"\*?\s*\{"):
        state.gap = max(state.gap, 1)
        state.open_scope(TRANSPARENT_GROUP, command in MATH_STYLE_COMMANDS and (state.is_math or "box" in command))


def _handle_indicator(state: LexerState) -> None:
    """Emit the function token `indicator`, and convert a following subscript to its parenthesized argument."""
    state.emit_token(TokenKind.FUNCTION, "indicator")
    if state.consume_pattern("_"):
        state.insert_text(f"({state.consume_argument() or ''})", is_math=True)


def _handle_multicolumn(state: LexerState) -> None:
    state.consume_argument()
    state.consume_argument()
    if state.consume_pattern(r"\s*\{"):
        state.open_scope(TRANSPARENT_GROUP, state.is_math)


def _handle_mathbb(state: LexerState) -> None:
    state.emit_token(TokenKind.NUMBER_SET, (state.consume_argument() or state.consume_pattern(r"\s*\w")).strip())


def _handle_annotated_brace(state: LexerState) -> None:
    state.insert_text(f"({state.consume_argument() or ''})", is_math=True)
    if state.consume_pattern(r"\s*[_^]"):
        state.consume_argument()


def _handle_underset(state: LexerState) -> None:
    subscript, base = state.consume_argument(), state.consume_argument()
    state.insert_text(base or "", is_math=True)
    if state.tokens and state.tokens[-1].kind is TokenKind.AGGREGATE:
        state.attach_script("_", subscript or "")


def _handle_begin(state: LexerState) -> None:
    name = _consume_environment_name(state)
    if name in COLUMN_SPEC_ENVIRONMENTS:
        state.consume_argument()
    if name in MATRIX_ENVIRONMENTS:
        state.open_scope(MATRIX_SCOPE, True)
        state.emit_token(TokenKind.OPEN, "[")
        state.emit_token(TokenKind.OPEN, "[")
    elif name in TEXT_ENVIRONMENTS:
        state.consume_pattern(r"\[[^]\n]*\]")
    else:
        previous_text = next((line.tokens[-1].text for line in state.lines[:-3:-1] if line.tokens), "")
        if name == "array" and previous_text == "=":
            state.emit_token(TokenKind.UNKNOWN, "\\begin{array}")  # a data table, which `text_tables` reads
        is_piecewise = name.endswith("cases") and previous_text in ("=", "<=", ">=")
        state.open_scope(CASES_SCOPE if is_piecewise else ENVIRONMENT_SCOPE, True)


def _handle_end(state: LexerState) -> None:
    if _consume_environment_name(state) in TEXT_ENVIRONMENTS or not state.scopes:
        return
    if state.innermost_terminator == MATRIX_SCOPE:
        state.emit_token(TokenKind.CLOSE, "]")
        state.emit_token(TokenKind.CLOSE, "]")
    elif state.innermost_terminator == CASES_SCOPE:
        state.emit_token(TokenKind.SEPARATOR, ";")
    state.scopes.pop()


def _consume_environment_name(state: LexerState) -> str:
    return (state.consume_argument() or "").rstrip("*")


_COMMAND_HANDLERS = {
    r"\begin": _handle_begin,
    r"\end": _handle_end,
    r"\mathbb": _handle_mathbb,
    r"\multicolumn": _handle_multicolumn,
    r"\underbrace": _handle_annotated_brace,
    r"\overbrace": _handle_annotated_brace,
    r"\underset": _handle_underset,
}
