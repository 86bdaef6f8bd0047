"""Classifies the unmatched rows of two models as harmless, altered, missing, extra or redundant."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN, Inequalities, match_inequalities
from pytest_optfidelity.equivalence.diagnostics.clusters import Cluster, build_hybrid_model, find_clusters
from pytest_optfidelity.equivalence.diagnostics.conflicts import find_conflict, find_conflict_rows
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.equivalence.proof.decision_procedure import decide_equivalence
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome, Evidence
from pytest_optfidelity.equivalence.result import ProofMethod, WitnessKind
from pytest_optfidelity.ir.arrays import Ints, Mask, exclude_indices
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Domain, get_entry_rows

# Two rows are similar if at least this fraction of their columns agree in sign.
MIN_SIGN_AGREEMENT = 0.5
# The maximum number of violated rows per family that are checked with the solver.
MAX_SOLVED_ROW_COUNT = 30


@dataclass
class RowMatching:
    """Inequality indices of the reference and of the answer, by classification."""

    altered: dict[int, int] = field(default_factory=dict)
    # Rows that the answer enforces incorrectly through other auxiliary variables, each with one related answer row.
    reformulated_incorrectly: dict[int, int] = field(default_factory=dict)
    missing: list[int] = field(default_factory=list)
    extra: list[int] = field(default_factory=list)
    redundant: list[int] = field(default_factory=list)
    # Columns with the wrong domain, and the subset for which the answer states another domain.
    domain_mismatches: list[int] = field(default_factory=list)
    stated_domains: set[int] = field(default_factory=set)
    # Auxiliary columns of the reference that the answer's reformulation replaces.
    replaced: set[int] = field(default_factory=set)
    # Whether the costs of auxiliary variables that only one side has are accounted for above.
    covers_objective: bool = False


def match_rows(pair: ModelPair, outcome: ComparisonOutcome, oracle: Oracle) -> RowMatching:
    return _Matcher(pair, outcome, oracle).match_rows()


def _select_preferred_rows(rows: Ints, is_preferred: Mask) -> Ints:
    return rows[is_preferred[rows]] if is_preferred[rows].any() else rows


class _Matcher:
    def __init__(self, pair: ModelPair, outcome: ComparisonOutcome, oracle: Oracle) -> None:
        self._pair, self._outcome, self._oracle = pair, outcome, oracle
        self._reference, self._answer = pair.reference.inequalities, pair.answer.inequalities
        self._matching = RowMatching()

    def match_rows(self) -> RowMatching:
        pair, matching = self._pair, self._matching
        reference_rows = pair.unmatched_reference_rows[
            self._reference.row_indices[pair.unmatched_reference_rows] != FROM_DOMAIN
        ]
        answer_rows = self._classify_domains(
            pair.unmatched_answer_rows[self._answer.row_indices[pair.unmatched_answer_rows] != FROM_DOMAIN]
        )
        if not len(reference_rows) and not len(answer_rows):
            return matching
        reference_rows, answer_rows = self._classify_wrong_senses(reference_rows, answer_rows)
        valid = self._mark_valid_rows(answer_rows, reference_rows)
        reference_rows, substitutes = self._remove_enforced_rows(reference_rows, answer_rows[valid])
        is_valid = dict(zip(answer_rows.tolist(), valid.tolist(), strict=True))
        answer_rows = exclude_indices(answer_rows, substitutes)
        clusters = find_clusters(pair, reference_rows, answer_rows)
        for cluster in clusters:
            if (
                not len(cluster.reference_rows)
                and self._answer.mark_rows_with_columns(pair.is_unshared)[cluster.answer_rows].any()
            ):
                cluster = self._add_decision_rows(
                    cluster, reference_rows[~self._reference.mark_rows_with_columns(~pair.is_decision)[reference_rows]]
                )
            self._classify_cluster(cluster, is_valid)
            reference_rows, answer_rows = (
                exclude_indices(reference_rows, cluster.reference_rows),
                exclude_indices(answer_rows, cluster.answer_rows),
            )
        reference_rows, answer_rows = self._classify_altered_rows(reference_rows, answer_rows)
        matching.missing += reference_rows.tolist()
        for inequality_index in answer_rows.tolist():
            (matching.redundant if is_valid[inequality_index] else matching.extra).append(inequality_index)
        return matching

    def _classify_domains(self, answer_rows: Ints) -> Ints:
        """Record the domain mismatches, and return `answer_rows` without the bounds that belong to those domains."""
        pair, answer = self._pair, self._answer
        reference_domains, answer_domains = pair.reference.model.domains, pair.answer.model.domains
        is_wrong = pair.is_shared & (pair.reference.model.is_integer != pair.answer.model.is_integer)
        if (reference_domains != answer_domains).any():
            is_wrong |= pair.is_shared & (reference_domains == Domain.BINARY) & ~pair.answer.is_binary
            is_wrong |= pair.is_shared & (answer_domains == Domain.BINARY) & ~pair.reference.is_binary
        self._matching.domain_mismatches = np.flatnonzero(is_wrong).tolist()
        self._matching.stated_domains = set(np.flatnonzero(is_wrong & pair.answer.model.is_integer).tolist())
        if not is_wrong.any() and not len(answer_rows) and not self._has_bounded_binary():
            return answer_rows
        bounds = np.flatnonzero((answer.sizes == 1) & (answer.row_indices != FROM_DOMAIN))
        columns, signs = (
            entries[answer.matrix.indptr[bounds]] for entries in (answer.matrix.indices, answer.matrix.data)
        )
        is_unit = answer.limits[bounds] == np.where(signs > 0, 1, 0)
        stated = self._reference.select_rows(self._reference.row_indices != FROM_DOMAIN)
        is_answer_only = is_unit & (match_inequalities(answer.select_rows(bounds), stated, pair.is_integer) < 0)
        self._matching.stated_domains.update(columns[is_answer_only & is_wrong[columns]].tolist())
        # With a binary domain, `x >= 0` is redundant, although it matches the reference's domain inequality.
        redundant_bounds = bounds[
            is_answer_only & (answer_domains[columns] == Domain.BINARY) & ~is_wrong[columns] & pair.is_shared[columns]
        ]
        return np.union1d(exclude_indices(answer_rows, bounds[is_answer_only & is_wrong[columns]]), redundant_bounds)

    def _has_bounded_binary(self) -> bool:
        answer = self._answer
        return bool(
            (
                answer.mark_rows_with_columns(self._pair.answer.model.domains == Domain.BINARY)
                & (answer.sizes == 1)
                & (answer.row_indices != FROM_DOMAIN)
            ).any()
        )

    def _classify_wrong_senses(self, reference_rows: Ints, answer_rows: Ints) -> tuple[Ints, Ints]:
        """Classify the `reference_rows` and `answer_rows` that differ only in being equalities; return the rest."""
        pair, matching, reference, answer = self._pair, self._matching, self._reference, self._answer
        matched = np.flatnonzero((pair.row_matches >= 0) & (reference.row_indices != FROM_DOMAIN))
        matched_rows = pair.row_matches[matched]
        for inequality_index in answer_rows[
            np.isin(answer.row_indices[answer_rows], answer.row_indices[matched_rows])
        ].tolist():
            if self._oracle.find_violation(pair.reference, answer, inequality_index, pair.is_integer) is None:
                continue
            if pair.is_decision[answer.get_columns(inequality_index)].all() or self._find_cluster_witness(
                Cluster(reference_rows[:0], np.array([inequality_index]))
            ):
                matching.missing += matched[
                    answer.row_indices[matched_rows] == answer.row_indices[inequality_index]
                ].tolist()
                matching.extra.append(inequality_index)
        for inequality_index in reference_rows[
            np.isin(reference.row_indices[reference_rows], reference.row_indices[matched])
        ].tolist():
            if not pair.is_decision[reference.get_columns(inequality_index)].all() or self._pair_similar_rows(
                np.array([inequality_index]), answer_rows
            ):
                continue
            reference_rows = reference_rows[reference_rows != inequality_index]
            if self._oracle.find_violation(pair.answer, reference, inequality_index, pair.is_integer) is not None:
                matching.missing.append(inequality_index)
                matching.extra += matched_rows[
                    reference.row_indices[matched] == reference.row_indices[inequality_index]
                ].tolist()
        return reference_rows, exclude_indices(answer_rows, matching.extra)

    def _mark_valid_rows(self, answer_rows: Ints, reference_rows: Ints) -> Mask:
        pair = self._pair
        valid = self._mark_relaxed_rows(answer_rows, reference_rows)
        failures: defaultdict[int, int] = defaultdict(int)
        for position in np.flatnonzero(
            ~valid & ~self._answer.mark_rows_with_columns(pair.is_unshared)[answer_rows]
        ).tolist():
            statement = int(pair.answer.model.source_indices[self._answer.row_indices[answer_rows[position]]])
            if self._is_implied_by_verdict(self._answer, int(answer_rows[position])):
                valid[position] = True
            elif failures[statement] < MAX_SOLVED_ROW_COUNT:
                valid[position] = (
                    self._oracle.find_violation(
                        pair.reference, self._answer, int(answer_rows[position]), pair.is_integer
                    )
                    is None
                )
                failures[statement] += not valid[position]
        return valid

    def _mark_relaxed_rows(self, answer_rows: Ints, reference_rows: Ints) -> Mask:
        """Return a mask of the `answer_rows` that equal one of `reference_rows` with a larger limit. Runs no solver."""
        is_relaxed = np.zeros(len(answer_rows), bool)
        if row_pairs := self._pair_similar_rows(reference_rows, answer_rows):
            reference, answer = (
                self._reference.select_rows(np.array([*row_pairs])),
                self._answer.select_rows(np.array([*row_pairs.values()])),
            )
            is_same = abs(reference.matrix - answer.matrix).sum(axis=1) == 0
            is_relaxed = np.isin(
                answer_rows, np.array([*row_pairs.values()])[is_same & (answer.limits >= reference.limits)]
            )
        return is_relaxed

    def _is_implied_by_verdict(self, inequalities: Inequalities, inequality_index: int) -> bool:
        """Return whether the verdict implies that both models satisfy row `inequality_index` of `inequalities`."""
        is_decision_row = bool(self._pair.is_decision[inequalities.get_columns(inequality_index)].all())
        return self._outcome.is_equivalent and (
            self._outcome.method == ProofMethod.MUTUAL_IMPLICATION or is_decision_row
        )

    def _remove_enforced_rows(self, reference_rows: Ints, valid: Ints) -> tuple[Ints, Ints]:
        """Remove the `reference_rows` that `valid` answer rows enforce in another form, such as another big-M."""
        pair, model = self._pair, self._pair.reference.model
        families: defaultdict[str, list[int]] = defaultdict(list)
        for inequality_index in (
            reference_rows[~self._reference.mark_rows_with_columns(pair.is_unshared)[reference_rows]].tolist()
            if len(valid)
            else ()
        ):
            families[model.get_row_source(self._reference.row_indices[inequality_index]).family].append(
                inequality_index
            )
        harmless: list[int] = []
        substitutes = valid[:0]
        for inequalities in families.values():
            is_involved = np.zeros(model.column_count, bool)
            is_involved[self._reference.matrix[inequalities].indices] = True
            related = valid[self._answer.mark_rows_with_columns(is_involved)[valid]]
            if not len(related):
                continue
            model_without_rows = AnalyzedModel(build_hybrid_model(pair, Cluster(np.array(inequalities), valid[:0])))
            model_with_substitutes = AnalyzedModel(build_hybrid_model(pair, Cluster(np.array(inequalities), related)))
            enforced = self._select_implied_rows(model_with_substitutes, inequalities)
            # A row that the other reference rows imply does not count as enforced by the substitutes.
            if enforced and len(self._select_implied_rows(model_without_rows, enforced, stop_at_first=True)) < len(
                enforced
            ):
                harmless += enforced
                row_pairs = self._pair_similar_rows(np.array(enforced), related)
                substitute_rows = (
                    related[self._answer.sizes[related] > 1] if len(row_pairs) < len(enforced) else related[:0]
                )
                substitutes = np.concatenate([substitutes, substitute_rows, np.array([*row_pairs.values()], int)])
        statements = np.append(pair.answer.model.source_indices, FROM_DOMAIN)[self._answer.row_indices]
        substitutes, reference_rows = (
            valid[np.isin(statements[valid], statements[substitutes])],
            exclude_indices(reference_rows, harmless),
        )
        # A substitute statement may also contain the relaxed form of a row that is not enforced.
        unused = exclude_indices(
            substitutes, list(self._pair_similar_rows(np.array(harmless, int), substitutes).values())
        )
        return reference_rows, exclude_indices(
            substitutes, list(self._pair_similar_rows(reference_rows, unused).values())
        )

    def _select_implied_rows(
        self, side: AnalyzedModel, inequalities: list[int], stop_at_first: bool = False
    ) -> list[int]:
        implied: list[int] = []
        for count, inequality_index in enumerate(inequalities):
            if count - len(implied) >= (1 if stop_at_first else MAX_SOLVED_ROW_COUNT):
                break
            if self._oracle.find_violation(side, self._reference, inequality_index, self._pair.is_integer) is None:
                implied.append(inequality_index)
        return implied

    def _find_cluster_witness(self, cluster: Cluster) -> ComparisonOutcome | None:
        """Compare the reference with the hybrid model for `cluster`, and return the outcome if it has a witness."""
        if not self._outcome.evidence:
            return None
        initial_points = [
            evaluated.point
            for item in (self._outcome.relaxation, self._outcome.restriction)
            if item
            for evaluated in item.points
        ]
        hybrid = self._pair.replace_answer(build_hybrid_model(self._pair, cluster))
        outcome = decide_equivalence(hybrid, self._oracle, initial_points, needs_proof=False)
        return outcome if outcome.evidence else None

    def _add_decision_rows(self, cluster: Cluster, reference_rows: Ints) -> Cluster:
        """Add to `cluster` the reference rows that it enforces through answer-only columns, as in `max(a, b) <= 0`."""
        enforced = (
            self._select_implied_rows(
                AnalyzedModel(build_hybrid_model(self._pair, Cluster(reference_rows, cluster.answer_rows))),
                reference_rows.tolist(),
            )
            if len(reference_rows)
            else []
        )
        written = self._pair_similar_rows(
            reference_rows, cluster.answer_rows[~self._has_generated_columns(cluster.answer_rows)]
        )
        return cluster._replace(reference_rows=np.union1d(enforced, list(written)).astype(np.int64))

    def _has_generated_columns(self, answer_rows: Ints) -> Mask:
        columns = self._pair.answer.model.columns
        return np.array(
            [
                any(columns[c].is_generated for c in self._answer.get_columns(inequality_index).tolist())
                for inequality_index in answer_rows
            ],
            bool,
        )

    def _classify_cluster(self, cluster: Cluster, is_valid: dict[int, bool]) -> None:
        pair, matching = self._pair, self._matching
        has_answer_only_columns = bool(self._answer.mark_rows_with_columns(pair.is_unshared)[cluster.answer_rows].any())
        is_redundant = not len(cluster.reference_rows) and all(
            is_valid[inequality_index] for inequality_index in cluster.answer_rows.tolist()
        )
        witness_outcome = self._find_cluster_witness(cluster) if len(cluster.answer_rows) and not is_redundant else None
        matching.covers_objective |= cluster.has_cost and not witness_outcome and len(cluster.answer_rows) > 0
        has_reference_only_columns = self._reference.mark_rows_with_columns(pair.is_unshared)[
            cluster.reference_rows
        ].any()
        has_multi_term_rows = (self._answer.sizes[cluster.answer_rows] > 1).any()
        is_reformulated = has_answer_only_columns or (has_reference_only_columns and has_multi_term_rows)
        if len(cluster.answer_rows) and (is_reformulated or not witness_outcome):
            matching.replaced.update(self._reference.matrix[cluster.reference_rows].indices.tolist())
        if len(cluster.answer_rows) and not witness_outcome:
            matching.redundant += (
                cluster.answer_rows.tolist() if not len(cluster.reference_rows) and not cluster.has_cost else []
            )
            return
        if is_reformulated and witness_outcome and witness_outcome.evidence:
            self._attribute_witness(cluster, witness_outcome.evidence)
            return
        reference_rows, answer_rows = self._classify_altered_rows(cluster.reference_rows, cluster.answer_rows)
        matching.missing += reference_rows.tolist()
        is_restricting = witness_outcome is not None and (
            witness_outcome.restriction is not None
            or (witness_outcome.relaxation is not None and witness_outcome.relaxation.kind == WitnessKind.VALUES)
        )
        # A bound on an answer-only column is part of its declaration.
        for inequality_index in answer_rows[
            (self._answer.sizes[answer_rows] > 1) | ~self._answer.mark_rows_with_columns(pair.is_unshared)[answer_rows]
        ].tolist():
            if not is_valid[inequality_index] and is_restricting:
                matching.extra.append(inequality_index)
            elif not len(cluster.reference_rows):
                matching.redundant.append(inequality_index)

    def _attribute_witness(self, cluster: Cluster, evidence: Evidence) -> None:
        """Mark as faulty the rows of a reformulated `cluster` that are in the minimal conflict of `evidence`."""
        pair, matching = self._pair, self._matching
        hybrid = pair.replace_answer(build_hybrid_model(pair, cluster))
        side, point, conflict = find_conflict(evidence, hybrid, self._oracle)
        reference_rows, answer_rows = cluster.reference_rows, cluster.answer_rows
        is_involved = np.zeros(len(pair.is_shared), bool)
        is_involved[side.inequalities.select_rows(conflict).matrix.indices] = True
        if side is pair.reference:
            reference_rows = np.intersect1d(reference_rows, conflict)
            answer_rows = _select_preferred_rows(answer_rows, self._answer.mark_rows_with_columns(is_involved))
        else:
            # The hybrid's last rows are the cluster's answer rows.
            positions = side.inequalities.row_indices[conflict] - (side.model.row_count - len(answer_rows))
            answer_rows = answer_rows[positions[positions >= 0]]
            is_blamed = self._reference.mark_rows_with_columns(is_involved & pair.is_decision)
            value = self._oracle.evaluate_decisions(pair.reference, pair.is_decision, point)
            if evidence.kind == WitnessKind.VALUES and value is not None and np.isfinite(value):
                # The answer's rows replace those that determine the reference's value at the witness.
                max_value = value - 1000 * TOLERANCE * max(abs(value), 1)
                binding = find_conflict_rows(pair.reference, point, pair.is_decision, self._oracle, max_value)
                is_blamed = np.isin(np.arange(len(self._reference)), binding)
            reference_rows = _select_preferred_rows(reference_rows, is_blamed)
        if not len(answer_rows):
            return
        if not len(reference_rows):
            matching.extra += answer_rows.tolist() if side is not pair.reference else []
        elif row_pairs := self._pair_similar_rows(
            reference_rows[~self._reference.mark_rows_with_columns(pair.is_unshared)[reference_rows]],
            answer_rows[~self._answer.mark_rows_with_columns(pair.is_unshared)[answer_rows]],
        ):
            matching.altered |= row_pairs
        else:
            substitute = int(
                _select_preferred_rows(answer_rows, self._answer.mark_rows_with_columns(pair.is_decision))[0]
            )
            matching.reformulated_incorrectly |= dict.fromkeys(reference_rows.tolist(), substitute)

    def _classify_altered_rows(self, reference_rows: Ints, answer_rows: Ints) -> tuple[Ints, Ints]:
        row_pairs = self._pair_similar_rows(reference_rows, answer_rows)
        self._matching.altered |= row_pairs
        return exclude_indices(reference_rows, list(row_pairs)), exclude_indices(answer_rows, list(row_pairs.values()))

    def _pair_similar_rows(self, reference_rows: Ints, answer_rows: Ints) -> dict[int, int]:
        """Map `reference_rows` to the `answer_rows` with a similar sign pattern and the same sense."""
        if not len(reference_rows) or not len(answer_rows):
            return {}
        reference, answer = self._reference.select_rows(reference_rows), self._answer.select_rows(answer_rows)
        signs = [
            csr_array((np.sign(e.matrix.data), e.matrix.indices, e.matrix.indptr), e.matrix.shape)
            for e in (reference, answer)
        ]
        common = csr_array(abs(signs[0]) @ abs(signs[1]).T)
        rows, others = get_entry_rows(common), common.indices
        agreeing = (common.data + csr_array(signs[0] @ signs[1].T)[rows, others]) / 2
        agreement = agreeing / (reference.sizes[rows] + answer.sizes[others] - common.data)
        lengths = [np.sqrt((item.matrix * item.matrix).sum(axis=1)) for item in (reference, answer)]
        angle = csr_array(reference.matrix @ answer.matrix.T)[rows, others] / (lengths[0][rows] * lengths[1][others])
        gap = np.abs(reference.limits[rows] - answer.limits[others]) / (
            np.abs(reference.limits[rows]) + np.abs(answer.limits[others]) + TOLERANCE
        )
        # A sign bound is never paired with another bound, nor an equality with an inequality.
        is_sign = (answer.sizes[others] == 1) & (answer.limits[others] == 0) & (reference.limits[rows] != 0)
        is_equality = [
            (m.lower == m.upper)[h.row_indices]
            for m, h in ((self._pair.reference.model, reference), (self._pair.answer.model, answer))
        ]
        is_similar = (agreement >= MIN_SIGN_AGREEMENT) & ~is_sign & (is_equality[0][rows] == is_equality[1][others])
        row_pairs: dict[int, int] = {}
        taken: set[int] = set()
        for position in np.flatnonzero(is_similar)[
            np.argsort(-(2 * agreement + angle - gap / 2)[is_similar], kind="stable")
        ].tolist():
            inequality_index, other = int(reference_rows[rows[position]]), int(answer_rows[others[position]])
            if inequality_index not in row_pairs and other not in taken:
                row_pairs[inequality_index] = other
                taken.add(other)
        return row_pairs
