"""Builds the column template and the index restrictions of each variable."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_optfidelity.frontends.math.document.statements import StatementRole
from pytest_optfidelity.frontends.math.lowering.definitions import SymbolLowerer
from pytest_optfidelity.frontends.math.lowering.existence_conditions import lower_existence_condition
from pytest_optfidelity.frontends.math.parser.nodes import (
    Aggregate,
    Comparison,
    DistinctIndices,
    IndexName,
    Label,
    get_literal_member,
    get_relations,
)
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.cyclic_indices import declares_cyclic_indices
from pytest_optfidelity.frontends.math.semantics.descriptions import INDEX_PREFIX
from pytest_optfidelity.frontends.math.semantics.sparse_sets import find_spec_supports, find_stated_supports
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.sparse_model import Column, Model
from pytest_optfidelity.ir.symbolic_model import SymbolKey


def build_symbolic_model(
    lowerer: SymbolLowerer, objective: ir.Statement, rows: Iterable[ir.Statement]
) -> ir.SymbolicModel:
    symbols, candidate = lowerer.symbols, lowerer.symbols.candidate
    variables = sorted(symbols.variables)
    conditions = {key: condition for key in variables if (condition := lower_existence_condition(key, lowerer))}
    return ir.SymbolicModel(
        objective,
        candidate.objective_statement.sense == "max",
        tuple(rows),
        {key: _make_column(key, symbols) for key in variables},
        lowerer.definitions,
        frozenset(key for key in variables if _is_off_diagonal(key, symbols)),
        {key: supports for key in variables if (supports := _find_supports(key, symbols)) or key in conditions},
        conditions,
        is_cyclic=bool(symbols.problem.sets) and declares_cyclic_indices(candidate),
    )


def _find_supports(key: SymbolKey, symbols: SymbolTable) -> tuple[ir.Support, ...]:
    if symbols.problem.sparse:
        return find_spec_supports(
            key, symbols.binder.infer_shape(key), symbols.candidate, symbols.problem, symbols.sets.sparse_bindings
        )
    if key.arity < 2:
        return ()
    tuple_set_keys = {
        set_key
        for names, set_key in symbols.sets.memberships
        if len(names) > 1 and not set_key.arity and set_key in symbols.roles
    }
    supports = () if symbols.problem.sets else find_stated_supports(key, symbols.candidate, tuple_set_keys)
    data_support = symbols.candidate.values.supports.get(key)
    return supports or ((ir.Support(data_support, (0, 1)),) if data_support else ())


def _make_column(key: SymbolKey, symbols: SymbolTable) -> Column:
    definition = symbols.candidate.definitions.get(key)
    is_general = definition is not None and all(isinstance(index, IndexName) for index in definition.reference.children)
    shape: tuple[str | None, ...] = (None,) * key.arity
    if key.arity and symbols.problem.sets:
        references = [reference for reference, _ in symbols.binder.uses[key]]
        labels = [
            label.text
            for reference in references
            for label in reference.find_all(Label)
            if SymbolKey(label.text) not in symbols.roles
        ]
        known_labels = symbols.bind_instance(symbols.problem.visible_instance).members if labels else {}
        is_summed = any(key in aggregate.find_keys() for aggregate in symbols.candidate.objective.find_all(Aggregate))
        has_index = is_general or any(reference.find_all(IndexName) for reference in references)
        if has_index and (is_summed or all(label.lower() in known_labels for label in labels)):
            shape = symbols.binder.infer_shape(key)
    description = definition.text.replace(INDEX_PREFIX, "") if definition and is_general else ""
    return Column(
        key.name, description=description, sets=shape, declaration=definition.block.source if definition else None
    )


def _is_off_diagonal(key: SymbolKey, symbols: SymbolTable) -> bool:
    """Return whether the variable `key` is declared for distinct indices only."""
    if key.arity != 2 or len(set(symbols.binder.infer_shape(key))) > 1:
        return False
    if any(reference.children[0] == reference.children[1] for reference, _ in symbols.binder.uses[key]):
        return False
    for statement in symbols.candidate.statements:
        reference = statement.bounded_reference
        if (
            reference
            and reference.key == key
            and (statement.relations == ("in",) or statement.role is StatementRole.DECLARATION)
        ):
            conditions = [node for node in statement.quantifier if isinstance(node, Comparison | DistinctIndices)]
            if any(
                set(reference.children) <= set(node.children) and get_relations(node) in ((), ("!=",), ("<",), (">",))
                for node in conditions
            ):
                return True
    definition = symbols.candidate.definitions.get(key)
    return definition is not None and "≠" in definition.shared_text


def describe_entries(model: Model, candidate: CandidateModel) -> Model:
    """Return `model` with the description that `candidate` gives each individual entry, such as `x_1`."""
    descriptions = {
        (
            description.key.name,
            tuple(map(get_literal_member, description.reference.children)),
        ): description.text.replace(INDEX_PREFIX, "")
        for description in reversed(candidate.glossary.descriptions)
        if description.key.arity
        and description.is_definition
        and description.block.index <= candidate.block_range.stop
        and description.is_descriptive
    }
    columns = [
        replace(column, description=descriptions[column.family, column.index])
        if (column.family, column.index) in descriptions
        else column
        for column in model.columns
    ]
    return replace(model, columns=columns)
