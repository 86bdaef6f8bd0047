"""Solves programs, and verifies the status and the point that the backend reports."""

from dataclasses import dataclass, replace
from importlib import import_module
from time import monotonic
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model
from pytest_optfidelity.solvers.program import FEASIBILITY_TOLERANCE, BackendResult, Program, SolverBackend, SolveStatus

SOLVERS = ("ortools", "gurobi")
DEFAULT_TIME_LIMIT = 10.0


class SolveResult(NamedTuple):
    status: SolveStatus
    objective: float | None = None
    point: Floats | None = None


class InconclusiveSolve(Exception):
    """Raised when a required solve ends with an inconclusive `status`: a timeout or a numerical failure."""

    def __init__(self, status: SolveStatus) -> None:
        super().__init__(status)
        self.status = status


@dataclass(frozen=True)
class Solver:
    name: str = "ortools"
    time_limit: float = DEFAULT_TIME_LIMIT

    def __post_init__(self) -> None:
        if self.name not in SOLVERS:
            raise SetupError(f"unknown solver `{self.name}`; expected {' or '.join(SOLVERS)}")
        if not 0 < self.time_limit < 1e9:
            raise SetupError(f"time_limit must be a positive number of seconds, got {self.time_limit}")

    def solve_model(self, model: Model) -> SolveResult:
        """Solve `model`, and return a solution whose objective has the model's sense and includes its constant."""
        solution = self.solve_program(Program.from_model(model))
        if solution.point is None:
            return solution
        return solution._replace(objective=float(model.cost @ solution.point + model.offset))

    def solve_program(self, program: Program) -> SolveResult:
        status, point = self._solve_with_exact_integers(program.scale_rows(), monotonic() + self.time_limit)
        return SolveResult(status, None if point is None else float(program.cost @ point), point)

    def _solve_with_exact_integers(self, program: Program, deadline: float) -> BackendResult:
        """Solve `program`, round the integer columns, and branch if that violates a row, as it can in a big-M row."""
        status, point = self._solve_with_verified_status(program, deadline)
        if point is None:
            return BackendResult(status)
        rounded = np.where(program.is_integer, np.round(point), point) + 0.0
        if np.abs(program.matrix @ (rounded - point)).max(initial=0) <= TOLERANCE / 10:
            return BackendResult(status, rounded)
        column = np.argmax(np.abs(rounded - point) * abs(program.matrix).max(axis=0).toarray(), keepdims=True)
        nearest_integer = rounded[column]
        ranges = (nearest_integer, nearest_integer), (-np.inf, nearest_integer - 1), (nearest_integer + 1, np.inf)
        branches = [
            self._solve_with_exact_integers(program.tighten_bounds(column, lower, upper), deadline)
            for lower, upper in ranges
        ]
        if failure := next((branch for branch in branches if branch.status.is_inconclusive), None):
            return failure
        return min(branches, key=lambda branch: np.inf if branch.point is None else program.cost @ branch.point)

    def _solve_with_verified_status(self, program: Program, deadline: float) -> BackendResult:
        """Solve `program`, and verify an `unbounded` status with a point and a ray, since HiGHS can misreport it."""
        for use_fallback in False, True:
            result = self._call_backend(program, deadline, use_fallback)
            if result.status in (SolveStatus.UNBOUNDED, SolveStatus.INFEASIBLE_OR_UNBOUNDED):
                if not program.cost.any():
                    return BackendResult(SolveStatus.INFEASIBLE)
                feasibility = self._solve_with_exact_integers(
                    program.replace_cost(np.zeros_like(program.cost)), deadline
                )
                if feasibility.status != SolveStatus.OPTIMAL:
                    return feasibility
                ray = (
                    None
                    if program.products
                    else self._call_backend(program.build_recession_cone(), deadline, use_fallback).point
                )
                if program.products or (
                    ray is not None and program.cost @ ray < -FEASIBILITY_TOLERANCE * np.abs(program.cost).max()
                ):
                    return BackendResult(SolveStatus.UNBOUNDED)
            elif result.status != SolveStatus.NUMERICAL_FAILURE:
                return result
        return BackendResult(SolveStatus.NUMERICAL_FAILURE if monotonic() < deadline else SolveStatus.LIMIT)

    def _call_backend(self, program: Program, deadline: float, use_fallback: bool) -> BackendResult:
        if (
            program.column_lower
            > program.column_upper + FEASIBILITY_TOLERANCE * np.maximum(1, np.abs(program.column_lower))
        ).any():
            return BackendResult(SolveStatus.INFEASIBLE)
        if (remaining_seconds := deadline - monotonic()) <= 0:
            return BackendResult(SolveStatus.LIMIT)
        program = replace(program, column_lower=np.minimum(program.column_lower, program.column_upper))
        result = self._load_backend()(program, remaining_seconds, use_fallback)
        if result.point is not None:
            for column, first, second in program.products:
                result.point[column] = result.point[first] * result.point[second]
        return result

    def _load_backend(self) -> SolverBackend:
        try:
            backend: SolverBackend = import_module(f"{__package__}.{self.name}_backend").solve_program
        except ModuleNotFoundError as error:
            if error.name != "gurobipy":
                raise
            raise SetupError(
                "the gurobi solver requires the `gurobi` extra: pip install 'pytest-optfidelity[gurobi]'"
            ) from None
        return backend
