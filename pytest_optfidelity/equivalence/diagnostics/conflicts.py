"""Finds a minimal set of rows that a witness violates."""

from typing import NamedTuple

import numpy as np

from pytest_optfidelity.equivalence.model_pair import AnalyzedModel, ModelPair
from pytest_optfidelity.equivalence.oracle import Oracle, build_recourse_program
from pytest_optfidelity.equivalence.proof.witnesses import Evidence
from pytest_optfidelity.equivalence.result import WitnessKind
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.bound_propagation import Bounds
from pytest_optfidelity.ir.sparse_model import TOLERANCE


class Conflict(NamedTuple):
    # The model in which the witness is infeasible, or has the worse objective value.
    side: AnalyzedModel
    point: Floats
    # Indices into `side.inequalities`. Empty if a domain or the objective accounts for the witness.
    inequalities: Ints


def find_conflict(evidence: Evidence, pair: ModelPair, oracle: Oracle) -> Conflict:
    point, max_value = evidence.points[0].point, np.inf
    side = pair.reference if evidence.kind == WitnessKind.ALLOWS else pair.answer
    if evidence.kind == WitnessKind.VALUES:
        values = np.array([(item.reference, item.answer) for item in evidence.points], float)
        factor = pair.cost_factor or 1.0
        gaps = values[:, 1] - factor * values[:, 0]
        if not np.isfinite(gaps).all():
            return Conflict(side, point, np.zeros(0, np.int64))
        gaps -= gaps[np.argmin(np.abs(gaps))]
        index = int(np.argmax(np.abs(gaps)))
        point, is_answer_worse = evidence.points[index].point, gaps[index] > 0
        side = pair.answer if is_answer_worse else pair.reference
        max_value = (
            values[index, 1] - gaps[index] / 2 if is_answer_worse else values[index, 0] + gaps[index] / 2 / factor
        )
    return Conflict(side, point, find_conflict_rows(side, point, pair.is_decision, oracle, max_value))


def find_conflict_rows(side: AnalyzedModel, point: Floats, is_fixed: Mask, oracle: Oracle, max_value: float) -> Ints:
    """Return minimal rows of `side` that exclude the decisions of `point` with an objective of at most `max_value`."""
    inequalities = side.inequalities
    has_free_column = inequalities.mark_rows_with_columns(~is_fixed)
    violations = np.where(has_free_column, 0, inequalities.compute_violations(point, side.model.is_integer))
    if violations.max(initial=0) > 1:
        return np.array([np.argmax(violations)])
    if (np.abs(point - np.round(point)) > TOLERANCE)[side.model.is_integer].any():
        return np.zeros(0, np.int64)

    def is_infeasible(rows: list[int]) -> bool:
        program = build_recourse_program(side, is_fixed, point, 0.0, np.array(rows, int))
        if np.isfinite(max_value):
            program = program.add_row(side.cost, -np.inf, max_value - side.model.sign * side.model.offset)
        return oracle.find_feasible_point(program) is None

    def reduce_rows(background: list[int], candidates: list[int], has_grown: bool) -> list[int]:
        """Return a minimal subset of `candidates` that is infeasible together with `background` (QuickXplain)."""
        if has_grown and is_infeasible(background):
            return []
        if len(candidates) <= 1:
            return candidates
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        from_second = reduce_rows(background + first, second, True)
        return reduce_rows(background + from_second, first, bool(from_second)) + from_second

    # A row that is satisfied at `point` for all values of its auxiliary columns cannot be in a conflict.
    bounds = Bounds(*(np.where(is_fixed, point, bound) for bound in side.explicit_bounds))
    may_bind = bounds.compute_max_activity(inequalities.matrix) > inequalities.limits
    candidates = np.flatnonzero(has_free_column & (inequalities.sizes > 1) & may_bind).tolist()
    return np.array(reduce_rows([], candidates, bool(np.isfinite(max_value))), np.int64)
