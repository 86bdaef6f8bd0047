"""The canonical form of a model's rows, and row matching by hashing.

Each row becomes one or two inequalities, `matrix @ x <= limits`, scaled so that the largest coefficient is 1. The form
is invariant under moving terms, scaling, negating, and splitting an equality.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.sparse_model import (
    TOLERANCE,
    Domain,
    Model,
    build_csr_matrix,
    count_row_entries,
    get_entry_rows,
    locate_row_entries,
    take_rows,
)

Hashes = NDArray[np.uint64]
# The row index of the inequalities 0 <= x and x <= 1 that a binary domain implies.
FROM_DOMAIN = -1
# An integer column's coefficient is a big-M if it is this many times the smallest coefficient of its row.
BIG_M_RATIO = 100
# Relative floating-point error.
ROUNDING_ERROR = 1e-14
_MAX_DICTIONARY_ROW_COUNT = 200


def hash_integers(values: NDArray[np.integer], salt: int = 0) -> Hashes:
    """Return the SplitMix64 hashes of `values`. A sum of such hashes identifies a multiset."""
    state: Hashes = values.astype(np.uint64) + np.uint64((0x9E3779B97F4A7C15 * (salt + 1)) % 2**64)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return state


def quantize_floats(values: Floats) -> Hashes:
    """Map `values` to keys that are equal to about six digits.

    A scale factor moves round numbers away from bin edges.
    """
    return ((values * 1.0123456789 + 0.0).view(np.uint64) + np.uint64(1 << 31)) >> np.uint64(32)


def sum_segments(hashes: Hashes, starts: NDArray[np.integer]) -> Hashes:
    """Return the sum of `hashes` between each two consecutive offsets in `starts`."""
    running: Hashes = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])
    differences: Hashes = np.diff(running[starts])
    return differences


@dataclass(frozen=True, eq=False)
class Inequalities:
    matrix: csr_array
    limits: Floats
    # The model row of each inequality, and the signed factor that restores it.
    row_indices: Ints
    scale: Floats

    @classmethod
    def from_model(cls, model: Model) -> Self:
        sizes = count_row_entries(model.matrix)
        # An empty row is dropped, unless it is violated.
        upper_rows = np.flatnonzero(np.isfinite(model.upper) & ((sizes > 0) | (model.upper < -TOLERANCE)))
        lower_rows = np.flatnonzero(np.isfinite(model.lower) & ((sizes > 0) | (model.lower > TOLERANCE)))
        binary = np.flatnonzero(model.domains == Domain.BINARY)
        rows, ones = np.concatenate([upper_rows, lower_rows]), np.ones(len(binary))
        positions, starts = locate_row_entries(model.matrix, rows)
        coefficients = model.matrix.data[positions]
        largest = np.maximum.reduceat(np.append(np.abs(coefficients), 0), starts[:-1])
        scale = np.where(sizes[rows] > 0, largest, 1.0) * np.repeat([1, -1], [len(upper_rows), len(lower_rows)])
        values = np.concatenate([coefficients / np.repeat(scale, sizes[rows]), ones, -ones])
        starts = np.append(starts, len(coefficients) + 1 + np.arange(2 * len(binary)))
        matrix = build_csr_matrix(
            values, np.concatenate([model.matrix.indices[positions], binary, binary]), starts, model.column_count
        )
        limits = np.concatenate([np.append(model.upper[upper_rows], model.lower[lower_rows]) / scale, ones, 0 * ones])
        return cls(
            matrix, limits, np.append(rows, np.full(2 * len(binary), FROM_DOMAIN)), np.concatenate([scale, ones, -ones])
        )

    def __len__(self) -> int:
        return len(self.limits)

    @cached_property
    def sizes(self) -> Ints:
        return count_row_entries(self.matrix)

    @cached_property
    def keys(self) -> list[tuple[object, ...]]:
        columns, values = self.matrix.indices.tolist(), self.matrix.data.tolist()
        spans = pairwise(self.matrix.indptr.tolist())
        return [(limit, *columns[a:b], *values[a:b]) for (a, b), limit in zip(spans, self.limits.tolist(), strict=True)]

    def select_rows(self, selection: Ints | Mask) -> Self:
        return type(self)(
            take_rows(self.matrix, selection),
            self.limits[selection],
            self.row_indices[selection],
            self.scale[selection],
        )

    def get_columns(self, inequality_index: int) -> Ints:
        return self.matrix.indices[
            self.matrix.indptr[inequality_index] : self.matrix.indptr[inequality_index + 1]
        ].astype(np.int64)

    def get_dense_row(self, inequality_index: int) -> Floats:
        row = np.zeros(self.matrix.shape[1])
        row[self.get_columns(inequality_index)] = self.matrix.data[
            self.matrix.indptr[inequality_index] : self.matrix.indptr[inequality_index + 1]
        ]
        return row

    def mark_rows_with_columns(self, columns: Mask) -> Mask:
        return np.bincount(get_entry_rows(self.matrix), columns[self.matrix.indices], len(self)) > 0

    def hash_sign_patterns(self, column_hashes: Hashes) -> Hashes:
        """Return one hash per row from `column_hashes`, equal for rows with the same columns and coefficient signs."""
        terms = column_hashes[self.matrix.indices]
        return sum_segments(np.where(self.matrix.data > 0, terms, terms * np.uint64(3)), self.matrix.indptr)

    def hash_rows(self, column_hashes: Hashes) -> Hashes:
        """Return one hash per row from `column_hashes`, equal for rows with equal quantized coefficients and limit."""
        terms = hash_integers(column_hashes[self.matrix.indices] ^ quantize_floats(self.matrix.data))
        return sum_segments(terms, self.matrix.indptr) ^ hash_integers(quantize_floats(self.limits), 1)

    def find_big_m_entries(self, is_integer: Mask) -> Mask:
        """Return a mask of the `is_integer` entries that are `BIG_M_RATIO` times their row's smallest entry."""
        is_large: Mask = np.abs(self.matrix.data) >= BIG_M_RATIO * np.repeat(self.min_coefficients, self.sizes)
        return is_integer[self.matrix.indices] & is_large

    def compute_violations(self, point: Floats, is_integer: Mask) -> Floats:
        """Return each row's violation at `point` as a multiple of its tolerance.

        Big-M terms do not increase the tolerance.
        """
        terms, rows = self.matrix.data * point[self.matrix.indices], get_entry_rows(self.matrix)
        is_big_m = self.find_big_m_entries(is_integer)
        limits = self.limits - np.bincount(rows, terms * is_big_m, len(self))
        size = np.maximum(np.abs(limits), np.bincount(rows, np.abs(terms) * ~is_big_m, len(self)))
        violation = np.bincount(rows, terms * ~is_big_m, len(self)) - limits
        return violation / (TOLERANCE * np.maximum(size, self.min_coefficients) + ROUNDING_ERROR * np.abs(self.limits))

    @cached_property
    def min_coefficients(self) -> Floats:
        """Return the smallest absolute coefficient of each row."""
        smallest = np.minimum.reduceat(np.append(np.abs(self.matrix.data), 1), self.matrix.indptr[:-1])
        return np.where(self.sizes > 0, smallest, 1.0)


def match_inequalities(inequalities: Inequalities, others: Inequalities, is_integer: Mask) -> Ints:
    """Return, for each of `inequalities`, the index of an equal row in `others`, or -1."""
    matches = np.full(len(inequalities), -1)
    if not len(inequalities) or not len(others):
        return matches
    if (exact_matches := _match_exact_copies(inequalities, others)) is not None:
        return exact_matches
    column_hashes = hash_integers(np.arange(inequalities.matrix.shape[1]))
    weights = 1 + (column_hashes >> np.uint64(11)) / 2.0**53
    # Sorting by sign pattern, then by a projection of the coefficients, makes equal rows adjacent.
    shapes = np.concatenate([item.hash_sign_patterns(column_hashes) for item in (inequalities, others)])
    projections = np.concatenate([item.matrix @ weights + item.limits for item in (inequalities, others)])
    order = np.argsort(projections)
    order = order[np.argsort(shapes[order], kind="stable")]
    positions, is_other = np.arange(len(order)), order >= len(inequalities)
    previous = np.maximum.accumulate(np.where(is_other, positions, 0))
    following = np.minimum.accumulate(np.where(is_other, positions, len(order) - 1)[::-1])[::-1]
    for neighbors in previous, following:
        query_rows, candidate_rows = order[~is_other], order[neighbors[~is_other]]
        is_candidate = (
            (candidate_rows >= len(inequalities))
            & (shapes[query_rows] == shapes[candidate_rows])
            & (matches[query_rows] < 0)
        )
        query_rows, candidate_rows = query_rows[is_candidate], candidate_rows[is_candidate] - len(inequalities)
        if len(query_rows):
            is_equal = _compare_coefficients(
                inequalities.select_rows(query_rows), others.select_rows(candidate_rows), is_integer
            )
            matches[query_rows[is_equal]] = candidate_rows[is_equal]
    return matches


def _match_exact_copies(inequalities: Inequalities, others: Inequalities) -> Ints | None:
    """Return the index in `others` of an exact copy of each of `inequalities`, or None if one is missing."""
    if len(inequalities) + len(others) > _MAX_DICTIONARY_ROW_COUNT:
        return None
    positions_by_key = {key: position for position, key in enumerate(others.keys)}
    matches = [positions_by_key.get(key, -1) for key in inequalities.keys]
    return None if -1 in matches else np.array(matches)


def _compare_coefficients(first: Inequalities, second: Inequalities, is_integer: Mask) -> Mask:
    """Compare the coefficients of `first` and `second`. In a big-M row, the smallest coefficient sets the tolerance."""
    rows, is_big_m = get_entry_rows(first.matrix), first.find_big_m_entries(is_integer)
    absolute_tolerance = TOLERANCE * first.min_coefficients + ROUNDING_ERROR
    tolerances = np.where(is_big_m, absolute_tolerance[rows], TOLERANCE * np.abs(first.matrix.data))
    is_equal: Mask = np.bincount(rows, np.abs(first.matrix.data - second.matrix.data) > tolerances, len(first)) == 0
    has_big_m = np.bincount(rows, is_big_m, len(first)) > 0
    return is_equal & (
        np.abs(first.limits - second.limits) <= absolute_tolerance + TOLERANCE * np.abs(first.limits) * ~has_big_m
    )
