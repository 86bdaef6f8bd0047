"""Adapter for gurobipy."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import gurobipy as gp
from gurobipy import GRB

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import iterate_leaves, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS

# Attributes that must be 0 in a supported model. Older Gurobi versions lack some of them.
_UNSUPPORTED_ATTRIBUTES = {
    "IsMultiObj": "multiple objectives",
    "NumScenarios": "scenarios",
    "NumNLConstrs": "a nonlinear constraint",
}
_GENERAL_KINDS = {getattr(GRB, name): name for name in dir(GRB) if name.startswith("GENCONSTR_")}


_convert_expression = partial(terms.convert_gurobi_expression, size_method="size", get_column=attrgetter("index"))


def install_hooks(session: CaptureSession) -> None:
    def record_elements(model: gp.Model, result: object) -> None:
        for _, leaf, _ in iterate_leaves(result):
            session.origins.record_origin(id(leaf), leaf)

    def add_range(original: Callable[..., Any], model: gp.Model, *arguments: Any, **keywords: Any) -> Any:
        result = original(model, *arguments, **keywords)
        model._ranges = [*getattr(model, "_ranges", ()), result]
        return result

    def optimize_model(original: Callable[..., Any], model: gp.Model, *arguments: Any, **keywords: Any) -> None:
        session.begin_solve(model, _export_model)
        model.Params.TimeLimit, model.Params.Threads = SOLVE_TIMEOUT_SECONDS, 1
        try:
            original(model, *arguments, **keywords)
        except gp.GurobiError as error:
            if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
                session.stop_at_last_solve()
            raise
        session.end_solve(has_solution=model.Status == GRB.OPTIMAL, timed_out=model.Status == GRB.TIME_LIMIT)

    session.track_models(gp.Model, _export_model, ["setObjective", "setMObjective", "setPWLObj"])
    observe_methods(gp.Model, [name for name in dir(gp.Model) if name.startswith("add")], record_elements)
    replace_method(gp.Model, "addRange", add_range)
    replace_method(gp.Model, "optimize", optimize_model)
    replace_method(
        gp.Model, "optimizeAsync", lambda _, *arguments, **keywords: gp.Model.optimize(*arguments, **keywords)
    )
    # The model must outlive the script.
    for owner in gp.Model, gp.Env:
        for name in "dispose", "close", "__exit__":
            replace_method(owner, name, lambda *_: None)
    replace_method(gp, "disposeDefaultEnv", lambda _: None)
    session.library_checks.append(gp.Env)


def _export_model(model: gp.Model) -> ExportedModel:
    model.update()
    exported = ExportedModel(default_lower=0.0)
    _add_variables(exported, model)
    for row in model.getConstrs():
        element = ModelElement(id(row), terms.drop_default_name(row.ConstrName, f"R{row.index}"))
        exported.add_constraint(
            element, terms.make_comparison(_convert_expression(model.getRow(row)), row.Sense, row.RHS)
        )
    for quadratic_row in model.getQConstrs():
        row_range = terms.make_comparison(
            _convert_expression(model.getQCRow(quadratic_row)), quadratic_row.QCSense, quadratic_row.QCRHS
        )
        exported.add_constraint(ModelElement(id(quadratic_row), quadratic_row.QCName), row_range)
    for sos in model.getSOSs():
        order, variables, weights = model.getSOS(sos)
        exported.add_sos(ModelElement(id(sos)), order, [member.index for member in variables], weights)
    for index, constraint in enumerate(model.getGenConstrs()):
        _add_general_constraint(
            exported,
            model,
            constraint,
            ModelElement(id(constraint), terms.drop_default_name(constraint.GenConstrName, f"GC{index}")),
        )
    for attribute, construct in _UNSUPPORTED_ATTRIBUTES.items():
        if getattr(model, attribute, 0):
            raise UnsupportedConstruct(construct)
    objective = model.getObjective()
    if not isinstance(objective, gp.LinExpr | gp.QuadExpr):
        raise UnsupportedConstruct("a nonlinear objective", id(model))
    total = _convert_expression(objective)
    for variable in model.getVars() if model.NumPWLObjVars else ():
        if points := model.getPWLObj(variable):
            cost = terms.make_term(exported.add_generated_variable(id(model), False, -GRB.INFINITY, GRB.INFINITY))
            exported.add_piecewise_linear(ModelElement(id(model)), terms.make_term(variable.index), cost, points)
            total += cost
    exported.set_objective(id(model), total, model.ModelSense == GRB.MAXIMIZE)
    return exported


def _add_variables(exported: ExportedModel, model: gp.Model) -> None:
    # Gurobi stores a range as an equality with a generated slack variable, the last term of the row.
    ranges = [row for row in getattr(model, "_ranges", ()) if row.index >= 0]
    slack_keys = {max(column for _, (column,) in _convert_expression(model.getRow(row))): id(row) for row in ranges}
    for variable in model.getVars():
        element = ModelElement(id(variable), terms.drop_default_name(variable.VarName, f"C{variable.index}"))
        vtype, lower, upper = variable.VType, variable.LB, variable.UB
        is_integer = vtype not in (GRB.CONTINUOUS, GRB.SEMICONT)
        if variable.index in slack_keys:
            exported.add_generated_variable(slack_keys[variable.index], is_integer, lower, upper)
        else:
            lower, upper = (max(lower, 0), min(upper, 1)) if vtype == GRB.BINARY else (lower, upper)
            exported.add_variable(element, is_integer, lower, upper, vtype in (GRB.SEMICONT, GRB.SEMIINT))


def _add_general_constraint(
    exported: ExportedModel, model: gp.Model, constraint: gp.GenConstr, element: ModelElement
) -> None:
    kind = constraint.GenConstrType
    if kind == GRB.GENCONSTR_INDICATOR:
        indicator, value, expression, sense, right_side = model.getGenConstrIndicator(constraint)
        _restrict_to_binary(exported, [indicator])
        exported.add_constraint(
            element,
            terms.make_comparison(_convert_expression(expression), sense, right_side),
            guard=terms.make_guard(indicator.index, value),
        )
    elif kind == GRB.GENCONSTR_ABS:
        result, operand = model.getGenConstrAbs(constraint)
        exported.add_constraint(
            element,
            terms.make_max_equality(
                terms.make_term(result.index), [terms.make_term(operand.index), terms.make_term(operand.index, -1.0)]
            ),
        )
    elif kind in (GRB.GENCONSTR_MAX, GRB.GENCONSTR_MIN):
        is_max = kind == GRB.GENCONSTR_MAX
        result, variables, constant_operand = (model.getGenConstrMax if is_max else model.getGenConstrMin)(constraint)
        operands = [terms.make_term(member.index) for member in variables]
        # With no constant given, Gurobi reports an infinite one.
        operands += [terms.make_constant(constant_operand)] if abs(constant_operand) < 1e20 else []
        exported.add_constraint(
            element,
            (terms.make_max_equality if is_max else terms.make_min_equality)(terms.make_term(result.index), operands),
        )
    elif kind in (GRB.GENCONSTR_OR, GRB.GENCONSTR_AND):
        is_or = kind == GRB.GENCONSTR_OR
        result, variables = (model.getGenConstrOr if is_or else model.getGenConstrAnd)(constraint)
        _restrict_to_binary(exported, [result, *variables])
        operands = [terms.make_constant(not is_or), *(terms.make_term(member.index) for member in variables)]
        exported.add_constraint(
            element,
            (terms.make_max_equality if is_or else terms.make_min_equality)(terms.make_term(result.index), operands),
        )
    elif kind == GRB.GENCONSTR_PWL:
        argument, result, x_values, y_values = model.getGenConstrPWL(constraint)
        points = list(zip(x_values, y_values, strict=True))
        exported.add_piecewise_linear(element, terms.make_term(argument.index), terms.make_term(result.index), points)
    else:
        raise UnsupportedConstruct(f"a general constraint of type {_GENERAL_KINDS[kind]}", element.key)


def _restrict_to_binary(exported: ExportedModel, variables: list[gp.Var]) -> None:
    """Restrict `variables` to {0, 1}, as Gurobi does regardless of their declared type."""
    for member in variables:
        variable = exported.structure.variables[member.index]
        variable.is_integer, variable.lower, variable.upper = (True, max(variable.lower, 0.0), min(variable.upper, 1.0))
