"""Evaluates run-level thresholds on a metric's mean or on the pass rate."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from pytest_optfidelity.config.terms import PASS_RATE, Threshold
from pytest_optfidelity.gates.contract import check_threshold
from pytest_optfidelity.gates.gate import RUN_STOPPED_MESSAGE, Gate, format_names
from pytest_optfidelity.records.record import Outcome, Record


def get_suite_gate_name(metric: str) -> str:
    return metric if metric == PASS_RATE else f"mean_{metric}"


def replaces_default_verdict(suite: Mapping[str, Threshold]) -> bool:
    """Return whether `suite` has a gate that depends on the verdicts, and replaces the default verdict requirement."""
    return PASS_RATE in suite and (suite[PASS_RATE].min or 0) > 0


def evaluate_suite_gate(metric: str, threshold: Threshold, records: Sequence[Record]) -> Gate:
    """Apply `threshold` to `metric` for each LLM and prompt in `records` separately."""
    name = get_suite_gate_name(metric)
    if any(record.run_stopped for record in records):
        return Gate(name, Outcome.ERROR, RUN_STOPPED_MESSAGE)
    if all(record.rerun for record in records):
        return Gate(name, Outcome.ERROR, "--lf or --stepwise ran only some of the tests; run them all")
    if error_count := sum(record.result is None for record in records):
        return Gate(name, Outcome.ERROR, f"{error_count} of {len(records)} answers could not be judged")
    groups, messages = defaultdict(list), defaultdict(list)
    for record in records:
        groups[f"{record.llm}::{record.prompt}"].append(record)
    for label, group in groups.items():
        outcome, message = _evaluate_group(metric, threshold, group)
        messages[outcome].append(f"{label}: {message}")
    outcome = next(outcome for outcome in (Outcome.FAILED, Outcome.ERROR, Outcome.PASSED) if outcome in messages)
    return Gate(name, outcome, "; ".join(messages[outcome]))


def _evaluate_group(metric: str, threshold: Threshold, records: Sequence[Record]) -> tuple[Outcome, str]:
    """Evaluate the `records` of one LLM and prompt. The outcome is an error if it depends on inconclusive answers."""
    name = get_suite_gate_name(metric)
    is_fraction = metric == PASS_RATE or metric.endswith(("_precision", "_recall"))
    values, reasons = [], []
    for record in records:
        value = float(record.accepted) if metric == PASS_RATE else record.get_metric(metric)
        if (reason := record.limit_reason) and (value is None or (metric == PASS_RATE and not record.accepted)):
            reasons.append(reason)
        else:
            # An unreadable answer has a precision and recall of 0. No other metric has a worst value.
            values.append(0.0 if value is None and is_fraction else value)
    defined_values = [value for value in values if value is not None]
    if undefined_count := len(values) - len(defined_values):
        return Outcome.FAILED, f"{metric} is undefined for {undefined_count} of {len(records)} answers"
    if is_fraction or not reasons:
        lower, upper = (fmean([*defined_values, *[bound] * len(reasons)]) for bound in (0, 1))
        violations = [check_threshold(name, mean, threshold) for mean in (lower, upper)]
        if not any(violations):
            return Outcome.PASSED, f"{name} is {'at least ' if reasons else ''}{lower:.6g}"
        if violations[0] and violations[1]:
            return Outcome.FAILED, violations[1]
    return (
        Outcome.ERROR,
        f"{name} depends on {len(reasons)} of {len(records)} answers for which {format_names(reasons)}",
    )
