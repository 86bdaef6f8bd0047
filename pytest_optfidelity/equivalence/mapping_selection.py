"""Compares an answer with the reference under each plausible mapping of its variables, and selects the outcome.

A proof under any mapping that names allow gives `equivalent`. A witness gives `different` only under a trusted one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.equivalence.alignment.aggregation import iterate_aggregations
from pytest_optfidelity.equivalence.alignment.aligner import Alignment
from pytest_optfidelity.equivalence.alignment.restatement import MapKind, Restatement
from pytest_optfidelity.equivalence.alignment.restatement_search import RestatementSearch
from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN
from pytest_optfidelity.equivalence.optimum_comparison import compare_optima
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.equivalence.proof.decision_procedure import decide_equivalence
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import Verdict
from pytest_optfidelity.ir.arrays import Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model, count_row_entries, get_entry_rows
from pytest_optfidelity.solvers.solver import InconclusiveSolve, SolveResult

# A trusted mapping with fewer changed rows and costs than this is a local edit rather than a restatement.
MIN_RESTATED_DIFFERENCE_COUNT = 3
MAX_DECIDED_RESTATEMENT_COUNT = 3
# Below this fraction of agreeing points, a mapping with an undescribed map may be selected instead.
MAX_REJECTED_AGREEMENT = 0.25


class Comparison(NamedTuple):
    restatement: Restatement
    # None if no mapping is reliable enough for a verdict.
    outcome: ComparisonOutcome | None


class MappingSelector:
    def __init__(self, reference: Reference, answer: Model, solution: SolveResult | None, oracle: Oracle) -> None:
        self._reference, self._answer, self._solution, self._oracle = reference, answer, solution, oracle

    def compare_models(self, alignment: Alignment) -> Comparison:
        baseline = Restatement.from_aligned(
            self._reference, self._answer, alignment.aligned
        ).unmap_dissimilar_auxiliaries()
        outcome = None if alignment.aligned.is_unmapped.any() else self._decide_restatement(baseline)
        if outcome and not outcome.evidence:
            return Comparison(baseline, outcome)
        for aligned in alignment.alternatives if outcome else ():
            alternative = Restatement.from_aligned(self._reference, self._answer, aligned)
            if not aligned.is_unmapped.any() and not (other := self._decide_restatement(alternative)).evidence:
                return Comparison(alternative, other)
        for aggregation in iterate_aggregations(baseline):
            if not (other := self._decide_restatement(aggregation)).evidence:
                return Comparison(aggregation, other)
            if aggregation.maps[0].is_described:
                baseline, outcome = aggregation, other
            elif outcome and outcome.relaxation and not other.relaxation:
                alignment = replace(alignment, is_trusted=False)
        if outcome and alignment.is_trusted and (_has_few_changed_rows(baseline) or _has_same_units(baseline)):
            return Comparison(baseline, outcome)
        return self._search_restatements(baseline, outcome, alignment)

    def _search_restatements(
        self, baseline: Restatement, outcome: ComparisonOutcome | None, alignment: Alignment
    ) -> Comparison:
        comparison = Comparison(baseline, outcome if alignment.is_trusted else None)
        is_settled = compare_optima(self._reference, self._answer, self._solution).verdict == Verdict.DIFFERENT
        # An undescribed map must reproduce the objective values, so it cannot explain a different optimum.
        needs_description = alignment.is_named and self._solution is not None and not self._has_same_optimum()
        search = RestatementSearch(baseline, self._oracle, needs_description)
        try:
            agreements = search.rank_restatements() if search.has_alternatives or not alignment.is_named else []
        except InconclusiveSolve:
            if not (is_settled or alignment.is_named):
                raise
            agreements = []
        if not agreements:
            return comparison
        outcomes = {baseline: outcome}
        for restatement, fraction, _, _ in agreements[:MAX_DECIDED_RESTATEMENT_COUNT]:
            if restatement is not baseline and fraction == 1:
                outcomes[restatement] = other = self._decide_restatement(restatement)
                if not other.evidence:
                    return Comparison(restatement, other if _is_plausible_restatement(restatement, other) else None)
        baseline_agreement = next((item for item in agreements if item.restatement is baseline), None)
        # A fitted map can always slightly improve a faulty answer's agreement, and would produce a misleading witness.
        allows_fitted = not alignment.is_named and (
            baseline_agreement is None or baseline_agreement.fraction < MAX_REJECTED_AGREEMENT
        )
        best = next((item for item in agreements if allows_fitted or not _has_fitted_map(item.restatement)), None)
        # Different optima determine the verdict, and a plausible mapping then provides the findings.
        is_usable = best and (best.is_supported or (is_settled and best.is_plausible and not alignment.is_trusted))
        if best and is_usable and not (baseline_agreement and alignment.is_trusted and baseline_agreement.is_supported):
            other = outcomes.get(best.restatement) or self._decide_restatement(best.restatement)
            # A map that leaves a fault only moves it, such as from a wrong demand to the bound of a stock level.
            if other.evidence and comparison.outcome and _has_one_changed_statement(baseline):
                return comparison
            return Comparison(
                best.restatement,
                other if other.evidence or _is_plausible_restatement(best.restatement, other) else None,
            )
        # Equal optima under a mapping that makes nearly every point infeasible suggest an unknown restatement.
        if (
            baseline_agreement
            and not baseline_agreement.is_plausible
            and not alignment.is_named
            and self._has_same_optimum()
        ):
            return Comparison(baseline, None)
        return comparison

    def _has_same_optimum(self) -> bool:
        optima = self._reference.optimum, self._solution and self._solution.objective
        return optima[0] is not None and optima[1] is not None and bool(np.isclose(optima[0], optima[1], TOLERANCE, 0))

    def _decide_restatement(self, restatement: Restatement) -> ComparisonOutcome:
        solutions = (self._reference.solution, self._reference.model), (self._solution, self._answer)
        optima = (
            np.zeros((0, model.column_count)) if solution is None or solution.point is None else solution.point[None]
            for solution, model in solutions
        )
        return decide_equivalence(restatement.aligned.pair, self._oracle, list(restatement.convert_points(*optima)))


def _has_few_changed_rows(restatement: Restatement) -> bool:
    pair = restatement.aligned.pair
    changed_rows = (
        np.unique(side.inequalities.row_indices[rows])
        for side, rows in ((pair.reference, pair.unmatched_reference_rows), (pair.answer, pair.unmatched_answer_rows))
    )
    cost_count = 0 if pair.cost_factor else np.sum(~np.isclose(pair.reference.cost, pair.answer.cost))
    row_count = min(map(len, changed_rows))
    is_few = not row_count or (row_count + cost_count < MIN_RESTATED_DIFFERENCE_COUNT and not cost_count)
    return is_few and not pair.is_unshared.any()


def _has_fitted_map(restatement: Restatement) -> bool:
    return any(item.kind in (MapKind.AFFINE, MapKind.DERIVED) and not item.is_described for item in restatement.maps)


def _is_plausible_restatement(restatement: Restatement, outcome: ComparisonOutcome) -> bool:
    """Return whether the fitted maps of `restatement` are plausible, rather than a coincidental fit that masks a fault.

    An affine map must affect a constraint. A map supported by descriptions must preserve the objective scale, unless it
    converts by powers of ten. Any other map must have costs, and reproduce the objective values exactly.
    """
    reference = restatement.reference.model
    in_constraint = reference.select_rows(count_row_entries(reference.matrix) > 1).matrix.indices
    scale = max((abs(item.answer or 0) for item in outcome.evaluated_points), default=0) or np.abs(reference.cost).max()
    has_same_scale = abs(outcome.factor - 1) <= 10 * TOLERANCE
    is_exact = has_same_scale and abs(outcome.shift) <= 10 * TOLERANCE * scale
    for item in restatement.maps:
        if item.kind == MapKind.AFFINE:
            has_cost, exponents = reference.cost[item.columns].any(), np.log10(np.abs(item.matrix.data))
            is_decimal = np.allclose(exponents, exponents.round())
            is_evident = is_decimal or (has_same_scale and has_cost) if item.is_described else is_exact and has_cost
            if not (is_evident and np.isin(item.columns, in_constraint).any()):
                return False
        elif item.kind == MapKind.DERIVED and not is_exact:
            return False
    return True


def _has_same_units(restatement: Restatement) -> bool:
    """Return whether the matching costs and rows exclude a scaled, shifted or complemented decision variable."""
    pair = restatement.aligned.pair
    if pair.cost_factor is None or pair.has_auxiliaries or restatement.maps:
        return False
    rows = pair.reference.inequalities.select_rows(pair.row_matches >= 0)
    is_binary, has_limit = pair.reference.is_binary & pair.answer.is_binary, rows.limits != 0
    has_one_sign = np.bincount(get_entry_rows(rows.matrix), rows.matrix.data > 0, len(rows)) % rows.sizes.clip(1) == 0

    def mark_columns(is_selected: Mask) -> Mask:
        return np.bincount(rows.select_rows(is_selected).matrix.indices, minlength=len(is_binary)) > 0

    # A change of unit alters a row with a limit or a binary term. A change of origin alters a bound or a plain sum.
    has_same_scale = mark_columns((rows.sizes > 1) & (has_limit | rows.mark_rows_with_columns(is_binary)))
    has_same_origin = mark_columns((rows.sizes == 1) | (has_one_sign & has_limit))
    return bool(((is_binary | (has_same_scale & has_same_origin)) & (pair.reference.cost != 0))[pair.is_decision].all())


def _has_one_changed_statement(restatement: Restatement) -> bool:
    pair = restatement.aligned.pair
    rows = pair.reference.inequalities.row_indices[pair.unmatched_reference_rows]
    statements = {pair.reference.model.get_row_source(row) for row in rows[rows != FROM_DOMAIN].tolist()}
    return len(statements) == 1 and pair.cost_factor is not None and not pair.is_unshared.any()
