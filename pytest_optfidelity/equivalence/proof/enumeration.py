"""Compares two models at every feasible value of their integer decisions."""

import numpy as np

from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.equivalence.proof.batch_evaluation import BatchEvaluator, build_inequality_system
from pytest_optfidelity.equivalence.proof.witnesses import WitnessVerifier, fit_values
from pytest_optfidelity.ir.arrays import Floats, Ints
from pytest_optfidelity.ir.sparse_model import TOLERANCE, build_csr_matrix, get_entry_rows

# Limits on the entries of the search frontier, and of the arrays for one batch of points.
MAX_FRONTIER_ENTRY_COUNT = 20_000_000
MAX_BATCH_ENTRY_COUNT = 4_000_000
FIRST_BATCH_SIZE = 200
# The enumeration is abandoned once this many points differ in the batch evaluation but not beyond the tolerance.
MAX_BORDERLINE_COUNT = 50
SEED = 0


def compare_by_enumeration(verifier: WitnessVerifier, max_point_count: int) -> bool:
    """Compare all decisions. Return False if one is not a bounded integer, or `max_point_count` is exceeded."""
    pair = verifier.pair
    columns = np.flatnonzero(pair.is_decision)
    sides = pair.reference, pair.answer
    if not len(columns) or not all(side.model.is_integer[columns].all() for side in sides):
        return False
    candidates = []
    for side in sides:
        if (decisions := _enumerate_decisions(side, columns, max_point_count)) is None:
            return False
        candidates.append(decisions)
    decisions = np.concatenate(candidates)
    keys = decisions.view(f"V{decisions.itemsize * len(columns)}").ravel()
    order = np.random.default_rng(SEED).permutation(np.unique(keys, return_index=True)[1])
    evaluators = [BatchEvaluator(side, pair.is_decision, verifier.oracle) for side in sides]
    point_size = max(len(pair.is_decision), *(2 * side.model.matrix.nnz for side in sides))
    starts = range(FIRST_BATCH_SIZE, len(order), max(MAX_BATCH_ENTRY_COUNT // point_size, 1))
    borderline_count = 0
    for batch in np.split(order, starts):
        points = np.zeros((len(batch), len(pair.is_decision)))
        points[:, columns] = decisions[batch]
        borderline_count += _compare_batch(verifier, points, *(item.evaluate_points(points) for item in evaluators))
        if borderline_count > MAX_BORDERLINE_COUNT:
            return False
    return True


def _compare_batch(verifier: WitnessVerifier, points: Floats, reference_values: Floats, answer_values: Floats) -> int:
    """Verify the `points` where `reference_values` and `answer_values` conflict, and return the unconfirmed count."""
    outcome, borderline_count = verifier.outcome, 0
    is_finite = np.isfinite(reference_values) & np.isfinite(answer_values)
    for index in np.flatnonzero(~is_finite & (reference_values != answer_values)).tolist():
        is_forbidden = answer_values[index] == np.inf
        if not (is_forbidden and outcome.restriction) and borderline_count <= MAX_BORDERLINE_COUNT:
            verifier.verify_point(points[index])
            borderline_count += not (is_forbidden and outcome.restriction)
    if not is_finite.any():
        return borderline_count
    # The verified points include the extremes of all earlier batches, so one fit covers those too.
    verified = outcome.evaluated_points
    points = np.vstack([*(item.point for item in verified), points[is_finite]])
    reference_values = np.append(np.array([item.reference for item in verified], float), reference_values[is_finite])
    answer_values = np.append(np.array([item.answer for item in verified], float), answer_values[is_finite])
    fit = fit_values(verifier.pair, points, reference_values, answer_values)
    for index in fit.indices:
        verifier.verify_point(points[index])
    return borderline_count + MAX_BORDERLINE_COUNT + 1 if fit.is_conflict else borderline_count


def _enumerate_decisions(side: AnalyzedModel, columns: Ints, max_point_count: int) -> Floats | None:
    """Return a superset of the feasible values of `columns`, by breadth-first search with activity-based pruning."""
    lower, upper = side.implied_bounds
    matrix, limits = build_inequality_system(side.model)
    # Single precision represents integers exactly up to 2**24.
    if (
        not (np.abs([lower[columns], upper[columns]]) < 2**24).all()
        or len(limits) * len(columns) > MAX_BATCH_ENTRY_COUNT
    ):
        return None
    is_auxiliary = ~np.isin(matrix.indices, columns)
    min_terms = matrix.data * np.where(matrix.data > 0, lower[matrix.indices], upper[matrix.indices])
    limits = limits - np.bincount(get_entry_rows(matrix), np.where(is_auxiliary, min_terms, 0), len(limits))
    coefficients = matrix[:, columns].toarray()
    decision_terms = build_csr_matrix(min_terms, matrix.indices, matrix.indptr, len(lower))[:, columns].toarray()
    # For each row and position, the minimum activity of the later decisions.
    remaining = decision_terms[:, ::-1].cumsum(axis=1)[:, ::-1] - decision_terms
    tolerances = TOLERANCE * (np.abs(limits) + np.abs(decision_terms).sum(axis=1))
    frontier = np.zeros((1, 0), np.float32)
    for position, column in enumerate(columns.tolist()):
        rows = np.flatnonzero((coefficients[:, position] != 0) & np.isfinite(limits))
        if len(frontier) * max(len(rows), position) > MAX_FRONTIER_ENTRY_COUNT:
            return None
        slacks = (limits + tolerances - remaining[:, position])[rows] - frontier @ coefficients[rows, :position].T
        ratios, is_upper = slacks / coefficients[rows, position], coefficients[rows, position] > 0
        first = np.ceil(ratios[:, ~is_upper].max(axis=1, initial=lower[column]) - TOLERANCE)
        last = np.floor(ratios[:, is_upper].min(axis=1, initial=upper[column]) + TOLERANCE)
        counts = np.maximum(last - first + 1, 0).astype(np.int64)
        if counts.sum() > max_point_count:
            return None
        values = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum()) + 0.0
        frontier = np.column_stack([np.repeat(frontier, counts, axis=0), values.astype(np.float32)])
    return frontier  # type: ignore[return-value]
