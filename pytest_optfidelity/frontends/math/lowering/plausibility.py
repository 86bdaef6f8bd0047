"""Rejects a model that is more likely a parsing error than the answer's intended model."""

import numpy as np

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.math.parser.nodes import IndexName, get_literal_member
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Column, Model, count_row_entries
from pytest_optfidelity.ir.symbolic_model import SymbolKey


def check_plausibility(model: Model, symbolic_model: ir.SymbolicModel, symbols: SymbolTable) -> None:
    if not model.cost.any() and symbolic_model.objective.body.collect_values("parameter"):
        raise AmbiguousAnswer(
            "every term of the objective has the coefficient 0", model.objective.line, model.objective.text
        )
    if (name_key := symbols.candidate.objective_statement.left_key) and name_key in symbols.sets.bindings:
        raise AmbiguousAnswer(
            f"`{name_key.name}` is both the objective value and the size of a set",
            model.objective.line,
            model.objective.text,
        )
    _check_objective_variables(model)
    _check_index_ranges(model, symbolic_model, symbols)
    _check_conflicting_bounds(model)
    _check_unresolved_indices(model)
    _check_mixed_labels(model, symbols)


def _check_objective_variables(model: Model) -> None:
    """Raise `AmbiguousAnswer` if the objective of `model` is one continuous variable that occurs in no row."""
    cost_columns = np.flatnonzero(model.cost)
    if (
        len(cost_columns) == 1
        and not model.domains[cost_columns[0]]
        and not model.products
        and cost_columns[0] not in model.matrix.indices
    ):
        raise AmbiguousAnswer(
            f"expected a definition or a constraint for the objective `{model.names[cost_columns[0]]}`",
            model.objective.line,
            model.objective.text,
        )


def _check_index_ranges(model: Model, symbolic_model: ir.SymbolicModel, symbols: SymbolTable) -> None:
    """Raise `UnreadableAnswer` if `model` has an out-of-range entry, such as `stock[0]`, that no equation defines."""
    shapes = {(column.family, len(column.sets)): column.sets for column in symbolic_model.variables.values()}
    listed_axes = {
        axis: {symbols.stated_labels.get(str(member).lower(), member) for member in members}
        for axis, members in symbols.variable_axes.items()
    }
    for column_index, column in enumerate(model.columns):
        key = SymbolKey(column.family, len(column.index))
        unlisted = [
            member
            for position, member in enumerate(column.index)
            if member not in listed_axes.get((key, position), (member,))
        ]
        if not column.is_generated and (unlisted or column.sets != shapes[key]):
            rows = model.matrix[:, [column_index]].nonzero()[0]
            entry_counts = count_row_entries(model.matrix)[rows]
            is_determined = (model.lower == model.upper)[rows] & (entry_counts <= 2)
            is_unknown_label = any(isinstance(member, str) for member in unlisted)
            is_free = not unlisted or (not model.cost[column_index] and not _has_literal_reference(column, symbols))
            if (entry_counts > 1).any() and (is_unknown_label or (is_free and not is_determined.any())):
                source = model.get_row_source(rows[np.argmax(entry_counts)])
                raise UnreadableAnswer(
                    f"`{model.names[column_index]}` has an out-of-range index and no defining equation",
                    source.line,
                    source.text,
                )


def _has_literal_reference(column: Column, symbols: SymbolTable) -> bool:
    """Return whether the answer references `column` with a literal index and no index arithmetic, as in `x_{i0}`."""
    return any(
        all(
            get_literal_member(index) == member or isinstance(index, IndexName)
            for index, member in zip(reference.children, column.index, strict=True)
        )
        and any(not isinstance(index, IndexName) for index in reference.children)
        for reference, _ in symbols.binder.uses[SymbolKey(column.family, len(column.index))]
    )


def _check_conflicting_bounds(model: Model) -> None:
    """Raise `AmbiguousAnswer` if an inline bound, or a value before the objective, makes a variable's bounds cross."""
    lower, upper = compute_explicit_bounds(model)
    for column_index in np.flatnonzero(lower > upper + TOLERANCE).tolist():
        for row in model.matrix[:, [column_index]].nonzero()[0]:
            source = model.get_row_source(row)
            is_leading_value = model.lower[row] == model.upper[row] and (source.line or 0) < (model.objective.line or 0)
            if (source.is_implicit or is_leading_value) and len(model.get_row(row)[0]) == 1:
                raise AmbiguousAnswer(
                    f"the lower bound {lower[column_index]:g} of `{model.names[column_index]}` exceeds "
                    f"the upper bound {upper[column_index]:g}",
                    source.line,
                    source.text,
                )


def _check_unresolved_indices(model: Model) -> None:
    """Raise `AmbiguousAnswer` if a scalar of `model` has only bounds and may be an entry of an indexed variable.

    An example is `y_n` when `y[1]` is also a variable, since `n` may be an index.
    """
    indexed_families = {column.family for column in model.columns if len(column.index) == 1}
    for column_index, column in enumerate(model.columns):
        base_name, _, subscript = column.family.partition("_")
        if not column.index and len(subscript) == 1 and base_name in indexed_families and not model.cost[column_index]:
            rows = model.matrix[:, [column_index]].nonzero()[0]
            if (count_row_entries(model.matrix)[rows] == 1).all():
                source = model.get_row_source(rows[0]) if len(rows) else model.objective
                raise AmbiguousAnswer(
                    f"subscript `{subscript}` of `{column.family}` could be an index or a label",
                    source.line,
                    source.text,
                )


def _check_mixed_labels(model: Model, symbols: SymbolTable) -> None:
    """Raise `AmbiguousAnswer` if one axis of a variable in `model` has both numbers and a label that no set lists."""
    numbered_axes = {
        (column.family, position)
        for column in model.columns
        for position, member in enumerate(column.index)
        if isinstance(member, int) and member
    }
    for column_index, column in enumerate(model.columns):
        for position, member in enumerate(column.index):
            if (
                isinstance(member, str)
                and (column.family, position) in numbered_axes
                and member not in symbols.member_labels
                and (SymbolKey(member) in symbols.candidate.definitions or len(member) == 1)
            ):
                rows = model.matrix[:, [column_index]].nonzero()[0]
                source = model.get_row_source(rows[0]) if len(rows) else model.objective
                raise AmbiguousAnswer(
                    f"expected a number for the index `{member}` of `{model.names[column_index]}`",
                    source.line,
                    source.text,
                )
