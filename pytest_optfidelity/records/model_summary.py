"""Builds a bounded-size JSON summary of a model for the HTML report."""

import numpy as np

from pytest_optfidelity.ir.arrays import Floats, Ints
from pytest_optfidelity.ir.sparse_model import Domain, Model, Source
from pytest_optfidelity.records.record import JsonObject
from pytest_optfidelity.util.text import truncate_text

MAX_STATEMENT_COUNT, MAX_ROW_COUNT, MAX_TERM_COUNT, MAX_VARIABLE_COUNT = 40, 3, 8, 20
# A detailed summary has up to this many rows of a statement and terms of a row: the largest that fits the budget.
_DETAIL_LIMITS, _DETAIL_TERM_BUDGET = (200, 40, 15), 3000
# A model file creates its sources and columns on access, so only this many of each are read.
_MAX_SCANNED_COUNT = 400
_MAX_TEXT_LENGTH = 300


def summarize_model(model: Model, *, is_detailed: bool = False) -> JsonObject:
    """Return the objective, the first rows of each statement and the domains of `model`.

    `is_detailed` raises the limits on rows and terms. The key `partial` flags a truncation.
    """
    detail = _select_detail_limit(model) if is_detailed else 0
    statements, variables = _summarize_statements(model, detail), _summarize_variables(model)
    objective_columns = np.flatnonzero(model.cost)
    return {
        "objective": {
            **_summarize_source(model.objective),
            **_summarize_terms(model, objective_columns, model.cost[objective_columns], detail),
            "maximize": bool(model.maximize),
            "offset": float(model.offset),
        },
        "statements": statements[: max(detail, MAX_STATEMENT_COUNT)],
        "variables": variables[:MAX_VARIABLE_COUNT],
        "size": [model.row_count, model.column_count],
        "partial": len(statements) > max(detail, MAX_STATEMENT_COUNT)
        or len(variables) > MAX_VARIABLE_COUNT
        or max(len(model.sources), model.column_count) > _MAX_SCANNED_COUNT,
    }


def _select_detail_limit(model: Model) -> int:
    row_counts = np.bincount(model.source_indices)
    term_counts = np.zeros_like(row_counts)
    np.maximum.at(term_counts, model.source_indices, np.diff(model.matrix.indptr))
    for limit in _DETAIL_LIMITS:
        if np.minimum(row_counts, limit) @ np.minimum(term_counts, limit) <= _DETAIL_TERM_BUDGET:
            return limit
    return 0


def _summarize_statements(model: Model, detail: int) -> list[JsonObject]:
    row_counts = np.bincount(model.source_indices)
    source_indices = np.flatnonzero(row_counts)[:_MAX_SCANNED_COUNT]
    scanned_rows = np.flatnonzero(model.source_indices <= source_indices.max(initial=-1))
    sorted_rows = scanned_rows[np.argsort(model.source_indices[scanned_rows], kind="stable")]
    statements: dict[Source, JsonObject] = {}
    start = 0
    for source_index, row_count in zip(source_indices.tolist(), row_counts[source_indices].tolist(), strict=True):
        source = model.sources[source_index]
        default = {**_summarize_source(source), "incidental": source.is_implicit, "count": 0, "rows": []}
        statement = statements.setdefault(source, default)
        statement["count"] += row_count
        if len(statements) <= max(detail, MAX_STATEMENT_COUNT):
            end = start + min(row_count, max(detail, MAX_ROW_COUNT) - len(statement["rows"]))
            statement["rows"] += [_summarize_row(model, row, detail) for row in sorted_rows[start:end].tolist()]
        start += row_count
    return list(statements.values())


def _summarize_row(model: Model, row: int, detail: int) -> JsonObject:
    lower, upper = float(model.lower[row]), float(model.upper[row])
    sense, limit = ("=", upper) if lower == upper else ("<=", upper) if upper < np.inf else (">=", lower)
    columns, values = model.get_row(row)
    if len(values) and values.max() < 0:
        # `0 <= x` is stored as `-x <= 0`.
        values, limit, sense = -values, 0.0 - limit, {"<=": ">=", ">=": "<="}.get(sense, sense)
    return {**_summarize_terms(model, columns, values, detail), "sense": sense, "limit": limit}


def _summarize_terms(model: Model, columns: Ints, values: Floats, detail: int) -> JsonObject:
    """Return one term for each of `columns`: its coefficient from `values`, followed by one or two variable names."""
    limit = max(detail, MAX_TERM_COUNT)
    terms = zip(values[:limit].tolist(), columns[:limit].tolist(), strict=True)
    return {
        "terms": [[value, *_get_factor_names(model, column)] for value, column in terms],
        "more": max(len(columns) - limit, 0),
    }


def _get_factor_names(model: Model, column: int) -> list[str]:
    factors = next((pair for product, *pair in model.products[:_MAX_SCANNED_COUNT] if product == column), [column])
    return [truncate_text(model.names[factor], _MAX_TEXT_LENGTH) for factor in factors]


def _summarize_variables(model: Model) -> list[JsonObject]:
    """Return an entry for each variable family and domain of `model`, with its first members."""
    variables: dict[tuple[str, int], JsonObject] = {}
    step = model.column_count // _MAX_SCANNED_COUNT + 1
    for index, domain in zip(range(0, model.column_count, step), model.domains[::step].tolist(), strict=True):
        if (column := model.columns[index]).is_generated:
            continue
        if (variable := variables.get((column.family, domain))) is None:
            variable = variables[column.family, domain] = {
                **_summarize_source(column.declaration or Source("")),
                "name": truncate_text(column.family, _MAX_TEXT_LENGTH),
                "domain": Domain(domain).name.lower(),
                "members": [],
                "more": False,
            }
        if len(variable["members"]) < MAX_ROW_COUNT:
            variable["members"].append(truncate_text(model.names[index], _MAX_TEXT_LENGTH))
        else:
            variable["more"] = True
    return list(variables.values())


def _summarize_source(source: Source) -> JsonObject:
    name, text = (truncate_text(value, _MAX_TEXT_LENGTH) for value in (source.family, source.text))
    return {"name": name, "line": source.line and int(source.line), "text": text}
