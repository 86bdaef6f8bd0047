"""Removes from a `RowMatching` the differences that result from a valid reformulation."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pytest_optfidelity.equivalence.alignment.restatement import Restatement
from pytest_optfidelity.equivalence.diagnostics.clusters import Cluster, build_hybrid_model
from pytest_optfidelity.equivalence.diagnostics.row_matching import MAX_SOLVED_ROW_COUNT, RowMatching
from pytest_optfidelity.equivalence.model_pair import AlignedPair, AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.equivalence.proof.batch_evaluation import BatchEvaluator
from pytest_optfidelity.equivalence.proof.decision_procedure import decide_equivalence
from pytest_optfidelity.equivalence.proof.probes import sample_feasible_points
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome, fit_values
from pytest_optfidelity.equivalence.result import WitnessKind
from pytest_optfidelity.solvers.solver import InconclusiveSolve


def remove_explained_differences(
    matching: RowMatching, restatement: Restatement, outcome: ComparisonOutcome, oracle: Oracle
) -> None:
    aligned, pair = restatement.aligned, restatement.aligned.pair
    if not pair.distance:
        return
    has_answer_only_columns = (pair.answer.is_active & ~pair.is_shared).any()
    is_reformulated = has_answer_only_columns or bool(restatement.maps) or aligned.reference.eliminated.any()
    if is_reformulated:
        _remove_implied_rows(matching, aligned, outcome, oracle)
    if restatement.maps:
        # A sum of binaries is declared as an integer, whatever its bounds.
        restated = np.concatenate([item.columns for item in restatement.maps])
        is_integer = pair.reference.model.is_integer & pair.answer.model.is_integer
        matching.domain_mismatches = [c for c in matching.domain_mismatches if not (c in restated and is_integer[c])]
    if outcome.is_equivalent and (pair.answer.inequalities.sizes[pair.unmatched_answer_rows] > 1).any():
        _remove_auxiliary_rows(matching, pair)
    if len(pair.unmatched_reference_rows):
        _remove_nonredundant_rows(matching, pair, oracle)
    if not pair.is_decision[matching.domain_mismatches].all() and not _are_auxiliary_domains_restrictive(
        pair, outcome, oracle
    ):
        matching.domain_mismatches = [column for column in matching.domain_mismatches if pair.is_decision[column]]
    model = pair.reference.model
    is_value_witness = outcome.relaxation and outcome.relaxation.kind == WitnessKind.VALUES
    may_hide_costs = is_reformulated or pair.is_unshared.any() or (model.lower == model.upper).any()
    if outcome.evidence and not is_value_witness and pair.cost_factor is None and may_hide_costs:
        with suppress(InconclusiveSolve):
            _compare_sampled_values(matching, pair, outcome, oracle)


def _remove_implied_rows(
    matching: RowMatching, aligned: AlignedPair, outcome: ComparisonOutcome, oracle: Oracle
) -> None:
    """Remove from `matching` the reference rows that the answer implies through different rows."""
    pair = aligned.pair
    reference, answer = pair.reference.inequalities, pair.answer.inequalities
    is_rewritten = aligned.reference.is_in_definition | aligned.answer.is_in_definition
    is_rewritten[answer.matrix[pair.unmatched_answer_rows].indices] = True
    # An equality lets a row over some of its columns replace a bound on another of its columns.
    model = pair.reference.model
    equalities = abs(model.select_rows(model.lower == model.upper).matrix)
    is_rewritten |= equalities.T @ (equalities @ is_rewritten) > 0
    is_candidate = reference.mark_rows_with_columns(is_rewritten) | (reference.sizes > 1)
    is_decision_row = ~reference.mark_rows_with_columns(~pair.is_decision)

    def is_implied(row: int) -> bool:
        if outcome.is_equivalent:
            return bool(is_candidate[row])
        is_checked = is_candidate[row] and is_decision_row[row]
        return is_checked and oracle.find_violation(pair.answer, reference, row, pair.is_integer) is None

    def is_valid(row: int) -> bool:
        if outcome.is_equivalent or not pair.is_decision[answer.get_columns(row)].all():
            return True
        return oracle.find_violation(pair.reference, answer, row, pair.is_integer) is None

    matching.missing = [row for row in matching.missing if not is_implied(row)]
    matching.altered = {
        row: other for row, other in matching.altered.items() if not (is_implied(row) and is_valid(other))
    }


def _remove_auxiliary_rows(matching: RowMatching, pair: ModelPair) -> None:
    """Remove from `matching` the reference rows over auxiliary columns that an equivalent answer reformulates."""
    has_auxiliary = pair.reference.inequalities.mark_rows_with_columns(~pair.is_decision)
    matching.missing = [row for row in matching.missing if not has_auxiliary[row]]
    matching.altered = {row: other for row, other in matching.altered.items() if not has_auxiliary[row]}
    matching.replaced.update(np.flatnonzero(~pair.is_decision).tolist())


def _remove_nonredundant_rows(matching: RowMatching, pair: ModelPair, oracle: Oracle) -> None:
    """Remove from the redundant rows of `matching` the statements that the other answer rows do not imply."""
    model, inequalities = pair.answer.model, pair.answer.inequalities
    is_unshared = inequalities.mark_rows_with_columns(pair.is_unshared)
    statements = defaultdict[int, list[int]](list)
    for row in matching.redundant:
        statements[int(model.source_indices[inequalities.row_indices[row]])].append(row)
    for rows in list(statements.values())[:MAX_SOLVED_ROW_COUNT]:
        if is_unshared[rows].any():
            continue
        remaining_model = AnalyzedModel(
            model.select_rows(~np.isin(np.arange(model.row_count), inequalities.row_indices[rows]))
        )
        if any(
            oracle.find_violation(remaining_model, inequalities, row, pair.is_integer) is not None
            and oracle.find_violation(pair.reference, inequalities, row, pair.is_integer) is None
            for row in rows[:MAX_SOLVED_ROW_COUNT]
        ):
            matching.redundant = [row for row in matching.redundant if row not in rows]


def _are_auxiliary_domains_restrictive(pair: ModelPair, outcome: ComparisonOutcome, oracle: Oracle) -> bool:
    """Return whether applying the answer's auxiliary domains and bounds in `pair` changes the reference model."""
    if not outcome.evidence:
        return False
    is_changed, answer = pair.is_shared & ~pair.is_decision, pair.answer.inequalities
    bounds = np.flatnonzero(answer.mark_rows_with_columns(is_changed) & (answer.sizes == 1))
    domains = np.where(is_changed, pair.answer.model.domains, pair.reference.model.domains)
    hybrid = pair.replace_answer(replace(build_hybrid_model(pair, Cluster(bounds[:0], bounds)), domains=domains))
    points = [item.point for item in outcome.evidence.points]
    return decide_equivalence(hybrid, oracle, points, needs_proof=False).evidence is not None


def _compare_sampled_values(matching: RowMatching, pair: ModelPair, outcome: ComparisonOutcome, oracle: Oracle) -> None:
    """Mark the objectives in `matching` as equal if their values agree at sampled points despite different costs."""
    sides = pair.reference, pair.answer
    points = np.vstack([sample_feasible_points(side, pair.is_decision, oracle) for side in sides])
    values = np.array([BatchEvaluator(side, pair.is_decision, oracle).evaluate_points(points) for side in sides])
    is_common = np.isfinite(values).all(axis=0)
    reference_values, answer_values = values[:, is_common]
    # Any two values fit some factor and shift.
    if len(np.unique(reference_values.round(6))) > 2:
        fit = fit_values(pair, points[is_common] * pair.is_decision, reference_values, answer_values)
        matching.covers_objective = not fit.is_conflict
        if fit.factor:
            outcome.factor, outcome.shift = fit.factor, float((answer_values - fit.factor * reference_values)[0])
