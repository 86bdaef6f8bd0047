"""Adapter for CVXPY. CVXPY canonicalizes piecewise-linear atoms, and quadratic atoms become products."""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from scipy.sparse import coo_array, csr_array

from pytest_optfidelity.frontends.python.capture import export as terms
from pytest_optfidelity.frontends.python.capture.export import ExportedModel, ModelElement, UnsupportedConstruct
from pytest_optfidelity.frontends.python.capture.origins import OriginTable, observe_methods, replace_method
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.capture.substitute_solver import solve_with_highs
from pytest_optfidelity.frontends.python.protocol import Expression, SourceLabel

# The sense in which each class of constraint compares its `expr` with 0.
_SENSES = {"Inequality": "<", "NonPos": "<", "NonNeg": ">", "Equality": "=", "Zero": "="}
_SUPPORTED_ATTRIBUTES = {"nonneg", "nonpos", "pos", "neg", "boolean", "integer", "bounds"}


def install_hooks(session: CaptureSession) -> None:
    def export_model(problem: Any) -> ExportedModel:
        return _Exporter(session.origins).export_problem(problem)

    def solve_problem(_: Callable[..., Any], problem: Any, *__: Any, **options: Any) -> Any:
        if not (problem.is_dcp() or options.keys() & {"qcp", "gp", "nlp"}):
            raise cp.error.DCPError("Problem does not follow DCP rules.")
        status, values = solve_with_highs(session, problem, export_model)
        remaining_values = iter(values)
        for variable in _list_variables(problem) if values else ():
            variable.save_value(np.reshape(list(islice(remaining_values, variable.size)), variable.shape))
        problem._status = status.name.lower()
        problem._value = problem.objective.value if values else np.inf
        return problem._value

    for owner in cp.Variable, cp.constraints.constraint.Constraint, cp.Minimize, cp.Maximize:
        observe_methods(owner, ["__init__"], lambda item, _: session.origins.record_origin(id(item), item))
    session.track_models(cp.Problem, export_model)
    replace_method(cp.Problem, "solve", solve_problem)


def _list_variables(problem: Any) -> list[Any]:
    return sorted(problem.variables(), key=lambda variable: variable.id)


class _Exporter:
    """Rewrites expressions as affine in placeholder variables. Each placeholder entry maps to an `Expression`."""

    def __init__(self, origins: OriginTable) -> None:
        self._origins, self._exported = origins, ExportedModel()
        # By variable id. A placeholder maps to itself.
        self._placeholders: dict[int, Any] = {}
        # By placeholder id, in column-major order.
        self._entries: dict[int, list[Expression]] = {}
        self._rows: list[tuple[ModelElement, str, Any]] = []

    def export_problem(self, problem: Any) -> ExportedModel:
        # An atom is equivalent to its epigraph only under the DCP rules.
        if not problem.is_dcp():
            raise UnsupportedConstruct("a non-DCP objective or constraint")
        for variable in _list_variables(problem):
            self._add_variable(variable)
        for constraint in problem.constraints:
            self._add_rows(ModelElement(id(constraint)), constraint)
        objective = self._convert_to_affine(ModelElement(id(problem.objective)), problem.objective.expr)
        expressions = iter(self._convert_affine([*(expression for _, _, expression in self._rows), objective]))
        for element, sense, expression in self._rows:
            for entry in islice(expressions, expression.size):
                self._exported.add_constraint(element, terms.make_comparison(entry, sense, 0))
        self._exported.set_objective(
            id(problem.objective), next(expressions), isinstance(problem.objective, cp.Maximize)
        )
        return self._exported

    def _add_variable(self, variable: Any) -> None:
        attributes = {name for name, value in variable.attributes.items() if value is not None and value is not False}
        for name in attributes - _SUPPORTED_ATTRIBUTES:
            raise UnsupportedConstruct(f"a variable with the attribute `{name}`", id(variable))
        lower, upper = (
            np.full(variable.shape, getattr(bound, "value", bound), float)
            for bound in variable.bounds or (-np.inf, np.inf)
        )
        is_binary, is_integer = (_make_mask(variable, name) for name in ("boolean", "integer"))
        lower = np.where(is_binary | bool(attributes & {"nonneg", "pos"}), np.maximum(lower, 0), lower)
        upper = np.where(
            is_binary, np.minimum(upper, 1), np.minimum(upper, 0 if attributes & {"nonpos", "neg"} else np.inf)
        )
        python_name, prefix = self._origins.find_binding(id(variable))
        name = "" if variable.name() == f"var{variable.id}" else variable.name()
        columns = np.empty(variable.shape, int)
        for index in np.ndindex(variable.shape):
            label = SourceLabel(
                (not prefix and name) or python_name or name or "x", None, "", prefix + index, python_name
            )
            element = ModelElement(id(variable), name, label if index else None)
            columns[index] = self._exported.add_variable(
                element, is_binary[index] or is_integer[index], lower.item(index), upper.item(index)
            )
        entries = [terms.make_term(column) for column in columns.ravel("F").tolist()]
        self._placeholders[variable.id] = self._create_placeholder(variable.shape, entries)

    def _create_placeholder(self, shape: tuple[int, ...], entries: list[Expression]) -> Any:
        placeholder = cp.Variable(shape)
        self._placeholders[placeholder.id], self._entries[placeholder.id] = placeholder, entries
        return placeholder

    def _add_rows(self, element: ModelElement, constraint: Any) -> None:
        if not (sense := _SENSES.get(type(constraint).__name__)):
            raise UnsupportedConstruct(f"a nonlinear atom or constraint ({type(constraint).__name__})", element.key)
        expression = self._convert_to_affine(element, constraint.expr)
        self._rows.append((element, sense, expression))

    def _convert_to_affine(self, element: ModelElement, expression: Any) -> Any:
        """Return `expression` as affine in placeholders, and add the epigraph rows of its atoms under `element`."""
        if isinstance(expression, cp.Variable):
            if expression.id not in self._placeholders:
                lower = 0 if expression.is_nonneg() else -np.inf
                upper = 0 if expression.is_nonpos() else np.inf
                columns = [
                    self._exported.add_generated_variable(element.key, False, lower, upper)
                    for _ in range(expression.size)
                ]
                self._placeholders[expression.id] = self._create_placeholder(
                    expression.shape, list(map(terms.make_term, columns))
                )
            return self._placeholders[expression.id]
        if expression.is_constant():
            return cp.Constant(expression.value)
        arguments = [self._convert_to_affine(element, argument) for argument in expression.args]
        if entries := self._expand_quadratic(expression, arguments):
            return self._create_placeholder(expression.shape, entries)
        if isinstance(expression, cp.cumsum) and expression.axis is not None and 0 < arguments[0].ndim <= 2:
            # CVXPY would canonicalize this affine atom with additional variables.
            triangle = np.tri(expression.shape[expression.axis])
            return arguments[0] @ triangle.T if expression.axis % arguments[0].ndim else triangle @ arguments[0]
        if expression.is_atom_affine():
            return expression.copy(arguments)
        affine, constraints = Dcp2Cone().canonicalize_tree(expression.copy(arguments), False)
        for constraint in constraints:
            self._add_rows(element, constraint)
        return self._convert_to_affine(element, affine)

    def _expand_quadratic(self, atom: Any, arguments: list[Any]) -> list[Expression] | None:
        """Return the entries of a square, a sum of squares or a quadratic form, or None for any other `atom`."""
        name = type(atom).__name__.lower()
        is_square = name.startswith("power") and atom.p.value == 2
        is_sum = name == "quad_over_lin" and atom.size == 1 and arguments[1].is_constant()
        if not (is_square or is_sum or (name == "quadform" and arguments[1].is_constant())):
            return None
        factors = self._convert_affine(arguments[:1])
        if is_square:
            return [terms.multiply_terms(factor, factor) for factor in factors]
        matrix = coo_array(np.eye(len(factors)) / arguments[1].value if is_sum else arguments[1].value)
        products = (
            terms.multiply_terms(factors[row], factors[column]) for row, column in zip(*matrix.coords, strict=True)
        )
        return [
            [
                (float(weight) * value, columns)
                for weight, product in zip(matrix.data, products, strict=True)
                for value, columns in product
            ]
        ]

    def _convert_affine(self, expressions: list[Any]) -> list[Expression]:
        """Return the entries of the affine `expressions`, concatenated in column-major order."""
        # The extra variable keeps the constraint from being constant.
        stacked = cp.hstack([cp.vec(expression, order="F") for expression in expressions]) + self._create_placeholder(
            (), [[]]
        )
        data, _, _ = cp.Problem(cp.Minimize(0), [stacked == 0]).get_problem_data(cp.SCIPY)
        offsets = data[cp.settings.PARAM_PROB].var_id_to_col
        entries = [entry for key in sorted(offsets, key=offsets.get) for entry in self._entries[key]]
        matrix = csr_array(data[cp.settings.A])

        def iterate_terms(start: int, end: int) -> Iterator[tuple[float, tuple[int, ...]]]:
            for column, weight in zip(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist(), strict=True):
                yield from ((weight * value, factors) for value, factors in entries[column])

        spans = zip(pairwise(matrix.indptr.tolist()), data[cp.settings.B], strict=True)
        return [
            sorted(iterate_terms(*span), key=lambda term: term[1]) + terms.make_constant(-right_side)
            for span, right_side in spans
        ]


def _make_mask(variable: Any, attribute: str) -> Any:
    """Return a mask of the entries of `variable` with `attribute`, whose value is a bool or a list of indices."""
    if isinstance(value := variable.attributes[attribute], bool):
        return np.full(variable.shape, value)
    raise UnsupportedConstruct(f"a variable with the attribute `{attribute}` on a subset of its entries", id(variable))
