"""The matrix form that the LP and MPS parsers produce, and its conversion to a sparse model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.model_files.general_constraints import (
    GeneralConstraint,
    SemicontinuousConstraint,
)
from pytest_optfidelity.ir.arrays import Floats, Ints, Member
from pytest_optfidelity.ir.linear_expression import CONSTANT, INFINITY_THRESHOLD, LinearExpression, build_comparisons
from pytest_optfidelity.ir.model_builder import MAX_COEFFICIENT, ModelBuilder
from pytest_optfidelity.ir.sparse_model import Column, Domain, LazySequence, Model, Source, get_entry_rows

# Writers encode an objective constant, or an empty row, with a fixed column that has one of these names.
CONSTANT_COLUMN_NAMES = ("Constant", "ObjConstant", "ONE_VAR_CONSTANT", "__dummy")
_INDEX = re.compile(r"[\[(](.*)[\])]|(?<![A-Za-z\d])(\d+)(?![A-Za-z])|(?<=[A-Za-z])(\d+)(?=$|_)")


def split_name(name: str) -> tuple[str, tuple[Member, ...]]:
    """Split `name`, such as `cap[1,a]`, `cap_1` or `bin_1_cap`, into its family and its index."""
    parts = [part for groups in _INDEX.findall(name) for part in "".join(groups).split(",")]
    family = re.sub("_{2,}", "_", _INDEX.sub("", name)).strip("_") if parts else name
    return family or name, tuple(int(part) if part.isdecimal() else part.strip("'_") for part in parts)


def get_row_family(name: str) -> str:
    """Return the constraint family of row `name`. `cap_1` and `cap_2` have the same family; `c1` and `c2` do not."""
    name = re.sub(r"^[cr]_[elu]_(.+)_$", r"\1", name)  # Pyomo's prefix and suffix
    return name if re.fullmatch(r"_?(?:[A-Za-z]|row|con|constr|constraint)\d+", name) else split_name(name)[0]


class ColumnAttributes(NamedTuple):
    """The bounds and domain of each column, with their source line numbers. Line number 0 denotes a default."""

    lower: Floats
    upper: Floats
    domains: Ints
    lower_lines: Ints
    upper_lines: Ints
    domain_lines: Ints

    @classmethod
    def create_default(cls, column_count: int) -> Self:
        """Return the attributes of `column_count` non-negative continuous columns."""
        return cls(np.zeros(column_count), np.full(column_count, np.inf), *np.zeros((4, column_count), np.int64))


@dataclass
class MatrixForm:
    names: Sequence[str]
    attributes: ColumnAttributes
    matrix: csr_array
    row_lower: Floats
    row_upper: Floats
    get_row_source: Callable[[int], Source]
    # None if findings describe a column's bounds and domain instead of quoting the line that states them.
    get_line_text: Callable[[int], str] | None
    cost: Floats
    offset: float
    maximize: bool
    objective: Source
    # The product columns, which come last. Each equals the product of two other columns.
    products: dict[int, tuple[int, int]] = field(default_factory=dict)
    general_constraints: list[GeneralConstraint] = field(default_factory=list)

    def make_semicontinuous(self, column: int, line: int) -> None:
        """Allow the value 0 for `column`, in addition to the values between its bounds."""
        name, lower, upper = self.names[column], self.attributes.lower[column], self.attributes.upper[column]
        if not lower <= 0 <= upper:
            self.attributes.lower[column], self.attributes.upper[column] = min(lower, 0), max(upper, 0)
            source = Source(split_name(name)[0], line, f"{name} = 0 or {lower:.12g} <= {name} <= {upper:.12g}")
            self.general_constraints.append(SemicontinuousConstraint(name, lower, upper, source))

    def build_column_source(self, column: int, line: int, is_implicit: bool = False) -> Source:
        """Return the source of the bound or the domain of `column` that is stated on `line`."""
        name, lower, upper = self.names[column], self.attributes.lower[column], self.attributes.upper[column]
        if not line:
            text = f"{name} >= 0" if is_implicit else ""
        elif self.get_line_text:
            text = self.get_line_text(line)
        elif (domain := self.attributes.domains[column]) == Domain.BINARY and lower <= 0 and upper >= 1:
            text = f"{name} binary"
        else:
            text = f"{lower:.12g} <= {name} <= {upper:.12g}" + ", integer" * bool(domain)
        return Source(split_name(name)[0], int(line) or None, text, is_implicit)


def _substitute_constant_column(form: MatrixForm, name: str) -> MatrixForm:
    """Substitute the value of column `name` in `form`, if it is fixed and occurs only in linear terms."""
    column = form.names.index(name)
    if any(column in factors for factors in form.products.values()) or any(
        name in constraint.list_variables() for constraint in form.general_constraints
    ):
        return form
    lower, upper = form.attributes.lower[column], form.attributes.upper[column]
    coefficients = form.matrix[:, [column]].toarray()[:, 0]
    is_definition = (coefficients == 1) & (np.diff(form.matrix.indptr) == 1) & (form.row_lower == form.row_upper)
    values = {*form.row_lower[is_definition], *([lower] if lower == upper else [])}
    if len(values) != 1 or (value := values.pop()) not in (0, 1) or not lower <= value <= upper:
        return form
    rows, columns = np.flatnonzero(~is_definition), np.delete(np.arange(len(form.names)), column)
    return replace(
        form,
        names=[*form.names[:column], *form.names[column + 1 :]],
        attributes=ColumnAttributes._make(attribute[columns] for attribute in form.attributes),
        matrix=csr_array(form.matrix[rows][:, columns]),
        row_lower=(form.row_lower - value * coefficients)[rows],
        row_upper=(form.row_upper - value * coefficients)[rows],
        get_row_source=lambda row: form.get_row_source(int(rows[row])),
        cost=form.cost[columns],
        offset=form.offset + float(value * form.cost[column]),
        products={
            product - 1: (first - (first > column), second - (second > column))
            for product, (first, second) in form.products.items()
        },
    )


def _check_numbers(form: MatrixForm) -> None:
    """Raise an error if `form` has a coefficient above `MAX_COEFFICIENT`, or an infinite bound of the wrong sign."""
    is_too_large = ~(np.abs(form.matrix.data) < MAX_COEFFICIENT)
    if is_too_large.any() or not (np.abs(np.append(form.cost, form.offset)) < MAX_COEFFICIENT).all():
        rows = get_entry_rows(form.matrix)[is_too_large]
        source = form.get_row_source(int(rows[0])) if len(rows) else form.objective
        raise UnsupportedAnswer(f"a coefficient exceeds the limit of {MAX_COEFFICIENT:g}", source.line, source.text)
    attributes = form.attributes
    rows = np.flatnonzero(~((form.row_lower < INFINITY_THRESHOLD) & (form.row_upper > -INFINITY_THRESHOLD)))
    lines = [
        *(form.get_row_source(row).line for row in rows[:1].tolist()),
        *attributes.lower_lines[attributes.lower >= INFINITY_THRESHOLD].tolist(),
        *attributes.upper_lines[attributes.upper <= -INFINITY_THRESHOLD].tolist(),
    ]
    if lines:
        raise UnreadableAnswer("expected a lower bound below 1e20 and an upper bound above -1e20", lines[0])


def build_sparse_model(form: MatrixForm) -> Model:
    for name in CONSTANT_COLUMN_NAMES:
        form = _substitute_constant_column(form, name) if name in form.names else form
    column_count, row_count, attributes = len(form.names), len(form.row_lower), form.attributes
    if not column_count:
        raise UnreadableAnswer("the model has no variables", form.objective.line, form.objective.text)
    _check_numbers(form)
    if binary_names := {name for item in form.general_constraints for name in item.list_binary_variables()}:
        attributes.domains[[name in binary_names for name in form.names]] = Domain.BINARY
    column_lower, column_upper = attributes.lower.copy(), attributes.upper.copy()
    is_binary = attributes.domains == Domain.BINARY
    column_lower[is_binary & (column_lower <= 0)], column_upper[is_binary & (column_upper >= 1)] = -np.inf, np.inf
    column_lower[list(form.products)] = -np.inf
    # Rows come first, then each column's lower bound, then each column's upper bound.
    lower, upper = np.concatenate([form.row_lower, column_lower]), np.concatenate([form.row_upper, column_upper])
    is_equal = lower == upper
    lower_rows = np.flatnonzero((lower > -INFINITY_THRESHOLD) & ~is_equal)
    upper_rows = np.flatnonzero(upper < INFINITY_THRESHOLD)
    rows = np.concatenate([lower_rows, upper_rows])
    open_side = np.full(len(lower_rows), np.inf)

    def build_source(index: int) -> Source:
        if index < row_count:
            return form.get_row_source(index)
        column, is_upper = (index - row_count) % column_count, index >= row_count + column_count
        line = (attributes.upper_lines if is_upper else attributes.lower_lines)[column]
        return form.build_column_source(column, line, not is_upper and bool(attributes.lower[column] == 0))

    def build_column(index: int) -> Column:
        family, members = split_name(form.names[index])
        return Column(family, members, declaration=form.build_column_source(index, attributes.domain_lines[index]))

    model = Model(
        names=form.names,
        columns=LazySequence(column_count, build_column),
        domains=attributes.domains,
        matrix=csr_array(vstack([form.matrix, eye_array(column_count, format="csr")], format="csr"))[rows],
        lower=np.concatenate([lower[lower_rows], np.where(is_equal, lower, -np.inf)[upper_rows]]),
        upper=np.concatenate([open_side, upper[upper_rows]]),
        sources=LazySequence(row_count + 2 * column_count, build_source),
        source_indices=np.concatenate(
            [lower_rows, np.where(upper_rows < row_count, upper_rows, upper_rows + column_count)]
        ),
        cost=form.cost,
        offset=form.offset,
        maximize=form.maximize,
        objective=form.objective,
        is_from_linear_file=True,
    )
    return _linearize_model(model, form) if form.products or form.general_constraints else model


def _linearize_model(model: Model, form: MatrixForm) -> Model:
    """Linearize the products and general constraints of `form` in `model`.

    Product columns are last, so indices are stable.
    """
    builder = ModelBuilder()
    for index in range(model.column_count - len(form.products)):
        builder.add_column(model.columns[index], Domain(model.domains[index]), model.names[index])

    def build_expression(columns: Ints, values: Floats, source: Source) -> LinearExpression:
        terms = dict(zip(columns.tolist(), values.tolist(), strict=True))
        total = {column: value for column, value in terms.items() if column not in form.products}
        for column in terms.keys() & form.products.keys():
            first, second = form.products[column]
            for key, value in builder.multiply_expressions({first: terms[column]}, {second: 1.0}, source).items():
                total[key] = total.get(key, 0.0) + value
        return total

    for row in range(model.row_count):
        left = build_expression(*model.get_row(row), model.get_row_source(row))
        for comparison in build_comparisons(left, model.lower[row], model.upper[row]):
            builder.add_constraint(comparison, model.get_row_source(row))
    column_indices = {name: index for index, name in enumerate(form.names)}
    for constraint in form.general_constraints:
        constraint.add_rows(builder, column_indices)
    cost_columns = np.flatnonzero(model.cost)
    objective = build_expression(cost_columns, model.cost[cost_columns], model.objective) | {CONSTANT: model.offset}
    return builder.build_model(objective, model.maximize, model.objective)
