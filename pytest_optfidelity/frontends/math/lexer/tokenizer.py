"""Entry points of the lexer, and the handlers for whitespace, words, math delimiters and scripts."""

import re
import unicodedata

from pytest_optfidelity.frontends.math.lexer.commands import CASES_SCOPE, MATRIX_SCOPE
from pytest_optfidelity.frontends.math.lexer.notation import (
    FRACTION_CHARACTERS,
    GREEK_NAMES,
    MATH_STYLE_COMMANDS,
    SUBSCRIPT_CHARACTERS,
    SUPERSCRIPT_CHARACTERS,
    TEXT_STYLE_COMMANDS,
    TOKENS_BY_SPELLING,
)
from pytest_optfidelity.frontends.math.lexer.numbers import NUMBER_PATTERN, handle_fraction_character, handle_number
from pytest_optfidelity.frontends.math.lexer.source_text import ROW_SEPARATOR
from pytest_optfidelity.frontends.math.lexer.state import LexemeHandlers, LexerConfig, LexerState
from pytest_optfidelity.frontends.math.lexer.symbols import handle_symbol
from pytest_optfidelity.frontends.math.lexer.tokens import (
    LIST_MARKERS,
    WIDE_GAP,
    LineMarker,
    Token,
    TokenKind,
    TokenLine,
    get_token,
)
from pytest_optfidelity.ir.assumption import Assumption

_SYMBOL_SPELLINGS = sorted(
    (spelling for spelling in TOKENS_BY_SPELLING if not re.fullmatch(r"\\[A-Za-z]+|.", spelling)), key=len, reverse=True
)
_LETTER = rf"[^\W\d_{SUBSCRIPT_CHARACTERS}{SUPERSCRIPT_CHARACTERS}{FRACTION_CHARACTERS}Α-ωℓℤℝℕ𝔹]"
_LEXEME = re.compile(
    r"(?: (?=\S))?"
    rf"(?:(?P<newline>[\n\v])|(?P<row_end>\\\\(?:\[[-\d.]+\w\w\])?|<br\s*/?>|\\newline\b|{ROW_SEPARATOR})"
    rf"|(?P<space>[^\S\n\v{ROW_SEPARATOR}]+|&nbsp;|&emsp;)"
    r"|(?P<abbreviation>(?i:s\.\s?t\b\.?|i\.e\.|e\.g\.))"
    rf"|(?P<word>{_LETTER}(?:{_LETTER}|[0-9])*(?:['’](?:s|t|ll|m|d|re|ve)\b)?)"
    rf"|(?P<number>{NUMBER_PATTERN})"
    r"|(?P<delimiter>\$\$?|\\[][()])|(?P<script>\\?_|\^)|(?P<emphasis>\*\*+)"
    r"|(?P<comment>(?://|/\*)(?= *[A-Za-z]))|(?P<html_script><su[bp]>[^<\n]*</su[bp]>)"
    rf"|(?P<subscript>[{SUBSCRIPT_CHARACTERS}]+(?:,[{SUBSCRIPT_CHARACTERS}]+)*)"
    rf"|(?P<superscript>[{SUPERSCRIPT_CHARACTERS}]+)|(?P<fraction>[{FRACTION_CHARACTERS}])"
    rf"|(?P<symbol>{'|'.join(map(re.escape, _SYMBOL_SPELLINGS))}|\\[A-Za-z]+|\\[^\n]|.))"
)
_UNBRACED_SCRIPT = re.compile(r"[^\W_]+(?:,[a-z](?![\w(\[']))*|\\[A-Za-z]+|\\?[-+*∗]|\S")
# In `c_ix_i`, the `x` starts the next symbol.
_SCRIPT_BEFORE_SYMBOL = re.compile(r"\w[A-Za-z]_|[a-z][A-Z]\b")
_SCRIPT_OWNER_KINDS = (
    TokenKind.NAME,
    TokenKind.WORD,
    TokenKind.AGGREGATE,
    TokenKind.NUMBER_SET,
    TokenKind.CLOSE,
    TokenKind.NUMBER,
    TokenKind.BAR,
)
_TEXT_UNTIL_DOLLAR = re.compile(r"((?:\\.|[^$\n\\]){0,2000})\$(?!\d)")
# Matches the text between two currency signs.
_CURRENCY_TEXT = re.compile(r"[),./]|\s*$|\d.*(?:[\s(*]$|(?<![\\{\w])[a-z]{3,} |[a-z]{2}, )|\s[a-z]{2,}\s[a-z]{2,}")
_COMMENT_WORDS = re.compile(r" *[A-Za-z][\w-]*(?: [a-z]+)* [a-z]{2,}(?<! for)(?<! in)\b")
_DELIMITER_TERMINATORS = {"\\(": "\\)", "\\[": "\\]", "$$": "$$", "$": "$"}


def tokenize_document(text: str) -> tuple[list[TokenLine], list[Assumption]]:
    """Return the token lines of normalized `text`, and the assumptions made about its numeric literals."""
    config = LexerConfig(_LEXEME, _HANDLERS, bool(re.search(r"(?<![\w.])[eE]\d", text)), [])
    return LexerState(text, config).scan_lines(), config.assumptions


def tokenize_formula(text: str) -> list[Token]:
    """Return the tokens of `text`, which contains one plain-text formula."""
    return LexerState(" ".join(text.split()), LexerConfig(_LEXEME, _HANDLERS, False, [])).scan_fragment(is_math=False)


def _handle_newline(state: LexerState, text: str) -> None:
    state.line_number += 1
    if text != "\n":
        state.gap = 1
        return
    # An unterminated math delimiter ends at the next heading.
    if state.scopes and state.peek_pattern(r"[ \t]*\n(?:#|\*\*)"):
        state.scopes.clear()
    if state.text.startswith("\n", state.offset):
        return
    if not state.scopes or not any(scope.terminator in (MATRIX_SCOPE, CASES_SCOPE) for scope in state.scopes):
        state.start_line()
        state.read_line_marker()


def _handle_space(state: LexerState, text: str) -> None:
    is_wide = text not in (" ", "&nbsp;") and not state.is_math
    state.gap = WIDE_GAP if is_wide else state.gap or 1


def _handle_comment(state: LexerState, text: str) -> None:
    """Process the comment marker `text`. Emit a division instead if it may be an operator or precedes an inequality."""
    if text == "/*" and not state.is_math and state.consume_pattern(r"[^\n]{0,200}?\*/"):
        state.gap = max(state.gap, 1)
        return
    is_separated = not state.tokens or state.tokens[-1].text == ";" or state.gap == WIDE_GAP
    is_comment = is_separated or (state.gap and state.peek_pattern(_COMMENT_WORDS))
    if is_comment and not state.is_math and not state.peek_pattern(r"[^\n]{0,200}?[<>≤≥]"):
        state.emit_token(TokenKind.PUNCTUATION, "#")
    else:
        state.offset -= 1
        state.emit_token(TokenKind.DIVIDE, "/")


def _handle_abbreviation(state: LexerState, text: str) -> None:
    state.emit_token(TokenKind.WORD, {"s": "s.t.", "i": "i.e.", "e": "e.g."}[text[0].lower()])


def _handle_word(state: LexerState, text: str) -> None:
    if (
        text == "min"
        and not state.is_math
        and state.gap < WIDE_GAP
        and state.tokens
        and state.tokens[-1].kind is TokenKind.NUMBER
        and not state.peek_pattern(r"[(_{]")
    ):
        text = "minutes"
    if state.is_fragment and (index := text.find("'")) > 0:  # `g't` in a subscript is two indices
        state.offset, text = state.lexeme_start + index, text[:index]
    state.emit_token(
        TokenKind.NAME if state.is_math else TokenKind.WORD,
        text if text.isascii() else unicodedata.normalize("NFKC", text),
    )


def _handle_delimiter(state: LexerState, text: str) -> None:
    terminators = [scope.terminator for scope in state.scopes]
    if text == "$$" and terminators[-1:] == ["$"]:
        state.offset, text = state.offset - 1, "$"
    if text in terminators and (state.is_math or text[0] != "$"):
        del state.scopes[terminators.index(text) :]
    elif text in _DELIMITER_TERMINATORS and (text != "$" or _is_math_dollar(state)):
        line = state.lines[-1]
        if (
            text in ("$$", "\\[")
            and state.tokens
            and line.marker is not LineMarker.TABLE_ROW
            and _starts_display_line(state)
        ):
            state.start_line(line.indent + (line.marker in LIST_MARKERS))
        state.open_scope(_DELIMITER_TERMINATORS[text], True)
    else:
        return
    state.gap = max(state.gap, 1)


def _starts_display_line(state: LexerState) -> bool:
    """Return whether the display math that opens at the current offset starts a new line and is not inline."""
    return state.tokens[-1].is_math or not state.peek_pattern(r"[^\n$]{0,2000}?(?:\$\$|\\\]) *[A-Za-z]")


def _is_math_dollar(state: LexerState) -> bool:
    content = state.peek_pattern(_TEXT_UNTIL_DOLLAR)
    if not content or state.is_math:
        return False
    return not _CURRENCY_TEXT.match(content[1]) or bool(re.match(r"[\d\s].*\\[a-z]", content[1]))


def _handle_row_end(state: LexerState, _: str) -> None:
    line = state.lines[-1]
    if state.innermost_terminator == MATRIX_SCOPE:
        if not state.peek_pattern(r"\s*\\end"):
            for kind, text in (TokenKind.CLOSE, "]"), (TokenKind.SEPARATOR, ","), (TokenKind.OPEN, "["):
                state.emit_token(kind, text)
    elif state.innermost_terminator == CASES_SCOPE or state.is_fragment:
        state.emit_token(TokenKind.SEPARATOR, "," if state.is_fragment else ";")
    elif line.marker is LineMarker.TABLE_ROW:
        state.emit_token(TokenKind.SEPARATOR, ";")
    else:
        state.start_line(line.indent)


def _handle_html_script(state: LexerState, text: str) -> None:
    state.attach_script("_" if text[3] == "b" else "^", text[5:-6])


def _handle_subscript(state: LexerState, text: str) -> None:
    state.attach_script("_", unicodedata.normalize("NFKC", text) + _consume_sum_range(state))


def _handle_superscript(state: LexerState, text: str) -> None:
    state.attach_script("^", unicodedata.normalize("NFKC", text))


def _handle_emphasis(state: LexerState, _: str) -> None:
    """Process `**` as an exponent operator before a digit, or as an implicit colon after a leading bold label."""
    if not state.tokens or state.gap:
        return
    if exponent := state.consume_pattern(r"\d(?![\w.)])"):
        state.attach_script("^", exponent)
    elif state.lines[-1].starts_bold and len(state.tokens) < 10 and state.peek_pattern(r" +[\w$\\∑]"):
        is_label = all(
            token.kind in (TokenKind.WORD, TokenKind.NUMBER, TokenKind.MINUS) and not token.scripts
            for token in state.tokens
        )
        if is_label and len(state.tokens[0].text) > 2 and not state.peek_pattern(r" +[a-z]{2,} "):
            state.emit_token(TokenKind.SEPARATOR, ":")


def _handle_script(state: LexerState, text: str) -> None:
    owner = get_token(state.tokens, len(state.tokens) - 1)
    content = None
    if owner.kind in _SCRIPT_OWNER_KINDS and (state.is_math or not state.gap):
        state.consume_pattern(" *" if state.is_math else "")
        bracket = state.text[state.offset : state.offset + 1]
        if bracket in ("{", "("):
            content = state.consume_argument("{}" if bracket == "{" else "()")
        else:
            content = _consume_unbraced_script(state, owner)
    if content is not None:
        state.attach_script(text[-1], content)
    elif state.is_math or text == "^":  # an underscore outside math is Markdown emphasis
        state.emit_token(TokenKind.UNKNOWN, text)


def _consume_unbraced_script(state: LexerState, owner: Token) -> str | None:
    match = state.peek_pattern(_UNBRACED_SCRIPT)
    if not match or (not state.is_math and match[0] in "_*.,:)" and state.text[state.offset - 1] != "^"):
        return None
    content = match[0].partition(",")[0] if state.is_math else match[0]
    is_letter = len(owner.text) == 1 or owner.text in GREEK_NAMES
    if is_letter and state.is_math and state.peek_pattern(_SCRIPT_BEFORE_SYMBOL):
        content = content[0]
    state.offset += len(content)
    if content in TEXT_STYLE_COMMANDS or content in MATH_STYLE_COMMANDS:
        return f"{content}{{{state.consume_argument() or ''}}}"
    return content + _consume_sum_range(state)


def _consume_sum_range(state: LexerState) -> str:
    """Consume and return the range (`∈I` or `=1`) that follows the subscript of an aggregate in plain text."""
    is_sum = state.tokens and state.tokens[-1].kind is TokenKind.AGGREGATE
    return state.consume_pattern(r"∈[A-Z]\b|=\d+") if is_sum else ""


_HANDLERS: LexemeHandlers = {
    "newline": _handle_newline,
    "row_end": _handle_row_end,
    "space": _handle_space,
    "abbreviation": _handle_abbreviation,
    "word": _handle_word,
    "number": handle_number,
    "delimiter": _handle_delimiter,
    "script": _handle_script,
    "emphasis": _handle_emphasis,
    "comment": _handle_comment,
    "html_script": _handle_html_script,
    "subscript": _handle_subscript,
    "superscript": _handle_superscript,
    "fraction": handle_fraction_character,
    "symbol": handle_symbol,
}
