"""Parses CSV text exported by spreadsheets, with any common delimiter and either decimal mark."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_optfidelity.errors import SpecError

DecimalMark = Literal[".", ","]
# The comma is last, since it also occurs in the numbers of files with another delimiter.
_DELIMITERS = "\t;|,"
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ \xa0\u202f\u2009'’](?=\d{3}(?!\d))")
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, group in dict[DecimalMark, DecimalMark]({".": ",", ",": "."}).items()
}


class CsvRow(NamedTuple):
    # The 1-based line on which the row ends.
    line: int
    cells: list[str]


def parse_csv(path: Path, text: str, is_table: Callable[[list[CsvRow]], object]) -> tuple[str, list[CsvRow]]:
    """Return the first delimiter whose rows satisfy `is_table`, or else the comma, and those rows.

    Cells are stripped, and empty rows are dropped. `path` is used only in a `SpecError`.
    """
    previous_limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        for delimiter in _DELIMITERS:
            if delimiter in text or delimiter == ",":
                reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
                rows = [CsvRow(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                if (rows := [row for row in rows if any(row.cells)]) and is_table(rows):
                    break
    except csv.Error as error:
        raise SpecError(path, reader.line_num, f"invalid CSV: {error}") from None
    finally:
        csv.field_size_limit(previous_limit)
    return delimiter, rows


def find_decimal_marks(cell: str) -> list[DecimalMark]:
    """Return the decimal marks under which `cell` parses as a number. Both marks are valid for `12` and `1,234`."""
    cell = _normalize_number(cell)
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(cell)]


def parse_number(cell: str, decimal_mark: DecimalMark) -> float:
    """Return the value of `cell`. `decimal_mark` must be among `find_decimal_marks(cell)`."""
    return float(_normalize_number(cell).replace("," if decimal_mark == "." else ".", "").replace(",", "."))


def _normalize_number(cell: str) -> str:
    return _THOUSANDS_SPACE.sub("", cell).replace("−", "-")
