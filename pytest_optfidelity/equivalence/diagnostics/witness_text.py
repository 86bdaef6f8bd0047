"""Formats a witness in terms of the reference's variable and constraint names."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN
from pytest_optfidelity.equivalence.diagnostics.conflicts import find_conflict
from pytest_optfidelity.equivalence.diagnostics.rmse import compute_modal_ratio
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.equivalence.proof.witnesses import EvaluatedPoint, Evidence
from pytest_optfidelity.equivalence.result import Witness, WitnessKind
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model, Source

MAX_TERM_COUNT = 8


class WitnessExplanation(NamedTuple):
    message: str
    # The statements that the witness violates.
    violated_sources: Sequence[Source] = ()
    # The inequalities of each model that `message` quotes.
    reference_rows: Sequence[int] = ()
    answer_rows: Sequence[int] = ()


def format_number(value: float) -> str:
    return f"{value + 0.0:.8g}" if abs(value) < 1e6 else f"{value:.12g}"


def _join_truncated(items: Sequence[str], separator: str) -> str:
    return separator.join([*items[:MAX_TERM_COUNT], "..."] if len(items) > MAX_TERM_COUNT else items)


def format_terms(model: Model, columns: Iterable[int], values: Iterable[float], priority: Mask | None = None) -> str:
    """Format a sum. If it is truncated, the columns that `priority` marks come first."""
    terms = sorted(zip(columns, values, strict=True), key=lambda term: term[1] < 0)
    if priority is not None and len(terms) > MAX_TERM_COUNT:
        terms.sort(key=lambda term: not priority[term[0]])
    formatted = [
        f"{'-' if v < 0 else '+'} {format_number(abs(v)) + ' ' if abs(v) != 1 else ''}{model.names[c]}"
        for c, v in terms
    ]
    return _join_truncated(formatted, " ").removeprefix("+ ") or "0"


def format_inequality(
    side: AnalyzedModel, inequality_index: int, indicators: Mask | None = None, priority: Mask | None = None
) -> str:
    """Format row `inequality_index` of `side` in its original scale, with `indicators` at their active values."""
    row, limit, scale = (
        side.inequalities.get_dense_row(inequality_index),
        side.inequalities.limits[inequality_index],
        side.inequalities.scale[inequality_index],
    )
    if indicators is not None:
        row, limit = row * ~indicators, limit - row[indicators & (row > 0)].sum()
    columns, origin = np.flatnonzero(row), side.inequalities.row_indices[inequality_index]
    is_equality = origin != FROM_DOMAIN and side.model.lower[origin] == side.model.upper[origin]
    sense = "=" if is_equality else "<=" if scale > 0 else ">="
    terms = format_terms(side.model, columns.tolist(), row[columns] * scale, priority)
    return f"{terms} {sense} {format_number(limit * scale)}"


def format_row_pair(pair: ModelPair, inequality_index: int, other: int) -> str:
    """Format the reference row `inequality_index` and the answer row `other`, with big-M rows in their active state."""
    sides = (pair.answer, other), (pair.reference, inequality_index)
    indicators = pair.is_binary & ~pair.is_decision
    answer_row, reference_row = (side.inequalities.get_dense_row(position) for side, position in sides)
    ratio = compute_modal_ratio(reference_row, answer_row) if (reference_row * answer_row > 0).any() else 1
    differs = ~np.isclose(reference_row * ratio, answer_row, TOLERANCE, 0)
    answer_text, reference_text = (format_inequality(side, position, indicators, differs) for side, position in sides)
    columns = [side.inequalities.get_columns(position) for side, position in sides]
    has_indicator = all(indicators[item].sum() == 1 < len(item) for item in columns)
    if not has_indicator or answer_text == reference_text:
        answer_text, reference_text = (format_inequality(side, position, priority=differs) for side, position in sides)
        return f"your model has {answer_text} for {reference_text}"
    (indicator,) = columns[1][indicators[columns[1]]].tolist()
    value = int(pair.reference.inequalities.get_dense_row(inequality_index)[indicator] > 0)
    return f"your model has {answer_text} for {reference_text}, when {pair.reference.model.names[indicator]} = {value}"


def build_witness(evidence: Evidence, pair: ModelPair, message: str) -> Witness:
    names, columns = pair.reference.model.names, np.flatnonzero(pair.is_decision).tolist()
    points = [{names[column]: float(item.point[column]) for column in columns} for item in evidence.points]
    return Witness(evidence.kind, message, points, instance=1)


def explain_witness(evidence: Evidence, pair: ModelPair, oracle: Oracle) -> WitnessExplanation:
    if evidence.kind == WitnessKind.VALUES:
        messages = [_format_values(item, evidence.points, pair) for item in evidence.points]
        if pair.reference.model.maximize != pair.answer.model.maximize:
            messages.append(f"your model prefers the {'larger' if pair.answer.model.maximize else 'smaller'} value")
        return WitnessExplanation("; ".join(messages))
    side, point, conflict = find_conflict(evidence, pair, oracle)
    columns, requirement, violated_sources = _explain_infeasibility(side, point, conflict, pair.is_decision)
    decision = _format_decisions(side.model, point, columns if len(columns) else np.flatnonzero(pair.is_decision))
    if evidence.kind == WitnessKind.ALLOWS:
        subject = f"`{violated_sources[0].family}`" if violated_sources else "the reference"
        message = f"your model allows {decision}; {subject} needs {requirement}"
        return WitnessExplanation(message, violated_sources, reference_rows=conflict.tolist())
    subject = f"your line {violated_sources[0].line}" if violated_sources and violated_sources[0].line else "your model"
    message = f"the reference allows {decision}; {subject} needs {requirement}"
    return WitnessExplanation(message, violated_sources, answer_rows=conflict.tolist())


def _format_decisions(model: Model, point: Floats, columns: Ints) -> str:
    """Format the values of `columns` at `point`.

    Above the display limit, format the nonzero decisions, `columns` first.
    """
    is_summary = len(columns) > MAX_TERM_COUNT
    if is_summary:
        columns = np.append(columns[point[columns] != 0], np.setdiff1d(np.flatnonzero(point), columns))
    values = [f"{model.names[column]} = {format_number(point[column])}" for column in columns.tolist()]
    suffix = " (the rest 0)" if is_summary and len(values) <= MAX_TERM_COUNT else ""
    return _join_truncated(values, ", ") + suffix if values else "all 0"


def _format_values(evaluated: EvaluatedPoint, points: Sequence[EvaluatedPoint], pair: ModelPair) -> str:
    differs = np.ptp([item.point for item in points], axis=0) > 0
    columns = np.flatnonzero(differs if differs.any() else pair.is_decision)
    sides = (evaluated.reference, pair.reference), (evaluated.answer, pair.answer)
    reference_text, answer_text = (format_number(side.model.sign * (value or 0.0)) for value, side in sides)
    decisions = _format_decisions(pair.reference.model, evaluated.point, columns)
    return f"{decisions} is worth {reference_text}, and {answer_text} in your model"


def _explain_infeasibility(
    side: AnalyzedModel, point: Floats, conflict: Ints, is_decision: Mask
) -> tuple[Ints, str, list[Source]]:
    """Return the decision columns of `conflict`, its formatted rows, and the sources of its decision rows."""
    model, inequalities = side.model, side.inequalities
    fractions = np.flatnonzero(model.is_integer & (np.abs(point - np.round(point)) > TOLERANCE))
    if len(fractions) and not len(conflict):
        return fractions[:1], "a whole number", []
    decision_rows = conflict[inequalities.mark_rows_with_columns(is_decision)[conflict]]
    columns = np.unique(inequalities.select_rows(conflict).matrix.indices).astype(np.int64)
    indicators = side.is_binary & ~is_decision
    if (
        len(decision_rows) == 2
        and not inequalities.mark_rows_with_columns(~is_decision & ~indicators)[decision_rows].any()
    ):
        requirement = " or ".join(format_inequality(side, row, indicators) for row in decision_rows.tolist())
    elif not len(conflict) or any(model.columns[column].is_generated for column in columns.tolist()):
        requirement = "other values"
    else:
        requirement = _join_truncated([format_inequality(side, row) for row in conflict.tolist()], " and ")
    rows = inequalities.row_indices[decision_rows]
    return columns[is_decision[columns]], requirement, [model.get_row_source(row) for row in rows[rows != FROM_DOMAIN]]
