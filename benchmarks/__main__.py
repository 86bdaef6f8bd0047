"""Runs all speed benchmarks and checks their targets. Usage: python -m benchmarks PATH/promptfoo [--data DIR]"""

import argparse
import json
import subprocess
import tempfile
import time
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import diff_speed, interfaces, run_speed
from benchmarks.interfaces import measure_process, measure_warm_call
from benchmarks.support import OPTFIDELITY, PYTEST, time_process
from pytest_optfidelity import load_spec, score
from tests.support import cases

CONFLICTING_OPTION = 'def pytest_addoption(parser):\n    parser.addoption("--llm")\n'


class Target(NamedTuple):
    description: str
    value: float
    limit: float
    is_minimum: bool = False

    def format_row(self):
        is_met = self.value >= self.limit if self.is_minimum else self.value <= self.limit
        limit = f"at {'least' if self.is_minimum else 'most'} {self.limit}"
        return f"| {self.description} | {self.value:.3g} | {limit} | {'met' if is_met else 'missed'} |"


def measure_against_promptfoo(executable, seed):
    seconds = run_speed.measure_runs_in_namespace(executable, seed=seed)
    for kind, limit in ("cold", 1.5), ("replay", 2):
        peer_kind = f"promptfoo {kind}"
        description = f"240 specs, {kind} ({seconds[kind]:.2f} s): speedup over promptfoo ({seconds[peer_kind]:.2f} s)"
        yield Target(description, seconds[peer_kind] / seconds[kind], limit, is_minimum=True)


def measure_startup(directory):
    (directory / "test_other.py").write_text("def test_other():\n    pass\n")
    help_seconds = measure_process([*OPTFIDELITY, "--help"], directory, run_count=9)
    yield Target("`optfidelity --help`, ms", 1000 * help_seconds, 150)
    for description, conftest in ("", ""), (" that owns `--llm`", CONFLICTING_OPTION):
        (directory / "conftest.py").write_text(conftest)
        pairs = [
            [time_process([*PYTEST, *off], directory).seconds for off in ([], ["-p", "no:optfidelity"])]
            for _ in range(21)
        ]
        added_seconds = median(on - off for on, off in pairs)
        yield Target(f"added to an unrelated pytest run{description}, ms", 1000 * added_seconds, 20)


def measure_labeled_cases():
    pairs = [
        (cases.load_case_spec(case["spec"]), case["answer"].read_text("utf-8"))
        for case in cases.read_expected_cases("cases")
    ]
    seconds = [measure_warm_call(score, *pair, run_count=1) for pair in pairs]
    yield Target("`score` on `tests/cases`, median ms", 1000 * median(seconds), 100)
    yield Target("`score` on `tests/cases`, slowest s", max(seconds), 3)


def measure_nl4opt(data, directory):
    subprocess.run(
        [*OPTFIDELITY, "import", *data.glob("nl4opt_*.jsonl"), "--out", directory], capture_output=True, check=False
    )
    answers = [json.loads(line) for line in (data / "answers.jsonl").read_text("utf-8").splitlines()]
    paths = [
        (directory / f"nl4opt_{answer['nl4opt_id'].replace(':', '_')}.yaml", answer)
        for answer in answers
        if answer["nl4opt_id"]
    ]
    for part, field, limit in ("math", "has_math", 8), ("code", "code", 15):
        seconds = []
        # Gurobi's licence forbids publishing its times.
        for path, answer in paths:
            if path.exists() and answer[field] and (part, answer["code"]) != ("code", "gurobipy"):
                spec, start = load_spec(path), time.perf_counter()
                score(spec, answer["answer"], part=part)
                seconds.append(time.perf_counter() - start)
        yield Target(f"`score` on the {part} of a real NL4Opt answer, median ms", 1000 * median(seconds), limit)


def list_interface_targets(rows):
    """Yield the targets on `rows`, which has the values at scales 1 and 10 for each job and interface."""
    replay_seconds, empty_seconds = rows["replay 1,000 tests", "pytest"], rows["1,000 empty tests", "pytest"]
    yield Target("replay of 1,000 tests, over as many empty tests", replay_seconds[0] / empty_seconds[0], 3)
    yield Target("replay of 10,000 tests, over one of 1,000", replay_seconds[1] / replay_seconds[0], 10)
    for kind in "RSS", "PSS":
        megabytes = rows[f"first run of 1,000 tests, {kind}", "MB"][1]
        yield Target(f"first run of 10,000 tests, {kind} of all processes, MB", megabytes, 400)
    yield Target("`optfidelity score` in a new process, s", rows["score a correct answer", "shell"][0], 1)
    yield Target("collecting 1,000 specs x 6 prompts, s", rows["collect 100 specs x 6 prompts", "pytest"][1], 3)
    yield Target("the report of 10,000 records, s", rows["report 1,000 records", "shell"][1], 10)


def measure_targets(options):
    yield from measure_against_promptfoo(options.promptfoo, options.seed)
    with tempfile.TemporaryDirectory() as temporary_directory:
        yield from measure_startup(Path(temporary_directory))
        yield from measure_nl4opt(options.data, Path(temporary_directory, "specs")) if options.data else ()
    yield from measure_labeled_cases()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("promptfoo", type=Path, help="the promptfoo executable")
    parser.add_argument("--data", type=Path, help="a directory with answers.jsonl and nl4opt_*.jsonl")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    options = parser.parse_args()
    print(f"seed {options.seed}\n")
    interfaces.print_table(rows := interfaces.measure_interfaces(options.seed))
    print("\n| target | measured | limit | |\n|---|---|---|---|")
    for target in chain(list_interface_targets(rows), measure_targets(options)):
        print(target.format_row(), flush=True)
    print()
    diff_speed.main()


main()
