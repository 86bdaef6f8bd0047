"""Parses the MPS format, free or fixed, with the extensions of Gurobi and CPLEX."""

import math
from array import array
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.model_files.general_constraints import GeneralConstraint, IndicatorConstraint
from pytest_optfidelity.frontends.model_files.matrix_form import (
    ColumnAttributes,
    MatrixForm,
    build_sparse_model,
)
from pytest_optfidelity.frontends.model_files.mps_bounds import MpsBounds, split_bound_record
from pytest_optfidelity.frontends.model_files.mps_general_constraints import (
    Records,
    parse_function_section,
    parse_sos_section,
)
from pytest_optfidelity.frontends.model_files.mps_objective_sense import ObjectiveSense, parse_objective_sense
from pytest_optfidelity.frontends.model_files.mps_row_table import RowTable, format_terms
from pytest_optfidelity.frontends.model_files.mps_sections import MpsSection, parse_number, split_sections
from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.sparse_model import Domain, Model, Source, get_row_entries, take_rows

_QUADRATIC_KEYWORDS = ("QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX")


def parse_mps(text: str) -> Model:
    try:
        return build_sparse_model(_parse_either_format(text))
    except UnreadableAnswer as error:
        line_text = text.split("\n", error.line)[error.line - 1].strip() if error.line else ""
        raise type(error)(error.cause, error.line, error.text or line_text) from None


def _parse_either_format(text: str) -> MatrixForm:
    """Parse `text` as free format and, if that fails, as fixed format, whose names may contain spaces."""
    sections = split_sections(text)
    sense = parse_objective_sense(sections, text)
    errors = []
    for is_fixed_format in False, True:
        try:
            return _MpsParser(is_fixed_format).parse_matrix_form(sections, sense)
        except AmbiguousAnswer:
            raise
        except UnreadableAnswer as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.line or 0)


class _MpsParser:
    """Parses MPS sections. `N` rows and indicator rows are stored with the constraint rows until the model is built."""

    def __init__(self, is_fixed_format: bool) -> None:
        self._is_fixed_format = is_fixed_format
        self._rows: dict[str, int] = {}
        self._row_types: list[str] = []
        self._row_lines: list[int] = []
        self._objective_name = ""
        self._columns: dict[str, int] = {}
        self._column_lines: list[int] = []
        self._integer_columns: list[int] = []
        # The row, the column and the line of each coefficient.
        self._entry_rows, self._entry_columns, self._entry_lines = array("q"), array("q"), array("q")
        self._entry_values = array("d")
        self._row_values: dict[str, dict[int, float]] = {"RHS": {}, "RANGES": {}}
        self._vector_names: dict[str, str] = {}
        self._bounds = MpsBounds()
        # The coefficients by (row, column, column), with the smaller column first.
        self._quadratic_terms: dict[tuple[int, int, int], float] = {}
        # The indicator's name and active value, by row.
        self._indicators: dict[int, tuple[str, float]] = {}
        self._general_constraints: list[GeneralConstraint] = []

    def parse_matrix_form(self, sections: Sequence[MpsSection], sense: ObjectiveSense) -> MatrixForm:
        for section in sections:
            self._parse_section(section)
        return self._build_matrix_form(sense)

    def _parse_section(self, section: MpsSection) -> None:
        records = section.iterate_records(self._is_fixed_format)
        match section.keyword:
            case "" | "NAME":
                for line, _ in section.iterate_records(is_fixed_format=False):
                    raise UnreadableAnswer("expected a section heading such as ROWS, in the first column", line)
            case "OBJNAME":
                lines = (" ".join(fields) for _, fields in section.iterate_records(is_fixed_format=False))
                self._objective_name = section.argument or next(lines, "")
            case "ROWS" | "LAZYCONS" | "USERCUTS":
                self._parse_rows(records)
            case "COLUMNS":
                self._parse_columns(records)
            case "RHS" | "RANGES":
                self._parse_row_values(section.keyword, records)
            case "BOUNDS":
                for line, fields in records:
                    bound_type, vector_name, name, value = split_bound_record(fields, self._columns, line)
                    self._check_vector_name("BOUNDS", vector_name, line)
                    self._bounds.add_bound(bound_type, self._register_column(name, line), value, line)
            case "INDICATORS":
                self._parse_indicators(records)
            case "SOS":
                self._general_constraints += parse_sos_section(records, self._columns)
            case "GENCONS":
                self._general_constraints += parse_function_section(records, self._columns)
            case keyword if keyword in _QUADRATIC_KEYWORDS:
                self._parse_quadratic_terms(section, records)

    def _parse_rows(self, records: Records) -> None:
        for line, fields in records:
            row_type = fields[0].upper()
            if row_type == "N" and len(fields) == 6:
                raise UnsupportedAnswer("multi-objective models are not supported", line)
            if len(fields) != 2 or row_type not in ("N", "L", "G", "E"):
                raise UnreadableAnswer("invalid ROWS record: expected the row type N, L, G or E, and a row name", line)
            if self._rows.setdefault(fields[1], len(self._row_types)) != len(self._row_types):
                raise UnreadableAnswer(f"row `{fields[1]}` is declared twice", line)
            self._row_types.append(row_type)
            self._row_lines.append(line)

    def _parse_columns(self, records: Records) -> None:
        name, column, is_integer = "", 0, False
        for line, fields in records:
            if len(fields) not in (3, 5) or fields[1] not in self._rows:
                is_integer, name = _parse_marker(fields, line), ""
                continue
            if fields[0] != name:
                column = self._register_column(name := fields[0], line)
                if is_integer:
                    self._integer_columns.append(column)
            self._add_entry(self._rows[fields[1]], column, parse_number(fields[2], line), line)
            if len(fields) == 5:
                self._add_entry(self._get_row(fields[3], line), column, parse_number(fields[4], line), line)

    def _add_entry(self, row: int, column: int, value: float, line: int) -> None:
        if value:
            self._entry_rows.append(row)
            self._entry_columns.append(column)
            self._entry_values.append(value)
            self._entry_lines.append(line)

    def _parse_row_values(self, keyword: str, records: Records) -> None:
        for line, fields in records:
            if not 2 <= len(fields) <= 5:
                raise UnreadableAnswer(
                    f"invalid {keyword} record: expected a vector name, then one or two pairs of a row name and a "
                    "value",
                    line,
                )
            if len(fields) % 2:
                self._check_vector_name(keyword, fields.pop(0), line)
            for name, text in zip(fields[::2], fields[1::2], strict=True):
                value = parse_number(text, line)
                if self._row_values[keyword].setdefault(self._get_row(name, line), value) != value:
                    raise AmbiguousAnswer(f"conflicting values for row `{name}` in {keyword}", line)

    def _parse_indicators(self, records: Records) -> None:
        for line, fields in records:
            if fields[0].upper() in ("IFF", "FI"):
                raise UnsupportedAnswer(f"the indicator type {fields[0]} is not supported", line)
            if len(fields) != 4 or fields[0].upper() != "IF" or parse_number(fields[3], line) not in (0, 1):
                raise UnreadableAnswer(
                    "invalid INDICATORS record: expected IF, a row name, a column name, and 0 or 1", line
                )
            if (row := self._get_row(fields[1], line)) in self._indicators or self._row_types[row] == "N":
                raise UnreadableAnswer(
                    f"invalid indicator row `{fields[1]}`: expected a constraint row with no other indicator", line
                )
            self._register_column(fields[2], line)
            self._indicators[row] = fields[2], parse_number(fields[3], line)

    def _parse_quadratic_terms(self, section: MpsSection, records: Records) -> None:
        """Parse a symmetric matrix Q from `records`.

        The term is x'Qx in QCMATRIX, and x'Qx / 2 in the other sections.
        """
        keyword = section.keyword
        row = self._get_row(section.argument, section.line) if section.argument else self._find_objective_row()
        if row is None or (keyword == "QCMATRIX" and self._row_types[row] == "N"):
            expected = "the name of a constraint row after" if keyword == "QCMATRIX" else "an N row for"
            raise UnreadableAnswer(f"expected {expected} {keyword}", section.line)
        entries: dict[tuple[int, int], float] = {}
        for line, fields in records:
            if len(fields) not in (3, 5):
                raise UnreadableAnswer(f"invalid {keyword} record: expected two column names and a value", line)
            for name, text in zip(fields[1::2], fields[2::2], strict=True):
                pair = self._register_column(fields[0], line), self._register_column(name, line)
                entries[pair] = entries.get(pair, 0.0) + parse_number(text, line)
        is_triangular = keyword in ("QUADOBJ", "QSECTION")
        for (first, second), value in entries.items():
            if not is_triangular and not math.isclose(value, entries.get((second, first), 0.0)):
                raise UnreadableAnswer(f"expected a symmetric matrix in {keyword}, with both triangles", section.line)
            if keyword == "QSECTION" and first != second and (second, first) in entries:
                raise AmbiguousAnswer(
                    "QSECTION contains both matrix triangles, whose scaling is solver-dependent", section.line
                )
            is_halved = keyword == "QMATRIX" or (is_triangular and first == second)
            key = row, min(first, second), max(first, second)
            self._quadratic_terms[key] = self._quadratic_terms.get(key, 0.0) + (value / 2 if is_halved else value)

    def _get_row(self, name: str, line: int) -> int:
        if name not in self._rows:
            raise UnreadableAnswer(f"row `{name}` is not declared in ROWS", line)
        return self._rows[name]

    def _register_column(self, name: str, line: int) -> int:
        """Return the index of column `name`, adding it if new.

        Pyomo omits columns without linear coefficients from COLUMNS.
        """
        if (column := self._columns.setdefault(name, len(self._columns))) == len(self._column_lines):
            self._column_lines.append(line)
        return column

    def _check_vector_name(self, keyword: str, name: str, line: int) -> None:
        if name and (first_name := self._vector_names.setdefault(keyword, name)) != name:
            raise UnsupportedAnswer(f"multiple {keyword} vectors (`{first_name}`, `{name}`) are not supported", line)

    def _find_objective_row(self) -> int | None:
        if not self._objective_name:
            return self._row_types.index("N") if "N" in self._row_types else None
        if self._objective_name not in self._rows or self._row_types[self._rows[self._objective_name]] != "N":
            raise UnreadableAnswer(f"OBJNAME must be the name of an N row, got `{self._objective_name}`")
        return self._rows[self._objective_name]

    def _build_matrix(self, products: dict[tuple[int, int], int]) -> csr_array:
        """Return the coefficient matrix of all rows, including the `products` columns, with one empty row appended."""
        shape = len(self._rows) + 1, len(self._columns) + len(products)
        for (row, first, second), value in self._quadratic_terms.items():
            if value:
                self._add_entry(row, products[first, second], value, 0)
        rows, columns = np.asarray(self._entry_rows), np.asarray(self._entry_columns)
        matrix = csr_array((np.asarray(self._entry_values), (rows, columns)), shape)
        if matrix.nnz < len(rows):
            first_indices = np.unique(rows * shape[1] + columns, return_index=True)[1]
            line = self._entry_lines[np.setdiff1d(np.arange(len(rows)), first_indices)[0]]
            raise AmbiguousAnswer("duplicate coefficient in COLUMNS; solvers handle duplicates inconsistently", line)
        return matrix

    def _compute_row_bounds(self) -> tuple[Floats, Floats]:
        right_side = np.zeros(len(self._rows))
        right_side[list(self._row_values["RHS"])] = list(self._row_values["RHS"].values())
        types = np.array(self._row_types, str)
        lower, upper = np.where(types == "L", -np.inf, right_side), np.where(types == "G", np.inf, right_side)
        for row, value in self._row_values["RANGES"].items():
            if types[row] == "L" or (types[row] == "E" and value < 0):
                lower[row] = upper[row] - abs(value)
            else:
                upper[row] = lower[row] + abs(value)
        return lower, upper

    def _build_matrix_form(self, sense: ObjectiveSense) -> MatrixForm:
        for constraint in self._general_constraints:
            for name in constraint.list_variables():
                self._register_column(name, constraint.source.line or 0)
        names = list(self._columns)
        pairs = dict.fromkeys(key[1:] for key, value in self._quadratic_terms.items() if value)
        products = {pair: column for column, pair in enumerate(pairs, len(names))}
        names += [f"{names[first]} * {names[second]}" for first, second in products]
        matrix = self._build_matrix(products)
        objective_row = self._find_objective_row()
        is_constraint = np.array(self._row_types, str) != "N"
        for row in np.flatnonzero(~is_constraint & (np.diff(matrix.indptr)[:-1] > 0)).tolist():
            if row != objective_row and not self._objective_name:
                cause = "multiple objectives (N rows) are not supported; select one with OBJNAME"
                raise UnsupportedAnswer(cause, self._row_lines[row])
        is_constraint[list(self._indicators)] = False
        table = RowTable(list(self._rows), self._row_lines, names, matrix, *self._compute_row_bounds())
        attributes = ColumnAttributes.create_default(len(names))
        attributes.domains[self._integer_columns] = Domain.INTEGER
        attributes.domain_lines[: len(self._columns)] = self._column_lines
        self._bounds.fill_attributes(attributes)
        sign = -1.0 if sense.is_negated else 1.0
        cost = sign * matrix[[len(self._rows) if objective_row is None else objective_row]].toarray()[0] + 0.0
        # The right-hand side of the objective row is the negation of its constant.
        offset = 0.0 if objective_row is None else 0.0 - sign * self._row_values["RHS"].get(objective_row, 0.0)
        objective_text = format_terms(names, np.flatnonzero(cost), cost[cost != 0]) + f" {offset:+.12g}" * bool(offset)
        rows = np.flatnonzero(is_constraint)
        form = MatrixForm(
            names=names,
            attributes=attributes,
            matrix=take_rows(matrix, rows),
            row_lower=table.lower[rows],
            row_upper=table.upper[rows],
            get_row_source=lambda row: table.build_source(int(rows[row])),
            get_line_text=None,
            cost=cost,
            offset=offset,
            maximize=sense.maximize,
            objective=Source(
                "objective",
                None if objective_row is None else self._row_lines[objective_row],
                f"{'Maximize' if sense.maximize else 'Minimize'} {objective_text}",
            ),
            products={column: pair for pair, column in products.items()},
            general_constraints=[*self._build_indicators(table), *self._general_constraints],
        )
        for column, line in self._bounds.semicontinuous_lines.items():
            form.make_semicontinuous(column, line)
        return form

    def _build_indicators(self, table: RowTable) -> Iterator[IndicatorConstraint]:
        for row, (indicator, active_value) in self._indicators.items():
            columns, values = get_row_entries(table.matrix, row)
            if (columns >= len(self._columns)).any():
                raise UnsupportedAnswer("quadratic indicator constraints are not supported", self._row_lines[row])
            terms = {table.column_names[column]: value for column, value in zip(columns, values.tolist(), strict=True)}
            source = table.build_source(row, f"{indicator} = {active_value:g} -> ")
            yield IndicatorConstraint(indicator, active_value, terms, table.lower[row], table.upper[row], source)


def _parse_marker(fields: list[str], line: int) -> bool:
    """Return whether the marker record `fields` starts a range of integer columns."""
    keywords = [field.strip("'\"`").upper() for field in fields]
    if keywords[-2:] in (["MARKER", "INTORG"], ["MARKER", "INTEND"]):
        return keywords[-1] == "INTORG"
    if "SOSORG" in keywords:
        raise UnsupportedAnswer("SOS markers in COLUMNS are not supported; use an SOS section", line)
    if len(fields) in (3, 5):
        raise UnreadableAnswer(f"row `{fields[1]}` is not declared in ROWS", line)
    raise UnreadableAnswer(
        "invalid COLUMNS record: expected a column name, then one or two pairs of a row name and a value", line
    )
