"""Collects the `BOUNDS` records of an MPS file, and applies the format's default bounds."""

import math
from collections.abc import Mapping

import numpy as np

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.model_files.matrix_form import ColumnAttributes
from pytest_optfidelity.frontends.model_files.mps_sections import parse_number
from pytest_optfidelity.ir.sparse_model import Domain

_LOWER_TYPES = frozenset(("LO", "LI", "FX", "MI", "FR"))
_UPPER_TYPES = frozenset(("UP", "UI", "FX", "PL", "FR", "SC", "SI"))
_TYPES_WITHOUT_VALUE = frozenset(("MI", "PL", "FR", "BV"))
_DOMAINS = {"BV": Domain.BINARY, "LI": Domain.INTEGER, "UI": Domain.INTEGER, "SI": Domain.INTEGER}


def split_bound_record(fields: list[str], columns: Mapping[str, int], line: int) -> tuple[str, str, str, float]:
    """Return the bound type, vector name, column name and value in `fields`.

    A missing vector name is an empty string.
    """
    bound_type = fields[0].upper()
    if bound_type in _TYPES_WITHOUT_VALUE and 2 <= len(fields) <= 4:
        has_vector = len(fields) == 4 or (len(fields) == 3 and (fields[2] in columns or fields[1] not in columns))
        return bound_type, fields[1] if has_vector else "", fields[1 + has_vector], math.inf
    if bound_type not in _LOWER_TYPES and bound_type not in _UPPER_TYPES:
        raise UnreadableAnswer(
            f"invalid bound type `{fields[0]}`; expected LO, UP, FX, FR, MI, PL, BV, LI, UI, SC or SI", line
        )
    if len(fields) not in (3, 4):
        raise UnreadableAnswer(
            "invalid BOUNDS record: expected a bound type, a vector name, a column name and a value", line
        )
    return bound_type, fields[1] if len(fields) == 4 else "", fields[-2], parse_number(fields[-1], line)


class MpsBounds:
    """The parsed `BOUNDS` records. Each dictionary maps a column index to a value and its line number."""

    def __init__(self) -> None:
        self._lower: dict[int, tuple[float, int]] = {}
        self._upper: dict[int, tuple[float, int]] = {}
        self._domains: dict[int, tuple[Domain, int]] = {}
        self.semicontinuous_lines: dict[int, int] = {}

    def add_bound(self, bound_type: str, column: int, value: float, line: int) -> None:
        if bound_type in _LOWER_TYPES:
            _set_bound(self._lower, column, -value if bound_type in _TYPES_WITHOUT_VALUE else value, line)
        if bound_type in _UPPER_TYPES:
            _set_bound(self._upper, column, value, line)
        if bound_type in _DOMAINS:
            self._domains[column] = max(self._domains.get(column, (Domain.CONTINUOUS, 0)), (_DOMAINS[bound_type], line))
        if bound_type in ("SC", "SI"):
            if value == 0:
                raise AmbiguousAnswer(
                    f"the {bound_type} bound 0 is ambiguous: solvers interpret it as either 0 or infinity", line
                )
            self.semicontinuous_lines[column] = line

    def fill_attributes(self, attributes: ColumnAttributes) -> None:
        """Write the bounds and domains to `attributes`, whose domains are initialized from the integer markers."""
        for entries, values, lines in (
            (self._lower, attributes.lower, attributes.lower_lines),
            (self._upper, attributes.upper, attributes.upper_lines),
            (self._domains, attributes.domains, attributes.domain_lines),
        ):
            if entries:
                values[list(entries)], lines[list(entries)] = zip(*entries.values(), strict=True)
        has_lower, has_upper = attributes.lower_lines > 0, attributes.upper_lines > 0
        # Gurobi and CPLEX both drop the default lower bound of 0 under a negative upper bound.
        attributes.lower[~has_lower & (attributes.upper < 0)] = -np.inf
        # An integer column with no bound record is binary.
        is_binary = (~has_lower & ~has_upper) | ((attributes.lower == 0) & (attributes.upper == 1))
        attributes.domains[is_binary & (attributes.domains == Domain.INTEGER)] = Domain.BINARY


def _set_bound(bounds: dict[int, tuple[float, int]], column: int, value: float, line: int) -> None:
    previous_value, previous_line = bounds.setdefault(column, (value, line))
    if previous_value != value:
        raise AmbiguousAnswer(
            f"conflicting bounds: {value:g}, and {previous_value:g} on line {previous_line}; precedence is "
            "solver-dependent",
            line,
        )
