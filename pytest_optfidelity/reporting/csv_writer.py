"""Serializes data frames as CSV, and escapes cells that a spreadsheet would evaluate as formulas."""

import json
from functools import lru_cache

from pandas import DataFrame

from pytest_optfidelity.reporting.analysis.correlation import compute_pearson_matrix
from pytest_optfidelity.reporting.analysis.table import RECORD_COLUMNS
from pytest_optfidelity.util.text import escape_control_characters

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t")


def format_csv(table: DataFrame) -> str:
    # `DataFrame.map` would convert integers to floats in a column with missing values.
    rows = [list(map(_escape_cell, row)) for row in table.to_numpy(object).tolist()]
    escaped = DataFrame(rows, columns=list(map(_escape_cell, table.columns)), dtype=object)
    return escaped.to_csv(index=False, lineterminator="\r\n")


def format_metrics_csv(table: DataFrame) -> str:
    return format_csv(table.drop(columns=list(RECORD_COLUMNS)))


def format_correlation_csv(values: DataFrame) -> str:
    """Return the Pearson correlation matrix of `values` as CSV, with an empty cell for an undefined coefficient."""
    return format_csv(compute_pearson_matrix(values).reset_index(names="metric"))


def _escape_cell(value: object) -> object:
    if isinstance(value, dict):
        return json.dumps(value) if value else None
    if not isinstance(value, str):
        return value
    return _escape_text(value)


@lru_cache(1024)
def _escape_text(text: str) -> str:
    return escape_control_characters("'" + text if text.startswith(FORMULA_PREFIXES) else str(text))
