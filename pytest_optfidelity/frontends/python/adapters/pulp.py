"""Adapter for PuLP 3 and 4. Variables are keyed by hash, since PuLP 4 creates several wrappers for one variable."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pulp

from pytest_optfidelity.frontends.python.adapters.pulp_versions import (
    STATUS_CODES,
    PulpSolveResult,
    enable_both_versions,
)
from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture import substitute_solver
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement
from pytest_optfidelity.frontends.python.capture.origins import OriginTable, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import Expression

_SENSES = {pulp.LpConstraintLE: "<", pulp.LpConstraintGE: ">", pulp.LpConstraintEQ: "="}


def install_hooks(session: CaptureSession) -> None:
    enable_both_versions(session.reject_construct)
    origins = session.origins
    export = partial(_export_model, origins)

    def add_constraint(original: Callable[..., Any], problem: pulp.LpProblem, constraint: Any, name: Any = None) -> Any:
        original(problem, constraint, name)
        origins.record_origin(id(constraint), constraint)
        return constraint

    def record_variable(variable: pulp.LpVariable, _: object) -> None:
        if hash(variable) not in origins:
            origins.record_origin(hash(variable), variable)

    def record_objective(problem: pulp.LpProblem, _: object) -> None:
        if id(problem.objective) not in origins:
            origins.record_origin(id(problem.objective), problem.objective)

    def solve_problem(_: object, problem: pulp.LpProblem, solver: Any = None, **__: Any) -> int:
        # PuLP's solve performs this check when it writes the model for the solver.
        problem.checkDuplicateVars()
        if not getattr(solver, "mip", True) and problem.isMIP():
            session.notes.append("The script solves with `mip=False`; its integer variables were read as integer.")
        status, values = substitute_solver.solve_with_highs(session, problem, export)
        for variable, value in zip(_list_variables(origins, problem), values, strict=False):
            variable.varValue = value
        problem.status = problem.sol_status = STATUS_CODES[status.name.title()]
        result = PulpSolveResult(problem.status)
        result.objective = pulp.value(problem.objective) if result.has_solution else None
        return result

    observe_methods(pulp.LpVariable, ["__init__"], record_variable)
    session.track_models(pulp.LpProblem, export)
    observe_methods(pulp.LpProblem, ["__iadd__", "setObjective"], record_objective)
    replace_method(pulp.LpProblem, "addConstraint", add_constraint)
    replace_method(pulp.LpProblem, "solve", solve_problem)
    replace_method(pulp.LpProblem, "resolve", solve_problem)
    replace_method(pulp.LpProblem, "sequentialSolve", lambda *_, **__: session.reject_construct("multiple objectives"))
    for solver in vars(pulp).values():
        if isinstance(solver, type) and issubclass(solver, pulp.LpSolver):
            replace_method(solver, "available", lambda *_: True)
            for method in "solve", "actualSolve":
                replace_method(solver, method, lambda _, solver, problem, **__: problem.solve(solver))


def _list_variables(origins: OriginTable, problem: pulp.LpProblem) -> list[pulp.LpVariable]:
    """Return the variables of `problem` in creation order. PuLP sorts by name, which orders x_10 before x_2."""
    sos_variables = (variable for members in (*problem.sos1.values(), *problem.sos2.values()) for variable in members)
    variables_by_key = {hash(variable): variable for variable in (*problem.variables(), *sos_variables)}
    return [variables_by_key[key] for key in origins if key in variables_by_key] + [
        variables_by_key[key] for key in variables_by_key if key not in origins
    ]


def _export_model(origins: OriginTable, problem: pulp.LpProblem) -> ExportedModel:
    exported = ExportedModel()
    columns = {}
    for variable in _list_variables(origins, problem):
        is_integer = variable.cat == pulp.LpInteger
        element = ModelElement(hash(variable), variable.name)
        columns[hash(variable)] = exported.add_variable(element, is_integer, variable.lowBound, variable.upBound)

    def convert_expression(sum_of_terms: Any) -> Expression:
        pairs = list(sum_of_terms.items())
        return terms.make_linear(
            (columns[hash(member)] for member, _ in pairs), (value for _, value in pairs), sum_of_terms.constant
        )

    for constraint in problem.constraints.values():
        element = ModelElement(id(constraint), constraint.name or "")
        exported.add_constraint(
            element, terms.make_comparison(convert_expression(constraint), _SENSES[constraint.sense], 0)
        )
    for order, sets in enumerate((problem.sos1, problem.sos2), 1):
        for members in sets.values():
            exported.add_sos(
                ModelElement(), order, [columns[hash(member)] for member in members], list(members.values())
            )
    if problem.objective is not None:
        objective = convert_expression(pulp.lpSum([problem.objective]))
        exported.set_objective(id(problem.objective), objective, problem.sense == pulp.LpMaximize)
    return exported
