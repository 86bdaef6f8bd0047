"""Computes a model's best objective value at many fixed decisions at once.

With the decisions fixed, the auxiliary columns form independent blocks, and many points give a block the same
right-hand side. Vectorized bound propagation resolves most distinct subproblems, and one stacked LP most of the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from pytest_optfidelity.equivalence.canonical_form import BIG_M_RATIO
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model, count_row_entries, get_entry_rows, take_rows
from pytest_optfidelity.solvers.program import Program, SolveStatus

# Tighter than the witness tolerance, so that borderline points are verified individually.
BATCH_TOLERANCE = TOLERANCE / 10
MAX_PROPAGATION_ROUND_COUNT = 30
MAX_STACKED_ENTRY_COUNT = 30_000


def build_inequality_system(model: Model) -> tuple[csr_array, Floats]:
    """Return the rows of `model` as `matrix @ x <= limits`, with their original coefficients."""
    upper_rows, lower_rows = np.flatnonzero(np.isfinite(model.upper)), np.flatnonzero(np.isfinite(model.lower))
    matrix = take_rows(model.matrix, np.append(upper_rows, lower_rows))
    matrix.data[matrix.indptr[len(upper_rows)] :] *= -1
    return matrix, np.append(model.upper[upper_rows], -model.lower[lower_rows])


def compute_min_coefficients(matrix: csr_array) -> Floats:
    smallest = np.minimum.reduceat(np.append(np.abs(matrix.data), np.inf), matrix.indptr[:-1])
    return np.where(count_row_entries(matrix) > 0, smallest, 1.0)


def label_blocks(matrix: csr_array, is_free: Mask) -> tuple[Ints, Ints]:
    """Label the rows and columns of `matrix` by connected component of `is_free` columns, or -1 for none."""
    is_link = is_free[matrix.indices]
    rows, columns = get_entry_rows(matrix)[is_link], matrix.indices[is_link]
    size = sum(matrix.shape)
    graph = csr_array((np.ones(len(rows)), (rows, columns + matrix.shape[0])), (size, size))
    row_labels, column_labels = np.split(
        sparse.csgraph.connected_components(graph, directed=False)[1], [matrix.shape[0]]
    )
    return np.where(np.bincount(rows, minlength=matrix.shape[0]) > 0, row_labels, -1), column_labels.astype(np.int64)


class BatchEvaluator:
    def __init__(self, side: AnalyzedModel, is_decision: Mask, oracle: Oracle) -> None:
        self._side, self._is_decision, self._oracle = side, is_decision, oracle
        self._is_fixed = is_decision.copy()
        for column, first, second in side.model.products:
            self._is_fixed[column] |= self._is_fixed[first] and self._is_fixed[second]
        self._matrix, self._limits = build_inequality_system(side.model)
        self._min_coefficients = compute_min_coefficients(self._matrix)
        # Big-M terms do not widen a row's tolerance.
        self._magnitudes = abs(self._matrix)
        is_large = self._magnitudes.data >= BIG_M_RATIO * self._min_coefficients[get_entry_rows(self._matrix)]
        self._magnitudes.data[is_large & side.model.is_integer[self._matrix.indices]] = 0
        self._row_labels, column_labels = label_blocks(self._matrix, ~self._is_fixed)
        self._blocks = list(self._iterate_blocks(np.where(side.is_active & ~self._is_fixed, column_labels, -1)))

    def _iterate_blocks(self, column_labels: Ints) -> Iterator[tuple[Ints, _Block]]:
        side, is_bound = self._side, count_row_entries(self._matrix) == 1
        for label in np.unique(column_labels[column_labels >= 0]).tolist():
            rows, columns = np.flatnonzero((self._row_labels == label) & ~is_bound), column_labels == label
            matrix = take_rows(self._matrix, rows)[:, np.flatnonzero(columns)]
            lower, upper = (bound[columns] for bound in side.explicit_bounds)
            yield rows, _Block(matrix, lower, upper, side.model.is_integer[columns], side.cost[columns], self._oracle)

    def evaluate_points(self, points: Floats) -> Floats:
        """Return the minimum objective at each row of `points`: inf if it is infeasible, and -inf if unbounded."""
        side, points = self._side, points * self._is_decision
        if not all(self._is_fixed[column] for column, _, _ in side.model.products):
            results = (self._oracle.evaluate_decisions(side, self._is_decision, point) for point in points)
            return np.array([np.inf if value is None else value for value in results])
        for column, first, second in side.model.products:
            points[:, column] = points[:, first] * points[:, second]
        residuals = self._limits[:, None] - self._matrix @ points.T
        is_closed = self._row_labels < 0
        sizes = take_rows(self._magnitudes, is_closed) @ np.abs(points.T) + self._min_coefficients[is_closed, None]
        is_feasible = (residuals[is_closed] >= -BATCH_TOLERANCE * sizes).all(axis=0)
        lower, upper = side.explicit_bounds
        integers = points[:, columns := side.model.is_integer & self._is_decision]
        is_feasible &= (
            np.abs(integers - np.clip(np.round(integers), lower[columns], upper[columns])) <= TOLERANCE
        ).all(1)
        values = np.where(is_feasible, points @ side.cost + side.model.sign * side.model.offset, np.inf)
        for rows, block in self._blocks:
            if not len(indices := np.flatnonzero(values < np.inf)):
                break
            limits = np.ascontiguousarray(np.vstack([residuals[np.ix_(rows, indices)], np.zeros(len(indices))]).T)
            keys = limits.view(f"V{limits.itemsize * limits.shape[1]}").ravel()
            _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
            block_values = block.minimize_cost(limits[first_indices, :-1].T)[inverse]
            values[indices] = np.where(
                block_values == np.inf, np.inf, values[indices] + np.minimum(block_values, 1e300)
            )
        return values


@dataclass(frozen=True, eq=False)
class _Block:
    """The subproblems `min cost @ y` subject to `matrix @ y <= limits`. Each array column is one subproblem."""

    matrix: csr_array
    lower: Floats
    upper: Floats
    is_integer: Mask
    cost: Floats
    oracle: Oracle

    def minimize_cost(self, limits: Floats) -> Floats:
        self.oracle.check_deadline()
        lower, upper = (np.repeat(bound[:, None], limits.shape[1], axis=1) for bound in (self.lower, self.upper))
        # NaN marks a subproblem that is not yet resolved.
        values = np.full(limits.shape[1], np.nan)
        pending = np.arange(limits.shape[1])
        for _ in range(MAX_PROPAGATION_ROUND_COUNT):
            new_lower, new_upper = self._propagate_bounds(limits[:, pending], lower[:, pending], upper[:, pending])
            has_changed = (new_lower > lower[:, pending] + TOLERANCE) | (new_upper < upper[:, pending] - TOLERANCE)
            lower[:, pending], upper[:, pending] = new_lower, new_upper
            values[pending] = self._evaluate_bounds(limits[:, pending], new_lower, new_upper)
            if not len(pending := pending[np.isnan(values[pending]) & has_changed.any(axis=0)]):
                break
        batch_size = max(MAX_STACKED_ENTRY_COUNT // max(self.matrix.nnz, 1), 1)
        for batch in map(list, batched(np.flatnonzero(np.isnan(values)), batch_size, strict=False)):
            values[batch] = self._solve_relaxations(limits[:, batch], lower[:, batch], upper[:, batch])
        for index in np.flatnonzero(np.isnan(values)).tolist():
            program = self._stack_programs(limits[:, [index]], lower[:, [index]], upper[:, [index]], self.is_integer)
            status, value, _ = self.oracle.solve_program(program)
            values[index] = -np.inf if status == SolveStatus.UNBOUNDED else np.inf if value is None else value
        return values

    def _propagate_bounds(self, limits: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Tighten `lower` and `upper` in place, with one round of bound propagation over all rows."""
        rows, columns, values = get_entry_rows(self.matrix), self.matrix.indices, self.matrix.data[:, None]
        terms = values * np.concatenate([lower, upper])[columns + len(lower) * (self.matrix.data < 0)]
        is_infinite = np.isinf(terms)
        terms[is_infinite] = 0
        row_sums = csr_array((np.ones(len(rows)), np.arange(len(rows)), self.matrix.indptr), (len(limits), len(rows)))
        slacks = (limits - row_sums @ terms)[rows] + terms
        if is_infinite.any():
            slacks[(row_sums @ is_infinite.astype(float))[rows] > is_infinite] = np.inf
        candidates = slacks / values
        for bound, reduction, is_used in (upper, np.minimum, values[:, 0] > 0), (lower, np.maximum, values[:, 0] < 0):
            entries = np.flatnonzero(is_used)[np.argsort(columns[is_used], kind="stable")]
            targets, starts = np.unique(columns[entries], return_index=True)
            if len(targets):
                bound[targets] = reduction(bound[targets], reduction.reduceat(candidates[entries], starts))
        lower[self.is_integer] = np.ceil(lower[self.is_integer] - BATCH_TOLERANCE)
        upper[self.is_integer] = np.floor(upper[self.is_integer] + BATCH_TOLERANCE)
        return lower, upper

    def _evaluate_bounds(self, limits: Floats, lower: Floats, upper: Floats) -> Floats:
        """Return per subproblem: inf if `lower > upper`, the cost of the best box vertex if feasible, or NaN."""
        values = np.where((lower > upper + BATCH_TOLERANCE * (1 + np.abs(lower))).any(axis=0), np.inf, np.nan)
        tolerances = BATCH_TOLERANCE * compute_min_coefficients(self.matrix)[:, None]
        is_costless = (self.cost == 0)[:, None]
        for use_upper in (self.cost < 0)[:, None], (self.cost <= 0)[:, None]:
            corner, opposite = np.where(use_upper, upper, lower), np.where(use_upper, lower, upper)
            corner = np.where(np.isinf(corner) & is_costless, np.where(np.isinf(opposite), 0, opposite), corner)
            is_optimal = np.isfinite(corner).all(axis=0) & np.isnan(values)
            corner[:, ~is_optimal] = 0
            is_optimal &= (self.matrix @ corner <= limits + tolerances).all(axis=0)
            is_optimal &= (np.abs(corner - np.clip(corner, self.lower[:, None], self.upper[:, None])) < 1e-7).all(
                axis=0
            )
            values[is_optimal] = (self.cost @ corner)[is_optimal]
        return values

    def _stack_programs(self, limits: Floats, lower: Floats, upper: Floats, is_integer: Mask | bool = False) -> Program:
        count = limits.shape[1]
        return Program(
            csr_array(sparse.kron(sparse.eye_array(count), self.matrix, format="csr")) if count > 1 else self.matrix,
            np.full(limits.size, -np.inf),
            limits.ravel("F"),
            np.minimum(lower, upper).ravel("F"),
            np.maximum(lower, upper).ravel("F"),
            np.tile(np.broadcast_to(is_integer, len(self.cost)), count),
            np.tile(self.cost, count),
            (),
        )

    def _solve_relaxations(self, limits: Floats, lower: Floats, upper: Floats) -> Floats:
        """Solve the LP relaxations for all `limits` as one stacked LP.

        Return NaN where the solution is not integral.
        """
        values, is_feasible = np.full(limits.shape[1], np.nan), np.ones(limits.shape[1], bool)
        status, _, point = self.oracle.solve_program(program := self._stack_programs(limits, lower, upper))
        if status == SolveStatus.INFEASIBLE:
            violations = self._minimize_violations(program, len(values))
            values[violations > 10 * TOLERANCE] = np.inf
            if not (is_feasible := violations < BATCH_TOLERANCE / 100).any():
                return values
            program = self._stack_programs(limits[:, is_feasible], lower[:, is_feasible], upper[:, is_feasible])
            point = self.oracle.solve_program(program).point
        if point is not None:
            solutions = point.reshape(-1, len(self.cost))
            is_integral = (np.abs(solutions - np.round(solutions))[:, self.is_integer] < 1e-12).all(axis=1)
            values[is_feasible] = np.where(is_integral, solutions @ self.cost, np.nan)
        return values

    def _minimize_violations(self, program: Program, count: int) -> Floats:
        """Return the minimum constraint violation of each of the `count` subproblems in `program`."""
        elastic = sparse.kron(sparse.eye_array(count), -compute_min_coefficients(self.matrix)[:, None])
        elastic_program = Program(
            csr_array(sparse.hstack([program.matrix, elastic], format="csr")),
            program.row_lower,
            program.row_upper,
            np.append(program.column_lower, np.zeros(count)),
            np.append(program.column_upper, np.full(count, np.inf)),
            np.zeros(len(program.cost) + count, bool),
            np.append(0 * program.cost, np.ones(count)),
            (),
        )
        point = self.oracle.solve_program(elastic_program).point
        return np.full(count, np.nan) if point is None else point[-count:]
