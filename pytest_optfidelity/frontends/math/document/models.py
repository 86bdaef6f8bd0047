"""Splits an answer into its models: drafts, candidates and restatements."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from pytest_optfidelity.errors import UnsupportedAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.extent import BlockScope, find_block_scopes, is_row
from pytest_optfidelity.frontends.math.document.headings import MODEL_TITLE
from pytest_optfidelity.frontends.math.document.placement import ADDITION_PHRASE, CORRECTION_PHRASE, is_standalone_run
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.parser.nodes import Aggregate, Multiply, Reference

CANDIDATE_LABEL = re.compile(
    r"\b(?i:candidate|formulation|model|attempt|approach|option|version|draft)\W{1,3}(\d|[A-C]|I{1,3})\b"
    r"|\b(?i:(first|second|third) (?:candidate|formulation|model|attempt|approach|option|one))"
)
_ORDINALS = {"first": "1", "second": "2", "third": "3", "a": "1", "b": "2", "c": "3", "i": "1", "ii": "2", "iii": "3"}
FINAL_TITLE = re.compile(r"\b(?:final|best|chosen|selected|corrected|revised|recommended)\b")
_MODEL_NOUN = re.compile(
    r"\b(?:model|formulation|program|problem|lp|milp|ilp|summary|together|candidate"
    r"|attempt|draft|version|instance|data)\b"
)
_BACK_REFERENCE = re.compile(r"(?:subject to|s\.t\.)[^§.]*(?:above|constraints? \(? ?\d)")
# Introduces a related model, and not the answer's model again.
_DERIVED_MODEL = re.compile(
    r"\b(?:notes?|remarks?|optional\w*|alternativ\w+|extension|variant|dual|relax\w+"
    r"|reduce[sd]|substitut\w+|eliminating)\b"
)
_RESTATED_MODEL = re.compile(
    r"\b(?:summar\w+|together|with the (?:\w+ )?(?:data|numbers|values)|instance"
    r"|(?:complete|full|final|overall|whole|entire|resulting|the"
    r"|our) (?:[\w-]+ ){0,3}(?:model|formulation|program|lp|milp|ilp))\b"
)
OUTSIDE_RULE = "after the end of the model"
MAX_MODEL_COUNT = 50


@dataclass(eq=False)
class WrittenModel:
    """One model of the answer, which occupies the blocks from index `start` to `end`, exclusive."""

    start: int
    end: int = 0
    # The headings and the sentence that introduce the model.
    title: str = ""
    introduction: str = ""
    candidate_label: str | None = None
    # The index of the heading with `candidate_label`. Declarations before it are shared with the other candidates.
    heading_index: int = 0
    objectives: list[Statement] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)

    @property
    def is_derived(self) -> bool:
        """Return whether the model is a relaxation, a dual or another variant of an earlier model."""
        return (
            not self.candidate_label
            and not FINAL_TITLE.search(self.title)
            and bool(_DERIVED_MODEL.search(self.title or self.introduction))
        )

    @property
    def is_restatement_or_correction(self) -> bool:
        """Return whether the model's title or introduction marks a restatement or a correction of an earlier model."""
        has_introduction = (
            self.title or _RESTATED_MODEL.search(self.introduction) or CORRECTION_PHRASE.search(self.introduction)
        )
        return bool(has_introduction) and not self.is_derived

    @property
    def block_range(self) -> range:
        return range(self.start, self.end)

    @property
    def is_complete(self) -> bool:
        return bool(self.objectives) and any(map(is_row, self.statements))

    @property
    def is_symbolic(self) -> bool:
        return any(map(has_symbolic_coefficients, self.objectives))


def has_symbolic_coefficients(statement: Statement) -> bool:
    return statement.body is not None and any(
        isinstance(node, Aggregate)
        or (isinstance(node, Multiply) and sum(isinstance(factor, Reference) for factor in node.children) > 1)
        for node in statement.body.walk_tree()
    )


def get_candidate_label(match: re.Match[str]) -> str:
    label = (match[1] or match[2]).lower()
    return _ORDINALS.get(label, label)


def split_models(blocks: Sequence[TextBlock], statements: Sequence[Statement]) -> list[WrittenModel]:
    """Return the models in order. Statements after the end of a model get the role MENTION."""
    pending = deque(_merge_fragments(_split_at_objectives(blocks, statements), blocks))
    for model in pending:
        _read_introduction(model, blocks)
    models: list[WrittenModel] = []
    while pending:
        models.append(model := pending.popleft())
        if not model.is_complete:
            continue
        # A later model that nothing introduces can be a subproblem in the worked solution of this one.
        followers = list(takewhile(lambda other: not other.is_restatement_or_correction, pending))
        scopes = _find_scopes([model, *followers], blocks)
        while followers and scopes[followers[0].objectives[0].block.index] in (
            BlockScope.OUTSIDE,
            BlockScope.AMBIGUOUS,
        ):
            subproblem = followers.pop(0)
            model.statements += [*subproblem.statements, *map(_exclude_objective, subproblem.objectives)]
            model.end = pending.popleft().end
        if followers:
            scopes = _find_scopes([model], blocks)
        for block in blocks[model.start : model.end]:
            block.is_outside_model = scopes[block.index] is BlockScope.OUTSIDE
        model.statements = [_apply_scope(statement, scopes[statement.block.index]) for statement in model.statements]
        is_inside = {
            objective: scopes[objective.block.index] in (BlockScope.INSIDE, BlockScope.TRAILING)
            for objective in model.objectives
        }
        model.statements += [
            _exclude_objective(objective) for objective in model.objectives if not is_inside[objective]
        ]
        model.objectives = [objective for objective in model.objectives if is_inside[objective]]
    return models


def _find_scopes(models: Sequence[WrittenModel], blocks: Sequence[TextBlock]) -> dict[int, BlockScope]:
    statements = [*models[0].objectives, *(statement for model in models for statement in model.statements)]
    return find_block_scopes(
        blocks[models[0].start : models[-1].end], sorted(statements, key=lambda statement: statement.block.index)
    )


def _split_at_objectives(blocks: Sequence[TextBlock], statements: Sequence[Statement]) -> list[WrittenModel]:
    """Split `statements` into models, starting a new one at each objective that follows a model's rows."""
    models = [WrittenModel(0)]
    last_row_index = last_inequality_index = -1
    for statement in statements:
        current = models[-1]
        if not statement.sense:
            current.statements.append(statement)
            if statement.relations in (("<=",), (">=",)) and not statement.is_domain:
                last_inequality_index = statement.block.index
            is_definition_section = statement.block.section in (SectionKind.OBJECTIVE, SectionKind.PARAMETERS)
            if (
                is_row(statement)
                and not statement.left_key
                and not (is_definition_section and "=" in statement.relations)
            ):
                last_row_index = statement.block.index
            continue
        has_rows = last_row_index >= current.start and bool(current.statements)
        is_explicit = statement.role is StatementRole.STANDALONE or statement.block.section is SectionKind.OBJECTIVE
        if statement.role is StatementRole.MENTION or (has_rows and current.objectives and not is_explicit):
            current.statements.append(_reclassify_objective(statement))
            continue
        start = _find_model_start(blocks, current, last_row_index, statement.block.index) if has_rows else None
        if not has_rows and last_inequality_index >= current.start:  # a draft in prose, followed by the model
            headings = blocks[last_inequality_index + 1 : statement.block.index + 1]
            start = next((block.index for block in headings if block.heading_kind is SectionKind.MODEL), None)
        if start is not None:
            if len(models) >= MAX_MODEL_COUNT:
                raise statement.block.make_error(
                    f"the number of models exceeds the limit of {MAX_MODEL_COUNT}", UnsupportedAnswer
                )
            moved = [
                other
                for other in current.statements
                if other.block.index >= start and (start < statement.block.index or not is_row(other))
            ]
            current.statements = current.statements[: len(current.statements) - len(moved)]
            models.append(WrittenModel(start, statements=moved))
        models[-1].objectives.append(statement)
    for model, end in zip(models, [*(model.start for model in models[1:]), len(blocks)], strict=True):
        model.end = max(
            [end, *(statement.block.index + 1 for statement in (*model.statements[-1:], *model.objectives[-1:]))]
        )
    return models


def _reclassify_objective(statement: Statement) -> Statement:
    """Return `statement` without its objective sense. An equation remains a possible constraint or definition."""
    is_equation = statement.relations == ("=",) and statement.role is not StatementRole.MENTION
    role = StatementRole.AMBIGUOUS if is_equation else StatementRole.MENTION
    if is_equation and statement.run and is_standalone_run(statement.run):
        role = StatementRole.INLINE
    return replace(statement, sense="", role=role, reason="refers to the objective")


def _find_model_start(
    blocks: Sequence[TextBlock], current: WrittenModel, last_row_index: int, objective_index: int
) -> int | None:
    """Return the index at which a new model starts, or None if the objective completes `current`."""
    first_row_index = next(
        (statement.block.index for statement in current.statements if is_row(statement)), current.start
    )
    first_index = max(first_row_index, current.objectives[-1].block.index if current.objectives else 0) + 1
    model_headings = [
        block.index
        for block in blocks[first_index : objective_index + 1]
        if block.heading_kind is SectionKind.MODEL
        and (block.index > last_row_index or (block.is_heading and _MODEL_NOUN.search(block.title)))
    ]
    after_rows = [index for index in model_headings if index > last_row_index]
    if model_headings:
        return after_rows[0] if after_rows else model_headings[-1]
    if not current.objectives:
        return None
    later_blocks = blocks[last_row_index + 1 : objective_index]
    headings = [
        block.index
        for block in later_blocks
        if block.heading_kind in (SectionKind.VARIABLES, SectionKind.PARAMETERS, SectionKind.OBJECTIVE)
        or MODEL_TITLE.fullmatch(block.title)
    ]
    has_preamble = later_blocks and not any(clause.is_comparison for clause in later_blocks[-1].clauses)
    return headings[0] if headings else objective_index - bool(has_preamble)


def _merge_fragments(models: Sequence[WrittenModel], blocks: Sequence[TextBlock]) -> list[WrittenModel]:
    """Merge each of `models` that is incomplete, or that refers to earlier rows, into the previous model."""
    merged: list[WrittenModel] = []
    for model in models:
        model_blocks = blocks[model.start : model.end]
        has_label = any(
            block.heading_kind is SectionKind.MODEL and CANDIDATE_LABEL.search(block.source.text)
            for block in model_blocks[:1]
        )
        is_fragment = merged and (
            not model.is_complete or any(_BACK_REFERENCE.search(block.text) for block in model_blocks)
        )
        if is_fragment and not has_label:
            merged[-1].objectives += model.objectives
            merged[-1].statements += model.statements
            merged[-1].end = model.end
        else:
            merged.append(model)
    return merged


def _read_introduction(model: WrittenModel, blocks: Sequence[TextBlock]) -> None:
    first_row_index = next((statement.block.index for statement in model.statements if is_row(statement)), 0)
    leading_objectives = [objective for objective in model.objectives if objective.block.index < first_row_index]
    objectives = leading_objectives or model.objectives[:1]
    head = blocks[model.start : objectives[-1].block.index + 1] if objectives else ()
    headings = [
        block
        for block in head
        if block.heading_kind is SectionKind.MODEL or (block.is_heading and MODEL_TITLE.fullmatch(block.title))
    ]
    model.title = " ".join(block.title for block in headings)
    model.introduction = " ".join(block.text for block in head[:3])
    for block in headings:
        if match := CANDIDATE_LABEL.search(block.source.text):
            model.candidate_label, model.heading_index = get_candidate_label(match), block.index


def _apply_scope(statement: Statement, scope: BlockScope) -> Statement:
    if scope is BlockScope.INSIDE or statement.role in (StatementRole.MENTION, StatementRole.MEANING):
        return statement
    is_addition = statement.run is not None and bool(ADDITION_PHRASE.search(statement.run.prefix_text))
    if scope is BlockScope.OUTSIDE and not (is_addition and statement.run and "also" in statement.run.prefix_text):
        return replace(statement, role=StatementRole.MENTION, reason=OUTSIDE_RULE)
    if not statement.is_certain or (is_addition and scope is not BlockScope.OUTSIDE):
        return statement
    if scope is BlockScope.TRAILING and (
        statement.is_domain
        or statement.role is StatementRole.DECLARATION
        or (statement.run and is_standalone_run(statement.run))
    ):
        return statement
    return replace(statement, role=StatementRole.AMBIGUOUS, reason="the formula may be after the end of the model")


def _exclude_objective(objective: Statement) -> Statement:
    return replace(objective, sense="", role=StatementRole.MENTION, reason=OUTSIDE_RULE)
