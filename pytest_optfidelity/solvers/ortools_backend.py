"""The OR-Tools backend: HiGHS by default, and SCIP for quadratic terms and as the fallback.

MathOpt's protocol buffers are filled directly, since building its Python model takes longer than solving a small
program.
"""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from ortools.math_opt import callback_pb2, model_parameters_pb2, model_pb2, parameters_pb2, result_pb2
from ortools.math_opt.core.python import solver

from pytest_optfidelity.ir.sparse_model import get_entry_rows
from pytest_optfidelity.solvers.program import FEASIBILITY_TOLERANCE, BackendResult, Program, SolveStatus
from pytest_optfidelity.solvers.quadratic_form import QuadraticTerms, diagonalize_terms, inline_products

_LIBC = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_STDOUT_LOCK = threading.Lock()
STATUSES = {
    result_pb2.TERMINATION_REASON_OPTIMAL: SolveStatus.OPTIMAL,
    result_pb2.TERMINATION_REASON_INFEASIBLE: SolveStatus.INFEASIBLE,
    result_pb2.TERMINATION_REASON_UNBOUNDED: SolveStatus.UNBOUNDED,
    result_pb2.TERMINATION_REASON_INFEASIBLE_OR_UNBOUNDED: SolveStatus.INFEASIBLE_OR_UNBOUNDED,
    # MathOpt reports these two reasons when a limit stops the solve.
    result_pb2.TERMINATION_REASON_FEASIBLE: SolveStatus.LIMIT,
    result_pb2.TERMINATION_REASON_NO_SOLUTION_FOUND: SolveStatus.LIMIT,
}


def solve_program(program: Program, time_limit: float, use_fallback: bool) -> BackendResult:
    parameters = parameters_pb2.SolveParametersProto(relative_gap_tolerance=0, absolute_gap_tolerance=1e-9)
    parameters.time_limit.FromMicroseconds(int(time_limit * 1e6))
    if program.products or use_fallback:
        engine = parameters_pb2.SOLVER_TYPE_GSCIP
        parameters.gscip.real_params["numerics/feastol"] = 10 * FEASIBILITY_TOLERANCE
        if program.products:
            # Outer approximation cannot close a gap below its feasibility tolerance.
            parameters.relative_gap_tolerance = parameters.absolute_gap_tolerance = 20 * FEASIBILITY_TOLERANCE
            # Presolve would substitute the squared columns away, and lose their convexity.
            parameters.gscip.bool_params["presolving/donotaggr"] = True
            parameters.gscip.bool_params["presolving/donotmultaggr"] = True
        parameters.gscip.silence_output = True
    else:
        engine = parameters_pb2.SOLVER_TYPE_HIGHS
        parameters.highs.double_options["primal_feasibility_tolerance"] = FEASIBILITY_TOLERANCE
        parameters.highs.double_options["mip_feasibility_tolerance"] = FEASIBILITY_TOLERANCE
        # This heuristic takes a fixed few milliseconds, more than most whole solves here.
        parameters.highs.bool_options["mip_heuristic_run_feasibility_jump"] = False
    try:
        with _suppress_stdout():
            result = solver.solve(
                _build_model_proto(program),
                engine,
                parameters_pb2.SolverInitializerProto(),
                parameters,
                model_parameters_pb2.ModelSolveParametersProto(),
                None,
                callback_pb2.CallbackRegistrationProto(),
                None,
                None,
            )
    except Exception:  # A solver error is pybind's StatusNotOk, which has no stable import path.
        return BackendResult(SolveStatus.NUMERICAL_FAILURE)
    status = STATUSES.get(result.termination.reason, SolveStatus.NUMERICAL_FAILURE)
    if status != SolveStatus.OPTIMAL:
        return BackendResult(status)
    values = list(result.solutions[0].primal_solution.variable_values.values)
    return BackendResult(status, np.array(values[: len(program.cost)]))


@contextmanager
def _suppress_stdout() -> Iterator[None]:
    """Redirect file descriptor 1 to the null device. HiGHS prints debug lines that would corrupt `--json`."""
    with _STDOUT_LOCK, open(os.devnull, "wb") as null_device:
        _LIBC.fflush(None)
        saved_descriptor = os.dup(1)
        os.dup2(null_device.fileno(), 1)
        try:
            yield
        finally:
            _LIBC.fflush(None)
            os.dup2(saved_descriptor, 1)
            os.close(saved_descriptor)


def _build_model_proto(program: Program) -> model_pb2.ModelProto:
    program, objective_terms, quadratic_rows = inline_products(program)
    model = model_pb2.ModelProto()
    model.variables.ids.extend(range(len(program.cost)))
    model.variables.lower_bounds.extend(program.column_lower.tolist())
    model.variables.upper_bounds.extend(program.column_upper.tolist())
    model.variables.integers.extend(program.is_integer.tolist())
    cost_columns = np.flatnonzero(program.cost)
    model.objective.linear_coefficients.ids.extend(cost_columns.tolist())
    model.objective.linear_coefficients.values.extend(program.cost[cost_columns].tolist())
    model.linear_constraints.ids.extend(range(len(program.row_lower)))
    model.linear_constraints.lower_bounds.extend(program.row_lower.tolist())
    model.linear_constraints.upper_bounds.extend(program.row_upper.tolist())
    program.matrix.sort_indices()
    model.linear_constraint_matrix.row_ids.extend(get_entry_rows(program.matrix).tolist())
    model.linear_constraint_matrix.column_ids.extend(program.matrix.indices.tolist())
    model.linear_constraint_matrix.coefficients.extend(program.matrix.data.tolist())
    if objective_terms:
        _add_quadratic_terms(model, model.objective.quadratic_coefficients, objective_terms)
    for number, row in enumerate(quadratic_rows):
        constraint = model.quadratic_constraints[number]
        constraint.lower_bound, constraint.upper_bound = row.lower, row.upper
        constraint.linear_terms.ids.extend(row.linear_terms)
        constraint.linear_terms.values.extend(row.linear_terms.values())
        _add_quadratic_terms(model, constraint.quadratic_terms, row.quadratic_terms)
    return model


def _add_quadratic_terms(model: model_pb2.ModelProto, matrix_proto: Any, terms: QuadraticTerms) -> None:
    """Add `terms` to `matrix_proto`. The SCIP in OR-Tools detects convexity only in a sum of squares."""
    terms, definitions = diagonalize_terms(terms, len(model.variables.ids))
    for definition in definitions:
        column, row = len(model.variables.ids), len(model.linear_constraints.ids)
        for entries, index, bound in (model.variables, column, np.inf), (model.linear_constraints, row, 0.0):
            entries.ids.append(index)
            entries.lower_bounds.append(-bound)
            entries.upper_bounds.append(bound)
        model.variables.integers.append(False)
        model.linear_constraint_matrix.row_ids.extend([row] * (len(definition) + 1))
        model.linear_constraint_matrix.column_ids.extend([*definition, column])
        model.linear_constraint_matrix.coefficients.extend([*definition.values(), -1.0])
    matrix_proto.row_ids.extend(first for first, _ in terms)
    matrix_proto.column_ids.extend(second for _, second in terms)
    matrix_proto.coefficients.extend(terms.values())
