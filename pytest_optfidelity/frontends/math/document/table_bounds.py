"""Reads the bounds of variables from a table with lower and upper bound columns."""

import re
from collections.abc import Iterator, Sequence

from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Comparison,
    Number,
    Reference,
    evaluate_constant,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import build_quantifier

_BOUND_HEADERS = {
    ">=": re.compile(r"(?:lower|min|minimum|lb)\b(?: bound| limit)?( .*)?"),
    "<=": re.compile(r"(?:upper|max|maximum|ub)\b(?: bound| limit)?( .*)?"),
}
_RANGE_HEADER = re.compile(r"bounds?|range|domain|limits")
_RANGE_CELL = re.compile(r"(?:from )?(\d+(?:\.\d+)?)(?: to |[-–])(\d+(?:\.\d+)?)")


def iter_table_bounds(blocks: Sequence[TextBlock], resolver: NameResolver) -> Iterator[Statement]:
    """Yield a bound for each number in a bound column of `blocks`. It is ambiguous if the header has extra words."""
    for block in blocks:
        if block.table_index is None or block.table_index == block.index:
            continue
        cells = list(zip(blocks[block.table_index].cells, block.cells, strict=False))
        trees = [resolver.try_resolve_clause(cell.clauses[0]) if len(cell.clauses) == 1 else None for _, cell in cells]
        subjects = (
            tree
            for tree, (_, cell) in zip(trees, cells, strict=True)
            if cell.text.startswith(("§", "(")) or cell.text.endswith("§ )")
        )
        subject = next((tree for tree in subjects if isinstance(tree, Reference | Add)), None)
        for tree, (header, cell) in zip(trees, cells, strict=True):
            value = evaluate_constant(tree) if tree else None
            if subject and _RANGE_HEADER.fullmatch(header.text) and (limits := _RANGE_CELL.fullmatch(cell.text)):
                interval = Comparison((Number(float(limits[1])), subject, Number(float(limits[2]))), ("<=", "<="))
                yield Statement(block, StatementRole.DECLARATION, interval, build_quantifier(interval))
            for relation, pattern in _BOUND_HEADERS.items():
                if subject and value is not None and (match := pattern.fullmatch(header.text)):
                    body = make_comparison(subject, relation, Number(value))
                    is_exact = not match[1] or match[1].startswith(" (")
                    role = StatementRole.STANDALONE if is_exact else StatementRole.AMBIGUOUS
                    yield Statement(
                        block,
                        role,
                        body,
                        build_quantifier(body),
                        reason=f"the table column `{header.text}` may contain variable bounds",
                    )
