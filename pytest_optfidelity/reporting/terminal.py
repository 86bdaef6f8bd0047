"""Renders the result tables of pytest's terminal summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pytest_optfidelity.equivalence.result import CALL_METRICS
from pytest_optfidelity.gates.proportion import (
    CONFIDENCE,
    Proportion,
    compute_clustered_interval,
    compute_wilson_interval,
    estimate_pass_at_k,
    sum_proportions,
)
from pytest_optfidelity.records.record import Outcome, Record, group_by_test
from pytest_optfidelity.util.text import escape_control_characters

MAX_LISTED_TEST_COUNT = 60
_METRIC_HEADINGS = {
    "cons_precision": "cons\nprec",
    "cons_recall": "cons\nrec",
    "var_precision": "var\nprec",
    "var_recall": "var\nrec",
    "optimality_gap": "opt\ngap",
    "obj_rmse": "obj\nRMSE",
    "cons_rmse": "cons\nRMSE",
    "latency_s": "time\n(s)",
    "input_tokens": "tok\nin",
    "output_tokens": "tok\nout",
}
_OUTCOME_COLORS = {Outcome.PASSED: "green", Outcome.FAILED: "red", Outcome.ERROR: "red"}
# Wider than any table, so that rich neither wraps nor crops a cell.
_CONSOLE_WIDTH = 10_000


def render_tables(records: Sequence[Record], *, use_color: bool, list_all_tests: bool = False) -> str:
    """Return each LLM's tests and pass rates. `records` must be sorted by `Record.sort_key`."""
    lines = []
    for llm, group in groupby(records, lambda record: record.llm):
        llm_records = list(group)
        tests = list(group_by_test(llm_records).values())
        verdict_counts = Counter(map(_get_state_label, llm_records)).most_common()
        lines.append(f"{_escape_name(llm)}: " + ", ".join(f"{count} {name}" for name, count in verdict_counts))
        if list_all_tests or len(tests) <= MAX_LISTED_TEST_COUNT:
            lines += _render_test_table(tests, use_color)
        if truncated_count := sum(record.truncated for record in llm_records):
            lines.append(f"* truncated by the token limit: {truncated_count}")
        if len(models := {call.get("model") for record in llm_records for call in record.calls} - {None}) > 1:
            lines.append(_escape_name(f"the replies name {len(models)} models: {', '.join(sorted(map(str, models)))}"))
        if shown_only_count := sum(record.has_unjudged_instances for record in llm_records):
            lines.append(f"judged on the shown instance only: {shown_only_count} of {len(llm_records)} answers")
        for prompt in sorted({record.prompt for record in llm_records}):
            summary = _format_pass_rate([test for test in tests if test[0].prompt == prompt])
            lines.append(f"{_escape_name(prompt)}: {summary}")
        lines.append("")
    return "\n".join(lines)


def _escape_name(name: str) -> str:
    return escape_control_characters(name.replace("\n", "\\n"))


def _get_state_label(record: Record) -> str:
    """Return the verdict of `record`, or a label for a truncated answer, an optimum-only match or an error."""
    if record.truncated and record.verdict and not record.accepted:
        return "truncated"
    if record.matches_optimum_only_spec and record.accepted:
        return "optimum matches"
    return record.verdict or "not judged"


def _count_accepted_answers(records: Sequence[Record]) -> Proportion:
    """Return the accepted proportion of `records`, excluding inconclusive answers from the total."""
    return Proportion(sum(item.accepted for item in records), sum(not item.inconclusive_reason for item in records))


def _format_pass_rate(tests: Sequence[Sequence[Record]]) -> str:
    records, text = [record for test in tests for record in test], "pass rate undefined"
    if proportions := [proportion for test in tests if (proportion := _count_accepted_answers(test)).total]:
        pooled, (lower, upper) = sum_proportions(proportions), compute_clustered_interval(proportions)
        text = f"pass rate {pooled.rate:.0%} ({pooled}; {CONFIDENCE:.0%} interval {lower:.0%} to {upper:.0%})"
        sample_count = min(map(len, tests))
        for k in sorted({k for k in (2, 5, 10, sample_count) if 1 < k <= sample_count}):
            text += f", pass@{k} {fmean(estimate_pass_at_k(k, proportion) for proportion in proportions):.0%}"
    optima = [record.result.optimum_correct for record in records if record.result and not record.truncated]
    if known_optima := [is_correct for is_correct in optima if is_correct is not None]:
        text += f"\n    optimum correct: {Proportion(sum(known_optima), len(known_optima))}"
    for reason, count in Counter(filter(None, (record.inconclusive_reason for record in records))).most_common():
        text += f"\n    not counted, because {reason}: {count}"
    if error_count := sum(record.result is None for record in records):
        text += f"\n    not judged because of an error, and counted as not passed: {error_count}"
    return text


def _render_test_table(tests: Sequence[Sequence[Record]], use_color: bool) -> Iterator[str]:
    records = [record for test in tests for record in test]
    metrics = [
        name
        for name in _METRIC_HEADINGS
        if name not in CALL_METRICS or any(record.metrics[name] is not None for record in records)
    ]
    verdict_heading = "verdict" if len(records) == len(tests) else "passed"
    table = Table("problem\n  prompt", "outcome", verdict_heading, box=None, padding=(0, 1, 0, 0))
    for name in metrics:
        table.add_column(_METRIC_HEADINGS[name], justify="right")
    for test in tests:
        outcome = Text(test[0].test_outcome, _OUTCOME_COLORS.get(test[0].test_outcome, "yellow"))
        means = (_format_mean(name, test) for name in metrics)
        table.add_row(f"  {_escape_name(test[0].prompt)}", outcome, _format_verdicts(test), *means)
    console = Console(
        width=_CONSOLE_WIDTH, height=1, color_system="standard" if use_color else None, markup=False, emoji=False
    )
    with console.capture() as capture:
        console.print(table)
    lines = [line.rstrip() for line in capture.get().splitlines()]
    yield from lines[: -len(tests)]
    # A problem's name is a heading outside the table, so that a long one does not widen the first column.
    for problem, rows in groupby(zip(tests, lines[-len(tests) :], strict=True), lambda row: row[0][0].problem):
        yield _escape_name(problem)
        yield from (line for _, line in rows)


def _format_verdicts(records: Sequence[Record]) -> str:
    marker, accepted = "*" * any(record.truncated for record in records), _count_accepted_answers(records)
    if len(records) == 1 or not accepted.total:
        return (_get_state_label(records[0]) if records[0].result else "-") + marker
    lower, upper = compute_wilson_interval(*accepted)
    return f"{accepted.successes}/{accepted.total} {lower:.0%}-{upper:.0%}{marker}"


def _format_mean(metric: str, records: Sequence[Record]) -> str:
    """Format the mean of `metric` over `records`. Return "-" if it is None for a conclusive answer, to avoid bias."""
    values = [
        item.metrics[metric] for item in records if item.metrics[metric] is not None or not item.inconclusive_reason
    ]
    defined_values = [value for value in values if value is not None]
    if not values or len(defined_values) < len(values):
        return "-"
    mean = sum(defined_values) / len(values)
    # A small error must not be displayed as zero.
    if not metric.endswith("tokens") and (0 < mean < 0.005 or mean >= 1e5):
        return f"{mean:.0e}"
    return f"{mean:.0f}" if metric.endswith("tokens") or mean >= 100 else f"{mean:.2f}"
