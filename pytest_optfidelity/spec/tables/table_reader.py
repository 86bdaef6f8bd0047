"""Extracts a sparse set's members or a parameter's values from a long-form or matrix table."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pytest_optfidelity.config.terms import Listed, Strict
from pytest_optfidelity.spec.labels import LabelIndex
from pytest_optfidelity.spec.tables.data_table import TABLE_SUFFIXES, DataTable, is_number, is_same_name
from pytest_optfidelity.spec.tables.label_columns import DeclaredNames, count_matching_rows, find_label_columns
from pytest_optfidelity.util.csv_reader import CsvRow, DecimalMark

Positions = tuple[int, ...]
# A row, the position of its value in each dense set, and the column of that value.
_Location = tuple[CsvRow, Positions, int]
# Spreadsheets mark an entry that does not apply with a dash.
_BLANKS = ("", "-", "–", "—")
_ZERO = re.compile(r"0(?:[.,]0*)?")


class TableOptions(Strict):
    table: str
    sheet: str | None = None
    # For a parameter the heading of its values; for a set, those of its labels.
    column: Annotated[list[str], Listed] = []  # noqa: RUF012
    # The headings of a parameter's labels, in the order of its sets.
    labels: Annotated[list[str], Listed] = []  # noqa: RUF012
    # A set's members are the headings of a matrix.
    header: bool = False
    # The heading of a column in which 1 marks the members of a sparse set.
    where: str | None = None
    default: float | None = None
    decimal: DecimalMark | None = None


def is_table_reference(value: Any) -> bool:
    name = value.get("table") if isinstance(value, dict) else value
    return isinstance(name, str) and name.lower().endswith(TABLE_SUFFIXES)


class TableReader:
    """Reads the set or parameter `name`, which is indexed by `sets`, from `table`."""

    def __init__(
        self, table: DataTable, name: str, sets: Sequence[LabelIndex], options: TableOptions, names: DeclaredNames
    ) -> None:
        self.name, self.sets, self.options, self.declared_names = name, sets, options, names
        # A row index is dropped if the labels are in a text column.
        text_columns = filter(table.is_text_column, table.columns) if table.has_row_index else ()
        has_labels = any(
            not sets or any(count_matching_rows(table, labels, column) for labels in sets) for column in text_columns
        )
        is_selected = any(is_same_name(table.header.cells[0], heading) for heading in options.column + options.labels)
        self.table = table.drop_first_column() if has_labels and not is_selected else table

    def extract_sparse_members(self) -> Iterator[Positions]:
        table, options = self.table, self.options
        if not (headings := options.labels or options.column) and self._is_matrix():
            yield from self._extract_matrix_members()
            return
        columns = self._find_label_columns(headings)
        flag_column = table.require_column(options.where) if options.where else None
        other_columns = set(table.columns).difference(columns, self.declared_names.find_parameter_columns(table))
        for column in () if headings or options.where else sorted(other_columns):
            if {row.cells[column] for row in table.rows} == {"0", "1"}:
                heading = table.header.cells[column]
                hint = f"set `where: {heading}` to select the rows with 1, or `labels` to select all rows"
                raise table.make_error(f"the 0/1 column `{heading}` may be a membership flag; {hint}")
        rows = (row for row in table.rows if flag_column is None or table.parse_cell(row, flag_column, options.decimal))
        yield from (self._look_up_positions(row, self.sets, columns) for row in rows)

    def extract_values(self) -> Iterator[tuple[CsvRow, Positions, float]]:
        table, options = self.table, self.options
        locations: list[_Location]
        if not self.sets:
            rows = [row for row in table.rows if is_same_name(row.cells[0], self.name)]
            if len(rows) != 1:
                raise table.make_error(f"expected one row that starts with `{self.name}`, got {len(rows)}")
            locations = [(rows[0], (), self._find_value_column([0]))]
        elif not (options.column or options.labels) and self._is_matrix():
            locations = list(self._iterate_matrix_cells())
        else:
            columns = self._find_label_columns(options.labels)
            column = self._find_value_column(columns)
            is_named_column = options.column or column == table.find_column(self.name)
            if not is_named_column and column in self.declared_names.find_parameter_columns(table):
                raise table.make_error(
                    f"column `{self.name}` not found, and the only value column belongs to another parameter"
                )
            locations = [(row, self._look_up_positions(row, self.sets, columns), column) for row in table.rows]
        for row, positions, column in locations:
            if row.cells[column] not in _BLANKS:
                yield row, positions, table.parse_cell(row, column, options.decimal)

    def require_label(self, row: CsvRow, column: int) -> str:
        if not row.cells[column]:
            raise self.table.make_error(f"expected a label in column {column + 1}, got an empty cell", row)
        return row.cells[column]

    def _extract_matrix_members(self) -> Iterator[Positions]:
        """Yield the positions of the non-blank cells. A 0 is a non-member in a 0/1 matrix or on the diagonal."""
        is_square = len({labels.name for labels in self.sets}) == 1
        cells = [(row, positions, row.cells[column]) for row, positions, column in self._iterate_matrix_cells()]
        diagonal = {positions for _, positions, _ in cells if is_square and len(set(positions)) == 1}
        is_binary = all(_ZERO.fullmatch(cell) or cell in ("1", *_BLANKS) for _, _, cell in cells)
        has_blanks = any(cell in _BLANKS and positions not in diagonal for _, positions, cell in cells)
        for row, positions, cell in cells:
            is_zero = _ZERO.fullmatch(cell)
            if cell in _BLANKS or (is_zero and (is_binary or positions in diagonal)):
                continue
            if is_zero and not has_blanks:
                hint = "leave the cells of non-members empty, or list the members"
                raise self.table.make_error(
                    f"the value 0 is ambiguous in the membership matrix of `{self.name}`; {hint}", row
                )
            yield positions

    def _find_label_columns(self, headings: Sequence[str]) -> Sequence[int]:
        columns = find_label_columns(self.table, self.sets, headings, self.declared_names)
        if not headings:
            self._require_header(self.sets, columns)
        return columns

    def _require_header(self, sets: Sequence[LabelIndex], columns: Sequence[int]) -> None:
        """Raise `SpecError` for a missing header: the first row's cells in `columns` are members of `sets`."""
        cells = [self.table.header.cells[column] for column in columns]
        pairs = zip(sets, cells, strict=True)
        if all(
            labels.find_position(cell) is not None and not is_same_name(cell, labels.name)
            for labels, cell in pairs
            if cell
        ) and all(cells):
            raise self.table.make_error(f"expected a header row, got the member `{cells[0]}`")

    def _find_value_column(self, label_columns: Sequence[int]) -> int:
        table, headings = self.table, self.options.column
        if len(headings) > 1:
            raise table.make_error(f"`column` must be one heading for `{self.name}`, got {len(headings)}")
        other_columns = [column for column in table.columns if column not in label_columns]
        column = table.require_column(headings[0]) if headings else table.find_column(self.name, other_columns)
        if column is None and table.has_row_index and len(other_columns) == 2 and 0 in other_columns:
            other_columns.remove(0)
        if column is None and len(other_columns) != 1:
            hint = "select one with `column`, or put a matrix in a separate file"
            raise table.make_error(f"column `{self.name}` not found; {hint}; {table.format_headings()}")
        column = other_columns[0] if column is None else column
        if is_number(cell := table.header.cells[column]) and not headings:
            raise table.make_error(f"expected a header row, got the number `{cell}`")
        return column

    def _find_column_set(self) -> tuple[int, int]:
        """Return the index of the set that matches the most headings (the last on a tie), and the match count."""
        headings = self.table.header.cells[len(self.sets) - 1 :]
        counts = [sum(labels.find_position(heading) is not None for heading in headings) for labels in self.sets]
        # The corner cell may name the set of the rows.
        if [is_same_name(self.table.header.cells[0], labels.name) for labels in self.sets] == [False, True]:
            return 0, counts[0]
        best_index = max(reversed(range(len(self.sets))), key=counts.__getitem__)
        return best_index, counts[best_index]

    def _is_matrix(self) -> bool:
        return len(self.sets) > 1 and 2 * self._find_column_set()[1] > len(self.table.columns[len(self.sets) - 1 :])

    def _iterate_matrix_cells(self) -> Iterator[_Location]:
        table, row_sets, axis = self.table, list(self.sets), self._find_column_set()[0]
        column_set, label_columns = row_sets.pop(axis), table.columns[: len(row_sets)]
        if is_number(corner := table.header.cells[0]):
            raise table.make_error(f"expected a header row, got the number `{corner}`")
        self._require_header(row_sets, label_columns)
        value_columns = table.columns[len(row_sets) :]
        header_positions = self._look_up_positions(table.header, [column_set] * len(value_columns), value_columns)
        for row in table.rows:
            positions = self._look_up_positions(row, row_sets, label_columns)
            for column, position in zip(value_columns, header_positions, strict=True):
                yield row, (*positions[:axis], position, *positions[axis:]), column

    def _look_up_positions(self, row: CsvRow, sets: Sequence[LabelIndex], columns: Sequence[int]) -> Positions:
        positions = []
        for labels, column in zip(sets, columns, strict=True):
            if (position := labels.find_position(self.require_label(row, column))) is None:
                raise self.table.make_error(labels.format_unknown_label(row.cells[column]), row)
            positions.append(position)
        return tuple(positions)
