"""Maps the columns of two models by structure alone, tolerating local differences.

This is color refinement on the row-column graphs of both models, except that a class is split only into parts of equal
size in both. A fault thus does not propagate beyond its own row or column. Symmetry is resolved by backtracking.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from pytest_optfidelity.equivalence.canonical_form import (
    Hashes,
    Inequalities,
    hash_integers,
    quantize_floats,
    sum_segments,
)
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds
from pytest_optfidelity.ir.sparse_model import Model, get_entry_rows

# The number of candidates tried for a column when no mapping is exact.
MAX_BRANCH_COUNT = 8
# The number of columns of one class that are ranked by similarity.
MAX_RANKED_COLUMN_COUNT = 60
# The aligner's swap search handles up to this many unresolved columns.
MAX_UNRESOLVED_COLUMN_COUNT = 2
# After this many edge visits, the remaining members of each class are mapped in index order.
MAX_EDGE_VISIT_COUNT = 60_000_000


class StructuralMapping(NamedTuple):
    # For each answer column, the reference column index or -1.
    mapping: Ints
    # The search was truncated, so a better mapping may exist.
    is_ambiguous: bool


class _Coloring(NamedTuple):
    rows: Hashes
    columns: Hashes


def estimate_cost_factor(reference: Floats, answer: Floats) -> float:
    """Return the factor that maximizes the number of `reference` costs equal to an `answer` cost."""
    sizes = [np.sort(np.abs(cost[cost != 0])) for cost in (reference, answer)]
    if not len(sizes[0]) or not len(sizes[1]):
        return 1.0
    ratios = [
        1.0,
        *(
            sizes[1][int(position * (len(sizes[1]) - 1))] / sizes[0][int(position * (len(sizes[0]) - 1))]
            for position in (0, 0.5, 1)
        ),
    ]
    factors = list(dict.fromkeys(sign * ratio for sign in (1, -1) for ratio in ratios))
    answer_keys, best = np.sort(quantize_floats(answer[answer != 0])), (-1, 1.0)
    for factor in factors:
        count = np.isin(answer_keys, quantize_floats(factor * reference[reference != 0])).sum()
        best = max(best, (int(count), factor), key=lambda item: item[0])
        if count == len(answer_keys):
            break
    return best[1]


def map_by_structure(reference: Model, answer: Model, classes: Hashes) -> StructuralMapping:
    """Map the columns of `answer` to those of `reference` by color refinement.

    `classes` has an entry for each column of both models; only columns of the same class may be paired.
    """
    columns, features, answer_offset = hash_integers(classes), [], reference.column_count
    if not _is_discrete(columns, answer_offset):
        features = _hash_column_features(reference, answer)
    for feature in features * 2:
        columns = _split_classes(columns, feature, answer_offset)
    if _is_discrete(columns, answer_offset):
        return StructuralMapping(_extract_mapping(columns, answer_offset), is_ambiguous=False)
    return _Graph(reference, answer, features).find_mapping(columns)


def _hash_column_features(reference: Model, answer: Model) -> list[Hashes]:
    """Return the hashes of the integrality, the cost and the two bounds of the columns of both models."""
    costs = [model.sign * model.cost for model in (reference, answer)]
    bounds = compute_explicit_bounds(reference), compute_explicit_bounds(answer)
    features = (
        np.append(reference.is_integer, answer.is_integer),
        np.append(costs[0] * estimate_cost_factor(*costs), costs[1]),
        *map(np.concatenate, zip(*bounds, strict=True)),
    )
    return [hash_integers(quantize_floats(feature.astype(float)), 5 + index) for index, feature in enumerate(features)]


def _is_discrete(columns: Hashes, answer_offset: int) -> bool:
    """Return whether each color in `columns` has exactly one column of each model, so that it cannot be refined."""
    first, second = np.sort(columns[:answer_offset]), np.sort(columns[answer_offset:])
    return np.array_equal(first, second) and bool((first[1:] != first[:-1]).all())


def _extract_mapping(columns: Hashes, answer_offset: int) -> Ints:
    mapping = np.full(len(columns) - answer_offset, -1)
    _, left, right = np.intersect1d(columns[:answer_offset], columns[answer_offset:], return_indices=True)
    mapping[right] = left
    return mapping


def _build_graph_rows(model: Model) -> Inequalities:
    """Return the distinct inequalities of `model` with two or more terms, and one row for each product."""
    inequalities = Inequalities.from_model(model.select_rows(np.diff(model.matrix.indptr) > 1))
    inequalities = inequalities.select_rows(inequalities.sizes > 1)
    distinct = np.unique(inequalities.hash_rows(hash_integers(np.arange(model.column_count))), return_index=True)[1]
    inequalities = inequalities.select_rows(np.sort(distinct)) if len(distinct) < len(inequalities) else inequalities
    if not model.products:
        return inequalities
    count = len(model.products)
    entries = np.tile([7.0, 2.0, 2.0], count), (np.repeat(np.arange(count), 3), np.ravel(model.products))
    matrix = csr_array(vstack([inequalities.matrix, csr_array(entries, (count, model.column_count))], format="csr"))
    return Inequalities(
        matrix, np.append(inequalities.limits, np.zeros(count)), inequalities.row_indices, inequalities.scale
    )


def _mark_balanced_hashes(hashes: Hashes, answer_offset: int) -> Mask | None:
    """Mark the `hashes` that occur equally often before and after `answer_offset`. Return None if all do."""
    if hashes[:answer_offset].sum() == hashes[answer_offset:].sum():
        return None
    kinds = np.unique(hashes, return_inverse=True)[1]
    surplus = np.bincount(kinds, np.where(np.arange(len(hashes)) < answer_offset, 1, -1))
    is_balanced: Mask = surplus[kinds] == 0
    return is_balanced


def _split_classes(colors: Hashes, feature: Hashes, answer_offset: int) -> Hashes:
    refined = hash_integers(colors * np.uint64(3) + feature)
    balanced = _mark_balanced_hashes(refined, answer_offset)
    return refined if balanced is None else np.where(balanced, refined, colors)


class _Graph:
    def __init__(self, reference: Model, answer: Model, features: list[Hashes]) -> None:
        first, second = _build_graph_rows(reference), _build_graph_rows(answer)
        self._row_split, self._answer_offset, self._edge_split = len(first), reference.column_count, first.matrix.nnz
        self._column_count = reference.column_count + answer.column_count
        self._starts = np.append(first.matrix.indptr, second.matrix.indptr[1:] + first.matrix.nnz)
        self._edge_rows = np.append(get_entry_rows(first.matrix), get_entry_rows(second.matrix) + len(first))
        self._edge_columns = np.append(first.matrix.indices, second.matrix.indices + reference.column_count)
        values = np.append(first.matrix.data, second.matrix.data)
        # A wrong coefficient may be the row's scale factor, so sign patterns are compared as well.
        self._labels = [hash_integers(quantize_floats(values), 2), hash_integers((values > 0).astype(int), 3)]
        self._limits = hash_integers(quantize_floats(np.append(first.limits, second.limits)), 4)
        self._features = features
        self._edge_visit_count = 0

    def find_mapping(self, columns: Hashes) -> StructuralMapping:
        colors = self._refine_coloring(
            _Coloring(_split_classes(np.zeros_like(self._limits), self._limits, self._row_split), columns)
        )
        # Refinement never lowers the mismatch count, so a mapping that preserves it is optimal.
        min_mismatch_count = self._count_mismatches(colors)
        # If most rows have no counterpart, the models are structurally unrelated, so the search is not continued.
        if min_mismatch_count > len(self._limits) / 2:
            self._edge_visit_count = MAX_EDGE_VISIT_COUNT - MAX_EDGE_VISIT_COUNT // 100
        if (best := self._search_mapping(colors, min_mismatch_count)) is not None:
            return StructuralMapping(_extract_mapping(best.columns, self._answer_offset), is_ambiguous=False)
        is_exhausted, self._edge_visit_count = self._edge_visit_count <= MAX_EDGE_VISIT_COUNT, 0
        is_open = (
            self._answer_offset - _count_colors(colors.columns[: self._answer_offset]) > MAX_UNRESOLVED_COLUMN_COUNT
        )
        while (
            members := self._find_smallest_class(colors.columns)
        ) is not None and self._edge_visit_count <= MAX_EDGE_VISIT_COUNT:
            colors = min(islice(self._iterate_branches(colors, *members), MAX_BRANCH_COUNT), key=self._count_mismatches)
        return StructuralMapping(
            _extract_mapping(self._assign_colors_by_index(colors).columns, self._answer_offset),
            is_ambiguous=is_open and bool(min_mismatch_count or not is_exhausted),
        )

    def _search_mapping(self, colors: _Coloring, min_mismatch_count: int) -> _Coloring | None:
        """Search depth first for a discrete coloring with at most `min_mismatch_count` mismatches."""
        stack = [iter([colors])]
        while stack and self._edge_visit_count <= MAX_EDGE_VISIT_COUNT:
            if (current := next(stack[-1], None)) is None:
                stack.pop()
            elif current is colors or self._count_mismatches(current) <= min_mismatch_count:
                if (members := self._find_smallest_class(current.columns)) is None:
                    return current
                stack.append(self._iterate_branches(current, *members))
        return None

    def _iterate_branches(self, colors: _Coloring, left: Ints, right: Ints) -> Iterator[_Coloring]:
        """Yield the refinements of `colors` that pair `left` with `right`: all in order, then one pair at a time."""
        column, candidates = self._rank_candidates(colors, left, right)
        class_assignments = [(left.tolist(), right.tolist())] if len(left) == len(right) > 2 else []
        for reference_part, answer_part in chain(
            class_assignments, (([column], [candidate]) for candidate in candidates)
        ):
            columns = colors.columns.copy()
            columns[reference_part] = columns[answer_part] = hash_integers(np.array(reference_part), 11)
            yield self._refine_coloring(colors._replace(columns=columns))

    def _hash_edges(self, colors: _Coloring, labels: Hashes) -> Hashes:
        return hash_integers(colors.rows[self._edge_rows] * np.uint64(5) + colors.columns[self._edge_columns] ^ labels)

    def _iterate_edge_hashes(self, colors: _Coloring) -> Iterator[Hashes]:
        """Yield the edge hashes under `colors` by coefficient, then by sign.

        An edge present in only one model hashes to 0.
        """
        for labels in self._labels:
            self._edge_visit_count += len(labels) + 2000
            edges = self._hash_edges(colors, labels)
            balanced = _mark_balanced_hashes(edges, self._edge_split)
            yield edges if balanced is None else edges * balanced
            if balanced is None:
                return

    def _refine_coloring(self, colors: _Coloring) -> _Coloring:
        classes = (0, 0)
        while True:
            rows = _split_classes(colors.rows, self._limits, self._row_split)
            for edges in self._iterate_edge_hashes(colors):
                rows = _split_classes(rows, sum_segments(edges, self._starts), self._row_split)
            columns = colors.columns
            for edges in self._iterate_edge_hashes(_Coloring(rows, columns)):
                neighbor_hashes = np.zeros(self._column_count, np.uint64)
                np.add.at(neighbor_hashes, self._edge_columns, edges)
                columns = _split_classes(columns, neighbor_hashes, self._answer_offset)
            if _mark_balanced_hashes(columns, self._answer_offset) is not None or not self._has_balanced_features(
                columns
            ):
                for feature in self._features:
                    columns = _split_classes(columns, feature, self._answer_offset)
            colors, before = _Coloring(rows, columns), classes
            classes = _count_colors(rows), _count_colors(columns)
            if (
                classes == before
                or classes[1] >= max(self._answer_offset, self._column_count - self._answer_offset)
                or self._edge_visit_count > MAX_EDGE_VISIT_COUNT
            ):
                return colors

    def _has_balanced_features(self, columns: Hashes) -> bool:
        return (
            _mark_balanced_hashes(
                hash_integers(columns + sum(self._features, np.zeros_like(columns))), self._answer_offset
            )
            is None
        )

    def _count_mismatches(self, colors: _Coloring) -> int:
        """Count the rows and columns that have no counterpart under `colors`.

        Rows count by coefficients and by signs.
        """
        self._edge_visit_count += len(self._edge_rows) + 2000
        rows = [
            sum_segments(hash_integers(colors.columns[self._edge_columns] ^ labels), self._starts)
            for labels in self._labels
        ]
        columns = hash_integers(colors.columns + sum(self._features, np.zeros_like(colors.columns)))
        by_rows = _count_unmatched_colors(
            hash_integers(rows[0] ^ self._limits), self._row_split
        ) + _count_unmatched_colors(hash_integers(rows[1]), self._row_split)
        return by_rows + _count_unmatched_colors(columns, self._answer_offset)

    def _find_smallest_class(self, columns: Hashes) -> tuple[Ints, Ints] | None:
        """Return the reference and answer members of the smallest non-singleton color class of `columns`."""
        kinds = np.unique(columns, return_inverse=True)[1]
        left, right = (np.bincount(side, minlength=kinds.max() + 1) for side in np.split(kinds, [self._answer_offset]))
        choices = np.where(left * right > 1, left * right, np.inf)
        if np.isinf(choices.min()):
            return None
        members = np.flatnonzero(kinds == np.argmin(choices))
        return members[members < self._answer_offset], members[members >= self._answer_offset]

    def _rank_candidates(self, colors: _Coloring, left: Ints, right: Ints) -> tuple[int, list[int]]:
        """Return the `left` column with the most similar `right` column, and `right` sorted by similarity to it."""
        members = np.append(left[:MAX_RANKED_COLUMN_COUNT], right)
        member_index = np.full(self._column_count, -1)
        member_index[members] = np.arange(len(members))
        is_incident = member_index[self._edge_columns] >= 0
        owners = [member_index[self._edge_columns][is_incident]] * 3 + [np.arange(len(members))] * len(self._features)
        tokens = [self._hash_edges(colors, labels)[is_incident] for labels in self._labels]
        tokens += [hash_integers(self._labels[0] ^ self._limits[self._edge_rows])[is_incident]]
        tokens += [feature[members] for feature in self._features]
        kinds = np.unique(np.concatenate(tokens), return_inverse=True)[1]
        counts = csr_array((np.ones(len(kinds)), (np.concatenate(owners), kinds)))
        answer_part, reference_part = counts[: len(members) - len(right)], counts[len(members) - len(right) :]
        sizes = np.sqrt(
            np.outer((answer_part * answer_part).sum(axis=1), (reference_part * reference_part).sum(axis=1))
        )
        similarity = np.round((answer_part @ reference_part.T).toarray() / sizes, 9)
        chosen = int(np.argmax(similarity.max(axis=1)))
        return int(left[chosen]), right[np.argsort(-similarity[chosen], kind="stable")].tolist()

    def _assign_colors_by_index(self, colors: _Coloring) -> _Coloring:
        """Return a refinement of `colors` that pairs the members of each class in index order."""
        ranks = []
        for side in np.split(colors.columns, [self._answer_offset]):
            order = np.argsort(side, kind="stable")
            rank = np.empty(len(side), np.int64)
            rank[order] = np.arange(len(side)) - np.searchsorted(side[order], side[order])
            ranks.append(rank)
        return colors._replace(columns=hash_integers(colors.columns + hash_integers(np.concatenate(ranks))))


def _count_colors(colors: Hashes) -> int:
    return int(np.count_nonzero(np.diff(np.sort(colors)))) + 1


def _count_unmatched_colors(hashes: Hashes, answer_offset: int) -> int:
    if hashes[:answer_offset].sum() == hashes[answer_offset:].sum():
        return 0
    kinds = np.unique(hashes, return_inverse=True)[1]
    return int(np.abs(np.bincount(kinds, np.where(np.arange(len(hashes)) < answer_offset, 1, -1))).sum())
