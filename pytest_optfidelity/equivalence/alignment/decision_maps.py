"""Generates candidate affine maps from answer columns to one decision variable of the reference."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array, diags_array

from pytest_optfidelity.equivalence.alignment.mapping_space import MappingSpace
from pytest_optfidelity.equivalence.alignment.name_matching import VariableFamily, iterate_index_mappings
from pytest_optfidelity.equivalence.alignment.restatement import DecisionMap, MapKind
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.ir.arrays import Floats, Ints, Member
from pytest_optfidelity.ir.sparse_model import Model, Source, take_rows

# A scalar decision may be an element of an indexed variable, such as x1, of at most this size.
MAX_WRITTEN_OUT_SIZE = 6
MAX_DIFFERENCED_SIZE = 300
# Above this number of scalar decisions, each keeps the column assigned by the aligner.
MAX_PERMUTED_SCALAR_COUNT = 4
# Description words that indicate a unit conversion, a complement or an offset.
SCALE_WORDS = re.compile(
    r"\b(?:fraction|share|proportion|percent|hundred|thousand|million|dozen|kilo|kg|gram|tonne|tons?\b|cents\b"
    r"|minute|hour|batch|lots\b)"
)
COMPLEMENT_WORDS = re.compile(
    r"\b(?:not\b|closed|unused|unselected|remain|left\b|residual|idle|spare|off\b|reject|skip|exclu|omit|below|before)"
)
ORIGIN_WORDS = re.compile(
    r"\b(?:complet|finish|ends?\b|start|above|beyond|excess|delay|wait|after|offset|relative|cent(?:er|re)|additional"
    r"|cumulative|running|so far|increment|change)"
)


class DecisionMapGenerator:
    def __init__(self, space: MappingSpace) -> None:
        self._space = space
        self._reference, self._answer = AnalyzedModel(space.reference), AnalyzedModel(space.answer)
        self._scalar_count = sum(len(f.columns) == 1 and not f.first_column.is_auxiliary for f in space.families[0])
        self.is_exhaustive = self._scalar_count <= MAX_PERMUTED_SCALAR_COUNT

    def is_mapped_by_index(self, decision: VariableFamily, mapping: Ints) -> bool:
        """Return whether `mapping` assigns the columns of `decision` by index or by cost, rather than by structure."""
        costs = self._reference.cost[decision.column_indices]
        columns = np.flatnonzero(np.isin(mapping, decision.column_indices))
        if not len(columns) or len(np.unique(costs)) == len(costs):
            return True
        return any(
            np.array_equal(mapping[family.column_indices], candidate)
            for family in self._space.families[1]
            if columns[0] in family.column_indices
            for candidate in [
                *iterate_index_mappings(family, decision),
                *[decision.column_indices] * (not self._answer.model.is_from_linear_file),
            ]
        )

    def generate_maps(self, decision: VariableFamily, mapping: Ints) -> list[DecisionMap]:
        """Return the distinct candidate maps for `decision`, including the map defined by `mapping`."""
        maps: list[DecisionMap] = []
        for reference_columns, answer_columns in self._iterate_assignments(decision, mapping):
            maps += self._iterate_affine_maps(reference_columns, answer_columns)
        is_named = (self._space.classes[decision.column_indices] > 1).any()
        if (self.is_exhaustive or decision.axes) and not (
            is_named and any(len(item.columns) == len(decision.columns) for item in maps)
        ):
            maps += [*self._iterate_sums(decision), *self._iterate_row_expressions(decision)]
        for item in [item for item in maps if item.kind == MapKind.IDENTITY and len(item.columns) > 1]:
            maps += [*self._iterate_differences(item), *self._iterate_slack_maps(item, mapping)]
        distinct: dict[bytes, DecisionMap] = {}
        for item in maps:
            arrays = item.columns, item.matrix.indices, item.matrix.data.round(9), item.offset.round(9) + 0.0
            distinct.setdefault(b"".join(array.astype(float).tobytes() for array in arrays), item)
        return list(distinct.values())

    def _iterate_assignments(self, decision: VariableFamily, mapping: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield the one-to-one `(reference_columns, answer_columns)` assignments for `decision` that names allow."""
        columns = np.flatnonzero(np.isin(mapping, decision.column_indices))
        answer_families = self._space.families[1]
        # A structural mapping may take a few arbitrary columns of a larger variable.
        is_complete_family = any(np.array_equal(columns, family.column_indices) for family in answer_families)
        assignments = [(columns, mapping[columns])] * is_complete_family
        is_scalar = len(decision.columns) == 1
        lacks_scalars = is_scalar and sum(len(family.columns) == 1 for family in answer_families) < self._scalar_count
        for family in answer_families if self.is_exhaustive or not is_scalar else ():
            if len(family.columns) == len(decision.columns):
                assignments.append((family.column_indices, decision.column_indices))
            elif lacks_scalars and len(family.columns) <= MAX_WRITTEN_OUT_SIZE and len(family.axes) == 1:
                assignments += [(column, decision.column_indices) for column in family.column_indices[:, None]]
            if index_mappings := list(iterate_index_mappings(family, decision)):
                if len(family.axes) == len(decision.axes) and len(family.columns) == len(decision.columns):
                    # Indices are more reliable than the order of the columns.
                    assignments.pop()
                assignments += [(family.column_indices, item) for item in index_mappings]
        for answer_columns, reference_columns in assignments:
            order = np.argsort(reference_columns)[np.sum(reference_columns < 0) :]
            if len(order) and self._space.is_mapping_allowed(answer_columns[order], reference_columns[order]):
                yield reference_columns[order], answer_columns[order]

    def _iterate_affine_maps(self, reference_columns: Ints, answer_columns: Ints) -> Iterator[DecisionMap]:
        """Yield the identity map from `answer_columns` to `reference_columns`, then scaled and shifted maps."""
        reference, answer, count = self._reference, self._answer, len(answer_columns)
        columns = answer.model.columns[answer_columns[0]], reference.model.columns[reference_columns[0]]
        texts = [f"{column.family} {column.description}".lower().replace("_", " ") for column in columns]
        is_scaled, is_complemented, is_shifted = (
            bool(set(words.findall(texts[0])) - set(words.findall(texts[1])))
            for words in (SCALE_WORDS, COMPLEMENT_WORDS, ORIGIN_WORDS)
        )
        is_integer = reference.model.is_integer[reference_columns]
        for scale in self._iterate_scales(reference_columns, answer_columns):
            matrix = csr_array((scale, answer_columns, np.arange(count + 1)), (count, answer.model.column_count))
            for offset in self._iterate_offsets(reference_columns, matrix):
                if (scale == 1).all() and not offset.any():
                    yield DecisionMap(reference_columns, matrix, offset, MapKind.IDENTITY, is_shifted)
                elif not (scale[is_integer] % 1).any() and not (offset[is_integer] % 1).any():
                    is_described = is_complemented if scale.min() < 0 else is_shifted or not offset.any()
                    is_described &= is_scaled or bool((np.abs(scale) == 1).all())
                    yield DecisionMap(reference_columns, matrix, offset, MapKind.AFFINE, is_described)

    def _iterate_scales(self, reference_columns: Ints, answer_columns: Ints) -> Iterator[Floats]:
        reference, answer = self._reference, self._answer
        yield from (np.full(len(answer_columns), sign) for sign in (1.0, -1.0))
        ratios = [(answer.cost[answer_columns], reference.cost[reference_columns])]
        ratios += [
            (np.subtract(*reference_bounds)[reference_columns], np.subtract(*answer_bounds)[answer_columns])
            for reference_bounds, answer_bounds in (
                (reference.explicit_bounds, answer.explicit_bounds),
                (reference.implied_bounds, answer.implied_bounds),
            )
        ]
        for numerators, denominators in ratios if not reference.is_binary[reference_columns].all() else ():
            with np.errstate(all="ignore"):
                scale = numerators / denominators
            if (is_known := np.isfinite(scale) & (scale != 0)).any():
                yield _round_significant(np.where(is_known, scale, np.median(scale[is_known]) or 1.0))

    def _iterate_offsets(self, reference_columns: Ints, matrix: csr_array) -> Iterator[Floats]:
        yield np.zeros(len(reference_columns))
        reference, answer = self._reference, self._answer
        for reference_bounds, answer_bounds in (
            (reference.explicit_bounds, answer.explicit_bounds),
            (reference.implied_bounds, answer.implied_bounds),
        ):
            activities = -answer_bounds.compute_max_activity(-matrix), answer_bounds.compute_max_activity(matrix)
            for bound, activity in zip(reference_bounds, activities, strict=True):
                with np.errstate(invalid="ignore"):
                    offset = bound[reference_columns] - activity
                yield np.where(np.isfinite(offset), offset, 0).round(9)

    def _iterate_differences(self, identity: DecisionMap) -> Iterator[DecisionMap]:
        """Yield variants of `identity` that map the decision to its cumulative sum or first difference."""
        indices = tuple(self._reference.model.columns[column].index for column in identity.columns.tolist())
        for transform in _build_difference_matrices(indices) if len(indices) <= MAX_DIFFERENCED_SIZE else ():
            yield identity._replace(
                matrix=csr_array(transform @ identity.matrix).sorted_indices(), kind=MapKind.DERIVED
            )

    def _iterate_slack_maps(self, identity: DecisionMap, mapping: Ints) -> Iterator[DecisionMap]:
        """Yield the variants of `identity` in which the answer variable is a slack, such as output above a minimum."""
        model, mapped = self._reference.model, np.flatnonzero(mapping >= 0)
        others = csr_array((np.ones(len(mapped)), (mapping[mapped], mapped)), (model.column_count, len(mapping)))
        is_other = ~np.isin(np.arange(model.column_count), identity.columns)
        for rows in _group_inequalities(model, len(identity.columns)):
            matrix = take_rows(model.matrix, rows)
            decision_matrix, other_matrix = matrix[:, identity.columns], csr_array(matrix.multiply(is_other))
            other_matrix.eliminate_zeros()
            has_one_entry_per_row = (np.diff(decision_matrix.indptr) == 1).all()
            is_one_to_one = has_one_entry_per_row and len(set(decision_matrix.indices.tolist())) == len(rows)
            if is_one_to_one and other_matrix.nnz and np.isin(other_matrix.indices, mapping).all():
                is_upper = np.isfinite(model.upper[rows])
                signs = np.where(is_upper == (decision_matrix.data > 0), -1.0, 1.0)
                terms = (
                    diags_array(signs) @ identity.matrix[decision_matrix.indices]
                    - diags_array(1 / decision_matrix.data) @ other_matrix @ others
                )
                offset = np.where(is_upper, model.upper[rows], model.lower[rows]) / decision_matrix.data
                yield DecisionMap(identity.columns[decision_matrix.indices], csr_array(terms), offset, MapKind.DERIVED)

    def _iterate_sums(self, decision: VariableFamily) -> Iterator[DecisionMap]:
        """Yield maps that define `decision` as a sum over one extra index.

        Binary terms may be weighted by that index.
        """
        for family in self._space.families[1]:
            for axis in range(len(family.axes)) if len(family.axes) == len(decision.axes) + 1 else ():
                columns = [
                    replace(c, index=c.index[:axis] + c.index[axis + 1 :], sets=c.sets[:axis] + c.sets[axis + 1 :])
                    for c in family.columns
                ]
                labels = [column.index[axis] for column in family.columns]
                weights = [np.ones(len(labels))]
                is_one_hot = self._answer.is_binary[family.column_indices].all()
                if is_one_hot and all(isinstance(label, int) for label in labels):
                    weights += [np.array(labels, float) + shift for shift in (0, 1, -1)]
                targets = iterate_index_mappings(VariableFamily(family.column_indices, columns), decision)
                for target in targets if decision.axes else [decision.column_indices.repeat(len(labels))]:
                    for weight in weights:
                        is_used = (target >= 0) & (weight != 0)
                        covered, rows = np.unique(target[is_used], return_inverse=True)
                        shape = len(covered), self._answer.model.column_count
                        matrix = csr_array((weight[is_used], (rows, family.column_indices[is_used])), shape)
                        if len(covered):
                            yield DecisionMap(covered, matrix, np.zeros(len(covered)), MapKind.SUM)

    def _iterate_row_expressions(self, decision: VariableFamily) -> Iterator[DecisionMap]:
        """Yield the left-hand sides of each inequality statement that has one row for each column of `decision`."""
        answer = self._answer.model
        for rows in _group_inequalities(answer, len(decision.columns)):
            if len(rows) > 1:
                matrix = take_rows(answer.matrix, rows)
                if not self._reference.is_binary[decision.column_indices].all():
                    matrix.data[self._answer.is_binary[matrix.indices]] = 0
                matrix.eliminate_zeros()
                matrix = -matrix if (matrix.data < 0).all() else matrix
                if np.diff(matrix.indptr).all() and matrix.nnz > len(rows):
                    yield DecisionMap(decision.column_indices, matrix, np.zeros(len(rows)), MapKind.DERIVED)


@lru_cache(16)
def _build_difference_matrices(indices: tuple[tuple[Member, ...], ...]) -> list[csr_array]:
    """Return the first-difference matrix along each integer axis of `indices`, each followed by its inverse."""
    positions, matrices = {index: position for position, index in enumerate(indices)}, []
    for axis in range(len(indices[0])):
        differences = np.eye(len(indices))
        for index, position in positions.items():
            if isinstance(member := index[axis], int):
                previous = positions.get((*index[:axis], member - 1, *index[axis + 1 :]))
                differences[position, [] if previous is None else [previous]] = -1
        if differences.min() < 0:
            matrices += [csr_array(differences), csr_array(np.linalg.inv(differences).round())]
    return matrices


def _group_inequalities(model: Model, row_count: int) -> list[Ints]:
    """Return the rows of each explicit statement of `model` that has exactly `row_count` inequalities."""
    statements = defaultdict[Source, list[int]](list)
    for row in np.flatnonzero(model.lower != model.upper).tolist():
        statements[model.get_row_source(row)].append(row)
    return [np.array(rows) for source, rows in statements.items() if len(rows) == row_count and not source.is_implicit]


def _round_significant(values: Floats) -> Floats:
    """Round `values` to significant digits, to remove the floating-point error of a division."""
    return np.array([float(f"{value:.14g}") for value in values.tolist()])
