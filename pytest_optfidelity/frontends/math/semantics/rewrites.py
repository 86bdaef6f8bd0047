"""Rewrites of a candidate model that precede the symbol table. Each returns a new model."""

from collections.abc import Collection
from dataclasses import replace

from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.document.model_selection import has_transpose
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole, is_initial_entry
from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Add,
    Aggregate,
    Call,
    Comparison,
    IndexName,
    Multiply,
    Node,
    Number,
    Power,
    Reference,
    find_numbers,
    get_key,
    make_comparison,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import build_quantifier
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.descriptions import Glossary, SymbolDescription
from pytest_optfidelity.frontends.math.semantics.stated_values import StatedValues
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts

_TRANSPOSE_SUFFIX = "^T"
_COLUMN_INDEX, _ROW_INDEX = IndexName("#column"), IndexName("#row")


def expand_matrix_form(candidate: CandidateModel) -> CandidateModel:
    """Rewrite `candidate` with explicit indices if it is in matrix form, such as `min c^T x` subject to `A x >= b`."""
    objective = candidate.objective
    if (
        not isinstance(objective, Multiply)
        or not has_transpose(objective)
        or not (vector_key := get_key(objective.children[-1]))
    ):
        return candidate
    scalar_keys = {key for key in candidate.values.entries if not key.arity}
    expression = _index_expression(objective, vector_key, _COLUMN_INDEX, scalar_keys)
    statements = [
        _index_statement(statement, vector_key, scalar_keys, candidate.values) for statement in candidate.statements
    ]
    return _describe_vector_entries(
        replace(candidate, objective_expressions=[(candidate.objective_statement, expression)], statements=statements)
    )


def expand_dot_products(candidate: CandidateModel) -> CandidateModel:
    """Rewrite the dot products and Euclidean norms of `candidate` as sums over an additional index."""
    if not any(key.name.endswith(_TRANSPOSE_SUFFIX) for tree in candidate.trees for key in tree.find_keys()):
        return candidate
    statements = [
        replace(statement, body=statement.body and _expand_vector_terms(statement.body))
        for statement in candidate.statements
    ]
    return _describe_vector_entries(replace(candidate, statements=statements))


def _expand_vector_terms(tree: Node) -> Node:
    loop = make_loop([_COLUMN_INDEX.name], IMPLICIT_RANGE)
    match tree:
        case Multiply((Reference(_, key) as row, Reference() as vector)) if key.name.endswith(_TRANSPOSE_SUFFIX):
            return Aggregate(
                (
                    Multiply(
                        tuple(_index_symbol(factor.key, *factor.children, _COLUMN_INDEX) for factor in (row, vector))
                    ),
                    loop,
                ),
                "sum",
            )
        case Call((Reference(indices, key),), "norm"):
            return Call(
                (Aggregate((Power((_index_symbol(key, *indices, _COLUMN_INDEX), Number(2.0))), loop), "sum"),), "sqrt"
            )
        case Call((Add() as total,), "norm") if any(key.name.endswith(_TRANSPOSE_SUFFIX) for key in total.find_keys()):
            return Call((_expand_vector_terms(total),), "abs")  # the norm of a scalar
    return tree.replace_children(map(_expand_vector_terms, tree.children))


def _describe_vector_entries(candidate: CandidateModel) -> CandidateModel:
    """Copy the description of each vector or matrix to its entries."""
    definitions = dict(candidate.definitions)
    for reference in (reference for tree in candidate.trees for reference in tree.find_all(Reference)):
        if description := definitions.get(SymbolKey(reference.key.name)):
            definitions.setdefault(reference.key, replace(description, reference=reference))
    return replace(candidate, definitions=definitions)


def _index_statement(
    statement: Statement, vector_key: SymbolKey, scalar_keys: set[SymbolKey], values: StatedValues
) -> Statement:
    body = statement.body
    if not isinstance(body, Comparison) or vector_key not in body.find_keys() or isinstance(body.children[1], Power):
        return statement
    factor_keys = [key for product in body.find_all(Multiply) if (key := get_key(product.children[0]))]
    matrix_keys = [SymbolKey(key.name.removesuffix(_TRANSPOSE_SUFFIX), 2) for key in factor_keys]
    has_matrix = any(not key.name.endswith(_TRANSPOSE_SUFFIX) and key not in scalar_keys for key in factor_keys)
    has_matrix |= any(key in values.arrays or key.name.isupper() for key in matrix_keys)
    if factor_keys and not has_matrix:  # the limit of one dot product is a scalar
        scalar_keys = scalar_keys | {key for side in body.children if (key := get_key(side))}
    sides = body.children[:1] if body.relations == ("in",) else body.children
    indexed_sides = [
        _index_expression(side, vector_key, _ROW_INDEX if has_matrix else _COLUMN_INDEX, scalar_keys) for side in sides
    ]
    body = body.replace_children([*indexed_sides, *body.children[len(sides) :]])
    return replace(statement, body=body, quantifier=build_quantifier(body))


def _index_expression(tree: Node, vector_key: SymbolKey, index: Node, scalar_keys: Collection[SymbolKey]) -> Node:
    """Return entry `index` of an expression in which `vector_key` is the vector of variables."""
    match tree:
        case Reference((), key) if key not in scalar_keys:
            return _index_symbol(key, index)
        case Multiply((Power(), Reference((), key))) if key == vector_key:
            factor: Node = Number(1.0)  # a row of ones
        case Multiply((Reference(_, factor_key), Reference((), key))) if (
            key == vector_key and factor_key not in scalar_keys
        ):
            indices = (
                (_COLUMN_INDEX, _ROW_INDEX)
                if factor_key.name.endswith(_TRANSPOSE_SUFFIX)
                else (_ROW_INDEX, _COLUMN_INDEX)
            )
            factor = _index_symbol(factor_key, *((_COLUMN_INDEX,) if index == _COLUMN_INDEX else indices))
        case _:
            return tree.replace_children(
                _index_expression(child, vector_key, index, scalar_keys) for child in tree.children
            )
    term = Multiply((factor, _index_symbol(vector_key, _COLUMN_INDEX)))
    return Aggregate((term, make_loop([_COLUMN_INDEX.name], IMPLICIT_RANGE)), "sum")


def _index_symbol(key: SymbolKey, *indices: Node) -> Reference:
    return Reference(indices, SymbolKey(key.name.removesuffix(_TRANSPOSE_SUFFIX), len(indices)))


def promote_initial_values(candidate: CandidateModel) -> CandidateModel:
    """Equate each initial entry (`s_0`) that `candidate` describes as data with a new parameter."""
    initial_descriptions = [
        description for description in candidate.glossary.descriptions if _is_initial_data(description)
    ]
    if not initial_descriptions:
        return candidate
    general = [
        description for description in candidate.glossary.descriptions if description not in initial_descriptions
    ]
    indexed_keys = {
        description.key
        for description in general
        if description.reference.find_all(IndexName) and not is_initial_entry(description.reference)
    }
    remaining = Glossary(
        [
            description
            for description in candidate.glossary.descriptions
            if description in general or description.key not in indexed_keys
        ]
    )
    statements, definitions, entries = (
        list(candidate.statements),
        remaining.select_definitions(candidate.block_range),
        dict(candidate.values.entries),
    )
    for description in initial_descriptions:
        entry, key = description.reference, description.key
        if key not in indexed_keys or any(
            statement.left_key and statement.body and statement.body.children[0] == entry for statement in statements
        ):
            continue
        indices = tuple(entry.find_all(IndexName))
        parameter = Reference(indices, SymbolKey(f"{key.name}_0", len(indices)))
        definitions[parameter.key] = replace(description, reference=parameter, section=SectionKind.PARAMETERS)
        if (0,) in entries.get(key, {}):
            entries[key] = dict(entries[key])
            entries[parameter.key] = {(): entries[key].pop((0,))}
        equation = make_comparison(entry, "=", parameter)
        statements.append(Statement(description.block, StatementRole.INLINE, equation, build_quantifier(equation)))
    return replace(
        candidate,
        statements=statements,
        definitions={**candidate.definitions, **definitions},
        values=replace(candidate.values, entries=entries),
    )


def _is_initial_data(description: SymbolDescription) -> bool:
    if not is_initial_entry(description.reference):
        return False
    concepts, is_parameter = extract_concepts(description.text), description.section is SectionKind.PARAMETERS
    is_listed = is_parameter and isinstance(description.clause, Reference) and bool(concepts)
    return (description.is_definition or is_listed) and (is_parameter or "initial" in concepts)


def split_numbered_scalars(candidate: CandidateModel) -> CandidateModel:
    """Convert numbered entries (`c_1`, `c_2`) to scalars if all are described as parameters and none has a value."""
    references = {reference for tree in candidate.trees for reference in tree.find_all(Reference) if reference.children}
    descriptions = {
        description.reference: description
        for description in reversed(candidate.glossary.descriptions)
        if description.is_definition and description.section is SectionKind.PARAMETERS
    }
    indexed_keys = {
        reference.key
        for reference in references
        if reference not in descriptions or list(map(type, reference.children)) != [Number]
    }
    scalars: dict[Node, Reference] = {
        reference: Reference((), SymbolKey(f"{reference.key.name}_{find_numbers(reference)[0]:g}"))
        for reference in references
        if reference.key not in indexed_keys and not candidate.values.has_numbers(reference.key)
    }
    if not scalars:
        return candidate

    def rename_references(node: Node) -> Node:
        return scalars.get(node) or node.replace_children(map(rename_references, node.children))

    formulas = {
        key: [definition._replace(body=rename_references(definition.body)) for definition in definitions]
        for key, definitions in candidate.values.formulas.items()
    }
    definitions = {
        scalars[reference].key: replace(descriptions[reference], reference=scalars[reference])
        for reference in references
        if reference in scalars
    }
    return replace(
        candidate,
        objective_expressions=[
            (statement, rename_references(expression)) for statement, expression in candidate.objective_expressions
        ],
        statements=[
            replace(statement, body=statement.body and rename_references(statement.body))
            for statement in candidate.statements
        ],
        values=replace(candidate.values, formulas=formulas),
        definitions={**candidate.definitions, **definitions},
    )
