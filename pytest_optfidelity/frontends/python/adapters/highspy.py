"""Adapter for highspy."""

from collections.abc import Callable
from typing import Any

import highspy
from scipy.sparse import csc_array, csr_array

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement
from pytest_optfidelity.frontends.python.capture.origins import iterate_leaves, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.sandbox.limits import SOLVE_TIMEOUT_SECONDS


def install_hooks(session: CaptureSession) -> None:
    origins = session.origins

    def add_elements(original: Callable[..., Any], model: Any, *arguments: Any, **keywords: Any) -> Any:
        column_count, row_count = model.getNumCol(), model.getNumRow()
        result = original(model, *arguments, **keywords)
        handles = {
            leaf.index: leaf for _, leaf, _ in iterate_leaves(result) if isinstance(leaf, highspy.highs.highs_var)
        }
        for column in range(column_count, model.getNumCol()):
            origins.record_origin((id(model), "column", column), handles.get(column))
        for row in range(row_count, model.getNumRow()):
            origins.record_origin((id(model), "row", row))
        return result

    def solve_model(_: object, model: Any) -> Any:
        session.begin_solve(model, _export_model)
        model.setOptionValue("time_limit", SOLVE_TIMEOUT_SECONDS)
        model.setOptionValue("threads", 1)
        result = run_highs(model)
        status = model.getModelStatus().name
        session.end_solve(has_solution=status == "kOptimal", timed_out=status == "kTimeLimit")
        return result

    run_highs = highspy.Highs.run
    for name in [name for name in dir(highspy.Highs) if name.startswith("add")] + ["passModel"]:
        replace_method(highspy.Highs, name, add_elements)
    session.track_models(highspy.Highs, _export_model, ["setObjective"])
    observe_methods(highspy.Highs, ["addLinearObjective"], lambda *_: session.reject_construct("multiple objectives"))
    for name in "run", "solve":
        replace_method(highspy.Highs, name, solve_model)
    session.solve_methods |= {"run", "minimize", "maximize"}


def _export_model(model: Any) -> ExportedModel:
    lp, hessian = model.getLp(), model.getModel().hessian_
    exported = ExportedModel(default_lower=0.0)
    # HiGHS omits the names and the types if none is set, and a solve fills in default names.
    names, types = dict(enumerate(lp.col_names_)), dict(enumerate(kind.name for kind in lp.integrality_))
    for column, (lower, upper) in enumerate(zip(lp.col_lower_, lp.col_upper_, strict=True)):
        kind = types.get(column, "")
        element = ModelElement((id(model), "column", column), names.get(column, ""))
        exported.add_variable(element, "Integer" in kind, lower, upper, "Semi" in kind)
    names, entries = dict(enumerate(lp.row_names_)), lp.a_matrix_
    arrays, shape = (entries.value_, entries.index_, entries.start_), (lp.num_row_, lp.num_col_)
    matrix = (csc_array if entries.format_.name == "kColwise" else csr_array)(arrays, shape)
    elements = (ModelElement((id(model), "row", row), names.get(row, "")) for row in range(lp.num_row_))
    exported.add_matrix_rows(elements, csr_array(matrix), lp.row_lower_, lp.row_upper_)
    objective = terms.make_linear(range(lp.num_col_), lp.col_cost_, lp.offset_)
    if hessian.dim_:
        # The objective has x'Qx / 2, and HiGHS stores the lower triangle of Q.
        triangle = csc_array((hessian.value_, hessian.index_, hessian.start_), (hessian.dim_,) * 2).tocoo()
        rows, columns = triangle.coords
        objective += terms.make_quadratic(rows.tolist(), columns.tolist(), triangle.data / (1 + (rows == columns)))
    exported.set_objective(id(model), objective, lp.sense_.name == "kMaximize")
    return exported
