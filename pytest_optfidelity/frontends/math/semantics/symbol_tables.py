"""Reads the values in those tables of an answer whose header or caption names a symbol."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.lexer.tokens import Token
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import IndexName, Reference, evaluate_constant, get_literal_member
from pytest_optfidelity.frontends.math.parser.quantifiers import get_only_index
from pytest_optfidelity.frontends.math.parser.sentences import Clause, Sentence
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey


class TableValue(NamedTuple):
    key: SymbolKey
    member_index: Index
    value: float


def iter_table_values(blocks: Sequence[TextBlock], resolver: NameResolver) -> Iterator[TableValue]:
    for table_index, table_blocks in groupby(blocks, lambda block: block.table_index):
        rows = [block.cells for block in table_blocks]
        if table_index is not None and len(rows) > 1 and len({len(row) for row in rows}) == 1 and rows[0]:
            yield from _iter_vector_values(rows, resolver)
            yield from _iter_vector_values(list(zip(*rows, strict=True)), resolver)
            yield from _iter_matrix_values(rows, blocks[max(table_index - 1, 0)], resolver)


def _iter_vector_values(rows: Sequence[Sequence[Sentence]], resolver: NameResolver) -> Iterator[TableValue]:
    """Yield the values of each column whose header is a symbol with one free index, such as `c_j` or `a_{1j}`."""
    for column_index, header in enumerate(rows[0]):
        for reference in _find_vector_references(header.clauses, resolver)[: column_index > 0]:
            for row in rows[1:]:
                member, value = _read_member(row[0]), _read_value(row[column_index], resolver)
                if member is not None and value is not None:
                    index = (
                        member if isinstance(item, IndexName) else get_literal_member(item)
                        for item in reference.children
                    )
                    yield TableValue(reference.key, tuple(item for item in index if item is not None), value)


def _iter_matrix_values(
    rows: Sequence[Sequence[Sentence]], caption: TextBlock, resolver: NameResolver
) -> Iterator[TableValue]:
    """Yield the values of a symbol with two indices that the corner cell or the caption names."""
    corner = rows[0][0]
    references = _find_indexed_references(corner.clauses, 2, resolver) or _find_indexed_references(
        caption.clauses, 2, resolver
    )
    corner_names = [token.text for clause in corner.clauses for token in clause.tokens if not token.scripts]
    for reference in references[-1:]:
        is_transposed = corner_names[:1] == [get_only_index(reference.children[1])]
        for row in rows[1:]:
            for header, cell in zip(rows[0][1:], row[1:], strict=True):
                row_member, column_member, value = (
                    _read_member(row[0]),
                    _read_member(header),
                    _read_value(cell, resolver),
                )
                is_vector = _find_vector_references([*header.clauses, *row[0].clauses], resolver)
                if row_member is not None and column_member is not None and value is not None and not is_vector:
                    yield TableValue(
                        reference.key,
                        (column_member, row_member) if is_transposed else (row_member, column_member),
                        value,
                    )


def _find_vector_references(clauses: Sequence[Clause], resolver: NameResolver) -> list[Reference]:
    return [
        tree
        for tree in map(resolver.try_resolve_clause, clauses)
        if isinstance(tree, Reference)
        and len(tree.find_all(IndexName)) == 1
        and None not in map(get_literal_member, tree.children)
    ]


def _find_indexed_references(clauses: Sequence[Clause], arity: int, resolver: NameResolver) -> list[Reference]:
    references = [tree for tree in map(resolver.try_resolve_clause, clauses) if isinstance(tree, Reference)]
    return [
        reference for reference in references if [type(index) for index in reference.children] == [IndexName] * arity
    ]


def _read_member(cell: Sentence) -> Member | None:
    """Return the first integer in `cell` before any parenthesis, or else the last word there, or None."""
    words = [token.text for part in cell.parts for token in ([part] if isinstance(part, Token) else part.tokens)]
    words = words[: words.index("(")] if "(" in words else words
    return next((int(word) for word in words if word.isdecimal()), words[-1] if words else None)


def _read_value(cell: Sentence, resolver: NameResolver) -> float | None:
    trees = [resolver.try_resolve_clause(clause) for clause in cell.clauses]
    return evaluate_constant(trees[0]) if len(trees) == 1 and trees[0] else None
