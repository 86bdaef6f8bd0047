"""Verdicts, named faults and times on answers that reformulate the reference.

    python -m benchmarks.reformulation_accuracy [DIRECTORY...] [--list]

Each directory has an `expected.jsonl` with `spec`, `answer`, `equivalent` and, for a faulty answer, `components`: the
components that a finding may name, where null is a statement of the answer. The default is tests/reformulations.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from functools import cache
from pathlib import Path

from pytest_optfidelity import load_spec, score

DEFAULT_DIRECTORY = Path(__file__).parents[1] / "tests/reformulations"
load_cached_spec = cache(load_spec)


def read_cases(directory):
    cases = [json.loads(line) for line in (directory / "expected.jsonl").read_text("utf-8").splitlines()]
    paths = ({"spec": directory / case["spec"], "answer": directory / case["answer"]} for case in cases)
    return [case | path for case, path in zip(cases, paths, strict=True) if not case.get("debatable")]


def list_faults(result):
    """Return the `(kind, component)` of each fault finding in `result`."""
    harmless_kinds = {"redundant", "variable", "objective"} if result.verdict == "equivalent" else {"redundant"}
    return [(str(finding.kind), finding.component) for finding in result.findings if finding.kind not in harmless_kinds]


def classify_result(case, result):
    if result.verdict not in ("equivalent", "different"):
        return "withheld"
    if (result.verdict == "equivalent") != case["equivalent"]:
        return "wrong verdict"
    if case["equivalent"]:
        return "equivalent with a finding" if list_faults(result) else "equivalent"
    is_named = any(component in case["components"] for _, component in list_faults(result))
    return "fault named" if is_named else "fault not named"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="*", default=[DEFAULT_DIRECTORY])
    parser.add_argument("--list", action="store_true", help="print each case")
    options = parser.parse_args()
    for directory in options.directories:
        counts, durations = Counter(), []
        for case in read_cases(directory):
            spec, start = load_cached_spec(case["spec"]), time.perf_counter()
            result = score(spec, case["answer"].read_text("utf-8"))
            durations.append(time.perf_counter() - start)
            counts[outcome := classify_result(case, result)] += 1
            if options.list:
                print(f"{case['answer'].parent.name}/{case['answer'].stem}: {outcome}, {durations[-1]:.2f} s")
        print(f"{directory.name}: {counts.total()} answers, {dict(counts)}")
        print(f"  median {statistics.median(durations):.2f} s, maximum {max(durations):.1f} s")


if __name__ == "__main__":
    main()
