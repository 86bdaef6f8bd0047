"""Vectorized lexer for LP files. It has no Python loop over tokens, since a large file has millions."""

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_optfidelity.errors import AmbiguousAnswer
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask


class TokenKind:
    """Token kind constants. They are plain integers, which numpy compares faster than enum members."""

    NAME = 0
    NUMBER = 1
    SIGN = 2
    RELATION = 3
    LABEL = 4
    ARROW = 5
    OTHER = 6


# A name cannot contain a backslash, which starts a comment.
LINE_END = "\\"
# Joins the two factors of a quadratic term into one name.
TIMES = "\\*"
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NAME = r"[^\s\d.+\-<>=:*^\[\]/\\,()][^\s+\-<>=:*^\[\]\\]*(?:\[[^\]\s]*\][^\s+\-<>=:*^\[\]\\]*)*"
_RELATION = r"[<>]=?|=[<>=]?"
_OPERATOR = rf"{_RELATION}|->|[-+]inf(?:inity)?"
_TOKEN = re.compile(rf"[^\s:<>=\\]+[ \t]*:|->|{_RELATION}|[-+]|{NUMBER}|{NAME}(?:\\\*{NAME})?|\S")
_COMPOUND = re.compile(rf"\n(?!(?:\w+:|{NAME}|[-+]?{NUMBER}|[^\s:<>=\\]+:|[-+\\]|{_OPERATOR})$)", re.MULTILINE)
# Gurobi never writes these, so they indicate an edited file: a leading operator, an inner relation or an inner colon.
_ATTACHED_OPERATOR = re.compile(rf"\n(?!(?:[-+]?{NUMBER}|[-+]|{_OPERATOR})$)(?:[-+<>=:]|.*(?::.|[<>]=))", re.MULTILINE)
_SIGNED_NUMBER = re.compile(rf"[-+]?(?:{NUMBER}|inf|infinity)")
_CHUNK = re.compile(r"(?s:.{0,50000})[^\n]*")
_FIXED = {"+": (TokenKind.SIGN, 1), "-": (TokenKind.SIGN, -1), "->": (TokenKind.ARROW, 0), ".": (TokenKind.OTHER, 0)}
_FIXED |= dict.fromkeys(["<", "<=", "=<"], (TokenKind.RELATION, -1)) | dict.fromkeys(
    [">", ">=", "=>"], (TokenKind.RELATION, 1)
)
_FIXED |= dict.fromkeys(["=", "=="], (TokenKind.RELATION, 0)) | dict.fromkeys(":*^[]/,()", (TokenKind.OTHER, 0))
_FIXED |= {s: (TokenKind.NUMBER, np.inf) for w in ("inf", "infinity") for s in (w, w.title(), w.upper())}  # type: ignore[misc]


class Tokens(NamedTuple):
    # The distinct token texts; `codes` are indices into them.
    words: Sequence[str]
    codes: Ints
    kinds: NDArray[np.int8]
    # The value of a number or a sign, or -1, 0 and 1 for <=, = and >=.
    values: Floats
    # A number with its sign attached.
    is_signed: Mask
    lines: Ints

    def select_lines(self, first: int, last: int) -> Tokens:
        span = slice(*np.searchsorted(self.lines, [first, last + 1]))
        return Tokens(self.words, *(array[span] for array in self[1:]))  # type: ignore[arg-type]


def _encode_tokens(text: str, split: Callable[[str], list[str]]) -> tuple[list[str], Ints]:
    """Return the distinct tokens, and `text` encoded as token indices.

    Processes `text` in chunks to limit memory use.
    """
    first_positions, positions = {LINE_END: 0}, count(1)
    chunks = (split(chunk[0].replace("\n", f" {LINE_END} ")) for chunk in _CHUNK.finditer(text))
    codes = np.concatenate(
        [
            np.fromiter(map(first_positions.setdefault, item, positions, strict=False), np.int64, len(item))
            for item in chunks
        ]
    )
    numbers = np.zeros(len(codes) + 1, np.int64)
    numbers[np.fromiter(first_positions.values(), np.int64, len(first_positions))] = np.arange(len(first_positions))
    return list(first_positions), numbers[codes]


def _check_ambiguous_names(words: list[str], codes: Ints) -> None:
    """Raise `AmbiguousAnswer` if `words` has a name such as `3x` or `x+y` whose parts are also variable names."""
    vocabulary = set(words)
    for code, word in enumerate(words):
        if len(parts := _TOKEN.findall(word)) > 1 and LINE_END not in word and not _SIGNED_NUMBER.fullmatch(word):
            names = [part for part in parts if re.fullmatch(NAME, part)]
            if names and vocabulary.issuperset(names) and not word.endswith(":"):
                line = int(np.count_nonzero(codes[: np.argmax(codes == code)] == 0)) + 1
                raise AmbiguousAnswer(
                    f"the token `{word}` is ambiguous: Gurobi parses it as one name, and CPLEX as an expression", line
                )


def tokenize_lp(text: str, is_space_delimited: bool) -> Tokens:
    """Tokenize `text`. With `is_space_delimited`, as in Gurobi's dialect, `a-b` and `2nd` are names."""
    words, codes = _encode_tokens(text, str.split)
    has_irregular_words = bool(_COMPOUND.search(vocabulary := "\n".join(words)))
    if has_irregular_words and (not is_space_delimited or _ATTACHED_OPERATOR.search(vocabulary)):
        (words, codes), has_irregular_words = _encode_tokens(text, _TOKEN.findall), False
    code_points = np.frombuffer("\n".join([*words, ""]).encode("utf-32-le", "replace"), np.uint32)
    ends = np.flatnonzero(code_points == ord("\n"))
    first, last = code_points[np.append(0, ends[:-1] + 1)], code_points[ends - 1]
    is_signed = (first == ord("+")) | (first == ord("-"))
    kinds = np.where(is_signed | (first == ord(".")) | ((first >= ord("0")) & (first <= ord("9"))), TokenKind.NUMBER, 0)
    if has_irregular_words:
        _check_ambiguous_names(words, codes)
        kinds[[not _SIGNED_NUMBER.fullmatch(word) for word in words]] = TokenKind.NAME
    kinds[last == ord(":")] = TokenKind.LABEL
    is_short = np.diff(ends, prepend=-1) <= 3
    candidates = np.flatnonzero(
        (is_short | (first | 32 == ord("i"))) & (kinds != TokenKind.LABEL) | (first == ord(":"))
    )
    fixed = {code: _FIXED[words[code]] for code in candidates.tolist() if words[code] in _FIXED}
    kinds[list(fixed)] = TokenKind.OTHER
    values = np.zeros(len(words))
    numbers = np.flatnonzero(kinds == TokenKind.NUMBER)
    values[numbers] = [float(words[code]) for code in numbers.tolist()]
    for code, (kind, value) in fixed.items():
        kinds[code], values[code] = kind, value
    lines = np.cumsum(codes == 0)[codes != 0] + 1
    codes = codes[codes != 0]
    return Tokens(
        words,
        codes,
        kinds.astype(np.int8)[codes],
        values[codes],
        (is_signed & (kinds == TokenKind.NUMBER))[codes],
        lines,
    )


class Sides(NamedTuple):
    """The linear expressions between labels and relation operators, as arrays of terms and constants."""

    # For each term: its side, the code of its name, and its coefficient.
    side: Ints
    codes: Ints
    coefficients: Floats
    constants: Floats
    # For each side: its statement, and the index of the preceding token.
    statement: Ints
    preceding_token: Ints
    # For each statement, its first token.
    starts: Ints
    # The index of the first invalid token, if any.
    error_index: int | None


def split_sides(tokens: Tokens, is_objective: bool) -> Sides:
    kinds, length = tokens.kinds, len(tokens.kinds)
    is_operand = kinds <= TokenKind.NUMBER
    starts = np.arange(length) == 0 if is_objective else _find_statement_starts(tokens)
    is_break = starts | (kinds == TokenKind.RELATION) | (kinds == TokenKind.ARROW)
    side = np.cumsum(is_break) - 1
    before = np.where(starts, np.int8(TokenKind.LABEL), np.roll(kinds, 1))
    after = np.where(np.roll(starts, -1), np.int8(TokenKind.LABEL), np.roll(kinds, -1))
    is_number, is_name = kinds == TokenKind.NUMBER, kinds == TokenKind.NAME
    is_coefficient = is_number & (after == TokenKind.NAME)
    # The signs since the last operand or break multiply to the term's sign.
    minuses = np.cumsum((kinds == TokenKind.SIGN) & (tokens.values < 0))
    ends_term = is_operand & ~is_coefficient
    previous_minuses = np.maximum.accumulate(np.where(ends_term, minuses, 0))
    sign = 1.0 - 2.0 * ((minuses - np.append(0, previous_minuses[:-1])) % 2)
    factor = np.where(before == TokenKind.NUMBER, np.roll(tokens.values, 1), 1.0)
    is_constant = is_number & ~is_coefficient
    is_error = (
        (kinds == TokenKind.OTHER) | (is_name & (before == TokenKind.NAME)) | (is_coefficient & np.isinf(tokens.values))
    )
    is_error |= is_number & (before <= TokenKind.NUMBER) & ~tokens.is_signed
    is_error |= (kinds > TokenKind.NUMBER) & (kinds != TokenKind.LABEL) & (after > TokenKind.SIGN)
    is_error |= (kinds >= TokenKind.RELATION) & ~starts if is_objective else starts & (kinds == TokenKind.RELATION)
    sides = int(side[-1]) + 1 if length else 1
    return Sides(
        side[is_name],
        tokens.codes[is_name],
        (sign * factor)[is_name],
        np.bincount(side[is_constant], (sign * tokens.values)[is_constant], sides).astype(float),
        (np.cumsum(starts) - 1)[is_break],
        np.flatnonzero(is_break),
        np.flatnonzero(starts),
        int(np.argmax(is_error)) if is_error.any() else None,
    )


def _find_statement_starts(tokens: Tokens) -> Mask:
    """Return a mask of the `tokens` that are labels, or that start the line after a complete statement."""
    kinds, lines = tokens.kinds, tokens.lines
    # The line of the last relation, or 0 if an indicator's arrow came after it.
    is_operator = (kinds == TokenKind.RELATION) | (kinds == TokenKind.ARROW)
    last_operator = np.maximum.accumulate(np.where(is_operator, np.arange(len(kinds)), 0))
    relations = np.where(kinds == TokenKind.RELATION, lines, 0)[last_operator]
    before = np.roll(kinds, 1)
    follows_relation = (np.roll(relations, 1) == np.roll(lines, 1)) | (np.roll(kinds, 2) == TokenKind.RELATION)
    follows_relation |= (np.roll(kinds, 3) == TokenKind.RELATION) & (np.roll(kinds, 2) == TokenKind.SIGN)
    # `2 <= x + y` may continue with `+ z <= 5`.
    has_labels = bool((kinds[:1] == TokenKind.LABEL).any())
    is_continuation = (
        (before == TokenKind.NAME)
        & (kinds == TokenKind.SIGN)
        & (has_labels | ((tokens.values > 0) & (np.roll(kinds, -1) == TokenKind.NAME)))
    )
    is_continuation |= is_operator
    starts: Mask = (lines != np.roll(lines, 1)) & follows_relation & (before <= TokenKind.NUMBER) & ~is_continuation
    starts |= kinds == TokenKind.LABEL
    starts[:1] = True
    return starts
