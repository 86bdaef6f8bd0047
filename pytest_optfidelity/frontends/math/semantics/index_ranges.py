"""Collects the ranges that an answer gives its indices, as defaults for the formulas that give none."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.document.statement_extraction import IndexRange
from pytest_optfidelity.frontends.math.document.statements import (
    Statement,
    wrap_statements,
)
from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Loop,
    Node,
    Number,
    Range,
    Reference,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import (
    filter_loops,
    find_free_indices,
    get_only_index,
)
from pytest_optfidelity.frontends.math.semantics.descriptions import SymbolDescription
from pytest_optfidelity.frontends.math.semantics.literal_sets import LiteralSets, get_superset
from pytest_optfidelity.ir.symbolic_model import SymbolKey


class PartialRange(NamedTuple):
    iterable: Node
    # The complete set, or `iterable` if the answer does not name one.
    superset: Node


def collect_index_ranges(
    objective: Node,
    objective_statement: Statement,
    statements: Sequence[Statement],
    ranges: Sequence[IndexRange],
    block_range: range,
) -> dict[str, list[Node]]:
    # The objective usually ranges over a complete set, whereas a declaration can range over a subset.
    loops = [*objective.find_all(Loop), *filter_loops(objective_statement.quantifier)]
    loops += [
        loop for block_index, loop in sorted(ranges, key=lambda index_range: index_range.block_index not in block_range)
    ]
    use_counts = Counter(loop for tree in wrap_statements(statements) for loop in tree.find_all(Loop))
    index_ranges: dict[str, list[Node]] = {}
    for loop in (*loops, *(loop for loop, _ in use_counts.most_common())):
        if len(loop.names) == 1 and loop.iterable != IMPLICIT_RANGE and not find_free_indices(loop.iterable):
            index_ranges.setdefault(loop.names[0], []).append(loop.iterable)
    return index_ranges


def separate_shared_ranges(statement: Statement, index_ranges: Mapping[str, Sequence[Node]]) -> Statement:
    """Separate two indices that share a range in `statement` if their other `index_ranges` are disjoint."""
    quantifier = list(statement.quantifier)
    for position, (first, second) in enumerate(pairwise(statement.quantifier)):
        if (
            isinstance(first, Loop)
            and isinstance(second, Loop)
            and first.iterable is second.iterable is not IMPLICIT_RANGE
        ):
            first_ranges, second_ranges = (
                [iterable for iterable in index_ranges.get(loop.names[0], ()) if iterable is not loop.iterable]
                for loop in (first, second)
            )
            is_subset = any(
                first.iterable in iterable.children or iterable in first.iterable.children for iterable in first_ranges
            )
            if first_ranges and not is_subset and not set(first_ranges) & {first.iterable, *second_ranges}:
                quantifier[position] = first.replace_children(first_ranges[:1])
    return replace(statement, quantifier=tuple(quantifier)) if len(quantifier) > 1 else statement


def find_partial_ranges(
    definitions: Mapping[SymbolKey, SymbolDescription],
    ranges: Sequence[IndexRange],
    literals: LiteralSets,
    set_keys: Iterable[SymbolKey],
) -> dict[SymbolKey, PartialRange]:
    """Return each vector's declared range that omits the first member of a set, as in "u_i for i = 2, ..., n"."""
    loops = {(block_index, loop.names): loop for block_index, loop in ranges}
    supersets = {
        tuple(members[1:]): Reference((), key)
        for key in (set_keys if loops else ())
        if (members := literals.get_set_members(key))
    }
    partial_ranges = {}
    for key, definition in definitions.items():
        loop = loops.get((definition.block.index, (get_only_index(definition.reference) or "",)))
        if loop and key.arity == 1 and definition.section is not SectionKind.CONSTRAINTS:
            listed = tuple(literals.get_range_members(loop.iterable) or ())
            superset = supersets[listed] if listed and listed in supersets else get_superset(loop.iterable)
            if superset is not loop.iterable or (isinstance(superset, Range) and superset.children[0] == Number(2)):
                partial_ranges[key] = PartialRange(loop.iterable, superset)
    return partial_ranges


def widen_partial_ranges(index_ranges: dict[str, list[Node]], partial_ranges: Iterable[PartialRange]) -> None:
    """Replace each of `partial_ranges` with its superset where it is the default range in `index_ranges`."""
    for iterable, superset in partial_ranges:
        for iterables in index_ranges.values():
            if iterables[0] is iterable:
                iterables[:] = [*(other for other in iterables if other is not iterable), superset]
