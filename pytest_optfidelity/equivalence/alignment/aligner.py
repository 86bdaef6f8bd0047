"""Selects the mapping from the answer's columns to the reference's.

Unambiguous names take precedence. Indices and structure then generate candidates, and the one with the smallest model
distance is selected. The alignment records whether it is trusted, since `different` requires a trusted one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, islice, permutations

import numpy as np

from pytest_optfidelity.equivalence.alignment.candidates import CandidateGenerator
from pytest_optfidelity.equivalence.alignment.mapping_space import MappingSpace
from pytest_optfidelity.equivalence.canonical_form import hash_integers, quantize_floats
from pytest_optfidelity.equivalence.model_pair import AlignedPair
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.ir.arrays import Ints
from pytest_optfidelity.ir.sparse_model import Model

# The maximum column counts for trying pairwise swaps, and for trying all permutations.
MAX_SWAP_COLUMN_COUNT = 24
MAX_PERMUTATION_COLUMN_COUNT = 4
MAX_ALTERNATIVE_COUNT = 6
# The fraction of rows that must match in shape for a structural mapping to be trusted.
MIN_MATCHING_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class Alignment:
    aligned: AlignedPair
    is_trusted: bool
    # Other mappings that are consistent with the names and descriptions.
    alternatives: Iterable[AlignedPair] = ()
    # Whether names or descriptions identify each decision column individually.
    is_named: bool = False


def align_models(reference: Reference, answer: Model) -> Alignment:
    return _Aligner(reference, answer).find_best_alignment()


class _Aligner:
    def __init__(self, reference: Reference, answer: Model) -> None:
        self._reference, self._answer = reference.model, answer
        self._space = MappingSpace(reference, answer)
        self._generator = CandidateGenerator(self._space)

    def find_best_alignment(self) -> Alignment:
        candidates: dict[bytes, tuple[Ints, AlignedPair]] = {}
        for mapping in self._generator.generate_mappings():
            if mapping.tobytes() not in candidates:
                aligned = self._apply_mapping(mapping)
                if not aligned.is_unmapped.any() and not aligned.pair.distance:
                    return Alignment(aligned, is_trusted=True)
                candidates[mapping.tobytes()] = mapping, aligned
        ranked = sorted(
            candidates.values(),
            key=lambda e: (e[1].is_unmapped.sum(), e[1].pair.distance, -self._space.score_mapping(e[0])),
        )
        mapping, aligned = ranked[0]
        if self._space.is_determined_by_names(mapping):
            return Alignment(aligned, is_trusted=True, is_named=bool((self._space.classes[mapping] % 2).any()))
        improved = self._apply_mapping(swapped := self._run_local_search(mapping, aligned))
        if improved.pair.distance < aligned.pair.distance and improved.is_unmapped.sum() <= aligned.is_unmapped.sum():
            ranked.insert(0, (swapped, improved))
            mapping, aligned = ranked[0]
        others = [item for _, item in ranked[1:]]
        if (all_mappings := self._enumerate_mappings(mapping)) is not None:
            return Alignment(
                aligned, self._is_unique_alignment(aligned, is_exhaustive=True), map(self._apply_mapping, all_mappings)
            )
        alternatives = (
            self._apply_mapping(other)
            for other in self._iterate_neighbors(mapping, aligned)
            if self._space.has_matching_costs(other)
        )
        return Alignment(
            aligned,
            self._is_unique_alignment(aligned, is_exhaustive=False),
            chain(others, islice(alternatives, MAX_ALTERNATIVE_COUNT)),
        )

    def _enumerate_mappings(self, mapping: Ints) -> list[Ints] | None:
        """Return all other assignments of the unresolved columns of `mapping`, or None above the limit."""
        reference_columns, answer_columns = (
            np.flatnonzero(side % 2 == 0).tolist()
            for side in np.split(self._space.classes, [self._space.answer_offset])
        )
        size = max(len(reference_columns), len(answer_columns))
        if size > MAX_PERMUTATION_COLUMN_COUNT:
            return None
        mappings = []
        for order in dict.fromkeys(
            item[: len(answer_columns)]
            for item in permutations([*reference_columns, *[-1] * (size - len(reference_columns))])
        ):
            other = mapping.copy()
            other[answer_columns] = order
            if (other != mapping).any() and self._space.is_mapping_allowed(
                np.array(answer_columns), other[answer_columns]
            ):
                mappings.append(self._space.map_products(other))
        return mappings

    def _apply_mapping(self, mapping: Ints) -> AlignedPair:
        return AlignedPair.from_mapping(self._reference, self._answer, mapping, self._space.is_decision)

    def _find_movable_columns(self, mapping: Ints, aligned: AlignedPair) -> list[int]:
        """Return the answer columns that `mapping` assigns by structure and that occur in a mismatch of `aligned`."""
        pair = aligned.pair
        differs = ~np.isclose(pair.reference.cost * (pair.cost_factor or 1), pair.answer.cost)
        differs[pair.domain_mismatches] = True
        differs[pair.reference.inequalities.matrix[pair.unmatched_reference_rows].indices] = True
        differs[pair.answer.inequalities.matrix[pair.unmatched_answer_rows].indices] = True
        is_free = self._space.classes[self._space.answer_offset :] % 2 == 0
        is_free &= (
            [None in (column.sets or (None,)) for column in self._answer.columns]
            if not self._answer.is_from_linear_file
            else True
        )
        has_few_columns = is_free.sum() <= MAX_SWAP_COLUMN_COUNT // 2
        columns: Ints = np.flatnonzero(is_free & (differs[aligned.answer_columns] | has_few_columns))
        return [int(column) for column in columns[:MAX_SWAP_COLUMN_COUNT]]

    def _iterate_neighbors(self, mapping: Ints, aligned: AlignedPair) -> Iterator[Ints]:
        columns = self._find_movable_columns(mapping, aligned)
        if len(columns) <= MAX_PERMUTATION_COLUMN_COUNT:
            moves = [(columns, list(order)) for order in permutations(columns)][1:]
        else:
            moves = [([first, other], [other, first]) for first, other in combinations(columns, 2)]
        for before, after in moves if self._answer.matrix.nnz < 20_000 else ():
            other = mapping.copy()
            other[before] = mapping[after]
            if self._space.is_mapping_allowed(np.array(before), other[before]) and (other != mapping).any():
                yield self._space.map_products(other)

    def _run_local_search(self, mapping: Ints, aligned: AlignedPair) -> Ints:
        for _ in range(MAX_PERMUTATION_COLUMN_COUNT):
            best = max([mapping, *self._iterate_neighbors(mapping, aligned)], key=self._space.score_mapping)
            if best is mapping:
                break
            mapping = best
        return mapping

    def _is_unique_alignment(self, aligned: AlignedPair, is_exhaustive: bool) -> bool:
        """Return whether enough rows and costs of `aligned` match to exclude every other mapping."""
        pair = aligned.pair
        column_hashes = hash_integers(np.arange(len(pair.is_shared)))
        reference_rows, answer_rows = (
            side.inequalities.select_rows(side.inequalities.sizes > 1) for side in (pair.reference, pair.answer)
        )
        has_same_shape = np.isin(
            answer_rows.hash_sign_patterns(column_hashes), reference_rows.hash_sign_patterns(column_hashes)
        )
        same_cost = (pair.reference.cost != 0) & (
            pair.cost_factor is not None or np.isclose(np.abs(pair.reference.cost), np.abs(pair.answer.cost))
        )
        is_forced = (
            pair.cost_factor is not None
            and len(np.unique(quantize_floats(pair.reference.cost[pair.is_decision]))) == pair.is_decision.sum()
        )
        match_count = has_same_shape.sum() + same_cost.sum()
        has_enough_matches = match_count >= MIN_MATCHING_FRACTION * (
            min(len(reference_rows), len(answer_rows)) + np.count_nonzero(pair.reference.cost)
        )
        return bool(
            is_forced or (has_enough_matches and not self._generator.is_ambiguous) or (is_exhaustive and match_count)
        )
