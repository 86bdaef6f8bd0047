"""Column bounds derived from the rows by activity-based propagation, without a solver."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Domain, Model, count_row_entries, get_entry_rows

MAX_ROUND_COUNT = 20


class Bounds(NamedTuple):
    lower: Floats
    upper: Floats

    def compute_max_activity(self, matrix: csr_array) -> Floats:
        """Return the maximum of each row of `matrix` within these bounds."""
        endpoints = np.where(matrix.data > 0, self.upper[matrix.indices], self.lower[matrix.indices])
        return np.bincount(get_entry_rows(matrix), matrix.data * endpoints, matrix.shape[0]).astype(float)


def compute_explicit_bounds(model: Model) -> Bounds:
    """Return the bounds given by binary domains and single-column rows."""
    is_binary = model.domains == Domain.BINARY
    lower, upper = np.where(is_binary, 0.0, -np.inf), np.where(is_binary, 1.0, np.inf)
    if not len(rows := np.flatnonzero(count_row_entries(model.matrix) == 1)):
        return Bounds(lower, upper)
    entries = model.matrix.indptr[rows]
    columns, values = model.matrix.indices[entries], model.matrix.data[entries]
    endpoints = model.lower[rows] / values, model.upper[rows] / values
    np.maximum.at(lower, columns, np.minimum(*endpoints))
    np.minimum.at(upper, columns, np.maximum(*endpoints))
    return _round_integer_bounds(model, lower, upper)


def compute_implied_bounds(model: Model) -> Bounds:
    """Return the explicit bounds, tightened by propagation over all rows."""
    rows, columns = get_entry_rows(model.matrix), model.matrix.indices
    sides = []
    for values, limits in (model.matrix.data, model.upper), (-model.matrix.data, -model.lower):
        is_finite = np.isfinite(limits[rows])
        sides.append((rows[is_finite], columns[is_finite], values[is_finite], limits[rows[is_finite]]))
    bounds = compute_explicit_bounds(model)
    for _ in range(MAX_ROUND_COUNT):
        lower, upper = bounds.lower.copy(), bounds.upper.copy()
        for row, column, value, limit in sides:
            min_terms = value * np.where(value > 0, bounds.lower[column], bounds.upper[column])
            is_infinite = np.isinf(min_terms)
            min_terms[is_infinite] = 0
            is_rest_finite = np.bincount(row, is_infinite, model.row_count)[row] == is_infinite
            residual = (limit - np.bincount(row, min_terms, model.row_count)[row] + min_terms) / value
            np.minimum.at(upper, column[is_rest_finite & (value > 0)], residual[is_rest_finite & (value > 0)])
            np.maximum.at(lower, column[is_rest_finite & (value < 0)], residual[is_rest_finite & (value < 0)])
        tightened = _round_integer_bounds(model, lower, upper)
        # A lower bound above the upper bound indicates an infeasible model, on which propagation would diverge.
        if (tightened.lower > tightened.upper + TOLERANCE).any():
            break
        has_converged = (tightened.lower <= bounds.lower + TOLERANCE).all() and (
            tightened.upper >= bounds.upper - TOLERANCE
        ).all()
        bounds = tightened
        if has_converged:
            break
    return bounds


def _round_integer_bounds(model: Model, lower: Floats, upper: Floats) -> Bounds:
    is_integer = model.is_integer
    return Bounds(
        np.where(is_integer, np.ceil(lower - TOLERANCE), lower),
        np.where(is_integer, np.floor(upper + TOLERANCE), upper),
    )
