"""Adapter for PySCIPOpt. Its `Model` class cannot be patched, so it is replaced with a subclass."""

from collections.abc import Callable
from typing import Any

import pyscipopt

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import iterate_leaves, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import Expression
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS


def install_hooks(session: CaptureSession) -> None:
    model_class = type("Model", (pyscipopt.Model,), {})

    def record_elements(_: object, result: object) -> None:
        for _, leaf, _ in iterate_leaves(result):
            if isinstance(leaf, pyscipopt.Variable | pyscipopt.Constraint):
                session.origins.record_origin(_get_key(leaf), leaf)

    def add_constraint(original: Callable[..., Any], model: Any, cons: Any, *arguments: Any, **keywords: Any) -> Any:
        # SCIP does not report the constant term of a general expression, even if that is quadratic.
        if isinstance(getattr(cons, "expr", None), pyscipopt.scip.GenExpr):
            session.reject_construct("a nonlinear function")
        return original(model, cons, *arguments, **keywords)

    def optimize_model(original: Callable[..., Any], model: Any) -> None:
        session.begin_solve(model, _export_model)
        model.setParam("limits/time", SOLVE_TIMEOUT_SECONDS)
        original(model)
        session.end_solve(has_solution=model.getStatus() == "optimal", timed_out=model.getStatus() == "timelimit")

    replace_method(model_class, "addCons", add_constraint)
    observe_methods(model_class, [name for name in dir(model_class) if name.startswith("add")], record_elements)
    session.track_models(model_class, _export_model, ["setObjective"])
    observe_methods(
        model_class, ["includeConshdlr", "includePricer"], lambda *_: session.reject_construct("a callback")
    )
    replace_method(model_class, "optimize", optimize_model)
    # The model must outlive the script.
    replace_method(model_class, "freeProb", lambda *_: None)
    pyscipopt.Model = model_class


def _get_key(element: Any) -> int:
    """Return the address of the SCIP object that `element`, a variable or a constraint, wraps."""
    return int(element.ptr()) if isinstance(element, pyscipopt.Variable) else hash(element)


def _export_model(model: Any) -> ExportedModel:
    exported = ExportedModel(default_lower=0.0)
    constraints = model.getConss(transformed=False)
    # An indicator constraint is stored as a linear one with a slack variable, which is 0 if the indicator is 1.
    indicators = [constraint for constraint in constraints if constraint.getConshdlrName() == "indicator"]
    slack_keys = {_get_key(model.getSlackVarIndicator(constraint)) for constraint in indicators}
    indicator_rows = {hash(model.getLinearConsIndicator(constraint)) for constraint in indicators}
    variables = sorted(model.getVars(), key=lambda variable: variable.getIndex())
    columns = {}
    for variable in (variable for variable in variables if _get_key(variable) not in slack_keys):
        element = ModelElement(
            _get_key(variable), terms.drop_default_name(variable.name, f"x{variable.getIndex() + 1}")
        )
        is_integer = variable.vtype() in ("BINARY", "INTEGER")
        columns[element.key] = exported.add_variable(
            element, is_integer, variable.getLbOriginal(), variable.getUbOriginal()
        )
    columns_by_name = {variable.name: columns.get(_get_key(variable)) for variable in variables}

    def convert_linear(constraint: Any) -> Expression:
        pairs = zip(map(_get_key, model.getConsVars(constraint)), model.getConsVals(constraint), strict=True)
        return sorted(
            ((value, (columns[key],)) for key, value in pairs if key not in slack_keys), key=lambda term: term[1]
        )

    def convert_quadratic(constraint: Any) -> Expression:
        products, squares, linear_terms = model.getTermsQuadratic(constraint)
        monomials = [*products, *linear_terms, *((x, x, a) for x, a, _ in squares), *((x, b) for x, _, b in squares)]
        return [
            (value, tuple(columns[_get_key(factor)] for factor in factors)) for *factors, value in monomials if value
        ]

    for constraint in constraints:
        kind, row, guard = constraint.getConshdlrName(), constraint, None
        element = ModelElement(
            hash(constraint), "" if constraint.name.removeprefix("c").isdecimal() else constraint.name
        )
        if kind == "indicator":
            row, indicator = model.getLinearConsIndicator(constraint), model.getConsVars(constraint)[0]
            # With `activeone=False`, the indicator is the negation of a variable.
            is_negated = _get_key(indicator) not in columns
            column = (
                columns_by_name[indicator.name.removesuffix("_neg")] if is_negated else columns[_get_key(indicator)]
            )
            guard = terms.make_guard(int(column or 0), not is_negated)
        if kind in ("SOS1", "SOS2"):
            members = [columns[_get_key(variable)] for variable in model.getConsVars(constraint)]
            exported.add_sos(element, int(kind[-1]), members, range(len(members)))
        elif kind not in ("linear", "indicator") and not (kind == "nonlinear" and model.checkQuadraticNonlinear(row)):
            raise UnsupportedConstruct(f"a constraint of type `{kind}`", element.key)
        elif hash(constraint) not in indicator_rows:
            expression = convert_quadratic(row) if kind == "nonlinear" else convert_linear(row)
            exported.add_constraint(
                element, terms.make_range(expression, model.getLhs(row), model.getRhs(row)), guard=guard
            )
    costs = [variable.getObj() for variable in variables if _get_key(variable) in columns]
    objective = terms.make_linear(columns.values(), costs, model.getObjoffset())
    exported.set_objective(id(model), objective, model.getObjectiveSense() == "maximize")
    return exported
