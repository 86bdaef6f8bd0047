"""Assigns exactly one disposition to every span of an answer."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_optfidelity.errors import InternalReaderError
from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.models import OUTSIDE_RULE
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.lexer.notation import SENSE_WORD
from pytest_optfidelity.frontends.math.lexer.source_text import SourceText
from pytest_optfidelity.frontends.math.lexer.tokens import Token, TokenKind
from pytest_optfidelity.frontends.math.lowering.interpretations import LoweredModel
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseRun
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.ir.span import Disposition, Span

PROSE_RULE = "label or prose"
_CONTENT_KINDS = (
    TokenKind.WORD,
    TokenKind.NAME,
    TokenKind.NUMBER,
    TokenKind.RELATION,
    TokenKind.UNKNOWN,
    TokenKind.AGGREGATE,
    TokenKind.NUMBER_SET,
)


class StatementOutcome(NamedTuple):
    disposition: Disposition
    rule: str


# Maps each run that has a statement, and each block that has a statement in prose, to its outcome.
type Outcomes = dict[ClauseRun | TextBlock, StatementOutcome]


def assign_outcomes(statements: Iterable[Statement], lowered: LoweredModel) -> Outcomes:
    """Map each of `statements` to its outcome. Raise an error if a statement is neither lowered nor ignored."""
    candidate = lowered.candidate
    outcomes: Outcomes = {}
    # A run with several statements keeps the last outcome that is assigned, so the certain rows are sorted last.
    for statement, rows, ignore_rule in sorted(
        lowered.statements, key=lambda entry: (bool(entry.rows), entry.statement.is_certain)
    ):
        if not rows:
            outcome = StatementOutcome(
                Disposition.CONSUMED if ignore_rule == "data" else Disposition.IGNORED, ignore_rule or "adds no row"
            )
        elif statement.is_certain:
            outcome = StatementOutcome(Disposition.CONSUMED, "domain" if statement.is_domain else "constraint")
        else:
            outcome = StatementOutcome(Disposition.AMBIGUOUS, statement.reason)
        outcomes[statement.run or statement.block] = outcome
    objective = candidate.objective_statement
    outcomes[objective.run or objective.block] = StatementOutcome(Disposition.CONSUMED, "objective")
    for statement in statements:
        if (statement.run or statement.block) in outcomes:
            continue
        if not (rule := _get_exclusion_rule(statement.block, candidate)):
            if statement.sense:
                rule = "restates or explains the objective"
            elif statement.role in (StatementRole.MENTION, StatementRole.MEANING) or statement.run is None:
                rule = statement.reason or "restates a formula"
            elif all(statement.run is not other.run for other in candidate.statements):
                raise statement.block.make_error(
                    f"a statement with role {statement.role.name} was neither lowered nor ignored", InternalReaderError
                )
        outcomes[statement.run or statement.block] = StatementOutcome(Disposition.IGNORED, rule or "adds no row")
    return outcomes


def _get_exclusion_rule(block: TextBlock, candidate: CandidateModel) -> str:
    return (
        OUTSIDE_RULE
        if block.is_outside_model
        else ""
        if block.index in candidate.block_range
        else "outside the judged model"
    )


def build_spans(source_text: SourceText, outcomes: Outcomes, candidate: CandidateModel) -> list[Span]:
    """Return the spans of all blocks in order, with offsets in the original text."""
    described_blocks = {
        definition.block
        for definition in candidate.definitions.values()
        if definition.is_definition and definition.section is not SectionKind.CONSTRAINTS
    }
    spans: list[Span] = []
    for block in candidate.blocks:
        prose_outcome = StatementOutcome(Disposition.IGNORED, _get_exclusion_rule(block, candidate) or PROSE_RULE)
        if block in described_blocks and not block.is_outside_model:
            prose_outcome = StatementOutcome(Disposition.CONSUMED, "description")
        for start, end, outcome in _split_block(block, outcomes, outcomes.get(block, prose_outcome)):
            spans.append(
                Span(source_text.get_original_offset(start), source_text.get_original_offset(end - 1) + 1, *outcome)
            )
    return spans


def _split_block(
    block: TextBlock, outcomes: Outcomes, prose_outcome: StatementOutcome
) -> Iterator[tuple[int, int, StatementOutcome]]:
    """Yield the offsets and the outcome of each formula of `block`, and of the prose between them."""
    content_offsets = sorted(token.start for token in block.line.tokens if token.kind in _CONTENT_KINDS)
    offset, block_end = block.line.tokens[0].start, max(token.end for token in block.line.tokens)
    for run in [*filter(outcomes.__contains__, block.runs), None]:
        start = max(_get_start_offset(run, outcomes[run]), offset) if run else block_end
        if bisect_left(content_offsets, offset) < bisect_left(content_offsets, start):
            yield offset, start, prose_outcome
        if run and (offset := max(start, *(token.end for clause in run.clauses for token in clause.tokens))) > start:
            yield start, offset, outcomes[run]


def _get_start_offset(run: ClauseRun, outcome: StatementOutcome) -> int:
    """Return the offset of the first token of `run`, or of the adjacent sense keyword if `run` is the objective."""
    adjacent_parts = run.sentence.parts[max(run.start - 2, 0) : run.start] if outcome.rule == "objective" else ()
    senses = (part for part in adjacent_parts if isinstance(part, Token) and SENSE_WORD.match(part.text))
    return next(senses, run.clauses[0].tokens[0]).start
