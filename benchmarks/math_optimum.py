"""Measure how often the math of an answer, read alone, reaches the optimum of its code.

    python -m benchmarks.math_optimum ANSWERS.jsonl[.gz] [--list]

Each line of the file holds `id` and `code_optimum`, and one of:

- `answer`, `benchmark`, `has_math` and `benchmark_optimum`, for an answer that has its own data
- `math` and `spec`, for a symbolic answer; `spec` is a file in the directory `specs` beside ANSWERS
"""

import argparse
import gzip
import json
import math
import statistics
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from pytest_optfidelity import UnreadableAnswer, load_spec, read_answer
from pytest_optfidelity.solvers.solver import Solver

load_cached_spec = cache(load_spec)


def is_same_optimum(first, second):
    return None not in (first, second) and math.isclose(float(first), float(second), rel_tol=1e-4, abs_tol=1e-4)


def iter_answers(path):
    """Yield each record in `path`, with its group, its answer text and its spec."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            if "spec" in record:
                yield record, "symbolic", record["math"], load_cached_spec(path.parent / "specs" / record["spec"])
            elif record["has_math"] and is_same_optimum(record["code_optimum"], record["benchmark_optimum"]):
                yield record, record["benchmark"], record["answer"], None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--list", action="store_true", help="list the answers that do not reach the optimum")
    options = parser.parse_args()
    outcome_counts, durations = defaultdict(Counter), []
    for record, group, text, spec in iter_answers(options.answers):
        try:
            start_time = time.process_time()
            model = read_answer(text, spec=spec, part="math").model
            durations.append(time.process_time() - start_time)
            solution = Solver().solve_model(model)
            outcome = "reached" if is_same_optimum(solution.objective, record["code_optimum"]) else "another optimum"
            detail = f"{solution.objective or solution.status} for {record['code_optimum']}"
        except UnreadableAnswer as error:
            outcome, detail = "withheld", str(error)
        outcome_counts[group][outcome] += 1
        if options.list and outcome != "reached":
            print(record["id"], group, outcome, detail)
    for group, counts in sorted(outcome_counts.items()):
        print(f"{group}: {counts['reached'] / counts.total():.1%} of {counts.total()}", dict(counts))
    print(f"median CPU time from text to model: {1000 * statistics.median(durations):.1f} ms")


if __name__ == "__main__":
    main()
