"""Judges an answer by its optimal value only, for a spec without a reference model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from pytest_optfidelity.equivalence.oracle import describe_failure
from pytest_optfidelity.equivalence.result import JUDGED_METRICS, Finding, FindingKind, Result, UndecidedCause, Verdict
from pytest_optfidelity.errors import IndexOutOfRange, UnreadableAnswer
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import Solver, SolveResult


@dataclass(frozen=True, slots=True)
class ExpectedOptimum:
    """The parsed `optimum` of a spec.

    `value` preserves the written precision, and is None unless `status` is optimal.
    """

    status: SolveStatus
    value: Decimal | None = None

    def __str__(self) -> str:
        return str(self.status if self.value is None else self.value)

    def matches_value(self, objective: float | None) -> bool:
        """Return whether `objective` rounds to `value`."""
        if self.value is None or objective is None:
            return False
        half_unit = 0.5 * 10.0 ** min(int(self.value.as_tuple().exponent), 0)
        return abs(objective - float(self.value)) <= max(half_unit, TOLERANCE * max(abs(float(self.value)), 1))


def judge_optimum(expected_optima: Sequence[ExpectedOptimum], models: Sequence[Model], solver: Solver) -> Result:
    """Return `different` if the optimum of any of `models` does not match `expected_optima`, or else `undecided`."""
    results = [_judge_instance(expected_optima[index], models, index, solver) for index in range(len(models))]
    visible = results[0]
    worst = max(results, key=lambda result: (result.verdict == Verdict.DIFFERENT, not result.optimum_correct))
    errors = [result.metrics["optimum_rmse"] for result in results]
    rmse = None if None in errors else math.hypot(*filter(None, errors)) / math.sqrt(len(errors))
    notes = [*models[0].notes, *visible.notes]
    if len(models) < len(expected_optima):
        notes.append("The answer has the data inlined, so it was judged on the shown instance only.")
    return replace(
        visible,
        verdict=worst.verdict,
        proved=worst.proved,
        reason=worst.reason,
        findings=worst.findings,
        undecided_cause=worst.undecided_cause,
        metrics={**visible.metrics, "optimum_rmse": rmse},
        instances_judged=len(results),
        instance_verdicts=tuple(result.verdict for result in results),
        notes=tuple(notes),
    )


def _judge_instance(expected: ExpectedOptimum, models: Sequence[Model], index: int, solver: Solver) -> Result:
    suffix = f" (instance {index + 1})" if index else ""
    try:
        model = models[index]
    except IndexOutOfRange as error:
        return _build_mismatch(
            Result(Verdict.DIFFERENT), f"the answer is incompatible with the instance data: {error}{suffix}", index
        )
    except UnreadableAnswer as error:
        return Result(Verdict.UNDECIDED, reason=error.cause + suffix, undecided_cause=UndecidedCause.AMBIGUOUS_ANSWER)
    solution = solver.solve_model(model)
    result = Result(Verdict.UNDECIDED, objective_value=solution.objective, status=solution.status.value)
    if solution.status.is_inconclusive:
        cause, reason = describe_failure(solution.status, solver)
        return replace(result, reason=reason + suffix, undecided_cause=cause)
    is_correct = expected.matches_value(solution.objective) or expected.status == solution.status != SolveStatus.OPTIMAL
    # Some libraries can only minimize, so a maximization is written with its objective negated.
    if not (is_correct or model.maximize) and solution.objective and solution.objective < 0:
        is_correct = expected.matches_value(-solution.objective)
        result = replace(result, notes=("The answer minimizes the negated objective.",) * is_correct)
    result = replace(result, metrics=_compute_gap_metrics(expected, solution, is_correct=is_correct))
    if is_correct:
        reason = f"the optimum is correct ({expected}), and the spec has no reference model to compare with"
        return replace(result, reason=reason, undecided_cause=UndecidedCause.NO_REFERENCE, optimum_correct=True)
    actual = solution.status if solution.objective is None else f"{solution.objective:.10g}"
    return _build_mismatch(result, f"the answer's optimum is {actual}, and the spec's is {expected}{suffix}", index)


def _build_mismatch(result: Result, reason: str, index: int) -> Result:
    findings = (Finding(FindingKind.OBJECTIVE, None, reason, instance=index + 1),)
    return replace(
        result, verdict=Verdict.DIFFERENT, proved=True, reason=reason, findings=findings, optimum_correct=False
    )


def _compute_gap_metrics(
    expected: ExpectedOptimum, solution: SolveResult, *, is_correct: bool
) -> dict[str, float | None]:
    metrics: dict[str, float | None] = dict.fromkeys(JUDGED_METRICS)
    if expected.value is None or solution.objective is None:
        return metrics
    error = 0.0 if is_correct else abs(solution.objective - float(expected.value))
    return metrics | {"optimality_gap": error / (abs(float(expected.value)) or 1), "optimum_rmse": error}
