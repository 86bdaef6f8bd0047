"""Builds the blocks of an answer from its token lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pytest_optfidelity.errors import UnsupportedAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.headings import MODEL_NOUN, get_next_section, read_title
from pytest_optfidelity.frontends.math.document.line_joining import join_continuation_lines
from pytest_optfidelity.frontends.math.lexer.decorated_indices import rename_decorated_indices
from pytest_optfidelity.frontends.math.lexer.source_text import SourceText
from pytest_optfidelity.frontends.math.lexer.tokens import (
    WIDE_GAP,
    LineMarker,
    Token,
    TokenKind,
    TokenLine,
    get_token,
)
from pytest_optfidelity.frontends.math.parser.sentences import Sentence, parse_sentences
from pytest_optfidelity.frontends.math.parser.words import ParameterArities, find_symbol_words, is_word
from pytest_optfidelity.ir.sparse_model import Source


def build_blocks(
    source_text: SourceText, token_lines: Iterable[TokenLine], arities: ParameterArities, code_line_number: int | None
) -> list[TextBlock]:
    """Group `token_lines` into blocks. `code_line_number` is the first line of the answer's solver code, if any."""
    lines = [_mark_cell_delimiters(line) for line in join_continuation_lines(token_lines)]
    rename_decorated_indices(lines)
    symbol_words = find_symbol_words((line.tokens for line in lines), arities)
    blocks: list[TextBlock] = []
    section = SectionKind.NONE
    follows_rule = follows_sense = follows_objective = False
    for line in lines:
        line_number = line.first_line_number
        source = Source(f"line {line_number}", line_number, source_text.quote_lines(line_number, line.last_line_number))
        try:
            sentences = parse_sentences(line.tokens, symbol_words, arities)
        except UnsupportedAnswer as error:
            raise UnsupportedAnswer(error.cause, source.line, source.text) from None
        follows_rule |= line.marker is LineMarker.RULE
        if not sentences:
            continue
        previous = blocks[-1] if blocks else None
        follows_code = bool(
            previous and code_line_number and previous.line.first_line_number < code_line_number < line_number
        )
        block = TextBlock(len(blocks), source, line, sentences, follows_rule, follows_code)
        if line.marker is LineMarker.TABLE_ROW:
            block.cells = list(_split_cells(sentences))
            is_same_table = previous and previous.cells and line_number - previous.line.first_line_number <= 2
            block.table_index = previous.table_index if previous and is_same_table else block.index
        else:
            read_title(block, section is SectionKind.CONSTRAINTS or follows_objective)
        block.section = section = get_next_section(block, section)
        blocks.append(block)
        if block.heading_kind in (SectionKind.VARIABLES, SectionKind.PARAMETERS) or (
            block.heading_kind is SectionKind.MODEL and MODEL_NOUN.search(block.title)
        ):
            follows_sense = follows_objective = False
        follows_sense = follows_sense or "imize" in block.text or "imise" in block.text
        follows_objective |= follows_sense and any(
            len(clause.tokens) > 3 and not clause.is_parenthetical for clause in block.clauses
        )
        follows_rule = False
    return blocks


def _mark_cell_delimiters(line: TokenLine) -> TokenLine:
    """Convert each bar of the table row `line` to a cell border, unless it is inside a comparison."""
    if line.marker is not LineMarker.TABLE_ROW:
        return line
    line.tokens = _move_bound_cell(line.tokens)
    tokens = []
    for index, token in enumerate(line.tokens):
        if token.kind is not TokenKind.BAR or token.is_math:
            tokens.append(token)
        elif not _is_inside_comparison(line.tokens, index):
            tokens.append(replace(token, kind=TokenKind.CELL_BORDER, gap=WIDE_GAP))
    is_delimiter_row = all(
        token.kind in (TokenKind.CELL_BORDER, TokenKind.MINUS, TokenKind.SEPARATOR) for token in tokens
    )
    line.tokens = [] if is_delimiter_row else tokens
    return line


def _move_bound_cell(tokens: list[Token]) -> list[Token]:
    """Move a bound in the last cell of the table row `tokens` to the end of the expression in its first cell.

    For example, `| x + y | description | <= 50 |` becomes `| x + y <= 50 | description |`.
    """
    borders = [index for index, token in enumerate(tokens) if token.kind is TokenKind.BAR and not token.is_math]
    cells = [tokens[start + 1 : end] for start, end in pairwise(borders)]
    if len(cells) < 3 or not all(cells) or not any(map(is_word, cells[-2])):
        return tokens
    subject, bound = cells[0], cells[-1]
    is_expression = all(token.is_math and token.kind is not TokenKind.RELATION for token in subject)
    if (
        is_expression
        and [token.kind for token in bound] == [TokenKind.RELATION, TokenKind.NUMBER]
        and bound[0].text != "="
    ):
        return [*tokens[: borders[1]], *bound, *tokens[borders[1] : borders[-2] + 1], *tokens[borders[-1] :]]
    return tokens


def _is_inside_comparison(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the bar at `index` is between a relation and one of its operands."""
    previous, following, second, third = (get_token(tokens, index + step) for step in (-1, 1, 2, 3))
    if previous.kind is TokenKind.RELATION:
        return following.kind is not TokenKind.NONE and not is_word(following)
    if following.kind is TokenKind.RELATION and second.kind is TokenKind.BAR:
        return third.kind is not TokenKind.NONE and not is_word(third)
    return following.kind is TokenKind.RELATION and not is_word(previous) and not is_word(second)


def _split_cells(row: Sequence[Sentence]) -> Iterator[Sentence]:
    cell = Sentence()
    for part in [part for sentence in row for part in sentence.parts][1:]:
        if isinstance(part, Token) and part.kind is TokenKind.CELL_BORDER:
            yield cell
            cell = Sentence()
        else:
            cell.parts.append(part)
