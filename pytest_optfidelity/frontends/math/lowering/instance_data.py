"""Detects the visible instance's data in a symbolic model: instantiated rows and inlined values."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.arrays import Floats, Member
from pytest_optfidelity.ir.grounding import ground_model
from pytest_optfidelity.ir.problem import Problem
from pytest_optfidelity.ir.sparse_model import Model, Source


def remove_instantiated_rows(symbolic_model: ir.SymbolicModel, data: ir.BoundData) -> tuple[ir.SymbolicModel, Model]:
    """Remove the numeric rows that only restate a general statement. Return the result and its sparse model."""
    model, statements = ground_model(symbolic_model, data), symbolic_model.statements
    if not symbolic_model.objective.body.collect_values("aggregate"):
        return symbolic_model, model
    numeric_sources = {statement.source for statement in statements if _is_numeric(statement)}
    general_sources = {
        statement.source for statement in statements if statement.body.collect_values("parameter")
    } - numeric_sources
    if not numeric_sources or not general_sources:
        return symbolic_model, model
    general_rows: defaultdict[object, list[int]] = defaultdict(list)
    for row in range(model.row_count):
        if model.get_row_source(row) in general_sources:
            general_rows[_get_sign_pattern(model, row)].append(row)
    restating_sources: set[Source] = set()
    notes = []
    for row in range(model.row_count):
        source = model.get_row_source(row)
        if source in numeric_sources and (similar_rows := general_rows.get(_get_sign_pattern(model, row))):
            if any(np.allclose(_normalize_row(model, row), _normalize_row(model, other)) for other in similar_rows):
                restating_sources.add(source)
            elif source.is_implicit:
                restating_sources.add(source)
                notes.append(f"Line {source.line} disagrees with the general statement that it instantiates.")
    domain_keys = {
        statement.body.args[0].value
        for statement in statements
        if statement.body.op == "domain" and statement.quantifier
    }
    restating_sources |= {
        statement.source
        for statement in statements
        if statement.source in numeric_sources
        and statement.body.op == "domain"
        and statement.body.args[0].value in domain_keys
    }
    if not restating_sources:
        return symbolic_model, model
    symbolic_model = replace(
        symbolic_model,
        statements=tuple(statement for statement in statements if statement.source not in restating_sources),
    )
    model = ground_model(symbolic_model, data)
    return symbolic_model, replace(model, notes=(*model.notes, *notes))


def _is_numeric(statement: ir.Statement) -> bool:
    variables = [node for node in statement.body.walk() if node.op == "variable"]
    has_literal_indices = all(
        node.args and {index.op for index in node.args} <= {"number", "label"} for node in variables
    )
    return has_literal_indices and not statement.body.collect_values("parameter")


def _get_sign_pattern(model: Model, row: int) -> object:
    columns, coefficients = model.get_row(row)
    direction = int(np.isfinite(model.upper[row])) - int(np.isfinite(model.lower[row]))
    return tuple(columns), tuple(np.sign(coefficients) * direction)


def _normalize_row(model: Model, row: int) -> Floats:
    coefficients = model.get_row(row)[1]
    limit = model.upper[row] if np.isfinite(model.upper[row]) else model.lower[row]
    return np.append(coefficients, limit) / (coefficients[0] if len(coefficients) else 1)


def has_inlined_data(symbolic_model: ir.SymbolicModel, symbols: SymbolTable) -> bool:
    """Return whether `symbolic_model` hard-codes data of the visible instance, and so is valid for no other."""
    problem = symbols.problem
    if not symbols.bindings:
        return True
    trees = [
        tree
        for statement in (symbolic_model.objective, *symbolic_model.statements)
        for tree in (statement.body, *statement.quantifier)
    ]
    nodes = [
        node
        for tree in (*trees, *(definition.body for definition in symbolic_model.definitions.values()))
        for node in tree.walk()
    ]
    keys = {node.value for node in nodes if node.op in ("parameter", "set")}
    scalar_keys = {key for key in keys if key in symbols.stated_parameters and not key.arity}
    stated_set_keys = {
        key for key, members in symbols.stated_sets.items() if not _are_category_labels(members, problem)
    }
    if keys.isdisjoint(symbols.bindings) or (keys - scalar_keys) & {*symbols.stated_parameters, *stated_set_keys}:
        return True
    if not _are_category_labels({node.value for node in nodes if node.op == "label"}, problem):
        return True
    if any(node.op == "for" and _is_literal_range(node.args[0]) for node in nodes):
        return True
    written_numbers = {abs(node.value) for node in nodes if node.op == "number"} | {
        abs(symbols.stated_parameters[key][()]) for key in scalar_keys
    }
    used_names = {symbols.bindings[key].parameter.name for key in keys if key in symbols.bindings}
    for name, values in problem.visible_instance.values.items():
        if name not in used_names and set() < set(np.abs(values).ravel().tolist()) - {0, 1} <= written_numbers:
            return True
    set_sizes = {len(members) for members in problem.visible_instance.members.values()} - {1, 2}
    first_indices = (node.args[0] for node in nodes if node.op == "variable" and node.args)
    return bool(set_sizes & written_numbers) or any(index.op == "number" and index.value > 1 for index in first_indices)


def _are_category_labels(labels: Collection[Member], problem: Problem) -> bool:
    """Return whether each of `labels` is a word of a parameter name in `problem` and is not a set member."""
    words = {word for name in problem.parameters for word in name.lower().split("_")}
    words -= {str(member).lower() for members in problem.visible_instance.members.values() for member in members}
    return all(isinstance(label, str) and len(label) > 2 and label.lower() in words for label in labels)


def _is_literal_range(iterable: ir.Node) -> bool:
    return (iterable.op == "span" and iterable.args[1].op == "number") or (
        iterable.op == "list" and len(iterable.args) > 1
    )
