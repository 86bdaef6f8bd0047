"""Replaces product columns with quadratic terms, so that a solver can detect a convex objective or constraint."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.ir.sparse_model import take_rows
from pytest_optfidelity.solvers.program import Program

# The coefficient of each product, by the sorted pair of its factors.
type QuadraticTerms = dict[tuple[int, int], float]


class QuadraticRow(NamedTuple):
    linear_terms: dict[int, float]
    quadratic_terms: QuadraticTerms
    lower: float
    upper: float


def inline_products(program: Program) -> tuple[Program, QuadraticTerms, list[QuadraticRow]]:
    """Return the linear part of `program`, the quadratic terms of its objective, and its quadratic rows.

    A product column that has a bound, or is a factor of another product, is kept with a defining equality.
    """
    if not program.products:
        return program, {}, []
    all_factors = {factor for _, *factors in program.products for factor in factors}
    is_free = np.isinf(program.column_lower) & np.isinf(program.column_upper)
    factors = {column: (min(pair), max(pair)) for column, *pair in program.products}
    inlined = {column: pair for column, pair in factors.items() if is_free[column] and column not in all_factors}
    is_inlined = np.isin(np.arange(len(program.cost)), list(inlined))
    is_quadratic = abs(program.matrix) @ is_inlined > 0

    def collect_quadratic_terms(terms: dict[int, float]) -> QuadraticTerms:
        totals: QuadraticTerms = {}
        for column in sorted(terms.keys() & inlined.keys(), key=inlined.__getitem__):
            totals[inlined[column]] = totals.get(inlined[column], 0.0) + terms.pop(column)
        return totals

    rows = [QuadraticRow({column: -1.0}, {factors[column]: 1.0}, 0.0, 0.0) for column in factors.keys() - inlined]
    for row in np.flatnonzero(is_quadratic).tolist():
        span = slice(program.matrix.indptr[row], program.matrix.indptr[row + 1])
        terms = dict(
            sorted(zip(program.matrix.indices[span].tolist(), program.matrix.data[span].tolist(), strict=True))
        )
        rows.append(QuadraticRow(terms, collect_quadratic_terms(terms), program.row_lower[row], program.row_upper[row]))
    linear_part = replace(
        program.tighten_bounds(is_inlined, 0, 0),
        matrix=take_rows(program.matrix, ~is_quadratic),
        row_lower=program.row_lower[~is_quadratic],
        row_upper=program.row_upper[~is_quadratic],
        cost=program.cost * ~is_inlined,
    )
    costs = {column: float(program.cost[column]) for column in inlined if program.cost[column]}
    return linear_part, collect_quadratic_terms(costs), rows


def diagonalize_terms(terms: QuadraticTerms, first_column: int) -> tuple[QuadraticTerms, list[dict[int, float]]]:
    """Rewrite semidefinite `terms` as a sum of squares of new columns, numbered from `first_column`.

    Return the new terms, and the linear definition of each new column. Other terms are returned unchanged.
    """
    columns = sorted({column for pair in terms for column in pair})
    if all(first == second for first, second in terms):
        return terms, []
    positions, matrix = {column: index for index, column in enumerate(columns)}, np.zeros((len(columns), len(columns)))
    for (first, second), value in terms.items():
        matrix[positions[first], positions[second]] = value
    eigenvalues, eigenvectors = np.linalg.eigh((matrix + matrix.T) / 2)
    kept = np.flatnonzero(np.abs(eigenvalues) > 1e-12 * np.abs(eigenvalues).max())
    if np.ptp(np.sign(eigenvalues[kept])):
        return terms, []
    squares = {(column, column): value for column, value in enumerate(eigenvalues[kept].tolist(), first_column)}
    return squares, [dict(zip(columns, vector.tolist(), strict=True)) for vector in eigenvectors.T[kept]]
