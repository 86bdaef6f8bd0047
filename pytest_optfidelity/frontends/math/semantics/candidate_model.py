"""Assembles the selected model with the declarations, definitions and ranges that it depends on."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.models import WrittenModel, has_symbolic_coefficients
from pytest_optfidelity.frontends.math.document.statement_extraction import IndexRange
from pytest_optfidelity.frontends.math.document.statements import (
    Statement,
    StatementRole,
    is_initial_entry,
    wrap_statements,
)
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Comparison,
    IndexName,
    Negate,
    Node,
    Number,
    Reference,
    get_key,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import build_quantifier
from pytest_optfidelity.frontends.math.semantics.descriptions import Glossary, SymbolDescription
from pytest_optfidelity.frontends.math.semantics.index_ranges import (
    PartialRange,
    collect_index_ranges,
    find_partial_ranges,
    separate_shared_ranges,
    widen_partial_ranges,
)
from pytest_optfidelity.frontends.math.semantics.literal_sets import LiteralSets
from pytest_optfidelity.frontends.math.semantics.stated_values import StatedValues
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts


@dataclass(frozen=True)
class CandidateModel:
    objective_statement: Statement
    # Every expression that the answer gives for the objective, in order of preference.
    objective_expressions: Sequence[tuple[Statement, Node]]
    statements: Sequence[Statement]
    ambiguous_statements: Sequence[Statement]
    values: StatedValues
    glossary: Glossary
    definitions: Mapping[SymbolKey, SymbolDescription]
    blocks: Sequence[TextBlock]
    block_range: range
    # The ranges that each index is given anywhere, the most likely first.
    index_ranges: Mapping[str, Sequence[Node]]
    partial_ranges: Mapping[SymbolKey, PartialRange]
    # The indices of the blocks that have any statement, and of those that have an objective.
    statement_blocks: Collection[int]
    objective_blocks: Collection[int]
    resolver: NameResolver

    @property
    def objective(self) -> Node:
        return self.objective_expressions[0][1]

    @cached_property
    def trees(self) -> list[Node]:
        """Return the objective and each statement, wrapped in an `Aggregate` that puts its loops in scope."""
        return [self.objective, *wrap_statements(self.statements)]

    def get_description(self, key: SymbolKey) -> str:
        return self.definitions[key].text if key in self.definitions else ""

    def get_concepts(self, key: SymbolKey) -> frozenset[str]:
        """Return the concepts in the name and the description of `key`."""
        return extract_concepts(f"{key.name} {self.get_description(key)}")


def build_candidate_model(
    model: WrittenModel,
    models: Sequence[WrittenModel],
    blocks: Sequence[TextBlock],
    glossary: Glossary,
    values: StatedValues,
    ranges: Sequence[IndexRange],
    resolver: NameResolver,
) -> CandidateModel:
    objectives = _rank_objectives(model)
    statements = [statement for statement in model.statements if statement.is_certain]
    statements += _iter_inherited_declarations(model, models, glossary)
    ambiguous = [statement for statement in model.statements if statement.role is StatementRole.AMBIGUOUS]
    expressions = [(objective, expression) for objective in objectives for expression in _get_expressions(objective)]
    equations = [
        statement for other in models for statement in other.statements if _is_definition(statement, objectives[0])
    ]
    equations += [objective for other in models for objective in other.objectives if objective is not objectives[0]]
    definitions = list(
        _iter_required_definitions([*equations, objectives[0]], statements, expressions[0][1].find_keys())
    )
    initial_values = [
        statement
        for statement in map(_substitute_first_period, ambiguous)
        if statement.left_key and statement.body and is_initial_entry(statement.body.children[0])
    ]
    statements += [*definitions, *(replace(statement, role=StatementRole.INLINE) for statement in initial_values)]
    consumed_runs = {statement.run for statement in (*definitions, *initial_values)}
    ambiguous = [statement for statement in ambiguous if statement.run is None or statement.run not in consumed_runs]
    index_ranges = collect_index_ranges(expressions[0][1], objectives[0], statements, ranges, model.block_range)
    descriptions = glossary.select_definitions(model.block_range)
    partial_ranges = find_partial_ranges(
        descriptions, ranges, LiteralSets(values, allows_symbolic_sizes=True), values.formulas
    )
    widen_partial_ranges(index_ranges, partial_ranges.values())
    statements = [separate_shared_ranges(statement, index_ranges) for statement in statements]
    return CandidateModel(
        objectives[0],
        expressions,
        statements,
        ambiguous,
        values,
        glossary,
        descriptions,
        blocks,
        model.block_range,
        index_ranges,
        partial_ranges,
        {statement.block.index for statement in (*model.objectives, *model.statements)},
        {objective.block.index for objective in model.objectives},
        resolver,
    )


def _substitute_first_period(statement: Statement) -> Statement:
    """Substitute the index of `statement` if it assigns a lagged entry in period 1: `s_{t-1} = 5` becomes `s_0 = 5`."""
    match statement.body:
        case Comparison((Reference(indices) as entry, value), ("=",)) if not value.find_all(IndexName):
            for condition in statement.quantifier:
                match condition:
                    case Comparison((IndexName() as index, Number(1)), ("=",)):
                        previous = Add((index, Negate((Number(1.0),))))
                        entry = entry.replace_children(Number(0.0) if item == previous else item for item in indices)
                        if index not in entry.walk_tree():
                            body = make_comparison(entry, "=", value)
                            return replace(
                                statement, body=body, quantifier=build_quantifier(body, statement.quantifier)
                            )
    return statement


def _rank_objectives(model: WrittenModel) -> list[Statement]:
    """Return the statements that can be the objective, the preferred one first."""
    explicit = [objective for objective in model.objectives if objective.role is StatementRole.STANDALONE]
    if explicit and explicit[-1].body is None:
        raise explicit[-1].block.make_error(explicit[-1].error, UnreadableAnswer)
    parsed = [objective for objective in model.objectives if objective.body is not None]
    if not parsed or (not explicit and model.objectives[-1].body is None):
        raise model.objectives[-1].block.make_error(model.objectives[-1].error, UnreadableAnswer)
    explicit = [objective for objective in explicit if objective.body is not None]
    used_keys = {
        key
        for objective in parsed
        if not isinstance(objective.body, Reference)
        for expression in _get_expressions(objective)
        for key in expression.find_keys()
    }
    named = [objective for objective in parsed if objective.relations and objective.left_key not in used_keys]
    if len(named) > 1 and all(_get_term_keys(objective) <= _get_term_keys(named[-1]) for objective in named):
        named = [
            objective for objective in named if objective.left_key == named[-1].left_key
        ]  # the others are its terms
    objectives = (
        [objective for objective in explicit if not isinstance(objective.body, Reference)]
        or explicit
        or named
        or parsed
    )
    if objectives is parsed and len({objective.body for objective in parsed}) > 1:
        raise parsed[-1].block.make_error(
            f"expected one objective expression, found {len(parsed)} separate expressions", AmbiguousAnswer
        )
    if len({objective.sense for objective in objectives}) > 1:
        raise objectives[-1].block.make_error(
            "expected one objective sense, found both `minimize` and `maximize`", AmbiguousAnswer
        )
    return sorted(objectives, key=has_symbolic_coefficients)[::-1]


def _get_term_keys(objective: Statement) -> set[SymbolKey]:
    return set(_get_expressions(objective)[0].find_keys())


def _get_expressions(objective: Statement) -> Sequence[Node]:
    """Return the operands of `objective` that are symbolic expressions, or its last operand if none is."""
    assert objective.body is not None
    operands = objective.body.children if objective.relations else (objective.body,)
    expressions = [operand for operand in operands if not isinstance(operand, Reference) and operand.find_keys()]
    return expressions or operands[-1:]


def _is_definition(statement: Statement, objective: Statement) -> bool:
    """Return whether `statement` has a symbolic right side of `=`, and precedes `objective` or is ambiguous."""
    if statement.relations != ("=",) or statement.body is None or statement.block.is_outside_model:
        return False
    is_explanation = statement.role is StatementRole.AMBIGUOUS or statement.block.index < objective.block.index
    return is_explanation and bool(statement.body.children[1].find_keys())


def _iter_required_definitions(
    equations: Sequence[Statement], statements: Sequence[Statement], objective_keys: Iterable[SymbolKey]
) -> Iterator[Statement]:
    """Yield the definition in `equations` of each symbol that the model uses and `statements` do not define."""
    missing_keys = {
        *objective_keys,
        *(key for statement in statements if statement.body for key in statement.body.find_keys()),
    }
    defined_keys = {statement.left_key for statement in statements if statement.relations == ("=",)}
    defined_keys |= {
        reference.key
        for statement in statements
        if statement.relations == ("in",) and (reference := statement.bounded_reference)
    }
    for equation in reversed(equations):
        if equation.body is None or not equation.relations:
            continue
        subject, value = equation.body.children[:2]
        if equation.sense and not isinstance(subject, Reference):
            subject, value = value, subject
        if isinstance(subject, Reference) and subject.key in missing_keys and subject.key not in defined_keys:
            defined_keys.add(subject.key)
            missing_keys.update(value.find_keys())
            quantifier = () if equation.sense else equation.quantifier
            yield replace(
                equation,
                body=make_comparison(subject, "=", value),
                quantifier=quantifier,
                role=StatementRole.INLINE,
                sense="",
            )


def _iter_inherited_declarations(
    model: WrittenModel, models: Sequence[WrittenModel], glossary: Glossary
) -> Iterator[Statement]:
    """Yield the declarations of earlier models, for the variables that `model` does not declare again."""
    bounded_keys = {reference.key for statement in model.statements if (reference := statement.bounded_reference)}
    redefined_keys = {
        description.key
        for description in glossary.descriptions
        if description.block.index in model.block_range
        and description.is_definition
        and description.section is SectionKind.VARIABLES
    }
    candidate_count = sum(other.candidate_label is not None for other in models)
    for other in models[: models.index(model)]:
        is_other_candidate = other.candidate_label is not None and (candidate_count > 1 or other.is_complete)
        is_excluded = (
            is_other_candidate
            and other.candidate_label != model.candidate_label
            and (redefined_keys or candidate_count > 1)
        )
        for statement in other.statements:
            is_shared = statement.block.index < other.heading_index
            key = get_key(statement.bounded_reference)
            is_replaced = key in bounded_keys and ((is_other_candidate and not is_shared) or key in redefined_keys)
            if statement.role is StatementRole.DECLARATION and not is_replaced and (is_shared or not is_excluded):
                yield statement
