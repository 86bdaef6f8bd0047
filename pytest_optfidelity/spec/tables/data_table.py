"""A data table: its header and data rows, excluding title rows, footnotes and empty columns."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from pathlib import Path

from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.spec.labels import normalize_label
from pytest_optfidelity.spec.yaml_loader import MAX_VALUE_COUNT
from pytest_optfidelity.util.csv_reader import CsvRow, DecimalMark, find_decimal_marks, parse_csv, parse_number

WORKBOOK_SUFFIX = ".xlsx"
TABLE_SUFFIXES = (".csv", ".tsv", WORKBOOK_SUFFIX)
# The headings that pandas gives to the index column that it writes.
_INDEX_HEADING = re.compile(r"|index|unnamed: 0", re.IGNORECASE)


@dataclass(frozen=True)
class DataTable:
    path: Path
    header: CsvRow
    rows: list[CsvRow]
    delimiter: str = ","

    def make_error(self, cause: str, row: CsvRow | None = None) -> SpecError:
        """Return a `SpecError` with `cause` at the line of `row`, which defaults to the header."""
        return SpecError(self.path, (row or self.header).line, cause)

    @property
    def columns(self) -> range:
        return range(len(self.header.cells))

    def find_column(self, heading: str, columns: Iterable[int] | None = None) -> int | None:
        """Return the unique column in `columns` with `heading`, ignoring case and treating underscores as spaces."""
        columns = self.columns if columns is None else columns
        matches = [column for column in columns if is_same_name(self.header.cells[column], heading)]
        if len(matches) > 1:
            raise self.make_error(f"duplicate column heading `{heading}`")
        return matches[0] if matches else None

    def require_column(self, heading: str) -> int:
        if (column := self.find_column(heading)) is None:
            raise self.make_error(f"column `{heading}` not found; {self.format_headings()}")
        return column

    def format_headings(self) -> str:
        return f"the headings are {', '.join(f'`{cell}`' for cell in self.header.cells[:20])}"

    def is_text_column(self, column: int) -> bool:
        return any(row.cells[column].strip("-–—") and not is_number(row.cells[column]) for row in self.rows)

    @property
    def has_row_index(self) -> bool:
        """Return whether the first column is an integer row index, as written by pandas."""
        cells = {row.cells[0] for row in self.rows if row.cells[0].isdecimal()}
        return (
            len(self.columns) > 1
            and bool(_INDEX_HEADING.fullmatch(self.header.cells[0]))
            and len(cells) == len(self.rows)
        )

    def drop_first_column(self) -> DataTable:
        header, *rows = (CsvRow(row.line, row.cells[1:]) for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)

    def parse_cell(self, row: CsvRow, column: int, decimal_mark: DecimalMark | None) -> float:
        """Parse the number at `row` and `column`.

        Without `decimal_mark`, the table's other numbers disambiguate `1,234`.
        """
        cell = row.cells[column]
        if cell.isdecimal() and len(cell) < 300:
            return float(cell)
        marks = [mark for mark in find_decimal_marks(cell) if decimal_mark in (None, mark)]
        if not marks:
            raise self.make_error(f"expected a number in column `{self.header.cells[column]}`, got `{cell}`", row)
        if len({parse_number(cell, mark) for mark in marks}) > 1:
            marks = [*self._decimal_marks] or (["."] if "." in cell and self.delimiter != ";" else marks)
            if len(marks) > 1:
                values = f"{parse_number(cell, '.'):g} or {parse_number(cell, ','):g}"
                raise self.make_error(
                    f'the number `{cell}` is ambiguous ({values}); set `decimal: "."` or `decimal: ","`', row
                )
        if not math.isfinite(value := parse_number(cell, marks[0])):
            raise self.make_error(f"`{cell}` is too large for a float", row)
        return value

    @cached_property
    def _decimal_marks(self) -> set[DecimalMark]:
        return {marks[0] for row in self.rows for cell in row.cells if len(marks := find_decimal_marks(cell)) == 1}


def parse_csv_table(path: Path, text: str) -> DataTable:
    def has_several_columns(rows: list[CsvRow]) -> bool:
        return len(rows[-1].cells) > 1 and any(len(row.cells) > 1 for row in rows[:-1])

    delimiter, rows = parse_csv(path, text, has_several_columns)
    return _build_table(path, [row for row in rows if not row.cells[0].startswith("```")], delimiter)


def parse_workbook_table(path: Path, content: bytes, sheet_name: str | None, entry_name: str) -> DataTable:
    """Return the sheet `sheet_name`. The default is the only non-empty sheet, or else the sheet named `entry_name`."""
    import openpyxl

    sheets: dict[str, list[CsvRow]] = {}
    cell_count = 0
    try:
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            # The dimensions that the file declares may be wrong, or span the entire grid.
            sheet.reset_dimensions()
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if (cell_count := cell_count + len(values)) > MAX_VALUE_COUNT:
                    raise ValueError(f"the sheet exceeds the limit of {MAX_VALUE_COUNT:,} cells")
                if any(cells := [_format_cell(value) for value in values]):
                    sheets.setdefault(sheet.title, []).append(CsvRow(line, cells))
    # openpyxl propagates the exceptions of zipfile and of its XML parser.
    except Exception as error:
        raise SpecError(path, None, f"cannot read the Excel workbook: {error}") from None
    is_implicit = len(sheets) == 1 and sheet_name is None
    if not (matches := [title for title in sheets if is_implicit or is_same_name(title, sheet_name or entry_name)]):
        titles = ", ".join(f"`{title}`" for title in sheets) or "none"
        raise SpecError(
            path, None, f"sheet `{sheet_name or entry_name}` is missing or empty; set `sheet` to one of: {titles}"
        )
    return _build_table(path if len(sheets) == 1 else Path(f"{path}[{matches[0]}]"), sheets[matches[0]], ",")


def _format_cell(value: object) -> str:
    if isinstance(value, float) and not value.is_integer():
        # Three decimals could also be a group of thousands.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value))
    return "" if value is None else str(int(value) if isinstance(value, float | bool) else value).strip()


def _build_table(path: Path, all_rows: list[CsvRow], delimiter: str) -> DataTable:
    # A title has fewer than 3 cells, and ends before the last data column, unlike a header with an empty corner cell.
    min_cell_count = min(max(map(_count_filled_cells, all_rows), default=0), 3)
    last_column = max(map(_find_last_filled_column, all_rows[-20:]), default=0)

    def is_title(row: CsvRow) -> bool:
        return _count_filled_cells(row) < min_cell_count and _find_last_filled_column(row) < last_column

    rows = list(dropwhile(is_title, all_rows))
    if 0 < len(rows) < len(all_rows) and _lacks_corner_cell(last_title := all_rows[-len(rows) - 1], rows[0]):
        hint = "start a header row with an empty corner cell, or put a title in quotes"
        raise SpecError(path, last_title.line, f"the row has one cell fewer than the following rows: {hint}")
    while min_cell_count > 1 and len(rows) > 2 and _is_footnote(rows[-1], rows[-2]):
        rows.pop()
    if len(rows) < 2:
        raise SpecError(path, None, f"expected a header row and at least one data row, got {len(rows)} rows")
    columns = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    header, *rows = (CsvRow(row.line, _select_cells(row.cells, columns)) for row in rows)
    last_column = _find_last_filled_column(header)
    for row in (row for row in rows if _find_last_filled_column(row) > last_column):
        cause = "the row has more cells than the header; put quotes around a value that contains a separator"
        raise SpecError(path, row.line, cause)
    return DataTable(path, header, rows, delimiter)


def is_number(cell: str) -> bool:
    return cell.isdecimal() or bool(find_decimal_marks(cell))


def is_same_name(first: str, second: str) -> bool:
    return normalize_label(first.replace("_", " ")) == normalize_label(second.replace("_", " "))


def _select_cells(cells: Sequence[str], columns: Iterable[int]) -> list[str]:
    return [cells[column] if column < len(cells) else "" for column in columns]


def _count_filled_cells(row: CsvRow) -> int:
    return sum(map(bool, row.cells))


def _find_last_filled_column(row: CsvRow) -> int:
    return max(column for column, cell in enumerate(row.cells) if cell)


def _lacks_corner_cell(row: CsvRow, next_row: CsvRow) -> bool:
    """Return whether `row` is an R-style matrix header, with one cell fewer than `next_row`."""
    has_one_cell_fewer = 1 < _count_filled_cells(row) == len(row.cells) == len(next_row.cells) - 1
    return has_one_cell_fewer and all(map(is_number, next_row.cells[1:]))


def _is_footnote(row: CsvRow, previous_row: CsvRow) -> bool:
    """Return whether `row` is a single text cell, separated from `previous_row` by an empty line."""
    return _count_filled_cells(row) == 1 and " " in row.cells[0] and row.line > previous_row.line + 1
