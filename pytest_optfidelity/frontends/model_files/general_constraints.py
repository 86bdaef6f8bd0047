"""Indicator, SOS, function and semi-continuous constraints of LP and MPS files, and their linearization."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.ir.linear_expression import (
    CONSTANT,
    INFINITY_THRESHOLD,
    Comparison,
    LinearExpression,
    build_comparisons,
    subtract_terms,
)
from pytest_optfidelity.ir.model_builder import ModelBuilder
from pytest_optfidelity.ir.sparse_model import Domain, Source

FUNCTION_NAMES = ("MAX", "MIN", "ABS", "AND", "OR")


class IndicatorConstraint(NamedTuple):
    """An indicator constraint: `indicator = active_value` implies `lower <= terms <= upper`."""

    indicator: str
    active_value: float
    terms: Mapping[str, float]
    lower: float
    upper: float
    source: Source

    def list_variables(self) -> list[str]:
        return [self.indicator, *self.terms]

    def list_binary_variables(self) -> list[str]:
        return [self.indicator]

    def add_rows(self, builder: ModelBuilder, columns: Mapping[str, int]) -> None:
        condition = Comparison({columns[self.indicator]: 1.0, CONSTANT: -self.active_value}, "=")
        left = {columns[name]: value for name, value in self.terms.items()}
        builder.add_implication([condition], build_comparisons(left, self.lower, self.upper), self.source)


class SosConstraint(NamedTuple):
    """A special ordered set: at most `sos_type` members are nonzero, and they are adjacent in weight order."""

    sos_type: int
    # (weight, variable name)
    members: list[tuple[float, str]]
    source: Source

    def list_variables(self) -> list[str]:
        return [name for _, name in sorted(self.members, key=lambda member: member[0])]

    def list_binary_variables(self) -> list[str]:
        return []

    def add_rows(self, builder: ModelBuilder, columns: Mapping[str, int]) -> None:
        """Add rows to `builder` that select one window of adjacent members, and fix the other members to 0."""
        window_count = len(self.members) - self.sos_type + 1
        if window_count < 2:
            return
        windows = [builder.add_generated_column("sos", self.source, Domain.BINARY) for _ in range(window_count)]
        builder.add_constraint(Comparison(dict.fromkeys(windows, 1.0) | {CONSTANT: -1.0}, "="), self.source)
        for index, name in enumerate(self.list_variables()):
            guard = dict.fromkeys(windows[max(index - self.sos_type + 1, 0) : index + 1], 1.0)
            builder.add_constraint(Comparison({columns[name]: 1.0}, "="), self.source, guard)


class FunctionConstraint(NamedTuple):
    """The constraint `result = function(arguments)`, where `function` is in `FUNCTION_NAMES`."""

    function: str
    result: str
    arguments: Sequence[str | float]
    source: Source

    def list_variables(self) -> list[str]:
        return [self.result, *(argument for argument in self.arguments if isinstance(argument, str))]

    def list_binary_variables(self) -> list[str]:
        return self.list_variables() if self.function in ("AND", "OR") else []

    def add_rows(self, builder: ModelBuilder, columns: Mapping[str, int]) -> None:
        terms: list[LinearExpression] = [
            {columns[argument]: 1.0} if isinstance(argument, str) else {CONSTANT: argument}
            for argument in self.arguments
            if isinstance(argument, str) or abs(argument) < INFINITY_THRESHOLD
        ]
        if not terms or (self.function == "ABS" and len(terms) > 1):
            cause = f"invalid argument count {len(terms)} for {self.function}"
            raise UnreadableAnswer(cause, self.source.line, self.source.text)
        if self.function == "ABS":
            value = builder.add_absolute_value(terms[0], self.source)
        else:
            value = (builder.add_maximum if self.function in ("MAX", "OR") else builder.add_minimum)(terms, self.source)
        builder.add_constraint(Comparison(subtract_terms({columns[self.result]: 1.0}, value), "="), self.source)


class SemicontinuousConstraint(NamedTuple):
    """A semi-continuous constraint: `variable` is 0, or between `lower` and `upper`."""

    variable: str
    lower: float
    upper: float
    source: Source

    def list_variables(self) -> list[str]:
        return [self.variable]

    def list_binary_variables(self) -> list[str]:
        return []

    def add_rows(self, builder: ModelBuilder, columns: Mapping[str, int]) -> None:
        left = {columns[self.variable]: 1.0}
        builder.add_disjunction([[Comparison(left, "=")], build_comparisons(left, self.lower, self.upper)], self.source)


type GeneralConstraint = IndicatorConstraint | SosConstraint | FunctionConstraint | SemicontinuousConstraint
