"""Eliminates by substitution the columns that an equality determines, such as slacks and totals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from pytest_optfidelity.ir.arrays import Ints, Mask
from pytest_optfidelity.ir.sparse_model import Domain, LazySequence, Model, Source, get_entry_rows


class ReducedModel(NamedTuple):
    # An eliminated column keeps its index, and has no nonzero entries.
    model: Model
    eliminated: Mask
    # The statements that defined the eliminated columns, and the columns in those definitions.
    definitions: list[Source]
    is_in_definition: Mask


def eliminate_columns(model: Model, candidates: Mask) -> ReducedModel:
    candidates = candidates.copy()
    candidates[[column for product in model.products for column in product]] = False
    eliminated, is_in_definition = np.zeros(model.column_count, bool), np.zeros(model.column_count, bool)
    definitions: list[Source] = []
    while candidates.any() and (pivots := _select_pivots(model, candidates)):
        rows, columns = np.array(list(pivots)), np.array(list(pivots.values()))
        definitions += [model.get_row_source(row) for row in rows]
        is_in_definition[model.matrix[rows].indices] = True
        model = _substitute_columns(_add_binary_bounds(model, columns), rows, columns)
        candidates[columns], eliminated[columns] = False, True
    return ReducedModel(model, eliminated, definitions, is_in_definition & ~eliminated)


def find_defined_columns(model: Model) -> Mask:
    """Return a mask of the columns of `model` that are fixed, or are the isolated side or slack of an equality."""
    matrix, rows = model.matrix, get_entry_rows(model.matrix)
    sizes = np.diff(matrix.indptr)
    in_equality = (model.lower == model.upper)[rows]
    positives = np.bincount(rows, matrix.data > 0, model.row_count)[rows]
    is_alone = (np.where(matrix.data > 0, positives, sizes[rows] - positives) == 1) & (model.upper[rows] == 0)
    occurrence_counts = np.bincount(matrix.indices, sizes[rows] > 1, model.column_count)
    is_slack = ((occurrence_counts == 1) & (model.cost == 0))[matrix.indices]
    defined = np.zeros(model.column_count, bool)
    defined[matrix.indices[in_equality & (is_alone | is_slack | (sizes[rows] == 1))]] = True
    defined[model.domains == Domain.BINARY] = False
    return defined


def _select_pivots(model: Model, candidates: Mask) -> dict[int, int]:
    """Map equality rows of `model` to pivot columns among `candidates`.

    No selected row contains another row's pivot.
    """
    matrix = model.matrix
    count, sizes = (
        np.bincount(get_entry_rows(matrix), candidates[matrix.indices], model.row_count),
        np.diff(matrix.indptr),
    )
    # An equality over candidates alone defines none of them in terms of shared columns.
    rows = np.flatnonzero((count > 0) & ((count < sizes) | (sizes == 1)) & (model.lower == model.upper))
    occurrence_counts, is_integer = np.bincount(matrix.indices, minlength=model.column_count), model.is_integer
    pivots: dict[int, int] = {}
    chosen: set[int] = set()
    seen: set[int] = set()
    for row in rows[np.argsort(sizes[rows], kind="stable")].tolist():
        columns, values = model.get_row(row)
        if not chosen.isdisjoint(columns.tolist()):
            continue
        for position in np.argsort(occurrence_counts[columns], kind="stable"):
            ratios = np.append(values, model.upper[row]) / values[position]
            # An integer column is eliminated only if its definition is integer-valued.
            is_integer_valued = is_integer[columns].all() and np.allclose(ratios, np.round(ratios), rtol=0, atol=1e-9)
            if (
                candidates[columns[position]]
                and columns[position] not in seen
                and (is_integer_valued or not is_integer[columns[position]])
            ):
                pivots[row] = int(columns[position])
                chosen.add(pivots[row])
                seen.update(columns.tolist())
                break
    return pivots


def _add_binary_bounds(model: Model, columns: Ints) -> Model:
    binary = columns[model.domains[columns] == Domain.BINARY]
    if not len(binary):
        return model
    count, sources = len(binary), model.sources
    rows = csr_array(
        (np.ones(2 * count), np.tile(binary, 2), np.arange(2 * count + 1)), (2 * count, model.column_count)
    )
    bound = replace(model.columns[binary[0]].declaration or Source(""), is_implicit=True)
    return replace(
        model,
        matrix=csr_array(vstack([model.matrix, rows], format="csr")),
        lower=np.append(model.lower, np.repeat([0, -np.inf], count)),
        upper=np.append(model.upper, np.repeat([np.inf, 1], count)),
        sources=LazySequence(
            len(sources) + 1, lambda position: sources[position] if position < len(sources) else bound
        ),
        source_indices=np.append(model.source_indices, np.full(2 * count, len(sources))),
    )


def _substitute_columns(model: Model, rows: Ints, columns: Ints) -> Model:
    defining_rows = model.matrix[rows]
    pivots = defining_rows[np.arange(len(rows)), columns]
    # Subtracting a multiple of the defining equality eliminates a column from every row.
    multiples = csr_array(model.matrix[:, columns] @ diags_array(1 / pivots))
    matrix = csr_array(model.matrix - multiples @ defining_rows)
    sizes = abs(model.matrix) + abs(multiples) @ abs(defining_rows)
    matrix = csr_array(matrix.multiply(abs(matrix) > 1e-12 * sizes))
    matrix.eliminate_zeros()
    matrix.sort_indices()
    shift, cost_multiples = multiples @ model.upper[rows], model.cost[columns] / pivots
    cost = model.cost - cost_multiples @ defining_rows
    cost[np.abs(cost) <= 1e-12 * np.abs(model.cost)] = 0
    # The sign bound of a slack becomes the inequality that its equality encoded.
    is_bound = np.diff(model.matrix.indptr) == 1
    is_slack = np.bincount(multiples.indices, ~is_bound[get_entry_rows(multiples)], len(rows)) == 1
    source_of = model.source_indices.copy()
    for row, pivot in zip(get_entry_rows(multiples), multiples.indices, strict=True):
        if is_bound[row] and is_slack[pivot] and not model.cost[columns[pivot]]:
            source_of[row] = model.source_indices[rows[pivot]]
    domains = model.domains.copy()
    domains[columns] = Domain.CONTINUOUS
    return replace(
        model,
        matrix=matrix,
        lower=model.lower - shift,
        upper=model.upper - shift,
        source_indices=source_of,
        domains=domains,
        cost=cost,
        offset=model.offset + float(cost_multiples @ model.upper[rows]),
    ).select_rows(~np.isin(np.arange(model.row_count), rows))
