"""Restates an answer whose variables are an affine function of the reference's decision variables.

One defined column is added to the answer for each restated decision. Substitution then eliminates the original
variables where the map is one-to-one, so that rows are compared over the reference's variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, vstack

from pytest_optfidelity.equivalence.canonical_form import hash_integers
from pytest_optfidelity.equivalence.model_pair import AlignedPair
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.ir.arrays import Floats, Ints
from pytest_optfidelity.ir.sparse_model import Domain, Model, Source


class MapKind(IntEnum):
    """The kind of a `DecisionMap`. Members are declared in order of preference."""

    IDENTITY = 0
    AFFINE = 1
    SUM = 2
    # Inferred from the rows or the index order: path flows over an arc, a slack, a running total.
    DERIVED = 3


class DecisionMap(NamedTuple):
    """`x[columns] = matrix @ z + offset`, for the reference's columns x and the answer's columns z."""

    columns: Ints
    matrix: csr_array
    offset: Floats
    kind: MapKind
    # Whether the answer's description of the variable indicates this restatement.
    is_described: bool = False


@dataclass(frozen=True, eq=False)
class Restatement:
    reference: Reference
    original: Model
    # The reference column of each column of `original`, or -1.
    mapping: Ints
    maps: Sequence[DecisionMap] = ()

    @cached_property
    def answer(self) -> Model:
        """Return the original answer model, extended with a column and a defining row for each restated decision."""
        answer = self.original
        if not self.maps:
            return answer
        matrix = csr_array(vstack([item.matrix for item in self.maps], format="csr"))
        offset, count = np.concatenate([item.offset for item in self.maps]), matrix.shape[0]
        origins = matrix.indices[matrix.indptr[:-1]].tolist()
        columns = [replace(answer.columns[origin], is_auxiliary=False) for origin in origins]
        is_fractional = ~answer.is_integer[matrix.indices] | (matrix.data % 1 != 0)
        is_integer = (np.add.reduceat(is_fractional, matrix.indptr[:-1]) == 0) & (offset % 1 == 0)
        is_complement = (np.diff(matrix.indptr) == 1) & (matrix.sum(axis=1) == -1) & (offset == 1)
        is_binary = is_complement & (answer.domains[origins] == Domain.BINARY)
        rows = hstack([answer.matrix, csr_array((answer.row_count, count))]), hstack([matrix, -eye_array(count)])
        return replace(
            answer,
            names=[*answer.names, *(f"_decision[{number}]" for number in range(count))],
            columns=[*answer.columns, *columns],
            domains=np.append(answer.domains, np.where(is_binary, Domain.BINARY, is_integer)),
            matrix=csr_array(vstack(rows, format="csr")),
            lower=np.append(answer.lower, -offset),
            upper=np.append(answer.upper, -offset),
            sources=[*answer.sources, Source("restated decision", is_implicit=True)],
            source_indices=np.append(answer.source_indices, np.full(count, len(answer.sources))),
            cost=np.append(answer.cost, np.zeros(count)),
        )

    @cached_property
    def aligned(self) -> AlignedPair:
        mapping = np.concatenate([self.mapping, *(item.columns for item in self.maps)])
        return AlignedPair.from_mapping(self.reference.model, self.answer, mapping, self.reference.is_decision)

    @classmethod
    def from_aligned(cls, reference: Reference, answer: Model, aligned: AlignedPair) -> Restatement:
        columns = aligned.answer_columns
        restatement = cls(reference, answer, np.where(columns < reference.model.column_count, columns, -1))
        vars(restatement)["aligned"] = aligned
        return restatement

    def unmap_dissimilar_auxiliaries(self) -> Restatement:
        """Unmap each auxiliary column that lacks most rows of its counterpart, if some auxiliary is unmapped."""
        pair, columns = self.aligned.pair, self.reference.model.columns
        mapped = np.flatnonzero(pair.is_shared & ~pair.is_decision & (pair.reference.cost == 0))
        if not len(mapped) or not (pair.answer.is_active & ~pair.is_shared).any():
            return self
        hashes = hash_integers(np.arange(len(pair.is_shared)))
        reference, answer = pair.reference.inequalities, pair.answer.inequalities
        has_counterpart = np.isin(reference.hash_sign_patterns(hashes), answer.hash_sign_patterns(hashes))
        families = np.array([columns[column].family for column in mapped.tolist()])
        mapping = self.mapping.copy()
        for family in np.unique(families):
            members = mapped[families == family]
            rows = reference.mark_rows_with_columns(np.isin(np.arange(len(hashes)), members)) & (reference.sizes > 1)
            if rows.any() and has_counterpart[rows].mean() <= 0.5 and not columns[members[0]].is_generated:
                mapping[np.isin(mapping, members)] = -1
        pruned = replace(self, mapping=mapping)
        is_changed = (mapping != self.mapping).any() and not pruned.aligned.is_unmapped.any()
        return pruned if is_changed and not pair.answer.model.products else self

    def convert_points(self, reference_points: Floats, answer_points: Floats) -> Floats:
        """Stack `answer_points` and `reference_points`, converted to the columns of the aligned pair."""
        count = len(answer_points)
        points = np.zeros((count + len(reference_points), len(self.aligned.pair.is_shared)))
        restated = ((item.matrix @ answer_points.T).T + item.offset for item in self.maps)
        points[:count, self.aligned.answer_columns] = np.hstack([answer_points, *restated])
        points[count:, : reference_points.shape[1]] = reference_points
        return points
