"""Decides whether two aligned models have the same feasible decisions and the same objective values.

The methods run in order of increasing cost: row implication over the shared columns, enumeration of integer decisions,
and a quantified query. Probes only search for a witness, and cannot prove equivalence.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import BIG_M_RATIO
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle, describe_failure, mark_implied_by_bounds
from pytest_optfidelity.equivalence.proof.enumeration import compare_by_enumeration
from pytest_optfidelity.equivalence.proof.probes import generate_probes
from pytest_optfidelity.equivalence.proof.projection import prove_containment
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome, RelaxationFound, WitnessVerifier
from pytest_optfidelity.equivalence.result import ProofMethod
from pytest_optfidelity.ir.arrays import Floats, Ints
from pytest_optfidelity.ir.sparse_model import TOLERANCE
from pytest_optfidelity.solvers.solver import InconclusiveSolve

# The first enumeration limit applies where row implication may be faster.
SMALL_POINT_COUNT, MAX_POINT_COUNT = 2_000, 400_000
# The first quantified attempt is short, so that probes run before a long one. Its limit is in z3 resource units (about
# one second) rather than in time, so that the witness does not depend on the machine's load.
FIRST_ATTEMPT_RESOURCE_LIMIT = 20_000_000
# After this many violated rows over auxiliary columns, the quantified query checks the remaining rows.
MAX_AUXILIARY_VIOLATION_COUNT = 12


def decide_equivalence(
    pair: ModelPair, oracle: Oracle, initial_points: Sequence[Floats] = (), needs_proof: bool = True
) -> ComparisonOutcome:
    """Compare the models of `pair`, starting with `initial_points` such as the two optima.

    Without `needs_proof`, the search ends at the first witness, and the long quantified attempt is omitted.
    """
    verifier = WitnessVerifier(pair, oracle)
    outcome = verifier.outcome
    try:
        outcome.method = _ProofSearch(verifier, needs_proof).find_proof(initial_points)
    except RelaxationFound:
        pass
    except InconclusiveSolve as error:
        outcome.cause, outcome.reason = describe_failure(error.status, oracle.solver)
    # With proportional costs, the fitted values of a faulty answer reflect its rows, not its objective.
    if pair.cost_factor is not None and (outcome.evidence or not outcome.evaluated_points or not pair.has_auxiliaries):
        reference_offset, answer_offset = (
            side.model.sign * side.model.offset for side in (pair.reference, pair.answer)
        )
        outcome.factor, outcome.shift = pair.cost_factor, answer_offset - pair.cost_factor * reference_offset
    return outcome


class _ProofSearch:
    def __init__(self, verifier: WitnessVerifier, needs_proof: bool) -> None:
        self._verifier, self._needs_proof = verifier, needs_proof
        self._pair, self._oracle, self._outcome = verifier.pair, verifier.oracle, verifier.outcome
        # Whether a row or domain over only decision columns is violated, without a confirmed witness.
        self._is_borderline = False
        # For each source model whose containment is proved, the objective factor that the proof used.
        self._proved_factors: dict[AnalyzedModel, float] = {}

    def find_proof(self, initial_points: Sequence[Floats]) -> ProofMethod | None:
        pair, verifier, outcome = self._pair, self._verifier, self._outcome
        if not pair.distance:
            return ProofMethod.CANONICAL_FORM
        for point in initial_points:
            verifier.verify_point(point)
        if outcome.restriction and not self._needs_proof:
            return None
        if not outcome.evaluated_points:
            if (answer_point := self._oracle.find_feasible_point(pair.answer.program)) is None:
                verifier.verify_point(self._oracle.find_feasible_point(pair.reference.program))
                outcome.reason = "both models are infeasible, and their canonical forms differ"
                return None
            if pair.has_auxiliaries:
                verifier.verify_point(answer_point)
        has_unshared = bool(pair.is_unshared.any())
        if pair.has_auxiliaries and compare_by_enumeration(
            verifier, MAX_POINT_COUNT if has_unshared else SMALL_POINT_COUNT
        ):
            return ProofMethod.ENUMERATION
        directions = (pair.answer, pair.unmatched_reference_rows), (pair.reference, pair.unmatched_answer_rows)
        are_implied = [self._check_rows(source, inequalities) for source, inequalities in directions]
        has_equal_costs = has_unshared or pair.cost_factor is not None or self._check_objective()
        if self._is_borderline or not (has_equal_costs or pair.has_auxiliaries):
            outcome.reason = "the models differ by about the tolerance"
            return None
        if all(are_implied) and has_equal_costs and not has_unshared:
            return ProofMethod.MUTUAL_IMPLICATION
        if not has_unshared and compare_by_enumeration(verifier, MAX_POINT_COUNT):
            return ProofMethod.ENUMERATION
        queries = [(*direction, is_implied) for direction, is_implied in zip(directions, are_implied, strict=True)]
        with suppress(InconclusiveSolve):
            if self._prove_projections(queries, FIRST_ATTEMPT_RESOURCE_LIMIT):
                return ProofMethod.PROJECTION
        for point in generate_probes(pair, self._oracle):
            verifier.verify_point(point)
        # With a restriction found, a proof could only show that the answer keeps an optimum.
        is_needed = self._needs_proof and (not outcome.restriction or self._has_common_optimum(initial_points))
        return ProofMethod.PROJECTION if is_needed and self._prove_projections(queries, 0) else None

    def _has_common_optimum(self, optima: Sequence[Floats]) -> bool:
        pair = self._pair
        values = [self._oracle.evaluate_decisions(pair.reference, pair.is_decision, point) for point in optima]
        return len(values) == 2 and np.allclose(np.array(values, float), values[1] or 0.0, TOLERANCE, TOLERANCE)

    def _check_rows(self, source: AnalyzedModel, inequalities: Ints) -> bool:
        """Verify the points of `source` that violate the other model's `inequalities` or domains over shared columns.

        Return whether `source` implies all of those that involve an auxiliary column.
        """
        pair, oracle, outcome = self._pair, self._oracle, self._outcome
        target = pair.answer if source is pair.reference else pair.reference
        inequalities = inequalities[~target.inequalities.mark_rows_with_columns(pair.is_unshared)[inequalities]]
        if len(inequalities):
            inequalities = inequalities[~mark_implied_by_bounds(source, target.inequalities.select_rows(inequalities))]
        has_auxiliary = target.inequalities.mark_rows_with_columns(~pair.is_decision)
        integer_columns = pair.domain_mismatches[target.model.is_integer[pair.domain_mismatches]]
        checks = [(column, None, not pair.is_decision[column]) for column in integer_columns.tolist()]
        checks += [(0, index, has_auxiliary[index]) for index in inequalities.tolist()]
        violation_count, is_violated = 0, False
        for column, index, is_auxiliary in checks:
            is_restricted = source is pair.reference and outcome.restriction is not None
            if violation_count >= MAX_AUXILIARY_VIOLATION_COUNT if is_auxiliary else is_restricted:
                continue
            if index is None:
                point = oracle.find_fractional_point(source, column)
            else:
                point = oracle.find_violation(source, target.inequalities, index, pair.is_integer)
            if point is not None:
                self._verifier.verify_point(point)
                violation_count += is_auxiliary
                is_violated |= not is_auxiliary
        self._is_borderline |= is_violated and not (source is pair.reference and outcome.restriction)
        return not violation_count

    def _check_objective(self) -> bool:
        """Fit the objective factor at the extrema of both models, and return whether the residual cost is constant."""
        pair, oracle, verifier = self._pair, self._oracle, self._verifier
        reference_cost, answer_cost, program = pair.reference.cost, pair.answer.cost, pair.answer.program
        for direction in -answer_cost, answer_cost, -reference_cost, reference_cost:
            verifier.verify_point(oracle.maximize_direction(program, direction))
        residual = answer_cost - self._outcome.factor * reference_cost
        residual[np.abs(residual) <= TOLERANCE / 10 * np.abs(answer_cost)] = 0
        maximizer, minimizer = (oracle.maximize_direction(program, sign * residual) for sign in (1, -1))
        verifier.verify_point(maximizer)
        verifier.verify_point(minimizer)
        # A very large cost masks the other terms, unless its column is fixed at its cost-minimizing value.
        sizes = np.abs(answer_cost)
        is_huge = sizes > BIG_M_RATIO**2 * sizes[sizes > 0].min(initial=np.inf)
        if is_huge.any() and (cheapest := oracle.maximize_direction(program, -answer_cost)) is not None:
            restricted = program.tighten_bounds(is_huge, cheapest[is_huge], cheapest[is_huge])
            for direction in reference_cost, -reference_cost, residual, -residual:
                verifier.verify_point(oracle.maximize_direction(restricted, direction))
        if maximizer is None or minimizer is None or np.allclose(maximizer, minimizer, TOLERANCE, TOLERANCE):
            return True
        return bool(residual @ (maximizer - minimizer) <= TOLERANCE * (sizes @ np.abs(maximizer - minimizer)))

    def _prove_projections(self, queries: Sequence[tuple[AnalyzedModel, Ints, bool]], resource_limit: int) -> bool:
        """Prove the containment `queries` in both directions with one objective factor.

        Both run even if one times out.
        """
        outcome, failure = self._outcome, None
        if not outcome.evaluated_points:
            return False
        # The first direction is repeated if a counterexample to the second changes the factor.
        for source, unmatched, is_implied in *queries, queries[0]:
            if failure and source is queries[0][0]:
                break
            if np.isclose(self._proved_factors.get(source, np.inf), outcome.factor, TOLERANCE, 0):
                continue
            try:
                if not self._prove_direction(source, unmatched, is_implied, resource_limit):
                    return False
                self._proved_factors[source] = outcome.factor
            except InconclusiveSolve as error:
                failure = error
        if failure:
            raise failure
        return bool(np.allclose(list(self._proved_factors.values()), outcome.factor, TOLERANCE, 0))

    def _prove_direction(self, source: AnalyzedModel, unmatched: Ints, is_implied: bool, resource_limit: int) -> bool:
        pair, verifier = self._pair, self._verifier
        inequalities = (pair.answer if source is pair.reference else pair.reference).inequalities
        # Reusing the source's values for the shared auxiliaries gives a smaller query, which often suffices.
        if is_implied and (pair.is_shared & ~pair.is_decision).any():
            rows = unmatched[inequalities.mark_rows_with_columns(pair.is_unshared)[unmatched]]
            with suppress(InconclusiveSolve):
                if prove_containment(verifier, source, pair.is_shared, rows, resource_limit):
                    return True
        rows = np.flatnonzero(inequalities.mark_rows_with_columns(~pair.is_decision))
        return prove_containment(verifier, source, pair.is_decision, rows, resource_limit)
