"""Adapter for Pyomo. Origins are keyed by local component name, which `create_instance` preserves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyomo.environ as pyo
from pyomo.contrib.appsi import solvers as appsi
from pyomo.core.base.block import BlockData
from pyomo.gdp import Disjunct
from pyomo.opt import SolverResults, SolverStatus, TerminationCondition
from pyomo.repn import generate_standard_repn

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture import substitute_solver
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import flatten_key, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import Expression, SourceLabel

_SUPPORTED_COMPONENTS = (pyo.Var, pyo.Constraint, pyo.SOSConstraint, pyo.Objective, pyo.Block)
_DATA_COMPONENTS = (pyo.Set, pyo.RangeSet, pyo.SetOf, pyo.Param, pyo.Expression, pyo.Suffix)
_BUILD_COMPONENTS = (pyo.BuildAction, pyo.BuildCheck)


class _SubstituteSolver:
    """The object that `SolverFactory` returns for every solver name."""

    def __init__(self, session: CaptureSession) -> None:
        self._session = session
        self._model = None
        self.options, self.config = _SolverOptions(), _SolverOptions()
        self.highs_options = self.gurobi_options = self.options

    def __enter__(self) -> _SubstituteSolver:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def available(self, *_: object, **__: object) -> bool:
        return True

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Return a no-op for any method `name`, such as option setters, since each solve exports the entire model."""
        return lambda *_, **__: None

    def set_instance(self, model: Any, **_: object) -> None:
        self._model = model

    def solve(self, model: Any = None, **_: object) -> SolverResults:
        model = self._model if model is None else model
        if not model.is_constructed():
            raise RuntimeError("Attempting to solve a model that has not been constructed")
        status, values = substitute_solver.solve_with_highs(self._session, model, _export_model)
        for variable, value in zip(_list_variables(model), values, strict=False):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)
        results = SolverResults()
        results.solver.status = SolverStatus.ok if values else SolverStatus.warning
        results.solver.termination_condition = TerminationCondition(status.name.lower())
        return results


class _SolverOptions(dict[str, object]):
    """Accepts solver options as items or as attributes."""


def install_hooks(session: CaptureSession) -> None:
    def add_component(original: Callable[..., Any], block: Any, name: str, val: Any) -> None:
        original(block, name, val)
        # `create_instance` adds the components again, all from one line.
        if name not in session.origins:
            session.origins.record_origin(name)

    def record_row(_: object, row: Any) -> None:
        if row is not None:
            session.origins.record_origin(_get_row_key(row))

    def create_solver(*_: object, **__: object) -> _SubstituteSolver:
        return _SubstituteSolver(session)

    replace_method(BlockData, "add_component", add_component)
    observe_methods(pyo.ConstraintList, ["add"], record_row)
    session.track_models(pyo.Model, _export_model)
    observe_methods(pyo.Model, ["create_instance"], lambda _, instance: session.register_model(instance, _export_model))
    replace_method(type(pyo.SolverFactory), "__call__", create_solver)
    for name in "Cbc", "Cplex", "Gurobi", "Highs":
        replace_method(appsi, name, create_solver)


def _export_model(model: Any) -> ExportedModel:
    exported = ExportedModel()
    if not model.is_constructed():
        return exported
    for kind in model.collect_ctypes(active=True).difference(
        _SUPPORTED_COMPONENTS, _DATA_COMPONENTS, _BUILD_COMPONENTS
    ):
        for component in model.component_data_objects(kind, active=True):
            raise UnsupportedConstruct(f"a component of type {kind.__name__}", component.parent_component().local_name)
    columns = {id(variable): _add_variable(exported, variable) for variable in _list_variables(model)}
    with _unfix_variables(model):
        for row in model.component_data_objects(pyo.Constraint, active=True):
            family = row.parent_component()
            key = _get_row_key(row) if isinstance(family, pyo.ConstraintList) else family.local_name
            element = ModelElement(key, label=SourceLabel(family.local_name, None))
            exported.add_constraint(
                element, terms.make_range(_convert_expression(row.body, columns, key), row.lb, row.ub)
            )
        for group in model.component_data_objects(pyo.SOSConstraint, active=True):
            variables, weights = zip(*group.get_items(), strict=True)
            element = ModelElement(group.parent_component().local_name, group.name)
            exported.add_sos(element, group.level, [columns[id(member)] for member in variables], weights)
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            raise UnsupportedConstruct("multiple objectives", objectives[1].parent_component().local_name)
        for objective in objectives:
            key = objective.parent_component().local_name
            exported.set_objective(
                key, _convert_expression(objective.expr, columns, key), objective.sense == pyo.maximize
            )
    return exported


def _list_variables(model: Any) -> list[Any]:
    """Return all variables of `model`, including those of inactive blocks, which an active constraint may use."""
    return list(model.component_data_objects(pyo.Var, descend_into=(pyo.Block, Disjunct)))


def _get_row_key(data: Any) -> tuple[str, object]:
    return data.parent_component().local_name, data.index()


def _iterate_component_path(component: Any) -> Iterator[Any]:
    """Yield the blocks between the model and `component`, outermost first, and then `component`."""
    if component.parent_block().parent_block() is not None:
        yield from _iterate_component_path(component.parent_block())
    yield component


def _add_variable(exported: ExportedModel, variable: Any) -> int:
    family = variable.parent_component()
    if not (variable.is_integer() or variable.is_continuous()):
        raise UnsupportedConstruct(
            "a variable whose domain is neither an interval nor a range of integers", family.local_name
        )
    # A variable of an indexed block, `b[1].x[2]`, is `b.x` at (1, 2).
    path = list(_iterate_component_path(variable))
    index = tuple(
        member for component in path if component.index() is not None for member in flatten_key(component.index())
    )
    name = ".".join(component.parent_component().local_name for component in path)
    label = SourceLabel(name, None, variable.name, index, family.doc or "")
    lower, upper = (variable.value, variable.value) if variable.fixed else variable.bounds
    return exported.add_variable(ModelElement(family.local_name, label=label), variable.is_integer(), lower, upper)


@contextmanager
def _unfix_variables(model: Any) -> Iterator[None]:
    """Temporarily unfix the variables of `model`, since Pyomo substitutes the value of a fixed variable in rows."""
    fixed = [variable for variable in _list_variables(model) if variable.fixed]
    for variable in fixed:
        variable.unfix()
    yield
    for variable in fixed:
        variable.fix()


def _convert_expression(expression: Any, columns: dict[int, int], key: object) -> Expression:
    representation = generate_standard_repn(expression)
    if representation.nonlinear_expr is not None:
        raise UnsupportedConstruct("a nonlinear function", key)
    first_columns, second_columns = (
        [columns[id(pair[side])] for pair in representation.quadratic_vars] for side in (0, 1)
    )
    products = terms.make_quadratic(first_columns, second_columns, representation.quadratic_coefs)
    return (
        terms.make_linear(
            (columns[id(member)] for member in representation.linear_vars),
            representation.linear_coefs,
            representation.constant,
        )
        + products
    )
