"""Converts a model captured in the script process to a sparse model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.python.extraction import Script
from pytest_optfidelity.frontends.python.protocol import (
    CapturedModel,
    CapturedVariable,
    Expression,
    RangeConstraint,
    SourceLabel,
)
from pytest_optfidelity.ir.linear_expression import (
    CONSTANT,
    Comparison,
    LinearExpression,
    add_terms,
    build_comparisons,
)
from pytest_optfidelity.ir.model_builder import ModelBuilder
from pytest_optfidelity.ir.sparse_model import Column, Domain, Model, Source


def convert_captured_model(capture: CapturedModel, script: Script) -> Model:
    structure = capture.structure
    if not _is_valid_capture(capture, script):
        raise UnreadableAnswer("invalid model report from the script: an index or a line number is out of range")
    get_line_text = cache(script.get_line_text)

    @cache
    def get_source(family: str, line: int | None) -> Source:
        return Source(family, line, get_line_text(line))

    builder = ModelBuilder()
    builder.notes.update(dict.fromkeys(capture.notes))
    for variable, label in zip(structure.variables, capture.variable_labels, strict=True):
        builder.add_column(
            _make_column(label, get_source(label.family, label.line)), _infer_domain(variable), label.name
        )
    for disjunction, label in zip(structure.constraints, capture.constraint_labels, strict=True):
        source = get_source(label.family, label.line)
        guard = _convert_expression(builder, disjunction.guard, source) or None
        alternatives = [
            [part for row_range in alternative for part in _convert_range(builder, row_range, source)]
            for alternative in disjunction.alternatives
        ]
        if len(alternatives) != 1:
            builder.add_disjunction(alternatives, source, guard)
            continue
        for comparison in alternatives[0]:
            builder.add_constraint(comparison, source, guard)
    _add_bound_constraints(builder, capture)
    objective = get_source("objective", capture.objective_line)
    return builder.build_model(
        _convert_expression(builder, structure.objective, objective), structure.maximize, objective
    )


def _is_valid_capture(capture: CapturedModel, script: Script) -> bool:
    """Validate the indices and line numbers in `capture`, which the untrusted script can forge."""
    structure = capture.structure
    column_count = len(structure.variables)
    ranges = [
        row_range
        for disjunction in structure.constraints
        for alternative in disjunction.alternatives
        for row_range in alternative
    ]
    expressions = [structure.objective, *(disjunction.guard for disjunction in structure.constraints)]
    expressions += [
        expression for row_range in ranges for expression in (row_range.expression, *row_range.max_operands)
    ]
    lines = {capture.objective_line, *(label.line for label in capture.variable_labels + capture.constraint_labels)}
    return (
        0 < column_count == len(capture.variable_labels)
        and len(structure.constraints) == len(capture.constraint_labels)
        and lines <= {None, *script.lines}
        and all(0 <= factor < column_count for terms in expressions for _, factors in terms for factor in factors)
    )


def _make_column(label: SourceLabel, declaration: Source) -> Column:
    return Column(
        label.family,
        label.index,
        label.description,
        declaration=declaration,
        is_auxiliary=label.is_generated,
        is_generated=label.is_generated,
    )


def _infer_domain(variable: CapturedVariable) -> Domain:
    if not variable.is_integer:
        return Domain.CONTINUOUS
    return Domain.BINARY if variable.lower >= 0 and variable.upper <= 1 else Domain.INTEGER


def _convert_expression(builder: ModelBuilder, expression: Expression, source: Source) -> LinearExpression:
    total: LinearExpression = {}
    for coefficient, factors in expression:
        term = {factors[0] if factors else CONSTANT: coefficient}
        for factor in factors[1:]:
            term = builder.multiply_expressions(term, {factor: 1.0}, source)
        if not math.isfinite(coefficient):
            raise UnreadableAnswer(f"the coefficient {coefficient} is not finite", source.line, source.text)
        add_terms(total, term)
    return total


def _convert_range(builder: ModelBuilder, row_range: RangeConstraint, source: Source) -> list[Comparison]:
    left_side = _convert_expression(builder, row_range.expression, source)
    if row_range.max_operands:
        add_terms(
            left_side,
            builder.add_maximum(
                [_convert_expression(builder, part, source) for part in row_range.max_operands], source
            ),
        )
    if not (row_range.lower < math.inf and row_range.upper > -math.inf):
        raise UnreadableAnswer(
            f"the constraint bounds [{row_range.lower}, {row_range.upper}] are invalid", source.line, source.text
        )
    return build_comparisons(left_side, row_range.lower, row_range.upper)


def _add_bound_constraints(builder: ModelBuilder, capture: CapturedModel) -> None:
    """Add the variable bounds in `capture` to `builder` as rows, with a lower and an upper source per declaration."""
    variables = capture.structure.variables
    for declaration, columns in _group_by_declaration(builder.columns[: len(variables)]).items():
        is_generated = builder.columns[columns[0]].is_generated
        is_default = all(variables[column].lower == capture.default_lower for column in columns)
        lower_source = replace(
            declaration, family=f"{declaration.family}_lower", is_implicit=is_generated or is_default
        )
        upper_source = replace(declaration, family=f"{declaration.family}_upper", is_implicit=is_generated)
        for column in columns:
            lower, upper = variables[column].lower, variables[column].upper
            if builder.domains[column] == Domain.BINARY:
                lower, upper = -math.inf if lower == 0 else lower, math.inf if upper == 1 else upper
            for bounds, source in ((lower, math.inf), lower_source), ((-math.inf, upper), upper_source):
                for comparison in _convert_range(builder, RangeConstraint([(1.0, (column,))], *bounds), source):
                    builder.add_constraint(comparison, source)


def _group_by_declaration(columns: Sequence[Column]) -> dict[Source, list[int]]:
    declarations: dict[Source, list[int]] = {}
    for index, column in enumerate(columns):
        declarations.setdefault(column.declaration or Source(column.family), []).append(index)
    return declarations
