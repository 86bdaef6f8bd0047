"""Token and line types.

A symbol is one token that carries its subscripts, superscripts and bracketed indices. Letters outside math delimiters,
or inside `\\text`, have kind WORD; the parser decides which words are symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pytest_optfidelity.errors import UnsupportedAnswer

MAX_NESTING_DEPTH = 40
WIDE_GAP = 2


class TokenKind(StrEnum):
    """The kind of a token. Each value is the name of a terminal in `grammar.lark`, where the grammar has one."""

    NONE = ""
    NAME = "NAME"
    WORD = "WORD"
    DECLARED_NAME = "DECLARED_NAME"
    NUMBER = "NUMBER"
    NUMBER_SET = "NUMBER_SET"
    INFINITY = "INFINITY"
    EMPTY_SET = "EMPTY_SET"
    ELLIPSIS = "ELLIPSIS"
    RELATION = "RELATION"
    IMPLIES = "IMPLIES"
    OR = "_OR"
    SEPARATOR = "SEPARATOR"
    PLUS = "PLUS"
    MINUS = "MINUS"
    PLUS_MINUS = "PLUS_MINUS"
    TIMES = "TIMES"
    DIVIDE = "DIVIDE"
    MODULO = "MODULO"
    PERCENT = "_PERCENT"
    SET_OPERATOR = "SET_OPERATOR"
    RANGE = "_RANGE"
    AGGREGATE = "AGGREGATE"
    FRACTION = "_FRACTION"
    FUNCTION = "FUNCTION"
    BAR = "BAR"
    OPEN = "OPEN"
    CLOSE = "CLOSE"
    DASH = "DASH"
    PERIOD = "PERIOD"
    PUNCTUATION = "PUNCTUATION"
    CELL_BORDER = "CELL_BORDER"
    UNKNOWN = "UNKNOWN"


OPERATOR_KINDS = frozenset([TokenKind.RELATION, TokenKind.PLUS, TokenKind.MINUS, TokenKind.TIMES, TokenKind.DIVIDE])
OPERAND_END_KINDS = frozenset(
    [
        TokenKind.NAME,
        TokenKind.NUMBER,
        TokenKind.CLOSE,
        TokenKind.NUMBER_SET,
        TokenKind.PERCENT,
        TokenKind.INFINITY,
        TokenKind.EMPTY_SET,
    ]
)
OPERAND_START_KINDS = frozenset(
    [
        TokenKind.NAME,
        TokenKind.NUMBER,
        TokenKind.OPEN,
        TokenKind.NUMBER_SET,
        TokenKind.AGGREGATE,
        TokenKind.FRACTION,
        TokenKind.FUNCTION,
        TokenKind.INFINITY,
    ]
)
PROSE_KINDS = frozenset(
    [TokenKind.WORD, TokenKind.PUNCTUATION, TokenKind.DASH, TokenKind.PERIOD, TokenKind.CELL_BORDER]
)
INEQUALITY_RELATIONS = frozenset(["<=", ">=", "<", ">"])
DEPTH_CHANGES = {TokenKind.OPEN: 1, TokenKind.CLOSE: -1}


class TokenScript(NamedTuple):
    """A subscript (`_`), superscript (`^`) or bracketed index list (`[`)."""

    kind: str
    tokens: tuple[Token, ...]


@dataclass(slots=True)
class Token:
    """A token at offsets `start:end` of the normalized text. `gap` is the preceding whitespace: 0, 1 or `WIDE_GAP`."""

    kind: TokenKind
    text: str
    start: int = 0
    end: int = 0
    gap: int = 0
    is_math: bool = False
    scripts: tuple[TokenScript, ...] = ()

    @property
    def depth_change(self) -> int:
        return DEPTH_CHANGES.get(self.kind, 0)

    def convert_to(self, kind: TokenKind, text: str | None = None) -> Token:
        """Return a copy with another `kind` and, if given, another `text`."""
        return Token(
            kind, self.text if text is None else text, self.start, self.end, self.gap, self.is_math, self.scripts
        )


NULL_TOKEN = Token(TokenKind.NONE, "")


def get_token(tokens: Sequence[Token], index: int) -> Token:
    """Return `tokens[index]`, or `NULL_TOKEN` if `index` is out of range."""
    return tokens[index] if 0 <= index < len(tokens) else NULL_TOKEN


class LineMarker(Enum):
    NONE = auto()
    HEADING = auto()
    BULLET = auto()
    NUMBER = auto()
    TABLE_ROW = auto()
    RULE = auto()


LIST_MARKERS = (LineMarker.BULLET, LineMarker.NUMBER)


@dataclass(slots=True)
class TokenLine:
    """The tokens of one source line or LaTeX row, with its Markdown block markup."""

    first_line_number: int
    last_line_number: int
    tokens: list[Token] = field(default_factory=list)
    marker: LineMarker = LineMarker.NONE
    marker_text: str = ""
    indent: int = 0
    starts_bold: bool = False
    is_display_math: bool = False


def make_nesting_error(line_number: int | None = None) -> UnsupportedAnswer:
    return UnsupportedAnswer(f"the nesting depth exceeds the limit of {MAX_NESTING_DEPTH}", line_number)
