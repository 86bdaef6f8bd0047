"""Evaluates the suite gates and the contracts of a run from its stored records."""

from collections.abc import Sequence

from pytest_optfidelity.config.terms import Threshold
from pytest_optfidelity.gates.gate import Gate, format_names
from pytest_optfidelity.gates.suite import evaluate_suite_gate
from pytest_optfidelity.records.record import ContractOutcome, Outcome, Record


def evaluate_stored_gates(records: Sequence[Record]) -> list[Gate]:
    """Return the suite gates in `records`, and a `contracts` gate if a test fails regardless of a baseline."""
    thresholds = {metric: limits for record in records for metric, limits in record.suite.items()}
    gates = [
        evaluate_suite_gate(metric, Threshold.model_construct(None, **limits), records)
        for metric, limits in thresholds.items()
    ]
    if names := format_names(record.test_id for record in records if record.contract_outcome == ContractOutcome.BROKEN):
        gates.append(Gate("contracts", Outcome.FAILED, f"tests do not meet their contract: {names}"))
    elif names := format_names(
        record.test_id for record in records if record.result and record.test_outcome == Outcome.ERROR
    ):
        gates.append(Gate("contracts", Outcome.ERROR, f"tests have answers that could not be judged: {names}"))
    return gates
