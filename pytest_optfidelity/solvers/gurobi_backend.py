"""The Gurobi solver backend, which uses gurobipy."""

from functools import cache

import gurobipy as gp
import numpy as np
from gurobipy import GRB

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.solvers.program import FEASIBILITY_TOLERANCE, BackendResult, Program, SolveStatus
from pytest_optfidelity.solvers.quadratic_form import QuadraticTerms, inline_products

STATUSES = {
    GRB.OPTIMAL: SolveStatus.OPTIMAL,
    GRB.INFEASIBLE: SolveStatus.INFEASIBLE,
    # Gurobi's UNBOUNDED status implies an unbounded ray, but not feasibility.
    GRB.UNBOUNDED: SolveStatus.INFEASIBLE_OR_UNBOUNDED,
    GRB.INF_OR_UNBD: SolveStatus.INFEASIBLE_OR_UNBOUNDED,
    GRB.TIME_LIMIT: SolveStatus.LIMIT,
}


@cache
def _get_environment() -> gp.Env:
    tolerances = {"FeasibilityTol": FEASIBILITY_TOLERANCE, "IntFeasTol": FEASIBILITY_TOLERANCE, "MIPGap": 0}
    return gp.Env(params={"OutputFlag": 0, "Threads": 1, **tolerances})


def solve_program(program: Program, time_limit: float, use_fallback: bool) -> BackendResult:
    program, objective_terms, quadratic_rows = inline_products(program)
    try:
        with gp.Model(env=_get_environment()) as model:
            model.Params.TimeLimit = time_limit
            model.Params.NumericFocus = 3 * use_fallback
            variable_types = np.where(program.is_integer, GRB.INTEGER, GRB.CONTINUOUS)
            x = model.addMVar(
                len(program.cost),
                lb=program.column_lower,
                ub=program.column_upper,
                obj=program.cost,
                vtype=variable_types,
            )
            for sense, limits in (GRB.LESS_EQUAL, program.row_upper), (GRB.GREATER_EQUAL, program.row_lower):
                rows = np.isfinite(limits)
                model.addMConstr(program.matrix[rows], x, sense, limits[rows])  # type: ignore[call-overload]
            variables = x.tolist() if program.products else []
            if objective_terms:
                linear_terms = dict(enumerate(program.cost.tolist()))
                model.setObjective(_build_expression(variables, linear_terms, objective_terms))
            for row in quadratic_rows:
                expression = _build_expression(variables, row.linear_terms, row.quadratic_terms)
                for sense, limit in (GRB.LESS_EQUAL, row.upper), (GRB.GREATER_EQUAL, row.lower):
                    if np.isfinite(limit):
                        model.addQConstr(expression, sense, limit)
            model.optimize()
            status = STATUSES.get(model.Status, SolveStatus.NUMERICAL_FAILURE)
            return BackendResult(status, np.array(x.X) if status == SolveStatus.OPTIMAL else None)
    except gp.GurobiError as error:
        raise SetupError(
            f"Gurobi raised an error: {error}. The default solver, ortools, requires no licence."
        ) from None


def _build_expression(variables: list[gp.Var], linear: dict[int, float], quadratic: QuadraticTerms) -> gp.QuadExpr:
    expression = gp.QuadExpr(gp.LinExpr(list(linear.values()), [variables[column] for column in linear]))
    for (first, second), value in quadratic.items():
        expression.add(value * variables[first] * variables[second])
    return expression
