"""Extracts the statements of each block, and assigns each its quantifier."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, dropwhile, takewhile
from typing import NamedTuple

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.boundaries import (
    check_quantifier_end,
    check_run_end,
    reject_formula_continuation,
)
from pytest_optfidelity.frontends.math.document.objectives import ObjectiveMatch, ObjectiveTracker
from pytest_optfidelity.frontends.math.document.placement import (
    MEANING_SUFFIX,
    get_placement,
    is_binary_value,
    is_standalone_run,
)
from pytest_optfidelity.frontends.math.document.prose_filters import (
    DISTINCT_PHRASE,
    EXCLUSION_SUFFIX,
    find_context_filter,
    find_parity_filter,
    find_prose_filters,
)
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.document.subject_lists import expand_clauses
from pytest_optfidelity.frontends.math.lexer.tokens import LineMarker
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseGroup, ClauseRun, split_groups
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import (
    Comparison,
    Conjunction,
    Disjunction,
    DistinctIndices,
    Implication,
    IndexName,
    LogicalNot,
    Loop,
    Multiply,
    Node,
    Number,
    Reference,
    get_relations,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import (
    add_conditions,
    build_quantifier,
    convert_to_condition,
    filter_loops,
    find_free_indices,
    get_quantified_indices,
    restrict_implicit_sums,
)
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER, Clause

# A quantifier applies to statements at most this many groups away on its line.
MAX_QUANTIFIER_DISTANCE = 10
_OTHERWISE = re.compile(r"\W*(?:otherwise|else)\b")
_QUANTIFIER_LINE_PREFIX = re.compile(r"\W*(?:for\b.*|where|with)?")
_DISJUNCTION_PREAMBLE = re.compile(
    r"\b(?:(?:at least|exactly|at most|only) \w+ of|either of|one of) (?:the following|these)\b[^.]*:$"
)


class IndexRange(NamedTuple):
    """A loop outside any constraint, as in "for each item i = 1..n"."""

    block_index: int
    loop: Loop


class _BlockPreamble(NamedTuple):
    """The heading or text block that precedes a group of formulas and provides their parsing context."""

    text: str = ""
    quantifier: Sequence[Node] = ()
    indent: int = 0


@dataclass(eq=False, slots=True)
class _GroupContext:
    run: ClauseRun
    group: ClauseGroup
    index: int
    quantifier: list[Node] = field(default_factory=list)
    quantifier_error: str = ""


def extract_statements(blocks: Sequence[TextBlock], resolver: NameResolver) -> tuple[list[Statement], list[IndexRange]]:
    extractor = _StatementExtractor(resolver)
    for block in blocks:
        extractor.read_block(block, blocks[block.index + 1] if block.index + 1 < len(blocks) else None)
    return extractor.statements, extractor.index_ranges


class _StatementExtractor:
    def __init__(self, resolver: NameResolver) -> None:
        self.statements: list[Statement] = []
        self.index_ranges: list[IndexRange] = []
        self._resolver = resolver
        self._objective_tracker = ObjectiveTracker()
        self._preamble = _BlockPreamble()
        self._contexts: list[_GroupContext] = []
        # True if the next block contains only the quantifier of the current block.
        self._has_quantifier_line = False

    def read_block(self, block: TextBlock, next_block: TextBlock | None) -> None:
        self._block, runs = block, block.runs
        starts_with_formula = bool(runs) and not runs[0].prefix_text and runs[0].sentence is block.sentences[0]
        is_nested_item = block.line.marker is LineMarker.BULLET and block.line.indent > self._preamble.indent
        if not starts_with_formula and not is_nested_item:
            self._preamble = _BlockPreamble()
        self._contexts = []
        for run in runs:
            self._add_contexts(run)
        block_contexts = self._contexts[:]
        is_quantifier_line, self._has_quantifier_line = (
            self._has_quantifier_line,
            bool(runs and next_block and self._is_quantifier_line(next_block)),
        )
        if next_block and self._has_quantifier_line:
            self._add_contexts(next_block.runs[0])
        statements = list(self._iter_block_statements(block_contexts))
        self.statements += statements
        has_standalone = any(statement.role is StatementRole.STANDALONE for statement in statements)
        quantifier = [node for context in block_contexts for node in context.quantifier]
        if not (has_standalone or is_quantifier_line) or block.section is not SectionKind.CONSTRAINTS:
            self.index_ranges += [IndexRange(block.index, loop) for loop in filter_loops(quantifier)]
        if not has_standalone and not starts_with_formula and block.heading_kind is not SectionKind.MODEL:
            self._preamble = _make_preamble(block, quantifier)

    def _add_contexts(self, run: ClauseRun) -> None:
        for group in split_groups(run, self._resolver.index_names):
            context = _GroupContext(run, group, len(self._contexts))
            self._contexts.append(context)
            if not group.quantifier:
                continue
            try:
                quantifier = self._resolver.resolve_quantifier(group.get_quantifier_nodes())
            except UnreadableAnswer as error:
                context.quantifier_error = error.cause
                continue
            quantifier += find_prose_filters(run, group, quantifier)
            context.quantifier = (
                [convert_to_condition(quantifier[0]), *quantifier[1:]] if group.is_case and quantifier else quantifier
            )

    def _is_quantifier_line(self, block: TextBlock) -> bool:
        """Return whether `block` contains only the quantifier of the previous block."""
        if (
            not block.runs
            or block.line.marker is not LineMarker.NONE
            or block.text.endswith(":")
            or not self._resolver.index_names
        ):
            return False
        run = block.runs[0]
        if run.sentence is not block.sentences[0] or not _QUANTIFIER_LINE_PREFIX.fullmatch(run.prefix_text):
            return False
        group = split_groups(run, self._resolver.index_names)[0]
        return not group.clauses and all(clause in group.quantifier for clause in block.clauses if clause.is_comparison)

    def _iter_block_statements(self, contexts: Sequence[_GroupContext]) -> Iterator[Statement]:
        block, tracker = self._block, self._objective_tracker
        tracker.enter_block(block)
        remaining_contexts = deque(contexts)
        for sentence in block.sentences:
            while remaining_contexts and remaining_contexts[0].run.sentence is sentence:
                context = remaining_contexts.popleft()
                is_first = not context.index or contexts[context.index - 1].run is not context.run
                if is_first:
                    tracker.scan_text(context.run.preceding_text, block.section)
                yield from self._iter_set_definitions(context.group)
                if context.group.clauses:
                    yield from self._iter_group_statements(context, is_first)
            tracker.scan_text(sentence.text.rpartition(FORMULA_PLACEHOLDER)[2], block.section)

    def _iter_set_definitions(self, group: ClauseGroup) -> Iterator[Statement]:
        """Yield a statement for each set that the quantifier of `group` defines inline, as in `t in T = {1, 2, 3}`."""
        for clause in group.quantifier:
            if get_relations(clause.node) == ("in", "=") and (tree := self._resolver.try_resolve_clause(clause)):
                yield Statement(
                    self._block, StatementRole.MENTION, Comparison(tree.children[1:], ("=",)), reason="defines a set"
                )

    def _iter_group_statements(self, context: _GroupContext, is_first: bool) -> Iterator[Statement]:
        run, group, block = context.run, context.group, self._block
        clauses = group.clauses
        match = self._objective_tracker.match_objective(run, group, block, self._preamble.text) if is_first else None
        if match is None and len(clauses) == len(clauses[0].tokens) == 1 and is_first:
            return  # a single symbol or number in prose
        role, reason = get_placement(run, group, block.section, self._preamble.text)
        template = Statement(block, role, reason=reason, run=run)
        if match:
            yield self._make_objective(context, match, template)
            clauses = clauses[1:]
        elif not is_first and (case := _convert_case_value(run, group)):
            clauses = [case]
        has_comparison = any(clause.is_comparison for clause in clauses)
        is_row_position = (
            block.section is SectionKind.CONSTRAINTS
            and not run.suffix_text
            and not block.cells
            and not run.prefix_text.endswith(("=", "—", "->", "=>"))
        )
        is_strict = template.is_certain and (
            has_comparison or (is_row_position and role is StatementRole.STANDALONE) or match is not None
        )
        for body, error in expand_clauses(clauses, is_strict, bool(run.following_text)):
            try:
                if body is None:
                    raise UnreadableAnswer(error)
                yield from self._make_statements(body, context, template)
            except UnreadableAnswer as syntax_error:
                yield replace(template, error=syntax_error.cause)

    def _make_objective(self, context: _GroupContext, match: ObjectiveMatch, template: Statement) -> Statement:
        role = StatementRole.STANDALONE if match.is_explicit else StatementRole.INLINE
        if template.role is StatementRole.MENTION or (
            template.role is StatementRole.AMBIGUOUS and is_standalone_run(context.run)
        ):
            role = StatementRole.MENTION
        objective, clause = replace(template, role=role, sense=match.sense), context.group.clauses[0]
        try:
            if clause.node is None:
                raise UnreadableAnswer(clause.error)
            names = check_run_end(context.run, False, False) if len(context.run.clauses) == 1 else frozenset()
            reject_formula_continuation(context.run, self._get_previous_run(context))
            body = self._resolver.resolve_statement(clause.node, None)
        except UnreadableAnswer as error:
            return replace(objective, error=error.cause)
        return replace(objective, body=body, quantifier=tuple(context.quantifier), trailing_names=names)

    def _get_previous_run(self, context: _GroupContext) -> ClauseRun | None:
        previous_run = self._contexts[context.index - 1].run if context.index else None
        return None if previous_run is context.run else previous_run

    def _make_statements(self, formula: Node, context: _GroupContext, template: Statement) -> Iterator[Statement]:
        run, group = context.run, context.group
        if context.quantifier_error:
            raise UnreadableAnswer(context.quantifier_error)
        is_last = formula == group.clauses[-1].node
        if is_last and is_binary_value(formula) and MEANING_SUFFIX.match(run.following_text):
            template = replace(template, role=StatementRole.MEANING, reason="explains a value")
        own_quantifier = [*context.quantifier, *self._get_otherwise_condition(context)]
        candidates = [
            own_quantifier,
            *self._iter_in_scope_quantifiers(context, template, own_quantifier),
            self._preamble.quantifier,
        ]
        candidates = [candidate for candidate in candidates if candidate]
        body = self._resolver.resolve_statement(formula, get_quantified_indices(candidates[0]) if candidates else [])
        if context.quantifier and len(group.clauses) == 1:
            body = restrict_implicit_sums(body, context.quantifier)
        body = add_conditions(body, self._resolver.resolve_conditions(group))
        quantifier = self._build_quantifier(body, run, candidates)
        statement = Statement(template.block, template.role, body, quantifier, reason=template.reason, run=run)
        if statement.is_certain or statement.role is StatementRole.AMBIGUOUS:
            statement = self._check_boundaries(statement, context, bool(own_quantifier))
        yield from _split_derivation(statement)

    def _build_quantifier(self, body: Node, run: ClauseRun, candidates: Sequence[Sequence[Node]]) -> tuple[Node, ...]:
        quantifier = build_quantifier(body, *candidates)
        if not quantifier:
            return ()
        context_text = f"{self._preamble.text} {run.prefix_text} {run.suffix_text}".strip()
        has_pair_condition = any(not isinstance(node, Loop) and len(find_free_indices(node)) > 1 for node in quantifier)
        if DISTINCT_PHRASE.search(context_text) and not has_pair_condition:
            quantifier += tuple(map(DistinctIndices, combinations(map(IndexName, find_free_indices(body)), 2)))
        return (*quantifier, *find_context_filter(quantifier, context_text), *find_parity_filter(run, quantifier))

    def _check_boundaries(self, statement: Statement, context: _GroupContext, has_quantifier: bool) -> Statement:
        run, group = context.run, context.group
        reject_formula_continuation(run, self._get_previous_run(context))
        is_alternative = any(map(_DISJUNCTION_PREAMBLE.search, (self._preamble.text, run.prefix_text)))
        is_alternative |= bool(re.search(r"(?:^|: )either$", run.prefix_text))
        if is_alternative and not isinstance(statement.body, Disjunction):
            raise UnreadableAnswer("expected the alternatives of the disjunction in one formula, joined by `or`")
        if group.quantifier:
            check_quantifier_end(run, group.quantifier[-1])
        if run.clauses[-1] not in (*group.clauses[-1:], *group.quantifier[-1:], *group.conditions[-1:]):
            return statement
        has_filter = has_quantifier and bool(EXCLUSION_SUFFIX.match(run.following_text))
        is_described = (
            statement.is_domain
            or statement.role is StatementRole.DECLARATION
            or (statement.is_value_assignment and self._block.section is not SectionKind.CONSTRAINTS)
        )
        trailing_names = check_run_end(run, has_filter, is_described or _is_otherwise_case(run, group))
        return replace(statement, trailing_names=trailing_names) if trailing_names else statement

    def _get_otherwise_condition(self, context: _GroupContext) -> list[Node]:
        """Return the negated conditions of earlier cases if `context` is an "otherwise" case, or an empty list."""
        cases: list[Node] = []
        for other in self._contexts[: context.index] if _is_otherwise_case(context.run, context.group) else ():
            if other.run is context.run and other.group.clauses and not other.quantifier_error:
                conditions = self._resolver.resolve_conditions(other.group)
                cases.append(Conjunction((*map(convert_to_condition, other.quantifier), *conditions)))
        return [LogicalNot((Disjunction(tuple(cases)),))] if cases else []

    def _iter_in_scope_quantifiers(
        self, context: _GroupContext, template: Statement, own_quantifier: Sequence[Node]
    ) -> Iterator[list[Node]]:
        """Yield the quantifiers of the other groups within `MAX_QUANTIFIER_DISTANCE` that have `context` in scope."""
        nearby = self._contexts[
            max(context.index - MAX_QUANTIFIER_DISTANCE, 0) : context.index + MAX_QUANTIFIER_DISTANCE
        ]
        for other in sorted(nearby, key=lambda other: (bool(other.group.clauses), other.index < context.index)):
            if self._is_condition_of_other_formula(context, other):
                continue
            if other is not context and other.quantifier and self._is_in_quantifier_scope(context, other, template):
                keeps_conditions = not (own_quantifier and other.group.clauses)
                yield [node for node in other.quantifier if isinstance(node, Loop) or keeps_conditions]

    def _is_condition_of_other_formula(self, context: _GroupContext, other: _GroupContext) -> bool:
        """Return whether `other` is a condition without a formula, and another such one applies to `context`."""
        if not _is_detached_condition(other):
            return False
        # Conditions either all precede their formulas or all follow them.
        step = -1 if _is_detached_condition(self._contexts[0]) else 1
        indices = range(context.index + step, context.index + step * MAX_QUANTIFIER_DISTANCE, step)
        neighbours = (self._contexts[index] for index in indices if 0 <= index < len(self._contexts))
        own_conditions = list(
            takewhile(_is_detached_condition, dropwhile(lambda item: not _is_detached_condition(item), neighbours))
        )
        return bool(own_conditions) and all(item is not other for item in own_conditions)

    def _is_in_quantifier_scope(self, context: _GroupContext, other: _GroupContext, template: Statement) -> bool:
        if other.run is context.run or other.index < context.index:
            return True
        if re.match(r"(?:this|it|that) ", other.run.following_text):  # "; for i = 1 this is the return time"
            return False
        starts_next_declaration = (
            between.group.clauses and between.group.clauses[0].tokens[0].scripts and ";" in between.run.preceding_text
            for between in self._contexts[context.index + 1 : other.index + 1]
        )
        return template.role is not StatementRole.DECLARATION or not any(starts_next_declaration)


def _is_detached_condition(context: _GroupContext) -> bool:
    return bool(context.quantifier) and not (context.group.clauses or filter_loops(context.quantifier))


def _make_preamble(block: TextBlock, quantifier: Sequence[Node]) -> _BlockPreamble:
    is_unfinished = block.is_paragraph and block.text.endswith((" bounds", " satisfying", " with", " such that", " by"))
    if block.text.endswith(":") or is_unfinished or re.search(r"(?:^|: )for", block.sentences[-1].text):
        return _BlockPreamble(block.text, quantifier, block.line.indent)
    is_title = block.title or len(block.text.split()) < 3
    return _BlockPreamble(block.text if is_title else "", quantifier if block.is_heading else (), block.line.indent)


def _is_otherwise_case(run: ClauseRun, group: ClauseGroup) -> bool:
    return group.clauses[-1] is run.clauses[-1] and bool(_OTHERWISE.match(run.following_text))


def _convert_case_value(run: ClauseRun, group: ClauseGroup) -> Clause | None:
    """Return the expression in `group` as a comparison with the left side and relation of `run`, or None.

    This applies to a later case of a piecewise formula, such as `n, t = 1` in `p(t) = t - 1, t > 1; n, t = 1`.
    """
    first, value = run.clauses[0].node, group.clauses[0]
    is_case = len(group.clauses) == 1 and (group.quantifier or group.conditions or _is_otherwise_case(run, group))
    if not isinstance(first, Comparison) or first.relations not in (("=",), ("<=",), (">=",)):
        return None
    if not is_case or value.node is None or value.is_comparison:
        return None
    return replace(value, node=make_comparison(first.children[0], first.relations[0], value.node), is_comparison=True)


def _split_derivation(statement: Statement) -> Iterator[Statement]:
    """Yield `statement`, or each of its steps if it is an algebraic derivation. Steps after the first are ambiguous."""
    body = statement.body
    if not isinstance(body, Implication) or body.connectives[0] in ("if", "then"):
        yield statement
        return
    if not _is_derivation(body):
        premise, conclusion = body.children[:2]
        has_fewer_symbols = set(conclusion.find_all(Reference)) < set(premise.find_all(Reference))
        is_numeric = all(len(product.find_keys()) < 2 for product in premise.find_all(Multiply))
        if statement.is_certain and has_fewer_symbols and is_numeric and premise.children[-1].find_all(Number):
            raise UnreadableAnswer("expected `if ... then`, since `=>` can be a logical constraint or a derivation")
        yield statement
        return
    steps = [step for step in body.children if step.find_keys()] or body.children[-1:]
    yield replace(statement, body=steps[0])
    role = StatementRole.AMBIGUOUS if statement.is_certain else statement.role
    for step in steps[1:]:
        yield replace(
            statement, body=step, role=role, reason=statement.reason or "the formula follows `=>` in a derivation"
        )


def _is_derivation(implication: Implication) -> bool:
    """Return whether `implication` is an algebraic step and not a logical constraint such as `y = 1 => x >= 5`."""
    premise, conclusion = implication.children[:2]
    premise_symbols, conclusion_symbols = (set(side.find_all(Reference)) for side in (premise, conclusion))
    if len(premise_symbols) == 1 and get_relations(premise)[:1] in ((">",), ("!=",)):
        return False
    return (
        not premise_symbols
        or not conclusion_symbols
        or premise_symbols == conclusion_symbols
        or len(implication.children) > 2
    )
