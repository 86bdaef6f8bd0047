"""Splits a line into sentences, and each sentence into prose tokens and parsed clauses."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.math.lexer.notation import SENSE_WORD
from pytest_optfidelity.frontends.math.lexer.tokens import (
    OPERAND_END_KINDS,
    OPERAND_START_KINDS,
    PROSE_KINDS,
    WIDE_GAP,
    Token,
    TokenKind,
    get_token,
)
from pytest_optfidelity.frontends.math.parser.classification import classify_tokens
from pytest_optfidelity.frontends.math.parser.formulas import parse_formula
from pytest_optfidelity.frontends.math.parser.nodes import Comparison, Disjunction, Dots, Implication, Node, Separator
from pytest_optfidelity.frontends.math.parser.parentheticals import mark_parentheticals
from pytest_optfidelity.frontends.math.parser.words import ParameterArities

# Stands for a clause in the text of a sentence.
FORMULA_PLACEHOLDER = "§"
# `Sentence.get_text` keeps this many parts at each end of a longer range.
MAX_CONTEXT_LENGTH = 60
MAX_LOOKAHEAD = 400


@dataclass(eq=False, slots=True)
class Clause:
    """A maximal sequence of formula tokens. `node` is None if parsing failed with the message `error`."""

    tokens: Sequence[Token]
    is_parenthetical: bool
    node: Node | None
    error: str
    is_comparison: bool


@dataclass(eq=False)
class Sentence:
    parts: list[Token | Clause] = field(default_factory=list)

    @cached_property
    def clauses(self) -> list[Clause]:
        return [part for part in self.parts if isinstance(part, Clause)]

    @cached_property
    def part_texts(self) -> list[str]:
        """Return the lowercase text of each prose token and number, with `FORMULA_PLACEHOLDER` for any other clause."""
        return [part.text.lower() if isinstance(part, Token) else _get_placeholder(part) for part in self.parts]

    @cached_property
    def text(self) -> str:
        return self.get_text(0, len(self.parts))

    def get_text(self, start: int, end: int) -> str:
        """Return the text of `parts[start:end]`."""
        if end - start <= MAX_CONTEXT_LENGTH:
            return " ".join(self.part_texts[start:end]).replace(" - ", "-")
        texts = self.part_texts[start : min(end, start + MAX_CONTEXT_LENGTH)]
        texts += self.part_texts[max(start + MAX_CONTEXT_LENGTH, end - MAX_CONTEXT_LENGTH) : end]
        return " ".join(texts).replace(" - ", "-")


def _get_placeholder(clause: Clause) -> str:
    is_number = all(token.kind in (TokenKind.NUMBER, TokenKind.MINUS) for token in clause.tokens)
    return "".join(token.text for token in clause.tokens) if is_number else FORMULA_PLACEHOLDER


def parse_sentences(line: Sequence[Token], symbol_words: Collection[str], arities: ParameterArities) -> list[Sentence]:
    sentences = [Sentence()]
    pending: list[Token] = []
    bracket_depth = comment_depth = 0

    def flush_clause() -> None:
        if pending:
            parts = sentences[-1].parts
            follows_sense = bool(parts and isinstance(parts[-1], Token) and SENSE_WORD.match(parts[-1].text))
            parts += _parse_clause(pending[:], comment_depth > 0, follows_sense and bool(pending[0].scripts))
            pending.clear()

    tokens = mark_parentheticals(
        _expand_set_notation(_move_trailing_sense(classify_tokens(line, symbol_words, arities)))
    )
    for index, token in enumerate(tokens):
        if token.kind in PROSE_KINDS or (token.kind is TokenKind.SEPARATOR and bracket_depth <= 0):
            if pending:
                flush_clause()
            bracket_depth = 0
            comment_depth += (token.text == "(") - (token.text == ")")
            if token.kind is TokenKind.PERIOD and comment_depth <= 0:
                sentences.append(Sentence())
            else:
                sentences[-1].parts.append(token)
            continue
        if pending and token.gap and bracket_depth <= 0 and _starts_new_clause(pending, tokens, index):
            flush_clause()
            sentences[-1].parts.append(Token(TokenKind.SEPARATOR, ",", token.start, token.start))
        bracket_depth += token.depth_change
        pending.append(token)
    flush_clause()
    return [sentence for sentence in sentences if sentence.parts]


def _starts_new_clause(pending: Sequence[Token], tokens: Sequence[Token], index: int) -> bool:
    """Return whether `tokens[index]` starts a statement or quantifier that only whitespace separates from `pending`."""
    token, last = tokens[index], pending[-1]
    if len(pending) == 1 and last.kind is TokenKind.NAME and token.kind is TokenKind.NUMBER and token.gap == WIDE_GAP:
        return True  # a symbol, with its description in the next column
    if last.kind not in OPERAND_END_KINDS or token.kind not in OPERAND_START_KINDS:
        return False
    next_text = get_token(tokens, index + 1).text
    is_letter = len(token.text) == 1 and token.kind is TokenKind.NAME and not token.scripts
    is_index = is_letter and (next_text in ("in", "!=") or (token.text in "ijt" and next_text in ("=", ",", "<")))
    if next_text == ",":  # `i, j in N` is a quantifier, and the first `t` of `10 t, t = 1..n` is a factor
        is_index = (
            is_index and (listed := get_token(tokens, index + 2)).kind is TokenKind.NAME and listed.text != token.text
        )
    is_separated = token.gap == WIDE_GAP or is_index or last.text == "0" or last.kind is TokenKind.NUMBER_SET
    if not is_separated or not any(later.kind is TokenKind.RELATION for later in tokens[index : index + MAX_LOOKAHEAD]):
        return False
    return is_index or any(earlier.kind is TokenKind.RELATION for earlier in pending[-MAX_LOOKAHEAD:])


def _move_trailing_sense(tokens: list[Token]) -> list[Token]:
    """Move a trailing `-> min` or `-> max` in `tokens` to the start of the formula, as a sense keyword."""
    if len(tokens) < 4 or tokens[-2].text != "->" or tokens[-1].text not in ("max", "min"):
        return tokens
    start = next((index + 1 for index, token in reversed(list(enumerate(tokens))) if token.text == ":"), 0)
    sense = Token(TokenKind.WORD, f"{tokens[-1].text}imize", tokens[start].start, tokens[start].start)
    return [*tokens[:start], sense, *tokens[start:-2]]


def _expand_set_notation(tokens: list[Token]) -> list[Token]:
    """Rewrite `max { objective : constraints }` as `maximize objective s.t. constraints`."""
    if len(tokens) < 5 or tokens[0].text not in ("max", "min") or tokens[1].text != "{" or tokens[0].scripts:
        return tokens
    depths = list(accumulate(token.depth_change for token in tokens))
    colon = next((index for index, token in enumerate(tokens) if depths[index] == 1 and token.text in (":", "|")), 0)
    if not colon or 0 not in depths[1:] or not any(token.text in ("<=", ">=") for token in tokens[colon:]):
        return tokens
    end, sense = depths.index(0, 1), tokens[0].convert_to(TokenKind.WORD, f"{tokens[0].text}imize")
    return [
        sense,
        *tokens[2:colon],
        tokens[colon].convert_to(TokenKind.WORD, "s.t."),
        *tokens[colon + 1 : end],
        *tokens[end + 1 :],
    ]


def _parse_clause(tokens: list[Token], is_parenthetical: bool, follows_sense: bool) -> Iterator[Token | Clause]:
    """Yield the clause of `tokens`. Yield a leading sense or connective, and a trailing `=`, as prose tokens."""
    if not follows_sense and (index := _find_sense_operator(tokens)) is not None:
        sense = tokens[index]
        yield Token(TokenKind.WORD, f"{sense.text}imize", tokens[0].start, sense.end, sense.gap)
        if tokens[index + 1 :]:
            yield from _parse_clause(tokens[index + 1 :], is_parenthetical, follows_sense=True)
        for script in sense.scripts:  # a domain under `min`
            if any(token.kind is TokenKind.RELATION for token in script.tokens):
                yield Token(TokenKind.WORD, "s.t.", sense.start, sense.end)
                yield from (part for sentence in parse_sentences(script.tokens, (), {}) for part in sentence.parts)
        return
    if tokens[0].text == "=" or tokens[0].kind is TokenKind.IMPLIES:
        yield tokens.pop(0).convert_to(TokenKind.PUNCTUATION)
    # In `x = the number of vans`, the sign belongs to the description.
    has_link = bool(tokens) and (
        tokens[-1].kind is TokenKind.IMPLIES
        or (tokens[-1].text == "=" and (_is_declaration(tokens[:-1]) or tokens[-1].is_math < tokens[0].is_math))
    )
    if formula_tokens := tokens[:-1] if has_link else tokens:
        yield _make_clause(formula_tokens, is_parenthetical)
    if has_link:
        yield tokens[-1].convert_to(TokenKind.PUNCTUATION, "=" if _is_declaration(tokens[:-1]) else None)


def _make_clause(tokens: Sequence[Token], is_parenthetical: bool) -> Clause:
    try:
        node, *other_nodes = parse_formula(tokens)
        if not isinstance(node, Dots) and any(not isinstance(other, Separator | Dots) for other in other_nodes):
            raise UnreadableAnswer("expected exactly one expression or comparison that contains the ellipsis `...`")
    except UnsupportedAnswer:
        raise
    except UnreadableAnswer as error:
        return Clause(
            tokens, is_parenthetical, None, error.cause, any(token.kind is TokenKind.RELATION for token in tokens)
        )
    is_logical = isinstance(node, Disjunction | Implication) and any(
        token.kind is TokenKind.RELATION for token in tokens
    )
    return Clause(tokens, is_parenthetical, node, "", is_logical or isinstance(node, Comparison))


def _find_sense_operator(tokens: Sequence[Token]) -> int | None:
    """Return the index of a `max` or `min` that starts an objective, as opposed to the function of that name."""
    index = 2 if len(tokens) > 2 and tokens[0].text in ("Z", "z") and tokens[1].text == "=" else 0
    if tokens[index].kind is not TokenKind.AGGREGATE or tokens[index].text == "sum":
        return None
    if any(token.text in ("<=", ">=") for token in tokens):
        return None
    depth = 0
    for token in tokens[index + 1 :]:
        depth += token.depth_change
        if depth != 1 or token.kind is TokenKind.SEPARATOR:
            return None if depth == 1 else index
    return index


def _is_declaration(tokens: Sequence[Token]) -> bool:
    """Return whether `tokens` are one symbol, optionally with a sign or a domain, as in `x >= 0`."""
    texts = [token.text for token in tokens]
    is_set = (
        len(texts) > 2 and texts[1] in ("=", "in") and (texts[-1] in "}]" or tokens[-1].kind is TokenKind.NUMBER_SET)
    )
    return len(tokens) <= 1 or texts[1:] == [">=", "0"] or is_set
