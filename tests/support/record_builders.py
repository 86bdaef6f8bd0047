"""Synthetic records for the tests of gates and reports."""

from pytest_optfidelity.equivalence.result import JUDGED_METRICS
from pytest_optfidelity.gates.baseline import evaluate_baseline_gate
from pytest_optfidelity.gates.baseline_file import build_entries
from pytest_optfidelity.records.record import Record
from pytest_optfidelity.records.results_file import parse_record

PERFECT_METRICS = {name: float(name.endswith(("precision", "recall"))) for name in JUDGED_METRICS}


def build_record(problem="p", llm="a", prompt="basic", verdict="equivalent", metrics=(), **stored_keys):
    """Return a record of a spec with three instances. `stored_keys` are keys of results.jsonl."""
    is_compared = verdict in ("equivalent", "different")
    stored = {
        "problem": problem,
        "llm": llm,
        "prompt": prompt,
        "verdict": verdict,
        "metrics": (PERFECT_METRICS if is_compared else {}) | dict(metrics),
        "error": None if verdict else "the server is unavailable",
        "instances": 3,
        "instances_judged": 3 * is_compared,
    }
    return parse_record(stored | stored_keys)


def build_run(correct_counts, sample_count=5, other_verdict="different", **stored_keys):
    """Return `sample_count` records per problem. `correct_counts` gives each problem's number of equivalent answers."""
    return [
        build_record(
            f"p{index}", verdict="equivalent" if sample < count else other_verdict, sample=sample, **stored_keys
        )
        for index, count in enumerate(correct_counts)
        for sample in range(sample_count)
    ]


def compare_runs(before, after, **options):
    return evaluate_baseline_gate(*(build_entries(map(Record.drop_texts, run)) for run in (before, after)), **options)
