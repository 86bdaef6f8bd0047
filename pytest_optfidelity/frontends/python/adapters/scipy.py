"""Adapter for `scipy.optimize.linprog` and `milp`. The model is exported from the call arguments."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize
from scipy.optimize import Bounds, LinearConstraint
from scipy.sparse import csr_array

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement
from pytest_optfidelity.frontends.python.capture.origins import replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import SourceLabel
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS

# The values of `integrality`.
_INTEGER, _SEMICONTINUOUS, _SEMI_INTEGER = 1, 2, 3
_LIMIT_REACHED = 1
_ORIGIN_KEY = "scipy"


def install_hooks(session: CaptureSession) -> None:
    def make_solve_hook(export: Callable[[dict[str, Any]], ExportedModel]) -> Callable[..., Any]:
        def solve_model(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            call = inspect.signature(original).bind(*arguments, **keywords)
            call.apply_defaults()
            call.arguments["options"] = (call.arguments["options"] or {}) | {"time_limit": SOLVE_TIMEOUT_SECONDS}
            # Called before the export, so that SciPy itself rejects inconsistent arguments.
            result = original(*call.args, **call.kwargs)
            session.origins.record_origin(_ORIGIN_KEY)
            # Exported once, since the script may reuse its arrays.
            session.begin_solve(export(call.arguments), lambda exported: exported)
            session.end_solve(has_solution=result.success, timed_out=result.status == _LIMIT_REACHED)
            return result

        return solve_model

    replace_method(scipy.optimize, "linprog", make_solve_hook(_export_linprog))
    replace_method(scipy.optimize, "milp", make_solve_hook(_export_milp))


def _export_linprog(call: dict[str, Any]) -> ExportedModel:
    bounds = call["bounds"]
    if isinstance(bounds, Bounds):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    pairs = np.array((0, None) if bounds is None or not np.size(bounds) else bounds, float).reshape(-1, 2)
    lower, upper = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T
    # Only the method "highs" uses `integrality`.
    exported = _export_columns(
        call["c"], call["integrality"] if call["method"].lower() == "highs" else None, lower, upper
    )
    if call["A_ub"] is not None:
        _add_rows(exported, "A_ub", call["A_ub"], -np.inf, call["b_ub"])
    if call["A_eq"] is not None:
        _add_rows(exported, "A_eq", call["A_eq"], call["b_eq"], call["b_eq"])
    return exported


def _export_milp(call: dict[str, Any]) -> ExportedModel:
    bounds = Bounds(0, np.inf) if call["bounds"] is None else call["bounds"]
    bounds = bounds if isinstance(bounds, Bounds) else Bounds(*bounds)
    exported = _export_columns(call["c"], call["integrality"], bounds.lb, bounds.ub)
    for index, constraint in enumerate(_normalize_constraints(call["constraints"])):
        _add_rows(exported, f"constraints_{index}", constraint.A, constraint.lb, constraint.ub)
    return exported


def _normalize_constraints(constraints: Any) -> list[LinearConstraint]:
    """Return the `constraints` argument of `milp` as a list. Each is a `LinearConstraint` or its 3 arguments."""
    if isinstance(constraints, LinearConstraint):
        return [constraints]
    constraints = [] if constraints is None else list(constraints)
    if len(constraints) == 3:
        try:
            return [LinearConstraint(*constraints)]
        except TypeError, ValueError:
            pass
    return [item if isinstance(item, LinearConstraint) else LinearConstraint(*item) for item in constraints]


def _export_columns(costs: Any, integrality: Any, lower: Any, upper: Any) -> ExportedModel:
    exported = ExportedModel(default_lower=0.0)
    costs = np.ravel(costs)
    columns = np.broadcast_arrays(0 if integrality is None else np.ravel(integrality), lower, upper, costs)
    for index, (code, column_lower, column_upper, _) in enumerate(zip(*columns, strict=True)):
        is_integer = int(code) in (_INTEGER, _SEMI_INTEGER)
        is_semicontinuous = int(code) in (_SEMICONTINUOUS, _SEMI_INTEGER)
        element = ModelElement(_ORIGIN_KEY, label=SourceLabel("x", None, index=(index,)))
        exported.add_variable(element, is_integer, column_lower, column_upper, is_semicontinuous)
    exported.set_objective(_ORIGIN_KEY, terms.make_linear(range(len(costs)), costs), maximize=False)
    return exported


def _add_rows(exported: ExportedModel, name: str, coefficients: Any, lower: Any, upper: Any) -> None:
    """Add each row of `coefficients` to `exported` as a separate constraint family."""
    matrix = csr_array(coefficients, dtype=float)
    row_lowers, row_uppers = (
        np.broadcast_to(np.ravel(np.array([] if bound is None else bound, float)), matrix.shape[0])
        for bound in (lower, upper)
    )
    elements = (
        ModelElement(_ORIGIN_KEY, label=SourceLabel(f"{name}_row_{row}", None)) for row in range(matrix.shape[0])
    )
    exported.add_matrix_rows(elements, matrix, row_lowers, row_uppers)
