"""Finds the columns of a long-form table that contain the labels, in the order of the sets."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from pytest_optfidelity.ir.word_similarity import extract_concepts
from pytest_optfidelity.spec.labels import LabelIndex
from pytest_optfidelity.spec.tables.data_table import DataTable

_ENDPOINT_HEADINGS = (("from", "to"), ("source", "target"), ("origin", "destination"), ("tail", "head"), ("src", "dst"))
_ROW_NUMBER = re.compile(r"|#|id|index|no\.?|nr\.?|row|unnamed: 0", re.IGNORECASE)
_MAX_PERMUTED_SET_COUNT = 4
_SAMPLE_ROW_COUNT = 1000


class DeclaredNames(NamedTuple):
    """The descriptions of the spec's sets and parameters, by name."""

    sets: Mapping[str, str]
    parameters: Mapping[str, str]

    def find_parameter_columns(self, table: DataTable) -> set[int]:
        """Return the columns of `table` whose heading is a parameter's name."""
        return {column for name in self.parameters if (column := table.find_column(name)) is not None}


def find_label_columns(
    table: DataTable, sets: Sequence[LabelIndex], headings: Sequence[str], declared_names: DeclaredNames
) -> Sequence[int]:
    """Return the label column of each of `sets`: from `headings`, else by heading text, else by cell content."""
    if len(headings) not in (0, len(sets)) or len(table.header.cells) < len(sets):
        raise table.make_error(f"expected a column of labels for each of {[labels.name for labels in sets]}")
    if headings:
        return [table.require_column(heading) for heading in headings]
    return _match_by_headings(table, sets, declared_names) or _match_by_content(table, sets, declared_names)


def _match_by_headings(
    table: DataTable, sets: Sequence[LabelIndex], declared_names: DeclaredNames
) -> Sequence[int] | None:
    def find_described_column(labels: LabelIndex) -> int | None:
        words = extract_concepts(declared_names.sets.get(labels.name, ""))
        matches = [
            index
            for index, cell in enumerate(table.header.cells)
            if extract_concepts(cell) and extract_concepts(cell) <= words
        ]
        return matches[0] if len(matches) == 1 and count_matching_rows(table, labels, matches[0]) else None

    candidates = [
        [table.find_column(labels.name) for labels in sets],
        [find_described_column(labels) for labels in sets],
    ]
    if len(sets) == 2 and sets[0].name == sets[1].name:
        candidates += [[table.find_column(heading) for heading in pair] for pair in _ENDPOINT_HEADINGS]
    for candidate in candidates:
        if len(set(columns := [column for column in candidate if column is not None])) == len(sets):
            return columns
    return None


def _match_by_content(table: DataTable, sets: Sequence[LabelIndex], declared_names: DeclaredNames) -> Sequence[int]:
    headings, value_columns = table.header.cells, declared_names.find_parameter_columns(table)
    match_counts = [[count_matching_rows(table, labels, column) for labels in sets] for column in range(len(headings))]
    # Values and row numbers can also match the members of a counted set.
    sort_keys = [
        (index in value_columns, not any(counts), bool(_ROW_NUMBER.fullmatch(headings[index])))
        for index, counts in enumerate(match_counts)
    ]
    ranked = sorted(range(len(match_counts)), key=sort_keys.__getitem__)
    selected = sorted(ranked[: len(sets)])
    row_count = len(table.rows[:_SAMPLE_ROW_COUNT])
    other_candidates = [
        index for index in ranked[len(sets) :] if not any(sort_keys[index]) and max(match_counts[index]) == row_count
    ]
    has_row_numbers = [row.cells[0] for row in table.rows[:3]] in (["0", "1", "2"], ["1", "2", "3"])
    if len(sets) > 1 and other_candidates and (value_columns or has_row_numbers):
        cause = "the label columns are ambiguous; list them in index order with `labels`"
        raise table.make_error(f"{cause}; {table.format_headings()}")
    orders = permutations(selected) if len(sets) <= _MAX_PERMUTED_SET_COUNT else [tuple(selected)]
    return max(orders, key=lambda order: sum(match_counts[column][index] for index, column in enumerate(order)))


def count_matching_rows(table: DataTable, labels: LabelIndex, column: int) -> int:
    return sum(labels.find_position(row.cells[column]) is not None for row in table.rows[:_SAMPLE_ROW_COUNT])
