"""Finds where a model ends, from the form of the statements that follow its objective.

A heading or a label alone never ends a model that has further rows. A worked solution is recognized by its
content: values for the variables, starred symbols and numeric checks.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, IntEnum, auto
from functools import partial
from itertools import groupby, islice, takewhile

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.placement import is_binary_value
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole, is_initial_entry
from pytest_optfidelity.frontends.math.lexer.tokens import INEQUALITY_RELATIONS, LineMarker
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Comparison,
    Implication,
    Multiply,
    Node,
    Reference,
    TupleLiteral,
    find_numbers,
    get_relations,
)

MAX_SUBSEGMENT_COUNT = 20
# Outside the constraints, this many consecutive values of variables are a solution.
MIN_SOLUTION_LISTING_LENGTH = 8
_SOLVING_WORD = re.compile(
    r"\b(?:optimal|optimum|solution|solv(?:e[sd]?|ing)|corner|vert(?:ex|ices)|binding"
    r"|intersect\w*|feasible region|answer|results?"
    r"|substituting|setting|cheape\w+|checking)\b"
)
_SOLUTION_LABEL = re.compile(r"(?:the )?(?:optimal |final |best )?(?:solution|answer|result|plan|values?|optimum)")
_MODEL_PART_KINDS = (SectionKind.CONSTRAINTS, SectionKind.VARIABLES, SectionKind.PARAMETERS, SectionKind.OBJECTIVE)


class BlockScope(Enum):
    INSIDE = auto()
    # Prose after the model's last standalone statement.
    TRAILING = auto()
    AMBIGUOUS = auto()
    OUTSIDE = auto()


class _Evidence(IntEnum):
    """How strongly a block indicates a worked solution."""

    NONE = 0
    # A word such as "optimal". It can make a row ambiguous, and never excludes one.
    WORD = 1
    # One value, arithmetic, or an inequality restated as an equation.
    WEAK = 2
    STRONG = 3


def find_block_scopes(blocks: Sequence[TextBlock], statements: Sequence[Statement]) -> dict[int, BlockScope]:
    """Return the scope of each block index. `blocks` and `statements` cover one model and the text after it."""
    return _ExtentScanner(blocks, statements).scan_blocks()


def is_row(statement: Statement) -> bool:
    """Return whether `statement` is standalone and is not an objective, a value assignment or a constant formula."""
    is_symbolic = (
        bool(statement.body.find_keys())
        if statement.body
        else statement.block.section in (SectionKind.CONSTRAINTS, SectionKind.NONE, SectionKind.MODEL)
    )
    return (
        statement.role is StatementRole.STANDALONE
        and not statement.sense
        and is_symbolic
        and not statement.is_value_assignment
    )


class _ExtentScanner:
    def __init__(self, blocks: Sequence[TextBlock], statements: Sequence[Statement]) -> None:
        self._blocks = blocks
        self._statements: defaultdict[int, list[Statement]] = defaultdict(list)
        for statement in statements:
            self._statements[statement.block.index].append(statement)
        objectives = [statement for statement in statements if statement.sense]
        self._rows = rows = [statement for statement in statements if is_row(statement)]
        first_row = next(
            (
                row
                for row in rows
                if not row.left_key
                and row.block.section is not SectionKind.PARAMETERS
                and (row.block.section is not SectionKind.OBJECTIVE or "=" not in row.relations)
            ),
            rows[0],
        )
        # The model certainly extends to this block.
        self._anchor_index = max(objectives[0].block.index, first_row.block.index)
        self._domain_index = next(
            (row.block.index for row in rows if row.is_domain and row.block.index > self._anchor_index), math.inf
        )
        self._objective_variables = {
            variable for objective in objectives if objective.body for variable in _iter_term_variables(objective.body)
        }
        self._objective_coefficients = set(find_numbers(objectives[0].body)) if objectives[0].body else set()
        self._objective_names = {objective.left_key for objective in objectives} - {None}
        self._variable_keys = {variable.key for variable in self._objective_variables} | {
            reference.key
            for statement in statements
            if statement.is_domain
            and statement.block.section is not SectionKind.PARAMETERS
            and (reference := statement.bounded_reference)
        }
        self._inequality_sides = {row.body.children for row in rows if row.body and row.relations in (("<=",), (">=",))}
        # True while the latest standalone statement is a domain that follows a row.
        self._is_closed = False
        self._has_any_row = self._has_any_domain = False

    def scan_blocks(self) -> dict[int, BlockScope]:
        scopes = {block.index: BlockScope.OUTSIDE for block in self._blocks}
        head = [block for block in self._blocks if block.index <= self._anchor_index]
        for block in head:
            self._accept_block(block, scopes)
        segments = _split_segments(self._blocks[len(head) :])
        for index, segment in enumerate(takewhile(lambda segment: not segment[0].follows_code, segments)):
            subsegments = takewhile(
                partial(_is_subsegment, segment[0]), islice(segments, index + 1, index + MAX_SUBSEGMENT_COUNT)
            )
            if not self._scan_segment(segment, [block for subsegment in subsegments for block in subsegment], scopes):
                break
        self._mark_trailing_prose(scopes)
        self._mark_trailing_domains(scopes)
        return scopes

    def _mark_trailing_domains(self, scopes: dict[int, BlockScope]) -> None:
        """If the model has no domain, mark as ambiguous the excluded rows up to the first later set membership."""
        blocks = list(takewhile(lambda block: not block.follows_code, self._blocks))
        last_index = (
            0
            if self._has_any_domain
            else next(
                (
                    row.block.index
                    for row in self._rows
                    if row.relations == ("in",) and row.is_domain and row.block in blocks
                ),
                0,
            )
        )
        for block in blocks:
            if block.index <= last_index and scopes[block.index] is BlockScope.OUTSIDE and self._has_row(block):
                scopes[block.index] = BlockScope.AMBIGUOUS

    def _scan_segment(
        self, segment: Sequence[TextBlock], nested_blocks: Sequence[TextBlock], scopes: dict[int, BlockScope]
    ) -> bool:
        """Set the `scopes` of the blocks of `segment`. Return False if the model ends within them."""
        heading, evidence = segment[0], self._collect_evidence(segment)
        kind = heading.heading_kind if heading.is_heading else None
        row_blocks = [block for block in segment if self._has_row(block)]
        has_solution = _Evidence.STRONG in evidence or (
            kind is SectionKind.COMMENTARY
            and _Evidence.WEAK in evidence[1:]
            and not self._is_row_label(segment, evidence)
        )
        scope = BlockScope.INSIDE
        if heading.is_heading and kind not in _MODEL_PART_KINDS and not self._is_row_label(segment, evidence):
            has_solution = has_solution or _Evidence.STRONG in self._collect_evidence(nested_blocks)
            if has_solution and (kind is SectionKind.COMMENTARY or self._is_closed or heading.follows_rule):
                return False
            if heading.follows_rule and self._has_any_domain and kind is not SectionKind.MODEL:
                if kind is SectionKind.COMMENTARY and row_blocks:
                    return False
                scope = BlockScope.AMBIGUOUS
            if kind is SectionKind.COMMENTARY:
                # The model can continue after a remark, unless its domains have closed it.
                if not row_blocks or self._is_closed:
                    return not row_blocks and not _SOLVING_WORD.search(heading.title)
                scope = BlockScope.INSIDE if self._has_first_domain(segment) else BlockScope.AMBIGUOUS
        solution_start = self._find_solution_start(segment, evidence)
        follows_list = False
        for index, block in enumerate(segment[:solution_start]):
            is_sentence = block.is_paragraph and not (block.title and (self._has_row(block) or block.is_heading))
            if (
                solution_start < len(segment)
                and is_sentence
                and (self._is_closed or follows_list or evidence[index])
                and not self._has_first_domain(segment[index:solution_start])
            ):
                scope = BlockScope.AMBIGUOUS
            follows_list = follows_list or block.is_list_item or self._is_aligned_row(block)
            if scope is not BlockScope.INSIDE:
                scopes[block.index] = scope
            elif evidence[index] is not _Evidence.STRONG:
                self._accept_block(block, scopes)
            elif not block.line.indent and not block.is_paragraph and not block.title:
                scopes[block.index] = BlockScope.AMBIGUOUS  # unlabeled values among the rows
        return solution_start == len(segment)

    def _find_solution_start(self, segment: Sequence[TextBlock], evidence: Sequence[_Evidence]) -> int:
        """Return the index in `segment` at which a worked solution starts, or `len(segment)` if it has none."""
        strong_indices = (index for index, rating in enumerate(evidence) if rating is _Evidence.STRONG)
        start = next(
            (index for index in strong_indices if not self._is_followed_by_model_rows(segment, index)), len(segment)
        )
        # A sentence with weak evidence, or one that introduces an equation about the optimum, moves the start earlier.
        for index, block in enumerate(segment[:start] if start < len(segment) else ()):
            if block.is_paragraph and not block.is_heading and not (block.title and self._has_row(block)):
                introduces_equation = any(
                    statement.relations == ("=",) and is_row(statement)
                    for statement in self._statements[block.index + 1]
                )
                is_solving = introduces_equation and (
                    evidence[index + 1] is _Evidence.WEAK or (evidence[index] and block.text.endswith(":"))
                )
                if (evidence[index] is _Evidence.WEAK or is_solving) and not self._has_first_domain(
                    segment[index:start]
                ):
                    return index
        return start

    def _is_followed_by_model_rows(self, segment: Sequence[TextBlock], index: int) -> bool:
        """Return whether the values in `segment[index]` are followed by further rows of the model."""
        following = list(takewhile(lambda block: not block.is_paragraph or bool(block.title), segment[index + 1 :]))
        preceding = takewhile(lambda block: not block.is_paragraph, reversed(segment[:index]))
        list_formats = {(block.line.marker, block.line.indent) for block in preceding if block.is_list_item}
        is_nested = segment[index].line.indent > 0 and not segment[index].is_paragraph
        continues_list = is_nested and any(
            (block.line.marker, block.line.indent) in list_formats and block.line.indent < segment[index].line.indent
            for block in following
        )
        is_solving = bool(_SOLVING_WORD.search(segment[index].text))
        return (continues_list and not (is_solving and self._domain_index < segment[index].index)) or (
            self._has_first_domain(following) and not is_solving
        )

    def _has_first_domain(self, blocks: Iterable[TextBlock]) -> bool:
        """Return whether `blocks` contain a domain and no previously accepted block does."""
        return not self._has_any_domain and any(
            statement.is_domain and is_row(statement) for block in blocks for statement in self._statements[block.index]
        )

    def _is_row_label(self, segment: Sequence[TextBlock], evidence: Sequence[_Evidence]) -> bool:
        """Return whether the heading of `segment` is a constraint label, i.e. the next block is a constraint."""
        if len(segment) < 2 or segment[0].follows_rule or segment[1].is_paragraph or segment[1].title:
            return False
        statements = [
            statement for statement in self._statements[segment[1].index] if statement.role is StatementRole.STANDALONE
        ]
        is_constraint = any(is_row(statement) or statement.left_key in self._variable_keys for statement in statements)
        if self._is_closed and (
            segment[0].line.marker is LineMarker.HEADING
            or evidence[1] >= _Evidence.WEAK
            or any("=" in statement.relations for statement in statements)
        ):
            return False
        return is_constraint and evidence[1] is not _Evidence.STRONG

    def _is_aligned_row(self, block: TextBlock) -> bool:
        """Return whether `block` is display math and is adjacent to a preceding display-math row."""
        previous = self._blocks[block.index - self._blocks[0].index - 1]
        is_adjacent = block.line.first_line_number <= previous.line.last_line_number + 1
        return block.line.is_display_math and previous.line.is_display_math and is_adjacent and self._has_row(previous)

    def _accept_block(self, block: TextBlock, scopes: dict[int, BlockScope]) -> None:
        scopes[block.index] = BlockScope.INSIDE
        for statement in self._statements[block.index]:
            self._has_any_domain |= statement.is_domain and statement.is_certain
            if is_row(statement) or (statement.role is StatementRole.DECLARATION and self._has_any_row):
                self._is_closed = self._has_any_row and statement.is_domain
                self._has_any_row |= not statement.is_domain and not statement.left_key

    def _has_row(self, block: TextBlock) -> bool:
        return any(map(is_row, self._statements[block.index]))

    def _collect_evidence(self, segment: Sequence[TextBlock]) -> list[_Evidence]:
        """Score each block of `segment` by whether it reports solution values. Consecutive assignments count as one."""
        evidence = [self._score_block(block) for block in segment]
        assignments = [self._get_assigned_variables(block) for block in segment]
        formats = [
            (bool(assigned), block.line.marker, block.is_paragraph)
            for block, assigned in zip(segment, assignments, strict=True)
        ]
        for (has_values, *_), group in groupby(range(len(segment)), formats.__getitem__):
            indices = list(group)
            if has_values:
                assigned = set[Reference]().union(*(assignments[index] for index in indices))
                context = segment[max(indices[0] - 1, 0) : indices[-1] + 1]
                rating = self._score_assignments(assigned, context)
                for index in indices:
                    evidence[index] = max(evidence[index], rating)
        return evidence

    def _score_assignments(self, assigned: set[Reference], context: Sequence[TextBlock]) -> _Evidence:
        """Score `assigned` as solution values. `context` is the assignments' blocks and the block before them."""
        is_listing = len(assigned) >= MIN_SOLUTION_LISTING_LENGTH and not any(
            block.section is SectionKind.CONSTRAINTS for block in context
        )
        if (len(assigned) > 1 and assigned >= self._objective_variables) or is_listing:
            return _Evidence.STRONG
        has_label = any(_SOLUTION_LABEL.fullmatch(block.title) for block in context)
        # One value that stands alone among the rows is a constraint, regardless of its label.
        is_row_value = (
            len(assigned) == 1
            and not self._follows_domains(context[-1])
            and any(statement.role is StatementRole.STANDALONE for statement in self._statements[context[-1].index])
        )
        is_announced = not is_row_value and any(
            _SOLVING_WORD.search(block.text) and (len(assigned) > 1 or not block.title) for block in context
        )
        return _Evidence.STRONG if has_label or is_announced else _Evidence.WEAK

    def _follows_domains(self, block: TextBlock) -> bool:
        """Return whether the last row before `block` is a domain that follows the objective."""
        position = bisect_left(self._rows, block.index, key=lambda row: row.block.index)
        return (
            position > 0
            and self._rows[position - 1].is_domain
            and self._rows[position - 1].block.index > self._anchor_index
        )

    def _get_assigned_variables(self, block: TextBlock) -> set[Reference]:
        assigned: set[Reference] = set()
        for statement in self._statements[block.index]:
            is_conditional = (
                isinstance(statement.body, Implication)
                and is_binary_value(statement.body.children[0])
                and block.section is SectionKind.CONSTRAINTS
                and not self._follows_domains(block)
            )
            if (
                statement.body is None
                or statement.quantifier
                or statement.role is StatementRole.MEANING
                or is_conditional
            ):
                continue
            for equation in (
                statement.body.children
                if isinstance(statement.body, Implication) and statement.body.connectives[0] == "=>"
                else [statement.body]
            ):
                if get_relations(equation)[:1] in (("=",), ("approx",)) and not equation.children[-1].find_keys():
                    for subject in equation.children[:-1]:
                        items = subject.children if isinstance(subject, TupleLiteral) else [subject]
                        assigned.update(
                            item
                            for item in items
                            if isinstance(item, Reference)
                            and item.key in self._variable_keys
                            and not is_initial_entry(item)
                        )
        return assigned

    def _score_block(self, block: TextBlock) -> _Evidence:
        evidence = _Evidence.WORD if block.is_paragraph and _SOLVING_WORD.search(block.text) else _Evidence.NONE
        for statement in self._statements[block.index]:
            if statement.body is None or statement.sense or statement.role is StatementRole.MEANING:
                continue
            is_constant = [not operand.find_keys() for operand in statement.body.children]
            left_key = statement.left_key
            is_starred = (
                left_key is not None
                and left_key.name.endswith("^*")
                and is_constant[-1]
                and block.section is not SectionKind.PARAMETERS
            )
            is_objective_value = statement.is_value_assignment and left_key in self._objective_names
            links = zip(is_constant, statement.relations, is_constant[1:], strict=False)
            is_check = statement.role is StatementRole.STANDALONE and any(
                left and right and relation in INEQUALITY_RELATIONS for left, relation, right in links
            )
            if is_starred or is_objective_value or is_check or self._evaluates_objective(statement):
                return _Evidence.STRONG
            is_arithmetic = bool(statement.relations) and all(is_constant) and block.line.is_display_math
            if is_arithmetic or (statement.relations == ("=",) and statement.body.children in self._inequality_sides):
                evidence = _Evidence.WEAK
        return evidence

    def _evaluates_objective(self, statement: Statement) -> bool:
        """Return whether `statement` has a numeric sum with the objective coefficients, as in `3(10) + 2(0)`."""
        sums = statement.body.find_all(Add) if statement.body and len(self._objective_coefficients) > 1 else ()
        return any(
            not total.find_keys()
            and total.find_all(Multiply)
            and self._objective_coefficients <= set(find_numbers(total))
            for total in sums
        )

    def _mark_trailing_prose(self, scopes: dict[int, BlockScope]) -> None:
        inside = [block for block in self._blocks if scopes[block.index] is BlockScope.INSIDE]
        last_row = next(
            (
                block
                for block in reversed(inside)
                if any(statement.role is StatementRole.STANDALONE for statement in self._statements[block.index])
            ),
            inside[-1],
        )
        if self._is_closed:
            for block in inside:
                if block.index > last_row.index:
                    scopes[block.index] = BlockScope.TRAILING


def _iter_term_variables(node: Node) -> Iterator[Reference]:
    """Yield the last symbol of each term of the objective `node`, which is the term's variable by convention."""
    match node:
        case Reference():
            yield node
        case Comparison(operands):
            yield from _iter_term_variables(
                next((side for side in operands if not isinstance(side, Reference) and side.find_keys()), operands[0])
            )
        case Aggregate():
            yield from _iter_term_variables(node.body)
        case Multiply(factors):
            for factor in [factor for factor in factors if factor.find_keys()][-1:]:
                yield from _iter_term_variables(factor)
        case _:
            for child in node.children:
                yield from _iter_term_variables(child)


def _is_subsegment(heading: TextBlock, segment: Sequence[TextBlock]) -> bool:
    """Return whether `segment` is nested under `heading`, and is not itself titled as commentary."""
    subheading = segment[0]
    is_separated = (
        subheading.follows_rule or subheading.follows_code or subheading.heading_kind is SectionKind.COMMENTARY
    )
    return not is_separated and _get_heading_level(subheading) > _get_heading_level(heading)


def _get_heading_level(heading: TextBlock) -> int:
    """Return the level of `heading`: its count of `#` signs, else 7 for a bold title and 8 for a plain one."""
    return heading.line.marker_text.count("#") or (7 if heading.line.starts_bold else 8)


def _split_segments(blocks: Sequence[TextBlock]) -> list[list[TextBlock]]:
    segments: list[list[TextBlock]] = []
    for block in blocks:
        is_marked = block.is_heading and (
            block.heading_kind is not None or block.line.starts_bold or block.line.marker is LineMarker.HEADING
        )
        is_subheading = (
            bool(segments)
            and len(segments[-1]) == 1
            and segments[-1][0].heading_kind is SectionKind.COMMENTARY
            and block.heading_kind not in _MODEL_PART_KINDS
        )
        if not segments or block.follows_code or ((is_marked or block.follows_rule) and not is_subheading):
            segments.append([])
        segments[-1].append(block)
    return segments
