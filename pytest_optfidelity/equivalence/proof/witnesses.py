"""Verifies candidate points. A point is a witness only after both models are solved with its decisions fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import ROUNDING_ERROR
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle
from pytest_optfidelity.equivalence.result import ProofMethod, UndecidedCause, WitnessKind
from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.sparse_model import TOLERANCE
from pytest_optfidelity.solvers.program import FEASIBILITY_TOLERANCE

# A value that is constant in one model is a witness if it varies by this many tolerances in the other.
SIGNIFICANCE_FACTOR = 100
# A larger relative change under a relaxation of one tolerance is a discontinuity.
MIN_RELATIVE_JUMP = 1e-3


class EvaluatedPoint(NamedTuple):
    point: Floats
    # The best objective value in minimization form, or None if the decisions are infeasible in that model.
    reference: float | None
    answer: float | None


class Evidence(NamedTuple):
    kind: WitnessKind
    points: Sequence[EvaluatedPoint]


@dataclass
class ComparisonOutcome:
    # A decision that only the answer allows, or decisions whose objective values differ.
    relaxation: Evidence | None = None
    # A decision that only the reference allows.
    restriction: Evidence | None = None
    # The method that proved that no witness exists other than `restriction`.
    method: ProofMethod | None = None
    # The reason that the search ended without a proof, if it found no relaxation.
    cause: UndecidedCause = UndecidedCause.NO_PROOF
    reason: str = "no witness and no proof of equivalence was found"
    # answer = factor * reference + shift, over the decisions that both models allow.
    factor: float = 1.0
    shift: float = 0.0
    evaluated_points: list[EvaluatedPoint] = field(default_factory=list)

    @property
    def evidence(self) -> Evidence | None:
        return self.relaxation or self.restriction

    @property
    def is_equivalent(self) -> bool:
        return self.method is not None and self.evidence is None


class RelaxationFound(Exception):
    """Raised to stop the search once `outcome.relaxation` is set, since no further point can change the verdict."""


class WitnessVerifier:
    def __init__(self, pair: ModelPair, oracle: Oracle) -> None:
        self.pair, self.oracle = pair, oracle
        self.outcome = ComparisonOutcome(factor=pair.cost_factor or 1.0)
        self._seen: set[bytes] = set()

    def verify_point(self, point: Floats | None) -> None:
        """Evaluate both models at the decisions of `point`, and update `outcome`. Raises `RelaxationFound`."""
        if point is None:
            return
        pair, outcome = self.pair, self.outcome
        point = np.where(pair.is_decision, point, 0.0)
        point = np.where(np.abs(point - np.round(point)) < 1e-9, np.round(point), point) + 0.0
        if (key := point.round(9).tobytes()) in self._seen:
            return
        self._seen.add(key)
        reference_value = self.oracle.evaluate_decisions(pair.reference, pair.is_decision, point)
        answer_value = self.oracle.evaluate_decisions(pair.answer, pair.is_decision, point)
        evaluated = EvaluatedPoint(point, reference_value, answer_value)
        if reference_value is not None and answer_value is not None:
            if np.isfinite([reference_value, answer_value]).all():
                outcome.evaluated_points.append(evaluated)
                outcome.relaxation = self._find_value_conflict(outcome.evaluated_points)
            elif reference_value != answer_value:
                outcome.relaxation = Evidence(WitnessKind.VALUES, [evaluated])
        elif reference_value is not None or answer_value is not None:
            infeasible_model = pair.reference if reference_value is None else pair.answer
            if self.oracle.evaluate_decisions(infeasible_model, pair.is_decision, point, slack=1.0) is not None:
                return
            if reference_value is None:
                outcome.relaxation = Evidence(WitnessKind.ALLOWS, [evaluated])
            else:
                outcome.restriction = outcome.restriction or Evidence(WitnessKind.FORBIDS, [evaluated])
        if outcome.relaxation:
            raise RelaxationFound

    def _is_objective_continuous(self, evaluated: EvaluatedPoint) -> bool:
        """Return whether both objective values of `evaluated` are continuous within the tolerance around its point."""
        for side, value in (self.pair.reference, evaluated.reference), (self.pair.answer, evaluated.answer):
            relaxed = self.oracle.evaluate_decisions(side, self.pair.is_decision, evaluated.point, slack=1.0)
            if value is not None and relaxed is not None:
                scale = max(abs(value - side.model.sign * side.model.offset), np.abs(side.cost).max())
                if value - relaxed > MIN_RELATIVE_JUMP * scale:
                    return False
        return True

    def _find_value_conflict(self, evaluated: list[EvaluatedPoint]) -> Evidence | None:
        """Return stable points whose objective values have no affine fit.

        Remove unstable conflicting points from `evaluated`.
        """
        reference_values, answer_values = np.array([(item.reference, item.answer) for item in evaluated], float).T
        fit = fit_values(self.pair, np.array([item.point for item in evaluated]), reference_values, answer_values)
        if fit.is_conflict:
            if (
                unstable := next((i for i in fit.indices if not self._is_objective_continuous(evaluated[i])), None)
            ) is None:
                return Evidence(WitnessKind.VALUES, [evaluated[index] for index in fit.indices])
            del evaluated[unstable]
            return self._find_value_conflict(evaluated)
        self.outcome.factor = fit.factor or self.outcome.factor
        self.outcome.shift = float((answer_values - self.outcome.factor * reference_values)[fit.indices[0]])
        return None


class ValueFit(NamedTuple):
    # Two or three points: those in conflict, or else those that determine `factor`.
    indices: list[int]
    is_conflict: bool
    # None if the values do not determine it.
    factor: float | None = None


def fit_values(pair: ModelPair, points: Floats, reference_values: Floats, answer_values: Floats) -> ValueFit:
    """Test whether a positive factor and a shift map `reference_values` to `answer_values`."""
    reference_tolerances = compute_value_tolerances(pair.reference, points, reference_values)
    answer_tolerances = compute_value_tolerances(pair.answer, points, answer_values)
    ends = first, last = [int(np.argmin(reference_values)), int(np.argmax(reference_values))]
    reference_range = reference_values[last] - reference_values[first]
    answer_range = answer_values[last] - answer_values[first]
    if reference_range <= reference_tolerances[ends].sum():
        ends = [int(np.argmin(answer_values)), int(np.argmax(answer_values))]
        return ValueFit(ends, bool(np.ptp(answer_values) > SIGNIFICANCE_FACTOR * answer_tolerances[ends].sum()))
    if answer_range <= answer_tolerances[ends].sum():
        is_reversed = answer_range < -answer_tolerances[ends].sum()
        return ValueFit(ends, is_reversed or reference_range > SIGNIFICANCE_FACTOR * reference_tolerances[ends].sum())
    factor, weights = answer_range / reference_range, (reference_values - reference_values[first]) / reference_range
    tolerances = answer_tolerances + factor * reference_tolerances
    tolerances = tolerances + (1 - weights) * tolerances[first] + weights * tolerances[last]
    errors = np.abs(answer_values - answer_values[first] - answer_range * weights) / tolerances
    if errors.max() > 1:
        return ValueFit([first, int(np.argmax(errors)), last], True)
    return ValueFit(ends, False, float(factor))


def compute_value_tolerances(side: AnalyzedModel, points: Floats, values: Floats) -> Floats:
    """Return the tolerance of each of `values`, relative to its terms and independent of the objective constant."""
    sizes = np.maximum(np.abs(points) @ np.abs(side.cost), np.abs(values - side.model.sign * side.model.offset))
    noise = FEASIBILITY_TOLERANCE * np.abs(side.cost).max() + ROUNDING_ERROR * abs(side.model.offset)
    return np.asarray(TOLERANCE / 2 * sizes + (noise or TOLERANCE))
