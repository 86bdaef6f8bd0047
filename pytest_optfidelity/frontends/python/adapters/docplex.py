"""Adapter for `docplex.mp`. It does not require the CPLEX runtime."""

from collections.abc import Callable
from typing import Any

from docplex.mp import constr, functional
from docplex.mp.dvar import Var
from docplex.mp.model import Model
from docplex.mp.sdetails import SolveDetails

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.capture.substitute_solver import solve_with_highs
from pytest_optfidelity.frontends.python.protocol import Expression, RangeConstraint

_SENSES = {"LE": "<", "GE": ">", "EQ": "="}
# docplex linearizes these with unbounded variables, for which no big-M exists, so they are exported as written.
_EXTREMA = functional.MaximumExpr | functional.MinimumExpr | functional.AbsExpr


def install_hooks(session: CaptureSession) -> None:
    def solve_model(_: Callable[..., Any], model: Any, **__: Any) -> Any:
        status, values = solve_with_highs(session, model, _export_model)
        model._solve_details = SolveDetails(status_string=status.name.lower())
        solution = model.new_solution(dict(zip(_list_variables(model), values, strict=False))) if values else None
        if solution is not None:
            solution.set_objective_value(float(solution.get_value(model.objective_expr)))
        model._set_solution(solution)
        return solution

    # The constraint classes do not all call their base class's constructor.
    for owner in (
        Var,
        constr.LinearConstraint,
        constr.RangeConstraint,
        constr.QuadraticConstraint,
        constr.LogicalConstraint,
        constr.PwlConstraint,
    ):
        observe_methods(owner, ["__init__"], lambda item, _: session.origins.record_origin(id(item), item))
    session.track_models(Model, _export_model, ["set_objective"])
    observe_methods(
        Model, ["add_lazy_constraint", "add_lazy_constraints"], lambda *_: session.reject_construct("lazy constraints")
    )
    replace_method(Model, "register_callback", lambda *_: session.reject_construct("a callback"))
    replace_method(Model, "solve", solve_model)
    # The model must outlive the script.
    replace_method(Model, "end", lambda *_: None)


def _get_extremum(item: Any) -> Any:
    """Return the max, min or abs expression for which docplex generated `item`, or None."""
    origin = item.origin[0] if isinstance(item.origin, tuple) else item.origin
    return origin if isinstance(origin, _EXTREMA) else None


def _list_variables(model: Any) -> list[Any]:
    """Return the variables of `model`, excluding those generated for a max, min or abs, other than its result."""
    return [
        item
        for item in model.iter_variables()
        if (extremum := _get_extremum(item)) is None or item is extremum.functional_var
    ]


def _export_model(model: Any) -> ExportedModel:
    if model.has_multi_objective():
        raise UnsupportedConstruct("multiple objectives")
    exported = ExportedModel(default_lower=0.0)
    columns = {}
    for variable in _list_variables(model):
        type_code, element = variable.vartype.cplex_typecode, ModelElement(id(variable), variable.name or "")
        if variable.is_generated():
            column = exported.add_generated_variable(element.key, type_code in "BI", variable.lb, variable.ub)
        else:
            column = exported.add_variable(element, type_code in "BIN", variable.lb, variable.ub, type_code in "SN")
        columns[variable.index] = column

    def convert_expression(expression: Any) -> Expression:
        is_quadratic = expression.is_quad_expr()
        monomials = [*expression.iter_terms(), *(expression.iter_quad_triplets() if is_quadratic else ())]
        converted = [
            (float(value), tuple(columns[factor.index] for factor in factors)) for *factors, value in monomials
        ]
        return converted + terms.make_constant(expression.get_constant())

    def convert_comparison(constraint: Any) -> RangeConstraint:
        if isinstance(constraint, constr.RangeConstraint):
            return terms.make_range(convert_expression(constraint.expr), constraint.lb, constraint.ub)
        difference = convert_expression(constraint.left_expr) + terms.negate_terms(
            convert_expression(constraint.right_expr)
        )
        return terms.make_comparison(difference, _SENSES[constraint.sense.name], 0)

    for variable in _list_variables(model):
        if (extremum := _get_extremum(variable)) is not None:
            if isinstance(extremum, functional.AbsExpr):
                operands = [argument := convert_expression(extremum.argument_expr), terms.negate_terms(argument)]
            else:
                operands = list(map(convert_expression, extremum.iter_exprs())) or [[]]
            make_equality = (
                terms.make_min_equality if isinstance(extremum, functional.MinimumExpr) else terms.make_max_equality
            )
            exported.add_constraint(ModelElement(id(variable)), make_equality(convert_expression(variable), operands))
    for constraint in (constraint for constraint in model.iter_constraints() if _get_extremum(constraint) is None):
        element = ModelElement(id(constraint), constraint.name or "")
        if isinstance(constraint, constr.LogicalConstraint):
            row, column = convert_comparison(constraint.linear_constraint), columns[constraint.binary_var.index]
            exported.add_constraint(element, row, guard=terms.make_guard(column, constraint.active_value))
            if isinstance(constraint, constr.EquivalenceConstraint):
                guard = terms.make_guard(column, not constraint.active_value)
                exported.add_disjunction(element, terms.negate_integer_range(row), guard)
        elif isinstance(constraint, constr.PwlConstraint):
            function = constraint.pwl_func.pwl_def_as_breaks
            argument, result = convert_expression(constraint.expr), convert_expression(constraint.y)
            exported.add_piecewise_linear(
                element, argument, result, function.breaksxy, (function.preslope, function.postslope)
            )
        else:
            exported.add_constraint(element, convert_comparison(constraint))
    for sos in (sos for sos in model.iter_sos() if _get_extremum(sos) is None):
        members = [columns[variable.index] for variable in sos.iter_variables()]
        exported.add_sos(ModelElement(), sos.sos_type.size, members, sos.weights)
    exported.set_objective(id(model), convert_expression(model.objective_expr), model.is_maximized())
    return exported
