"""Parses a CSV file of metrics, in any spreadsheet dialect. Ambiguous input raises `SpecError`."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_optfidelity.config.terms import CUSTOM_PREFIX
from pytest_optfidelity.equivalence.result import METRICS, Verdict
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.records.record import RECORD_VERSION, JsonObject, Outcome, parse_json
from pytest_optfidelity.reporting.analysis.table import CSV_COLUMNS, FRACTION_METRICS, TEST_COLUMNS
from pytest_optfidelity.reporting.csv_writer import FORMULA_PREFIXES
from pytest_optfidelity.util.csv_reader import CsvRow, DecimalMark, find_decimal_marks, parse_csv, parse_number
from pytest_optfidelity.util.files import read_text_file
from pytest_optfidelity.util.text import is_total_label

_MAX_TITLE_ROW_COUNT = 50
_NULL_CELLS = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "infinity", "∞"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_CHOICES: dict[str, dict[str, Any]] = {
    "verdict": {member.value: member for member in Verdict},
    **{column: {member.value: member for member in Outcome} for column in ("outcome", "test_outcome")},
    **dict.fromkeys(("accepted", "proved", "truncated", "keeps_optimum", "optimum_correct"), _BOOLEANS),
}
_INTEGER_COLUMNS = ("sample", "version", "instances", "instances_judged", "input_tokens", "output_tokens")

# The cells of each row, by line number and column name.
_Rows = dict[int, dict[str, str]]


def read_metrics_csv(path: Path) -> tuple[list[JsonObject], list[str]]:
    """Parse the CSV file at `path`. Return its rows, and notes on merged names and ignored columns."""
    delimiter, csv_rows = parse_csv(path, read_text_file(path), lambda rows: _find_header(rows) is not None)
    if (header_index := _find_header(csv_rows)) is None:
        raise SpecError(path, None, "has no header with the columns problem, prompt and llm")
    header_row = csv_rows[header_index]
    header = _parse_header(path, header_row)
    rows = dict(_label_cells(path, csv_rows[header_index + 1 :], header, header_row.cells))
    decimal_mark = _detect_decimal_mark(path, rows, delimiter)
    # A run's own metrics.csv has a version column, and its names are exact.
    notes = [] if "version" in header else list(_merge_name_variants(rows))
    if ignored_columns := [name for name in header if name and not _is_known_column(name)]:
        notes.append(f"these columns were not used: {', '.join(ignored_columns)}")
    sample_counts, parsed_rows = Counter[tuple[str, ...]](), []
    for line, cells in rows.items():
        try:
            row = _parse_row(cells, decimal_mark)
        except ValueError as error:
            raise SpecError(path, line, str(error)) from None
        test_key = tuple(row[name] for name in TEST_COLUMNS)
        parsed_rows.append(row | {"sample": sample_counts[test_key]} if row.get("sample") is None else row)
        sample_counts[test_key] += 1
    return parsed_rows, notes


def _find_header(rows: Sequence[CsvRow]) -> int | None:
    headers = (set(map(_normalize_heading, row.cells)) for row in rows[:_MAX_TITLE_ROW_COUNT])
    return next((index for index, header in enumerate(headers) if header.issuperset(TEST_COLUMNS)), None)


def _parse_header(path: Path, row: CsvRow) -> list[str]:
    header = list(map(_normalize_heading, row.cells))
    if duplicates := [name for name, count in Counter(header).items() if name and count > 1]:
        raise SpecError(path, row.line, f"has a duplicate column {duplicates[0]!r} in its header")
    if not {*METRICS, "verdict"}.intersection(header):
        raise SpecError(path, row.line, f"has no column for a metric; expected one of {', '.join(METRICS)}")
    return header


def _label_cells(
    path: Path, rows: Sequence[CsvRow], header: list[str], header_cells: list[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in rows:
        if len(cells) < len(header) and "\n" in cells[-1]:
            raise SpecError(path, None, f"has an unclosed quotation mark before {cells[-1][:40]!r}")
        if any(cells[len(header) :]):
            raise SpecError(path, line, f"has {len(cells)} cells, expected at most {len(header)} as in the header")
        # A row with one cell is a comment, and concatenated files repeat their header.
        if sum(map(bool, cells)) > 1 and cells != header_cells:
            yield line, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))


def _merge_name_variants(rows: _Rows) -> Iterator[str]:
    """Merge the names in `rows` that differ only in case, whitespace or Unicode form, and yield a note for each."""
    for column in TEST_COLUMNS:
        canonical_names: dict[str, str] = {}
        replacements = {
            name: canonical_names.setdefault(
                " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip("."), name
            )
            for name, _ in Counter(cells[column] for cells in rows.values()).most_common()
        }
        for cells in rows.values():
            cells[column] = replacements[cells[column]]
        yield from (f"the {column} {old} is read as {new}" for old, new in replacements.items() if old != new)


def _normalize_heading(cell: str) -> str:
    return cell if cell.startswith(CUSTOM_PREFIX) else re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _is_known_column(column: str) -> bool:
    return column in CSV_COLUMNS or column.startswith(CUSTOM_PREFIX)


def _is_numeric_column(column: str) -> bool:
    return column in (*METRICS, *_INTEGER_COLUMNS, "objective_value", "reward") or column.startswith(CUSTOM_PREFIX)


def _strip_percent_sign(cell: str) -> str:
    return cell.removesuffix("%").rstrip()


def _detect_decimal_mark(path: Path, rows: _Rows, delimiter: str) -> DecimalMark:
    """Infer the decimal separator from the numeric cells of `rows`. Raise `SpecError` if it is mixed or ambiguous."""
    examples: dict[str, tuple[int, str]] = {}
    for line, cells in rows.items():
        for column, cell in cells.items():
            if ("." in cell or "," in cell) and _is_numeric_column(column):
                examples.setdefault("".join(find_decimal_marks(_strip_percent_sign(cell))), (line, cell))
    if "." in examples and "," in examples:
        (_, first), (line, second) = sorted([examples["."], examples[","]])
        raise SpecError(path, line, f"mixes decimal separators in {first} and {second}; expected only one")
    if ".," in examples and not examples.keys() & {".", ","}:
        line, cell = examples[".,"]
        if delimiter != "," or "," in cell:
            raise SpecError(path, line, f"{cell} has an ambiguous decimal separator; remove thousands separators")
    return "," if "," in examples else "."


def _parse_row(cells: dict[str, str], decimal_mark: DecimalMark) -> JsonObject:
    # In a run's own metrics.csv, a problem may have any name.
    if totals := [cells[name] for name in TEST_COLUMNS if is_total_label(cells[name]) and not cells.get("version")]:
        raise ValueError(f"is an aggregate row ({totals[0][:40]!r}); each row must be one answer")
    if empty_columns := [name for name in TEST_COLUMNS if not cells[name]]:
        raise ValueError(f"has an empty {empty_columns[0]} cell; each row must be one answer")
    row = {name: _parse_cell(name, cell, decimal_mark) for name, cell in cells.items() if _is_known_column(name)}
    if (row.get("version") or 0) > RECORD_VERSION:
        raise ValueError(f"has format version {row['version']}, expected {RECORD_VERSION}; upgrade pytest-optfidelity")
    if row.get("accepted") is None:
        if row.get("outcome"):
            row["accepted"] = row["outcome"] in (Outcome.PASSED, Outcome.XPASSED)
        elif row.get("verdict"):
            row["accepted"] = row["verdict"] == Verdict.EQUIVALENT
    return {"version": RECORD_VERSION} | row


def _parse_cell(column: str, cell: str, decimal_mark: DecimalMark) -> Any:
    if _is_numeric_column(column):
        return None if cell.lower() in _NULL_CELLS else _parse_numeric_cell(column, cell, decimal_mark)
    if column in _CHOICES:
        if cell.lower() not in {*_CHOICES[column], *_NULL_CELLS}:
            raise ValueError(f"{column} is {cell[:40]!r}, and must be one of {', '.join(_CHOICES[column])}")
        return _CHOICES[column].get(cell.lower())
    if column in ("parameters", "judging", "versions"):
        with suppress(ValueError, RecursionError):
            if isinstance(settings := parse_json(cell), dict):
                return settings
        return None
    # `format_csv` prefixes a formula with an apostrophe.
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_PREFIXES) else cell or None


def _parse_numeric_cell(column: str, cell: str, decimal_mark: DecimalMark) -> float:
    digits = _strip_percent_sign(cell)
    value = parse_number(digits, decimal_mark) if decimal_mark in find_decimal_marks(digits) else math.nan
    if not math.isfinite(value := value / 100 if digits != cell else value):
        raise ValueError(f"{column} is {cell[:40]!r}, which is not a number")
    if (column in METRICS and value < 0) or (column in FRACTION_METRICS and value > 1):
        raise ValueError(
            f"{column} is {cell}, and must be {'from 0 to 1' if column in FRACTION_METRICS else '0 or more'}"
        )
    return int(value) if column in _INTEGER_COLUMNS and value.is_integer() else value
