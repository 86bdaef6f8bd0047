"""Extracts a dense set's members from a table, distinguishing them from header, index and total cells."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from pytest_optfidelity.ir.word_similarity import extract_concepts
from pytest_optfidelity.spec.labels import normalize_label
from pytest_optfidelity.spec.tables.data_table import DataTable, is_number, is_same_name
from pytest_optfidelity.spec.tables.table_reader import TableReader
from pytest_optfidelity.util.csv_reader import CsvRow, find_decimal_marks, parse_number
from pytest_optfidelity.util.text import is_total_label

_MAX_TITLE_ROW_COUNT = 5
_GENERIC_HEADING = re.compile(r"(?:.*[ _])?(?:|name|id|label|code|key|item|member|element|index|value|no\.?)s?", re.I)
# In any row these labels are totals. `is_total_label` also matches `Total Foods`, so it applies to the last rows only.
_EXACT_TOTAL = re.compile(r"(?:(?:grand )?totals?|sub-?totals?\b.*|sum|σ|∑|insgesamt|totale|somme|合计|总计)\W*", re.I)


def extract_dense_members(reader: TableReader) -> list[str]:
    """Return the distinct labels of the set `reader.name`, in order of first occurrence."""
    if len(reader.table.columns) == 1:
        reader.table = _drop_title_rows(reader)
    table, options = reader.table, reader.options
    if options.header:
        locations = [(table.header, column) for column in table.columns[1:]]
    else:
        columns = [table.require_column(heading) for heading in options.column] or [_find_member_column(reader)]
        has_header = options.column or _has_header(reader, columns[0])
        locations = [(row, column) for row in ([] if has_header else [table.header]) + table.rows for column in columns]
    labels: dict[str, str] = {}
    total_row = None if options.header else _find_sum_row(table, [column for _, column in locations[-1:]])
    for row, column in locations:
        label = " ".join(reader.require_label(row, column).split())
        is_last = row.line >= table.rows[-2:][0].line or (row, column) == locations[-1]
        if _EXACT_TOTAL.fullmatch(label) or row is total_row or (is_last and (is_total_label(label) or label == "All")):
            raise table.make_error(
                f"the row `{label}` may be a total; remove the row, or list the members of `{reader.name}`", row
            )
        labels.setdefault(normalize_label(label), label)
    return list(labels.values())


def _drop_title_rows(reader: TableReader) -> DataTable:
    """Return the single-column table of `reader` without the rows above a heading that equals the set's name."""
    table = reader.table
    for index, row in enumerate(table.rows[: min(_MAX_TITLE_ROW_COUNT, len(table.rows) - 1)]):
        is_heading = is_same_name(row.cells[0], reader.name) or (
            row.cells[0].isalpha() and _describes_set(reader, row.cells[0])
        )
        # A title has several words, or is separated from the heading by an empty line.
        if is_heading and (not table.header.cells[0].isalnum() or row.line > table.header.line + index + 1):
            return replace(table, header=row, rows=table.rows[index + 1 :])
    return table


def _find_member_column(reader: TableReader) -> int:
    """Return the column whose heading is `reader.name`, or else the first column that contains labels."""
    table = reader.table
    if (column := table.find_column(reader.name)) is not None:
        return column
    integer_columns = [column for column in table.columns if all(row.cells[column].isdecimal() for row in table.rows)]
    first_heading = table.header.cells[0]
    if 0 in integer_columns and not (
        _GENERIC_HEADING.fullmatch(first_heading) or _describes_set(reader, first_heading)
    ):
        # The integers are values if a later heading describes the set.
        for column in filter(table.is_text_column, table.columns):
            if _describes_set(reader, table.header.cells[column]):
                return column
    # Next to a row index, an integer column that matches no parameter may contain the labels.
    candidates = set(integer_columns) - reader.declared_names.find_parameter_columns(table) - {0}
    candidates = {column for column in candidates if table.has_row_index and not is_number(table.header.cells[column])}
    for column in sorted(candidates):
        if _describes_set(reader, table.header.cells[column]):
            return column
    for column in table.columns:
        if table.is_text_column(column) or (
            column == 0 and 0 in integer_columns and not (candidates and _is_zero_based(table))
        ):
            return column
    raise table.make_error(
        f"the member column of `{reader.name}` is ambiguous; set `column`; {table.format_headings()}"
    )


def _is_zero_based(table: DataTable) -> bool:
    return any(row.cells[0] == "0" for row in table.rows)


def _describes_set(reader: TableReader, heading: str) -> bool:
    return bool(
        extract_concepts(heading) & extract_concepts(f"{reader.name} {reader.declared_names.sets[reader.name]}")
    )


def _has_header(reader: TableReader, column: int) -> bool:
    """Return whether the first cell of `column` is a heading rather than data.

    Raise `SpecError` if that is ambiguous.
    """
    table = reader.table
    heading, labels = table.header.cells[column], [row.cells[column] for row in table.rows]
    if is_same_name(heading, reader.name) or _GENERIC_HEADING.fullmatch(heading):
        return True
    # `P1` above `P2` and `P3` has the same pattern, so it is a member.
    is_in_series = re.search(r"\d", heading) and len({re.sub(r"\d+", "0", label) for label in (heading, *labels)}) == 1
    # `plant` above `Ash` and `Elm`, or above numbers, has a different pattern, so it is a heading.
    is_other_kind = all(is_number(label) != is_number(heading) for label in labels)
    is_other_kind |= heading.islower() and all(label[:1].isupper() for label in labels)
    is_described = _describes_set(reader, heading) and not all(_describes_set(reader, label) for label in labels)
    value_headings = [
        table.header.cells[other] for other in table.columns if other != column and not table.is_text_column(other)
    ]
    if is_in_series or heading in labels:
        return False
    if is_other_kind or is_described or not all(map(is_number, value_headings)) or _is_integer_sequence(value_headings):
        return True
    if len(table.columns) > 1 and not value_headings and reader.declared_names.find_parameter_columns(table):
        return True
    hint = f"add the heading `{reader.name}` as the first row, or set `column: {heading}` if that is the heading"
    raise table.make_error(f"the header row may be missing: `{heading}` could be a member of `{reader.name}`; {hint}")


def _is_integer_sequence(cells: Sequence[str]) -> bool:
    """Return whether `cells` are two or more consecutive integers, such as period headings of a matrix."""
    is_integer = len(cells) > 1 and all(cell.isdecimal() and len(cell) < 19 for cell in cells)
    return is_integer and all(int(cell) == int(cells[0]) + offset for offset, cell in enumerate(cells))


def _find_sum_row(table: DataTable, label_columns: Sequence[int]) -> CsvRow | None:
    """Return the last row of `table` if each of its numbers equals its column's sum and a coincidence is unlikely."""
    *rows, last_row = table.rows
    columns = [column for column in table.columns if column not in label_columns and is_number(last_row.cells[column])]
    term_count = 0
    for column in columns:
        cells = [row.cells[column] for row in table.rows]
        *values, total = (parse_number(cell, marks[0]) if (marks := find_decimal_marks(cell)) else 0 for cell in cells)
        if not math.isclose(sum(values), total, rel_tol=1e-6):
            return None
        term_count += max(sum(map(bool, values)) - 1, 0) if total else 0
    return last_row if term_count >= 2 and len(rows) > 1 and not is_number(last_row.cells[label_columns[0]]) else None
