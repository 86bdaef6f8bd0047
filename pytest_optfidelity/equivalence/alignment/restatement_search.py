"""Ranks candidate mappings from answer variables to decisions by the models' agreement at sampled points."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.equivalence.alignment.decision_maps import DecisionMapGenerator
from pytest_optfidelity.equivalence.alignment.mapping_space import MappingSpace
from pytest_optfidelity.equivalence.alignment.name_matching import VariableFamily, iterate_index_mappings
from pytest_optfidelity.equivalence.alignment.restatement import DecisionMap, MapKind, Restatement
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.equivalence.proof.batch_evaluation import BatchEvaluator, build_inequality_system
from pytest_optfidelity.equivalence.proof.probes import sample_feasible_points
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE

MAX_COLUMN_COUNT = 3_000
MAX_MAPS_PER_DECISION = 6
MAX_COMBINATION_COUNT = 400
MAX_EVALUATED_COUNT = 10
# A mapping is supported if the objective values agree at this fraction of the points, with this many distinct values.
MIN_AGREEMENT, MIN_DISTINCT_VALUE_COUNT = 0.4, 3
# A mapping is implausible if each model allows less than this fraction of the other's points.
MIN_FEASIBLE_FRACTION = 0.25


class Agreement(NamedTuple):
    restatement: Restatement
    # The fraction of the sampled points that are feasible in both models with equal objective values.
    fraction: float
    is_supported: bool
    is_plausible: bool


class RestatementSearch:
    def __init__(self, baseline: Restatement, oracle: Oracle, needs_description: bool = False) -> None:
        self._baseline, self._oracle, self._needs_description = baseline, oracle, needs_description
        self._reference, self._answer = AnalyzedModel(baseline.reference.model), AnalyzedModel(baseline.original)
        self._space = MappingSpace(baseline.reference, baseline.original)
        self._generator = DecisionMapGenerator(self._space)
        # Whether every combination of maps was ranked, so that the best one found is optimal.
        self._is_exhaustive = self._generator.is_exhaustive

    @cached_property
    def _samples(self) -> tuple[Floats, Floats]:
        reference_points = sample_feasible_points(self._reference, self._space.is_decision, self._oracle)
        return reference_points, sample_feasible_points(self._answer, self._answer.is_active, self._oracle)

    @cached_property
    def _maps(self) -> list[tuple[VariableFamily, list[DecisionMap]]]:
        """Return the candidate maps for each decision variable."""
        decisions = [family for family in self._space.families[0] if not family.first_column.is_auxiliary]
        all_maps = (self._generator.generate_maps(family, self._baseline.mapping) for family in decisions)
        return [
            (family, [item for item in maps if item.is_described or not (item.kind and self._needs_description)])
            for family, maps in zip(decisions, all_maps, strict=True)
        ]

    @property
    def has_alternatives(self) -> bool:
        return self._is_small_model and any(len(maps) > 1 for _, maps in self._maps)

    @property
    def _is_small_model(self) -> bool:
        return max(self._reference.model.column_count, self._answer.model.column_count) <= MAX_COLUMN_COUNT

    def rank_restatements(self) -> list[Agreement]:
        """Return the evaluated restatements in descending order of agreement. The baseline comes first on a tie."""
        baseline = self._baseline
        if not self._is_small_model or not all(map(len, self._samples)):
            return []
        agreements = [] if baseline.aligned.is_unmapped.any() else [self._measure_agreement(baseline)]
        for restatement in islice(self._iterate_restatements(), MAX_EVALUATED_COUNT):
            agreements.append(self._measure_agreement(restatement))
            if agreements[-1].fraction == 1:
                break
        # The variable names of two model files can be arbitrary, so that agreement may be a coincidence of symmetry.
        are_files = baseline.original.is_from_linear_file and baseline.reference.model.is_from_linear_file
        if are_files or not self._is_exhaustive:
            agreements = [item._replace(is_supported=False) for item in agreements]
        return sorted(agreements, key=lambda item: -item.fraction)

    def _iterate_restatements(self) -> Iterator[Restatement]:
        """Yield each non-baseline combination of one map per decision variable, in rank order."""
        baseline = self._baseline
        options: list[list[DecisionMap | None]] = []
        for family, maps in self._maps:
            maps = sorted(maps, key=lambda item: self._compute_sort_key([item]))
            kept = [item for rank, item in enumerate(maps) if rank < MAX_MAPS_PER_DECISION or not item.kind]
            options.append([*kept, *[None] * (not kept or self._is_optional_decision(family.column_indices))])
        combinations = list(islice(product(*options), MAX_COMBINATION_COUNT + 1))
        self._is_exhaustive &= len(combinations) <= MAX_COMBINATION_COUNT
        selections = ([item for item in combination if item] for combination in combinations)
        for maps in sorted(filter(_are_disjoint, selections), key=self._compute_sort_key):
            restatement = self._build_restatement(maps)
            is_decision = self._space.is_decision
            old, new = (np.where(is_decision[item.mapping], item.mapping, -1) for item in (baseline, restatement))
            if (restatement.maps or (old != new).any()) and not restatement.aligned.is_unmapped.any():
                yield restatement

    def _is_optional_decision(self, columns: Ints) -> bool:
        """Return whether at least `len(columns)` equality rows of the reference have a coefficient in `columns`."""
        model = self._reference.model
        equalities = model.select_rows(model.lower == model.upper).matrix
        return bool(np.count_nonzero(abs(equalities[:, columns]).sum(axis=1)) >= len(columns))

    @cached_property
    def _reference_system(self) -> tuple[csr_array, Floats]:
        return build_inequality_system(self._reference.model)

    def _compute_sort_key(self, maps: Sequence[DecisionMap]) -> tuple[float, int, int]:
        """Return a sort key for `maps`: the number of bound and row violations of the mapped samples.

        Runs no solver.
        """
        reference_points, answer_points = self._samples
        points = np.zeros((len(answer_points), self._reference.model.column_count))
        is_mapped = np.zeros(points.shape[1], bool)
        violations = []
        for item in maps:
            points[:, item.columns], is_mapped[item.columns] = (item.matrix @ answer_points.T).T + item.offset, True
            bounds = self._answer.implied_bounds
            lower, upper = -bounds.compute_max_activity(-item.matrix), bounds.compute_max_activity(item.matrix)
            violations.append(_mark_out_of_bounds(reference_points[:, item.columns] - item.offset, lower, upper).mean())
        violations.append(_mark_out_of_bounds(points, *self._reference.implied_bounds)[:, is_mapped].mean())
        matrix, limits = self._reference_system
        if (is_closed := (abs(matrix) @ ~is_mapped == 0) & (np.diff(matrix.indptr) > 1)).any():
            violations.append(_mark_out_of_bounds((matrix @ points.T).T, -np.inf, limits)[:, is_closed].mean())
        # Rounded, so that a single faulty row does not outweigh the preference for a simple map.
        return round(float(sum(violations)), 1), sum(item.kind for item in maps), -int(is_mapped.sum())

    def _build_restatement(self, maps: Sequence[DecisionMap]) -> Restatement:
        reference, answer, baseline = self._reference.model, self._answer.model, self._baseline
        mapping, is_used = np.full(answer.column_count, -1), np.zeros(answer.column_count, bool)
        for item in maps:
            is_used[item.matrix.indices] = True
            if item.kind == MapKind.IDENTITY:
                mapping[item.matrix.indices] = item.columns
        # Auxiliary columns are mapped only to improve the findings: as in the baseline, or by index and equal costs.
        is_kept = ~is_used & (baseline.mapping >= 0) & ~self._space.is_decision[baseline.mapping]
        mapping[is_kept] = baseline.mapping[is_kept]
        for target, family in product(*self._space.families):
            columns = family.column_indices
            if target.first_column.is_auxiliary and not (is_used | (mapping >= 0))[columns].any():
                for indices in iterate_index_mappings(family, target):
                    is_free = indices.min() >= 0 and not np.isin(indices, mapping).any()
                    has_costs = answer.cost[columns].any() and np.allclose(
                        answer.cost[columns], reference.cost[indices]
                    )
                    if is_free and has_costs and (answer.domains[columns] == reference.domains[indices]).all():
                        mapping[columns] = indices
        restated = [item for item in maps if item.kind != MapKind.IDENTITY]
        return Restatement(baseline.reference, answer, self._space.map_products(mapping), restated)

    def _measure_agreement(self, restatement: Restatement) -> Agreement:
        pair, points = restatement.aligned.pair, restatement.convert_points(*self._samples)
        reference_values, answer_values = (
            BatchEvaluator(side, pair.is_decision, self._oracle).evaluate_points(points)
            for side in (pair.reference, pair.answer)
        )
        is_feasible = (reference_values < np.inf) & (answer_values < np.inf)
        is_plausible = max(map(np.mean, np.split(is_feasible, [len(self._samples[1])]))) >= MIN_FEASIBLE_FRACTION
        if not (is_finite := np.isfinite(reference_values) & np.isfinite(answer_values)).any():
            return Agreement(restatement, 0.0, False, bool(is_plausible))
        reference_values, answer_values = reference_values[is_finite], answer_values[is_finite]
        shifts = answer_values - (pair.cost_factor or 1.0) * reference_values
        is_equal = np.abs(shifts[:, None] - shifts) <= 10 * TOLERANCE * np.abs(answer_values).max()
        agreeing = reference_values[is_equal[np.argmax(is_equal.sum(axis=1))]]
        fraction = len(agreeing) / len(points)
        is_varied = len(np.unique(agreeing.round(6))) >= MIN_DISTINCT_VALUE_COUNT
        is_supported = fraction >= (MIN_AGREEMENT if is_varied else 2 * MIN_AGREEMENT)
        # In a nearly symmetric model, a wrong permutation of one variable's columns also agrees at many points.
        is_supported &= all(self._generator.is_mapped_by_index(family, restatement.mapping) for family, _ in self._maps)
        return Agreement(restatement, fraction, is_supported, bool(is_plausible))


def _mark_out_of_bounds(values: Floats, lower: Floats | float, upper: Floats) -> Mask:
    tolerances = TOLERANCE * (1 + np.abs(values))
    return np.asarray((values < lower - tolerances) | (values > upper + tolerances))


def _are_disjoint(maps: Sequence[DecisionMap]) -> bool:
    """Return whether `maps` is not empty, and no answer column is the image of two decisions."""
    columns = [column for item in maps if item.kind <= MapKind.AFFINE for column in item.matrix.indices.tolist()]
    return bool(maps) and len(set(columns)) == len(columns)
