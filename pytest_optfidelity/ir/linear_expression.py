"""Linear expressions as dictionaries from column index to coefficient, with the constant under `CONSTANT`."""

from typing import Literal, NamedTuple

CONSTANT = -1
# Solvers and model files treat a bound of at least this magnitude as infinite.
INFINITY_THRESHOLD = 1e20
LinearExpression = dict[int, float]
Sense = Literal["<=", ">=", "=", "<", ">", "!="]


class Comparison(NamedTuple):
    """The comparison `left sense 0`, where `left` is a linear expression."""

    left: LinearExpression
    sense: Sense


def add_terms(total: LinearExpression, term: LinearExpression, factor: float = 1.0) -> LinearExpression:
    for column, value in term.items():
        before = total.get(column, 0.0)
        after = before + factor * value
        # Cancellation, as in 0.1 + 0.2 - 0.3, must give exactly zero.
        total[column] = after if abs(after) > 1e-14 * abs(before) else 0.0
    return total


def subtract_terms(left: LinearExpression, right: LinearExpression) -> LinearExpression:
    return add_terms(dict(left), right, -1.0)


def build_comparisons(left: LinearExpression, lower: float, upper: float) -> list[Comparison]:
    """Return `lower <= left <= upper` as one equality, or as one inequality for each finite side."""
    sides: dict[Sense, float] = {"=": lower} if lower == upper else {">=": lower, "<=": upper}
    is_finite = {"=": True, ">=": lower > -INFINITY_THRESHOLD, "<=": upper < INFINITY_THRESHOLD}
    return [Comparison(subtract_terms(left, {CONSTANT: sides[sense]}), sense) for sense in sides if is_finite[sense]]


def scale_terms(term: LinearExpression, factor: float) -> LinearExpression:
    return {column: factor * value for column, value in term.items()}


def is_constant(term: LinearExpression) -> bool:
    return not term or (len(term) == 1 and CONSTANT in term)
