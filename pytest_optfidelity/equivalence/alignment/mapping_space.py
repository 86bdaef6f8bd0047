"""Represents the column mappings that names and descriptions allow, and scores them.

A mapping is an array that contains, for each answer column, a reference column index or -1.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pytest_optfidelity.equivalence.alignment.color_refinement import estimate_cost_factor
from pytest_optfidelity.equivalence.alignment.name_matching import (
    VariableFamily,
    group_families,
    has_descriptive_names,
    match_columns_by_name,
    match_families_by_name,
)
from pytest_optfidelity.equivalence.canonical_form import Inequalities, hash_integers, quantize_floats
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.ir.arrays import Ints, Mask
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds, compute_implied_bounds
from pytest_optfidelity.ir.sparse_model import Domain, Model


class MappingSpace:
    def __init__(self, reference: Reference, answer: Model) -> None:
        self.reference, self.answer, self.is_decision = reference.model, answer, reference.is_decision
        self.answer_offset = reference.model.column_count
        # Only columns of the same class may be paired. Reference columns come first, up to `answer_offset`.
        self.classes = np.zeros(self.answer_offset + answer.column_count, np.uint64)
        self.named_families: dict[VariableFamily, VariableFamily] = {}
        self._apply_name_matches()

    @cached_property
    def families(self) -> tuple[list[VariableFamily], list[VariableFamily]]:
        return group_families(self.reference), group_families(self.answer)

    def _apply_name_matches(self) -> None:
        for model, start in (self.reference, 0), (self.answer, self.answer_offset):
            if not model.is_from_linear_file:
                self.classes[start : start + model.column_count] = [column.is_generated for column in model.columns]
        if not (has_descriptive_names(self.reference) and has_descriptive_names(self.answer)):
            return
        self.named_families = match_families_by_name(*self.families)
        for answer_family, reference_family in self.named_families.items():
            self.classes[
                np.append(reference_family.column_indices, answer_family.column_indices + self.answer_offset)
            ] = 2 + 2 * reference_family.column_indices[0]
        for answer_index, other in match_columns_by_name(self.reference, self.answer).items():
            if self.classes[other] == self.classes[answer_index + self.answer_offset]:
                self.classes[[other, answer_index + self.answer_offset]] = 3 + 2 * other

    def is_mapping_allowed(self, columns: Ints, reference_columns: Ints) -> bool:
        return bool(
            (self.classes[columns + self.answer_offset] == self.classes[reference_columns])[
                reference_columns >= 0
            ].all()
        )

    def is_determined_by_names(self, mapping: Ints) -> bool:
        columns = np.flatnonzero((mapping >= 0) & self.is_decision[mapping])
        if len(columns) < self.is_decision.sum():
            return False
        is_named = self.classes[columns + self.answer_offset] % 2 == 1
        # If names determine all other columns, they determine the last one too.
        if (~is_named).sum() <= (self.answer.column_count == self.answer_offset):
            return True
        for family in self.families[1] if not self.answer.is_from_linear_file else ():
            sets = family.first_column.sets
            is_typed = any(sets) and None not in sets and len(set(sets)) == len(sets)
            if is_typed and (
                family in self.named_families or all(_count_indexed_families(sets, side) == 1 for side in self.families)
            ):
                is_named |= np.isin(columns, family.column_indices)
        return bool(is_named.all())

    def map_products(self, mapping: Ints) -> Ints:
        if not (self.answer.products or self.reference.products):
            return mapping.copy()
        reference_products = {frozenset(factors): column for column, *factors in self.reference.products}
        mapping = np.where(np.isin(mapping, list(reference_products.values())), -1, mapping)
        for column, first, second in self.answer.products:
            mapping[column] = reference_products.get(frozenset((int(mapping[first]), int(mapping[second]))), -1)
        return mapping

    def prune_auxiliaries(self, mapping: Ints) -> Ints:
        """Unmap the auxiliary columns of `mapping` that no matching row or cost supports."""
        mapping = self.map_products(mapping)
        if self.is_decision.all():
            return mapping
        is_used = self.mark_supported_columns(mapping)
        is_used[[column for column, _, _ in self.answer.products]] = True
        for family in self.families[1]:
            is_used[family.column_indices] = is_used[family.column_indices].any()
        return np.where(self.is_decision[mapping] | (is_used & ~self._mark_domain_conflicts(mapping)), mapping, -1)

    def _mark_domain_conflicts(self, mapping: Ints) -> Mask:
        """Return a mask of the pairs in `mapping` that join a binary column and a column with upper bound above 1."""
        is_answer_binary = self.answer.domains == Domain.BINARY
        has_conflict: Mask = (mapping >= 0) & (is_answer_binary != (self.reference.domains[mapping] == Domain.BINARY))
        if has_conflict.any():
            limits = np.where(
                is_answer_binary,
                compute_implied_bounds(self.reference).upper[mapping],
                compute_explicit_bounds(self.answer).upper,
            )
            has_conflict &= (limits > 1) & np.isfinite(limits)
        return has_conflict

    @cached_property
    def _inequalities(self) -> tuple[Inequalities, Inequalities]:
        return Inequalities.from_model(self.reference), Inequalities.from_model(self.answer)

    @cached_property
    def _reference_hashes(self) -> tuple[np.ndarray, np.ndarray]:
        column_hashes = hash_integers(np.arange(self.answer_offset))
        return np.sort(self._inequalities[0].hash_sign_patterns(column_hashes)), np.sort(
            self._inequalities[0].hash_rows(column_hashes)
        )

    def _mark_matches(self, mapping: Ints) -> tuple[Mask, Mask, Mask]:
        """Return three answer masks under `mapping`: rows with a matching sign pattern, equal rows, and equal costs."""
        column_hashes = hash_integers(np.where(mapping >= 0, mapping, self.answer_offset + np.arange(len(mapping))))
        hashes = self._inequalities[1].hash_sign_patterns(column_hashes), self._inequalities[1].hash_rows(column_hashes)
        shapes, contents = (
            np.append(reference_hashes, np.uint64(0))[np.searchsorted(reference_hashes, answer_keys)] == answer_keys
            for reference_hashes, answer_keys in zip(self._reference_hashes, hashes, strict=True)
        )
        reference_keys, answer_keys = self.quantized_costs
        return shapes, contents, (mapping >= 0) & (answer_keys == reference_keys[mapping])

    @cached_property
    def quantized_costs(self) -> tuple[np.ndarray, np.ndarray]:
        reference_cost, answer_cost = (model.sign * model.cost for model in (self.reference, self.answer))
        return quantize_floats(reference_cost * estimate_cost_factor(reference_cost, answer_cost)), quantize_floats(
            answer_cost
        )

    def has_matching_costs(self, mapping: Ints) -> bool:
        return bool(self._mark_matches(mapping)[2][mapping >= 0].all())

    def score_mapping(self, mapping: Ints) -> float:
        shapes, contents, costs = self._mark_matches(mapping)
        domains = (mapping >= 0) & (self.answer.is_integer == self.reference.is_integer[mapping])
        return float(shapes.sum() + contents.sum() + costs.sum() + domains.sum())

    def mark_supported_columns(self, mapping: Ints) -> Mask:
        """Return a mask of the answer columns that have a matching cost or row sign pattern under `mapping`."""
        shapes, _, costs = self._mark_matches(mapping)
        is_supported: Mask = costs & (self.answer.cost != 0)
        is_supported[self._inequalities[1].matrix[shapes & (self._inequalities[1].sizes > 1)].indices] = True
        return is_supported


def _count_indexed_families(sets: Sequence[str | None], families: Sequence[VariableFamily]) -> int:
    return sum(sorted(map(str, family.first_column.sets)) == sorted(map(str, sets)) for family in families)
