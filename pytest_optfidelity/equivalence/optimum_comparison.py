"""Judges an answer by solve status and optimal value only, when its variables cannot be mapped to the decisions."""

import numpy as np

from pytest_optfidelity.equivalence.diagnostics.findings import build_finding
from pytest_optfidelity.equivalence.diagnostics.witness_text import format_number
from pytest_optfidelity.equivalence.instance_result import InstanceResult
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import FindingKind, UndecidedCause, Verdict
from pytest_optfidelity.ir.arrays import Mask
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import SolveResult


def compare_optima(
    reference: Reference, answer: Model, solution: SolveResult | None, is_unmapped: Mask | bool = False
) -> InstanceResult:
    model = reference.model
    columns = (model.columns[column] for column in np.flatnonzero(is_unmapped).tolist())
    findings = [
        build_finding(
            FindingKind.VARIABLE, family, "no variable of your model maps to this variable", declaration, None
        )
        for family, declaration in {column.family: column.declaration for column in columns}.items()
    ]
    optima = expected, actual = reference.optimum, solution.objective if solution else None
    statuses = [item.status if item else SolveStatus.OPTIMAL for item in (solution, reference.solution)]
    if statuses[0] != statuses[1] and not any(status.is_inconclusive for status in statuses):
        descriptions = ["has an optimum" if status == SolveStatus.OPTIMAL else f"is {status}" for status in statuses]
        reason = "your model {}, and the reference {}".format(*descriptions)
    elif expected is not None and actual is not None and not _are_optima_compatible(model, answer, expected, actual):
        reason = f"your optimum is {format_number(actual)}, and the reference's {format_number(expected)}"
    else:
        reason = "the answer's variables cannot be mapped to the decisions"
        return InstanceResult(Verdict.UNDECIDED, reason, UndecidedCause.UNMAPPED_VARIABLES, findings, optima=optima)
    findings = findings or [
        build_finding(FindingKind.OBJECTIVE, "objective", reason, model.objective, answer.objective)
    ]
    return InstanceResult(Verdict.DIFFERENT, reason, findings=findings, optima=optima)


def _are_optima_compatible(reference: Model, answer: Model, expected: float, actual: float) -> bool:
    """Return whether a cost ratio or an objective constant explains the difference between `expected` and `actual`."""
    reference_costs, answer_costs = (np.abs(model.cost[model.cost != 0]) for model in (reference, answer))
    factors = [1.0]
    if len(reference_costs) and len(answer_costs):
        factors += [answer_costs.min() / reference_costs.min(), answer_costs.max() / reference_costs.max()]
    return any(
        abs(reference.sign * answer.sign * factor * first - second) <= TOLERANCE * max(abs(second), 1)
        for factor in factors
        for first, second in ((expected, actual), (expected - reference.offset, actual - answer.offset))
    )
