"""Judges an answer on each applicable instance, and merges the per-instance results."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pytest_optfidelity.equivalence.diagnostics.findings import ComponentCounts
from pytest_optfidelity.equivalence.instance import judge_instance, judge_with_optimum
from pytest_optfidelity.equivalence.instance_result import InstanceResult
from pytest_optfidelity.equivalence.oracle import describe_failure
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import JUDGED_METRICS, Finding, FindingKind, Result, UndecidedCause, Verdict
from pytest_optfidelity.errors import (
    AmbiguousAnswer,
    IndexOutOfRange,
    InternalReaderError,
    UnreadableAnswer,
    UnsupportedAnswer,
)
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model
from pytest_optfidelity.solvers.solver import Solver, SolveResult

KEEPS_OPTIMUM_SUFFIX = "it keeps an optimum on every instance, and allows nothing extra"


def build_unreadable_result(error: UnreadableAnswer) -> Result:
    finding = Finding(FindingKind.UNREADABLE, None, str(error), answer=error.text or None, answer_line=error.line)
    if isinstance(error, AmbiguousAnswer):
        return Result(Verdict.UNDECIDED, reason=error.cause, findings=(finding,), undecided_cause=_get_cause(error))
    return Result(Verdict.UNREADABLE, reason=error.cause, findings=(finding,), optimum_correct=False)


def _get_cause(error: UnreadableAnswer) -> UndecidedCause:
    if isinstance(error, InternalReaderError):
        return UndecidedCause.INTERNAL_ERROR
    return UndecidedCause.UNSUPPORTED if isinstance(error, UnsupportedAnswer) else UndecidedCause.AMBIGUOUS_ANSWER


def compare_models(reference: Model, answer: Model, solver: Solver) -> Result:
    """Compare `reference` and `answer` without solving for their optima."""
    return replace(_merge_results([judge_instance(Reference(reference), answer, None, solver)]), notes=answer.notes)


def judge_answer(references: Sequence[Reference], models: Sequence[Model], solver: Solver) -> Result:
    solutions, results = [], []
    for number in range(len(models)):
        try:
            model = models[number]
        except UnreadableAnswer as error:
            results.append(_judge_grounding_error(error))
            continue
        solution, result = judge_with_optimum(references[number], model, solver)
        solutions.append(solution)
        if solution.status.is_inconclusive and result.verdict == Verdict.EQUIVALENT:
            cause, reason = describe_failure(solution.status, solver)
            result = replace(result, verdict=Verdict.UNDECIDED, reason=reason, cause=cause)
        results.append(result)
    visible, notes = solutions[0], list(models[0].notes)
    if len(models) < len(references):
        notes.append("The answer has the data inlined, so it was judged on the shown instance only.")
    return replace(
        _merge_results(results),
        objective_value=visible.objective,
        status=visible.status.value,
        notes=tuple(notes),
        optimum_correct=_is_optimum_correct(visible, references[0], results[0].optima[0]),
    )


def _is_optimum_correct(solution: SolveResult, reference: Reference, reference_optimum: float | None) -> bool | None:
    if solution.status.is_inconclusive:
        return None
    if solution.objective is None or reference_optimum is None:
        return reference.solution is not None and reference.solution.status == solution.status
    return _compute_absolute_gap(reference_optimum, solution.objective) == 0


def _judge_grounding_error(error: UnreadableAnswer) -> InstanceResult:
    finding = Finding(FindingKind.VARIABLE, None, str(error), answer=error.text or None, answer_line=error.line)
    if isinstance(error, IndexOutOfRange):
        return InstanceResult(
            Verdict.DIFFERENT, f"the answer is incompatible with the instance data: {error.cause}", findings=[finding]
        )
    findings = [replace(finding, kind=FindingKind.UNREADABLE)]
    return InstanceResult(Verdict.UNDECIDED, error.cause, _get_cause(error), findings)


def _merge_results(results: Sequence[InstanceResult]) -> Result:
    def get_severity(number: int) -> tuple[bool, ...]:
        item = results[number]
        is_different = item.verdict == Verdict.DIFFERENT
        return is_different, is_different and not item.is_restriction, bool(item.witness), bool(item.cause)

    number = max(range(len(results)), key=get_severity)
    worst = results[number]
    gaps = [None if None in item.optima else _compute_absolute_gap(*item.optima) for item in results]  # type: ignore[arg-type]
    kept = tuple(
        item.verdict == Verdict.EQUIVALENT or (item.is_restriction and gap == 0)
        for item, gap in zip(results, gaps, strict=True)
    )
    keeps_optimum, findings = all(kept), _merge_findings(results)
    if keeps_optimum and worst.verdict == Verdict.DIFFERENT:
        findings = [
            replace(f, message=f"{f.message}; {KEEPS_OPTIMUM_SUFFIX}")
            if f.kind in (FindingKind.EXTRA, FindingKind.ALTERED, FindingKind.DOMAIN)
            else f
            for f in findings
        ]
    metrics = dict.fromkeys(JUDGED_METRICS) | _compute_count_metrics([item.counts for item in results if item.counts])
    if gaps[0] is not None:
        metrics["optimality_gap"] = gaps[0] / (abs(results[0].optima[0] or 0) or 1)
    if None not in gaps:
        metrics["optimum_rmse"] = float(np.sqrt(np.mean(np.square(np.array(gaps, float)))))
    metrics["obj_rmse"] = _select_rmse(item.obj_rmse for item in results)
    metrics["cons_rmse"] = _select_rmse(item.cons_rmse for item in results)
    return Result(
        worst.verdict,
        worst.verdict != Verdict.UNDECIDED,
        worst.reason + f" (instance {number + 1})" * bool(number and worst.verdict != Verdict.EQUIVALENT),
        metrics=metrics,
        findings=tuple(findings),
        witness=replace(worst.witness, instance=number + 1) if worst.witness else None,
        keeps_optimum=keeps_optimum,
        instances_kept=kept,
        instances_judged=len(results),
        instance_verdicts=tuple(item.verdict for item in results),
        undecided_cause=worst.cause,
    )


def _compute_absolute_gap(reference_optimum: float, answer_optimum: float) -> float:
    """Return `abs(reference_optimum - answer_optimum)`, or 0 if that is within the relative tolerance."""
    return (
        abs(reference_optimum - answer_optimum)
        if abs(reference_optimum - answer_optimum) > TOLERANCE * (abs(reference_optimum) or 1)
        else 0.0
    )


def _select_rmse(errors: Iterable[float | None]) -> float | None:
    """Return the first nonzero value in `errors`, which starts with the visible instance, or else 0."""
    visible, *hidden = errors
    return next((error for error in hidden if error), visible) if visible == 0 else visible


def _merge_findings(results: Sequence[InstanceResult]) -> list[Finding]:
    """Return one finding per kind and component, taken from the first of `results` that contains it."""
    findings_by_key: dict[tuple[object, ...], Finding] = {}
    for number, result in enumerate(results, 1):
        for item in result.findings:
            message = item.message + f" (hidden instance {number})" * (number > 1)
            location = item.component or item.answer_line or item.message
            findings_by_key.setdefault((item.kind, location), replace(item, message=message, instance=number))
    kept = [
        item
        for (kind, location), item in findings_by_key.items()
        if kind != FindingKind.REDUNDANT or (FindingKind.EXTRA, location) not in findings_by_key
    ]
    return sorted(
        kept, key=lambda item: (list(FindingKind).index(item.kind), item.reference_line or 0, item.answer_line or 0)
    )


def _compute_count_metrics(all_counts: Sequence[ComponentCounts]) -> dict[str, float | None]:
    def collect_union(name: str) -> set[object]:
        return {key for counts in all_counts for key in getattr(counts, name)}

    def compute_ratio(true_count: int, false_count: int) -> float | None:
        return true_count / (true_count + false_count) if true_count + false_count else None

    forms = {statement: form for item in reversed(all_counts) for statement, form in item.unmatched.items()}
    constraints, variables = (
        len(collect_union("families") - collect_union("missed")),
        len(collect_union("variables") - collect_union("missed_variables")),
    )
    return {
        "cons_precision": compute_ratio(constraints, len(set(forms.values()))),
        "cons_recall": compute_ratio(constraints, len(collect_union("missed"))),
        "var_precision": compute_ratio(variables, len(collect_union("unmatched_variables"))),
        "var_recall": compute_ratio(variables, len(collect_union("missed_variables"))),
    }
