"""The sparse model: lower <= matrix @ x <= upper, with a linear objective.

Every bound is stored as a row, so that it has a source statement like any other constraint. A row is an equality or has
one finite side. A quadratic term is a separate column, which `products` maps to its two factors.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from pytest_optfidelity.ir.arrays import Floats, Ints, Mask, Member

TOLERANCE = 1e-6


class Domain(IntEnum):
    CONTINUOUS = 0
    INTEGER = 1
    BINARY = 2


@dataclass(frozen=True, slots=True)
class Source:
    """The statement that a group of rows was generated from."""

    family: str
    line: int | None = None
    text: str = ""
    # A default bound or a restatement: it is enforced, but never reported as redundant.
    is_implicit: bool = False


@dataclass(frozen=True, slots=True)
class Column:
    family: str
    index: tuple[Member, ...] = ()
    description: str = ""
    # The spec's set for each index, if the answer declares it; `index` then contains that set's labels.
    sets: tuple[str | None, ...] = ()
    declaration: Source | None = None
    is_auxiliary: bool = False
    # Created by linearization, and not declared by the author.
    is_generated: bool = False
    # The spec accepts both an integer and a continuous domain.
    has_flexible_domain: bool = False


class LazySequence[T](Sequence[T]):
    """A sequence whose items are created on first access, since a comparison of large files accesses few items."""

    def __init__(self, length: int, create_item: Callable[[int], T]) -> None:
        self._length, self._create_item = length, create_item
        self._items: dict[int, T] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, position: Any) -> Any:
        if position not in self._items:
            self._items[position] = self._create_item(range(self._length)[position])
        return self._items[position]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


@dataclass(frozen=True, eq=False)
class Model:
    names: Sequence[str]
    columns: Sequence[Column]
    domains: Ints
    matrix: csr_array
    lower: Floats
    upper: Floats
    sources: Sequence[Source]
    source_indices: Ints
    cost: Floats
    offset: float
    maximize: bool
    objective: Source
    # (column, factor, factor)
    products: tuple[tuple[int, int, int], ...] = ()
    notes: tuple[str, ...] = ()
    # Parsed from a linear LP or MPS file, so the columns have no metadata beyond their names.
    is_from_linear_file: bool = False

    @property
    def column_count(self) -> int:
        return len(self.cost)

    @property
    def row_count(self) -> int:
        return len(self.lower)

    @cached_property
    def is_integer(self) -> Mask:
        return self.domains > Domain.CONTINUOUS

    @property
    def sign(self) -> float:
        """Return the factor, 1 or -1, that converts the objective to minimization."""
        return -1.0 if self.maximize else 1.0

    def get_row_source(self, row: int) -> Source:
        return self.sources[int(self.source_indices[row])]

    def get_row(self, row: int) -> tuple[Ints, Floats]:
        return get_row_entries(self.matrix, row)

    def select_rows(self, rows: Ints | Mask) -> Self:
        return replace(
            self,
            matrix=take_rows(self.matrix, rows),
            lower=self.lower[rows],
            upper=self.upper[rows],
            source_indices=self.source_indices[rows],
        )


def build_csr_matrix(values: ArrayLike, columns: ArrayLike, starts: ArrayLike, column_count: int) -> csr_array:
    """Build a matrix from CSR arrays, with sorted column indices."""
    matrix = wrap_csr_arrays(
        np.asarray(values, np.float64), np.asarray(columns, np.int64), np.asarray(starts, np.int64), column_count
    )
    matrix.sort_indices()
    return matrix


def wrap_csr_arrays(values: Floats, columns: NDArray[Any], starts: NDArray[Any], column_count: int) -> csr_array:
    """Return a matrix over valid CSR arrays, without scipy's validation, which dominates on a small matrix."""
    matrix = copy(_create_matrix_template(len(starts) - 1, column_count))
    matrix.data, matrix.indices, matrix.indptr = values, columns.astype(starts.dtype, copy=False), starts
    return matrix


@lru_cache(256)
def _create_matrix_template(row_count: int, column_count: int) -> csr_array:
    """Return a matrix of this shape without `indptr`, so that the cached object has a constant size."""
    matrix = csr_array((row_count, column_count))
    del matrix.indptr
    return matrix


def get_row_entries(matrix: csr_array, row: int) -> tuple[Ints, Floats]:
    """Return the column indices and the coefficients of `row` in `matrix`."""
    span = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[span].astype(np.int64), matrix.data[span]


def locate_row_entries(matrix: csr_array, rows: Ints) -> tuple[Ints, Ints]:
    """Return the storage positions of the entries of `rows`, and the offset of each row among them."""
    sizes = matrix.indptr[rows + 1] - matrix.indptr[rows]
    starts = np.zeros(len(rows) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return (matrix.indptr[rows] - starts[:-1]).repeat(sizes) + np.arange(starts[-1]), starts


def take_rows(matrix: csr_array, rows: Ints | Mask) -> csr_array:
    """Return `matrix[rows]`, without scipy's index validation, which dominates on a small matrix."""
    positions, starts = locate_row_entries(matrix, rows.nonzero()[0] if rows.dtype == bool else rows.astype(np.int64))
    return wrap_csr_arrays(matrix.data[positions], matrix.indices[positions], starts, matrix.shape[1])


def count_row_entries(matrix: csr_array) -> Ints:
    return (matrix.indptr[1:] - matrix.indptr[:-1]).astype(np.int64, copy=False)


def get_entry_rows(matrix: csr_array) -> Ints:
    """Return the row index of each stored entry of `matrix`."""
    return np.arange(matrix.shape[0]).repeat(count_row_entries(matrix))


def format_column_name(family: str, index: Sequence[Member]) -> str:
    return f"{family}[{','.join(map(str, index))}]" if index else family
