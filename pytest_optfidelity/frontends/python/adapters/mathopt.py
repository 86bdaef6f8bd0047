"""Adapter for OR-Tools MathOpt."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from ortools.math_opt.python import mathopt, solve

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import Expression
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS

# The solvers in OR-Tools' wheel.
_BUNDLED_SOLVERS = ("GSCIP", "GLOP", "CP_SAT", "PDLP", "HIGHS")
_SUPPORTED_FIELDS = {"name", "variables", "objective", "linear_constraints", "linear_constraint_matrix"}
_SUPPORTED_FIELDS |= {"quadratic_constraints", "indicator_constraints"}
_ELEMENT_KINDS = ("variable", "linear_constraint", "quadratic_constraint", "indicator_constraint")


def install_hooks(session: CaptureSession) -> None:
    def solve_model(original: Callable[..., Any], opt_model: mathopt.Model, solver_type: Any, **keywords: Any) -> Any:
        if getattr(keywords.get("callback_reg"), "add_lazy_constraints", False):
            session.reject_construct("constraints that a callback adds")
        session.begin_solve(opt_model, _export_model)
        parameters = replace(
            keywords.pop("params", None) or mathopt.SolveParameters(),
            time_limit=timedelta(seconds=SOLVE_TIMEOUT_SECONDS),
        )
        solver_type = solver_type if solver_type.name in _BUNDLED_SOLVERS else mathopt.SolverType.GSCIP
        result = original(opt_model, solver_type, params=parameters, **keywords)
        session.end_solve(
            has_solution=result.has_primal_feasible_solution(), timed_out=result.termination.limit is not None
        )
        return result

    def init_incremental_solver(_: object, solver: Any, opt_model: mathopt.Model, solver_type: Any, **__: Any) -> None:
        solver.solve = lambda **keywords: solve.solve(opt_model, solver_type, **keywords)
        solver.close = lambda: None

    def make_observer(kind: str) -> Callable[[mathopt.Model, Any], None]:
        return lambda model, result: session.origins.record_origin((id(model), kind, result.id), result)

    session.track_models(
        mathopt.Model, _export_model, ["set_objective", "set_linear_objective", "set_quadratic_objective"]
    )
    for kind in _ELEMENT_KINDS:
        observe_methods(mathopt.Model, [f"add_{kind}"], make_observer(kind))
    replace_method(solve, "solve", solve_model)
    mathopt.solve = solve.solve
    replace_method(solve.IncrementalSolver, "__init__", init_incremental_solver)


def _export_model(model: mathopt.Model) -> ExportedModel:
    proto = model.export_model()
    for field, _ in proto.ListFields():
        if field.name not in _SUPPORTED_FIELDS:
            raise UnsupportedConstruct(field.name.replace("_", " "))
    exported = ExportedModel()
    columns = {}
    variables = proto.variables
    for (key, name, lower, upper), is_integer in zip(
        _iterate_bounded_entries(variables), variables.integers, strict=True
    ):
        columns[key] = exported.add_variable(ModelElement((id(model), "variable", key), name), is_integer, lower, upper)

    def convert_expression(vector: Any, matrix: Any = None) -> Expression:
        total = terms.make_linear(map(columns.__getitem__, vector.ids), vector.values)
        if matrix is not None:
            first_columns, second_columns = (
                map(columns.__getitem__, ids) for ids in (matrix.row_ids, matrix.column_ids)
            )
            total += terms.make_quadratic(first_columns, second_columns, matrix.coefficients)
        return total

    rows: dict[int, Expression] = {key: [] for key in proto.linear_constraints.ids}
    matrix = proto.linear_constraint_matrix
    for row, column, value in zip(matrix.row_ids, matrix.column_ids, matrix.coefficients, strict=True):
        rows[row] += terms.make_term(columns[column], value)
    for key, name, lower, upper in _iterate_bounded_entries(proto.linear_constraints):
        exported.add_constraint(
            ModelElement((id(model), "linear_constraint", key), name), terms.make_range(rows[key], lower, upper)
        )
    for key, row in sorted(proto.quadratic_constraints.items()):
        row_range = terms.make_range(
            convert_expression(row.linear_terms, row.quadratic_terms), row.lower_bound, row.upper_bound
        )
        exported.add_constraint(ModelElement((id(model), "quadratic_constraint", key), row.name), row_range)
    for key, row in sorted(proto.indicator_constraints.items()):
        element = ModelElement((id(model), "indicator_constraint", key), row.name)
        if not row.HasField("indicator_id") or not variables.integers[columns[row.indicator_id]]:
            raise UnsupportedConstruct("an indicator constraint without an indicator variable", element.key)
        guard = terms.make_guard(columns[row.indicator_id], not row.activate_on_zero)
        exported.add_constraint(
            element, terms.make_range(convert_expression(row.expression), row.lower_bound, row.upper_bound), guard=guard
        )
    objective = proto.objective
    total = convert_expression(objective.linear_coefficients, objective.quadratic_coefficients)
    exported.set_objective(id(model), total + terms.make_constant(objective.offset), objective.maximize)
    return exported


def _iterate_bounded_entries(table: Any) -> Iterator[tuple[int, str, float, float]]:
    """Yield `(id, name, lower, upper)` for each entry of `table`. The proto omits the names if all are empty."""
    return zip(table.ids, table.names or [""] * len(table.ids), table.lower_bounds, table.upper_bounds, strict=True)
