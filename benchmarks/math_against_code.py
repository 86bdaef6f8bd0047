"""Read the math and the code of each answer separately, and compare the two models.

    python -m benchmarks.math_against_code ANSWERS.jsonl.gz [--split development|held-out|all] [--cache DIR] [--list]

Each line of the file holds `id`, `benchmark`, `question`, `answer` and `optimum`. A third of the questions, selected by
a hash of their text, form the held-out split.
"""

import argparse
import gzip
import hashlib
import json
import statistics
import tempfile
import time
import zlib
from collections import Counter, defaultdict
from pathlib import Path

from pytest_optfidelity import UnreadableAnswer, diff, load_spec, read_answer

WORD_PROBLEM_BENCHMARKS = ("NL4OPT", "MAMOe")
SOLVER_TIME_LIMIT = 10


def is_held_out(record):
    return zlib.crc32(record["question"].encode()) % 3 == 0


def get_cache_path(directory, suffix, *texts):
    return directory / (hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24] + suffix)


def write_code_model(record, directory):
    """Write the model of the code in `record` as an LP file, and return its path.

    The file is empty on a parse error.
    """
    path = get_cache_path(directory, ".code.lp", record["answer"])
    if not path.exists():
        try:
            path.write_text(read_answer(record["answer"], part="code").to_lp(), "utf-8")
        except UnreadableAnswer:
            path.write_text("")
    return path


def load_description_spec(record, directory):
    path = get_cache_path(directory, ".yaml", record["question"])
    spec = {"description": record["question"], "optimum": record["optimum"]}
    path.write_text(json.dumps(spec, ensure_ascii=False), "utf-8")
    return load_spec(path)


def compare_models(code_path, math_lp, directory):
    """Return the verdict and the explanation of `diff` on the file `code_path` and the LP text `math_lp`."""
    path = get_cache_path(directory, ".json", code_path.read_text("utf-8"), math_lp)
    if not path.exists():
        math_path = path.with_suffix(".math.lp")
        math_path.write_text(math_lp, "utf-8")
        result = diff(code_path, math_path, time_limit=SOLVER_TIME_LIMIT)
        explanation = "; ".join(finding.message for finding in result.findings if finding.kind != "redundant")
        path.write_text(json.dumps([result.verdict, explanation or result.reason]))
    return json.loads(path.read_text())


def classify_answer(record, directory, durations):
    """Return the outcome for `record` (`agree`, `differ`, `withheld` or `no code model`) and its explanation."""
    code_path = write_code_model(record, directory)
    if not code_path.stat().st_size:
        return "no code model", ""
    spec = load_description_spec(record, directory)
    start_time = time.process_time()
    try:
        reading = read_answer(record["answer"], spec=spec, part="math")
    except UnreadableAnswer as error:
        return "withheld", f"{type(error).__name__}: {error}"
    finally:
        durations.append(time.process_time() - start_time)
    verdict, explanation, *_ = compare_models(code_path, reading.to_lp(), directory)
    return {"equivalent": "agree", "different": "differ"}.get(verdict, "withheld"), explanation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--split", choices=["development", "held-out", "all"], default="all")
    parser.add_argument("--cache", type=Path, help="directory that keeps code models and comparisons between runs")
    parser.add_argument("--list", action="store_true", help="list the answers that do not agree")
    options = parser.parse_args()
    outcome_counts, durations = defaultdict(Counter), []
    with gzip.open(options.answers, "rt", encoding="utf-8") as lines, tempfile.TemporaryDirectory() as temporary:
        directory = options.cache or Path(temporary)
        directory.mkdir(parents=True, exist_ok=True)
        for record in map(json.loads, lines):
            split = "held-out" if is_held_out(record) else "development"
            if options.split not in (split, "all"):
                continue
            outcome, explanation = classify_answer(record, directory, durations)
            group = "word problems" if record["benchmark"] in WORD_PROBLEM_BENCHMARKS else "harder problems"
            outcome_counts[group, split][outcome] += 1
            if options.list and outcome != "agree":
                print(record["id"], outcome, explanation[:300])
    for (group, split), counts in sorted(outcome_counts.items()):
        print(f"{group}, {split}: {counts['agree'] / counts.total():.1%} of {counts.total()} agree", dict(counts))
    print(f"median CPU time from text to model: {1000 * statistics.median(durations):.1f} ms")


if __name__ == "__main__":
    main()
