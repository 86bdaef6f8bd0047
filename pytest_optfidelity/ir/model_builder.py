"""Builds a sparse model from columns and linear or logical constraints.

`max`, disjunctions, implications and products with a binary become generated columns and guarded rows,
`left <= M * guard`. Each M is derived last, from the bounds that the other rows imply.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.ir.bound_propagation import Bounds, compute_explicit_bounds, compute_implied_bounds
from pytest_optfidelity.ir.linear_expression import (
    CONSTANT,
    Comparison,
    LinearExpression,
    Sense,
    add_terms,
    is_constant,
    scale_terms,
    subtract_terms,
)
from pytest_optfidelity.ir.sparse_model import (
    TOLERANCE,
    Column,
    Domain,
    Model,
    Source,
    build_csr_matrix,
    format_column_name,
)

# Keys below CONSTANT denote a symbolic big-M: BIG_M for M itself, and BIG_M - 1 - c for M times column c.
BIG_M = -2
# Solvers treat 1e20 as infinite, and reject coefficients of 1e15 or more.
MAX_COEFFICIENT = 1e15
_BIG_M_MARGIN_FACTOR, _MAX_ENLARGED_BIG_M = 100, 1e6
NEGATED_SENSE: dict[Sense, Sense] = {"<=": ">", ">=": "<", "<": ">=", ">": "<=", "=": "!=", "!=": "="}


class UnboundedBigMError(AmbiguousAnswer):
    """A row needs a big-M value, and its variables have no finite bounds."""


class _LinearRow(NamedTuple):
    left: LinearExpression
    sense: Sense
    source: Source


class _GuardedRow(NamedTuple):
    """The constraint `left <= 0`, enforced where `guard` is 0."""

    left: LinearExpression
    guard: LinearExpression
    source: Source
    # Whether the author wrote the row with a symbolic M.
    has_symbolic_m: bool


class ModelBuilder:
    """Builds a sparse model. Set a column's domain before adding its constraints, since linearization depends on it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.columns: list[Column] = []
        self.domains: list[Domain] = []
        self.notes: dict[str, None] = {}
        self._rows: list[_LinearRow] = []
        self._guarded_rows: list[_GuardedRow] = []
        self._maxima: list[tuple[int, Sequence[LinearExpression], Source]] = []
        self._products: dict[tuple[int, int], tuple[int, Source]] = {}
        self._denominators: list[tuple[LinearExpression, Source]] = []

    def add_column(self, column: Column, domain: Domain = Domain.CONTINUOUS, name: str = "") -> int:
        self.names.append(name or format_column_name(column.family, column.index))
        self.columns.append(column)
        self.domains.append(domain)
        return len(self.columns) - 1

    def add_generated_column(self, kind: str, source: Source, domain: Domain = Domain.CONTINUOUS) -> int:
        """Add an auxiliary column of `kind` for the linearization of `source`, and return its index."""
        return self.add_column(
            Column(f"_{kind}", (len(self.columns),), declaration=source, is_auxiliary=True, is_generated=True), domain
        )

    def add_constraint(self, comparison: Comparison, source: Source, guard: LinearExpression | None = None) -> None:
        """Add `comparison`.

        If `guard`, a sum of binary literals, is given, enforce `comparison` only where `guard` is 0.
        """
        left, sense = comparison
        if sense == "!=":
            if not self._is_integer_valued(left):
                raise UnreadableAnswer("`!=` requires integer-valued operands", source.line, source.text)
            self.add_disjunction([[Comparison(left, "<")], [Comparison(left, ">")]], source, guard)
            return
        if sense in ("<", ">"):
            left, sense = self._relax_strict_inequality(left, sense)
        if guard is None and min(left, default=CONSTANT) > BIG_M:
            self._rows.append(_LinearRow(left, sense, source))
            return
        for sign in {"<=": (1.0,), ">=": (-1.0,), "=": (1.0, -1.0)}[sense]:
            linear_terms = {column: sign * value for column, value in left.items() if column > BIG_M}
            big_m_terms = {BIG_M - 1 - key: -sign * value for key, value in left.items() if key <= BIG_M}
            self._guarded_rows.append(
                _GuardedRow(linear_terms, add_terms(big_m_terms, guard or {}), source, bool(big_m_terms))
            )

    def add_disjunction(
        self, choices: Sequence[Sequence[Comparison]], source: Source, guard: LinearExpression | None = None
    ) -> None:
        """Add rows that enforce all comparisons of at least one of `choices`."""
        literals = [self._convert_to_literal(choice) for choice in choices]
        selectors = [literal for literal in literals if literal is not None]
        general_choices = [choice for choice, literal in zip(choices, literals, strict=True) if literal is None]
        for choice in general_choices[:-1]:
            indicator = self.add_generated_column("or", source, Domain.BINARY)
            selectors.append({indicator: 1.0})
            for comparison in choice:
                self.add_constraint(comparison, source, {CONSTANT: 1.0, indicator: -1.0})
        relaxation = dict(guard or {})
        for literal in selectors:
            add_terms(relaxation, literal)
        if not general_choices:
            self.add_constraint(Comparison(add_terms(relaxation, {CONSTANT: -1.0}), ">="), source)
            return
        for comparison in general_choices[-1]:
            self.add_constraint(comparison, source, relaxation or None)

    def add_implication(
        self, conditions: Sequence[Comparison], consequences: Sequence[Comparison], source: Source
    ) -> None:
        negations = [[Comparison(left, NEGATED_SENSE[sense])] for left, sense in conditions]
        for [(left, sense)] in negations:
            if sense in ("<", ">") and not self._is_integer_valued(left):
                cause = "the condition of an implication requires integer-valued operands to be negated exactly"
                raise AmbiguousAnswer(cause, source.line, source.text)
        self.add_disjunction([*negations, consequences], source)

    def add_maximum(self, terms: Sequence[LinearExpression], source: Source) -> LinearExpression:
        if all(map(is_constant, terms)):
            return {CONSTANT: max(term.get(CONSTANT, 0.0) for term in terms)}
        column = self.add_generated_column("max", source)
        self._maxima.append((column, terms, source))
        return {column: 1.0}

    def add_minimum(self, terms: Sequence[LinearExpression], source: Source) -> LinearExpression:
        return scale_terms(self.add_maximum([scale_terms(term, -1.0) for term in terms], source), -1.0)

    def add_absolute_value(self, term: LinearExpression, source: Source) -> LinearExpression:
        return self.add_maximum([term, scale_terms(term, -1.0)], source)

    def multiply_expressions(self, left: LinearExpression, right: LinearExpression, source: Source) -> LinearExpression:
        if is_constant(left):
            return scale_terms(right, left.get(CONSTANT, 0.0))
        if is_constant(right):
            return scale_terms(left, right.get(CONSTANT, 0.0))
        total: LinearExpression = {}
        for first, first_value in left.items():
            for second, second_value in right.items():
                add_terms(total, {self._get_product_key(first, second, source): first_value * second_value})
        return total

    def register_denominator(self, denominator: LinearExpression, source: Source) -> None:
        """Record that a comparison was multiplied by `denominator`, so that its sign is checked."""
        self._denominators.append((denominator, source))

    def build_model(self, objective: LinearExpression, maximize: bool, source: Source) -> Model:
        if min(objective, default=CONSTANT) <= BIG_M:
            raise AmbiguousAnswer("no finite big-M value can be derived for the objective", source.line, source.text)
        self._define_maxima(scale_terms(objective, -1.0 if maximize else 1.0))
        products = self._define_products()
        if self._guarded_rows or self._denominators:
            self._resolve_guards(source)
        model = self._assemble_model(self._rows, source)
        cost = np.zeros(model.column_count)
        for column, value in _iterate_terms(objective, source):
            cost[column] = value
        return replace(
            model,
            cost=cost,
            offset=objective.get(CONSTANT, 0.0),
            maximize=maximize,
            products=products,
            notes=tuple(self.notes),
        )

    def _is_integer_valued(self, left: LinearExpression) -> bool:
        return all(c == CONSTANT or (c > CONSTANT and self.domains[c] and value % 1 == 0) for c, value in left.items())

    def _relax_strict_inequality(self, left: LinearExpression, sense: Sense) -> Comparison:
        constant = left.get(CONSTANT, 0.0)
        if self._is_integer_valued(left):
            left = left | {CONSTANT: math.floor(constant) + 1.0 if sense == "<" else math.ceil(constant) - 1.0}
        else:
            self.notes["A strict inequality over continuous terms was read as non-strict."] = None
        return Comparison(left, "<=" if sense == "<" else ">=")

    def _convert_to_literal(self, choice: Sequence[Comparison]) -> LinearExpression | None:
        """If `choice` only fixes one binary variable, return the literal that is 1 when `choice` is satisfied."""
        if len(choice) != 1:
            return None
        left, sense = choice[0]
        columns = [column for column in left if column != CONSTANT]
        if len(columns) != 1 or columns[0] < 0 or self.domains[columns[0]] != Domain.BINARY:
            return None
        holds_for_zero, holds_for_one = (
            satisfies_sense(left.get(CONSTANT, 0.0) + value, sense) for value in (0.0, left[columns[0]])
        )
        return {CONSTANT: float(holds_for_zero), columns[0]: float(holds_for_one) - float(holds_for_zero)}

    def _get_product_key(self, first: int, second: int, source: Source) -> int:
        first, second = sorted((first, second))
        if first == BIG_M and second >= CONSTANT:
            return BIG_M - 1 - second
        if first < CONSTANT:
            raise AmbiguousAnswer(
                "no finite big-M value can be derived for a nonlinear term in M", source.line, source.text
            )
        if first == CONSTANT or (first == second and self.domains[first] == Domain.BINARY):
            return second
        if (first, second) not in self._products:
            self._products[first, second] = self.add_generated_column("product", source), source
        return self._products[first, second][0]

    def _define_maxima(self, cost: LinearExpression) -> None:
        """Add the defining rows of each maximum.

        Binaries are added only if `cost` or a row may favor a larger value.
        """
        unbounded_above = {column for column, value in cost.items() if value < 0}
        unbounded_above.update(factor for pair in self._products for factor in pair)
        row_offset = guarded_offset = 0
        # Outer maxima come last, and their rows determine the direction of the inner ones.
        for column, terms, source in reversed(self._maxima):
            new_rows = self._rows[row_offset:] + [
                _LinearRow(g.left, "<=", g.source) for g in self._guarded_rows[guarded_offset:]
            ]
            row_offset, guarded_offset = len(self._rows), len(self._guarded_rows)
            for left, sense, _ in new_rows:
                unbounded_above.update(c for c, value in left.items() if sense == "=" or (value > 0) == (sense == ">="))
            differences = [subtract_terms({column: 1.0}, term) for term in terms]
            for difference in differences:
                self.add_constraint(Comparison(difference, ">="), source)
            if column in unbounded_above:
                self.add_disjunction([[Comparison(difference, "<=")] for difference in differences], source)

    def _define_products(self) -> tuple[tuple[int, int, int], ...]:
        """Linearize each product of a binary and a bounded factor, and return the other products."""
        if not self._products:
            return ()
        bounds = self._compute_bounds(next(iter(self._products.values()))[1])
        remaining = []
        for pair, (column, source) in self._products.items():
            indicator, other = pair if self.domains[pair[0]] == Domain.BINARY else pair[::-1]
            if self.domains[indicator] == Domain.BINARY and math.isfinite(bounds.upper[other] - bounds.lower[other]):
                self.add_constraint(Comparison({column: 1.0}, "="), source, {indicator: 1.0})
                self.add_constraint(
                    Comparison({column: 1.0, other: -1.0}, "="), source, {CONSTANT: 1.0, indicator: -1.0}
                )
            else:
                remaining.append((column, *pair))
        return tuple(remaining)

    def _compute_bounds(self, source: Source) -> Bounds:
        bounds = compute_implied_bounds(self._assemble_model(self._rows, source))
        factors = {column: list(pair) for pair, (column, _) in self._products.items()}
        maxima = {column: terms for column, terms, _ in self._maxima}
        for column in sorted(factors | maxima):
            if column in maxima:
                bounds.upper[column] = min(
                    bounds.upper[column], max(_compute_max_value(term, bounds) for term in maxima[column])
                )
            elif np.isfinite(
                endpoints := np.array([bounds.lower[factors[column]], bounds.upper[factors[column]]])
            ).all():
                corners = np.outer(endpoints[:, 0], endpoints[:, 1])
                bounds.lower[column], bounds.upper[column] = corners.min(), corners.max()
        return bounds

    def _resolve_guards(self, objective: Source) -> None:
        bounds = self._compute_bounds(objective)
        for denominator, source in self._denominators:
            if _compute_max_value(scale_terms(denominator, -1.0), bounds) > TOLERANCE:
                raise AmbiguousAnswer(
                    "cannot linearize the ratio: the denominator may be negative", source.line, source.text
                )
        explicit_bounds = compute_explicit_bounds(self._assemble_model(self._rows, objective))
        for left, guard, source, has_symbolic_m in self._guarded_rows:
            # If the guard can be negative, the row gets tighter as M grows.
            big_m = max(_compute_max_value(left, bounds), 0.0)
            if _compute_max_value(scale_terms(guard, -1.0), explicit_bounds) > 0:
                big_m = max(big_m, _compute_max_value(scale_terms(left, -1.0), bounds)) + 1
            if not (math.isfinite(big_m) and self._is_integer_valued(guard)):
                cause = "no finite big-M value can be derived, since the variables are unbounded"
                raise UnboundedBigMError(cause, source.line, source.text)
            if has_symbolic_m:
                # The smallest valid value depends on the other rows, so a fault in one of them would show in this row.
                limit = min(_compute_max_value(left, explicit_bounds), _MAX_ENLARGED_BIG_M)
                big_m = max(big_m, min(_BIG_M_MARGIN_FACTOR * big_m, limit))
            self._rows.append(_LinearRow(add_terms(dict(left), guard, -big_m), "<=", source))

    def _assemble_model(self, rows: Sequence[_LinearRow], objective: Source) -> Model:
        source_numbers: dict[Source, int] = {}
        starts, columns, values = [0], [], []
        for left, _, source in rows:
            for column, value in _iterate_terms(left, source):
                columns.append(column)
                values.append(value)
            starts.append(len(columns))
        matrix = build_csr_matrix(values, columns, starts, len(self.columns))
        limits = np.array([0.0 - row.left.get(CONSTANT, 0.0) for row in rows])
        source_indices = np.array(
            [source_numbers.setdefault(row.source, len(source_numbers)) for row in rows], np.int64
        )
        return Model(
            names=self.names,
            columns=self.columns,
            domains=np.array(self.domains, np.int64),
            matrix=matrix,
            lower=np.where([row.sense == "<=" for row in rows], -np.inf, limits),
            upper=np.where([row.sense == ">=" for row in rows], np.inf, limits),
            sources=list(source_numbers),
            source_indices=source_indices,
            cost=np.zeros(len(self.columns)),
            offset=0.0,
            maximize=False,
            objective=objective,
        )


def _iterate_terms(left: LinearExpression, source: Source) -> Iterator[tuple[int, float]]:
    for column, value in left.items():
        if not abs(value) < MAX_COEFFICIENT:
            raise UnsupportedAnswer(
                f"coefficient {value:g} exceeds the limit of {MAX_COEFFICIENT:g}", source.line, source.text
            )
        if value and column != CONSTANT:
            yield column, value


def satisfies_sense(value: float, sense: Sense) -> bool:
    """Return whether the comparison `value sense 0` is true."""
    is_zero = abs(value) < 1e-9
    return (
        "=" in sense and sense != "!=" if is_zero else sense in (("<", "<=", "!=") if value < 0 else (">", ">=", "!="))
    )


def _compute_max_value(term: LinearExpression, bounds: Bounds) -> float:
    return sum(
        value if column == CONSTANT else value * float(bounds.upper[column] if value > 0 else bounds.lower[column])
        for column, value in term.items()
        if value
    )
