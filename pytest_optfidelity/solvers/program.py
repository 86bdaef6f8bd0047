"""The input and output types of the solver backends."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds
from pytest_optfidelity.ir.sparse_model import Model, build_csr_matrix, count_row_entries, take_rows, wrap_csr_arrays

# Far below the comparison tolerance, so that solver error is never reported as a difference.
FEASIBILITY_TOLERANCE = 1e-8


class SolveStatus(StrEnum):
    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    INFEASIBLE_OR_UNBOUNDED = "infeasible or unbounded"
    LIMIT = "limit"
    NUMERICAL_FAILURE = "numerical failure"

    @property
    def is_inconclusive(self) -> bool:
        return self in (SolveStatus.LIMIT, SolveStatus.NUMERICAL_FAILURE)


@dataclass(frozen=True, eq=False)
class Program:
    """Minimize `cost @ x` subject to the row bounds on `matrix @ x` and the column bounds on `x`."""

    matrix: csr_array
    row_lower: Floats
    row_upper: Floats
    column_lower: Floats
    column_upper: Floats
    is_integer: Mask
    cost: Floats
    products: tuple[tuple[int, int, int], ...]

    @classmethod
    def from_model(cls, model: Model) -> Self:
        rows = count_row_entries(model.matrix) != 1
        return cls(
            model.matrix if rows.all() else take_rows(model.matrix, rows),
            model.lower[rows],
            model.upper[rows],
            *compute_explicit_bounds(model),
            model.is_integer,
            model.sign * model.cost,
            model.products,
        )

    def replace_cost(self, cost: Floats) -> Self:
        return replace(self, cost=cost)

    def tighten_bounds(self, columns: Ints | Mask, lower_bounds: Floats | float, upper_bounds: Floats | float) -> Self:
        column_lower, column_upper = self.column_lower.copy(), self.column_upper.copy()
        column_lower[columns] = np.maximum(column_lower[columns], lower_bounds)
        column_upper[columns] = np.minimum(column_upper[columns], upper_bounds)
        return replace(self, column_lower=column_lower, column_upper=column_upper)

    def scale_rows(self) -> Self:
        """Scale uniformly large or small rows and costs toward 1, because solver tolerances are absolute."""
        magnitudes, starts = np.abs(self.matrix.data), self.matrix.indptr[:-1]
        costs = np.abs(self.cost[self.cost != 0])
        cost = self.cost / 2.0 ** np.round(np.log2(min(max(1, costs.min()), costs.max()))) if len(costs) else self.cost
        if not len(magnitudes):
            return replace(self, cost=cost)
        row_minima, row_maxima = (
            reduction.reduceat(np.append(magnitudes, magnitudes[-1]), starts) for reduction in (np.minimum, np.maximum)
        )
        # Scaling by a power of two is exact.
        scale = 2.0 ** np.round(
            np.log2(np.where(count_row_entries(self.matrix) > 0, np.minimum(np.maximum(1, row_minima), row_maxima), 1))
        )
        if (scale == 1).all():
            return replace(self, cost=cost)
        values = self.matrix.data / np.repeat(scale, count_row_entries(self.matrix))
        matrix = wrap_csr_arrays(values, self.matrix.indices, self.matrix.indptr, len(self.cost))
        return replace(
            self, matrix=matrix, row_lower=self.row_lower / scale, row_upper=self.row_upper / scale, cost=cost
        )

    def build_recession_cone(self) -> Self:
        """Return the program's recession cone, intersected with the unit box."""
        lower, upper = (np.where(np.isfinite(side), 0, side) for side in (self.row_lower, self.row_upper))
        lower_bounds, upper_bounds = -1.0 * np.isinf(self.column_lower), 1.0 * np.isinf(self.column_upper)
        return replace(
            self,
            row_lower=lower,
            row_upper=upper,
            column_lower=lower_bounds,
            column_upper=upper_bounds,
            is_integer=np.zeros_like(self.is_integer),
        )

    def add_row(self, row: Floats, lower: float, upper: float) -> Self:
        columns = np.flatnonzero(row)
        old = self.matrix
        entries = np.append(old.data, row[columns]), np.append(old.indices, columns)
        matrix = build_csr_matrix(*entries, np.append(old.indptr, old.nnz + len(columns)), len(row))
        return replace(
            self, matrix=matrix, row_lower=np.append(self.row_lower, lower), row_upper=np.append(self.row_upper, upper)
        )


class BackendResult(NamedTuple):
    """The status and the point that a backend reports, before verification."""

    status: SolveStatus
    point: Floats | None = None


class SolverBackend(Protocol):
    def __call__(self, program: Program, time_limit: float, use_fallback: bool) -> BackendResult:
        """Solve `program` within `time_limit` seconds. `use_fallback` selects a more robust algorithm."""
