"""Generates candidate column mappings from indices, row structure and costs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from pytest_optfidelity.equivalence.alignment.color_refinement import map_by_structure
from pytest_optfidelity.equivalence.alignment.mapping_space import MappingSpace
from pytest_optfidelity.equivalence.alignment.name_matching import VariableFamily, iterate_index_mappings
from pytest_optfidelity.equivalence.elimination import eliminate_columns, find_defined_columns
from pytest_optfidelity.ir.arrays import Ints

MAX_INDEX_MAPPING_COUNT = 400
# Classes from this offset on contain columns whose mapping is fixed.
FIXED_CLASS_OFFSET = 2**40


class CandidateGenerator:
    def __init__(self, space: MappingSpace) -> None:
        self._space, self._reference, self._answer = space, space.reference, space.answer
        # Whether the structural search was truncated, so that its mapping may not be unique.
        self.is_ambiguous = False

    def generate_mappings(self) -> Iterator[Ints]:
        are_linear_files = self._reference.is_from_linear_file and self._answer.is_from_linear_file
        is_indexed = False
        for indexed in () if are_linear_files else self._map_by_indices():
            yield indexed
            if self._space.is_determined_by_names(indexed):
                return
            is_indexed = True
        # Indices over the problem's sets determine the mapping, so structure is not needed.
        if not (
            is_indexed
            and all(family.first_column.sets and all(family.first_column.sets) for family in self._space.families[1])
        ):
            yield from self._map_by_structure()
            yield from self._map_by_costs()
        yield from self._map_by_indices() if are_linear_files else ()

    def _map_by_structure(self) -> Iterator[Ints]:
        result = map_by_structure(self._reference, self._answer, self._space.classes)
        self.is_ambiguous = result.is_ambiguous
        yield self._space.prune_auxiliaries(result.mapping)
        # Slacks, totals and constants change the rows that contain them, so also map the models after eliminating them.
        models = self._reference, self._answer
        classes = np.split(self._space.classes, [self._space.answer_offset])
        reduced = [
            eliminate_columns(model, find_defined_columns(model) & (side_classes == 0))
            for model, side_classes in zip(models, classes, strict=True)
        ]
        wider = int(self._answer.column_count >= self._space.answer_offset)
        for sides in dict.fromkeys(tuple(s for s in item if reduced[s].eliminated.any()) for item in ([0, 1], [wider])):
            if sides:
                fixed_classes = [
                    np.where(reduced[s].eliminated & (s in sides), FIXED_CLASS_OFFSET + s, classes[s]) for s in (0, 1)
                ]
                first, second = (reduced[s].model if s in sides else models[s] for s in (0, 1))
                result = map_by_structure(first, second, np.concatenate(fixed_classes).astype(np.uint64))
                self.is_ambiguous = result.is_ambiguous or (
                    self.is_ambiguous and self._answer.column_count == self._space.answer_offset
                )
                # A variable that both models define similarly stays mapped, since its definition may be wrong.
                completed = self._complete_mapping(result.mapping)
                yield self._space.prune_auxiliaries(
                    np.where(self._space.mark_supported_columns(completed), completed, result.mapping)
                )
        # An equality lets the same objective be written with different costs.
        if any((model.lower == model.upper).any() for model in models):
            first, second = (replace(model, cost=0 * model.cost) for model in models)
            yield self._space.prune_auxiliaries(map_by_structure(first, second, self._space.classes).mapping)

    def _map_by_costs(self) -> Iterator[Ints]:
        """Return a mapping of the decision columns by cost, if the costs are nonzero and distinct."""
        decisions = np.flatnonzero(self._space.is_decision)
        reference_costs, answer_costs = self._space.quantized_costs
        numbers = dict(zip(reference_costs[decisions].tolist(), decisions.tolist(), strict=True))
        mapping = np.array([numbers.get(cost, -1) for cost in answer_costs.tolist()])
        is_complete = np.array_equal(np.sort(mapping[mapping >= 0]), decisions)
        if is_complete and 0 not in numbers and self._space.is_mapping_allowed(np.arange(len(mapping)), mapping):
            yield self._space.prune_auxiliaries(self._complete_mapping(mapping))

    def _map_by_indices(self) -> Iterator[Ints]:
        """Yield the index-based mapping with the highest score, and the mapping that covers the most decisions."""
        reference_families, answer_families = self._space.families
        if len(reference_families) * len(answer_families) > MAX_INDEX_MAPPING_COUNT:
            return
        options = []
        for family in answer_families:
            others = (
                [self._space.named_families[family]]
                if family in self._space.named_families
                else [f for f in reference_families if f not in self._space.named_families.values()]
            )
            index_mappings = [(other, item) for other in others for item in iterate_index_mappings(family, other)]
            index_mappings = [
                (other, item)
                for other, item in index_mappings
                if self._space.is_mapping_allowed(family.column_indices, item)
            ]
            options.append(
                [*index_mappings, *[None] * (family not in self._space.named_families or not index_mappings)]
            )
        # A single variable with an index mapping is never left unmapped.
        if len(options) == 1 < len(options[0]):
            options[0] = [index_mapping for index_mapping in options[0] if index_mapping is not None]
        mappings = []
        for choice in islice((c for c in product(*options) if _has_distinct_targets(c)), MAX_INDEX_MAPPING_COUNT):
            mapping = np.full(self._answer.column_count, -1)
            for family, index_mapping in zip(answer_families, choice, strict=True):
                mapping[family.column_indices] = -1 if index_mapping is None else index_mapping[1]
            mappings.append(self._space.map_products(mapping))
        scores = [self._space.score_mapping(mapping) if len(mappings) > 1 else 0.0 for mapping in mappings]
        covered = [self._space.is_decision[mapping[mapping >= 0]].sum() for mapping in mappings]
        ranks = (
            lambda position: (scores[position], covered[position]),
            lambda position: (covered[position], scores[position]),
        )
        for position in dict.fromkeys(max(range(len(mappings)), key=rank) for rank in ranks) if mappings else ():
            if (mappings[position] >= 0).any():
                yield self._space.prune_auxiliaries(self._complete_mapping(mappings[position]))

    def _complete_mapping(self, mapping: Ints) -> Ints:
        """Extend `mapping` to its unmapped columns, such as scalars, by color refinement."""
        if (mapping >= 0).all():
            return mapping
        classes = self._space.classes.copy()
        reference_classes, answer_classes = np.split(classes, [self._space.answer_offset])
        paired = np.flatnonzero(mapping >= 0)
        answer_classes[paired] = reference_classes[mapping[paired]] = FIXED_CLASS_OFFSET + mapping[paired].astype(
            np.uint64
        )
        answer_classes[(mapping < 0) & [any(column.sets) for column in self._answer.columns]] = 2 * FIXED_CLASS_OFFSET
        if not np.isin(answer_classes[mapping < 0], reference_classes).any():
            return mapping
        return map_by_structure(self._reference, self._answer, classes).mapping


def _has_distinct_targets(choice: Sequence[tuple[VariableFamily, Ints] | None]) -> bool:
    targets = [index_mapping[0] for index_mapping in choice if index_mapping is not None]
    return len(set(targets)) == len(targets)
