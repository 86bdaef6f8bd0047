"""The lexer's mutable state: the offset, the open scopes and the lines produced so far."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from pytest_optfidelity.frontends.math.lexer.tokens import (
    MAX_NESTING_DEPTH,
    LineMarker,
    Token,
    TokenKind,
    TokenLine,
    TokenScript,
    make_nesting_error,
)
from pytest_optfidelity.ir.assumption import Assumption

MAX_ARGUMENT_LENGTH = 2000
# The terminator of a scope whose braces produce no token.
TRANSPARENT_GROUP = "group"
_BRACKET_PATTERNS = {pair: re.compile(f"[{re.escape(pair)}]") for pair in ("{}", "[]", "()")}
_LINE_MARKER = re.compile(
    r"[ \t]*(?:>(?!=)[ \t]*)*(?:(?P<RULE>(?:[-=_*─—]{3,}|(?:[-*] ){2,}[-*])[ \t]*$)|(?P<fence>(?:```|~~~)[\w +-]*$)"
    r"|(?P<HEADING>#+ |\\(?:sub)*section\*?|\\paragraph)|(?P<BULLET>[-*+–•◦▪‣·] +|[•◦▪‣]|\\item\b)"
    r"|(?P<NUMBER>(?:\*\*)?(?:\d{1,2}[.)]|\([A-Z]?\d{1,2}[a-z]?\)|\(?[a-h]\)|\([ivx]+\)|\d\u20e3|[①-⑳])(?:\*\*)?[ \t]+)"
    r"|(?=(?P<TABLE_ROW>\|.*\|[ \t]*$)))?",
    re.MULTILINE,
)
_compile_pattern = cache(re.compile)
type LexemeHandlers = Mapping[str, Callable[[LexerState, str], None]]


class LexerScope(NamedTuple):
    """An open math delimiter, brace group or environment. `terminator` identifies what closes it."""

    terminator: str
    is_math: bool


@dataclass(frozen=True, slots=True)
class LexerConfig:
    lexeme_pattern: re.Pattern[str]
    # One handler for each named group of `lexeme_pattern`.
    handlers: LexemeHandlers
    # If `e1` is a variable, `5e1` is a product and not scientific notation.
    has_variable_e: bool
    # Collects the assumptions made while reading numbers.
    assumptions: list[Assumption]


class LexerState:
    def __init__(self, text: str, config: LexerConfig, parent: LexerState | None = None) -> None:
        """Initialize the state for `text`. `parent` is the enclosing state if `text` is a script or an argument."""
        self.text, self.config = text, config
        self.offset = self.lexeme_start = self.gap = 0
        self.line_number: int = parent.line_number if parent else 1
        self._base_offset: int = parent._base_offset + parent.lexeme_start if parent else 0
        self._depth: int = parent._depth + len(parent.scopes) + 1 if parent else 0
        self.lines = [TokenLine(self.line_number, self.line_number)]
        self.tokens = self.lines[0].tokens
        self.scopes: list[LexerScope] = []
        self.is_fragment = False

    @property
    def is_math(self) -> bool:
        return self.scopes[-1].is_math if self.scopes else False

    @property
    def innermost_terminator(self) -> str:
        return self.scopes[-1].terminator if self.scopes else ""

    def scan_lines(self) -> list[TokenLine]:
        self.read_line_marker()
        self._scan_lexemes()
        return self.lines

    def scan_fragment(self, is_math: bool) -> list[Token]:
        self.is_fragment = True
        self.scopes.append(LexerScope("", is_math))
        self._scan_lexemes()
        return [token for line in self.lines for token in line.tokens]

    def _scan_lexemes(self) -> None:
        match_lexeme, handlers = self.config.lexeme_pattern.match, self.config.handlers
        while lexeme := match_lexeme(self.text, self.offset):
            group = lexeme.lastgroup or "symbol"
            start, end = lexeme.span(group)
            if start > self.offset and not self.gap:  # the pattern includes one preceding space
                self.gap = 1
            self.lexeme_start, self.offset = start, end
            handlers[group](self, lexeme[group])

    def open_scope(self, terminator: str, is_math: bool) -> None:
        if len(self.scopes) + self._depth >= MAX_NESTING_DEPTH:
            raise make_nesting_error(self.line_number)
        self.scopes.append(LexerScope(terminator, is_math))

    def emit_token(self, kind: TokenKind, text: str) -> None:
        base, line, is_math = self._base_offset, self.lines[-1], bool(self.scopes) and self.scopes[-1].is_math
        if not self.tokens:
            line.first_line_number = self.line_number
            line.is_display_math = is_math and self.scopes[0].terminator not in ("$", "\\)")
        self.tokens.append(Token(kind, text, base + self.lexeme_start, base + self.offset, self.gap, is_math))
        line.last_line_number = self.line_number
        self.gap = 0

    def start_line(self, indent: int = 0) -> None:
        self.lines.append(TokenLine(self.line_number, self.line_number, indent=indent))
        self.tokens = self.lines[-1].tokens
        self.gap = 0

    def peek_pattern(self, pattern: re.Pattern[str] | str) -> re.Match[str] | None:
        return (_compile_pattern(pattern) if isinstance(pattern, str) else pattern).match(self.text, self.offset)

    def consume_pattern(self, pattern: re.Pattern[str] | str) -> str:
        """Advance past a match of `pattern` at the current offset and return it, or return an empty string."""
        if match := self.peek_pattern(pattern):
            self._advance_offset(match.end())
        return match[0] if match else ""

    def _advance_offset(self, offset: int) -> None:
        self.line_number += self.text.count("\n", self.offset, offset)
        self.offset = offset

    def consume_argument(self, brackets: str = "{}") -> str | None:
        """Advance past the balanced `brackets` that open at the current offset, and return their content."""
        opening = self.peek_pattern(rf"\s*{re.escape(brackets[0])}")
        if opening is None:
            return None
        depth = 1
        for bracket in _BRACKET_PATTERNS[brackets].finditer(
            self.text, opening.end(), self.offset + MAX_ARGUMENT_LENGTH
        ):
            depth += 1 if bracket[0] == brackets[0] else -1
            if depth > MAX_NESTING_DEPTH:
                raise make_nesting_error(self.line_number)
            if not depth:
                self._advance_offset(bracket.end())
                return self.text[opening.end() : bracket.start()]
        return None

    def read_line_marker(self) -> None:
        line, match = self.lines[-1], _LINE_MARKER.match(self.text, self.offset)
        assert match is not None
        line.indent = len(match[0]) - len(match[0].lstrip())
        if self.is_math:
            return
        if match.lastgroup and match.lastgroup != "fence":
            line.marker, line.marker_text = LineMarker[match.lastgroup], match[match.lastgroup].strip()
        line.starts_bold = "**" in match[0] or self.text.startswith(("**", "\\textbf"), match.end())
        self.offset = match.end()
        if line.marker is LineMarker.HEADING and line.marker_text[0] == "\\" and self.consume_pattern(r" *\{"):
            self.open_scope(TRANSPARENT_GROUP, False)

    def attach_script(self, kind: str, content: str) -> None:
        """Tokenize `content` and attach it to the last token as a script of the given `kind`."""
        if not self.tokens:
            return
        owner = self.tokens[-1]
        owner.end, self.gap = self._base_offset + self.offset, 0
        if kind == "^" and content.strip() in ("\\prime", "'", "′"):
            owner.text += "'"
        else:
            owner.scripts += (TokenScript(kind, tuple(self._scan_nested(content.replace("\n", " "), self.is_math))),)

    def insert_text(self, text: str, is_math: bool) -> None:
        """Append the tokens of `text`, with the offsets of the current lexeme."""
        tokens = self._scan_nested(text, is_math)
        for token in tokens:
            token.start, token.end = self._base_offset + self.lexeme_start, self._base_offset + self.offset
        if tokens:
            self.emit_token(tokens[0].kind, tokens[0].text)
            self.tokens[-1].scripts, self.tokens[-1].is_math = tokens[0].scripts, tokens[0].is_math
            self.tokens += tokens[1:]

    def _scan_nested(self, text: str, is_math: bool) -> list[Token]:
        if self._depth >= MAX_NESTING_DEPTH:
            raise make_nesting_error(self.line_number)
        return LexerState(text, self.config, self).scan_fragment(is_math)

    def record_assumption(self, text: str) -> None:
        self.config.assumptions.append(Assumption(self.line_number, text))
