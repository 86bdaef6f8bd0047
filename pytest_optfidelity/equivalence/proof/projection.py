"""Proves that each model's projection onto the decisions contains the other's, at no higher objective value."""

from dataclasses import replace
from fractions import Fraction
from time import monotonic

import numpy as np

from pytest_optfidelity.equivalence.canonical_form import FROM_DOMAIN
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.equivalence.proof.witnesses import WitnessVerifier
from pytest_optfidelity.ir.arrays import Ints, Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import InconclusiveSolve

# A counterexample must violate the target by this relative margin to be well outside the tolerance.
CLEAR_MARGIN = 1e-3
MAX_COUNTEREXAMPLE_COUNT = 8


def prove_containment(
    verifier: WitnessVerifier, source: AnalyzedModel, is_parameter: Mask, inequalities: Ints, resource_limit: int
) -> bool:
    """Return whether each point of `source` extends to a point of the other model with no higher objective value.

    The `is_parameter` columns of the other model take the values of `source`, and only its `inequalities` are checked.
    """
    # z3 takes 50 ms to import, and most comparisons do not need it.
    from pytest_optfidelity.equivalence.proof.quantified import ContainmentQuery

    pair, outcome = verifier.pair, verifier.outcome
    target = pair.answer if source is pair.reference else pair.reference
    is_parameter = is_parameter.copy()
    for column, *factors in target.model.products:
        if not (pair.is_shared[column] and is_parameter[factors].all()):
            return False
        is_parameter[column] = True
    rows = np.setdiff1d(target.inequalities.row_indices[inequalities], [FROM_DOMAIN])
    query = ContainmentQuery(source, target, is_parameter, pair.is_decision, rows, resource_limit)
    deadline, margin = min(monotonic() + verifier.oracle.solver.time_limit, verifier.oracle.deadline), 0.0
    for _ in range(MAX_COUNTEREXAMPLE_COUNT):
        value_scale = max(abs(item.answer or 0) for item in outcome.evaluated_points) or np.abs(pair.answer.cost).max()
        factor = _simplify_number(outcome.factor, outcome.factor)
        shift = _simplify_number(outcome.shift, value_scale)
        value_scale = abs(value_scale - abs(pair.answer.model.offset)) or value_scale
        if source is pair.answer:
            query = replace(query, factor=1 / factor, shift=-shift / factor)
        else:
            query = replace(query, factor=factor, shift=shift, assume_feasible=outcome.restriction is not None)
        if monotonic() >= deadline:
            raise InconclusiveSolve(SolveStatus.LIMIT)
        scale = value_scale / factor if source is pair.answer else value_scale
        if (point := query.find_counterexample(margin, scale, deadline)) is None:
            if margin != CLEAR_MARGIN:
                return True
            margin = TOLERANCE / 2
            continue
        had_restriction = outcome.restriction is not None
        verifier.verify_point(point)
        if had_restriction == (outcome.restriction is not None) and np.isclose(outcome.factor, factor, 1e-6, 0):
            # The point is not a witness: it is within the tolerance, or the parameters are not optimal auxiliary
            # values.
            if margin:
                return False
            margin = CLEAR_MARGIN
    return False


def _simplify_number(value: float, scale: float) -> float:
    """Round `value` to a simple fraction if the difference is within the solver tolerance relative to `scale`."""
    simple = float(Fraction(value).limit_denominator(1000))
    return simple if abs(simple - value) <= TOLERANCE / 10 * scale else value
