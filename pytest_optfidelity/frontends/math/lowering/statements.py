"""Lowers each statement of a candidate model, and records why any statement yields no row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.document.placement import RESTATEMENT_PHRASE
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.lowering.definitions import SymbolLowerer
from pytest_optfidelity.frontends.math.lowering.expressions import MissingDataError, UndefinedSymbolError
from pytest_optfidelity.frontends.math.lowering.ignore_rules import EXPLANATION_RULE, PARAPHRASE_RULE, IgnoreRuleFinder
from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Add,
    Aggregate,
    Call,
    Comparison,
    Conjunction,
    DistinctIndices,
    IndexName,
    ListLiteral,
    Loop,
    Multiply,
    Negate,
    Node,
    NumberSet,
    Power,
    ProseFilter,
    Reference,
    TupleLiteral,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import build_quantifier, filter_loops
from pytest_optfidelity.frontends.math.parser.symbol_splitter import get_base_name
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.prose_domains import DescribedVariables
from pytest_optfidelity.frontends.math.semantics.prose_subsets import resolve_prose_filters
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts, normalize_name

MIN_LABEL_LENGTH = 3


class LoweredStatement(NamedTuple):
    """A statement with its IR rows. `ignore_rule` is the reason if `rows` is empty."""

    statement: Statement
    rows: Sequence[ir.Statement] = ()
    ignore_rule: str = ""


class StatementLowerer:
    def __init__(self, lowerer: SymbolLowerer) -> None:
        self._lowerer, self._symbols, self._expressions = lowerer, lowerer.symbols, lowerer.expressions
        self._candidate = candidate = lowerer.symbols.candidate
        bodies = [
            candidate.objective,
            *(
                statement.body
                for statement in candidate.statements
                if statement.body
                and not statement.bounded_reference
                and not (statement.left_key and _is_vector(statement.body.children[1]))
            ),
        ]
        self._used_variables = [
            key
            for key in dict.fromkeys(key for body in bodies for key in body.find_keys())
            if key in self._symbols.variables
        ]
        self._variable_names = {get_base_name(key) for key in self._symbols.variables}

    def lower_statements(self) -> list[LoweredStatement]:
        """Lower the certain statements, then the ambiguous ones. Raise for an unexplained lowering failure."""
        lowered: list[LoweredStatement] = []
        failures: list[tuple[Statement, UnreadableAnswer]] = []
        statements = (*self._candidate.statements, *self._candidate.ambiguous_statements)
        for statement in chain.from_iterable(map(self._expand_subjects, statements)):
            try:
                lowered.append(self._lower_statement(statement, len(lowered)))
            except UnreadableAnswer as error:
                failures.append((statement, error))
        row_blocks = {entry.statement.block.index for entry in lowered if entry.rows and entry.statement.is_certain}
        row_blocks.add(self._candidate.objective_statement.block.index)
        rule_finder = IgnoreRuleFinder(self._lowerer, row_blocks)
        for statement, failure in failures:
            if not (rule := rule_finder.find_rule(statement)):
                raise locate_error(failure, statement, self._candidate)
            lowered.append(LoweredStatement(statement, (), rule))
        row_key_sets = [
            set(entry.statement.body.find_keys())
            for entry in lowered
            if entry.rows and entry.statement.body and entry.statement.relations
        ]
        return [
            LoweredStatement(entry.statement, (), EXPLANATION_RULE)
            if rule_finder.is_explanation(entry.statement, row_key_sets)
            else entry
            for entry in lowered
        ]

    def _lower_statement(self, statement: Statement, statement_index: int) -> LoweredStatement:
        body, symbols = statement.body, self._symbols
        if body is None:
            raise UnreadableAnswer(statement.error)
        name_key = statement.left_key
        if name_key and name_key not in symbols.roles and len(symbols.binder.uses.get(name_key, ())) <= 1:
            # A quantity that is named and never used, or the label of `weight = 3x + 2y <= 9`.
            if set(statement.relations) <= {"=", "approx"} and self._is_unused_name(statement):
                return LoweredStatement(statement, (), "names a quantity that the model does not use")
            body = Comparison(body.children[1:], statement.relations[1:]) if len(body.children) > 2 else body
        if not self._expressions.has_variable(body) or (statement.relations == ("=",) and _is_vector(body.children[1])):
            is_data = statement.relations[:1] == ("=",) and isinstance(
                body.children[0], Reference | TupleLiteral | Call
            )
            if not is_data and not (statement.relations == ("in",) and statement.role is not StatementRole.STANDALONE):
                self._expressions.lower_term(Conjunction(tuple(body.find_all(Reference))))
            return LoweredStatement(statement, (), "data" if is_data else "has no variable")
        if names := statement.trailing_names & self._variable_names:
            raise UnreadableAnswer(f"expected an operator before `{min(names)}`")
        self._check_label_factors(statement)
        if _has_unrelated_indices(statement):
            following_blocks = self._candidate.blocks[statement.block.index + 1 : statement.block.index + 2]
            if any(RESTATEMENT_PHRASE.search(block.text) for block in following_blocks):
                return LoweredStatement(statement, (), PARAPHRASE_RULE)
            index_pair = ", ".join(loop.names[0] for loop in filter_loops(statement.quantifier))
            raise AmbiguousAnswer(f"expected a range or a condition for the index pair ({index_pair})")
        is_implicit = statement.role in (StatementRole.INLINE, StatementRole.AMBIGUOUS)
        source = replace(statement.block.source, family=f"statement {statement_index}", is_implicit=is_implicit)
        quantifier = (
            list(resolve_prose_filters(self._refine_quantifier(statement), self._candidate, symbols.problem))
            if statement.quantifier
            else []
        )
        return LoweredStatement(statement, self._expressions.lower_statement(body, quantifier, source))

    def _is_unused_name(self, statement: Statement) -> bool:
        assert statement.body is not None
        subject, *_, last = statement.body.children
        if statement.block.section is not SectionKind.CONSTRAINTS:
            return True
        is_row = len(statement.relations) > 1 and not last.find_keys()  # `weight = 3x + 2y = 9`
        return (
            not subject.children
            and not is_row
            and (
                self._expressions.has_variable(last) or not statement.is_certain or not self._has_case_variant(subject)
            )
        )

    def _has_case_variant(self, node: Node) -> bool:
        return isinstance(node, Reference) and any(
            key.name.lower() == node.key.name.lower() for key in self._symbols.variables
        )

    def _refine_quantifier(self, statement: Statement) -> Statement:
        """Restrict the quantifier by the spec's sets and by declared ranges, and resolve distinct indices."""
        sets, quantifier = self._symbols.sets, list(statement.quantifier)
        for position, (first, second) in enumerate(pairwise(statement.quantifier)):
            # In `for all g, t = 2..n`, the range is only for `t` if the nouns of `g` and `t` are different sets.
            if isinstance(first, Loop) and isinstance(second, Loop) and first.iterable is second.iterable:
                first_set, second_set = (sets.match_index_nouns(loop.names[0]) for loop in (first, second))
                if first_set and second_set and first_set != second_set:
                    quantifier[position] = make_loop(first.names, IMPLICIT_RANGE)
        has_own_range = statement.bounded_reference or any(
            isinstance(node, ProseFilter) and node.phrase.startswith(("except", "non-")) for node in quantifier
        )
        for position, node in enumerate(quantifier):
            if isinstance(node, Loop) and node.iterable == IMPLICIT_RANGE and statement.body and not has_own_range:
                quantifier[position] = make_loop(
                    node.names, self._symbols.find_partial_range(node.names[0], statement.body) or IMPLICIT_RANGE
                )
            if isinstance(node, DistinctIndices) and statement.body:
                first_sets, second_sets = (self._get_index_sets(statement.body, index) for index in node.children)
                quantifier[position] = Comparison(node.children, ("!=",)) if first_sets & second_sets else node
        return replace(statement, quantifier=tuple(quantifier))

    def _get_index_sets(self, body: Node, index: Node) -> set[str]:
        references = (reference for reference in body.find_all(Reference) if index in reference.children)
        return {
            name
            for reference in references
            if (name := self._symbols.binder.infer_shape(reference.key)[reference.children.index(index)])
        }

    def _check_label_factors(self, statement: Statement) -> None:
        """Raise `AmbiguousAnswer` if a parameter name at either end of `statement` may be a constraint label.

        An example is the first word of `capacity  sum(w x) <= capacity`.
        """
        bindings = self._symbols.bindings
        if not bindings or not isinstance(statement.body, Comparison):
            return
        parameter_counts = Counter(bindings[key].parameter for key in statement.body.find_keys() if key in bindings)
        for key in _iter_possible_label_keys(statement.body):
            if (
                key in bindings
                and not key.arity
                and len(key.name) >= MIN_LABEL_LENGTH
                and parameter_counts[bindings[key].parameter] > 1
            ):
                name, times = re.escape(key.name), r"(?:(?<!\*)\*(?!\*)|[·×⋅]|\\cdot|\\times)"
                has_operator = re.search(
                    rf"{name}\}}?\s*{times}|{times}\s*(?:\\\w+\{{)?{name}", statement.block.source.text
                )
                if normalize_name(key.name) == normalize_name(bindings[key].parameter.name) and not has_operator:
                    raise AmbiguousAnswer(f"`{key.name}` could be a constraint label or a parameter in the formula")

    def _expand_subjects(self, statement: Statement) -> Iterator[Statement]:
        """Yield a copy of `statement` for each variable that its subject denotes, or else `statement` unchanged.

        The subject can be a description, all variables, or the base name of indexed variables.
        """
        body = statement.body
        subject: Node | None = statement.bounded_reference
        if body and body.children and isinstance(body.children[0], DescribedVariables):
            subject = body.children[0]
            keys = self._find_described_variables(statement, subject.text) if subject.text else self._used_variables
        elif (
            isinstance(subject, Reference)
            and subject.key not in self._used_variables
            and (statement.run is None or subject.key in self._symbols.variables)
        ):
            keys = [key for key in self._used_variables if re.split(r"[_^]", key.name)[0] == subject.key.name]
            if not keys or (subject.children and not any(key.arity != subject.key.arity for key in keys)):
                yield statement
                return
        else:
            yield statement
            return
        assert body is not None
        for key in keys:
            variable = Reference(tuple(IndexName(f"#{position}") for position in range(key.arity)), key)
            expanded = body.replace_children(variable if operand == subject else operand for operand in body.children)
            yield replace(statement, body=expanded, quantifier=build_quantifier(expanded))

    def _find_described_variables(self, statement: Statement, text: str) -> list[SymbolKey]:
        assert statement.body is not None
        domain = statement.body.children[1]
        has_type = isinstance(domain, NumberSet) and bool(domain.letter)
        # The sentence adds nothing if a formula states the same kind of restriction.
        if any(
            other.bounded_reference and (other.relations == ("in",)) >= has_type for other in self._candidate.statements
        ):
            return []
        concepts = {key: extract_concepts(self._candidate.get_description(key)) for key in self._used_variables}
        common = frozenset.intersection(*concepts.values()) if concepts else frozenset()
        text_concepts = extract_concepts(text)
        keys = [key for key in concepts if (concepts[key] - common) & text_concepts]
        if not keys and not common & text_concepts and len(concepts) > 1:
            raise statement.block.make_error(f"expected variable names for the domain in `{text}`", AmbiguousAnswer)
        return keys or list(concepts)


def locate_error(error: UnreadableAnswer, statement: Statement, candidate: CandidateModel) -> UnreadableAnswer:
    """Return `error` with the line of `statement`, as a `MissingDataError` if its undefined symbol has a definition."""
    if isinstance(error, UndefinedSymbolError):
        definition = candidate.definitions.get(error.key)
        is_described_data = (
            definition is not None and definition.is_definition and definition.section is not SectionKind.COMMENTARY
        )
        return statement.block.make_error(error.cause, MissingDataError if is_described_data else UndefinedSymbolError)
    return statement.block.make_error(error.cause, type(error))


def _is_vector(node: Node) -> bool:
    return isinstance(node.children[0] if isinstance(node, Power) else node, ListLiteral | TupleLiteral)


def _has_unrelated_indices(statement: Statement) -> bool:
    """Return whether `statement` uses two unrestricted indices on one vector and has no symbol with two indices.

    An example is `s_j >= s_i + d_i` without a range or a condition.
    """
    loops = filter_loops(statement.quantifier)
    if len(loops) != 2 or len(statement.quantifier) != 2 or any(loop.iterable != IMPLICIT_RANGE for loop in loops):
        return False
    references = statement.body.find_all(Reference) if statement.body else []
    first_keys, second_keys = (
        {reference.key for reference in references if IndexName(loop.names[0]) in reference.children} for loop in loops
    )
    return all(reference.key.arity < 2 for reference in references) and bool(first_keys & second_keys)


def _iter_possible_label_keys(comparison: Comparison) -> Iterator[SymbolKey]:
    """Yield the first and last symbol of `comparison` if it is a factor, and the first if a minus sign follows it."""
    for edge in 0, -1:
        node, parent = comparison.children[edge], None
        while isinstance(node, Add | Multiply | Negate) or (isinstance(node, Aggregate) and edge):
            parent, node = node, node.children[0 if isinstance(node, Aggregate) else edge]
        node = node.children[0] if isinstance(node, ListLiteral) and len(node.children) == 1 else node
        precedes_minus = (
            not edge and isinstance(parent, Add) and len(parent.children) > 1 and isinstance(parent.children[1], Negate)
        )
        if isinstance(node, Reference) and (isinstance(parent, Multiply) or precedes_minus):
            yield node.key
