"""The library-independent model that an adapter exports, and constructors for its expressions and constraints."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from pytest_optfidelity.frontends.python.protocol import (
    CapturedVariable,
    Disjunction,
    Expression,
    ModelStructure,
    RangeConstraint,
    SourceLabel,
)

# Each library has its own infinity: the largest 64-bit integer, 1e20, 1e30 or 1e100.
_INFINITY_THRESHOLD = 1e18


class ModelElement(NamedTuple):
    """A variable or a constraint: its key in the `OriginTable`, and its name in the script."""

    key: Hashable = None
    name: str = ""
    # Set if the library provides the family and the index, or if the variable is generated.
    label: SourceLabel | None = None


@dataclass
class UnsupportedConstruct(Exception):
    """Raised when the sparse model cannot represent `construct`. `key` is its key in the `OriginTable`."""

    construct: str
    key: Hashable = None


class ExportedModel:
    def __init__(self, default_lower: float = -math.inf) -> None:
        self.structure = ModelStructure()
        self.variables: list[ModelElement] = []
        self.constraints: list[ModelElement] = []
        self.objective_key: Hashable = None
        self.default_lower = default_lower

    def add_variable(
        self, element: ModelElement, is_integer: bool, lower: Any, upper: Any, is_semicontinuous: bool = False
    ) -> int:
        """Add a variable and return its column. A bound may be None. If `is_semicontinuous`, 0 is also feasible."""
        column = len(self.variables)
        if is_semicontinuous:
            alternatives = [[make_equality(make_term(column), 0)], [make_range(make_term(column), lower, upper)]]
            self.add_disjunction(ModelElement(element.key), alternatives)
            lower, upper = min(lower, 0), max(upper, 0)
        self.variables.append(element)
        self.structure.variables.append(CapturedVariable(bool(is_integer), *_normalize_bounds(lower, upper)))
        return column

    def add_generated_variable(self, key: Hashable, is_integer: bool, lower: float, upper: float) -> int:
        return self.add_variable(
            ModelElement(key, label=SourceLabel("_helper", None, is_generated=True)), is_integer, lower, upper
        )

    def add_constraint(self, element: ModelElement, *ranges: RangeConstraint, guard: Expression | None = None) -> None:
        self.add_disjunction(element, [list(ranges)], guard)

    def add_disjunction(
        self, element: ModelElement, alternatives: list[list[RangeConstraint]], guard: Expression | None = None
    ) -> None:
        self.constraints.append(element)
        self.structure.constraints.append(Disjunction(alternatives, guard or []))

    def add_sos(self, element: ModelElement, order: int, columns: Sequence[int], weights: Sequence[float]) -> None:
        """Add an SOS constraint: at most `order` of `columns` are nonzero, and adjacent by `weights`."""
        sorted_columns = [column for _, column in sorted(zip(weights, columns, strict=True))]
        zero_column_sets = (
            sorted_columns[:first] + sorted_columns[first + order :] for first in range(len(sorted_columns) - order + 1)
        )
        if len(sorted_columns) > order:
            self.add_disjunction(
                element,
                [[make_equality(make_term(column), 0) for column in zero_columns] for zero_columns in zero_column_sets],
            )

    def add_matrix_rows(self, elements: Iterable[ModelElement], matrix: Any, lowers: Any, uppers: Any) -> None:
        """Add `lowers <= matrix @ x <= uppers` for a SciPy CSR `matrix`, with one of `elements` for each row."""
        matrix = matrix.sorted_indices()
        for element, (start, end), lower, upper in zip(elements, pairwise(matrix.indptr), lowers, uppers, strict=True):
            self.add_constraint(
                element, make_range(make_linear(matrix.indices[start:end], matrix.data[start:end]), lower, upper)
            )

    def add_piecewise_linear(
        self,
        element: ModelElement,
        argument: Expression,
        result: Expression,
        points: Sequence[tuple[float, float]],
        outer_slopes: tuple[float, float] | None = None,
    ) -> None:
        """Add `result = f(argument)`, where f interpolates `points` and by default extrapolates its end segments."""
        points = list(dict.fromkeys(map(tuple, points)))  # type: ignore[arg-type]
        if any(first[0] >= second[0] for first, second in pairwise(points)) or len(points) < 2 - bool(outer_slopes):
            raise UnsupportedConstruct("a discontinuous piecewise-linear function", element.key)
        slopes = [(y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in pairwise(points)]
        first_slope, last_slope = outer_slopes or (slopes[0], slopes[-1])
        # f is its first piece plus, at each breakpoint, the change of slope times max(argument - breakpoint, 0).
        total = multiply_terms(make_constant(first_slope), argument) + make_constant(
            points[0][1] - first_slope * points[0][0]
        )
        for (breakpoint_x, _), (before, after) in zip(
            points, pairwise([first_slope, *slopes, last_slope]), strict=True
        ):
            if after != before:
                column = self.add_generated_variable(element.key, False, -math.inf, math.inf)
                self.add_constraint(
                    element, make_max_equality(make_term(column), [argument + make_constant(-breakpoint_x), []])
                )
                total += make_term(column, after - before)
        self.add_constraint(element, make_equality(total + negate_terms(result), 0))

    def set_objective(self, key: Hashable, expression: Expression, maximize: bool) -> None:
        self.objective_key = key
        self.structure.objective, self.structure.maximize = expression, bool(maximize)


def make_term(column: int, coefficient: float = 1.0) -> Expression:
    return [(coefficient, (column,))]


def make_constant(value: float) -> Expression:
    return [(float(value), ())] if value else []


def make_linear(columns: Iterable[int], coefficients: Iterable[float], offset: float = 0.0) -> Expression:
    terms: Expression = [(float(value), (int(column),)) for column, value in zip(columns, coefficients, strict=True)]
    return terms + make_constant(offset)


def make_quadratic(
    first_columns: Iterable[int], second_columns: Iterable[int], coefficients: Iterable[float]
) -> Expression:
    return [
        (float(value), (first, second))
        for first, second, value in zip(first_columns, second_columns, coefficients, strict=True)
    ]


def convert_gurobi_expression(expression: Any, size_method: str, get_column: Callable[[Any], int]) -> Expression:
    """Convert a `LinExpr` or `QuadExpr` of gurobipy, or of coptpy, whose interface differs only in the arguments."""
    indices = range(getattr(expression, size_method)())
    coefficients = map(expression.getCoeff, indices)
    if not hasattr(expression, "getLinExpr"):
        return make_linear(map(get_column, map(expression.getVar, indices)), coefficients, expression.getConstant())
    first, second = (map(get_column, map(getter, indices)) for getter in (expression.getVar1, expression.getVar2))
    linear_terms = convert_gurobi_expression(expression.getLinExpr(), size_method, get_column)
    return make_quadratic(first, second, coefficients) + linear_terms


def negate_terms(expression: Expression) -> Expression:
    return [(-coefficient, factors) for coefficient, factors in expression]


def multiply_terms(left: Expression, right: Expression) -> Expression:
    return [
        (first * second, left_factors + right_factors)
        for first, left_factors in left
        for second, right_factors in right
    ]


def make_guard(column: int, value: object) -> Expression:
    """Return an expression that is 0 if the binary `column` equals `value`, and 1 otherwise."""
    return make_constant(1) + make_term(column, -1.0) if value else make_term(column)


def make_range(expression: Expression, lower: float | None, upper: float | None) -> RangeConstraint:
    return RangeConstraint(expression, *_normalize_bounds(lower, upper))


def make_equality(expression: Expression, value: float) -> RangeConstraint:
    return make_range(expression, value, value)


def make_comparison(expression: Expression, sense: str, value: float) -> RangeConstraint:
    """Return `expression sense value`. `sense` is `<`, `>` or `=`; the inequalities are not strict."""
    lower, upper = {"<": (None, value), ">": (value, None), "=": (value, value)}[sense]
    return make_range(expression, lower, upper)


def make_max_equality(target: Expression, operands: list[Expression]) -> RangeConstraint:
    return RangeConstraint(negate_terms(target), 0.0, 0.0, operands)


def make_min_equality(target: Expression, operands: list[Expression]) -> RangeConstraint:
    return make_max_equality(negate_terms(target), [negate_terms(operand) for operand in operands])


def negate_integer_range(row: RangeConstraint) -> list[list[RangeConstraint]]:
    """Return the alternatives in which the integer-valued expression of `row` is outside its bounds."""
    below = [[make_range(row.expression, None, math.ceil(row.lower) - 1)]] if row.lower > -math.inf else []
    return below + ([[make_range(row.expression, math.floor(row.upper) + 1, None)]] if row.upper < math.inf else [])


def drop_default_name(name: str, default_name: str) -> str:
    return "" if name == default_name else name


def _normalize_bounds(lower: float | None, upper: float | None) -> tuple[float, float]:
    return (
        -math.inf if lower is None or lower <= -_INFINITY_THRESHOLD else float(lower),
        math.inf if upper is None or upper >= _INFINITY_THRESHOLD else float(upper),
    )
