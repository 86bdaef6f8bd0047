"""Adapter for coptpy. The library linearizes max, min, abs, and, or and piecewise-linear constraints internally."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import coptpy as cp
from coptpy import COPT

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import iterate_leaves, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS

# The getter for each kind of element, keyed by the attribute that counts that kind.
_ELEMENT_GETTERS: dict[str, Callable[[cp.Model, int], Any]] = {
    "Cols": cp.Model.getVar,
    "Rows": cp.Model.getConstr,
    "QConstrs": cp.Model.getQConstr,
    "Indicators": cp.Model.getGenConstr,
}
_UNSUPPORTED_ATTRIBUTES = {
    **dict.fromkeys(["Cones", "ExpCones", "AffineCones"], "a cone"),
    **dict.fromkeys(["PsdCols", "PsdConstrs", "LmiConstrs"], "a semidefinite variable or constraint"),
    **dict.fromkeys(["NLConstrs", "HasNLObj"], "a nonlinear function"),
}
_VARIABLE_METHODS = ("addVar", "addVars", "addMVar")
_SENSES = {COPT.LESS_EQUAL: "<", COPT.GREATER_EQUAL: ">", COPT.EQUAL: "="}
_DEFAULT_NAME = re.compile(r"[CR]\(.*\)")
# COPT_RETCODE_LICENSE in copt.h: the model is too large for the free licence.
_LICENCE_ERROR = 4
_convert_expression = partial(terms.convert_gurobi_expression, size_method="getSize", get_column=cp.Var.getIdx)


class _ElementRegistry(dict[tuple[int, str], list[Any]]):
    """The recorded handles by model id and element kind. COPT returns a new handle on each access."""

    def get_keys_by_index(self, model: cp.Model, kind: str) -> dict[int, int]:
        return {handle.getIdx(): id(handle) for handle in self.get((id(model), kind), ())}


def install_hooks(session: CaptureSession) -> None:
    registry = _ElementRegistry()
    export = partial(_export_model, registry)

    def record_element(model: cp.Model, kind: str, handle: object) -> None:
        registry.setdefault((id(model), kind), []).append(handle)
        session.origins.record_origin(id(handle), handle)

    def record_variables(model: cp.Model, result: object) -> None:
        for _, variable, _ in iterate_leaves(result):
            record_element(model, "declared", variable)

    def add_constraints(original: Callable[..., Any], model: cp.Model, *arguments: Any, **keywords: Any) -> Any:
        previous_counts = {kind: model.getAttr(kind) for kind in _ELEMENT_GETTERS}
        result = original(model, *arguments, **keywords)
        for kind, get_element in _ELEMENT_GETTERS.items():
            for index in range(previous_counts[kind], model.getAttr(kind)):
                record_element(model, kind, get_element(model, index))
        return result

    def solve_model(original: Callable[..., Any], model: cp.Model) -> None:
        session.begin_solve(model, export)
        model.setParam(COPT.Param.TimeLimit, SOLVE_TIMEOUT_SECONDS)
        model.setParam(COPT.Param.Threads, 1)
        try:
            original(model)
        except cp.CoptError as error:
            if error.retcode == _LICENCE_ERROR:
                session.stop_at_last_solve()
            raise
        session.end_solve(has_solution=model.status == COPT.OPTIMAL, timed_out=model.status == COPT.TIMEOUT)

    observe_methods(cp.Envr, ["createModel"], lambda _, model: session.register_model(model, export))
    observe_methods(cp.Model, _VARIABLE_METHODS, record_variables)
    observe_methods(
        cp.Model, ["setObjective", "setMObjective"], lambda model, _: session.origins.record_origin(id(model), model)
    )
    for name in dir(cp.Model):
        if name.startswith("add") and name not in _VARIABLE_METHODS:
            replace_method(cp.Model, name, add_constraints)
    replace_method(cp.Model, "solve", solve_model)
    # The effects of these methods cannot be exported from the model.
    for name, construct in {
        "addLazyConstr": "lazy constraints",
        "addLazyConstrs": "lazy constraints",
        "setCallback": "a callback",
        "setObjectiveN": "multiple objectives",
        "solveLP": "a solve that ignores integrality",
    }.items():
        observe_methods(cp.Model, [name], lambda *_, construct=construct: session.reject_construct(construct))
    # The model must outlive the script.
    for owner, name in (cp.Model, "dispose"), (cp.Model, "__exit__"), (cp.Envr, "close"), (cp.Envr, "__exit__"):
        if hasattr(owner, name):
            replace_method(owner, name, lambda *_: None)
    session.library_checks.append(cp.Envr)


def _export_model(registry: _ElementRegistry, model: cp.Model) -> ExportedModel:
    for attribute, construct in _UNSUPPORTED_ATTRIBUTES.items():
        if hasattr(COPT.Attr, attribute) and model.getAttr(attribute):
            raise UnsupportedConstruct(construct)

    def list_elements(kind: str, recorded_kind: str = "") -> list[tuple[ModelElement, Any]]:
        keys = registry.get_keys_by_index(model, recorded_kind or kind)
        handles = (_ELEMENT_GETTERS[kind](model, index) for index in range(model.getAttr(kind)))
        return [
            (ModelElement(keys.get(index), _drop_default_name(handle.getName())), handle)
            for index, handle in enumerate(handles)
        ]

    exported = ExportedModel(default_lower=0.0)
    generated_keys = registry.get_keys_by_index(model, "Cols")
    for index, (element, variable) in enumerate(list_elements("Cols", "declared")):
        vtype, lower, upper = variable.getType(), variable.lb, variable.ub
        is_integer = vtype != COPT.CONTINUOUS
        lower, upper = (max(lower, 0), min(upper, 1)) if vtype == COPT.BINARY else (lower, upper)
        if index in generated_keys:
            exported.add_generated_variable(generated_keys[index], is_integer, lower, upper)
        else:
            exported.add_variable(element, is_integer, lower, upper)
    for element, row in list_elements("Rows"):
        exported.add_constraint(element, terms.make_range(_convert_expression(model.getRow(row)), row.lb, row.ub))
    for element, row in list_elements("QConstrs"):
        exported.add_constraint(
            element,
            terms.make_comparison(_convert_expression(model.getQuadRow(row)), _SENSES[row.getSense()], row.getRhs()),
        )
    for element, constraint in list_elements("Indicators"):
        indicator = model.getGenConstrIndicator(constraint)
        if indicator.getIndType() != COPT.INDICATOR_IF:
            raise UnsupportedConstruct("an indicator constraint of type only-if", element.key)
        guard = terms.make_guard(indicator.getBinVar().getIdx(), indicator.getBinVal())
        exported.add_constraint(
            element,
            terms.make_comparison(_convert_expression(indicator.getExpr()), _SENSES[indicator.getSense()], 0),
            guard=guard,
        )
    for sos in map(model.getSOS, model.getSOSs()):
        indices = range(sos.getSize())
        columns, weights = (
            [sos.getVar(index).getIdx() for index in indices],
            [sos.getWeight(index) for index in indices],
        )
        exported.add_sos(ModelElement(), 1 if sos.getType() == COPT.SOS_TYPE1 else 2, columns, weights)
    exported.set_objective(
        id(model), _convert_expression(model.getObjective()), model.getAttr("ObjSense") == COPT.MAXIMIZE
    )
    return exported


def _drop_default_name(name: str) -> str:
    return "" if _DEFAULT_NAME.fullmatch(name) else name
