"""Computes the RMSE of the objective and of the constraints at sampled points."""

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN, quantize_floats
from pytest_optfidelity.equivalence.diagnostics.row_matching import RowMatching
from pytest_optfidelity.equivalence.model_pair import ModelPair
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome
from pytest_optfidelity.equivalence.reference import SAMPLE_POINT_COUNT, Reference
from pytest_optfidelity.ir.arrays import Floats


def convert_objective_value(value: Floats | float, pair: ModelPair, outcome: ComparisonOutcome) -> Floats:
    """Convert `value` of the answer's objective to the reference's scale, if they differ by a factor and a shift."""
    if pair.cost_factor is None and not outcome.is_equivalent:
        return np.asarray(value)
    return np.asarray(pair.reference.model.sign * (pair.answer.model.sign * value - outcome.shift) / outcome.factor)


def compute_objective_rmse(reference: Reference, pair: ModelPair, outcome: ComparisonOutcome) -> float | None:
    column_count = reference.model.column_count
    expected, actual = pair.reference.model, pair.answer.model
    if pair.cost_factor is not None or (pair.is_unshared.any() and outcome.is_equivalent):
        return 0.0
    points = np.vstack(
        [reference.sample_points, np.full((actual.column_count - column_count, SAMPLE_POINT_COUNT), np.nan)]
    )
    for column, first, second in actual.products:
        points[column] = points[first] * points[second]
    values = [model.cost[model.cost != 0] @ points[model.cost != 0] + model.offset for model in (expected, actual)]
    error = float(np.sqrt(np.mean((values[0] - convert_objective_value(values[1], pair, outcome)) ** 2)))
    # The sample points have no value for an answer-only column.
    return None if np.isnan(error) else error


def compute_constraint_rmse(reference: Reference, pair: ModelPair, matching: RowMatching) -> float | None:
    expected, actual = pair.reference.inequalities, pair.answer.inequalities
    matched = set(expected.row_indices.tolist()) - {
        FROM_DOMAIN,
        *expected.row_indices[matching.missing].tolist(),
    }
    if not matched:
        return None
    squares: dict[int, float] = {}
    for inequality_index, other in matching.altered.items():
        rows = [
            np.append(item.get_dense_row(position), -item.limits[position]) * abs(item.scale[position])
            for item, position in ((expected, inequality_index), (actual, other))
        ]
        difference = rows[0] - rows[1] / compute_modal_ratio(*rows)
        if not difference[reference.model.column_count : -1].any():
            errors = difference[: reference.model.column_count] @ reference.sample_points + difference[-1]
            # An equality has two inequalities, and is counted once.
            squares[int(expected.row_indices[inequality_index])] = float(np.mean(errors**2))
    return float(np.sqrt(sum(squares.values()) / len(matched)))


def compute_modal_ratio(expected: Floats, actual: Floats) -> float:
    """Return the most frequent ratio of `actual` to `expected` coefficients; on a tie, the ratio nearest to 1."""
    ratios = actual[expected * actual > 0] / expected[expected * actual > 0]
    _, kinds, counts = np.unique(quantize_floats(ratios), return_inverse=True, return_counts=True)
    modal_ratios = ratios[counts[kinds] == counts.max()]
    return float(modal_ratios[np.argmin(np.abs(modal_ratios - 1))])
