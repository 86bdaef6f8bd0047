"""Times `score` in a loop against `score_batch`, each in a fresh process, and compares their results.

Usage: python -m benchmarks.batch_speed ANSWERS.jsonl[.gz] [--count N] [--part math|code]

Each line holds `question`, `answer` and `optimum`, which make a spec with only an optimum.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.code_answers import read_records
from pytest_optfidelity import load_spec, score, score_batch


def time_scoring(options, is_batch):
    """Return the elapsed seconds, the peak memory in MB and the results, using `score_batch` if `is_batch`."""
    pairs = []
    with tempfile.TemporaryDirectory() as directory:
        for record in read_records(options.answers)[: options.count]:
            path = Path(directory, "spec.yaml")
            path.write_text(
                f"description: {json.dumps(record['question'], ensure_ascii=False)}\noptimum: {record['optimum']}",
                "utf-8",
            )
            pairs.append((load_spec(path), record["answer"]))
    start_time = time.perf_counter()
    results = score_batch(pairs, part=options.part) if is_batch else [score(*pair, part=options.part) for pair in pairs]
    return time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--part", choices=["math", "code"])
    options, runs = parser.parse_args(), []
    for is_batch in False, True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            runs.append(executor.submit(time_scoring, options, is_batch).result())
        print(f"{'score_batch' if is_batch else 'score'}: {runs[-1][0]:.1f} s, caller's peak {runs[-1][1]:.0f} MB")
    mismatch_count = sum(first != second for first, second in zip(runs[0][2], runs[1][2], strict=True))
    correct_count = sum(bool(result.optimum_correct) for result in runs[0][2])
    print(f"speed-up {runs[0][0] / runs[1][0]:.2f}x; {mismatch_count} results differ; {correct_count} optima correct")


if __name__ == "__main__":
    main()
