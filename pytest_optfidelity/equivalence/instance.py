"""Judges an answer's model against the reference on one instance."""

import numpy as np

from pytest_optfidelity.equivalence.alignment.aligner import Alignment, align_models
from pytest_optfidelity.equivalence.alignment.restatement import Restatement
from pytest_optfidelity.equivalence.diagnostics.attribution import remove_explained_differences
from pytest_optfidelity.equivalence.diagnostics.findings import (
    ComponentCounts,
    build_witness_finding,
    count_components,
    report_objective,
)
from pytest_optfidelity.equivalence.diagnostics.rmse import (
    compute_constraint_rmse,
    compute_objective_rmse,
    convert_objective_value,
)
from pytest_optfidelity.equivalence.diagnostics.row_matching import RowMatching, match_rows
from pytest_optfidelity.equivalence.diagnostics.witness_text import build_witness, explain_witness
from pytest_optfidelity.equivalence.instance_result import InstanceResult
from pytest_optfidelity.equivalence.mapping_selection import MappingSelector
from pytest_optfidelity.equivalence.optimum_comparison import compare_optima
from pytest_optfidelity.equivalence.oracle import Oracle, describe_failure
from pytest_optfidelity.equivalence.proof.witnesses import ComparisonOutcome
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import HARMLESS_SUFFIX, FindingKind, Verdict
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import InconclusiveSolve, Solver, SolveResult


def judge_instance(
    reference: Reference, answer: Model, solution: SolveResult | None, solver: Solver, with_diagnostics: bool = True
) -> InstanceResult:
    """Judge `answer` against `reference`. `solution` is the answer's optimum, or None to skip solving for optima."""
    return _judge_alignment(*_align_with_domains(reference, answer, solver), answer, solution, solver, with_diagnostics)


def judge_with_optimum(reference: Reference, answer: Model, solver: Solver) -> tuple[SolveResult, InstanceResult]:
    reference, alignment = _align_with_domains(reference, answer, solver)
    if alignment.aligned.is_exact_copy and reference.solution is not None and reference.solution.point is not None:
        point = reference.solution.point[alignment.aligned.answer_columns]
        solution = SolveResult(SolveStatus.OPTIMAL, float(answer.cost @ point + answer.offset), point)
    else:
        solution = solver.solve_model(answer)
    return solution, _judge_alignment(reference, alignment, answer, solution, solver, with_diagnostics=True)


def _align_with_domains(reference: Reference, answer: Model, solver: Solver) -> tuple[Reference, Alignment]:
    """Align `reference` and `answer`. Columns with a flexible domain in the spec take the answer's domain."""
    if reference.has_flexible_domain.all() and (answer.is_integer.all() or not answer.is_integer.any()):
        # The domains do not depend on the mapping, so one alignment suffices.
        reference = reference.apply_domains(np.full(reference.model.column_count, answer.is_integer.all()), solver)
    alignment = align_models(reference, answer)
    if reference.has_flexible_domain.any():
        is_integer = alignment.aligned.pair.answer.model.is_integer[: reference.model.column_count]
        if (chosen := reference.apply_domains(is_integer, solver)) is not reference:
            return chosen, align_models(chosen, answer)
    return reference, alignment


def _judge_alignment(
    reference: Reference,
    alignment: Alignment,
    answer: Model,
    solution: SolveResult | None,
    solver: Solver,
    with_diagnostics: bool,
) -> InstanceResult:
    oracle, optimum = Oracle.from_solver(solver), solution.objective if solution else None
    try:
        restatement, outcome = MappingSelector(reference, answer, solution, oracle).compare_models(alignment)
    except InconclusiveSolve as error:
        cause, reason = describe_failure(error.status, solver)
        return InstanceResult(Verdict.UNDECIDED, reason, cause, optima=(reference.optimum, optimum))
    if outcome is None:
        return compare_optima(reference, answer, solution, restatement.aligned.is_unmapped)
    pair = restatement.aligned.pair
    if outcome.evidence:
        result = InstanceResult(Verdict.DIFFERENT, "a witness shows a difference", is_restriction=bool(outcome.method))
        result.witness = build_witness(outcome.evidence, pair, result.reason)
    elif outcome.method:
        result = InstanceResult(Verdict.EQUIVALENT, outcome.method.value)
    else:
        result = InstanceResult(Verdict.UNDECIDED, outcome.reason, outcome.cause)
    result.optima = (
        reference.optimum,
        None if optimum is None else float(convert_objective_value(optimum, pair, outcome)),
    )
    try:
        if with_diagnostics and result.verdict != Verdict.UNDECIDED:
            _add_diagnostics(result, restatement, outcome, Oracle.from_solver(solver))
    except InconclusiveSolve as error:
        result.reason += f"; the findings are incomplete, because {describe_failure(error.status, solver)[1]}"
    return result


def _add_diagnostics(
    result: InstanceResult, restatement: Restatement, outcome: ComparisonOutcome, oracle: Oracle
) -> None:
    reference, aligned, pair = restatement.reference, restatement.aligned, restatement.aligned.pair
    explanation = outcome.evidence and explain_witness(outcome.evidence, pair, oracle)
    if outcome.evidence and explanation:
        result.reason, result.witness = explanation.message, build_witness(outcome.evidence, pair, explanation.message)
    matching = match_rows(pair, outcome, oracle)
    remove_explained_differences(matching, restatement, outcome, oracle)
    if reference.solution is None and not pair.distance and matching == RowMatching():
        # For two identical files, counting the families would take longer than the comparison.
        result.findings = list(report_objective(aligned, outcome, matching))
        result.counts = ComponentCounts(families={""}, variables={""})
    else:
        result.findings, result.counts = count_components(
            reference, restatement.answer, aligned, matching, outcome, explanation
        )
    if reference.solution is not None:
        result.obj_rmse = compute_objective_rmse(reference, pair, outcome)
        result.cons_rmse = compute_constraint_rmse(reference, pair, matching)
    is_harmless = (item.kind == FindingKind.REDUNDANT or HARMLESS_SUFFIX in item.message for item in result.findings)
    if explanation and all(is_harmless):
        result.findings.append(build_witness_finding(explanation, outcome, pair))
