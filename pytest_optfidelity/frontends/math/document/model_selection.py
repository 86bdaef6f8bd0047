"""Selects the model to judge among an answer's drafts, candidates and restatements."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.document.extent import is_row
from pytest_optfidelity.frontends.math.document.models import (
    CANDIDATE_LABEL,
    FINAL_TITLE,
    WrittenModel,
    get_candidate_label,
)
from pytest_optfidelity.frontends.math.parser.nodes import Node

_BARE_LABEL = re.compile(
    r"\b(?:go with|choose|pick|select|prefer|best is|answer is)\W{1,3}([A-C1-3])\b|\b([A-C1-3]) is (?:the )?best\b"
)
_CHOICE_PHRASE = re.compile(
    r"(?i)\b(?:best|final|choose|chosen|choice|select\w*|recommend\w*|prefer\w*|winner|pick|go with|adopt\w*"
    r"|most (?:correct|complete|accurate|appropriate|suitable|faithful)"
    r"|the (?:correct|right) (?:one|model|formulation))\b"
)
# A sentence that names two models and has one of these words selects neither.
_INDECISIVE_WORD = re.compile(r"\b(?:not|or|either|both)\b")
UNCLEAR_CHOICE = "the answer has several models and none is marked as final"


class MissingObjectiveError(UnreadableAnswer):
    """The text contains no objective in mathematical notation."""


class ModelSelection(NamedTuple):
    model: WrittenModel
    # The same model with the data written in.
    instantiation: WrittenModel | None = None
    # Another model that the answer may mean.
    alternative: WrittenModel | None = None


def select_model(models: Sequence[WrittenModel], blocks: Sequence[TextBlock]) -> ModelSelection:
    """Select the model that the answer declares final or chosen, else its last model."""
    usable = [model for model in models if model.is_complete] or [model for model in models if model.objectives]
    if not usable:
        quoted = next(
            (statement.block for model in models for statement in model.statements if is_row(statement)),
            next(iter(blocks), None),
        )
        cause = "expected an objective, such as `minimize 3x + 2y`"
        raise quoted.make_error(cause, MissingObjectiveError) if quoted else MissingObjectiveError(cause)
    main_models = [model for model in usable if model is usable[0] or not model.is_derived]
    main_models = [model for model in main_models if not _is_matrix_form(model)] or main_models
    selected = next((model for model in reversed(main_models) if FINAL_TITLE.search(model.title)), main_models[-1])
    candidates = [model for model in models if model.candidate_label]
    if len(candidates) > 1 and selected.candidate_label and not FINAL_TITLE.search(selected.title):
        selected = _find_named_choice(candidates, blocks) or _validate_last_candidate(selected, blocks)
    index = usable.index(selected)
    for general, numeric in pairwise(usable[max(index - 1, 0) : index + 2]):
        are_rivals = (
            numeric.candidate_label
            or (general.candidate_label and not FINAL_TITLE.search(general.title))
            or "correct" in numeric.title
        )
        if general.is_symbolic and not numeric.is_symbolic and not are_rivals:
            return ModelSelection(general, instantiation=numeric)
    if selected is not main_models[0] and not selected.is_restatement_or_correction:
        return ModelSelection(selected, alternative=main_models[main_models.index(selected) - 1])
    return ModelSelection(selected)


def _is_matrix_form(model: WrittenModel) -> bool:
    return any(objective.body is not None and has_transpose(objective.body) for objective in model.objectives)


def has_transpose(tree: Node) -> bool:
    return any(key.name.endswith("^T") and not key.arity for key in tree.find_keys())


def _validate_last_candidate(last: WrittenModel, blocks: Sequence[TextBlock]) -> WrittenModel:
    """Return `last`, or raise `AmbiguousAnswer` if the last label mentioned after its rows is another candidate's."""
    end = max(statement.block.index for statement in (*last.objectives, *filter(is_row, last.statements))) + 1
    for block in reversed(blocks[end:]):
        for sentence in _split_sentences_reversed(block):
            labels = set(map(get_candidate_label, CANDIDATE_LABEL.finditer(sentence)))
            if last.candidate_label in labels:
                return last
            if labels:
                raise block.make_error(UNCLEAR_CHOICE, AmbiguousAnswer)
    return last


def _find_named_choice(candidates: Sequence[WrittenModel], blocks: Sequence[TextBlock]) -> WrittenModel | None:
    for block in reversed(blocks[candidates[0].start :]):
        # A heading such as "Best formulation" can have the label on the next line.
        previous = blocks[block.index - 1]
        has_choice_heading = not previous.clauses and bool(_CHOICE_PHRASE.search(previous.title))
        for sentence in _split_sentences_reversed(block):
            phrase_offsets = [match.start() for match in _CHOICE_PHRASE.finditer(sentence)] or [0] * has_choice_heading
            matches = [*CANDIDATE_LABEL.finditer(sentence), *_BARE_LABEL.finditer(sentence)]
            if not phrase_offsets or not matches:
                continue
            nearest = min(matches, key=lambda match: min(abs(match.start() - offset) for offset in phrase_offsets))
            named = [
                model
                for model in candidates
                if model.candidate_label == get_candidate_label(nearest) and model.is_complete
            ]
            if not named:
                raise block.make_error(
                    f"expected an objective and constraints for the selected model `{get_candidate_label(nearest)}`",
                    UnreadableAnswer,
                )
            if len(set(map(get_candidate_label, matches))) > 1 and _INDECISIVE_WORD.search(sentence):
                raise block.make_error(UNCLEAR_CHOICE, AmbiguousAnswer)
            return named[-1]
    return None


def _split_sentences_reversed(block: TextBlock) -> list[str]:
    return re.split(r"(?<=[.;])\s", block.source.text)[::-1]
