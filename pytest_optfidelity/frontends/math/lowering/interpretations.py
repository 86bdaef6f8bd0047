"""Builds the sparse models of every interpretation of a candidate model.

Adding rows is monotone, so the interpretations without and with all ambiguous rows bound the others. Alternative
objectives and parameter bindings are enumerated.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import NamedTuple

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.math.document.models import has_symbolic_coefficients
from pytest_optfidelity.frontends.math.document.statements import Statement
from pytest_optfidelity.frontends.math.lowering.assumptions import iter_assumptions
from pytest_optfidelity.frontends.math.lowering.columns import build_symbolic_model, describe_entries
from pytest_optfidelity.frontends.math.lowering.coverage import check_coverage
from pytest_optfidelity.frontends.math.lowering.definitions import SymbolLowerer
from pytest_optfidelity.frontends.math.lowering.expressions import UndefinedSymbolError
from pytest_optfidelity.frontends.math.lowering.instance_data import has_inlined_data, remove_instantiated_rows
from pytest_optfidelity.frontends.math.lowering.plausibility import check_plausibility
from pytest_optfidelity.frontends.math.lowering.statements import LoweredStatement, StatementLowerer, locate_error
from pytest_optfidelity.frontends.math.parser.nodes import Node
from pytest_optfidelity.frontends.math.parser.symbol_splitter import get_base_name
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.data_sources.binding import bind_external_data
from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import DataSource
from pytest_optfidelity.frontends.math.semantics.parameter_binding import AmbiguousBindingError
from pytest_optfidelity.frontends.math.semantics.rewrites import (
    expand_dot_products,
    expand_matrix_form,
    promote_initial_values,
    split_numbered_scalars,
)
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable
from pytest_optfidelity.frontends.math.semantics.variables import find_variables
from pytest_optfidelity.frontends.parse_result import Interpretation
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.grounding import ground_model
from pytest_optfidelity.ir.model_builder import UnboundedBigMError
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.sparse_model import LazySequence, Model, Source
from pytest_optfidelity.ir.symbolic_model import SymbolKey

# With more ambiguous statements than this, only the two bracketing interpretations are built.
MAX_ENUMERATED_STATEMENT_COUNT = 3
MAX_AMBIGUOUS_STATEMENT_COUNT = 40
MAX_BINDING_COUNT = 6
MAX_OBJECTIVE_COUNT = 4


class LoweringContext(NamedTuple):
    problem: Problem
    # The reference's variables. Their descriptions only help to tell variables from parameters.
    decisions: Sequence[Declaration]
    data_sources: Sequence[Callable[[], DataSource]]


@dataclass(frozen=True)
class LoweredModel:
    models: Sequence[Model]
    alternatives: Sequence[Interpretation]
    statements: Sequence[LoweredStatement]
    assumptions: Sequence[Assumption]
    candidate: CandidateModel


def lower_candidate(candidate: CandidateModel, context: LoweringContext) -> LoweredModel:
    """Lower `candidate` with the first of its objective expressions whose symbols are defined."""
    expressions = candidate.objective_expressions[:MAX_OBJECTIVE_COUNT]
    errors: list[UnreadableAnswer] = []
    for index, (statement, _) in enumerate(expressions):
        variant = replace(candidate, objective_statement=statement, objective_expressions=expressions[index:])
        try:
            try:
                return _lower_bindings(variant, context)
            except UnboundedBigMError:
                if context.problem.parameters:
                    raise
                return _lower_bindings(variant, context, binds_big_m=True)
        except UnreadableAnswer as error:
            errors.append(error)
            if error.line != statement.block.source.line or not isinstance(error, UndefinedSymbolError):
                break
    raise errors[-1]


def _lower_bindings(candidate: CandidateModel, context: LoweringContext, binds_big_m: bool = False) -> LoweredModel:
    """Lower `candidate` once for each way to resolve the ties between parameter bindings.

    With `binds_big_m`, a big-M that has no value is looked up in the data sources.
    """
    problem = context.problem
    candidate = promote_initial_values(expand_dot_products(expand_matrix_form(candidate)))
    if sum(not parameter.sets for parameter in problem.parameters.values()) > 1:
        candidate = split_numbered_scalars(candidate)
    variables = find_variables(candidate, problem, context.decisions)
    if not problem.parameters and any(key not in variables for tree in candidate.trees for key in tree.find_keys()):
        candidate = bind_external_data(candidate, variables, context.data_sources, binds_big_m)
    pending_choices: deque[dict[SymbolKey, Declaration]] = deque([{}])
    results: list[LoweredModel] = []
    first_tie: AmbiguousBindingError | None = None
    while pending_choices:
        choices = pending_choices.popleft()
        try:
            results.append(_lower_symbols(SymbolTable(candidate, problem, variables, choices)))
        except AmbiguousBindingError as tie:
            first_tie = first_tie or tie
            pending_choices += [choices | {tie.key: parameter} for parameter in tie.parameters]
        except UnreadableAnswer as error:
            raise first_tie or error from None
        if first_tie and len(results) + len(pending_choices) > MAX_BINDING_COUNT:
            raise first_tie
    primary, *others = results
    for other in others:
        assert first_tie is not None
        primary = add_alternative_model(primary, other, Source("", first_tie.line, first_tie.text), first_tie.cause)
    return primary


def add_alternative_model(primary: LoweredModel, other: LoweredModel, source: Source, reason: str) -> LoweredModel:
    return replace(
        primary, alternatives=[*primary.alternatives, Interpretation(other.models, source, reason), *other.alternatives]
    )


def _lower_symbols(symbols: SymbolTable) -> LoweredModel:
    candidate, lowerer = symbols.candidate, SymbolLowerer(symbols)
    objective = _lower_objective(lowerer, *candidate.objective_expressions[0])
    lowered = StatementLowerer(lowerer).lower_statements()
    rows = [row for entry in lowered if entry.statement.is_certain for row in entry.rows]
    if not any(entry.rows for entry in lowered):
        raise candidate.objective_statement.block.make_error(
            "expected at least one constraint, found only an objective", UnreadableAnswer
        )
    check_coverage(lowered, symbols)
    grounder = _InterpretationGrounder(symbols)
    symbolic_model = build_symbolic_model(lowerer, objective, rows)
    models = grounder.ground_instances(symbolic_model, is_primary=True)
    alternatives = list(grounder.iter_row_alternatives(symbolic_model, models[0], lowered))
    for statement, other_objective in _iter_other_objectives(lowerer, objective):
        other_models = grounder.ground_instances(replace(symbolic_model, objective=other_objective))
        if not _has_same_objective(models[0], other_models[0]):
            alternatives.append(
                Interpretation(other_models, statement.block.source, "the answer has more than one objective")
            )
    return LoweredModel(
        models, alternatives, lowered, [*candidate.values.assumptions, *iter_assumptions(lowered, symbols)], candidate
    )


def _lower_objective(lowerer: SymbolLowerer, statement: Statement, expression: Node) -> ir.Statement:
    try:
        if names := statement.trailing_names & {get_base_name(key) for key in lowerer.symbols.variables}:
            raise UnreadableAnswer(f"expected an operator before `{min(names)}`")
        return lowerer.expressions.lower_objective(expression, statement.block.source)
    except UnreadableAnswer as error:
        raise locate_error(error, statement, lowerer.symbols.candidate) from None


def _iter_other_objectives(lowerer: SymbolLowerer, objective: ir.Statement) -> Iterator[tuple[Statement, ir.Statement]]:
    """Yield each other distinct objective that can be lowered and is not a numeric instance of `objective`."""
    candidate = lowerer.symbols.candidate
    seen_statements, seen_bodies = {candidate.objective_statement}, {objective.body}
    for statement, expression in candidate.objective_expressions:
        if statement not in seen_statements and has_symbolic_coefficients(statement) == has_symbolic_coefficients(
            candidate.objective_statement
        ):
            with suppress(UnreadableAnswer):
                other = _lower_objective(lowerer, statement, expression)
                seen_statements.add(statement)
                if other.body not in seen_bodies:
                    seen_bodies.add(other.body)
                    yield statement, other


def _has_same_objective(first: Model, second: Model) -> bool:
    first_costs, second_costs = (
        {name: round(cost, 9) for name, cost in zip(model.names, model.cost.tolist(), strict=True) if cost}
        for model in (first, second)
    )
    return first_costs == second_costs and math.isclose(first.offset, second.offset)


class _InterpretationGrounder:
    def __init__(self, symbols: SymbolTable) -> None:
        self._symbols = symbols
        self._visible_data = symbols.bind_instance(symbols.problem.visible_instance)

    def ground_instances(self, symbolic_model: ir.SymbolicModel, is_primary: bool = False) -> Sequence[Model]:
        """Return one model for each instance, or only the visible instance's model if its data is inlined."""
        symbols, instances = self._symbols, self._symbols.problem.instances
        symbolic_model, visible_model = remove_instantiated_rows(symbolic_model, self._visible_data)
        if is_primary:
            check_plausibility(visible_model, symbolic_model, symbols)
        if has_inlined_data(symbolic_model, symbols):
            return [describe_entries(visible_model, symbols.candidate)]
        return LazySequence(
            len(instances),
            lambda index: (
                ground_model(symbolic_model, symbols.bind_instance(instances[index])) if index else visible_model
            ),
        )

    def iter_row_alternatives(
        self, symbolic_model: ir.SymbolicModel, model: Model, lowered: Sequence[LoweredStatement]
    ) -> Iterator[Interpretation]:
        """Yield an interpretation for each subset of the ambiguous statements that adds a row to `model`."""
        stated_rows = {(row.body, row.quantifier) for row in symbolic_model.statements}
        groups: dict[object, list[LoweredStatement]] = {}
        for entry in lowered:
            if not entry.statement.is_certain and not stated_rows.issuperset(
                (row.body, row.quantifier) for row in entry.rows
            ):
                groups.setdefault(entry.statement.run or entry.statement.block, []).append(entry)
        signature = _compute_signature(model) if groups else set()
        effective_groups = []
        for group in list(groups.values())[: MAX_AMBIGUOUS_STATEMENT_COUNT + 1]:
            source = group[0].statement.block.source
            if len(groups) > MAX_AMBIGUOUS_STATEMENT_COUNT:
                raise AmbiguousAnswer(
                    f"the ambiguous formula count {len(groups)} exceeds the limit of {MAX_AMBIGUOUS_STATEMENT_COUNT}",
                    source.line,
                    source.text,
                )
            try:
                extended = ground_model(_add_rows(symbolic_model, [group]), self._visible_data)
            except UnreadableAnswer as error:
                if group[0].statement.block.text.endswith(":"):
                    continue  # the following rows linearize this formula
                raise AmbiguousAnswer(error.cause, source.line, source.text) from None
            if not _compute_signature(extended) <= signature:
                effective_groups.append(group)
        is_exhaustive = len(effective_groups) <= MAX_ENUMERATED_STATEMENT_COUNT
        for size in range(len(effective_groups), 0, -1) if is_exhaustive else [len(effective_groups)]:
            for subset in combinations(effective_groups, size):
                statement = subset[0][0].statement
                models = self.ground_instances(_add_rows(symbolic_model, subset))
                yield Interpretation(models, statement.block.source, statement.reason, is_exhaustive)


def _add_rows(symbolic_model: ir.SymbolicModel, groups: Iterable[Sequence[LoweredStatement]]) -> ir.SymbolicModel:
    return replace(
        symbolic_model,
        statements=(*symbolic_model.statements, *(row for group in groups for entry in group for row in entry.rows)),
    )


def _compute_signature(model: Model) -> set[object]:
    """Return the integer domains and the scaled rows of `model`, in a form that is independent of column order."""
    signature: set[object] = {
        (name, domain)
        for name, column_domain in zip(model.names, model.domains.tolist(), strict=True)
        for domain in range(1, column_domain + 1)
    }
    starts, columns, coefficients = (
        model.matrix.indptr.tolist(),
        model.matrix.indices.tolist(),
        model.matrix.data.tolist(),
    )
    for (start, end), lower, upper in zip(pairwise(starts), model.lower.tolist(), model.upper.tolist(), strict=True):
        terms = sorted(
            zip((model.names[column] for column in columns[start:end]), coefficients[start:end], strict=True)
        )
        scale = terms[0][1] if terms and terms[0][1] else 1.0
        limits = sorted(round(limit / scale, 9) for limit in (lower, upper))
        signature.add((tuple((name, round(coefficient / scale, 9)) for name, coefficient in terms), *limits))
    return signature
