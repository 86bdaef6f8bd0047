"""Solver queries on one model, under a shared deadline."""

from dataclasses import dataclass, replace
from itertools import product
from time import monotonic

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.equivalence.canonical_form import BIG_M_RATIO, Inequalities
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.equivalence.result import UndecidedCause
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE
from pytest_optfidelity.solvers.program import Program, SolveStatus
from pytest_optfidelity.solvers.solver import InconclusiveSolve, Solver, SolveResult

# The time budget of one instance, as a multiple of the time limit of one solve.
INSTANCE_TIME_FACTOR = 6
MAX_ENUMERATED_BINARY_COUNT = 4
# Minimum distances from an integer, tried in order.
FRACTIONALITY_MARGINS = (0.25, 1e-3)


@dataclass(frozen=True)
class Oracle:
    solver: Solver
    deadline: float

    @classmethod
    def from_solver(cls, solver: Solver) -> Oracle:
        return cls(solver, monotonic() + INSTANCE_TIME_FACTOR * solver.time_limit)

    def check_deadline(self) -> None:
        if monotonic() >= self.deadline:
            raise InconclusiveSolve(SolveStatus.LIMIT)

    def solve_program(self, program: Program) -> SolveResult:
        self.check_deadline()
        solution = self.solver.solve_program(program)
        if solution.status.is_inconclusive:
            raise InconclusiveSolve(solution.status)
        return solution

    def find_feasible_point(self, program: Program) -> Floats | None:
        return self.solve_program(program.replace_cost(np.zeros_like(program.cost))).point

    def maximize_direction(self, program: Program, direction: Floats, target: float | None = None) -> Floats | None:
        """Return a maximizer of `direction` over `program` or, if unbounded, a point with value at least `target`."""
        status, _, point = self.solve_program(program.replace_cost(-direction))
        if status != SolveStatus.UNBOUNDED:
            return point
        if target is None:
            start = self.find_feasible_point(program)
            if start is None:
                raise InconclusiveSolve(SolveStatus.NUMERICAL_FAILURE)
            target = direction @ start + np.abs(direction).max() * max(np.abs(start).max(), 1.0)
        point = self.solve_program(program.add_row(direction, target, np.inf).replace_cost(direction)).point
        if point is None:
            raise InconclusiveSolve(SolveStatus.NUMERICAL_FAILURE)
        return point

    def find_violation(
        self, side: AnalyzedModel, inequalities: Inequalities, inequality_index: int, is_integer: Mask
    ) -> Floats | None:
        """Return a point of `side` that violates row `inequality_index` of `inequalities`, or None."""
        row = inequalities.select_rows(np.array([inequality_index]))
        if mark_implied_by_bounds(side, row)[0]:
            return None
        # A large big-M puts the other terms below the solver tolerance, so its binaries are enumerated.
        big_m_columns = row.matrix.indices[row.find_big_m_entries(side.is_binary)].astype(np.int64)
        big_m_columns = big_m_columns[
            : MAX_ENUMERATED_BINARY_COUNT
            if len(big_m_columns) <= MAX_ENUMERATED_BINARY_COUNT and row.min_coefficients[0] < 1 / BIG_M_RATIO**2
            else 0
        ]
        for values in product((0.0, 1.0), repeat=len(big_m_columns)):
            direction = inequalities.get_dense_row(inequality_index) / row.min_coefficients[0]
            limit = float(row.limits[0] / row.min_coefficients[0] - direction[big_m_columns] @ values)
            direction[big_m_columns] = 0
            program = side.program.tighten_bounds(big_m_columns, np.array(values), np.array(values))
            point = self.maximize_direction(program, direction, limit + max(abs(limit), 1.0))
            activity = -np.inf if point is None else float(direction @ point)
            if (
                point is not None
                and row.compute_violations(point, is_integer)[0] <= 1
                and activity - limit > TOLERANCE * max(abs(limit), 1)
            ):
                # At a distant point the relative tolerance can mask a violation, so search for a nearer point.
                restricted = program.add_row(direction, (limit + activity) / 2, np.inf)
                point = self.solve_program(
                    restricted.tighten_bounds(np.flatnonzero(point == 0), 0, 0).replace_cost(np.sign(point))
                ).point
            if point is not None and row.compute_violations(point, is_integer)[0] > 1:
                return point
        return None

    def find_fractional_point(self, side: AnalyzedModel, column: int) -> Floats | None:
        """Return a point of `side` at which `column` is fractional, or None."""
        program, column_count = side.program, side.model.column_count
        extended = replace(
            program,
            matrix=csr_array(
                (program.matrix.data, program.matrix.indices, program.matrix.indptr),
                (len(program.row_lower), column_count + 1),
            ),
            column_lower=np.append(program.column_lower, np.floor(side.implied_bounds.lower[column]) - 1),
            column_upper=np.append(program.column_upper, np.ceil(side.implied_bounds.upper[column])),
            is_integer=np.append(program.is_integer, True),
            cost=np.zeros(column_count + 1),
        )
        fraction = np.zeros(column_count + 1)
        fraction[[column, column_count]] = 1, -1
        points = (
            self.find_feasible_point(extended.add_row(fraction, margin, 1 - margin)) for margin in FRACTIONALITY_MARGINS
        )
        return next((point[:column_count] for point in points if point is not None), None)

    def evaluate_decisions(self, side: AnalyzedModel, fixed: Mask, point: Floats, slack: float = 0.0) -> float | None:
        """Return the minimum objective of `side` with the `fixed` columns set to `point`, or None if infeasible.

        Rows with only fixed columns are checked by substitution. `slack` relaxes the other rows, in multiples of the
        tolerance.
        """
        model, point, fixed = side.model, np.where(fixed, point, 0.0), fixed.copy()
        for column, first, second in model.products:
            if fixed[first] and fixed[second]:
                fixed[column], point[column] = True, point[first] * point[second]
        has_free_column = side.inequalities.mark_rows_with_columns(~fixed)
        is_integer_valued = np.abs(point - np.round(point)) <= TOLERANCE
        if (
            side.inequalities.compute_violations(point, model.is_integer)[~has_free_column] > 1
        ).any() or not is_integer_valued[model.is_integer].all():
            return None
        constant = float(side.cost @ point + model.sign * model.offset)
        if not (side.is_active & ~fixed).any():
            return constant
        status, best, _ = self.solve_program(build_recourse_program(side, fixed, point, slack))
        return -np.inf if status == SolveStatus.UNBOUNDED else None if best is None else constant + best


def describe_failure(status: SolveStatus, solver: Solver) -> tuple[UndecidedCause, str]:
    """Return the cause and the reason of an `undecided` verdict for an inconclusive `status`."""
    if status == SolveStatus.LIMIT:
        return UndecidedCause.TIME_LIMIT, f"a solve reached its time limit (time_limit = {solver.time_limit:g} s)"
    return UndecidedCause.NUMERICAL_FAILURE, f"the {solver.name} solver reported a numerical failure"


def build_recourse_program(
    side: AnalyzedModel, fixed: Mask, point: Floats, slack: float, inequalities: Ints | None = None
) -> Program:
    """Return the subproblem of `side` with the `fixed` columns set to `point`, limited to `inequalities` if given."""
    program = side.program
    rows = side.inequalities.select_rows(
        side.inequalities.mark_rows_with_columns(~fixed) & (side.inequalities.sizes > 1)
        if inequalities is None
        else inequalities
    )
    fixed_values = np.where(fixed, point, 0.0)
    limits = rows.limits - rows.matrix @ fixed_values
    limits += (
        slack * TOLERANCE * np.maximum(abs(rows.matrix) @ np.abs(fixed_values * ~side.is_binary), rows.min_coefficients)
    )
    matrix = rows.matrix.copy()
    matrix.data *= ~fixed[matrix.indices]
    matrix.eliminate_zeros()
    # Scale the smallest coefficient to 1, above the solver's absolute tolerance.
    matrix.data /= np.repeat(rows.min_coefficients, np.diff(matrix.indptr))
    return Program(
        matrix,
        np.full(len(rows), -np.inf),
        limits / rows.min_coefficients,
        np.where(fixed, fixed_values, program.column_lower),
        np.where(fixed, fixed_values, program.column_upper),
        program.is_integer & ~fixed,
        program.cost * ~fixed,
        tuple(product for product in program.products if not fixed[list(product)].all()),
    )


def mark_implied_by_bounds(side: AnalyzedModel, inequalities: Inequalities) -> Mask:
    return (
        side.implied_bounds.compute_max_activity(inequalities.matrix)
        <= inequalities.limits + TOLERANCE / 10 * inequalities.min_coefficients
    )
