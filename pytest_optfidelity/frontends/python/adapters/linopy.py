"""Adapter for linopy. The script is stopped at its solve call, which requires a solver and a temporary directory."""

from functools import partial
from typing import Any

import linopy
import numpy as np

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import (
    OriginTable,
    flatten_key,
    observe_methods,
    replace_method,
)
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import Expression, SourceLabel

# linopy's label for a masked variable, constraint or term.
_ABSENT = -1


def install_hooks(session: CaptureSession) -> None:
    origins = session.origins
    export = partial(_export_model, origins)

    def solve_model(_: object, model: Any, *__: Any, **___: Any) -> None:
        session.begin_solve(model, export)
        session.stop_at_last_solve()

    session.track_models(linopy.Model, export, ["add_objective"])
    observe_methods(
        linopy.Model,
        ["add_variables"],
        lambda model, item: origins.record_origin((id(model), "variable", item.name), item),
    )
    observe_methods(
        linopy.Model, ["add_constraints"], lambda model, item: origins.record_origin((id(model), "row", item.name))
    )
    for name, construct in {
        "add_sos_constraints": "an SOS constraint",
        "add_indicator_constraints": "an indicator constraint",
    }.items():
        if hasattr(linopy.Model, name):
            replace_method(
                linopy.Model, name, lambda *_, construct=construct, **__: session.reject_construct(construct)
            )
    replace_method(linopy.Model, "solve", solve_model)


def _export_model(origins: OriginTable, model: Any) -> ExportedModel:
    exported = ExportedModel()
    columns = {}
    for name, variable in model.variables.items():
        key, labels = (id(model), "variable", name), variable.labels
        python_name, _ = origins.find_binding(key)
        family = python_name if python_name and name.removeprefix("var").isdecimal() else name
        axes = [labels[dimension].to_index().tolist() for dimension in labels.dims]
        lower, upper = (_align_values(bound, labels) for bound in (variable.lower, variable.upper))
        is_integer = variable.attrs["binary"] or variable.attrs["integer"]
        is_semicontinuous = variable.attrs.get("semi_continuous")
        for index, label in np.ndenumerate(labels.values):
            members = flatten_key(tuple(axis[position] for axis, position in zip(axes, index, strict=True)))
            element = ModelElement(key, label=SourceLabel(family, None, "", members, python_name))
            if label != _ABSENT:
                columns[label] = exported.add_variable(
                    element, is_integer, lower[index], upper[index], is_semicontinuous
                )

    def convert_terms(coefficients: Any, labels: Any) -> Expression:
        """Return the terms whose variable labels are the rows of `labels`, with one column for each factor."""
        factors = (tuple(columns[label] for label in row if label != _ABSENT) for row in labels.tolist())
        return [(value, term) for value, term in zip(coefficients.tolist(), factors, strict=True) if term]

    for name, constraint in model.constraints.items():
        labels = constraint.labels
        family = "" if name.removeprefix("con").isdecimal() else name
        element = ModelElement((id(model), "row", name), family)
        signs, right_sides = (_align_values(array, labels) for array in (constraint.sign, constraint.rhs))
        variables, coefficients = (_align_values(array, labels) for array in (constraint.vars, constraint.coeffs))
        for index, label in np.ndenumerate(labels.values):
            # linopy drops a row that has no variable.
            if label != _ABSENT and (row := convert_terms(coefficients[index], variables[index][:, None])):
                exported.add_constraint(element, terms.make_comparison(row, signs[index][0], right_sides[index]))
    objective = model.objective.expression
    if objective.coeffs.ndim > 1:
        raise UnsupportedConstruct("a non-scalar objective", id(model))
    variables = objective.vars.transpose("_term", ...).values
    total = convert_terms(objective.coeffs.values, variables if variables.ndim > 1 else variables[:, None])
    exported.set_objective(
        id(model), total + terms.make_constant(np.nansum(objective.const)), model.objective.sense == "max"
    )
    return exported


def _align_values(array: Any, labels: Any) -> Any:
    """Return the values of `array`, broadcast so that the leading axes are those of `labels`."""
    return array.broadcast_like(labels).transpose(*labels.dims, ...).values
