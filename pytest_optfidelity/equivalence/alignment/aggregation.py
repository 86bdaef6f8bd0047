"""Maps a decision to a sum of answer columns that share its rows, such as the price tiers of one order."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from pytest_optfidelity.equivalence.alignment.restatement import DecisionMap, MapKind, Restatement
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.ir.arrays import Ints
from pytest_optfidelity.ir.sparse_model import (
    Column,
    Domain,
    Model,
    build_csr_matrix,
    count_row_entries,
    get_entry_rows,
)
from pytest_optfidelity.ir.word_similarity import extract_concepts

MAX_AGGREGATION_COUNT = 12


def iterate_aggregations(baseline: Restatement) -> Iterator[Restatement]:
    """Yield variants of `baseline` in which unmapped answer columns are summed into candidate decision columns."""
    reference, answer = baseline.reference, baseline.original
    if answer.column_count <= reference.is_decision.sum():
        return
    mapping = np.where(reference.is_decision[baseline.mapping], baseline.mapping, -1)
    options = _find_parts_in_rows(reference, answer, mapping)
    named = {
        part: [
            total
            for total in totals
            if _has_matching_name(answer.columns[part], reference.model.columns[mapping[total]])
        ]
        for part, totals in options.items()
    }
    is_described = all(len(totals) == 1 for totals in named.values())
    for choice in islice(
        product(*(named if is_described else options).values()), MAX_AGGREGATION_COUNT * bool(options)
    ):
        parts = {total: [total] for total in choice}
        for part, total in zip(options, choice, strict=True):
            parts[total].append(part)
        members, starts = np.concatenate(list(parts.values())), np.cumsum([0, *map(len, parts.values())])
        others = baseline.mapping.copy()
        others[members] = -1
        matrix = build_csr_matrix(np.ones(len(members)), members, starts, answer.column_count)
        sums = DecisionMap(mapping[list(parts)], matrix, np.zeros(len(parts)), MapKind.SUM, is_described)
        if not (restatement := Restatement(reference, answer, others, [sums])).aligned.is_unmapped.any():
            yield restatement


def _has_matching_name(part: Column, decision: Column) -> bool:
    name = extract_concepts(decision.family)
    return bool(name) and name <= extract_concepts(f"{part.family} {part.description}")


def _find_parts_in_rows(reference: Reference, answer: Model, mapping: Ints) -> dict[int, list[int]]:
    """Map each column that `mapping` leaves unmapped to the mapped columns with an equal entry in a matching row."""
    matrix, rows = answer.matrix, get_entry_rows(answer.matrix)
    occurrence_counts = np.bincount(matrix.indices, count_row_entries(matrix)[rows] > 1, answer.column_count)
    is_slack = (occurrence_counts == 1) & (answer.cost == 0)
    is_part = (mapping < 0) & (answer.domains != Domain.BINARY) & ~is_slack
    parts, paired = (np.bincount(rows, mask[matrix.indices], answer.row_count) for mask in (is_part, mapping >= 0))
    if not len(extended_rows := np.flatnonzero((parts > 0) & (paired > 1))):
        return {}
    reference_supports = {
        frozenset(reference.model.get_row(row)[0].tolist()) for row in range(reference.model.row_count)
    }
    options: dict[int, list[int]] = {}
    for row in extended_rows.tolist():
        columns, values = answer.get_row(row)
        is_paired = mapping[columns] >= 0
        if frozenset(mapping[columns[is_paired]].tolist()) in reference_supports:
            for part, value in zip(columns[is_part[columns]].tolist(), values[is_part[columns]], strict=True):
                same_coefficient = columns[is_paired & (values == value)].tolist()
                options[part] = [total for total in same_coefficient if total in options.get(part, same_coefficient)]
    for part, totals in options.items():
        if any(answer.columns[part].sets):
            totals[:] = [total for total in totals if answer.columns[total].index == answer.columns[part].index]
    return {part: totals for part, totals in options.items() if totals}
