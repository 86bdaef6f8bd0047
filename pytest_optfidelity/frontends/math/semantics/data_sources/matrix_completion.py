"""Completes symmetric and sparse matrices, and restricts the variables that a sparse matrix applies to."""

from collections.abc import Collection, Iterator
from itertools import product

from pytest_optfidelity.frontends.math.parser.nodes import (
    Comparison,
    IndexName,
    Multiply,
    Number,
    Reference,
)
from pytest_optfidelity.frontends.math.semantics.data_sources.context import DataContext
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey


def complete_matrices(context: DataContext) -> None:
    """Mirror symmetric matrices. Default a sparse matrix to 0, and restrict its paired variables to its entries."""
    values = context.values
    for key, entries in list(values.entries.items()):
        if key.arity != 2 or key in context.variables or key not in context.uses:
            continue
        if _is_symmetric(key, context):
            entries = values.entries[key] = {**{index[::-1]: value for index, value in entries.items()}, **entries}
        rows, columns = (set(labels) for labels in zip(*entries, strict=True))
        lacks_only_diagonal = (
            rows == columns
            and len(entries) == len(rows) * (len(rows) - 1)
            and all(row != column for row, column in entries)
        )
        if lacks_only_diagonal or (context.is_external(key) and len(entries) < len(rows) * len(columns)):
            values.defaults = {key: 0.0, **values.defaults}
            for variable in _iter_paired_variables(key, context):
                support_key = SymbolKey(f"entries of {variable.name}")
                values.sets.setdefault(
                    support_key, (*entries, *_iter_out_of_set_indices(variable, rows | columns, context))
                )
                values.supports.setdefault(variable, support_key)
                context.record_assumption(variable, f"is restricted to the indices at which `{key.name}` has a value")


def _is_symmetric(key: SymbolKey, context: DataContext) -> bool:
    return any(
        body == Reference(tuple(map(IndexName, indices[::-1])), key)
        for indices, body in context.values.formulas.get(key, ())
    )


def _iter_paired_variables(key: SymbolKey, context: DataContext) -> Iterator[SymbolKey]:
    """Yield the variables that `key` multiplies or bounds with the same indices."""
    for node in (
        node for tree in context.trees for node in tree.walk_tree() if isinstance(node, Multiply | Comparison)
    ):
        references = [child for child in node.children if isinstance(child, Reference)]
        index_tuples = {reference.children for reference in references if reference.key == key}
        yield from dict.fromkeys(
            reference.key
            for reference in references
            if reference.key in context.variables and reference.children in index_tuples
        )


def _iter_out_of_set_indices(variable: SymbolKey, members: Collection[Member], context: DataContext) -> Iterator[Index]:
    """Yield the indices of `variable` that have a literal component outside `members`, such as a dummy node 0."""
    for reference in dict.fromkeys(reference for reference, _ in context.uses[variable]):
        axes = [
            [int(index.value)] if isinstance(index, Number) else sorted(members, key=str)
            for index in reference.children
        ]
        if any(axis[0] not in members for axis in axes) and all(isinstance(member, int) for member in members):
            yield from product(*axes)
