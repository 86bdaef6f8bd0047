"""Solves with SciPy's HiGHS for libraries that would spawn a solver process, which the sandbox denies."""

from enum import IntEnum

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from pytest_optfidelity.frontends.python.capture.session import CaptureSession, Exporter
from pytest_optfidelity.frontends.python.protocol import CapturedVariable
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS


class SubstituteStatus(IntEnum):
    """The conclusive status codes of `milp`."""

    OPTIMAL = 0
    INFEASIBLE = 2
    UNBOUNDED = 3


def solve_with_highs(session: CaptureSession, model: object, export: Exporter) -> tuple[SubstituteStatus, list[float]]:
    """Solve `model`, and return the status and the column values in export order.

    The values are empty unless optimal.
    """
    structure = session.begin_solve(model, export).structure
    is_disjunctive = any(len(row.alternatives) != 1 or row.guard for row in structure.constraints)
    rows = [row for constraint in structure.constraints for ranges in constraint.alternatives for row in ranges]
    expressions = [*(row.expression for row in rows), structure.objective]
    terms = [(row, value, factors) for row, expression in enumerate(expressions) for value, factors in expression]
    is_nonlinear = any(len(term[2]) > 1 for term in terms) or any(row.max_operands for row in rows)
    if not structure.variables or is_disjunctive or is_nonlinear:
        session.stop_at_last_solve()
    # Constant terms use an extra last column, which is fixed at 1.
    variables = [*structure.variables, CapturedVariable(False, 1, 1)]
    columns = [factors[0] if factors else len(variables) - 1 for _, _, factors in terms]
    coordinates = np.array([term[0] for term in terms], np.int32), np.array(columns, np.int32)
    matrix = coo_array(([term[1] for term in terms], coordinates), (len(expressions), len(variables))).tocsr()
    is_integer = np.array([variable.is_integer for variable in variables], np.int64)
    result = milp(
        matrix[[-1]].toarray()[0] * (-1 if structure.maximize else 1),
        integrality=is_integer,
        bounds=Bounds([variable.lower for variable in variables], [variable.upper for variable in variables]),
        constraints=LinearConstraint(matrix[:-1], [row.lower for row in rows], [row.upper for row in rows]),
        options={"time_limit": SOLVE_TIMEOUT_SECONDS},
    )
    if result.status not in SubstituteStatus:
        session.stop_at_last_solve()
    session.end_solve(has_solution=result.success, is_substitute=True)
    values = [] if result.x is None else np.where(is_integer, result.x.round(), result.x)[:-1].tolist()
    return SubstituteStatus(result.status), values
