"""Converts a row matching to findings, and to counts of constraint families and variables."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN
from pytest_optfidelity.equivalence.diagnostics.row_comparison import compare_objectives, compare_rows
from pytest_optfidelity.equivalence.diagnostics.row_matching import RowMatching
from pytest_optfidelity.equivalence.diagnostics.witness_text import (
    WitnessExplanation,
    format_inequality,
    format_number,
    format_row_pair,
    format_terms,
)
from pytest_optfidelity.equivalence.model_pair import AlignedPair, AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import HARMLESS_SUFFIX, Finding, FindingKind, RowComparison, WitnessKind
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Domain, Model, Source


@dataclass
class ComponentCounts:
    # The reference's constraint families, those missing from the answer, and the answer's unmatched statements.
    families: set[Hashable] = field(default_factory=set)
    missed: set[Hashable] = field(default_factory=set)
    unmatched: dict[Source | str, Hashable] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    missed_variables: set[str] = field(default_factory=set)
    unmatched_variables: set[str] = field(default_factory=set)


def build_finding(
    kind: FindingKind,
    component: str | None,
    message: str,
    reference_source: Source | None,
    answer_source: Source | None,
    rows: RowComparison | None = None,
) -> Finding:
    quotes = [
        (source.text or None, source.line) if source else (None, None) for source in (reference_source, answer_source)
    ]
    return Finding(kind, component, message, *quotes[0], *quotes[1], rows=rows)


def count_components(
    reference: Reference,
    answer: Model,
    aligned: AlignedPair,
    matching: RowMatching,
    outcome: ComparisonOutcome,
    explanation: WitnessExplanation | None,
) -> tuple[list[Finding], ComponentCounts]:
    counts = ComponentCounts()
    model = reference.model
    counts.families = {
        source.family for source in map(model.get_row_source, range(model.row_count)) if not source.is_implicit
    }
    findings = [
        *_report_rows(answer, aligned, matching, counts, explanation or WitnessExplanation("")),
        *_report_variables(reference, answer, aligned, matching, counts),
        *report_objective(aligned, outcome, matching),
    ]
    return findings, counts


def build_witness_finding(explanation: WitnessExplanation, outcome: ComparisonOutcome, pair: ModelPair) -> Finding:
    """Return a finding for the statement that the witness in `outcome` violates.

    Used if row matching finds no fault.
    """
    source = next(iter(explanation.violated_sources), None)
    if outcome.relaxation is None:
        return build_finding(FindingKind.EXTRA, None, explanation.message, None, source)
    if source:
        return build_finding(FindingKind.MISSING, source.family, explanation.message, source, None)
    objectives = pair.reference.model.objective, pair.answer.model.objective
    return build_finding(FindingKind.OBJECTIVE, "objective", explanation.message, *objectives)


def _get_source(side: AnalyzedModel, inequality_index: int) -> Source:
    return side.model.get_row_source(side.inequalities.row_indices[inequality_index])


def _group_by_source(
    side: AnalyzedModel, inequalities: Iterable[int], preferred: Collection[int] = ()
) -> dict[Source, int]:
    """Map each source statement of `side` to its first index in `inequalities`, giving priority to `preferred`."""
    indices = sorted(inequalities, reverse=True)
    return {
        _get_source(side, index): index for index in (*indices, *(index for index in indices if index in preferred))
    }


def _report_rows(
    answer: Model, aligned: AlignedPair, matching: RowMatching, counts: ComponentCounts, explanation: WitnessExplanation
) -> Iterator[Finding]:
    """Yield one finding for each statement, on the row that the witness violates if there is one."""
    reference_model, answer_model = aligned.pair.reference, aligned.pair.answer
    violated_rows = {*explanation.reference_rows} | {
        row for row, other in matching.altered.items() if other in explanation.answer_rows
    }
    for source, inequality_index in _group_by_source(reference_model, matching.missing, violated_rows).items():
        counts.missed.add(source.family)
        yield build_finding(
            FindingKind.MISSING,
            source.family,
            f"your model lacks {format_inequality(reference_model, inequality_index)}",
            source,
            None,
            compare_rows(aligned.pair, inequality_index, None),
        )
    for source, inequality_index in _group_by_source(reference_model, matching.altered, violated_rows).items():
        other = matching.altered[inequality_index]
        message = format_row_pair(aligned.pair, inequality_index, other)
        rows = compare_rows(aligned.pair, inequality_index, other)
        yield build_finding(FindingKind.ALTERED, source.family, message, source, _get_source(answer_model, other), rows)
    for source, inequality_index in _group_by_source(reference_model, matching.reformulated_incorrectly).items():
        message = "your model formulates this with other auxiliary variables, and the formulations are not equivalent"
        yield build_finding(
            FindingKind.ALTERED,
            source.family,
            message,
            source,
            _get_source(answer_model, matching.reformulated_incorrectly[inequality_index]),
        )
    extra = _group_by_source(answer_model, matching.extra, explanation.answer_rows)
    linearized = (
        {column.declaration for column in answer.columns if column.is_generated}
        if not answer.is_from_linear_file
        else set()
    )
    stated = np.flatnonzero(answer_model.inequalities.row_indices != FROM_DOMAIN).tolist() if linearized else []
    fully_redundant = linearized - set(_group_by_source(answer_model, set(stated) - set(matching.redundant)))
    for source, inequality_index in (_group_by_source(answer_model, matching.redundant) | extra).items():
        kind: FindingKind = FindingKind.EXTRA if source in extra else FindingKind.REDUNDANT
        # Rows that linearization generated are not reported as redundant.
        is_linearized = source in linearized
        if is_linearized and kind == FindingKind.REDUNDANT and source not in fully_redundant:
            continue
        if not source.is_implicit:
            counts.unmatched[source] = _compute_row_form(answer_model, inequality_index)
        if not source.is_implicit or kind == FindingKind.EXTRA:
            effect = "cuts off decisions that the reference allows" if kind == FindingKind.EXTRA else "changes nothing"
            yield build_finding(
                kind,
                None,
                f"{'this statement' if is_linearized else format_inequality(answer_model, inequality_index)} {effect}",
                None,
                source,
                compare_rows(aligned.pair, None, inequality_index) if source in extra and not is_linearized else None,
            )


def _compute_row_form(side: AnalyzedModel, inequality_index: int) -> Hashable:
    """Return a structural key for row `inequality_index`, equal for rows such as `x1 >= 0` and `x2 >= 0`."""
    columns, row, limit = (
        side.inequalities.get_columns(inequality_index),
        side.inequalities.get_dense_row(inequality_index),
        side.inequalities.limits[inequality_index],
    )
    if len(columns) == 1 and limit == 0:
        return float(row[columns[0]])
    terms = {(side.model.columns[column].family, bool(row[column] > 0)) for column in columns.tolist()}
    return len(columns), frozenset(terms)


def _report_variables(
    reference: Reference, answer: Model, aligned: AlignedPair, matching: RowMatching, counts: ComponentCounts
) -> Iterator[Finding]:
    pair, model = aligned.pair, reference.model
    original_columns = {int(number): column for column, number in enumerate(aligned.answer_columns)}
    declared = [number for number, column in enumerate(model.columns) if not column.is_generated]
    counts.variables = {model.columns[number].family for number in declared}
    present = {model.columns[number].family for number in declared if pair.is_shared[number]}
    counts.missed_variables = counts.variables - present
    for number in declared:
        column = model.columns[number]
        has_domain = model.domains[number] != Domain.CONTINUOUS and not column.has_flexible_domain
        counts.families.update([("domain", column.family)] * bool(has_domain))
        is_covered = number in matching.replaced or aligned.reference.eliminated[number]
        if column.family not in present and not is_covered:
            counts.missed.update([("domain", column.family)] * bool(has_domain))
            yield build_finding(
                FindingKind.VARIABLE, column.family, "your model has no such variable", column.declaration, None
            )
    for number in matching.domain_mismatches:
        column, answer_column = model.columns[number], answer.columns[original_columns[number]]
        if model.domains[number] != Domain.CONTINUOUS and not column.has_flexible_domain:
            counts.missed.add(("domain", column.family))
        if number in matching.stated_domains:
            counts.unmatched[column.family] = "domain", column.family
        kinds = (Domain(side.model.domains[number]).name.lower() for side in (pair.reference, pair.answer))
        message = "`{}` is {}, and in your model {}".format(column.family, *kinds)
        yield build_finding(FindingKind.DOMAIN, column.family, message, column.declaration, answer_column.declaration)
    in_family = {
        answer.columns[original_columns[n]].family for n in declared if pair.is_shared[n] and model.columns[n].index
    }
    for number in np.flatnonzero(pair.answer.is_active & ~pair.is_shared).tolist():
        column = answer.columns[original_columns[number]]
        if not column.is_generated and column.family not in in_family:
            counts.unmatched_variables.add(re.sub(r"^(.)_.*", r"\1", column.family))
            if answer.cost[original_columns[number]] and not matching.covers_objective and not counts.missed_variables:
                yield build_finding(
                    FindingKind.VARIABLE,
                    None,
                    f"the reference has no variable that corresponds to `{column.family}`",
                    None,
                    column.declaration,
                )


def report_objective(aligned: AlignedPair, outcome: ComparisonOutcome, matching: RowMatching) -> Iterator[Finding]:
    pair = aligned.pair
    reference, answer = pair.reference.model, pair.answer.model
    is_faulty = outcome.relaxation is not None and outcome.relaxation.kind == WitnessKind.VALUES
    differs = ~np.isclose(pair.reference.cost, pair.answer.cost, TOLERANCE, 0)
    if pair.cost_factor is not None or not outcome.evidence or (matching.covers_objective and not is_faulty):
        factor = outcome.factor * reference.sign * answer.sign
        changes = [f"multiplied by {format_number(factor)}"] * (abs(factor - 1) > 10 * TOLERANCE)
        size = max([float(np.abs(answer.cost).max()), *(abs(item.answer or 0) for item in outcome.evaluated_points)])
        changes += [f"shifted by {format_number(outcome.shift * answer.sign)}"] * (
            abs(outcome.shift) > 10 * TOLERANCE * size
        )
        changes += ["with the opposite sense"] * (factor < 0)
        message = f"your objective is the reference's {' and '.join(changes)}, {HARMLESS_SUFFIX}" * bool(changes)
    elif reference.maximize != answer.maximize and np.allclose(reference.cost, answer.cost):
        message = "your model {}s what the reference {}s".format(
            *("maximise" if m.maximize else "minimise" for m in (answer, reference))
        )
    elif matching.covers_objective:
        message = ""
    else:
        columns = np.flatnonzero(differs)
        terms = [
            format_terms(m, columns[m.cost[columns] != 0].tolist(), m.cost[columns][m.cost[columns] != 0])
            for m in (answer, reference)
        ]
        message = "your objective has {} for {}".format(*terms)
    if message:
        rows = None if HARMLESS_SUFFIX in message else compare_objectives(pair)
        yield build_finding(FindingKind.OBJECTIVE, "objective", message, reference.objective, answer.objective, rows)
