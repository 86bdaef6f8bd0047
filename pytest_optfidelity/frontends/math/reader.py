"""Runs the stages: text, tokens, blocks, statements, the selected model, its symbols, and its interpretations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.document.block_builder import build_blocks
from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.document.model_selection import (
    UNCLEAR_CHOICE,
    MissingObjectiveError,
    ModelSelection,
    select_model,
)
from pytest_optfidelity.frontends.math.document.models import WrittenModel, split_models
from pytest_optfidelity.frontends.math.document.statement_extraction import extract_statements
from pytest_optfidelity.frontends.math.document.statements import Statement
from pytest_optfidelity.frontends.math.document.table_bounds import iter_table_bounds
from pytest_optfidelity.frontends.math.lexer.source_text import PADDING, SourceText
from pytest_optfidelity.frontends.math.lexer.tokenizer import tokenize_document
from pytest_optfidelity.frontends.math.lowering.interpretations import (
    LoweredModel,
    LoweringContext,
    add_alternative_model,
    lower_candidate,
)
from pytest_optfidelity.frontends.math.lowering.spans import assign_outcomes, build_spans
from pytest_optfidelity.frontends.math.parser.index_names import (
    collect_clauses,
    find_described_indices,
    infer_index_usage,
)
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.symbol_splitter import SymbolSplitter
from pytest_optfidelity.frontends.math.semantics.candidate_model import build_candidate_model
from pytest_optfidelity.frontends.math.semantics.data_sources.code_data import extract_code_data
from pytest_optfidelity.frontends.math.semantics.data_sources.text_tables import extract_text_tables
from pytest_optfidelity.frontends.math.semantics.descriptions import build_glossary
from pytest_optfidelity.frontends.math.semantics.prose_domains import iter_prose_domains
from pytest_optfidelity.frontends.math.semantics.stated_values import collect_stated_values
from pytest_optfidelity.frontends.parse_result import ParseResult
from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.sparse_model import Model

__all__ = ["PADDING", "MissingObjectiveError", "create_context", "read_math"]


def create_context(problem: Problem, decisions: Sequence[Declaration], code: str, description: str) -> LoweringContext:
    """Return a context that looks up undefined data in the answer's `code`, then in the tables of `description`."""
    data_sources = [
        cache(partial(extract_code_data, code)),
        cache(partial(extract_text_tables, description, "the description")),
    ]
    return LoweringContext(problem, decisions, data_sources)


def read_math(text: str, context: LoweringContext, code_line_number: int | None = None) -> ParseResult:
    """Parse `text`, the answer with its code and reasoning blanked. That code starts at `code_line_number`."""
    source_text, problem = SourceText(text), context.problem
    token_lines, number_assumptions = tokenize_document(source_text.text)
    arities = {parameter.name.lower(): len(parameter.sets) for parameter in problem.parameters.values()}
    blocks = build_blocks(source_text, token_lines, arities, code_line_number)
    resolver = _create_name_resolver(blocks, problem)
    statements, index_ranges = extract_statements(blocks, resolver)
    statements = sorted(
        [*statements, *iter_table_bounds(blocks, resolver)], key=lambda statement: statement.block.index
    )
    models = split_models(blocks, statements)
    selection = select_model(models, blocks)
    glossary = build_glossary(blocks, resolver)
    statements = [statement for model in models for statement in (*model.objectives, *model.statements)]
    for statement in iter_prose_domains(blocks, glossary, statements):
        next(model for model in reversed(models) if model.start <= statement.block.index).statements.append(statement)

    model_text = "\n".join(block.source.text for block in blocks if not block.is_outside_model)
    context = context._replace(
        data_sources=[cache(partial(extract_text_tables, model_text, "the answer")), *context.data_sources]
    )

    def lower_model(model: WrittenModel) -> LoweredModel:
        values = collect_stated_values(
            (statement for statement in statements if not statement.sense), model, blocks, glossary, resolver
        )
        return lower_candidate(
            build_candidate_model(model, models, blocks, glossary, values, index_ranges, resolver), context
        )

    lowered, instantiation = _lower_selection(selection, lower_model)
    outcomes = assign_outcomes(statements, lowered)
    assumptions = [
        *_filter_model_assumptions(number_assumptions, lowered),
        *_iter_extent_assumptions(lowered, statements),
        *lowered.assumptions,
    ]
    return ParseResult(
        lowered.models,
        instantiation,
        tuple(lowered.alternatives),
        tuple(sorted(dict.fromkeys(assumptions), key=lambda assumption: assumption.line or 0)),
        partial(build_spans, source_text, outcomes, lowered.candidate),
    )


def _create_name_resolver(blocks: Sequence[TextBlock], problem: Problem) -> NameResolver:
    runs = [run for block in blocks for run in block.runs]
    usage = infer_index_usage(runs, bool(problem.sets), problem.sparse)
    if problem.sets:
        described_indices = find_described_indices(sentence for block in blocks for sentence in block.sentences)
        usage = usage._replace(index_names=usage.index_names | described_indices - usage.member_constants)
    labels = {
        label.lower()
        for members in problem.visible_instance.members.values()
        for label in members
        if isinstance(label, str)
    }
    return NameResolver(
        SymbolSplitter(
            collect_clauses(runs), usage, problem.parameters, labels, problem.sparse, problem.find_member_parameters()
        )
    )


def _lower_selection(
    selection: ModelSelection, lower_model: Callable[[WrittenModel], LoweredModel]
) -> tuple[LoweredModel, Model | None]:
    """Return the lowered model of `selection`, and its numeric instantiation if the answer has a readable one."""
    if selection.instantiation is None:
        lowered = lower_model(selection.model)
        if selection.alternative:
            source = lowered.candidate.objective_statement.block.source
            with suppress(UnreadableAnswer):
                lowered = add_alternative_model(lowered, lower_model(selection.alternative), source, UNCLEAR_CHOICE)
        return lowered, None
    try:
        lowered = lower_model(selection.model)
    except UnreadableAnswer:
        # A general model without data is only an outline of the numeric one.
        return lower_model(selection.instantiation), None
    try:
        return lowered, lower_model(selection.instantiation).models[0]
    except UnreadableAnswer:
        return lowered, None


def _filter_model_assumptions(assumptions: Iterable[Assumption], lowered: LoweredModel) -> list[Assumption]:
    lines = [
        statement.block.line for statement in (lowered.candidate.objective_statement, *lowered.candidate.statements)
    ]
    return [
        assumption
        for assumption in assumptions
        if any(line.first_line_number <= (assumption.line or 0) <= line.last_line_number for line in lines)
    ]


def _iter_extent_assumptions(lowered: LoweredModel, statements: Iterable[Statement]) -> Iterator[Assumption]:
    """Yield an assumption if another model or a formula after the model is excluded."""
    candidate = lowered.candidate
    if any(statement.sense and statement.block.index not in candidate.block_range for statement in statements):
        yield Assumption(
            candidate.objective_statement.block.line.first_line_number,
            "this model is judged, and the answer's other models are not",
        )
    outside = (
        statement.block
        for statement in statements
        if statement.block.is_outside_model and statement.block.index in candidate.block_range
    )
    if block := next(outside, None):
        yield Assumption(block.line.first_line_number, "the model ends before this line")
